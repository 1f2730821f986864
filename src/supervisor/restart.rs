//! Tasks that another supervisor ran: an earlier one, or one in another window.

use std::collections::BTreeSet;
use std::time::Duration;

use super::calls::on_disk;
use super::entry::{Entry, Origin};
use super::{Registry, Ticket};
use crate::error::{Code, Result};
use crate::runtime;
use crate::store::log::Log;
use crate::store::{Found, Record};
use crate::task::{Cleanup, Key, Millis, Outcome, Status};

/// Loaded tasks enter the registry this many at a time, so that the lock is never held for long.
const LOADED_AT_ONCE: usize = 128;

impl Registry {
    /// With `replace`, tasks that were loaded before and have left the disk are forgotten.
    pub fn load(&mut self, ticket: Ticket, replace: bool) -> Result<()> {
        let Some(store) = self.store.clone() else {
            self.resolve(ticket, ());
            return Ok(());
        };
        let (runtime, link) = (self.runtime(Code::StoreFailed)?, self.link.clone());
        self.has_scanned = true;
        let loaded = store.run(&runtime, move |folder| {
            let warn = |error| link.with(|it| it.warn(error, None)).unwrap_or_default();
            let mut found = folder.load(warn)?.into_iter();
            let mut seen = BTreeSet::new();
            while found.len() > 0 {
                let batch: Vec<Found> = found.by_ref().take(LOADED_AT_ONCE).collect();
                link.with(|it| seen.extend(batch.into_iter().filter_map(|task| it.take_in(task))));
            }
            link.with(|registry| {
                if replace {
                    registry.forget_loaded_except(&seen);
                }
                registry.prune();
            });
            Ok(())
        });
        self.work(ticket, on_disk(loaded), move |registry, ()| registry.resolve(ticket, ()));
        Ok(())
    }

    pub fn reconcile(&mut self, ticket: Ticket) {
        let is_open =
            |entry: &&Entry| entry.run().is_none() && entry.info().cleanup == Cleanup::Pending;
        let open: Vec<Key> = self.entries.values().filter(is_open).map(|entry| entry.key).collect();
        let now = Millis::whole(runtime::date());
        let give_up = move |record: &mut Record| {
            if record.info.cleanup != Cleanup::Pending {
                return false;
            }
            // Its keeper has most likely stopped it, but nobody was there to see the proof.
            record.info.cleanup = Cleanup::Unconfirmed;
            if !record.info.has_ended() {
                let reason = "The host ended while the task was running".to_owned();
                record.info.end(Outcome::new(Status::Lost, Some(reason)), now);
            }
            true
        };
        self.amend(ticket, open, give_up, move |registry, changed| {
            let changed = changed.iter().filter_map(|key| registry.entries.get(key));
            let lost = changed.filter(|entry| entry.info().status == Status::Lost);
            let lost: Vec<_> = lost.map(Entry::view).collect();
            registry.resolve(ticket, lost);
        });
    }

    /// Changes the stored records of tasks, as they are now and not as they were last seen,
    /// so that of two supervisors only one makes each change. `answer` gets those it made.
    pub(super) fn amend(
        &mut self,
        ticket: Ticket,
        keys: Vec<Key>,
        change: impl Fn(&mut Record) -> bool + Send + 'static,
        answer: impl FnOnce(&mut Registry, Vec<Key>) + Send + 'static,
    ) {
        let Some(store) = self.store.as_ref().filter(|_| !keys.is_empty()) else {
            return answer(self, Vec::new());
        };
        let known: Vec<_> =
            keys.iter().map(|key| (*key, self.entries[key].record.clone())).collect();
        let link = self.link.clone();
        let amended = store.run(self.started_runtime(), move |folder| {
            let mut changed = Vec::new();
            for (key, mut record) in known {
                let amended = folder.amend(&mut record, &change);
                changed.extend(amended.is_changed.then_some(key));
                link.with(|registry| {
                    if let Some(error) = amended.error {
                        registry.warn(error, Some(record.info.task_id.clone()));
                    }
                    registry.refresh(key, record, amended.owner_is_alive, runtime::date());
                });
            }
            Ok(changed)
        });
        self.work(ticket, on_disk(amended), answer);
    }

    fn take_in(&mut self, found: Found) -> Option<Key> {
        let Found { record, log_dir, log_bytes, written, owner_is_alive } = found;
        let origin = Origin::Loaded { owner_is_alive, log_bytes };
        let key = match self.find(&record.info.task_id) {
            Some(own) if own.run().is_some() => return None,
            Some(known) if known.record.is_same_run(&record) => {
                let key = known.key;
                self.entries.get_mut(&key)?.origin = origin;
                key
            }
            superseded => {
                if let Some(key) = superseded.map(|entry| entry.key) {
                    self.forget(key);
                }
                let key = self.last_key.advance();
                let log = Log::open(self.started_runtime().clone(), log_dir);
                self.insert(Entry::new(key, record.clone(), log, origin));
                key
            }
        };
        self.refresh(key, record, owner_is_alive, written);
        Some(key)
    }

    fn refresh(&mut self, key: Key, record: Record, owner_is_alive: bool, written: Duration) {
        let Some(entry) = self.entries.get_mut(&key) else { return };
        let Origin::Loaded { log_bytes, .. } = entry.origin else {
            entry.record.supervision.notified |= record.supervision.notified;
            return;
        };
        if record.info.has_ended() && !owner_is_alive {
            self.shelf.put(key, written, log_bytes);
        }
        self.children.remove(entry.info(), key);
        self.children.add(&record.info, key);
        let is_over = record.info.cleanup != Cleanup::Pending;
        entry.log.expect_end(record.supervision.output_bytes.unwrap_or(0), is_over);
        entry.record = record;
        entry.origin = Origin::Loaded { owner_is_alive, log_bytes };
        self.wake_waiters(key);
    }

    fn forget_loaded_except(&mut self, kept: &BTreeSet<Key>) {
        let is_gone = |entry: &&Entry| entry.run().is_none() && !kept.contains(&entry.key);
        let gone: Vec<Key> = self.entries.values().filter(is_gone).map(|entry| entry.key).collect();
        gone.into_iter().for_each(|key| self.forget(key));
    }
}
