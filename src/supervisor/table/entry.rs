//! One task: its record, its log, and where it came from.

use std::ops::Deref;
use std::sync::Arc;

use super::run::Run;
use crate::holder::HolderLink;
use crate::inspect::Inspector;
use crate::process::Handle;
use crate::store::log::Log;
use crate::store::{Record, StoredTask};
use crate::supervisor::notice::TaskSnapshot;
use crate::task::{Cleanup, ForegroundRelease, Info, Key};

pub struct Entry {
    key: Key,
    log: Log,
    /// Each `LogReader` has a clone.
    readers: Arc<()>,
    pub(super) origin: Origin,
}

pub enum Origin {
    /// This supervisor started it, or took it up from its holder.
    Own(Box<Run>),
    /// It was loaded from disk. Its pid is only a number now, and is never signalled.
    Loaded(Box<StoredTask>),
}

/// A task's log. While one of these exists, retention keeps the task.
#[derive(Clone)]
pub struct LogReader {
    log: Log,
    _reading: Arc<()>,
}

impl Deref for LogReader {
    type Target = Log;

    fn deref(&self) -> &Log {
        &self.log
    }
}

impl Entry {
    pub(super) fn new(key: Key, log: Log, origin: Origin) -> Self {
        Self { key, log, readers: Arc::default(), origin }
    }

    pub fn key(&self) -> Key {
        self.key
    }

    pub fn origin(&self) -> &Origin {
        &self.origin
    }

    pub fn record(&self) -> &Record {
        match &self.origin {
            Origin::Own(run) => run.core.record(),
            Origin::Loaded(stored) => &stored.record,
        }
    }

    pub fn info(&self) -> &Info {
        &self.record().info
    }

    pub fn log(&self) -> &Log {
        &self.log
    }

    pub fn reader(&self) -> LogReader {
        LogReader { log: self.log.clone(), _reading: self.readers.clone() }
    }

    pub fn is_being_read(&self) -> bool {
        Arc::strong_count(&self.readers) > 1
    }

    /// `None` for a loaded task.
    pub fn run(&self) -> Option<&Run> {
        match &self.origin {
            Origin::Own(run) => Some(run),
            Origin::Loaded(_) => None,
        }
    }

    pub fn run_and_log(&mut self) -> Option<(&mut Run, &Log)> {
        match &mut self.origin {
            Origin::Own(run) => Some((run, &self.log)),
            Origin::Loaded(_) => None,
        }
    }

    pub fn is_own(&self) -> bool {
        self.run().is_some()
    }

    pub fn tree(&self) -> Option<&Handle> {
        self.run()?.runner.tree()
    }

    /// `None` unless it is a command that this supervisor runs.
    pub fn inspector(&self) -> Option<Inspector> {
        self.run()?.runner.inspector()
    }

    /// The link to its holder, while this supervisor is attached to one.
    pub fn holder(&self) -> Option<&HolderLink> {
        self.run()?.runner.holder()
    }

    /// Whether it would be left running if the host ended now.
    pub fn outlives_host(&self) -> bool {
        let is_spared = self.run().is_some_and(|run| run.core.machine().stop().is_none());
        let is_running = !self.is_starting() && !self.is_finished();
        self.holder().is_some() && self.info().detached && is_running && is_spared
    }

    /// Whether another live supervisor, or a holder, is running it.
    pub fn is_owned_elsewhere(&self) -> bool {
        let has_owner = matches!(&self.origin, Origin::Loaded(stored) if stored.owner_is_alive);
        has_owner && self.info().cleanup == Cleanup::Pending
    }

    pub fn snapshot(&self) -> TaskSnapshot {
        TaskSnapshot {
            is_owned_elsewhere: self.is_owned_elsewhere(),
            release: self.release(),
            start_error: self.run().and_then(|run| run.core.refusal().cloned()),
            ..TaskSnapshot::of(self.key, self.info().clone())
        }
    }

    /// `None` while it is in the foreground.
    pub fn release(&self) -> Option<ForegroundRelease> {
        match self.run() {
            Some(run) => run.core.machine().release(),
            None if self.info().has_ended() => Some(ForegroundRelease::Terminal),
            None => Some(ForegroundRelease::Detached),
        }
    }

    pub fn is_starting(&self) -> bool {
        self.run().is_some_and(|run| run.core.is_starting())
    }

    /// Whether all that has happened to it has been stored, and its events have been sent.
    pub fn is_published(&self) -> bool {
        self.run().is_none_or(|run| run.core.is_published())
    }

    /// Whether this supervisor has nothing left to stop.
    pub fn is_finished(&self) -> bool {
        !self.is_own() || self.info().cleanup != Cleanup::Pending
    }

    /// Whether some of its work may still be running, here or under another supervisor.
    pub fn may_be_running(&self) -> bool {
        match &self.origin {
            Origin::Own(run) => !run.core.is_finished(),
            Origin::Loaded(stored) => stored.owner_is_alive && !self.info().has_ended(),
        }
    }

    /// What its log takes on disk.
    pub fn stored_bytes(&self) -> u64 {
        match &self.origin {
            Origin::Own(_) => self.log.footprint().disk_bytes,
            Origin::Loaded(stored) => stored.log_bytes,
        }
    }

    pub(super) fn keeps_host_alive(&self) -> bool {
        let is_running = |run: &Run| {
            run.runner.keeps_host_alive() && !run.is_unreferenced && !self.info().has_ended()
        };
        self.run().is_some_and(is_running) && !self.outlives_host() || !self.is_published()
    }
}
