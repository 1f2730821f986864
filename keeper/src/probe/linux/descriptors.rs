//! Sorts a process's open descriptors into the few kinds that matter.

use std::collections::BTreeMap;
use std::os::fd::AsFd;

use nix::dir::Dir;
use nix::errno::Errno;
use nix::fcntl::{AtFlags, OFlag, readlinkat};
use nix::libc;
use nix::sys::stat::{Mode, fstatat};

use super::cpu_clock;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// The task's input, under whatever number.
    Input,
    /// `/dev/tty`, which stands for the process's controlling terminal.
    OwnTerminal,
    Epoll,
    FileWatch,
}

#[derive(Default)]
pub struct Descriptors {
    pub kinds: BTreeMap<u32, Kind>,
    /// Their inode numbers.
    pub sockets: Vec<u64>,
}

impl Descriptors {
    /// `None` if the process does not show them, as one that has changed its user does not.
    pub fn of(pid: u32, input: Option<&libc::stat>) -> Option<Self> {
        let flags = OFlag::O_RDONLY | OFlag::O_DIRECTORY | OFlag::O_CLOEXEC;
        let mut found = Self::default();
        let mut folder = match Dir::open(format!("/proc/{pid}/fd").as_str(), flags, Mode::empty()) {
            Ok(folder) => folder,
            Err(_) if cpu_clock(pid).is_none() => return Some(found),
            Err(_) => return None,
        };
        let entries: Vec<_> = folder.iter().flatten().collect();
        for name in entries.iter().filter_map(|entry| entry.file_name().to_str().ok()) {
            let Ok(number) = name.parse() else { continue };
            let target = match readlinkat(&folder, name) {
                Ok(target) => target,
                Err(Errno::EACCES | Errno::EPERM) => return None,
                Err(_) => continue,
            };
            let target = target.to_string_lossy();
            if let Some(inode) = target.strip_prefix("socket:[") {
                found.sockets.extend(inode.trim_end_matches(']').parse::<u64>());
            } else if let Some(kind) = input.and_then(|it| kind(&folder, name, &target, it)) {
                found.kinds.insert(number, kind);
            }
        }
        Some(found)
    }
}

fn kind(folder: &impl AsFd, name: &str, target: &str, input: &libc::stat) -> Option<Kind> {
    const OWN_TERMINAL: libc::dev_t = libc::makedev(5, 0);
    match target {
        "anon_inode:[eventpoll]" => return Some(Kind::Epoll),
        "anon_inode:inotify" => return Some(Kind::FileWatch),
        // Any other file is left alone, since `stat` hangs on a network mount that has gone.
        _ if target.starts_with("pipe:") || target.starts_with("/dev/") => {}
        _ => return None,
    }
    let file = fstatat(folder, name, AtFlags::empty()).ok()?;
    if (file.st_dev, file.st_ino) == (input.st_dev, input.st_ino) {
        Some(Kind::Input)
    } else {
        (file.st_rdev == OWN_TERMINAL).then_some(Kind::OwnTerminal)
    }
}
