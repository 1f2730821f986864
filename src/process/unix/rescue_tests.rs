use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::Command;

use nix::libc::SIGTERM;

use super::*;

#[test]
fn a_group_whose_id_has_passed_to_another_is_untouched() {
    let table = Table::open(Abilities::detect()).unwrap();
    let mut stranger = Command::new("sleep").arg("20").process_group(0).spawn().unwrap();
    let id = table.lookup(stranger.id()).unwrap().unwrap().id;
    let former = Identity { birth: id.birth - 1, ..id };

    let mut trail = Trail::new(id.pid, Some(former));
    trail.kill(None);
    trail.note_exit(Vec::new());
    trail.kill(None);

    table.signal(id, &[SIGTERM]);
    assert_eq!(stranger.wait().unwrap().signal(), Some(SIGTERM));
}
