use super::*;

fn noise(length: usize) -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(1);
    std::iter::repeat_with(|| random.u8(..)).take(length).collect()
}

#[test]
fn the_other_stream_cannot_split_a_character() {
    assert_eq!(Recorded::new().out(b"\xe4").err("err\n").out(b"\xb8\xad").text(), "err\n中");
    let gbk = Recorded::with(NO_CAP, Some("gbk"), None);
    assert_eq!(gbk.out(b"\xc4\xe3\xba").err("!").out(b"\xc3").text(), "你!好");
}

#[test]
fn a_character_that_is_never_finished_shows_at_the_end() {
    let log = Recorded::new().out(b"a\xe4\xb8");
    assert_eq!(log.text(), "a");
    assert_eq!(log.sealed().text(), "a\u{fffd}");
}

#[test]
fn utf16_is_recognised_for_each_stream() {
    assert_eq!(Recorded::new().out(utf16le("Ubuntu\n")).err("é\n").text(), "Ubuntu\né\n");
    assert_eq!(Recorded::of(utf16le("\u{feff}中文")).text(), "中文");
    assert_eq!(Recorded::of(utf16le("没有已安装的分发。\r\n")).text(), "没有已安装的分发。\n");
    assert_eq!(Recorded::of(b"\0h\0i\0\n").text(), "hi\n");
}

#[test]
fn the_fallback_takes_only_lines_that_are_not_utf8() {
    let buffer = Buffer::new(NO_CAP, None, Some(Fallback::Standard(encoding_rs::GBK)), None);
    let log =
        Recorded { buffer, loaded: 0.into() }.out("é\n").out(b"\xc4\xe3\xba\xc3\n").out("中\n");
    assert_eq!(log.text(), "é\n你好\n中\n");
    assert_eq!(log.transcript().lines(0).unwrap().lines.cursors, [3, 8, 12]);
}

#[test]
fn an_unknown_label_is_named() {
    assert!(encoding_for("klingon").unwrap_err().message.contains("encoding must be"));
    assert!(encoding_for("replacement").is_err());
}

#[test]
fn binary_output_is_named() {
    for keep in [Keep::Ends, Keep::Head, Keep::Tail] {
        for length in [40, 20_000, 300_000] {
            let page = Recorded::of(noise(length)).read(within(1000, keep));
            let (text, length) = (format!("[binary output: {length} bytes]\n"), length as u64);
            assert_eq!(page, Page { text, cursor: length, omitted_bytes: length, binary: true });
        }
    }
    assert!(Recorded::of([0; 100]).read(ReadOptions::default()).binary);
}

#[test]
fn text_with_odd_bytes_is_text() {
    let samples: [&[u8]; 4] =
        [b"caf\xe9\n", b"a\0b", b"./one\0./two\0./three\0./four\0", b"\xc4\xe3\xba\xc3\n"];
    for sample in samples {
        assert!(!Recorded::of(sample).read(ReadOptions::default()).binary, "{sample:?}");
    }
}

#[test]
fn text_beside_binary_output_is_shown() {
    let before = Recorded::new().out(numbers(5000)).out(noise(100_000)).sealed();
    let page = before.read(within(200, Keep::Ends));
    assert!(page.text.starts_with("1\n2\n") && page.text.ends_with("omitted ...]\n"));
    let after = Recorded::new().out(noise(100_000)).out(numbers(5000)).sealed();
    let page = after.read(within(200, Keep::Ends));
    assert!(page.text.starts_with("[... ") && page.text.ends_with("\n5000\n") && !page.binary);
}

#[test]
fn one_stream_is_read_alone() {
    let log = Recorded::new().out("a").err("1\n").out("b\n").err("2\n").out("c\n");
    let only = |stream| ReadOptions { stream: Some(stream), ..Default::default() };
    assert_eq!(log.read(only(Stream::Stdout)).text, "ab\nc\n");
    assert_eq!(log.transcript().read_bytes(only(Stream::Stderr)).unwrap().bytes, b"1\n2\n");
    let last = log.read(ReadOptions { max_bytes: 2, keep: Keep::Tail, ..only(Stream::Stderr) });
    assert_eq!(last, Page { text: "2\n".into(), cursor: 9, omitted_bytes: 2, binary: false });
}
