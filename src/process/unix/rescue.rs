//! Kills what can still be shown to be the command's, when its keeper no longer can.

use std::collections::BTreeSet;

use nix::libc::SIGKILL;
use taskwarden_keeper::table::{Abilities, Identity, Process, Table, kill_group};

/// Each round kills what the last one's victims had time to fork.
const ROUNDS: usize = 8;

/// What the host knows of a tree without its keeper.
#[derive(Clone)]
pub struct Trail {
    /// The first process, whose pid also names its group.
    pub leader: u32,
    /// The first process, or after its exit some of those that it left.
    witnesses: Vec<Identity>,
    has_exited: bool,
}

impl Trail {
    pub fn new(leader: u32, identity: Option<Identity>) -> Self {
        Self { leader, witnesses: identity.into_iter().collect(), has_exited: false }
    }

    /// False if the keeper failed before it could say who the first process is.
    pub fn is_confirmed(&self) -> bool {
        !self.witnesses.is_empty()
    }

    pub fn note_exit(&mut self, leftovers: Vec<Identity>) {
        self.witnesses = leftovers;
        self.has_exited = true;
    }

    /// Blocks. `keeper` is the pid of one that is still there, with the whole tree below it.
    pub fn kill(&self, keeper: Option<u32>) {
        let Ok(table) = Table::open(Abilities::detect()) else { return };
        let mut killed = BTreeSet::new();
        for round in 0..ROUNDS {
            let witnesses: Vec<Process> =
                self.witnesses.iter().filter_map(|&id| table.find(id).ok()?).collect();
            let roots = keeper.into_iter().chain(witnesses.iter().map(|witness| witness.id.pid));
            let below: Vec<Process> =
                roots.flat_map(|root| table.descendants(root).unwrap_or_default()).collect();
            let victims = [witnesses, below].concat();

            if round == 0 && self.owns_group(table, &victims) {
                kill_group(self.leader, SIGKILL);
            }
            let before = killed.len();
            for victim in victims.iter().filter(|victim| killed.insert(victim.id)) {
                table.signal(victim.id, &[SIGKILL]);
            }
            if killed.len() == before {
                break;
            }
        }
    }

    /// The id cannot pass to another group while anyone is in the session of the same name.
    fn owns_group(&self, table: Table, ours: &[Process]) -> bool {
        if ours.iter().any(|process| process.session == self.leader) {
            return true;
        }
        // The keeper held the first process until a moment ago. So the id is still ours, unless
        // a process has it that is known not to be that one.
        !self.has_exited && (self.witnesses.is_empty() || table.lookup(self.leader) == Ok(None))
    }
}

#[cfg(test)]
#[path = "rescue_tests.rs"]
mod tests;
