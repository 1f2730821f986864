//! Who is in a job, and in which claim.
//!
//! The job's own list says who is there, and each member's handle says when to look again. A job
//! cannot become empty unless a member exits, so nothing polls and no message can be missed.

use std::collections::btree_map::{BTreeMap, Entry};

use windows_sys::Win32::Foundation::ERROR_ACCESS_DENIED;

use super::bell;
use super::job::Job;
use super::process::Process;
use crate::process::ProcessEntry;
use crate::process::backend::{ClaimId, Scope};

pub struct Member {
    pub process: Process,
    claim: Option<ClaimId>,
    /// It had exited before the last look began, so that look saw every child of its.
    pub is_gone: bool,
    /// The system starts one of these for each console. It leaves soon after the last user does.
    is_console_host: bool,
    parent_pid: u32,
    created_at: u64,
}

impl Member {
    fn new(process: Process) -> Self {
        Self {
            claim: None,
            is_gone: false,
            is_console_host: false,
            parent_pid: process.parent_pid().unwrap_or(0),
            created_at: process.created_at().unwrap_or(0),
            process,
        }
    }
}

pub struct Roster {
    members: BTreeMap<u32, Member>,
    /// The last look missed somebody, whose exit will ring no bell.
    pub is_incomplete: bool,
}

impl Roster {
    pub fn new(first: Process) -> Self {
        Self { members: [(first.pid, Member::new(first))].into(), is_incomplete: false }
    }

    pub fn get(&self, pid: u32) -> Option<&Member> {
        self.members.get(&pid)
    }

    pub fn living(&self, scope: Scope) -> impl Iterator<Item = &Member> {
        self.members.values().filter(move |member| {
            !member.is_gone
                && match scope {
                    Scope::Tree => true,
                    Scope::Claim(claim) => member.claim == Some(claim),
                }
        })
    }

    /// Those that a user would call the task's processes.
    pub fn working(&self, scope: Scope) -> impl Iterator<Item = &Member> {
        self.living(scope).filter(|it| !it.is_console_host && !it.process.has_exited())
    }

    pub fn is_empty(&self, scope: Scope) -> bool {
        !self.is_incomplete && self.living(scope).next().is_none()
    }

    pub fn entries(&self, scope: Scope) -> Vec<ProcessEntry> {
        let mut members: Vec<_> = self.working(scope).collect();
        members.sort_by_key(|member| member.created_at);
        let entry = |Member { process, parent_pid, .. }: &Member| ProcessEntry {
            pid: process.pid,
            parent_pid: *parent_pid,
            command: process.command(),
        };
        members.into_iter().map(entry).collect()
    }

    /// Those found gone stay until the next look, so that their exit codes can be read.
    pub fn look(&mut self, job: &Job, bell: bell::Key) {
        let mut departed = Vec::new();
        for (&pid, member) in &mut self.members {
            departed.extend(member.is_gone.then_some(pid));
            member.is_gone = member.is_gone || member.process.has_exited();
        }
        let Ok(pids) = job.pids() else { return self.is_incomplete = true };
        self.is_incomplete = false;
        for &pid in &pids {
            if let Entry::Vacant(place) = self.members.entry(pid) {
                match newcomer(job, pid, bell) {
                    Some(member) => _ = place.insert(member),
                    None => self.is_incomplete = true,
                }
            }
        }
        self.extend_claims();
        for pid in departed.iter().filter(|pid| !pids.contains(pid)) {
            self.members.remove(pid);
        }
    }

    /// The cause of a refusal completes "Cannot adopt process 1: ".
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

    pub fn release(&mut self, claim: ClaimId) {
        for member in self.members.values_mut() {
            member.claim.take_if(|held| *held == claim);
        }
    }

    fn extend_claims(&mut self) {
        while let Some((pid, claim)) = self.members.values().find_map(|it| self.inheritance(it)) {
            self.members.entry(pid).and_modify(|member| member.claim = Some(claim));
        }
    }

    fn inheritance(&self, child: &Member) -> Option<(u32, ClaimId)> {
        let parent = self.members.get(&child.parent_pid).filter(|_| child.claim.is_none())?;
        // A member that is younger than the child has only been given the parent's old pid.
        (parent.created_at <= child.created_at).then_some((child.process.pid, parent.claim?))
    }
}

fn newcomer(job: &Job, pid: u32, bell: bell::Key) -> Option<Member> {
    // Since the list was made, the pid may have passed to a stranger.
    let mut process = Process::open(pid).ok().filter(|process| job.contains(process))?;
    process.announce_exit(bell).ok()?;
    Some(Member { is_console_host: process.is_console_host(), ..Member::new(process) })
}

fn why_not_a_member(pid: u32) -> &'static str {
    let is_running = match Process::open(pid) {
        Ok(process) => !process.has_exited(),
        Err(error) => error.raw_os_error() == Some(ERROR_ACCESS_DENIED.cast_signed()),
    };
    if is_running {
        "it does not descend from the task's first process"
    } else {
        "it is not running"
    }
}
