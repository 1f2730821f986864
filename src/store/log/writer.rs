//! Brings a log's file up to date, one round at a time, on a blocking thread.

use std::mem;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::MutexGuard;

use super::file::LogFile;
use super::sidecar::{Sidecar, Written};
use super::{Log, Place, State};
use crate::error::{Code, Error, Result};
use crate::output::{Memory, NEWEST_BYTES};
use crate::runtime;

/// How often the newest output of a truncated log replaces the end of its file.
const TAIL_INTERVAL: Duration = Duration::from_secs(1);
/// The threads are few and shared, so a flood goes to the back of the queue after this many.
const ROUNDS_IN_A_TURN: usize = 16;

pub enum Disk {
    Unwanted(Place),
    /// Without a place, the file gets no name.
    Wanted(Option<Place>),
    Open(Arc<LogFile>),
    /// Nothing is held: each read opens the files in `dir`.
    Closed {
        dir: PathBuf,
        is_final: bool,
    },
    /// What had been written can still be read.
    Failed(Option<Arc<LogFile>>),
}

impl Disk {
    pub fn want(&mut self, may_have_name: bool) {
        if matches!(self, Self::Unwanted(_))
            && let Self::Unwanted(place) = mem::replace(self, Self::Wanted(None))
        {
            *self = Self::Wanted(may_have_name.then_some(place));
        }
    }

    pub fn file(&self) -> Option<&Arc<LogFile>> {
        match self {
            Self::Open(file) | Self::Failed(Some(file)) => Some(file),
            _ => None,
        }
    }
}

#[derive(Default)]
pub struct Progress {
    /// The file starts with the log's bytes up to here.
    pub head: u64,
    /// The file has all that was stored when the log ended here.
    end: u64,
    sidecar: Written,
    pub is_tail_due: bool,
    is_tail_timed: bool,
    is_writing: bool,
    /// The file has everything, and memory nothing.
    pub is_complete: bool,
}

impl State {
    pub(super) fn is_backlogged(&self) -> bool {
        matches!(self.disk, Disk::Wanted(_) | Disk::Open(_))
            && self.head_end().saturating_sub(self.progress.head) > NEWEST_BYTES
    }

    pub(super) fn has_saved(&self, end: u64) -> bool {
        match self.disk {
            Disk::Wanted(_) => false,
            Disk::Open(_) => self.progress.end >= end,
            Disk::Unwanted(_) | Disk::Closed { .. } | Disk::Failed(_) => true,
        }
    }

    /// Frees the memory that the file has made needless, or that no file will ever relieve.
    pub(super) fn release(&mut self) {
        let has_failed = matches!(self.disk, Disk::Failed(_));
        let has_head = self.progress.head >= self.head_end();
        self.buffer.release(if has_failed || has_head { u64::MAX } else { self.progress.head });
    }

    /// Where the bytes end that are written once and never replaced.
    fn head_end(&self) -> u64 {
        let extent = self.buffer.extent();
        extent.gap.as_ref().map_or(extent.end, |gap| gap.start)
    }

    fn has_work(&self) -> bool {
        match self.disk {
            Disk::Wanted(_) => true,
            Disk::Open(_) if self.is_sealed => !self.progress.is_complete,
            Disk::Open(_) => {
                self.progress.head < self.head_end()
                    || (self.progress.is_tail_due && self.is_behind())
            }
            Disk::Unwanted(_) | Disk::Closed { .. } | Disk::Failed(_) => false,
        }
    }

    fn is_behind(&self) -> bool {
        self.progress.end < self.buffer.extent().end
    }
}

/// What one round writes.
struct Round {
    file: Arc<LogFile>,
    memory: Memory,
    /// Its gap is set only if this round replaces the tail.
    sidecar: Sidecar,
    written: Written,
    head: std::ops::Range<u64>,
    /// Where the log ends, if this round catches up with it.
    end: Option<u64>,
    is_last: bool,
}

impl Log {
    pub(super) fn schedule(&self, mut state: MutexGuard<State>) {
        let is_idle = !state.progress.is_writing;
        let has_name = matches!(&state.disk, Disk::Open(file) if file.dir.is_some());
        if is_idle && state.has_work() {
            state.progress.is_writing = true;
            drop(state);
            let log = self.clone();
            self.0.runtime.spawn_blocking(move || log.take_turn());
        } else if is_idle && has_name && state.is_behind() && !state.progress.is_tail_timed {
            state.progress.is_tail_timed = true;
            drop(state);
            let log = Arc::downgrade(&self.0);
            self.0.runtime.spawn(async move {
                runtime::sleep(TAIL_INTERVAL).await;
                let Some(log) = log.upgrade().map(Self) else { return };
                log.change(|state| {
                    (state.progress.is_tail_due, state.progress.is_tail_timed) = (true, false);
                });
            });
        }
    }

    fn take_turn(&self) {
        for _ in 0..ROUNDS_IN_A_TURN {
            // A panic must not leave the command waiting for room for ever.
            let worked = catch_unwind(AssertUnwindSafe(|| self.work()))
                .unwrap_or_else(|_| Err(Error::new(Code::Internal, "The log's writer panicked")));
            if let Err(error) = worked {
                // First, so that the warning comes before whatever waits for the disk.
                (self.0.warn)(error);
                let mut state = self.0.state.lock();
                state.disk = Disk::Failed(state.disk.file().cloned());
                state.release();
            }
            self.0.saved.notify_waiters();
            if !self.0.state.lock().has_work() {
                break;
            }
        }
        self.change(|state| state.progress.is_writing = false);
    }

    fn work(&self) -> Result<()> {
        let mut state = self.0.state.lock();
        if let Disk::Wanted(place) = &mut state.disk {
            let place = place.take();
            let create = || LogFile::create(place.map_or(Ok(None), |place| place())?);
            state.disk = Disk::Open(Arc::new(MutexGuard::unlocked(&mut state, create)?));
        }
        let Some(mut round) = Round::plan(&mut state) else { return Ok(()) };
        MutexGuard::unlocked(&mut state, || round.write())?;
        round.record(&mut state);
        // Before `round`, which may close the file.
        drop(state);
        Ok(())
    }
}

impl Round {
    fn plan(state: &mut State) -> Option<Self> {
        let file = state.disk.file()?.clone();
        let extent = state.buffer.extent().clone();
        let is_tail_due = mem::take(&mut state.progress.is_tail_due) || state.is_sealed;
        let catches_up = extent.gap.is_none() || is_tail_due;
        let head_end = state.head_end();
        // The file may reach into what has since become the gap.
        state.progress.head = state.progress.head.min(head_end);
        let gap = extent.gap.filter(|_| is_tail_due);
        Some(Self {
            file,
            memory: state.buffer.memory().clone(),
            sidecar: Sidecar { layout: state.buffer.layout().clone(), gap },
            written: state.progress.sidecar.clone(),
            head: state.progress.head..head_end,
            end: catches_up.then_some(extent.end),
            is_last: state.is_sealed,
        })
    }

    /// In this order, the files agree with each other at every moment.
    fn write(&mut self) -> Result<()> {
        let tail = self.sidecar.gap.clone().zip(self.end);
        if tail.is_some() {
            self.file.shorten(self.head.start)?;
        }
        if let (Some(dir), Some(end)) = (&self.file.dir, self.end) {
            self.written.update(dir, &self.sidecar, end)?;
        }
        self.file.write(self.head.start, &self.memory, self.head.clone())?;
        tail.map_or(Ok(()), |(gap, end)| self.file.write(gap.start, &self.memory, gap.end..end))
    }

    fn record(&self, state: &mut State) {
        let progress = &mut state.progress;
        progress.head = self.head.end;
        progress.end = self.end.unwrap_or(progress.end);
        progress.sidecar = self.written.clone();
        progress.is_complete = self.is_last;
        if !self.is_last {
            return state.release();
        }
        state.buffer.release_all();
        if let Some(dir) = self.file.dir.clone() {
            state.buffer.release_runs();
            state.disk = Disk::Closed { dir, is_final: true };
        }
    }
}
