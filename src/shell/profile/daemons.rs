//! Finds the variables that lead to a daemon which a profile started, such as an `ssh-agent`. The
//! daemon is stopped with the rest, so commands are better off with the host's values.

use crate::process::ProcessEntry;
use crate::shell::model::state::Changes;

/// The exported variables that name a socket, each with its path. Blocks.
pub fn sockets(changes: &Changes) -> Vec<(String, String)> {
    let named = values(changes).filter_map(|(name, value)| {
        // As in `unix:path=/run/bus,guid=1` and `/run/agent:123:1`.
        let path = value[value.find('/')?..].split([',', ':']).next()?;
        is_socket(path).then(|| (name.to_owned(), path.to_owned()))
    });
    named.collect()
}

/// Leaves out the variables that hold the pid of a stopped daemon, or one of `sockets` on which
/// nobody listens any more. Blocks.
pub fn forget(changes: &mut Changes, stopped: &[ProcessEntry], sockets: &[(String, String)]) {
    let is_stopped = |value: &str| stopped.iter().any(|process| value == process.pid.to_string());
    let pids = values(changes).filter(|(name, value)| name.ends_with("PID") && is_stopped(value));
    let dead = sockets.iter().filter(|(_, path)| !is_served(path)).map(|(name, _)| &**name);
    let names: Vec<String> = pids.map(|(name, _)| name).chain(dead).map(Into::into).collect();
    changes.ignore_variables(|name| names.iter().any(|it| it.as_bytes() == name));
}

fn values(changes: &Changes) -> impl Iterator<Item = (&str, &str)> {
    let exports = changes.exports.iter();
    exports.filter_map(|(name, value)| Some((&**name, str::from_utf8(value.as_deref()?).ok()?)))
}

#[cfg(unix)]
fn is_socket(path: &str) -> bool {
    std::fs::metadata(path)
        .is_ok_and(|it| std::os::unix::fs::FileTypeExt::is_socket(&it.file_type()))
}

#[cfg(unix)]
fn is_served(path: &str) -> bool {
    use std::io::ErrorKind::{ConnectionRefused, NotFound};
    let connected = std::os::unix::net::UnixStream::connect(path);
    !connected.is_err_and(|error| matches!(error.kind(), ConnectionRefused | NotFound))
}

/// No profile is read on Windows.
#[cfg(windows)]
fn is_socket(_: &str) -> bool {
    false
}

#[cfg(windows)]
use is_socket as is_served;
