//! The supervisor's store, and the jobs that keep its tasks' files up to date.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use super::retention::applies;
use super::runner::{Mailbox, Message};
use super::table::Entry;
use crate::error::Result;
use crate::holder::Holders;
use crate::runtime;
use crate::store::log::Log;
use crate::store::{Folder, Record, Saves, Store};
use crate::task::{Cleanup, Finished, Key, RetentionLimits, RetentionQueue};

/// Without a `stateDir`, there are no jobs.
pub struct Storage {
    store: Option<Store>,
    /// Only a task that is stored can outlive its host, so only a store has holders.
    holders: Option<Holders>,
    owner: String,
    /// Saves are tried again while this lives. After that, the folder may be another supervisor's.
    is_open: Arc<()>,
    /// Retention has been applied to what earlier supervisors left on disk.
    has_pruned: bool,
}

impl Storage {
    pub fn new(state_dir: Option<&Path>, holder: Option<&Path>, owner: String) -> Self {
        let store = state_dir.map(|dir| Store::new(dir, owner.clone()));
        let holders = state_dir.map(|_| Holders::new(holder.unwrap_or(Path::new(""))));
        Self { store, holders, owner, is_open: Arc::default(), has_pruned: false }
    }

    pub fn holders(&self) -> Option<&Holders> {
        self.holders.as_ref()
    }

    pub fn store(&self) -> Option<&Store> {
        self.store.as_ref()
    }

    /// The name of this supervisor in its records.
    pub fn owner(&self) -> &str {
        &self.owner
    }

    pub fn create_files(&self, record: &Record, log: &Log) -> Option<Arc<Saves>> {
        Some(Saves::create(self.store.clone()?, record.clone(), log))
    }

    /// Saves the task as it is now. `None` if it has no files.
    pub fn save(
        &self,
        entry: &Entry,
        mailbox: Mailbox,
    ) -> Option<impl Future<Output = ()> + use<>> {
        let (saves, is_open) = (entry.run()?.saves.as_ref()?, Arc::downgrade(&self.is_open));
        let is_wanted = move || is_open.strong_count() > 0;
        let report = move |input| mailbox(Message::Input(input));
        Some(saves.save(entry.record().clone(), entry.log().clone(), is_wanted, report))
    }

    /// Queues the deletion of the task's files. `None` if it has none.
    pub fn delete(&self, entry: &Entry) -> Option<impl Future<Output = Result<()>> + use<>> {
        let saves = match entry.run() {
            Some(run) => Some(run.saves.clone().inspect(|saves| saves.abandon())?),
            None => None,
        };
        let (record, log) = (entry.record().clone(), entry.log().clone());
        let delete = move |folder: &mut Folder| {
            if saves.is_some_and(|saves| !saves.has_created_files()) {
                return Ok(());
            }
            // One that is pending is another supervisor's, and its log may yet grow.
            if record.info.cleanup != Cleanup::Pending {
                log.hold_open();
            }
            folder.delete(&record)
        };
        Some(self.store.as_ref()?.run(delete))
    }

    /// The stored tasks are being loaded, and so come under this supervisor's own retention.
    pub fn skip_pruning(&mut self) {
        self.has_pruned = true;
    }

    /// Applies retention, once, to what earlier supervisors left, for a host that never loads it.
    /// Resolves to the ids of the deleted tasks that had a notification.
    pub fn prune_once(
        &mut self,
        limits: Option<RetentionLimits>,
    ) -> Option<impl Future<Output = Result<Vec<String>>> + use<>> {
        let store = self.store.as_ref().filter(|_| !self.has_pruned)?;
        self.has_pruned = true;
        Some(store.run(move |folder| prune(folder, limits)))
    }

    /// Lets other supervisors see that this one has gone.
    pub fn close(&mut self) -> Option<impl Future<Output = ()> + use<>> {
        self.is_open = Arc::default();
        let store = self.store.as_ref()?;
        let closed = store.close();
        store.pool().unreserve();
        Some(closed)
    }
}

fn prune(folder: &mut Folder, limits: Option<RetentionLimits>) -> Result<Vec<String>> {
    let (mut queue, mut records, mut key) =
        (RetentionQueue::default(), BTreeMap::new(), Key::default());
    let tasks = folder.load(|_| ())?.into_iter();
    for task in tasks.filter(|task| task.can_be_dropped() && applies(limits, &task.record)) {
        let (since, disk_bytes) = (task.written, task.log_bytes);
        let has_notification = task.record.has_notification();
        queue.insert(key.advance(), Finished { since, disk_bytes, has_notification });
        records.insert(key, task.record);
    }
    let mut unnotified = Vec::new();
    for record in
        queue.excess(&limits.unwrap_or_default(), runtime::date()).iter().map(|key| &records[key])
    {
        folder.delete(record)?;
        unnotified.extend(record.has_notification().then(|| record.info.task_id.clone()));
    }
    Ok(unnotified)
}
