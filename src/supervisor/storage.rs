//! Which tasks belong in the store, and the jobs that keep their files up to date.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::Arc;

use tokio::runtime::Handle;

use super::retention::applies;
use super::save::{DiskReport, Save, Saves};
use super::table::Entry;
use crate::error::{Code, Error, Result};
use crate::holder::Holders;
use crate::runtime;
use crate::store::log::Log;
use crate::store::{Folder, Store};
use crate::task::{Cleanup, Finished, Key, RetentionLimits, RetentionQueue};

/// Takes the supervisor's lock, so it is never called from a method of [`Storage`].
pub type DiskMailbox = Arc<dyn Fn(Key, DiskReport) + Send + Sync>;

/// Without a `stateDir`, no task belongs in the store and there are no jobs.
pub struct Storage {
    store: Option<Store>,
    holders: Option<Holders>,
    owner: String,
    mailbox: DiskMailbox,
    runtime: Option<Handle>,
    tasks: HashMap<Key, Arc<Saves>>,
    /// Saves are retried while this is held. After that, the folder may be another supervisor's.
    is_open: Arc<()>,
    /// Retention has been applied to what earlier supervisors left on disk.
    has_pruned: bool,
}

impl Storage {
    pub fn new(state_dir: Option<&Path>, owner: String, mailbox: DiskMailbox) -> Self {
        let store = state_dir.map(|dir| Store::new(dir, owner.clone()));
        let (holders, runtime, tasks, is_open) = Default::default();
        Self { store, holders, owner, mailbox, runtime, tasks, is_open, has_pruned: false }
    }

    /// Only a task that is stored can outlive its host, so only a store has holders.
    pub fn with_holders(self, executable: Option<&Path>) -> Self {
        let executable = self.store.as_ref().map(|_| executable.unwrap_or(Path::new("")));
        Self { holders: executable.map(Holders::new), ..self }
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

    /// Starts the store's thread before a command can use up the user's process limit.
    pub fn start(&mut self, runtime: Handle, code: Code) -> Result<()> {
        let reserved = self.store.as_ref().map_or(Ok(()), |store| store.pool().reserve());
        reserved.map_err(|cause| Error::no_thread(code, &cause))?;
        self.runtime = Some(runtime);
        Ok(())
    }

    /// The task now belongs in the store, if there is one.
    pub fn add(&mut self, key: Key) {
        if self.store.is_some() {
            self.tasks.entry(key).or_default();
        }
    }

    /// For a task whose files are there already.
    pub fn add_created(&mut self, key: Key) {
        self.tasks.entry(key).or_default().slot().mark_created();
    }

    pub fn contains(&self, key: Key) -> bool {
        self.tasks.contains_key(&key)
    }

    pub fn remove(&mut self, key: Key) {
        self.tasks.remove(&key);
    }

    /// The record is now its holder's, so a save that is still being retried must not reach it.
    pub fn hand_over(&mut self, key: Key) {
        if let Some(saves) = self.tasks.remove(&key) {
            saves.slot().mark_deleted();
        }
    }

    /// Whether the task is stored as finished, so that other supervisors may change its record.
    pub fn is_stored_as_finished(&self, key: Key) -> bool {
        self.tasks.get(&key).is_some_and(|saves| saves.slot().is_finished())
    }

    /// Gives the task's log its file in the store. False if it has one, or is not to.
    pub fn store_log(&self, entry: &Entry) -> bool {
        let Some((store, saves)) = self.stored(entry.key()) else { return false };
        let Some(sender) = entry.log().persist(store.pool()) else { return false };
        self.watch_log(entry);
        let record = entry.record().clone();
        drop(store.run(move |folder| {
            sender.send(saves.slot().create_log_dir(folder, &record));
            Ok(())
        }));
        true
    }

    /// Moves a log that has no file in the store to a temporary one, by `spill` or `evict`.
    pub fn move_to_temp_file(&self, entry: &Entry, move_log: fn(&Log)) {
        if !self.contains(entry.key()) {
            self.watch_log(entry);
        }
        move_log(entry.log());
    }

    /// Saves the task as it is now, after which `Saved` is reported. False if it is not stored.
    pub fn save(&self, entry: &Entry) -> bool {
        let (Some((store, saves)), Some(runtime)) = (self.stored(entry.key()), &self.runtime)
        else {
            return false;
        };
        let save = Save::new(store.clone(), saves, entry.record().clone(), entry.log().clone());
        let (key, mailbox) = (entry.key(), self.mailbox.clone());
        runtime.spawn(save.run(Arc::downgrade(&self.is_open), move |report| mailbox(key, report)));
        true
    }

    /// Queues the deletion of the task's files. `None` if it has none.
    pub fn delete(&self, entry: &Entry) -> Option<impl Future<Output = Result<()>> + use<>> {
        let saves = if entry.is_own() { Some(self.stored(entry.key())?.1) } else { None };
        saves.iter().for_each(|saves| saves.slot().mark_deleted());
        let (record, log) = (entry.record().clone(), entry.log().clone());
        let delete = move |folder: &mut Folder| {
            if saves.is_some_and(|saves| !saves.slot().is_created()) {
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
        // A supervisor that started no thread has not touched the store.
        let store = self.runtime.as_ref().and(self.store.as_ref())?;
        let closed = store.close();
        store.pool().unreserve();
        Some(closed)
    }

    pub fn watch_log(&self, entry: &Entry) {
        let (key, mailbox, failure) = (entry.key(), self.mailbox.clone(), entry.log().failure());
        let watch = async move {
            if let Some(error) = failure.await {
                mailbox(key, DiskReport::LogFailed(error));
            }
        };
        self.runtime.as_ref().map(|runtime| runtime.spawn(watch));
    }

    fn stored(&self, key: Key) -> Option<(&Store, Arc<Saves>)> {
        Some((self.store.as_ref()?, self.tasks.get(&key)?.clone()))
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::supervisor::table::Table;
    use crate::supervisor::tests::support::add_own;

    #[tokio::test]
    async fn a_write_that_comes_after_the_deletion_brings_nothing_back() {
        let (dir, mut table) = (tempfile::tempdir().unwrap(), Table::default());
        let (report, mut reports) = tokio::sync::mpsc::unbounded_channel();
        let mailbox = Arc::new(move |_, it| drop(report.send(it)));
        let mut storage = Storage::new(Some(dir.path()), "me".into(), mailbox);
        storage.start(Handle::current(), Code::Internal).unwrap();
        let key = add_own(&mut table, "a", None);
        let (entry, record) = (table.get(key).unwrap(), dir.path().join("tasks/a.json"));
        assert!(!storage.save(entry));

        storage.add(key);
        assert!(storage.save(entry));
        assert!(matches!(reports.recv().await, Some(DiskReport::Saved(Ok(())))) && record.exists());
        drop(storage.delete(entry));
        storage.save(entry);
        assert!(
            matches!(reports.recv().await, Some(DiskReport::Saved(Ok(())))) && !record.exists()
        );
    }
}
