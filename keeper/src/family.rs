//! Follows a process and its offspring from one look at the process table to the next.
//!
//! This serves where no subreaper holds them together: for an adopted part of a tree, and for the
//! whole tree on macOS. A process is a member if a member is its parent or forked it, or if it is
//! in a group or session that a member founded. Any other group may hold outsiders. A process
//! that cuts all these ties between two looks is missed.

use std::collections::{BTreeMap, BTreeSet};

use crate::table::{Identity, Process};

pub struct Family {
    /// As they were at the last look that found any, zombies included.
    members: Vec<Process>,
    /// Looks in a row that found no live member.
    misses: u8,
    /// The pids of members past and present, which name the groups and sessions that they founded.
    founders: BTreeSet<u32>,
}

impl Family {
    pub fn new(founder: Process) -> Self {
        Self { members: vec![founder], misses: 0, founders: [founder.id.pid].into() }
    }

    /// Those that were alive at the last look.
    pub fn alive(&self) -> impl Iterator<Item = &Process> {
        self.members.iter().filter(|member| self.misses == 0 && member.is_alive())
    }

    /// Everyone whose ties still count.
    pub fn known(&self) -> impl Iterator<Item = Identity> {
        self.members.iter().map(|member| member.id)
    }

    /// A look is not instant: it can miss both a member that exits and the child that it leaves.
    /// So the first that finds nobody is doubted, and another should follow at once.
    pub fn is_in_doubt(&self) -> bool {
        self.misses == 1
    }

    pub fn is_gone(&self) -> bool {
        self.misses > 1
    }

    /// `processes` holds every member that exists. Those that are not `eligible` never join.
    pub fn update(&mut self, processes: &[Process], eligible: impl Fn(&Process) -> bool) {
        let births: BTreeMap<u32, u64> =
            processes.iter().map(|process| (process.id.pid, process.id.birth)).collect();
        let mut ties = Ties::default();
        for member in &self.members {
            // An id is used again only by a process that is younger than all who bore it.
            let is_current = |id: &u32| births.get(id).is_none_or(|&it| it <= member.id.birth);
            let ids = [member.id.pid, member.group, member.session].into_iter();
            ties.founders.extend(ids.filter(|id| self.founders.contains(id) && is_current(id)));
            ties.identities.insert(member.id);
            ties.creators.insert(member.id.birth);
        }

        let mut members = Vec::new();
        let mut others: Vec<&Process> = processes.iter().filter(|&each| eligible(each)).collect();
        loop {
            let before = members.len();
            others.retain(|&process| {
                let joins = ties.hold(process);
                if joins {
                    ties.parents.insert(process.id.pid);
                    ties.founders.insert(process.id.pid);
                    ties.creators.insert(process.id.birth);
                    members.push(*process);
                }
                !joins
            });
            if members.len() == before {
                break;
            }
        }

        if members.iter().any(Process::is_alive) {
            self.members = members;
            self.founders = ties.founders;
            self.misses = 0;
        } else {
            self.misses = self.misses.saturating_add(1);
        }
    }
}

#[derive(Default)]
struct Ties {
    identities: BTreeSet<Identity>,
    parents: BTreeSet<u32>,
    creators: BTreeSet<u64>,
    founders: BTreeSet<u32>,
}

impl Ties {
    fn hold(&self, process: &Process) -> bool {
        self.identities.contains(&process.id)
            || self.parents.contains(&process.parent)
            || process.creator.is_some_and(|creator| self.creators.contains(&creator))
            || self.founders.contains(&process.group)
            || self.founders.contains(&process.session)
    }
}

#[cfg(test)]
#[path = "family_tests.rs"]
mod tests;
