//! Brings a log's file up to date, one round at a time, on its disk's threads.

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
use super::state::{Closed, Disk, FolderState, Progress, Retry, State};
use super::view::LogView;
use crate::error::{Error, Result};
use crate::output::{Extent, Memory, Storage};
use crate::runtime;

/// How often the newest output of a truncated log replaces the end of its file.
const TAIL_INTERVAL: Duration = Duration::from_secs(1);
/// How often a file that has failed is tried again.
const RETRY_INTERVAL: Duration = Duration::from_secs(1);
/// Logs share the threads, so a flood goes to the back of the queue after this many rounds.
const ROUNDS_PER_JOB: usize = 16;

/// What one round writes.
struct Round {
    file: Arc<LogFile>,
    dir: Option<PathBuf>,
    memory: Memory,
    extent: Extent,
    sidecar: Sidecar,
    /// All that the file has past the start of `head` is outdated.
    shortens: bool,
    written: Written,
    head: Range<u64>,
    /// Where the log ends, if this round catches up with it.
    end: Option<u64>,
    /// Somebody is about to rely on the file's path, so it must still be there.
    checks_path: bool,
    is_last: bool,
}

impl Log {
    /// Starts the writer if it has work, or else a timer: for the tail of a truncated log, or to try
    /// a failed file again.
    pub(super) fn schedule(&self, mut state: MutexGuard<State>) {
        let is_idle = !state.progress.is_writing;
        let has_name = matches!(&state.disk, Disk::Open(file) if file.dir().is_some());
        if is_idle && state.has_work() {
            state.progress.is_writing = true;
            let log = self.clone();
            if let Err(error) = state.pool.execute(move || log.write_rounds()) {
                state.progress.is_writing = false;
                state.fail(error);
                self.0.saved.notify_waiters();
            }
        } else if is_idle && has_name && state.is_behind() && !state.progress.is_tail_timed {
            state.progress.is_tail_timed = true;
            self.change_after(TAIL_INTERVAL, |state| {
                (state.progress.is_tail_due, state.progress.is_tail_timed) = (true, false);
            });
        } else if is_idle && state.progress.retry == Retry::Later {
            state.progress.retry = Retry::Timed;
            self.change_after(RETRY_INTERVAL, State::retry);
        }
    }

    fn change_after(&self, delay: Duration, change: fn(&mut State)) {
        let log = Arc::downgrade(&self.0);
        self.0.runtime.spawn(async move {
            runtime::sleep(delay).await;
            if let Some(log) = log.upgrade() {
                Self(log).change(change);
            }
        });
    }

    fn write_rounds(&self) {
        for _ in 0..ROUNDS_PER_JOB {
            // A panic must not leave the command waiting for room for ever.
            let worked = catch_unwind(AssertUnwindSafe(|| self.write_round()))
                .unwrap_or_else(|_| Err(Error::panicked()));
            if let Err(error) = worked {
                // Held past the lock, because closing a file can block.
                let _file = self.0.state.lock().disk.file().cloned();
                self.0.state.lock().fail(error);
            }
            self.0.saved.notify_waiters();
            if !self.0.state.lock().has_work() {
                break;
            }
        }
        self.change(|state| state.progress.is_writing = false);
    }

    fn write_round(&self) -> Result<()> {
        let mut state = self.0.state.lock();
        if !state.has_work() {
            return Ok(());
        }
        if matches!(state.folder, FolderState::Given(_)) || matches!(state.disk, Disk::Wanted) {
            create_file(&mut state, &self.0.held_open)?;
        }
        let held_open = MutexGuard::unlocked(&mut state, || self.0.held_open.read());
        let Some(mut round) = Round::plan(&mut state, held_open.is_none()) else { return Ok(()) };
        MutexGuard::unlocked(&mut state, || round.write())?;
        // The disk may have been given up on meanwhile.
        if matches!(state.disk, Disk::Open(_)) {
            round.record(&mut state);
        }
        // Unlocked before `round` is dropped, which may close the file.
        drop(state);
        Ok(())
    }
}

fn create_file(state: &mut MutexGuard<State>, held_open: &RwLock<Option<LogView>>) -> Result<()> {
    if state.progress.is_complete {
        reload(state)?;
    }
    let dir = match mem::replace(&mut state.folder, FolderState::Used) {
        FolderState::Given(dir) => dir?,
        unchanged => {
            state.folder = unchanged;
            None
        }
    };
    let Progress { is_tail_due, stalled_since, .. } = state.progress;
    state.progress =
        Progress { is_writing: true, is_tail_due, stalled_since, ..Progress::default() };
    let earlier = mem::replace(&mut state.disk, Disk::Wanted);
    let file = MutexGuard::unlocked(state, || {
        drop(earlier);
        let held_open = held_open.read();
        LogFile::create(dir.filter(|_| held_open.is_none()))
    })?;
    if matches!(state.disk, Disk::Wanted) {
        state.disk = Disk::Open(Arc::new(file));
    }
    Ok(())
}

/// Brings a spilled log back into memory, where it once fitted, to be written anew.
fn reload(state: &mut MutexGuard<State>) -> Result<()> {
    let view = LogView::of(state);
    let memory = MutexGuard::unlocked(state, || {
        let mut memory = Memory::default();
        for stored in view.extent.stored() {
            let mut bytes = vec![0; (stored.end - stored.start) as usize];
            view.fill(stored.start, &mut bytes)?;
            memory.push(stored.start, &bytes);
        }
        Ok(memory)
    })?;
    state.buffer.replace_memory(memory);
    Ok(())
}

impl Round {
    fn plan(state: &mut State, has_folder: bool) -> Option<Self> {
        let Disk::Open(file) = &state.disk else { return None };
        let file = file.clone();
        let extent = state.buffer.extent().clone();
        let is_tail_due = mem::take(&mut state.progress.is_tail_due) || state.is_sealed;
        let catches_up = !state.buffer.is_truncated() || is_tail_due;
        let head_end = state.buffer.head_end();
        // The file may reach into what has since become the gap.
        state.progress.head = state.progress.head.min(head_end);
        let has_stray_bytes = mem::take(&mut state.progress.has_stray_bytes);
        Some(Self {
            dir: file.dir().filter(|_| has_folder).map(PathBuf::from),
            file,
            memory: state.buffer.memory().clone(),
            sidecar: Sidecar {
                layout: state.buffer.layout().clone(),
                gaps: extent.gaps().to_vec(),
            },
            shortens: has_stray_bytes || state.buffer.is_truncated() && is_tail_due,
            written: state.progress.sidecar.clone(),
            head: state.progress.head..head_end,
            end: catches_up.then_some(extent.end),
            checks_path: is_tail_due,
            is_last: state.is_sealed,
            extent,
        })
    }

    /// In this order, the files agree with each other at every moment.
    fn write(&mut self) -> Result<()> {
        let writes_sidecar = self.end.is_some() && self.written.is_outdated(&self.sidecar);
        if self.dir.is_some()
            && (self.checks_path || writes_sidecar)
            && let Some(copy) = self.file.restore()?
        {
            (self.file, self.written) = (Arc::new(copy), Written::default());
        }
        if self.shortens {
            self.file.shorten(self.extent.position_of(self.head.start))?;
        }
        if let (Some(dir), Some(end)) = (&self.dir, self.end) {
            self.written.update(dir, &self.sidecar, end)?;
        }
        let due = self.head.start..self.end.unwrap_or(self.head.end);
        for stored in self.extent.stored() {
            let part = stored.start.max(due.start)..stored.end.min(due.end);
            if !part.is_empty() {
                self.file.write(self.extent.position_of(part.start), &self.memory, part)?;
            }
        }
        Ok(())
    }

    fn record(&self, state: &mut State) {
        state.disk = Disk::Open(self.file.clone());
        let progress = &mut state.progress;
        progress.stalled_since = None;
        progress.head = self.head.end;
        progress.end = self.end.unwrap_or(progress.end);
        progress.sidecar = self.written.clone();
        progress.is_complete = self.is_last;
        if !self.is_last {
            return state.free_memory();
        }
        state.buffer.replace_memory(Memory::default());
        if let Some(dir) = self.dir.clone() {
            state.on_failure = None;
            state.buffer.release_runs();
            state.disk = Disk::Closed(Closed { dir, end: state.progress.end, is_final: true });
        }
    }
}
