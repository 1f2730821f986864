use super::*;

#[test]
fn the_screen_shows_the_last_rows() {
    let mut screen = Screen::new(SMALL_TERMINAL);
    screen.feed(b"1\r\n2\r\n3\r\n\x1b[31m0123456789ab\r\n");
    assert_eq!(screen.text(), "3\n0123456789\nab");
    screen.resize(TerminalSize { cols: 20, rows: 4 });
    assert!(screen.text().ends_with("3\n0123456789ab"));
}

#[test]
fn a_query_is_answered_for_the_place_where_it_was_asked() {
    let mut screen = Screen::new(SMALL_TERMINAL);
    assert_eq!(screen.feed(b"\r\nab\x1b[6ncd\x1b["), b"\x1b[2;3R");
    assert_eq!(screen.feed(b"6n\x1b[c\x1b[18t"), b"\x1b[2;5R\x1b[?62;22c\x1b[8;4;10t");
    assert_eq!(screen.feed(b"\x1b]11;?\x07"), b"\x1b]11;rgb:0000/0000/0000\x07");
}

#[test]
fn a_string_that_never_ends_does_not_freeze_the_screen() {
    let mut screen = Screen::new(SMALL_TERMINAL);
    screen.feed("\x1b]0;\r\n\u{90}seen".as_bytes());
    assert_eq!(screen.text(), "0;\nseen");
}
