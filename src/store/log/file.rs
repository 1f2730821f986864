//! The file of a log: its bytes in order, with nothing in the place of the gap.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::path::{Path, PathBuf};

use super::positional::{read_at, write_at};
use super::temp::TempFile;
use crate::error::{Code, Error, Result};
use crate::output::Memory;
use crate::store::dir::{Dir, IfMissing};
use crate::store::names::LOG_FILE;

const COPY_BYTES: u64 = 256 << 10;

/// Every method but `dir`, `path` and `without_descriptor` blocks.
pub enum LogFile {
    Named(PathBuf, File),
    /// Only for reading. Each read opens the file, so that a finished task holds no descriptor.
    Closed(PathBuf),
    Temp(TempFile),
}

impl LogFile {
    /// Without a folder, the file vanishes with the host.
    pub fn create(dir: Option<PathBuf>) -> Result<Self> {
        let file = match dir.clone() {
            Some(dir) => {
                let file =
                    Dir::of_log(&dir, IfMissing::Fail).and_then(|it| it.create_file(LOG_FILE));
                file.map(|file| Self::Named(dir, file))
            }
            None => TempFile::create().map(Self::Temp),
        };
        file.map_err(failed("create", dir.as_deref()))
    }

    pub fn open(dir: &Path) -> Result<Option<Self>> {
        match open_in(dir, LOG_FILE) {
            Ok(file) => Ok(Some(Self::Named(dir.to_owned(), file))),
            Err(error)
                if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) =>
            {
                Ok(None)
            }
            Err(error) => Err(failed("open", Some(dir))(error)),
        }
    }

    pub fn dir(&self) -> Option<&Path> {
        match self {
            Self::Named(dir, _) | Self::Closed(dir) => Some(dir),
            Self::Temp(_) => None,
        }
    }

    pub fn path(&self) -> Option<PathBuf> {
        self.dir().map(|dir| dir.join(LOG_FILE))
    }

    /// `None` if it holds no descriptor of its own.
    pub fn without_descriptor(&self) -> Option<Self> {
        let Self::Named(dir, _) = self else { return None };
        Some(Self::Closed(dir.clone()))
    }

    /// If somebody has deleted the file, copies it back to its path and returns the copy.
    pub fn restore(&self) -> Result<Option<Self>> {
        let Self::Named(dir, _) = self else { return Ok(None) };
        if dir.join(LOG_FILE).exists() {
            return Ok(None);
        }
        Dir::of_log(dir, IfMissing::Create).map_err(self.failed("create"))?;
        let (copy, length) = (Self::create(Some(dir.clone()))?, self.length()?);
        for start in (0..length).step_by(COPY_BYTES as usize) {
            let mut bytes = vec![0; COPY_BYTES.min(length - start) as usize];
            self.read(start, &mut bytes)?;
            copy.write_bytes(start, &bytes)?;
        }
        Ok(Some(copy))
    }

    /// Of an open file with a name.
    pub fn length(&self) -> Result<u64> {
        let length = match self {
            Self::Named(_, file) => file.metadata().map(|file| file.len()),
            Self::Closed(_) | Self::Temp(_) => Err(ErrorKind::Unsupported.into()),
        };
        length.map_err(self.failed("read"))
    }

    /// For other supervisors, which go by the length. Nobody else reads a temporary file.
    pub fn shorten(&self, length: u64) -> Result<()> {
        let Self::Named(_, file) = self else { return Ok(()) };
        file.set_len(length).map_err(self.failed("write"))
    }

    /// Copies `range` of the log to `position` in the file.
    pub fn write(&self, position: u64, memory: &Memory, range: Range<u64>) -> Result<()> {
        let write = |(offset, bytes)| self.write_bytes(position + offset - range.start, bytes);
        memory.slices(range.clone()).try_for_each(write)
    }

    pub fn read(&self, position: u64, buffer: &mut [u8]) -> Result<()> {
        let read = match self {
            Self::Named(_, file) => read_at(file, buffer, position),
            Self::Closed(dir) => {
                open_in(dir, LOG_FILE).and_then(|file| read_at(&file, buffer, position))
            }
            Self::Temp(file) => file.read(position, buffer),
        };
        read.map_err(self.failed("read"))
    }

    fn write_bytes(&self, position: u64, bytes: &[u8]) -> Result<()> {
        let written = match self {
            Self::Named(_, file) => write_at(file, bytes, position),
            Self::Closed(_) => Err(ErrorKind::Unsupported.into()),
            Self::Temp(file) => file.write(position, bytes),
        };
        written.map_err(self.failed("write"))
    }

    fn failed(&self, verb: &str) -> impl Fn(io::Error) -> Error {
        failed(verb, self.dir())
    }
}

/// Opens a file in a log's folder, for reading.
pub fn open_in(dir: &Path, name: &str) -> io::Result<File> {
    Dir::of_log(dir, IfMissing::Fail)?.open_file(name)
}

fn failed(verb: &str, dir: Option<&Path>) -> impl Fn(io::Error) -> Error {
    move |cause| {
        let name = match dir {
            Some(dir) => dir.join(LOG_FILE).display().to_string(),
            None => format!("a log in {}", std::env::temp_dir().display()),
        };
        Error::io(Code::StoreFailed, format!("Cannot {verb} {name}"), &cause)
    }
}
