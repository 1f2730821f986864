//! Where a log's bytes are, and how far its file has got.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::oneshot;

use super::file::LogFile;
use super::remote_writer::Remote;
use super::sidecar::Written;
use super::withheld::Withheld;
use crate::error::{Error, Result};
use crate::output::{Buffer, LineIndex, Memory, NEWEST_BYTES};
use crate::runtime::{self, Pool};

/// What a finished log keeps of each end, when it must leave memory and no file will take it.
const REMNANT_BYTES: u64 = 16 << 10;

/// Shared by the files of this module, behind the log's lock.
pub struct State {
    pub buffer: Buffer,
    pub withheld: Withheld,
    pub line_index: LineIndex,
    pub disk: Disk,
    pub progress: Progress,
    pub folder: FolderState,
    /// The threads of the disk that has the file.
    pub pool: Pool,
    /// The holder that writes the log, if this process does not.
    pub(super) remote: Option<Remote>,
    /// How many writes the command has been sent.
    pub inputs: u64,
    pub is_sealed: bool,
    /// The log is sealed, and its memory is needed for others.
    pub is_evicted: bool,
    pub on_failure: Option<oneshot::Sender<Error>>,
}

/// Whether the log is to move to a folder of the store. It does so at most once.
pub enum FolderState {
    NotRequested,
    Awaited,
    /// `None` stands for a temporary file.
    Given(Result<Option<PathBuf>>),
    Used,
}

pub enum Disk {
    /// The log is small, and only in memory.
    Unwanted,
    /// The writer has yet to create the file.
    Wanted,
    Open(Arc<LogFile>),
    /// Nothing is held: each read opens the files in the folder.
    Closed(Closed),
    /// What had been written can still be read.
    Failed(Option<Arc<LogFile>>),
}

#[derive(Clone)]
pub struct Closed {
    pub dir: PathBuf,
    /// The log is known to reach this far, whatever is left of its files.
    pub end: u64,
    /// False while another supervisor may write more.
    pub is_final: bool,
}

impl Disk {
    pub fn file(&self) -> Option<&Arc<LogFile>> {
        match self {
            Self::Open(file) | Self::Failed(Some(file)) => Some(file),
            _ => None,
        }
    }
}

/// Whether a file that has failed is to be tried again.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Retry {
    #[default]
    Never,
    Later,
    /// A timer will do so.
    Timed,
}

#[derive(Default)]
pub struct Progress {
    /// The file starts with the log's bytes up to here.
    pub head: u64,
    /// The file has all that was stored when the log ended here.
    pub end: u64,
    pub sidecar: Written,
    /// The next round is to write the newest output of a truncated log.
    pub is_tail_due: bool,
    /// A timer will set `is_tail_due`.
    pub is_tail_timed: bool,
    pub is_writing: bool,
    pub retry: Retry,
    /// A write that failed may have left some of its bytes past `head`.
    pub has_stray_bytes: bool,
    /// Since when the command has been waiting for the disk, without the disk taking anything.
    pub stalled_since: Option<Duration>,
    /// The file has everything, and memory nothing.
    pub is_complete: bool,
}

impl State {
    pub fn new(buffer: Buffer, disk: Disk) -> Self {
        Self {
            buffer,
            withheld: Withheld::default(),
            line_index: LineIndex::default(),
            disk,
            progress: Progress::default(),
            folder: FolderState::NotRequested,
            pool: runtime::temp_files().clone(),
            remote: None,
            inputs: 0,
            is_sealed: false,
            is_evicted: false,
            on_failure: None,
        }
    }

    pub fn want_file(&mut self) {
        if matches!(self.disk, Disk::Unwanted) {
            self.disk = Disk::Wanted;
        }
    }

    /// From now on the log goes on from memory, and from whatever its file had taken.
    pub fn fail(&mut self, error: Error) {
        if let Some(listener) = self.on_failure.take() {
            let _ = listener.send(error);
        }
        let file = self.disk.file().cloned();
        // While the log can grow, the file is kept open to be tried again.
        let closed =
            file.as_deref().filter(|_| self.is_sealed).and_then(LogFile::without_descriptor);
        self.progress.retry =
            if self.is_sealed || file.is_none() { Retry::Never } else { Retry::Later };
        self.disk = Disk::Failed(closed.map(Arc::new).or(file));
        self.free_memory();
    }

    /// As `fail`, for a disk on which a read would hang too.
    pub fn abandon_disk(&mut self, error: Error) {
        self.fail(error);
        (self.disk, self.progress.head, self.progress.retry) =
            (Disk::Failed(None), 0, Retry::Never);
    }

    /// Gives a file that has failed another try. What has left memory meanwhile becomes a gap.
    pub fn retry(&mut self) {
        if let Disk::Failed(Some(file)) = &self.disk
            && self.progress.retry != Retry::Never
        {
            self.disk = Disk::Open(file.clone());
            self.buffer.give_up_missing(self.progress.head);
            let progress = &mut self.progress;
            (progress.sidecar, progress.stalled_since, progress.retry) = Default::default();
            (progress.is_tail_due, progress.has_stray_bytes) = (true, true);
        }
    }

    fn is_moving(&self) -> bool {
        matches!(self.folder, FolderState::Awaited | FolderState::Given(_))
    }

    /// Whether the disk is so far behind that the command should wait.
    pub fn is_backlogged(&self) -> bool {
        let position = |offset| self.buffer.extent().position_of(offset);
        matches!(self.disk, Disk::Wanted | Disk::Open(_))
            && position(self.buffer.head_end()).saturating_sub(position(self.progress.head))
                > NEWEST_BYTES
    }

    pub fn has_saved(&self, end: u64) -> bool {
        match self.disk {
            Disk::Wanted => false,
            Disk::Open(_) => !self.is_moving() && self.progress.end >= end,
            Disk::Unwanted | Disk::Closed(_) | Disk::Failed(_) => true,
        }
    }

    /// Frees the memory that the file has made needless, or that no file will ever relieve.
    pub fn free_memory(&mut self) {
        let has_failed = matches!(self.disk, Disk::Failed(_));
        let has_head = self.progress.head >= self.buffer.head_end();
        self.buffer.release(if has_failed || has_head { u64::MAX } else { self.progress.head });
        if has_failed && self.is_evicted {
            let end = self.buffer.extent().end;
            let tail = end.saturating_sub(REMNANT_BYTES).max(REMNANT_BYTES)..end;
            let mut remnant = Memory::default();
            for range in [0..REMNANT_BYTES, tail] {
                self.buffer.memory().slices(range).for_each(|(at, bytes)| remnant.push(at, bytes));
            }
            self.buffer.replace_memory(remnant);
        }
    }

    pub fn has_work(&self) -> bool {
        match self.disk {
            Disk::Wanted => !matches!(self.folder, FolderState::Awaited),
            Disk::Open(_) if matches!(self.folder, FolderState::Given(_)) => true,
            Disk::Open(_) if self.is_sealed => !self.progress.is_complete,
            Disk::Open(_) => {
                self.progress.head < self.buffer.head_end()
                    || (self.progress.is_tail_due && self.is_behind())
            }
            Disk::Unwanted | Disk::Closed(_) | Disk::Failed(_) => false,
        }
    }

    /// Whether the file lacks some of what is stored.
    pub fn is_behind(&self) -> bool {
        self.progress.end < self.buffer.extent().end
    }
}
