//! The output of one task: in memory while it is small, and in a file when it is large or asked.
//!
//! The plain methods of [`Log`], but for `evict`, never block, so they may be called under any
//! lock. The disk is touched only on blocking threads, by at most one writer for each log.

mod file;
mod follow;
mod read;
mod sidecar;
mod state;
#[cfg(test)]
mod tests;
mod view;
mod writer;

use std::path::PathBuf;
use std::sync::Arc;

use encoding_rs::Encoding;
use parking_lot::{Mutex, RwLock};
use tokio::runtime::Handle;
use tokio::sync::Notify;

pub use self::follow::LineReader;
pub use self::read::Snapshot;
use self::state::{Closed, Disk, Progress, State};
use self::view::View;
use crate::error::{Error, Result};
pub use crate::output::Lines;
use crate::output::{Buffer, Cap, Chunk, Fallback, NEWEST_BYTES, OnLimit, Stream, TerminalSize};

/// Offsets must be exact as JavaScript numbers.
const LAST_OFFSET: u64 = 1 << 53;

/// Gives the folder for the log's file, or `None` for a file that vanishes with the host. Blocks.
pub type Place = Box<dyn FnOnce() -> Result<Option<PathBuf>> + Send>;

pub struct LogOptions {
    pub cap: Cap,
    pub encoding: Option<&'static Encoding>,
    /// For lines that are not UTF-8, when no `encoding` is given.
    pub fallback_encoding: Option<Fallback>,
    pub terminal: Option<TerminalSize>,
    pub place: Place,
    /// Called at most once, on a blocking thread, when the disk fails.
    pub warn: Box<dyn Fn(Error) + Send + Sync>,
}

#[derive(Debug, Default)]
pub struct Appended {
    /// These bytes passed a cap that stops the task.
    pub breached: bool,
    /// Waiting for listeners.
    pub live_bytes: usize,
    /// The writer should wait for [`Log::room`].
    pub backlogged: bool,
}

#[derive(Debug, Default)]
pub struct Footprint {
    pub memory_bytes: u64,
    /// Counts from the moment that the log is bound for a file.
    pub disk_bytes: u64,
}

#[derive(Clone)]
pub struct Log(Arc<Shared>);

struct Shared {
    runtime: Handle,
    state: Mutex<State>,
    /// Set by [`Log::evict`], to what the folder held if the file had been closed. Whoever uses a
    /// path in the folder holds this lock, and takes it before `state`.
    evicted: RwLock<Option<View>>,
    /// Output has come, or the log is sealed.
    grown: Notify,
    /// The disk has taken more, or has failed.
    saved: Notify,
    warn: Box<dyn Fn(Error) + Send + Sync>,
}

impl Log {
    pub fn new(runtime: Handle, options: LogOptions) -> Self {
        let LogOptions { cap, encoding, fallback_encoding, terminal, place, warn } = options;
        let buffer = Buffer::new(cap, encoding, fallback_encoding, terminal);
        Self::with(runtime, buffer, Disk::Unwanted, Some(place), warn)
    }

    /// The log in `dir`, which another supervisor may still be writing. A missing one is empty.
    pub fn open(runtime: Handle, dir: PathBuf) -> Self {
        let mut nothing =
            Buffer::new(Cap { max_bytes: 0, on_limit: OnLimit::Stop }, None, None, None);
        nothing.seal();
        let disk = Disk::Closed(Closed { dir, end: 0, is_final: false });
        Self::with(runtime, nothing, disk, None, Box::new(drop))
    }

    /// What its record says of an opened log: how far it reaches, and whether more can come.
    pub fn expect_end(&self, end: u64, is_final: bool) {
        if let Disk::Closed(closed) = &mut self.0.state.lock().disk {
            (closed.end, closed.is_final) = (end.min(LAST_OFFSET), is_final);
        }
    }

    fn with(
        runtime: Handle,
        buffer: Buffer,
        disk: Disk,
        place: Option<Place>,
        warn: Box<dyn Fn(Error) + Send + Sync>,
    ) -> Self {
        let state = Mutex::new(State {
            buffer,
            disk,
            progress: Progress::default(),
            place,
            wants_name: false,
            is_sealed: false,
        });
        let (grown, saved) = (Notify::new(), Notify::new());
        Self(Arc::new(Shared { runtime, state, evicted: RwLock::default(), grown, saved, warn }))
    }

    pub fn append(&self, stream: Stream, bytes: &[u8]) -> Appended {
        let appended = self.change(|state| {
            let breached = state.buffer.append(stream, bytes);
            if state.buffer.extent().stored_bytes() > NEWEST_BYTES {
                state.want_file(true);
            }
            state.release();
            let live_bytes = state.buffer.live_bytes();
            Appended { breached, live_bytes, backlogged: state.is_backlogged() }
        });
        self.0.grown.notify_waiters();
        appended
    }

    /// Resolves when the disk has caught up. Cancel-safe.
    pub async fn room(&self) {
        self.until_saved(|state| !state.is_backlogged()).await;
    }

    /// Gives the log a file, complete from its first byte.
    pub fn persist(&self) {
        self.change(|state| state.want_file(true));
    }

    /// Moves a sealed log that is only in memory to a file that vanishes with the host.
    pub fn spill(&self) {
        self.change(|state| {
            if state.is_sealed {
                state.want_file(false);
            }
        });
    }

    /// Resolves when all that has been appended is in the file, if there is to be one, or
    /// the disk has failed. Gives the offset at which that output ends.
    pub async fn flush(&self) -> u64 {
        let end = self.change(|state| {
            state.progress.is_tail_due = true;
            state.buffer.extent().end
        });
        self.until_saved(|state| state.has_saved(end)).await;
        end
    }

    /// No more output will come.
    pub fn seal(&self) {
        self.change(|state| {
            state.buffer.seal();
            state.is_sealed = true;
        });
        self.0.grown.notify_waiters();
    }

    /// The folder is about to be deleted, and may become another task's. From now on the log goes
    /// by an open file and by no path, so that a read under way still gets its output. Blocks.
    pub fn evict(&self) {
        let mut evicted = self.0.evicted.write();
        let closed = match &self.0.state.lock().disk {
            Disk::Closed(closed) => Some(closed.clone()),
            _ => None,
        };
        evicted.get_or_insert_with(|| closed.and_then(|it| View::hold(&it)).unwrap_or_default());
    }

    /// Plain text is folded for the terminal's latest size.
    pub fn resize(&self, size: TerminalSize) {
        self.0.state.lock().buffer.resize(size);
    }

    pub fn footprint(&self) -> Footprint {
        let state = self.0.state.lock();
        let disk_bytes = match state.disk {
            Disk::Unwanted => 0,
            Disk::Failed(_) => state.progress.head,
            _ => state.buffer.extent().stored_bytes(),
        };
        Footprint { memory_bytes: state.buffer.memory_bytes(), disk_bytes }
    }

    /// What already waits for listeners stays until it is taken.
    pub fn listen(&self, listens: bool) {
        self.0.state.lock().buffer.listen(listens);
    }

    pub fn take_live(&self) -> Vec<Chunk> {
        self.0.state.lock().buffer.take_live()
    }

    /// Applies `change`, and sets the writer going if that leaves it something to do.
    fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let mut state = self.0.state.lock();
        let result = change(&mut state);
        self.schedule(state);
        result
    }

    async fn until_saved(&self, is_done: impl Fn(&State) -> bool) {
        loop {
            let saved = self.0.saved.notified();
            if is_done(&self.0.state.lock()) {
                return;
            }
            saved.await;
        }
    }
}

impl Drop for Shared {
    /// Closing a large file that has no name frees its blocks, which takes time.
    fn drop(&mut self) {
        if let Some(file) = self.state.get_mut().disk.file().cloned() {
            self.state.get_mut().disk = Disk::Failed(None);
            self.runtime.spawn_blocking(move || drop(file));
        } else if let Some(view) = self.evicted.get_mut().take() {
            self.runtime.spawn_blocking(move || drop(view));
        }
    }
}
