use super::*;
use crate::output::window::Window;
use crate::output::{Author, Dialect};

#[test]
fn each_kind_of_code_page_is_decoded_and_keeps_its_name() {
    let samples: [(u32, &[u8], &str); 7] = [
        (437, b"caf\x82 \xc4", "café ─"),
        (850, b"\xc7", "Ã"),
        (866, b"\x84\xa0", "Да"),
        (874, b"\xa1", "ก"),
        (932, b"\x82\xa0", "あ"),
        (936, b"\xc4\xe3", "你"),
        (1258, b"\xf0", "đ"),
    ];
    for (number, bytes, text) in samples {
        let fallback = Fallback::of_code_page(number).unwrap();
        assert_eq!(fallback.decode(bytes), text);
        assert_eq!(Fallback::parse(&fallback.to_string()), Some(fallback));
    }
    assert_eq!(Fallback::of_code_page(65001), None);
}

#[test]
fn cursors_count_the_bytes_of_a_dos_line() {
    let dialect = Dialect { fallback: Fallback::of_code_page(437), ..Dialect::default() };
    let window = Window::of(b"\xc3\xa9\n\x82\xc4a\nb".to_vec(), Author::Stdout, &dialect);
    assert_eq!(window.text(), "é\né─a\nb");
    let cursors: Vec<_> =
        window.text().char_indices().map(|(at, _)| window.cursor_at(at)).collect();
    assert_eq!(cursors, [0, 2, 3, 4, 5, 6, 7]);
}
