//! The poll loop that serves one task, from its launch until its tree is empty.

use std::os::fd::{AsFd, OwnedFd};
use std::time::{Duration, Instant};

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

use crate::family::Family;
use crate::host::{Host, Stdio};
use crate::pace::Pace;
use crate::signals::ChildSignal;
use crate::spawn::spawn;
use crate::system::{self, Watch};
use crate::table::{Identity, Process, State, Table};
use crate::tree::Tree;
use crate::wire::{Entry, Event, Failure, Launch, Request, Scope};

/// With no host left to decide, the keeper gives up on what it cannot kill after this long.
const FORCE_PATIENCE: Duration = Duration::from_secs(30);
/// No event tells of a `setsid`, and a family must not trust an old session's id for so long that
/// the system could hand it out again.
const FAMILY_SHELF_LIFE: Duration = Duration::from_secs(20);
const MAX_LEFTOVERS_NAMED: usize = 64;
/// Together these keep a listing within one frame.
const MAX_LISTED: usize = 10_000;
const MAX_COMMAND_BYTES: usize = 4096;

/// The ladder that the keeper climbs by itself once the host has gone.
#[derive(Clone, Copy)]
enum Rung {
    Hosted,
    /// `None` is a grace without end.
    Asked(Option<Instant>),
    Forced(Instant),
}

pub struct Task {
    tree: Tree,
    watch: Watch,
    pace: Pace,
    grace: Duration,
    asked_at: Option<Instant>,
    rung: Rung,
    is_exit_reported: bool,
    /// A terminal that nobody holds open reads as ended, though `/dev/tty` could yet open it.
    terminal: Option<OwnedFd>,
}

impl Task {
    pub fn start(launch: Launch, stdio: Stdio, table: Table, host: &Host) -> Result<Self, Failure> {
        let (grace, has_terminal) = (launch.grace, launch.terminal);
        let pid = spawn(launch, &stdio, table.abilities.subreaper, host)?.as_raw() as u32;
        let [input, _, _] = stdio;

        let leader = table.lookup(pid).ok().flatten();
        host.send(&Event::Started { identity: leader.map(|leader| leader.id) });
        let mut pace = Pace::new();
        if !table.abilities.subreaper {
            pace.hurry();
        }
        Ok(Self {
            tree: Tree::new(table, leader.unwrap_or_else(|| unreadable_leader(pid))),
            watch: Watch::new(table.abilities),
            pace,
            grace,
            asked_at: None,
            rung: Rung::Hosted,
            is_exit_reported: false,
            terminal: has_terminal.then_some(input),
        })
    }

    pub fn run(mut self, host: &mut Host, child_signal: &ChildSignal) {
        loop {
            while let Some(request) = host.next_request() {
                self.obey(request, host);
            }
            if !host.is_connected() && !self.climb() {
                return;
            }
            self.tree.reap();
            self.patrol();
            if self.report(host) {
                return;
            }
            self.wait(host, child_signal);
        }
    }

    fn obey(&mut self, request: Request, host: &Host) {
        match request {
            Request::Ask(Scope::Tree) => self.ask(),
            Request::Ask(claim) => self.tree.ask(claim),
            Request::Force(scope) => self.force(scope),
            Request::Signal(scope, signal) => self.tree.signal(scope, signal),
            Request::List(scope) => {
                let members = self.tree.members(scope);
                host.send(&Event::Listed(members.iter().take(MAX_LISTED).map(entry).collect()));
            }
            Request::Adopt(claim, pid) => host.send(&match self.tree.adopt(claim, pid) {
                Ok(()) => Event::Adopted { claim, command: command(pid) },
                Err(refusal) => Event::Refused(claim, refusal),
            }),
            Request::Release(claim) => self.tree.claims.release(claim),
            Request::Ping => return host.send(&Event::Pong),
            Request::Launch(_) => return,
        }
        // The request may have found new members, which need watching.
        if self.tree.families().next().is_some() {
            self.pace.hurry();
        }
    }

    fn ask(&mut self) {
        self.asked_at.get_or_insert_with(Instant::now);
        self.tree.ask(Scope::Tree);
    }

    fn force(&mut self, scope: Scope) {
        self.tree.force(scope);
        self.pace = Pace::new();
        self.pace.hurry();
        // At once, since the next request may release the claim.
        self.patrol();
    }

    /// False when it is time to give up.
    fn climb(&mut self) -> bool {
        if let Rung::Hosted = self.rung {
            if self.asked_at.is_none() && !self.grace.is_zero() {
                self.ask();
            }
            let asked_at = self.asked_at.unwrap_or_else(Instant::now);
            self.rung = Rung::Asked(asked_at.checked_add(self.grace));
        }
        let now = Instant::now();
        match self.rung {
            Rung::Asked(Some(until)) if until <= now => {
                self.force(Scope::Tree);
                self.rung = Rung::Forced(now + FORCE_PATIENCE);
                true
            }
            Rung::Forced(until) => now < until,
            Rung::Hosted | Rung::Asked(_) => true,
        }
    }

    /// The work that no request starts: killing again, and keeping up with families.
    fn patrol(&mut self) {
        let began = Instant::now();
        if self.pace.due().is_none_or(|due| due > began) || self.tree.is_empty() {
            return;
        }
        self.tree.kill_forced();
        let has_families = self.tree.families().next().is_some();
        let is_current = !has_families || self.tree.survey().is_ok();
        let members = self.tree.families().flat_map(Family::alive).map(|member| member.id);
        let is_covered = self.watch.cover(&members.collect::<Vec<_>>());
        let is_settled = is_current && is_covered && !self.tree.families().any(Family::is_in_doubt);
        self.pace.looked(began);
        if self.tree.is_forcing() || !is_settled {
            self.pace.keep_looking();
        } else if has_families {
            self.pace.look_after(FAMILY_SHELF_LIFE);
        }
    }

    /// True once the tree is empty.
    fn report(&mut self, host: &Host) -> bool {
        let exit = self.tree.status().filter(|_| !self.is_exit_reported);
        let mut leftovers = Vec::new();
        if exit.is_some() && !self.tree.is_empty() {
            let members = self.tree.members(Scope::Tree);
            leftovers.extend(members.iter().take(MAX_LEFTOVERS_NAMED).map(|member| member.id));
            self.tree.reap();
        }

        let is_empty = self.tree.is_empty();
        if is_empty {
            self.terminal = None;
        }
        for claim in self.tree.claims.take_gone(is_empty) {
            host.send(&Event::ClaimEmpty(claim.id, claim.status));
        }
        if let Some(status) = exit {
            self.is_exit_reported = true;
            host.send(&Event::Exited { status, leftovers: (!is_empty).then_some(leftovers) });
        } else if is_empty {
            host.send(&Event::Empty);
        }
        is_empty
    }

    fn wait(&mut self, host: &mut Host, child_signal: &ChildSignal) {
        let rung_ends = match self.rung {
            Rung::Hosted => None,
            Rung::Asked(until) => until,
            Rung::Forced(until) => Some(until),
        };
        let timeout = rung_ends.into_iter().chain(self.pace.due()).min().map(timeout_at);

        let socket = host.is_connected().then(|| host.as_fd());
        let sources = socket.into_iter().chain([child_signal.as_fd()]).chain(self.watch.sources());
        let mut sources: Vec<_> = sources.map(|fd| PollFd::new(fd, PollFlags::POLLIN)).collect();
        // An interruption is SIGCHLD, which the next call finds.
        let _ = poll(&mut sources, timeout);

        let mut ready = sources.iter().map(|source| source.any().unwrap_or(true));
        let host_spoke = socket.is_some() && ready.next() == Some(true);
        let child_ended = ready.next() == Some(true);
        let member_stirred = ready.any(|is_ready| is_ready);
        if host_spoke {
            host.receive();
        }
        if child_ended {
            child_signal.clear();
        }
        if member_stirred {
            self.watch.clear();
        }
        if (child_ended || member_stirred) && self.tree.families().next().is_some() {
            self.pace.hurry();
        }
    }
}

/// Rounds up, since waking early would spin.
fn timeout_at(deadline: Instant) -> PollTimeout {
    let millis = deadline.saturating_duration_since(Instant::now()).as_nanos().div_ceil(1_000_000);
    PollTimeout::try_from(millis).unwrap_or(PollTimeout::MAX)
}

/// What is known of the first process without the table: it is unreaped and leads its session.
fn unreadable_leader(pid: u32) -> Process {
    Process {
        id: Identity { pid, birth: u64::MAX },
        parent: std::process::id(),
        creator: None,
        group: pid,
        session: pid,
        state: State::Running,
    }
}

fn entry(process: &Process) -> Entry {
    Entry { pid: process.id.pid, parent: process.parent, command: command(process.id.pid) }
}

fn command(pid: u32) -> String {
    let arguments = system::arguments(pid, MAX_COMMAND_BYTES);
    let mut command = String::from_utf8_lossy(&arguments).trim_end_matches('\0').replace('\0', " ");
    command.truncate(command.floor_char_boundary(MAX_COMMAND_BYTES));
    command
}
