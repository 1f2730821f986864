//! The callers that wait for tasks to reach some state.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::notice::{TaskSnapshot, Ticket};
use super::table::{Entry, Table};
use crate::task::Key;

/// What each awaited task must have come to. It must also have been stored and published.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Condition {
    /// It has started, and no save is under way.
    Published,
    /// It is out of the foreground.
    Released,
    Ended,
    /// As `Ended`, but one task is enough.
    AnyEnded,
    /// It has ended, and its first process or its function is not running on.
    WorkEnded,
    /// Its work is known to be gone, or has been given up on.
    Finished,
}

impl Condition {
    fn is_met_by(self, entry: &Entry) -> bool {
        let is_met = match self {
            Self::Published => true,
            Self::Released => entry.release().is_some(),
            Self::Ended | Self::AnyEnded => entry.info().has_ended(),
            Self::WorkEnded => {
                let runs_on =
                    entry.run().is_some_and(|run| run.core.machine().is_result_reported());
                entry.info().has_ended() && !runs_on
            }
            Self::Finished => entry.is_finished(),
        };
        is_met && entry.is_published() && !entry.is_starting()
    }
}

/// How a wait ended.
#[derive(Default)]
pub struct Waited {
    /// As they were when they met the condition, or were dropped: retention may not keep them.
    pub reached: BTreeMap<Key, TaskSnapshot>,
    /// Those that had not met it when the time was up.
    pub pending: BTreeSet<Key>,
}

impl Waited {
    /// The task of a wait for one task.
    pub fn into_task(self) -> Option<TaskSnapshot> {
        self.reached.into_values().next()
    }
}

struct Wait<Then> {
    condition: Condition,
    progress: Waited,
    then: Then,
}

/// `Then` is what to do after a wait. The methods return it with each wait that has ended.
pub struct Waits<Then> {
    waits: HashMap<Ticket, Wait<Then>>,
    by_task: HashMap<Key, BTreeSet<Ticket>>,
}

impl<Then> Default for Waits<Then> {
    fn default() -> Self {
        Self { waits: HashMap::new(), by_task: HashMap::new() }
    }
}

impl<Then> Waits<Then> {
    pub fn add<'a>(
        &mut self,
        ticket: Ticket,
        tasks: impl IntoIterator<Item = &'a Entry>,
        condition: Condition,
        then: Then,
    ) -> Option<(Then, Waited)> {
        let mut progress = Waited::default();
        for entry in tasks {
            if condition.is_met_by(entry) {
                progress.reached.insert(entry.key(), entry.snapshot());
            } else {
                progress.pending.insert(entry.key());
                self.by_task.entry(entry.key()).or_default().insert(ticket);
            }
        }
        self.waits.insert(ticket, Wait { condition, progress, then });
        self.take_if_done(ticket)
    }

    pub fn is_awaited(&self, key: Key) -> bool {
        self.by_task.contains_key(&key)
    }

    /// The task has changed.
    pub fn check(&mut self, entry: &Entry) -> Vec<(Then, Waited)> {
        self.advance(entry, |condition| condition.is_met_by(entry))
    }

    /// The task is being dropped, so this is as far as it gets.
    pub fn dismiss(&mut self, entry: &Entry) -> Vec<(Then, Waited)> {
        self.advance(entry, |_| true)
    }

    /// The caller's time is up. Waits that have no timeout of their own go on.
    pub fn expire(&mut self, ticket: Ticket, table: &Table) -> Option<(Then, Waited)> {
        let wait = self.waits.get(&ticket)?;
        let mut pending = wait.progress.pending.iter().filter_map(|&key| table.get(key));
        let expires = match wait.condition {
            // An end that is being saved is reported in a moment, and must not be any sooner.
            Condition::Ended | Condition::AnyEnded => !pending.any(|it| it.info().has_ended()),
            Condition::WorkEnded => true,
            Condition::Published | Condition::Released | Condition::Finished => false,
        };
        if expires { self.remove(ticket) } else { None }
    }

    pub fn remove(&mut self, ticket: Ticket) -> Option<(Then, Waited)> {
        let Wait { progress, then, .. } = self.waits.remove(&ticket)?;
        progress.pending.iter().for_each(|&key| self.unlink(key, ticket));
        Some((then, progress))
    }

    fn advance(
        &mut self,
        entry: &Entry,
        is_met: impl Fn(Condition) -> bool,
    ) -> Vec<(Then, Waited)> {
        let key = entry.key();
        let tickets = self.by_task.get(&key).into_iter().flatten().copied();
        let met: Vec<Ticket> = tickets.filter(|it| is_met(self.waits[it].condition)).collect();
        let reach = |ticket| {
            self.unlink(key, ticket);
            let progress = &mut self.waits.get_mut(&ticket)?.progress;
            progress.pending.remove(&key);
            progress.reached.insert(key, entry.snapshot());
            self.take_if_done(ticket)
        };
        met.into_iter().filter_map(reach).collect()
    }

    fn take_if_done(&mut self, ticket: Ticket) -> Option<(Then, Waited)> {
        let Wait { condition, progress, .. } = self.waits.get(&ticket)?;
        let has_enough = *condition == Condition::AnyEnded && !progress.reached.is_empty();
        if has_enough || progress.pending.is_empty() { self.remove(ticket) } else { None }
    }

    fn unlink(&mut self, key: Key, ticket: Ticket) {
        let Some(tickets) = self.by_task.get_mut(&key) else { return };
        tickets.remove(&ticket);
        if tickets.is_empty() {
            self.by_task.remove(&key);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::supervisor::tests::support::{add_loaded, ended, record, reload};

    fn two_running() -> (Table, [Key; 2]) {
        let mut table = Table::default();
        let keys = ["a", "b"].map(|task_id| add_loaded(&mut table, record(task_id, None)));
        (table, keys)
    }

    fn names(ready: Vec<(&'static str, Waited)>) -> Vec<&'static str> {
        ready.into_iter().map(|(name, _)| name).collect()
    }

    #[test]
    fn a_wait_ends_with_its_last_task_or_with_any() {
        let ((mut table, [a, b]), mut waits) = (two_running(), Waits::default());
        assert!(waits.add(Ticket(1), table.all(), Condition::Ended, "all").is_none());
        assert!(waits.add(Ticket(2), table.all(), Condition::AnyEnded, "any").is_none());

        reload(&mut table, a, ended(record("a", None)));
        assert_eq!(names(waits.check(table.get(a).unwrap())), ["any"]);
        assert_eq!(names(waits.check(table.get(b).unwrap())), [""; 0]);
        assert_eq!(names(waits.dismiss(table.get(b).unwrap())), ["all"]);
        assert!(waits.waits.is_empty() && waits.by_task.is_empty());
    }

    #[test]
    fn an_expired_wait_names_the_tasks_that_it_still_lacked() {
        let ((table, keys), mut waits) = (two_running(), Waits::default());
        waits.add(Ticket(1), table.all(), Condition::Ended, ());
        assert_eq!(waits.expire(Ticket(1), &table).unwrap().1.pending, keys.into());
        assert!(waits.by_task.is_empty());
    }
}
