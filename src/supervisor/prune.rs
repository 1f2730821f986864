//! Dropping finished tasks, so that neither the host nor its folder grows.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::entry::Stage;
use super::{Notice, Registry};
use crate::error::Result;
use crate::runtime;
use crate::store::Folder;
use crate::task::{Cleanup, Key, Shelf};

/// The output of finished tasks may take this much memory, not counting small logs.
const RESIDENT_BYTES: u64 = 32 << 20;
/// Less than this is not worth the descriptor that its temporary file would hold.
const SMALL_LOG: u64 = 64 << 10;

/// Finished tasks whose output is only in memory, oldest first.
#[derive(Default)]
pub(super) struct Resident {
    logs: BTreeMap<Key, u64>,
    bytes: u64,
}

impl Resident {
    fn add(&mut self, key: Key, bytes: u64) {
        self.logs.insert(key, bytes);
        self.bytes += bytes;
    }

    fn remove(&mut self, key: Key) -> Option<u64> {
        self.logs.remove(&key).inspect(|bytes| self.bytes -= bytes)
    }

    fn pop_excess(&mut self) -> Option<(Key, u64)> {
        let oldest = *self.logs.keys().next().filter(|_| self.bytes > RESIDENT_BYTES)?;
        Some((oldest, self.remove(oldest)?))
    }
}

impl Registry {
    /// The task is over and everybody knows, so retention now applies to it.
    pub(super) fn shelve(&mut self, key: Key) {
        self.reconsider_ancestors(key);
        let Some(entry) = self.entries.get(&key) else { return };
        entry.log.listen(false);
        let footprint = entry.log.footprint();
        self.shelf.put(key, runtime::date(), footprint.disk_bytes);
        if footprint.disk_bytes == 0 && footprint.memory_bytes > SMALL_LOG {
            self.resident.add(key, footprint.memory_bytes);
        }
        while let Some((oldest, bytes)) = self.resident.pop_excess() {
            self.entries[&oldest].log.spill();
            self.shelf.put(oldest, runtime::date(), bytes);
        }
    }

    pub(super) fn prune(&mut self) {
        for key in self.shelf.excess(&self.options.retention, runtime::date()) {
            let Some(entry) = self.entries.get(&key) else { continue };
            // A stop can reach a task only through the ancestors that are still known.
            if self.descendants(&entry.info().task_id).iter().any(|it| self.live.contains(it)) {
                self.shelf.set_aside(key);
            } else if Arc::strong_count(&entry.readers) == 1 && entry.is_published() {
                self.discard(key);
            }
        }
    }

    /// They may have been kept only for this task's sake.
    fn reconsider_ancestors(&mut self, key: Key) {
        let parent_id = self.entries.get(&key).and_then(|entry| entry.info().parent_id.as_deref());
        let ancestors = parent_id.into_iter().flat_map(|id| self.lineage(id));
        for ancestor in ancestors.map(|entry| entry.key).collect::<Vec<_>>() {
            self.shelf.put_back(ancestor);
        }
    }

    /// Applies retention to what earlier supervisors left, for a host that never loads it.
    pub(super) fn prune_unloaded(&mut self) {
        let Some(store) = self.store.as_ref().filter(|_| !self.has_scanned) else { return };
        let retention = self.options.retention;
        drop(store.run(self.started_runtime(), move |folder| {
            let (mut shelf, mut records, mut key) =
                (Shelf::default(), BTreeMap::new(), Key::default());
            for found in folder.load(|_| ())?.into_iter().filter(|found| found.can_be_dropped()) {
                shelf.put(key.advance(), found.written, found.log_bytes);
                records.insert(key, found.record);
            }
            let excess = shelf.excess(&retention, runtime::date());
            excess.iter().try_for_each(|key| folder.delete(&records[key]))
        }));
        self.has_scanned = true;
    }

    /// Drops the task with its files. Nobody waits for that, so a failure is a warning.
    pub(super) fn discard(&mut self, key: Key) {
        if let Some(deleted) = self.delete_files(key) {
            let (link, task_id) = (self.link.clone(), self.entries[&key].info().task_id.clone());
            self.started_runtime().spawn(async move {
                if let Err(error) = deleted.await {
                    link.with(|registry| registry.warn(error, Some(task_id)));
                }
            });
        }
        self.forget(key);
    }

    /// `None` if it has no files.
    pub(super) fn delete_files(
        &self,
        key: Key,
    ) -> Option<impl Future<Output = Result<()>> + use<>> {
        let entry = self.entries.get(&key)?;
        let berth = match entry.run() {
            Some(run) => Some(run.berth.clone()?),
            None => None,
        };
        berth.iter().for_each(|berth| berth.vacated.store(true, Relaxed));
        let (record, log) = (entry.record.clone(), entry.log.clone());
        let delete = move |folder: &mut Folder| {
            // Whatever lies under its name is not its own.
            if berth.is_some_and(|berth| !berth.claimed.load(Relaxed)) {
                return Ok(());
            }
            // One that is pending is another supervisor's, and its log may yet grow.
            if record.info.cleanup != Cleanup::Pending {
                log.evict();
            }
            folder.delete(&record)
        };
        Some(self.store.as_ref()?.run(self.started_runtime(), delete))
    }

    /// Drops the task from memory.
    pub(super) fn forget(&mut self, key: Key) {
        // Its id may be used again while its end is still being saved, and `end` is never dropped.
        self.tell(key);
        self.dismiss_waiters(key);
        self.reconsider_ancestors(key);
        let Some(entry) = self.entries.remove(&key) else { return };
        if self.has_its_id(&entry) {
            self.keys.remove(&entry.info().task_id);
        }
        if entry.run().is_some_and(|run| run.stage != Stage::Released) {
            self.outbox.notify(Notice::Release { key });
        }
        self.children.remove(entry.info(), key);
        self.live.remove(&key);
        self.busy.remove(&key);
        self.shelf.remove(key);
        self.resident.remove(key);
    }
}
