//! Where a log's bytes are, and how far its file has got.

use std::path::PathBuf;
use std::sync::Arc;

use super::Place;
use super::file::LogFile;
use super::sidecar::Written;
use crate::output::{Buffer, NEWEST_BYTES};

pub struct State {
    pub buffer: Buffer,
    pub disk: Disk,
    pub progress: Progress,
    /// Until it has been asked.
    pub place: Option<Place>,
    /// `place` is to be asked next.
    pub wants_name: bool,
    pub is_sealed: bool,
}

pub enum Disk {
    Unwanted,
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

#[derive(Default)]
pub struct Progress {
    /// The file starts with the log's bytes up to here.
    pub head: u64,
    /// The file has all that was stored when the log ended here.
    pub end: u64,
    pub sidecar: Written,
    pub is_tail_due: bool,
    pub is_tail_timed: bool,
    pub is_writing: bool,
    /// The file has everything, and memory nothing.
    pub is_complete: bool,
}

impl State {
    /// A file without a name is enough, unless `wants_name`.
    pub fn want_file(&mut self, wants_name: bool) {
        self.wants_name |= wants_name && self.place.is_some();
        if matches!(self.disk, Disk::Unwanted) {
            self.disk = Disk::Wanted;
        }
    }

    pub fn is_backlogged(&self) -> bool {
        matches!(self.disk, Disk::Wanted | Disk::Open(_))
            && self.head_end().saturating_sub(self.progress.head) > NEWEST_BYTES
    }

    pub fn has_saved(&self, end: u64) -> bool {
        match self.disk {
            Disk::Wanted => false,
            Disk::Open(_) => !self.wants_name && self.progress.end >= end,
            Disk::Unwanted | Disk::Closed(_) | Disk::Failed(_) => true,
        }
    }

    /// Frees the memory that the file has made needless, or that no file will ever relieve.
    pub fn release(&mut self) {
        let has_failed = matches!(self.disk, Disk::Failed(_));
        let has_head = self.progress.head >= self.head_end();
        self.buffer.release(if has_failed || has_head { u64::MAX } else { self.progress.head });
    }

    /// Where the bytes end that are written once and never replaced.
    pub fn head_end(&self) -> u64 {
        let extent = self.buffer.extent();
        extent.gap.as_ref().map_or(extent.end, |gap| gap.start)
    }

    pub fn has_work(&self) -> bool {
        match self.disk {
            Disk::Wanted => true,
            Disk::Open(_) if self.wants_name => true,
            Disk::Open(_) if self.is_sealed => !self.progress.is_complete,
            Disk::Open(_) => {
                self.progress.head < self.head_end()
                    || (self.progress.is_tail_due && self.is_behind())
            }
            Disk::Unwanted | Disk::Closed(_) | Disk::Failed(_) => false,
        }
    }

    pub fn is_behind(&self) -> bool {
        self.progress.end < self.buffer.extent().end
    }
}
