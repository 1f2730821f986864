//! Brings a log's file up to date, one round at a time, on a blocking thread.

use std::mem;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{MutexGuard, RwLock};

use super::Log;
use super::file::LogFile;
use super::sidecar::{Sidecar, Written};
use super::state::{Closed, Disk, Progress, State};
use super::view::View;
use crate::error::{Code, Error, Result};
use crate::output::{Memory, Storage};
use crate::runtime;

/// How often the newest output of a truncated log replaces the end of its file.
const TAIL_INTERVAL: Duration = Duration::from_secs(1);
/// The threads are few and shared, so a flood goes to the back of the queue after this many.
const ROUNDS_IN_A_TURN: usize = 16;

/// What one round writes.
struct Round {
    file: Arc<LogFile>,
    dir: Option<PathBuf>,
    memory: Memory,
    /// Its gap is set only if this round replaces the tail.
    sidecar: Sidecar,
    written: Written,
    head: Range<u64>,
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
        if state.wants_name || matches!(state.disk, Disk::Wanted) {
            create_file(&mut state, &self.0.evicted)?;
        }
        let evicted = MutexGuard::unlocked(&mut state, || self.0.evicted.read());
        let Some(mut round) = Round::plan(&mut state, evicted.is_none()) else { return Ok(()) };
        MutexGuard::unlocked(&mut state, || round.write())?;
        round.record(&mut state);
        // Before `round`, which may close the file.
        drop(state);
        Ok(())
    }
}

fn create_file(state: &mut MutexGuard<State>, evicted: &RwLock<Option<View>>) -> Result<()> {
    if state.progress.is_complete {
        take_back(state)?;
    }
    let is_tail_due = state.progress.is_tail_due;
    state.progress = Progress { is_writing: true, is_tail_due, ..Progress::default() };
    state.disk = Disk::Wanted;
    let place = if mem::take(&mut state.wants_name) { state.place.take() } else { None };
    let create = || {
        // Under no lock: the store does its queued jobs first, and one may evict this log.
        let dir = place.map_or(Ok(None), |place| place())?;
        let evicted = evicted.read();
        LogFile::create(dir.filter(|_| evicted.is_none()))
    };
    state.disk = Disk::Open(Arc::new(MutexGuard::unlocked(state, create)?));
    Ok(())
}

/// Brings a spilled log back into memory, where it once fitted, to be written anew.
fn take_back(state: &mut MutexGuard<State>) -> Result<()> {
    let view = View::of(state);
    let memory = MutexGuard::unlocked(state, || {
        let mut memory = Memory::default();
        let mut stretch = view.extent.stretch_from(0);
        while !stretch.is_empty() {
            let mut bytes = vec![0; (stretch.end - stretch.start) as usize];
            view.fill(stretch.start, &mut bytes)?;
            memory.push(stretch.start, &bytes);
            stretch = view.extent.stretch_from(stretch.end);
        }
        Ok(memory)
    })?;
    state.buffer.replace_memory(memory);
    Ok(())
}

impl Round {
    fn plan(state: &mut State, has_folder: bool) -> Option<Self> {
        let file = state.disk.file()?.clone();
        let extent = state.buffer.extent().clone();
        let is_tail_due = mem::take(&mut state.progress.is_tail_due) || state.is_sealed;
        let catches_up = extent.gap.is_none() || is_tail_due;
        let head_end = state.head_end();
        // The file may reach into what has since become the gap.
        state.progress.head = state.progress.head.min(head_end);
        let gap = extent.gap.filter(|_| is_tail_due);
        Some(Self {
            dir: file.dir.clone().filter(|_| has_folder),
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
        if let (Some(dir), Some(end)) = (&self.dir, self.end) {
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
        state.buffer.replace_memory(Memory::default());
        if let Some(dir) = self.dir.clone() {
            state.buffer.release_runs();
            state.disk = Disk::Closed(Closed { dir, end: state.progress.end, is_final: true });
        }
    }
}
