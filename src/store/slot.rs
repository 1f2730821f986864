//! The files of a task that this process runs.

use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::Record;
use super::folder::Folder;
use crate::error::Result;
use crate::task::Cleanup;

/// How far a task has got in the store. The task's queued jobs share it.
#[derive(Default)]
pub struct Slot {
    is_created: AtomicBool,
    /// Its record says that it has finished, so another supervisor may remove it or take its id.
    is_finished: AtomicBool,
    /// The task has been dropped, and a job that comes late must not bring its files back.
    is_abandoned: AtomicBool,
    /// Set in a holder, to whether it writes a deleted record again.
    holder_restores: Option<bool>,
}

impl Slot {
    /// For a task that has its record already.
    pub fn created() -> Self {
        Self { is_created: true.into(), ..Self::default() }
    }

    pub fn of_holder(restores: bool) -> Self {
        Self { holder_restores: Some(restores), ..Self::created() }
    }

    /// False if whatever lies under the task's name is not its own.
    pub fn is_created(&self) -> bool {
        self.is_created.load(Relaxed)
    }

    pub fn is_finished(&self) -> bool {
        self.is_finished.load(Relaxed)
    }

    pub fn abandon(&self) {
        self.is_abandoned.store(true, Relaxed);
    }

    pub fn write(&self, folder: &mut Folder, record: &Record) -> Result<()> {
        if self.is_abandoned.load(Relaxed) {
            return Ok(());
        }
        if let Some(restores) = self.holder_restores {
            return folder.save_for_holder(record, restores);
        }
        match (self.is_created(), self.is_finished()) {
            (false, _) => folder.create(record),
            (true, false) => folder.save_own(record),
            (true, true) => folder.save_finished(record),
        }?;
        self.is_created.store(true, Relaxed);
        self.is_finished.store(record.info.cleanup != Cleanup::Pending, Relaxed);
        Ok(())
    }

    /// The folder for the task's log, unless the task has been dropped. The record comes first,
    /// because nothing would find a log without one.
    pub fn create_log_dir(&self, folder: &mut Folder, record: &Record) -> Result<Option<PathBuf>> {
        if !self.is_created() {
            self.write(folder, record)?;
        }
        let is_wanted = !self.is_abandoned.load(Relaxed);
        is_wanted.then(|| folder.create_log_dir(&record.info.task_id)).transpose()
    }
}
