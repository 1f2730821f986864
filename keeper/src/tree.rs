//! The processes of one task: finding them, signalling them, and knowing when they are gone.

use std::collections::BTreeSet;
use std::process;

use nix::errno::Errno;
use nix::libc::{self, SIGCONT, SIGKILL, SIGSTOP, SIGTERM};

use crate::claims::Claims;
use crate::family::Family;
use crate::table::{self, Identity, Process, Table};
use crate::wire::{ClaimId, Refusal, Scope, Status};

/// Each round suspends what the last one's processes had time to fork.
const FREEZE_ROUNDS: usize = 8;

pub struct Tree {
    table: Table,
    /// The first process. Its pid also names its group and its session.
    leader: u32,
    /// Until this is set the leader is unreaped, so its pid cannot have passed to another.
    status: Option<Status>,
    is_childless: bool,
    /// Stands in for the subreaper where there is none.
    followed: Option<Family>,
    pub claims: Claims,
    /// Many programs take a second SIGTERM as an order to skip their cleanup.
    asked: BTreeSet<Identity>,
    is_forced: bool,
}

impl Tree {
    pub fn new(table: Table, leader: Process) -> Self {
        Self {
            table,
            leader: leader.id.pid,
            status: None,
            is_childless: false,
            followed: (!table.abilities.subreaper).then(|| Family::new(leader)),
            claims: Claims::new(leader.id.pid),
            asked: BTreeSet::new(),
            is_forced: false,
        }
    }

    pub fn status(&self) -> Option<Status> {
        self.status
    }

    /// Every descendant of a subreaper is below one of its children, so having none is proof.
    pub fn is_empty(&self) -> bool {
        self.is_childless && self.followed.as_ref().is_none_or(Family::is_gone)
    }

    pub fn families(&self) -> impl Iterator<Item = &Family> {
        self.followed.iter().chain(self.claims.iter().map(|claim| &claim.family))
    }

    pub fn is_forcing(&self) -> bool {
        self.is_forced || self.claims.iter().any(|claim| claim.is_forced)
    }

    pub fn reap(&mut self) {
        loop {
            let mut raw = 0;
            // SAFETY: `raw` outlives the call. nix's wrapper would lose a real-time signal's status.
            let pid = match Errno::result(unsafe { libc::waitpid(-1, &mut raw, libc::WNOHANG) }) {
                Ok(0) => return,
                Ok(pid) => pid as u32,
                Err(errno) => return self.is_childless = errno == Errno::ECHILD,
            };
            let status = match raw {
                _ if libc::WIFEXITED(raw) => Status::Code(libc::WEXITSTATUS(raw)),
                _ if libc::WIFSIGNALED(raw) => Status::Signal(libc::WTERMSIG(raw)),
                // A child that has made us its tracer reports its stops too.
                _ => continue,
            };
            if pid == self.leader {
                self.status.get_or_insert(status);
            }
            self.claims.note_exit(pid, status);
        }
    }

    /// Looks at the table and brings every family up to date. Zombies are included.
    pub fn survey(&mut self) -> Result<Vec<Process>, Errno> {
        let processes = self.look()?;
        if self.families().any(Family::is_in_doubt) { self.look() } else { Ok(processes) }
    }

    fn look(&mut self) -> Result<Vec<Process>, Errno> {
        let processes = if let Some(family) = &mut self.followed {
            family.update(&self.table.all()?, |_| true);
            family.alive().copied().collect()
        } else {
            let mut processes = self.table.descendants(process::id())?;
            // A walk can miss a process that changes parents, and a claim must not lose it.
            let walked: BTreeSet<Identity> = processes.iter().map(|process| process.id).collect();
            for id in self.families().flat_map(Family::known).filter(|id| !walked.contains(id)) {
                processes.extend(self.table.find(id)?);
            }
            processes
        };
        self.claims.update(&processes);
        Ok(processes)
    }

    /// The live processes of a scope, or none if the table cannot be read just now.
    pub fn members(&mut self, scope: Scope) -> Vec<Process> {
        let Ok(processes) = self.survey() else { return Vec::new() };
        match scope {
            Scope::Tree => processes.into_iter().filter(Process::is_alive).collect(),
            Scope::Claim(id) => {
                self.claims.get(id).iter().flat_map(|claim| claim.family.alive()).copied().collect()
            }
        }
    }

    pub fn adopt(&mut self, claim: ClaimId, pid: u32) -> Result<(), Refusal> {
        let wanted = self.table.lookup(pid).map_err(|_| Refusal::Unreadable)?;
        let wanted = wanted.filter(Process::is_alive).ok_or(Refusal::NotRunning)?;
        // Twice, since one walk can miss a process whose neighbours come and go.
        for _ in 0..2 {
            let processes = self.survey().map_err(|_| Refusal::Unreadable)?;
            if let Some(&founder) = processes.iter().find(|process| process.id == wanted.id) {
                return self.claims.add(claim, founder, &processes);
            }
        }
        Err(Refusal::NotDescendant)
    }

    /// SIGCONT follows, because a suspended process cannot act on SIGTERM.
    pub fn ask(&mut self, scope: Scope) {
        const SIGNALS: [i32; 2] = [SIGTERM, SIGCONT];
        // Looking comes first, so that what a handler starts in order to clean up is spared.
        let members = self.members(scope);
        let group_is_unasked = !members
            .iter()
            .any(|member| member.group == self.leader && self.asked.contains(&member.id));
        // Only a signal to the group also reaches a child that is being forked at this moment.
        let by_group = scope == Scope::Tree && group_is_unasked && self.signal_group(&SIGNALS);
        for member in members {
            let is_reached = by_group
                && member.group == self.leader
                && table::group_of(member.id.pid).is_none_or(|group| group == self.leader);
            if self.asked.insert(member.id) && !is_reached {
                self.send(&member, &SIGNALS);
            }
        }
    }

    /// Signals the group of the scope's first process.
    pub fn signal(&mut self, scope: Scope, signal: i32) {
        let groups = match scope {
            Scope::Tree if self.signal_group(&[signal]) => return,
            Scope::Tree => [self.leader; 2],
            Scope::Claim(id) => {
                let Some(claim) = self.claims.get(id) else { return };
                // It may have founded a group since it was adopted.
                [claim.founder.group, claim.founder.id.pid]
            }
        };
        for member in self.members(scope).iter().filter(|member| groups.contains(&member.group)) {
            self.send(member, &[signal]);
        }
    }

    /// From now on, `kill_forced` kills this scope.
    pub fn force(&mut self, scope: Scope) {
        match scope {
            Scope::Tree => self.is_forced = true,
            Scope::Claim(id) => self.claims.get(id).into_iter().for_each(|it| it.is_forced = true),
        }
    }

    pub fn kill_forced(&mut self) {
        if self.is_forced {
            return self.kill(Scope::Tree);
        }
        let forced = self.claims.iter().filter(|claim| claim.is_forced);
        for id in forced.map(|claim| claim.id).collect::<Vec<_>>() {
            self.kill(Scope::Claim(id));
        }
    }

    fn kill(&mut self, scope: Scope) {
        let is_airtight = scope == Scope::Tree && self.followed.is_none();
        let frozen = (!is_airtight).then(|| self.freeze(scope));
        if scope == Scope::Tree {
            self.signal_group(&[SIGKILL]);
        }
        for member in frozen.unwrap_or_else(|| self.members(scope)) {
            self.send(&member, &[SIGKILL]);
        }
    }

    /// Killing a parent would cut a family's only tie to a child that it has not seen yet.
    fn freeze(&mut self, scope: Scope) -> Vec<Process> {
        let (mut frozen, mut seen) = (Vec::new(), BTreeSet::new());
        for _ in 0..FREEZE_ROUNDS {
            let mut fresh = self.members(scope);
            fresh.retain(|member| seen.insert(member.id));
            if fresh.is_empty() {
                break;
            }
            fresh.iter().for_each(|member| self.send(member, &[SIGSTOP]));
            frozen.append(&mut fresh);
        }
        frozen
    }

    /// False once the leader has been reaped: its id may then name another group.
    fn signal_group(&self, signals: &[i32]) -> bool {
        if self.status.is_none() {
            signals.iter().for_each(|&signal| table::kill_group(self.leader, signal));
        }
        self.status.is_none()
    }

    /// `member` was seen since the last `reap`, so if it is our child it still has its pid.
    fn send(&self, member: &Process, signals: &[i32]) {
        if member.parent == process::id() {
            signals.iter().for_each(|&signal| table::kill(member.id.pid, signal));
        } else {
            self.table.signal(member.id, signals);
        }
    }
}
