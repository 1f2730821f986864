//! A folder of the store on Windows.

use std::fs::{self, File, OpenOptions};
use std::io;
use std::path::{Path, PathBuf};

use windows_sys::Win32::Storage::FileSystem::CreateDirectoryW;

use super::{IfMissing, not_regular};
use crate::store::in_use::retry_while_in_use;
use crate::win32::security::for_user_alone;
use crate::win32::{check, wide};

/// Every method blocks. A `name` is that of an entry in the folder.
pub struct Dir(PathBuf);

impl Dir {
    /// A folder directly in `stateDir`.
    pub fn open(path: &Path, if_missing: IfMissing) -> io::Result<Self> {
        match if_missing {
            IfMissing::Create => create_private(path)?,
            IfMissing::Fail => _ = fs::metadata(path)?,
        }
        Ok(Self(path.into()))
    }

    pub fn child(&self, name: &str, if_missing: IfMissing) -> io::Result<Self> {
        Self::open(&self.0.join(name), if_missing)
    }

    /// A new file, in the place of any that has the name.
    pub fn create_file(&self, name: &str) -> io::Result<File> {
        File::options().read(true).write(true).create(true).truncate(true).open(self.0.join(name))
    }

    /// A file that several supervisors lock. It is made if it is missing.
    pub fn open_shared(&self, name: &str) -> io::Result<File> {
        File::options().read(true).write(true).create(true).truncate(false).open(self.0.join(name))
    }

    pub fn open_file(&self, name: &str) -> io::Result<File> {
        self.open_regular(name, File::options().read(true))
    }

    pub fn open_to_append(&self, name: &str) -> io::Result<File> {
        self.open_regular(name, File::options().append(true))
    }

    pub fn rename(&self, name: &str, to: &Self, new_name: &str) -> io::Result<()> {
        retry_while_in_use(|| fs::rename(self.0.join(name), to.0.join(new_name)))
    }

    /// Gives a file a second name, unless that is taken.
    pub fn link(&self, name: &str, to: &Self, new_name: &str) -> io::Result<()> {
        fs::hard_link(self.0.join(name), to.0.join(new_name))
    }

    pub fn remove_file(&self, name: &str) -> io::Result<()> {
        retry_while_in_use(|| fs::remove_file(self.0.join(name)))
    }

    /// Removes a folder with all that it holds, or else a link.
    pub fn remove_all(&self, name: &str) -> io::Result<()> {
        retry_while_in_use(|| fs::remove_dir_all(self.0.join(name)))
    }

    /// Has the disk keep a file's bytes through a power cut. NTFS keeps a folder's entries by itself.
    pub fn sync(&self, name: Option<&str>) -> io::Result<()> {
        name.map_or(Ok(()), |name| self.open_regular(name, File::options().write(true))?.sync_all())
    }

    fn open_regular(&self, name: &str, options: &OpenOptions) -> io::Result<File> {
        let path = self.0.join(name);
        if fs::metadata(&path)?.is_file() { options.open(path) } else { Err(not_regular()) }
    }
}

/// Outside the user's profile, a folder would inherit permissions that let others read the logs.
fn create_private(path: &Path) -> io::Result<()> {
    let (Some(parent), Some(name), false) = (path.parent(), path.file_name(), path.is_dir()) else {
        return Ok(());
    };
    fs::create_dir_all(parent)?;
    // The canonical form is not held to `MAX_PATH`, but some drives have none.
    let long = wide(parent.canonicalize().unwrap_or_else(|_| parent.into()).join(name));
    // SAFETY: the path ends with a NUL, and the attributes are valid throughout the call.
    let created = for_user_alone(|it| check(unsafe { CreateDirectoryW(long.as_ptr(), it) }));
    created.or_else(|error| if path.is_dir() { Ok(()) } else { Err(error) })
}
