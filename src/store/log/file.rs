//! The file of a log: its bytes in order, with nothing in the place of the gap.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::path::{Path, PathBuf};

use crate::error::{Code, Error, Result};
use crate::output::Memory;
use crate::store::private;

const NAME: &str = "output.log";

pub struct LogFile {
    file: File,
    /// `None` if it has no name.
    pub dir: Option<PathBuf>,
}

impl LogFile {
    pub fn create(dir: Option<PathBuf>) -> Result<Self> {
        let file = match &dir {
            Some(dir) => private::create_file(&dir.join(NAME)),
            None => tempfile::tempfile(),
        };
        Ok(Self { file: file.map_err(failed("create", dir.as_deref()))?, dir })
    }

    pub fn open(dir: &Path) -> Result<Option<Self>> {
        match open_regular(&dir.join(NAME)) {
            Ok(file) => Ok(Some(Self { file, dir: Some(dir.to_owned()) })),
            Err(error)
                if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) =>
            {
                Ok(None)
            }
            Err(error) => Err(failed("open", Some(dir))(error)),
        }
    }

    pub fn path(&self) -> Option<PathBuf> {
        self.dir.as_ref().map(|dir| dir.join(NAME))
    }

    pub fn length(&self) -> Result<u64> {
        self.file.metadata().map(|file| file.len()).map_err(self.failed("read"))
    }

    pub fn shorten(&self, length: u64) -> Result<()> {
        self.file.set_len(length).map_err(self.failed("write"))
    }

    /// Copies `range` of the log to `position` in the file.
    pub fn write(&self, position: u64, memory: &Memory, range: Range<u64>) -> Result<()> {
        let write = |(offset, bytes)| write_at(&self.file, bytes, position + offset - range.start);
        memory.slices(range.clone()).try_for_each(write).map_err(self.failed("write"))
    }

    pub fn read(&self, position: u64, buffer: &mut [u8]) -> Result<()> {
        read_at(&self.file, buffer, position).map_err(self.failed("read"))
    }

    fn failed(&self, verb: &str) -> impl Fn(io::Error) -> Error {
        failed(verb, self.dir.as_deref())
    }
}

/// Opening a named pipe would wait for ever.
pub fn open_regular(path: &Path) -> io::Result<File> {
    if !fs::metadata(path)?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    File::open(path)
}

fn failed(verb: &str, dir: Option<&Path>) -> impl Fn(io::Error) -> Error {
    move |cause| {
        let name = match dir {
            Some(dir) => dir.join(NAME).display().to_string(),
            None => format!("a log in {}", std::env::temp_dir().display()),
        };
        Error::io(Code::StoreFailed, format!("Cannot {verb} {name}"), &cause)
    }
}

#[cfg(unix)]
fn read_at(file: &File, buffer: &mut [u8], position: u64) -> io::Result<()> {
    std::os::unix::fs::FileExt::read_exact_at(file, buffer, position)
}

#[cfg(unix)]
fn write_at(file: &File, bytes: &[u8], position: u64) -> io::Result<()> {
    std::os::unix::fs::FileExt::write_all_at(file, bytes, position)
}

#[cfg(windows)]
fn read_at(file: &File, buffer: &mut [u8], position: u64) -> io::Result<()> {
    use std::os::windows::fs::FileExt;
    repeat(buffer.len(), |done| file.seek_read(&mut buffer[done..], position + done as u64))
}

#[cfg(windows)]
fn write_at(file: &File, bytes: &[u8], position: u64) -> io::Result<()> {
    use std::os::windows::fs::FileExt;
    repeat(bytes.len(), |done| file.seek_write(&bytes[done..], position + done as u64))
}

#[cfg(windows)]
fn repeat(length: usize, mut transfer: impl FnMut(usize) -> io::Result<usize>) -> io::Result<()> {
    let mut done = 0;
    while done < length {
        match transfer(done)? {
            0 => return Err(ErrorKind::UnexpectedEof.into()),
            count => done += count,
        }
    }
    Ok(())
}
