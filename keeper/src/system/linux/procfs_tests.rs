use proptest::collection::vec;
use proptest::prelude::*;

use super::*;

fn stat(name: &[u8], state: char, threads: u32) -> Vec<u8> {
    let rest = format!(") {state} 2 3 4 0 -1 4194304 9 0 0 0 0 0 0 0 20 0 {threads} 0 555 8 7\n");
    [b"77 (", name, rest.as_bytes()].concat()
}

const EXPECTED: Process = Process {
    id: Identity { pid: 77, birth: 555 },
    parent: 2,
    creator: None,
    group: 3,
    session: 4,
    state: State::Running,
};

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn no_name_can_forge_a_field(
        name in vec(prop_oneof![prop::sample::select(&b"() \nZ19"[..]), any::<u8>()], 0..64),
    ) {
        prop_assert_eq!(parse_stat(&stat(&name, 'S', 1)), Some(EXPECTED));
    }

    #[test]
    fn a_line_with_too_few_fields_is_no_process(bytes in vec(any::<u8>(), 0..38), cut in 0..50usize) {
        prop_assert_eq!(parse_stat(&bytes), None);
        prop_assert_eq!(parse_stat(&stat(b"sh", 'S', 1)[..cut]), None);
    }
}

#[test]
fn a_process_whose_first_thread_has_ended_is_no_zombie() {
    let state = |letter, threads| parse_stat(&stat(b"sh", letter, threads)).unwrap().state;
    assert_eq!(state('Z', 1), State::Zombie);
    assert_eq!(state('Z', 2), State::Running);
    assert_eq!(state('T', 1), State::Suspended);
}

#[test]
fn the_child_of_any_thread_is_listed() {
    // Tests do not run on the first thread.
    let mut child = process::Command::new("true").spawn().unwrap();
    if super::super::abilities().child_lists {
        assert!(children(process::id()).unwrap().contains(&child.id()));
    }
    assert_eq!(lookup(child.id()).unwrap().unwrap().parent, process::id());
    child.wait().unwrap();
}
