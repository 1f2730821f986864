//! The system's processes: who they are, who is below whom, and how to signal the right one.

use std::collections::{BTreeMap, BTreeSet};
use std::process;

use nix::errno::Errno;
use nix::libc;
use nix::unistd::{self, Pid};
use serde::{Deserialize, Serialize};

use crate::system;

/// One process for all time, which a pid alone is not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Identity {
    pub pid: u32,
    /// Never smaller for a younger process: the start time on Linux, a serial number on macOS.
    pub birth: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Process {
    pub id: Identity,
    pub parent: u32,
    /// The birth of the process that forked this one, where the system remembers it for orphans.
    pub creator: Option<u64>,
    pub group: u32,
    pub session: u32,
    pub state: State,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum State {
    Running,
    Suspended,
    Zombie,
}

impl Process {
    pub fn is_alive(&self) -> bool {
        self.state != State::Zombie
    }
}

/// What the system offers. Each has a fallback.
#[derive(Clone, Copy, Debug)]
pub struct Abilities {
    /// A process's children can be listed without reading the whole table.
    pub child_lists: bool,
    /// A descriptor can pin a process between the check of its identity and the signal.
    pub pidfd: bool,
    /// Orphans come to the keeper instead of to init.
    pub subreaper: bool,
}

impl Abilities {
    pub fn detect() -> Self {
        system::abilities()
    }
}

/// An error from a table means "unknown", and never "gone".
#[derive(Clone, Copy)]
pub struct Table {
    pub abilities: Abilities,
}

impl Table {
    pub fn open(abilities: Abilities) -> Result<Self, Errno> {
        system::check_table().map(|()| Self { abilities })
    }

    pub fn lookup(self, pid: u32) -> Result<Option<Process>, Errno> {
        system::lookup(pid)
    }

    /// The process as it is now, unless it has gone or its pid has passed to another.
    pub fn find(self, id: Identity) -> Result<Option<Process>, Errno> {
        Ok(self.lookup(id.pid)?.filter(|process| process.id == id))
    }

    pub fn all(self) -> Result<Vec<Process>, Errno> {
        system::pids()?.into_iter().filter_map(|pid| self.lookup(pid).transpose()).collect()
    }

    /// Parents come before their children. What forks or is orphaned meanwhile may be missed.
    pub fn descendants(self, root: u32) -> Result<Vec<Process>, Errno> {
        if self.abilities.child_lists {
            return walk(root, |parent| self.children(parent));
        }
        let mut children = BTreeMap::<u32, Vec<Process>>::new();
        for process in self.all()? {
            children.entry(process.parent).or_default().push(process);
        }
        walk(root, |parent| Ok(children.remove(&parent).unwrap_or_default()))
    }

    fn children(self, parent: u32) -> Result<Vec<Process>, Errno> {
        let mut children = Vec::new();
        for pid in system::children(parent)? {
            match self.lookup(pid)? {
                Some(child) if child.parent == parent => children.push(child),
                None if parent == process::id() => children.push(hidden_child(pid)),
                Some(_) | None => {}
            }
        }
        Ok(children)
    }

    /// Does nothing if the process has gone, whoever has its pid now.
    pub fn signal(self, id: Identity, signals: &[i32]) {
        let is_same = || matches!(self.find(id), Ok(Some(_)));
        if self.abilities.pidfd && system::signal_pinned(id.pid, signals, is_same).is_ok() {
            return;
        }
        if is_same() {
            signals.iter().for_each(|&signal| kill(id.pid, signal));
        }
    }
}

fn walk(
    root: u32,
    mut children: impl FnMut(u32) -> Result<Vec<Process>, Errno>,
) -> Result<Vec<Process>, Errno> {
    let mut found = Vec::<Process>::new();
    let mut seen = BTreeSet::from([root]);
    let mut visited = 0;
    // The second round finds those that fell to the root, as orphans, during the first.
    for _ in 0..2 {
        let mut next = Some(root);
        while let Some(parent) = next {
            found.extend(children(parent)?.into_iter().filter(|child| seen.insert(child.id.pid)));
            next = found.get(visited).map(|process| process.id.pid);
            visited += usize::from(next.is_some());
        }
    }
    Ok(found)
}

/// `hidepid` hides even our own child once it forbids debugging, as ssh-agent does.
fn hidden_child(pid: u32) -> Process {
    Process {
        id: Identity { pid, birth: 0 },
        parent: process::id(),
        creator: None,
        group: group_of(pid).unwrap_or(pid),
        session: session_of(pid).unwrap_or(pid),
        state: State::Running,
    }
}

pub(crate) fn group_of(pid: u32) -> Option<u32> {
    unistd::getpgid(Some(Pid::from_raw(pid as i32))).ok().map(|group| group.as_raw() as u32)
}

pub(crate) fn session_of(pid: u32) -> Option<u32> {
    unistd::getsid(Some(Pid::from_raw(pid as i32))).ok().map(|session| session.as_raw() as u32)
}

/// The caller knows that the pid has not passed to another process.
pub(crate) fn kill(pid: u32, signal: i32) {
    if let Ok(pid @ 2..) = i32::try_from(pid) {
        // SAFETY: the call touches no memory.
        unsafe { libc::kill(pid, signal) };
    }
}

/// The caller knows that the id has not passed to another group.
pub fn kill_group(group: u32, signal: i32) {
    if let Ok(group @ 2..) = i32::try_from(group) {
        // SAFETY: the call touches no memory.
        unsafe { libc::killpg(group, signal) };
    }
}

#[cfg(test)]
#[path = "table_tests.rs"]
mod tests;
