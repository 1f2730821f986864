use std::os::unix::process::ExitStatusExt;
use std::process::Command;

use super::*;

#[test]
fn a_signal_needs_the_right_identity() {
    for pidfd in [true, false] {
        let table = Table::open(Abilities { pidfd, ..Abilities::detect() }).unwrap();
        let mut child = Command::new("sleep").arg("20").spawn().unwrap();
        let id = table.lookup(child.id()).unwrap().unwrap().id;
        table.signal(Identity { birth: id.birth - 1, ..id }, &[libc::SIGKILL]);
        table.signal(id, &[libc::SIGTERM]);
        assert_eq!(child.wait().unwrap().signal(), Some(libc::SIGTERM));
        assert_eq!(table.find(id), Ok(None));
    }
}

#[test]
fn a_walk_finds_an_orphan_that_moves_behind_it() {
    let child = |pid, parent| Process { parent, ..hidden_child(pid) };
    let mut has_exited = false;
    let found = walk(1, |parent| {
        has_exited |= parent == 2;
        Ok(match parent {
            1 if has_exited => vec![child(3, 1)],
            1 => vec![child(2, 1)],
            3 => vec![child(4, 3)],
            _ => Vec::new(),
        })
    });
    assert_eq!(found.unwrap().iter().map(|it| it.id.pid).collect::<Vec<_>>(), [2, 3, 4]);
}
