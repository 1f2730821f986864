//! The process table, as `/proc` shows it.

use std::fs::{self, File};
use std::io::Read;
use std::{process, str};

use nix::errno::Errno;

use crate::system::{errno, numbered_entries};
use crate::table::{Identity, Process, State};

/// A `/proc` that belongs to another pid namespace would name the wrong processes.
pub fn check_table() -> Result<(), Errno> {
    let me = fs::read_link("/proc/self").map_err(|error| errno(&error))?;
    if me.as_os_str() == process::id().to_string().as_str() { Ok(()) } else { Err(Errno::ESRCH) }
}

pub fn pids() -> Result<Vec<u32>, Errno> {
    numbered_entries("/proc")
}

pub fn lookup(pid: u32) -> Result<Option<Process>, Errno> {
    let line = unless_gone(read(&format!("/proc/{pid}/stat"), usize::MAX))?;
    Ok(parse_stat(&line))
}

/// Each thread has a list of its own.
pub fn children(pid: u32) -> Result<Vec<u32>, Errno> {
    let mut children = Vec::new();
    for thread in unless_gone(numbered_entries(&format!("/proc/{pid}/task")))? {
        let list = unless_gone(read(&format!("/proc/{pid}/task/{thread}/children"), usize::MAX))?;
        children.extend(list.split(u8::is_ascii_whitespace).filter_map(number::<u32>));
    }
    Ok(children)
}

/// Separated by NUL. A process that shows none, as one does during its exec, gives its name.
pub fn arguments(pid: u32, limit: usize) -> Vec<u8> {
    match read(&format!("/proc/{pid}/cmdline"), limit) {
        Ok(arguments) if !arguments.is_empty() => arguments,
        _ => read(&format!("/proc/{pid}/comm"), limit).unwrap_or_default().trim_ascii_end().into(),
    }
}

/// Stops soon after `limit` bytes. `fs::read` would ask for a size, which these files do not have.
pub(super) fn read(path: &str, limit: usize) -> Result<Vec<u8>, Errno> {
    let mut file = File::open(path).map_err(|error| errno(&error))?;
    let (mut content, mut chunk) = (Vec::new(), [0; 2048]);
    while content.len() < limit {
        match file.read(&mut chunk).map_err(|error| errno(&error))? {
            0 => break,
            count => content.extend_from_slice(&chunk[..count]),
        }
    }
    Ok(content)
}

/// A process that `hidepid` hides counts as gone, whichever way it is hidden.
fn unless_gone<T: Default>(result: Result<T, Errno>) -> Result<T, Errno> {
    match result {
        Err(Errno::ENOENT | Errno::ESRCH | Errno::EACCES | Errno::EPERM) => Ok(T::default()),
        other => other,
    }
}

/// The line is `pid (name) state ...`, where the name may hold any bytes, brackets included.
pub fn parse_stat(line: &[u8]) -> Option<Process> {
    let pid = number(line.split(|&byte| byte == b' ').next()?)?;
    let name_end = line.iter().rposition(|&byte| byte == b')')?;
    let fields: Vec<&[u8]> =
        line[name_end + 1..].trim_ascii().split(|&byte| byte == b' ').collect();
    // Numbered as in proc_pid_stat(5).
    let field = |position: usize| fields.get(position - 3).copied();

    let threads: u32 = number(field(20)?)?;
    let state = match field(3)? {
        // A process shows its first thread's state, and lives on while it has others.
        b"Z" | b"X" if threads <= 1 => State::Zombie,
        b"T" => State::Suspended,
        _ => State::Running,
    };
    Some(Process {
        id: Identity { pid, birth: number(field(22)?)? },
        parent: number(field(4)?)?,
        creator: None,
        // These are -1 for a process that is being reaped, which so does not parse.
        group: number(field(5)?)?,
        session: number(field(6)?)?,
        state,
    })
}

fn number<T: str::FromStr>(digits: &[u8]) -> Option<T> {
    str::from_utf8(digits).ok()?.parse().ok()
}

#[cfg(test)]
#[path = "procfs_tests.rs"]
mod tests;
