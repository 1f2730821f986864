//! A folder that is known to be the user's, held by its descriptor.

use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::Path;

use nix::errno::Errno;
use nix::fcntl::{AT_FDCWD, AtFlags, OFlag, openat, readlinkat, renameat};
use nix::sys::stat::{Mode, fstat, fstatat, mkdirat};
use nix::unistd::{UnlinkatFlags, geteuid, linkat, unlinkat};

use super::{IfMissing, is_absent, not_regular};

const FOLDER: OFlag = OFlag::O_DIRECTORY.union(OFlag::O_NOFOLLOW).union(OFlag::O_CLOEXEC);
/// Opening a named pipe would wait for ever.
const FILE: OFlag = OFlag::O_NONBLOCK.union(OFlag::O_NOFOLLOW).union(OFlag::O_CLOEXEC);
const PRIVATE: Mode = Mode::S_IRUSR.union(Mode::S_IWUSR);

/// Every method blocks. A `name` is that of an entry in the folder.
pub struct Dir {
    descriptor: OwnedFd,
    /// Whom the user's files belong to here.
    owner: u32,
}

impl Dir {
    /// A folder directly in `stateDir`.
    pub fn open(path: &Path, if_missing: IfMissing) -> io::Result<Self> {
        if let Some(state_dir) = path.parent() {
            match fs::symlink_metadata(state_dir) {
                Ok(link) if link.is_symlink() && ![0, geteuid().as_raw()].contains(&link.uid()) => {
                    return Err(foreign("stateDir is a link that", link.uid()));
                }
                Err(error) if is_absent(&error) && if_missing == IfMissing::Create => {
                    DirBuilder::new().mode(0o700).recursive(true).create(state_dir)?;
                }
                _ => {}
            }
        }
        Self::open_at(AT_FDCWD, path, if_missing)
    }

    pub fn child(&self, name: &str, if_missing: IfMissing) -> io::Result<Self> {
        Self::open_at(&self.descriptor, Path::new(name), if_missing)
    }

    fn open_at(parent: impl AsFd + Copy, path: &Path, if_missing: IfMissing) -> io::Result<Self> {
        let mut opened = open_following_own_link(parent, path, FOLDER);
        if if_missing == IfMissing::Create && opened.as_ref().is_err_and(is_absent) {
            mkdirat(parent, path, Mode::S_IRWXU)
                .or_else(|it| (it == Errno::EEXIST).then_some(()).ok_or(it))?;
            opened = open_following_own_link(parent, path, FOLDER);
        }
        let descriptor = opened?;
        let dir = Self { owner: fstat(&descriptor)?.st_uid, descriptor };
        if dir.owner != geteuid().as_raw() && !dir.has_one_owner_for_all() {
            return Err(foreign("the folder", dir.owner));
        }
        Ok(dir)
    }

    /// Whether the file system gives the user's new files to this folder's owner too, as a shared
    /// folder of a virtual machine does.
    fn has_one_owner_for_all(&self) -> bool {
        let name = format!(".probe-{:x}", fastrand::u64(..));
        let owner = self.create_file(&name).and_then(|probe| Ok(probe.metadata()?.uid()));
        let _ = self.remove_file(&name);
        owner.is_ok_and(|owner| owner == self.owner)
    }

    /// A new file, in the place of any that has the name. Nobody else can have it open.
    pub fn create_file(&self, name: &str) -> io::Result<File> {
        let flags = FILE | OFlag::O_RDWR | OFlag::O_CREAT | OFlag::O_EXCL;
        let create = || openat(&self.descriptor, name, flags, PRIVATE);
        let created = match create() {
            Err(Errno::EEXIST) => self.remove_file(name).and_then(|()| Ok(create()?)),
            created => Ok(created?),
        };
        Ok(created?.into())
    }

    /// A file that several supervisors lock. It is made if it is missing.
    pub fn open_shared(&self, name: &str) -> io::Result<File> {
        self.checked(openat(
            &self.descriptor,
            name,
            FILE | OFlag::O_RDWR | OFlag::O_CREAT,
            PRIVATE,
        )?)
    }

    pub fn open_file(&self, name: &str) -> io::Result<File> {
        self.checked(open_following_own_link(&self.descriptor, Path::new(name), FILE)?)
    }

    pub fn open_to_append(&self, name: &str) -> io::Result<File> {
        self.checked(openat(
            &self.descriptor,
            name,
            FILE | OFlag::O_WRONLY | OFlag::O_APPEND,
            PRIVATE,
        )?)
    }

    pub fn rename(&self, name: &str, to: &Self, new_name: &str) -> io::Result<()> {
        Ok(renameat(&self.descriptor, name, &to.descriptor, new_name)?)
    }

    /// Gives a file a second name, unless that is taken.
    pub fn link(&self, name: &str, to: &Self, new_name: &str) -> io::Result<()> {
        Ok(linkat(&self.descriptor, name, &to.descriptor, new_name, AtFlags::empty())?)
    }

    pub fn remove_file(&self, name: &str) -> io::Result<()> {
        Ok(unlinkat(&self.descriptor, name, UnlinkatFlags::NoRemoveDir)?)
    }

    /// Removes a folder with all that it holds, or else a file or a link.
    pub fn remove_all(&self, name: &str) -> io::Result<()> {
        let folder = match openat(&self.descriptor, name, FOLDER, Mode::empty()) {
            Err(Errno::ENOTDIR | Errno::ELOOP) => return self.remove_file(name),
            descriptor => Self { descriptor: descriptor?, owner: self.owner },
        };
        folder.names()?.iter().try_for_each(|name| folder.remove_all(name))?;
        Ok(unlinkat(&self.descriptor, name, UnlinkatFlags::RemoveDir)?)
    }

    fn names(&self) -> io::Result<Vec<String>> {
        let listing = nix::dir::Dir::openat(&self.descriptor, ".", FOLDER, Mode::empty())?;
        let names =
            listing.into_iter().map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()));
        names.filter(|name| !matches!(name.as_deref(), Ok("." | ".."))).collect()
    }

    /// Has the disk keep the folder's entries, or with a name that file's bytes, through a power cut.
    pub fn sync(&self, name: Option<&str>) -> io::Result<()> {
        match name {
            Some(name) => self.open_file(name)?.sync_all(),
            None => Ok(nix::unistd::fsync(&self.descriptor)?),
        }
    }

    fn checked(&self, descriptor: OwnedFd) -> io::Result<File> {
        let file = File::from(descriptor);
        match file.metadata()? {
            found if !found.is_file() => Err(not_regular()),
            found if found.uid() != self.owner => Err(foreign("it", found.uid())),
            _ => Ok(file),
        }
    }
}

/// `flags` refuse a link. One that the user has made is followed all the same.
fn open_following_own_link(
    parent: impl AsFd + Copy,
    path: &Path,
    flags: OFlag,
) -> io::Result<OwnedFd> {
    let refusal = match openat(parent, path, flags, Mode::empty()) {
        Err(refusal @ (Errno::ELOOP | Errno::ENOTDIR | Errno::EACCES)) => refusal,
        opened => return Ok(opened?),
    };
    let look =
        || fstatat(parent, path, AtFlags::AT_SYMLINK_NOFOLLOW).map(|it| (it.st_uid, it.st_ino));
    match (look(), readlinkat(parent, path)) {
        (Ok((owner, _)), Ok(_)) if owner != geteuid().as_raw() => {
            Err(foreign("it is a link that", owner))
        }
        (Ok((owner, _)), _) if owner != geteuid().as_raw() => Err(foreign("it", owner)),
        (Ok(link), Ok(target)) if look() == Ok(link) => {
            let target = path.parent().unwrap_or(Path::new("")).join(target);
            Ok(openat(parent, &target, flags - OFlag::O_NOFOLLOW, Mode::empty())?)
        }
        _ => Err(refusal.into()),
    }
}

fn foreign(subject: &str, owner: u32) -> io::Error {
    io::Error::other(format!("{subject} belongs to another user (uid {owner})"))
}
