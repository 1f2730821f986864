use super::*;

#[test]
fn the_cap_is_breached_once_and_keeps_whole_characters() {
    let mut log = Recorded::with(Cap { max_bytes: 5, on_limit: OnLimit::Stop }, None, None);
    let breaches = ["abc", "€", "d"].map(|text| log.buffer.append(Stream::Stdout, text.as_bytes()));
    assert_eq!(breaches, [false, true, false]);
    assert_eq!(log.text(), "abc");
}

#[test]
fn output_of_exactly_the_cap_is_no_breach() {
    let mut log = Recorded::with(Cap { max_bytes: 3, on_limit: OnLimit::Stop }, None, None);
    assert!(!log.buffer.append(Stream::Stdout, b"abc"));
}

#[test]
fn memory_stays_bounded_however_the_streams_take_turns() {
    let mut log = Recorded::new();
    for _ in 0..400_000 {
        log = log.out("out\n").err("err\n");
        log.buffer.release(u64::MAX);
    }
    assert!(log.buffer.memory_bytes() < 3200 << 10);
    let stream = Some(Stream::Stderr);
    for keep in [Keep::Head, Keep::Tail] {
        let options = ReadOptions { stream, ..within(8, keep) };
        assert_eq!(log.read(options).text, "err\nerr\n");
    }
}

#[test]
fn nothing_waits_unless_somebody_listens() {
    let mut log = Recorded::new().out("unheard");
    log.buffer.listen(true);
    let mut log = log.out(b"a\xe4").out(b"\xb8\xad").err("\x1b[1mb");
    let chunk = |stream, text: &str| Chunk { stream, text: text.into(), skipped_bytes: 0 };
    let expected = [chunk(Stream::Stdout, "a中"), chunk(Stream::Stderr, "\x1b[1mb")];
    assert_eq!(log.buffer.take_live(), expected);
    assert_eq!(log.buffer.live_bytes(), 0);
}

#[test]
fn a_slow_listener_misses_the_oldest_and_is_told() {
    let mut log = Recorded::new();
    log.buffer.listen(true);
    for _ in 0..100 {
        log = log.out([b'x'; 100_000]);
    }
    let chunks = log.out("end").buffer.take_live();
    let heard: usize = chunks.iter().map(|chunk| chunk.text.len()).sum();
    assert!(heard < 3 << 20 && chunks.last().unwrap().text.ends_with("end"));
    assert_eq!(chunks[0].skipped_bytes + heard as u64, 10_000_003);
}
