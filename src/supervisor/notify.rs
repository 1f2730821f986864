//! Handing each ended background task to its parent, once.

use std::sync::atomic::Ordering::Relaxed;

use super::calls::on_disk;
use super::entry::{Berth, Entry};
use super::waiters::Goal;
use super::{Registry, Ticket};
use crate::output::{Keep, ReadOptions};
use crate::store::Record;
use crate::task::Key;

const TAIL_BYTES: u64 = 4 << 10;

fn is_due(record: &Record) -> bool {
    let Record { info, supervision } = record;
    let is_suppressed = info.terminal_notification_suppressed == Some(true);
    info.has_ended() && info.detached && !supervision.notified && !is_suppressed
}

fn hand_over(record: &mut Record) -> bool {
    let is_due = is_due(record);
    record.supervision.notified |= is_due;
    is_due
}

fn suppress(record: &mut Record) -> bool {
    record.info.terminal_notification_suppressed.replace(true) != Some(true)
}

impl Registry {
    /// The tasks are marked on disk before they are returned: a crash cannot repeat one.
    pub fn take_notifications(&mut self, ticket: Ticket, parent_id: Option<&str>) {
        let is_asked_for = |entry: &&Entry| {
            parent_id.is_none_or(|id| entry.info().parent_id.as_deref() == Some(id))
                && is_due(&entry.record)
        };
        let due = self.entries.values().filter(is_asked_for).map(|entry| entry.key);
        let (shared, own): (Vec<Key>, Vec<Key>) = due.partition(|&key| self.is_shared(key));
        for &key in &own {
            self.change_own(key, hand_over);
        }
        self.amend(ticket, shared, hand_over, move |registry, shared| {
            registry.wait_for(ticket, shared.into_iter().chain(own), Goal::HandOver);
        });
    }

    pub fn suppress_notification(&mut self, ticket: Ticket, task_id: &str) {
        match self.find(task_id).map(|entry| (entry.key, entry.run().is_some())) {
            Some((key, true)) => {
                self.change_own(key, suppress);
                self.wait_for(ticket, [key], Goal::Saved(true));
            }
            loaded => {
                let keys = loaded.map(|(key, _)| key).into_iter().collect();
                self.amend(ticket, keys, suppress, move |registry, _| registry.resolve(ticket, ()));
            }
        }
    }

    pub(super) fn answer_notifications(&mut self, ticket: Ticket, keys: impl Iterator<Item = Key>) {
        let entries = keys.filter_map(|key| self.entries.get(&key));
        let mut due: Vec<_> =
            entries.map(|it| (it.view(), it.log.clone(), it.readers.clone())).collect();
        if due.is_empty() {
            return self.resolve(ticket, [(); 0]);
        }
        due.sort_by_key(|(task, ..)| task.info.ended_at.unwrap_or_default().duration());
        let with_tails = async move {
            let mut notifications = Vec::new();
            for (task, log, _reading) in due {
                let tail =
                    ReadOptions { max_bytes: TAIL_BYTES, keep: Keep::Tail, ..Default::default() };
                // It has been marked, so it is handed over even if its log cannot be read.
                let tail = on_disk(log.read(tail)).await;
                notifications.push((task, tail.map(|page| page.text).unwrap_or_default()));
            }
            Ok(notifications)
        };
        self.work(ticket, with_tails, move |registry, taken| registry.resolve(ticket, taken));
    }

    /// Whether another supervisor may hand it over. After `close`, that goes for our own too.
    fn is_shared(&self, key: Key) -> bool {
        let is_left = |berth: &Berth| self.is_closed && berth.settled.load(Relaxed);
        self.run(key).is_none_or(|run| run.berth.as_deref().is_some_and(is_left))
    }

    fn change_own(&mut self, key: Key, change: fn(&mut Record) -> bool) {
        if self.entries.get_mut(&key).is_some_and(|entry| change(&mut entry.record)) {
            self.mark_stale(key);
            self.publish(key);
        }
    }
}
