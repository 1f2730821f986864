//! The processes of one task, and which claim each is in.
//!
//! The job's own list says who is there, and each member's handle says when to read it again. A job
//! cannot become empty unless a member exits, so nothing polls and no message can be missed.

use std::collections::BTreeMap;
use std::io;

use windows_sys::Win32::Foundation::{ERROR_ACCESS_DENIED, STILL_ACTIVE};

use super::job::Job;
use super::notifier;
use super::process::{ExitWatch, Process};
use crate::process::backend::{ClaimId, Scope};
use crate::process::report::ProcessEntry;
use crate::win32::{has_code, now};

pub struct Member {
    pub process: Process,
    claim: Option<ClaimId>,
    /// It had exited before the last refresh began, so that refresh saw every child of its.
    pub is_gone: bool,
    /// It is outside the job, so it has to be killed by itself.
    pub is_escapee: bool,
    _exit_watch: ExitWatch,
}

pub struct JobMembers {
    members: BTreeMap<u32, Member>,
    /// Notified when a member exits.
    key: notifier::Key,
    listed_at: u64,
    is_incomplete: bool,
    can_escape: bool,
}

impl JobMembers {
    pub fn new(job: &Job, first: Process, key: notifier::Key) -> io::Result<Self> {
        let mut members = Self {
            members: BTreeMap::new(),
            key,
            listed_at: now(),
            is_incomplete: false,
            can_escape: false,
        };
        members.add(job, first)?;
        Ok(members)
    }

    pub fn get(&self, pid: u32) -> Option<&Member> {
        self.members.get(&pid)
    }

    /// A process that was created after this time may be missing from the members.
    pub fn listed_at(&self) -> u64 {
        self.listed_at
    }

    /// The last refresh missed a process, whose exit will therefore notify nobody.
    pub fn is_incomplete(&self) -> bool {
        self.is_incomplete
    }

    /// A member, past or present, has been one whose children start outside the job.
    pub fn can_escape(&self) -> bool {
        self.can_escape
    }

    /// Every process that is held, those that have just gone included.
    pub fn processes(&self) -> impl Iterator<Item = &Process> {
        self.members.values().map(|member| &member.process)
    }

    /// Those that were not gone at the last refresh.
    pub fn present(&self, scope: Scope) -> impl Iterator<Item = &Member> {
        self.members.values().filter(move |member| {
            !member.is_gone
                && match scope {
                    Scope::Tree => true,
                    Scope::Claim(claim) => member.claim == Some(claim),
                }
        })
    }

    /// Those that a user would call the task's processes.
    pub fn running(&self, scope: Scope) -> impl Iterator<Item = &Member> {
        self.present(scope).filter(|it| !it.process.has_exited() && !it.process.is_console_host())
    }

    pub fn is_empty(&self, scope: Scope) -> bool {
        !self.is_incomplete && self.present(scope).next().is_none()
    }

    /// The running members, oldest first.
    pub fn entries(&self, scope: Scope) -> Vec<ProcessEntry> {
        let mut processes: Vec<_> = self.running(scope).map(|member| &member.process).collect();
        processes.sort_by_cached_key(|process| process.created_at());
        let entry = |process: &Process| ProcessEntry {
            pid: process.pid,
            parent_pid: process.parent_pid,
            command: process.command(),
        };
        processes.into_iter().map(entry).collect()
    }

    /// Reads the job's list again, and adds what a search has `found`. True if a member has gone.
    ///
    /// Those found gone stay until the next refresh, so that their exit codes can be read.
    pub fn refresh(&mut self, job: &Job, found: Vec<Process>) -> bool {
        let (mut gone_earlier, mut has_lost_one) = (Vec::new(), false);
        for (&pid, member) in &mut self.members {
            if member.is_gone {
                gone_earlier.push(pid);
            } else if member.process.has_exited() {
                (member.is_gone, has_lost_one) = (true, true);
            }
        }
        self.listed_at = now();
        let listed = job.pids();
        self.is_incomplete = listed.is_err();
        let pids = listed.unwrap_or_default();
        for &pid in &pids {
            if !self.members.contains_key(&pid) {
                // Since the list was made, the pid may have passed to a stranger.
                let process =
                    Process::open(pid).ok().filter(|it| job.contains(it) && !is_unborn(it));
                self.is_incomplete |= process.is_none_or(|it| self.add(job, it).is_err());
            }
        }
        for process in found {
            if !self.members.contains_key(&process.pid) {
                self.is_incomplete |= self.add(job, process).is_err();
            }
        }
        self.extend_claims();
        for pid in gone_earlier.iter().filter(|pid| !pids.contains(pid)) {
            self.members.remove(pid);
        }
        has_lost_one
    }

    /// Puts a member and its descendants in a claim. A refusal completes "Cannot adopt process 1: ".
    pub fn claim(&mut self, claim: ClaimId, pid: u32) -> Result<&Process, &'static str> {
        match self.members.get_mut(&pid).filter(|member| !member.is_gone) {
            None => return Err(why_not_a_member(pid)),
            Some(Member { claim: Some(_), .. }) => {
                return Err("it already belongs to an adopted task");
            }
            Some(member) => member.claim = Some(claim),
        }
        self.extend_claims();
        Ok(&self.members[&pid].process)
    }

    pub fn unclaim(&mut self, claim: ClaimId) {
        for member in self.members.values_mut() {
            member.claim.take_if(|held| *held == claim);
        }
    }

    fn add(&mut self, job: &Job, process: Process) -> io::Result<()> {
        let is_escapee = !job.contains(&process) && !process.has_exited();
        self.can_escape |= is_escapee || process.is_packaged();
        let member = Member {
            claim: None,
            is_gone: false,
            is_escapee,
            _exit_watch: process.watch_exit(self.key)?,
            process,
        };
        self.members.insert(member.process.pid, member);
        Ok(())
    }

    /// Gives each unclaimed member its parent's claim.
    fn extend_claims(&mut self) {
        while let Some((pid, claim)) = self.members.values().find_map(|it| self.parents_claim(it)) {
            self.members.entry(pid).and_modify(|member| member.claim = Some(claim));
        }
    }

    fn parents_claim(&self, child: &Member) -> Option<(u32, ClaimId)> {
        let parent = self.members.get(&child.process.parent_pid)?;
        let inherits = child.claim.is_none() && parent.process.is_parent_of(&child.process);
        inherits.then_some((child.process.pid, parent.claim?))
    }
}

/// Wine lists a process before it has a thread, and until then signals it as if it had exited.
fn is_unborn(process: &Process) -> bool {
    process.has_exited() && process.exit_code() == Some(STILL_ACTIVE)
}

fn why_not_a_member(pid: u32) -> &'static str {
    let is_running = match Process::open(pid) {
        Ok(process) => !process.has_exited(),
        Err(error) => has_code(&error, ERROR_ACCESS_DENIED),
    };
    if is_running {
        "it does not descend from the task's first process"
    } else {
        "it is not running"
    }
}
