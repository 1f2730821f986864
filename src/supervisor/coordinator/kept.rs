//! Tasks that are only kept: loading them from the store, and dropping them.

use super::{Coordinator, Queued};
use crate::error::Code;
use crate::runtime;
use crate::store::{Record, StoredTask};
use crate::supervisor::notice::TaskNotice;
use crate::supervisor::retention;
use crate::supervisor::table::Origin;
use crate::task::{Input, Key, Status};

impl Coordinator {
    /// Adds a task from the store, or brings it up to date. `None` if an own task has its id.
    pub fn add_loaded(&mut self, task: StoredTask) -> Option<Key> {
        let (key, log) = match self.table.find(&task.record.info.task_id) {
            Some(own) if own.is_own() => return None,
            Some(known) if known.record().is_same_run(&task.record) => {
                (known.key(), known.log().clone())
            }
            earlier => {
                if let Some(earlier) = earlier {
                    self.forget(earlier.key());
                }
                (
                    self.table.next_key(),
                    self.storage.store()?.open_log(self.runtime.clone()?, &task.record),
                )
            }
        };
        self.install(key, log, Origin::Loaded(Box::new(task)), Vec::new());
        Some(key)
    }

    /// Takes in a known task's record, as it is now on disk.
    pub fn refresh(&mut self, key: Key, record: Record, owner_is_alive: bool) {
        let Some(entry) = self.table.get(key) else { return };
        if entry.is_own() {
            self.step(key, Input::Reread(Box::new(record)));
            if let Some(entry) = self.table.get(key) {
                self.retention.update(entry);
            }
            return;
        }
        let is_lost = record.info.status == Status::Lost && !entry.info().has_ended();
        let announces = is_lost && self.waits.is_awaited(key);
        let (log, log_bytes) = (entry.log().clone(), entry.stored_bytes());
        let stored = StoredTask { record, log_bytes, written: runtime::date(), owner_is_alive };
        self.install(key, log, Origin::Loaded(Box::new(stored)), Vec::new());
        // The task's owner cannot tell anybody of this end.
        if let Some(entry) = self.table.get(key).filter(|_| announces) {
            self.outbox.notify(TaskNotice::End { task: entry.snapshot() });
        }
    }

    /// The task's last event has been delivered, so retention now applies to it.
    pub(super) fn retain(&mut self, key: Key) {
        if let Some(run) = self.table.run_mut(key) {
            run.dispose();
        }
        let Some(entry) = self.table.get(key) else { return };
        entry.log().listen(false);
        // It has been left to its holder, and runs on.
        if !entry.is_own() && !entry.is_finished() {
            return;
        }
        self.retention.unpin_ancestors(entry, &self.table);
        self.retention.add(entry, runtime::date());
        for evicted in self.retention.add_memory(key, entry.log().footprint().memory_bytes) {
            let Some(entry) = self.table.get(evicted) else { continue };
            if entry.run().is_some_and(|run| run.saves.is_none()) {
                self.watch_log(evicted);
            }
            entry.log().evict();
        }
    }

    pub fn prune(&mut self) {
        for key in self.retention.excess(&self.table, runtime::date()) {
            if let Some(entry) = self.table.get(key).filter(|it| it.record().has_notification()) {
                let task_id = entry.info().task_id.clone();
                self.warn(retention::notification_dropped(&task_id), Some(task_id));
            }
            self.delete(key);
        }
    }

    /// Drops the task with its files. Nobody waits for that, so a failure is a warning.
    pub(super) fn delete(&mut self, key: Key) {
        let Some(entry) = self.table.get(key) else { return };
        if let Some(deleted) = self.storage.delete(entry) {
            let task_id = entry.info().task_id.clone();
            self.spawn(deleted, |coordinator, deleted| match deleted {
                // Files that another supervisor still uses are that one's to delete.
                Err(error) if error.code != Code::NotOwned => {
                    coordinator.warn(error, Some(task_id))
                }
                _ => {}
            });
        }
        self.forget(key);
    }

    /// Drops the task from memory.
    pub fn forget(&mut self, key: Key) {
        // Its id may be used again while its end is still being saved, and `end` is never dropped.
        self.announce_rest(key);
        let was_live = self.table.is_live(key);
        let Some(entry) = self.table.remove(key) else { return };
        entry.log().expect_no_more();
        let dismissed = self.waits.dismiss(&entry);
        self.resume(dismissed);
        self.retention.remove(key);
        self.retention.unpin_ancestors(&entry, &self.table);
        if was_live {
            self.queue.push_back(Queued::Dispose(key));
        }
    }

    /// Sends the task's announcements without waiting for its save.
    pub(super) fn announce_rest(&mut self, key: Key) {
        let rest = self.table.run_mut(key).map(|run| run.core.take_unannounced());
        for announcement in rest.into_iter().flatten() {
            self.announce(key, announcement);
        }
    }
}
