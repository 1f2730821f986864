#![no_main]

use taskwarden_keeper::parse_stat;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    parse_stat(bytes);
    let line = [b"7 (", bytes, b") S 1 2 3 0 -1 0 0 0 0 0 0 0 0 0 20 0 1 0 99 0\n"].concat();
    let (process, _) = parse_stat(&line).unwrap();
    assert_eq!((process.id.pid, process.id.birth), (7, 99));
    assert_eq!((process.parent, process.group, process.session), (1, 2, 3));
});
