use super::*;
use crate::table::State;

/// Born in the order of its pid, unless said otherwise.
fn process(pid: u32, parent: u32, group: u32, session: u32) -> Process {
    let id = Identity { pid, birth: pid.into() };
    Process { id, parent, creator: None, group, session, state: State::Running }
}

fn born(birth: u64, process: Process) -> Process {
    Process { id: Identity { birth, ..process.id }, ..process }
}

fn look(family: &mut Family, processes: &[Process]) -> Vec<u32> {
    family.update(processes, |_| true);
    let pids: BTreeSet<u32> = family.alive().map(|member| member.id.pid).collect();
    pids.into_iter().collect()
}

#[test]
fn each_kind_of_tie_is_followed_in_any_order() {
    let founder = process(10, 5, 10, 10);
    let processes = [
        process(14, 1, 13, 12),
        process(12, 10, 12, 12),
        process(11, 1, 11, 10),
        Process { creator: Some(10), ..process(15, 1, 15, 15) },
        process(16, 5, 16, 16),
        process(5, 1, 5, 5),
        founder,
    ];
    assert_eq!(look(&mut Family::new(founder), &processes), [10, 11, 12, 14, 15]);
}

#[test]
fn a_shared_group_or_session_ties_nobody() {
    let founder = process(10, 5, 5, 5);
    let processes = [process(5, 1, 5, 5), founder, process(11, 5, 5, 5), process(12, 10, 5, 5)];
    assert_eq!(look(&mut Family::new(founder), &processes), [10, 12]);
}

/// An interactive bash goes back to its parent's group as it exits.
#[test]
fn a_group_that_a_member_only_joins_ties_nobody() {
    let mut family = Family::new(process(10, 6, 10, 5));
    let processes = [process(6, 5, 6, 5), process(10, 6, 6, 5), process(11, 6, 6, 5)];
    for _ in 0..2 {
        assert_eq!(look(&mut family, &processes), [10]);
    }
}

#[test]
fn a_session_founded_between_two_looks_outlasts_its_founder() {
    let mut family = Family::new(process(10, 5, 5, 5));
    assert_eq!(look(&mut family, &[process(11, 1, 11, 10)]), [11]);
    assert_eq!(look(&mut family, &[process(12, 1, 12, 10)]), [12]);
    assert_eq!(look(&mut family, &[process(13, 1, 13, 10)]), [13]);
}

#[test]
fn a_member_stays_one_after_cutting_its_ties() {
    let founder = process(10, 5, 10, 10);
    let mut family = Family::new(founder);
    look(&mut family, &[founder, process(11, 10, 10, 10)]);
    assert_eq!(look(&mut family, &[process(11, 1, 11, 11)]), [11]);
}

#[test]
fn a_pid_that_is_used_again_brings_in_nobody() {
    let mut family = Family::new(process(10, 5, 10, 10));
    let strangers = [born(90, process(10, 1, 10, 10)), born(91, process(11, 10, 10, 10))];
    assert_eq!(look(&mut family, &strangers), [0; 0]);
}

#[test]
fn one_empty_look_is_doubted_and_loses_no_tie() {
    let mut family = Family::new(process(10, 5, 10, 10));
    assert_eq!(look(&mut family, &[]), [0; 0]);
    assert!(family.is_in_doubt() && !family.is_gone());
    let orphan = process(11, 1, 10, 10);
    assert_eq!(look(&mut family, &[orphan]), [11]);

    look(&mut family, &[Process { state: State::Zombie, ..orphan }]);
    look(&mut family, &[Process { state: State::Zombie, ..orphan }]);
    assert!(family.is_gone());
}
