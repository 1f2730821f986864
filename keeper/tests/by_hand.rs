//! Cargo builds the executable for this test, and the host's tests then find it too.
#![cfg(unix)]

use std::process::{Command, Stdio};

#[test]
fn started_without_a_socket_it_says_what_it_is() {
    let mut keeper = Command::new(env!("CARGO_BIN_EXE_taskwarden-keeper"));
    let output = keeper.stdin(Stdio::null()).output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&output.stderr).contains("started by taskwarden"));
}
