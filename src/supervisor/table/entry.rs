//! One task: its record, its log, and where it came from.

use std::mem;
use std::ops::Deref;
use std::sync::Arc;

use super::run::{Run, Stage};
use crate::holder::HolderLink;
use crate::inspect::Inspector;
use crate::process::{Containment, Handle, Report};
use crate::store::Record;
use crate::store::log::Log;
use crate::supervisor::notice::TaskSnapshot;
use crate::task::{Cleanup, ForegroundRelease, Info, Key};

pub struct Entry {
    key: Key,
    record: Record,
    log: Log,
    /// Each `LogReader` holds a clone.
    readers: Arc<()>,
    origin: Origin,
}

enum Origin {
    /// This supervisor started it, or took it up from its holder.
    Own(Box<Run>),
    /// It was loaded from disk. Its pid is only a number now, and is never signalled.
    Loaded { owner_is_alive: bool, log_bytes: u64 },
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
    pub fn own(key: Key, record: Record, log: Log, run: Run) -> Self {
        Self { key, record, log, readers: Arc::default(), origin: Origin::Own(Box::new(run)) }
    }

    pub fn loaded(key: Key, record: Record, log: Log, owner_is_alive: bool) -> Self {
        let origin = Origin::Loaded { owner_is_alive, log_bytes: 0 };
        Self { key, record, log, readers: Arc::default(), origin }
    }

    pub fn key(&self) -> Key {
        self.key
    }

    pub fn record(&self) -> &Record {
        &self.record
    }

    /// Its id and its parent's must stay as they are.
    pub fn record_mut(&mut self) -> &mut Record {
        &mut self.record
    }

    pub fn info(&self) -> &Info {
        &self.record.info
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
            Origin::Loaded { .. } => None,
        }
    }

    pub fn run_mut(&mut self) -> Option<&mut Run> {
        match &mut self.origin {
            Origin::Own(run) => Some(run),
            Origin::Loaded { .. } => None,
        }
    }

    pub fn is_own(&self) -> bool {
        self.run().is_some()
    }

    pub fn tree(&self) -> Option<&Handle> {
        self.run()?.runner().tree()
    }

    /// `None` unless it is a command that this supervisor runs.
    pub fn inspector(&self) -> Option<Inspector> {
        self.run()?.runner().inspector()
    }

    /// The link to its holder, while this supervisor is attached to one.
    pub fn holder(&self) -> Option<&HolderLink> {
        self.run()?.runner().holder()
    }

    /// Whether it would be left running if the host ended now.
    pub fn outlives_host(&self) -> bool {
        let is_spared = self.run().is_some_and(|run| run.machine().stop().is_none());
        let is_running = !self.is_starting() && !self.is_finished();
        self.holder().is_some() && self.info().detached && is_running && is_spared
    }

    /// Whether another live supervisor, or a holder, is running it.
    pub fn is_owned_elsewhere(&self) -> bool {
        let is_unfinished = self.info().cleanup == Cleanup::Pending;
        is_unfinished && matches!(self.origin, Origin::Loaded { owner_is_alive: true, .. })
    }

    pub fn snapshot(&self) -> TaskSnapshot {
        let mut info = self.info().clone();
        let details = mem::take(&mut info.details);
        let start_error = match self.run().map(Run::stage) {
            Some(Stage::Refused(error)) => Some(error.clone()),
            _ => None,
        };
        let is_owned_elsewhere = self.is_owned_elsewhere();
        TaskSnapshot {
            key: self.key,
            info,
            details,
            is_owned_elsewhere,
            release: self.release(),
            start_error,
        }
    }

    /// `None` while it is in the foreground.
    pub fn release(&self) -> Option<ForegroundRelease> {
        match self.run() {
            Some(run) => run.machine().release(),
            None if self.info().has_ended() => Some(ForegroundRelease::Terminal),
            None => Some(ForegroundRelease::Detached),
        }
    }

    pub fn is_starting(&self) -> bool {
        self.run().is_some_and(|run| *run.stage() == Stage::Starting)
    }

    /// Whether all that has happened to it has been stored, and its events have been sent.
    pub fn is_published(&self) -> bool {
        self.run().is_none_or(|run| run.persist().is_idle())
    }

    /// Whether this supervisor has nothing left to stop.
    pub fn is_finished(&self) -> bool {
        !self.is_own() || self.info().cleanup != Cleanup::Pending
    }

    /// Whether some of its work may still be running, here or under another supervisor.
    pub fn may_be_running(&self) -> bool {
        match self.origin {
            Origin::Own(_) => !self.is_finished(),
            Origin::Loaded { owner_is_alive, .. } => owner_is_alive && !self.info().has_ended(),
        }
    }

    /// Whether no more output and no more reports can come from an own task.
    pub fn is_over(&self) -> bool {
        self.is_finished() && self.tree().is_none()
    }

    /// What its log takes on disk.
    pub fn stored_bytes(&self) -> u64 {
        match self.origin {
            Origin::Own(_) => self.log.footprint().disk_bytes,
            Origin::Loaded { log_bytes, .. } => log_bytes,
        }
    }

    /// For a loaded task, whose log is measured when it is loaded.
    pub fn set_stored_bytes(&mut self, bytes: u64) {
        if let Origin::Loaded { log_bytes, .. } = &mut self.origin {
            *log_bytes = bytes;
        }
    }

    /// Records what the task's processes report, and disconnects from them after the last report.
    pub fn apply_report(&mut self, report: &Report) {
        let info = &mut self.record.info;
        match report {
            Report::Started { pid, containment, command } => {
                // The holder has its lock by now, and keeps it while hosts come and go.
                let supervision = &mut self.record.supervision;
                supervision.owner = supervision.holder.clone().or(supervision.owner.take());
                info.details.set("pid", pid);
                info.details.set("containment", containment);
                if let Some(command) = command {
                    info.details.set("command", command);
                    if info.description.is_empty() {
                        info.description.clone_from(command);
                    }
                }
            }
            Report::Uncontained => info.details.set("containment", Containment::Group),
            Report::Reply(_) => {}
            Report::Exited(exit) => info.details.set_exit(exit),
            Report::Failed(_) | Report::Empty | Report::Lost(_) => {
                self.log.seal();
                self.run_mut().into_iter().for_each(|run| run.runner_mut().disconnect());
            }
        }
    }

    pub(super) fn keeps_host_alive(&self) -> bool {
        let is_running = |run: &Run| run.runner().keeps_host_alive() && !self.info().has_ended();
        self.run().is_some_and(is_running) && !self.outlives_host() || !self.is_published()
    }

    pub(super) fn take_up(&mut self, run: Run) {
        self.origin = Origin::Own(Box::new(run));
    }

    pub(super) fn hand_over(&mut self) -> Option<Box<Run>> {
        let loaded = Origin::Loaded { owner_is_alive: true, log_bytes: self.stored_bytes() };
        match mem::replace(&mut self.origin, loaded) {
            Origin::Own(run) => Some(run),
            Origin::Loaded { .. } => None,
        }
    }

    pub(super) fn dispose_if_over(&mut self) -> bool {
        let is_over = self.is_over();
        let run = self.run_mut().filter(|run| is_over && *run.stage() == Stage::Started);
        run.map(|run| run.set_stage(Stage::Disposing)).is_some()
    }

    pub(super) fn refresh(&mut self, record: Record, owner_is_alive: bool) {
        // Work that a live owner has given up on can still write.
        let is_final = record.info.cleanup == Cleanup::Confirmed || !owner_is_alive;
        self.log.expect_end(record.supervision.output_bytes.unwrap_or(0), is_final);
        self.origin = Origin::Loaded { owner_is_alive, log_bytes: self.stored_bytes() };
        self.record = record;
    }
}
