//! Parts of the tree that the host has adopted as tasks of their own. No two share a process.

use std::collections::BTreeSet;

use crate::family::Family;
use crate::table::{Identity, Process};
use crate::wire::{ClaimId, Refusal, Status};

pub struct Claim {
    pub id: ClaimId,
    pub founder: Process,
    pub family: Family,
    pub status: Option<Status>,
    pub is_forced: bool,
}

pub struct Claims {
    /// The task's first process, which is in no claim.
    leader: u32,
    claims: Vec<Claim>,
}

impl Claims {
    pub fn new(leader: u32) -> Self {
        Self { leader, claims: Vec::new() }
    }

    pub fn iter(&self) -> impl Iterator<Item = &Claim> {
        self.claims.iter()
    }

    pub fn get(&mut self, id: ClaimId) -> Option<&mut Claim> {
        self.claims.iter_mut().find(|claim| claim.id == id)
    }

    /// `founder` is one of `tree`, with which the other claims are up to date.
    pub fn add(&mut self, id: ClaimId, founder: Process, tree: &[Process]) -> Result<(), Refusal> {
        if founder.id.pid == self.leader {
            return Err(Refusal::FirstProcess);
        }
        if self.iter().any(|claim| claim.family.known().any(|member| member == founder.id)) {
            return Err(Refusal::AlreadyClaimed);
        }
        let family = Family::new(founder);
        self.claims.push(Claim { id, founder, family, status: None, is_forced: false });
        self.update_one(self.claims.len() - 1, tree);
        Ok(())
    }

    pub fn release(&mut self, id: ClaimId) {
        self.claims.retain(|claim| claim.id != id);
    }

    pub fn update(&mut self, tree: &[Process]) {
        (0..self.claims.len()).for_each(|index| self.update_one(index, tree));
    }

    fn update_one(&mut self, index: usize, tree: &[Process]) {
        let others = self.claims.iter().enumerate().filter(|&(other, _)| other != index);
        let taken: BTreeSet<Identity> =
            others.flat_map(|(_, other)| other.family.known()).collect();
        self.claims[index]
            .family
            .update(tree, |process| process.id.pid != self.leader && !taken.contains(&process.id));
    }

    pub fn note_exit(&mut self, pid: u32, status: Status) {
        for claim in self.claims.iter_mut().filter(|claim| claim.founder.id.pid == pid) {
            // Once the founder has been seen to be gone, its pid may be another's.
            if claim.family.known().any(|member| member == claim.founder.id) {
                claim.status.get_or_insert(status);
            }
        }
    }

    pub fn take_gone(&mut self, tree_is_empty: bool) -> impl Iterator<Item = Claim> {
        self.claims.extract_if(.., move |claim| tree_is_empty || claim.family.is_gone())
    }
}
