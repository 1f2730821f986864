//! The operations on a `stateDir`. All of them block.

use std::collections::HashMap;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};
use std::{fs, iter};

use super::Record;
use super::dir::{Dir, IfMissing, is_absent};
use super::durability::{Durability, previous_name};
use super::names::{LOG_FILE, OWNERS, TASKS, file_name, record_name};
use super::owners::{FolderLock, Owners};
use crate::error::{Code, Error, Result};
use crate::task::{Cleanup, Stop};

/// Anything larger is some other program's file, and is not read into the host's memory.
const LARGEST_RECORD: u64 = 64 << 20;

pub struct Folder {
    tasks: PathBuf,
    owners: Owners,
    durability: Durability,
}

/// A record that another supervisor, or an earlier one, wrote.
pub struct StoredTask {
    pub record: Record,
    pub log_bytes: u64,
    /// Since the epoch.
    pub written: Duration,
    pub owner_is_alive: bool,
}

/// What became of a change to a record that may be another supervisor's.
pub struct Amended {
    /// The change was made to the record in memory. With an `error`, it was not stored.
    pub is_changed: bool,
    pub owner_is_alive: bool,
    pub error: Option<Error>,
}

impl StoredTask {
    /// Retention leaves alone a task that has not ended, and one whose owner is alive.
    pub fn can_be_dropped(&self) -> bool {
        self.record.info.has_ended() && !self.owner_is_alive
    }
}

impl Folder {
    pub(super) fn new(state_dir: &Path, owner: String, durability: Durability) -> Self {
        let owners = Owners::new(state_dir.join(OWNERS), owner);
        Self { tasks: state_dir.join(TASKS), owners, durability }
    }

    /// Writes the first record of a task. It replaces what an earlier run left under its id, but
    /// fails on a file that it cannot parse, or on a task that another supervisor is still running.
    pub fn create(&mut self, record: &Record) -> Result<()> {
        let task_id = &record.info.task_id;
        let path = self.record_path(task_id);
        self.register()?;
        let _lock = self.lock()?;
        self.check_replaceable(&path)?;
        self.erase_log(task_id).and_then(|()| self.save(record))
    }

    /// Fails if `create` would. It changes no task's files.
    pub fn check_creatable(&mut self, record: &Record) -> Result<()> {
        let path = self.record_path(&record.info.task_id);
        self.register()?;
        self.check_replaceable(&path)?;
        let try_writing = || {
            let (tasks, name) = (self.open_tasks()?, format!(".{}", self.owners.draft_name()));
            let written = tasks.create_file(&name)?.write_all(&record.to_bytes()?);
            tasks.remove_file(&name).and(written)
        };
        try_writing().map_err(failed("write", &path))
    }

    fn check_replaceable(&self, path: &Path) -> Result<()> {
        if self.read(path)?.is_some_and(|old| self.is_run_by_another(&old)) {
            return Err(unusable(path, "another supervisor is running a task with this id"));
        }
        Ok(())
    }

    /// Saves a holder's record, with what the last supervisor has told its callers. A record that has
    /// finished or has been replaced stays as it is. With `restores`, a missing one is written again.
    pub fn save_for_holder(&mut self, record: &Record, restores: bool) -> Result<()> {
        let mut record = record.clone();
        match self.read(&self.record_path(&record.info.task_id))? {
            Some(stored)
                if stored.is_same_run(&record) && stored.info.cleanup == Cleanup::Pending =>
            {
                record.keep_news_of(&stored);
            }
            None if restores => {}
            _ => return Ok(()),
        }
        self.save_own(&record)
    }

    /// False if somebody has deleted this task's record, or the lock of the process that runs it.
    pub fn is_intact(&self, record: &Record) -> bool {
        self.record_path(&record.info.task_id).exists() && self.owners.is_registered()
    }

    /// The stop that a task is owed by one of its stored ancestors.
    pub fn inherited_stop(&self, record: &Record) -> Option<Stop> {
        /// Records that somebody has edited can form a circle.
        const MAX_DEPTH: usize = 256;
        let parent =
            |child: &Record| self.read(&self.record_path(child.info.parent_id.as_ref()?)).ok()?;
        let ancestors = iter::successors(parent(record), parent);
        ancestors.take(MAX_DEPTH).find_map(|ancestor| record.stop_from(&ancestor))
    }

    /// Saves a task that this supervisor is running, even if somebody has deleted the folder.
    pub fn save_own(&mut self, record: &Record) -> Result<()> {
        self.register().and_then(|()| self.save(record))
    }

    /// Replaces the record in one step, so that no reader and no crash finds half of it.
    fn save(&mut self, record: &Record) -> Result<()> {
        let path = self.record_path(&record.info.task_id);
        let bytes = record.to_bytes().map_err(|cause| failed("write", &path)(cause.into()))?;
        if bytes.len() as u64 > LARGEST_RECORD {
            return Err(unusable(&path, "the new record is too large to be read again"));
        }
        let write = || {
            let (owners, draft) = (self.owners.open(IfMissing::Create)?, self.owners.draft_name());
            let (name, has_ended) = (file_name(&record.info.task_id), record.info.has_ended());
            let written = owners.create_file(&draft)?.write_all(&bytes);
            let replace = |()| {
                self.durability.replace([&owners, &self.open_tasks()?], &draft, &name, has_ended)
            };
            written.and_then(replace).inspect_err(|_| drop(owners.remove_file(&draft)))
        };
        write().map_err(failed("write", &path))
    }

    /// Saves a task that was stored as finished, unless it has been removed or replaced since.
    pub fn save_finished(&mut self, record: &Record) -> Result<()> {
        let amended = self.amend_one(&mut record.clone(), &mut None, |stored| {
            let was_notified = stored.supervision.notified;
            stored.clone_from(record);
            stored.supervision.notified |= was_notified;
            true
        });
        amended.error.map_or(Ok(()), Err)
    }

    pub fn create_log_dir(&self, task_id: &str) -> Result<PathBuf> {
        let dir = self.log_dir(task_id);
        Dir::of_log(&dir, IfMissing::Create).map_err(failed("create", &dir))?;
        Ok(dir)
    }

    /// Brings each record up to date and applies `change`, unless another live supervisor owns it.
    pub fn amend<'a>(
        &mut self,
        records: impl IntoIterator<Item = &'a mut Record>,
        change: impl Fn(&mut Record) -> bool,
    ) -> Vec<Amended> {
        // Taken once, so that a lock which another holds costs one wait and not one for each.
        let mut lock = None;
        records.into_iter().map(|record| self.amend_one(record, &mut lock, &change)).collect()
    }

    fn amend_one(
        &mut self,
        record: &mut Record,
        folder_lock: &mut Option<Result<FolderLock>>,
        change: impl Fn(&mut Record) -> bool,
    ) -> Amended {
        // Checked first: an owner that is found dead cannot write after the record is read.
        let owner_is_alive = self.owners.is_another_alive(record.supervision.owner.as_deref());
        let lock = (!owner_is_alive).then(|| folder_lock.get_or_insert_with(|| self.lock()));
        let lock_error = lock.and_then(|lock| lock.as_ref().err().cloned());
        let owner = record.supervision.owner.clone();
        let is_stored =
            self.read_same_run(record).map(|stored| stored.map(|it| *record = it).is_some());
        // A holder gives up its task as that finishes.
        if record.supervision.owner != owner {
            return self.amend_one(record, folder_lock, change);
        }
        // One that has been removed or replaced is no longer anybody's to change.
        let is_changed = !owner_is_alive && is_stored != Ok(false) && change(record);
        let saved = is_stored.and_then(|_| match lock_error {
            _ if !is_changed => Ok(()),
            Some(error) => Err(error),
            None => self.save(record),
        });
        Amended { is_changed, owner_is_alive, error: saved.err() }
    }

    /// The record as it is now, and whether its owner is alive. `None` if it has been removed or
    /// replaced.
    pub fn reread(&self, known: &Record) -> Result<Option<(Record, bool)>> {
        // Checked first: an owner that is found dead cannot write after the record is read.
        let owner_is_alive = self.owners.is_another_alive(known.supervision.owner.as_deref());
        match self.read_same_run(known)? {
            Some(record) if record.supervision.owner != known.supervision.owner => {
                self.reread(&record)
            }
            record => Ok(record.map(|record| (record, owner_is_alive))),
        }
    }

    /// Deletes this run's record and log, and nothing that has taken their place.
    pub fn delete(&mut self, known: &Record) -> Result<()> {
        let task_id = &known.info.task_id;
        let path = self.record_path(task_id);
        if !path.try_exists().map_err(failed("delete", &path))? {
            return Ok(());
        }
        let _lock = self.lock()?;
        match self.read_same_run(known)? {
            None => Ok(()),
            Some(record) if self.is_run_by_another(&record) => Err(Error::new(
                Code::NotOwned,
                format!("Another supervisor is running the task {task_id:?}"),
            )),
            // The log goes first: without its record, nothing would ever find it again.
            Some(_) => {
                self.erase_log(task_id)?;
                let name = file_name(task_id);
                let _ = self
                    .owners
                    .open(IfMissing::Fail)
                    .and_then(|it| it.remove_file(&previous_name(&name)));
                let removed = self.open_tasks().and_then(|it| it.remove_file(&record_name(&name)));
                removed.map_err(failed("delete", &path))
            }
        }
    }

    /// Every record but this supervisor's own, oldest first. A bad file costs only a warning.
    pub fn load(&self, mut warn: impl FnMut(Error)) -> Result<Vec<StoredTask>> {
        let tasks = match self.open_tasks() {
            Err(error) if is_absent(&error) => return Ok(Vec::new()),
            tasks => tasks.map_err(failed("read", &self.tasks))?,
        };
        if let Some(error) = self.owners.open(IfMissing::Fail).err().filter(|it| !is_absent(it)) {
            return Err(failed("read", self.owners.path())(error));
        }
        // Only the names are taken from the path. Each file is read through the folder.
        let entries = fs::read_dir(&self.tasks).map_err(failed("read", &self.tasks))?;
        let mut alive = HashMap::new();
        let mut found = Vec::new();
        for entry in entries {
            let entry = entry.map_err(failed("read", &self.tasks))?;
            let (name, path) = (entry.file_name(), entry.path());
            let is_log_dir =
                path.extension().is_none() && entry.file_type().is_ok_and(|t| t.is_dir());
            if is_log_dir || name.as_encoded_bytes().starts_with(b".") {
                continue;
            }
            match self.read_in(&tasks, &path) {
                Ok(Some(record)) if !self.owners.is_me(record.supervision.owner.as_deref()) => {
                    let owner_is_alive = *alive
                        .entry(record.supervision.owner.clone())
                        .or_insert_with_key(|owner| self.owners.is_another_alive(owner.as_deref()));
                    found.push(self.measure(record, &entry, owner_is_alive));
                }
                Ok(_) => {}
                Err(error) => warn(error),
            }
        }
        found.sort_by(|a, b| a.record.info.started_at.0.total_cmp(&b.record.info.started_at.0));
        self.owners.delete_stale_files();
        Ok(found)
    }

    /// Lets other supervisors see that this one has gone.
    pub fn unregister(&mut self) {
        self.owners.unregister();
    }

    /// Deletes what a holder leaves when it is killed. False if it is alive.
    pub fn clear_if_dead(&self, holder: &str) -> bool {
        self.owners.clear_if_dead(holder)
    }

    /// Lets other supervisors see that this one is alive.
    pub fn register(&mut self) -> Result<()> {
        Dir::open(&self.tasks, IfMissing::Create).map_err(failed("create", &self.tasks))?;
        self.owners.register().map_err(failed("create", self.owners.path()))
    }

    fn lock(&self) -> Result<FolderLock> {
        self.owners.lock_folder().map_err(failed("lock", &self.tasks))
    }

    fn measure(&self, record: Record, file: &fs::DirEntry, owner_is_alive: bool) -> StoredTask {
        let log_dir = self.log_dir(&record.info.task_id);
        let log_bytes = fs::metadata(log_dir.join(LOG_FILE)).map_or(0, |log| log.len());
        let modified = file.metadata().and_then(|file| file.modified()).ok();
        let written = modified.and_then(|at| at.duration_since(UNIX_EPOCH).ok());
        let ended = record.info.ended_at.unwrap_or_default().duration();
        StoredTask { record, log_bytes, written: written.unwrap_or(ended), owner_is_alive }
    }

    fn open_tasks(&self) -> io::Result<Dir> {
        Dir::open(&self.tasks, IfMissing::Fail)
    }

    fn read(&self, path: &Path) -> Result<Option<Record>> {
        match self.open_tasks() {
            Err(error) if is_absent(&error) => Ok(None),
            tasks => self.read_in(&tasks.map_err(failed("read", &self.tasks))?, path),
        }
    }

    /// A record that a power cut has damaged gets its previous version back.
    fn read_in(&self, tasks: &Dir, path: &Path) -> Result<Option<Record>> {
        let [name, stem] =
            [path.file_name(), path.file_stem()].map(|it| it.unwrap_or_default().to_string_lossy());
        let bytes = match read_whole(tasks, &name) {
            Err(error) if is_absent(&error) => return Ok(None),
            Err(error) if error.raw_os_error().is_none() => {
                return Err(unusable(path, &error.to_string()));
            }
            bytes => bytes.map_err(failed("read", path))?,
        };
        let restore = || {
            let (owners, previous) =
                (self.owners.open(IfMissing::Fail).ok()?, previous_name(&stem));
            let record = Record::parse(&read_whole(&owners, &previous).ok()?).ok()?;
            owners.rename(&previous, tasks, &name).ok().map(|()| record)
        };
        let is_cut_short = bytes.trim_ascii_end().last() != Some(&b'}') || bytes.contains(&0);
        let parsed =
            Record::parse(&bytes).or_else(|why| is_cut_short.then(restore).flatten().ok_or(why));
        let record = parsed.map_err(|why| unusable(path, &why))?;
        let task_id = &record.info.task_id;
        if task_id.is_empty() || self.record_path(task_id) != path {
            return Err(unusable(
                path,
                &format!("it holds the task {task_id:?} under another name"),
            ));
        }
        Ok(Some(record))
    }

    fn read_same_run(&self, known: &Record) -> Result<Option<Record>> {
        let stored = self.read(&self.record_path(&known.info.task_id))?;
        Ok(stored.filter(|stored| stored.is_same_run(known)))
    }

    fn is_run_by_another(&self, record: &Record) -> bool {
        record.info.cleanup == Cleanup::Pending
            && self.owners.is_another_alive(record.supervision.owner.as_deref())
    }

    fn erase_log(&self, task_id: &str) -> Result<()> {
        let dir = self.log_dir(task_id);
        // Except on NTFS, Windows keeps a deleted file in its folder until its last reader is done.
        if cfg!(windows) && !dir.is_symlink() {
            let _ = Dir::of_log(&dir, IfMissing::Fail)
                .and_then(|log| self.owners.discard(&log, LOG_FILE));
        }
        match self.open_tasks().and_then(|tasks| tasks.remove_all(&file_name(task_id))) {
            Err(error) if is_absent(&error) => Ok(()),
            removed => removed.map_err(failed("delete", &dir)),
        }
    }

    fn record_path(&self, task_id: &str) -> PathBuf {
        self.tasks.join(record_name(&file_name(task_id)))
    }

    fn log_dir(&self, task_id: &str) -> PathBuf {
        self.tasks.join(file_name(task_id))
    }
}

pub(super) fn read_whole(dir: &Dir, name: &str) -> io::Result<Vec<u8>> {
    let (mut file, mut bytes) = (dir.open_file(name)?, Vec::new());
    if file.metadata()?.len() > LARGEST_RECORD {
        return Err(io::Error::other("it is too large"));
    }
    file.read_to_end(&mut bytes).map(|_| bytes)
}

pub(super) fn failed(verb: &str, path: &Path) -> impl Fn(io::Error) -> Error {
    move |cause| Error::io(Code::StoreFailed, format!("Cannot {verb} {}", path.display()), &cause)
}

fn unusable(path: &Path, why: &str) -> Error {
    Error::new(Code::StoreFailed, format!("{} is left as it is: {why}", path.display()))
}
