//! Which supervisors are alive. Each supervisor locks a file of its own, and the kernel unlocks
//! it however the supervisor dies. A pid would not do: it may be another program's by now.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{io, thread};

use super::dir::{Dir, IfMissing, is_absent};
use super::durability::PREVIOUS;
use super::names::file_name;

const LOCK_RETRY: Duration = Duration::from_millis(2);
const LOCK_ATTEMPTS: u32 = 1000;
/// A younger lock file may belong to an owner that has yet to lock it.
const STALE_AGE: Duration = Duration::from_secs(60);
const SOCKET: &str = "sock";

/// Where a holder listens. It goes with the holder's other files, should those become stale.
pub fn socket_path(dir: &Path, holder: &str) -> PathBuf {
    dir.join(format!("{}.{SOCKET}", file_name(holder)))
}

pub struct Owners {
    dir: PathBuf,
    me: String,
    lock: Option<File>,
}

impl Owners {
    pub fn new(dir: PathBuf, me: String) -> Self {
        Self { dir, me, lock: None }
    }

    pub fn path(&self) -> &Path {
        &self.dir
    }

    pub fn open(&self, if_missing: IfMissing) -> io::Result<Dir> {
        Dir::open(&self.dir, if_missing)
    }

    pub fn is_me(&self, owner: Option<&str>) -> bool {
        owner == Some(&self.me)
    }

    /// Shows that this supervisor is alive, from now until `unregister`.
    pub fn register(&mut self) -> io::Result<()> {
        if !self.is_registered() {
            let file = self.open(IfMissing::Create)?.create_file(&lock_name(&self.me))?;
            file.lock()?;
            self.lock = Some(file);
        }
        Ok(())
    }

    /// Somebody may have deleted the whole folder under a running host.
    pub fn is_registered(&self) -> bool {
        self.lock.is_some() && self.dir.join(lock_name(&self.me)).exists()
    }

    pub fn unregister(&mut self) {
        if let Some(file) = self.lock.take() {
            // A child that the host is forking this instant shares the lock until it is undone.
            let _ = file.unlock();
            self.remove(&lock_name(&self.me));
        }
    }

    /// In doubt an owner counts as alive, which leaves its records alone.
    pub fn is_another_alive(&self, owner: Option<&str>) -> bool {
        let Some(owner) = owner.filter(|_| !self.is_me(owner)) else { return false };
        match self.open(IfMissing::Fail).and_then(|dir| dir.open_file(&lock_name(owner))) {
            Ok(file) => file.try_lock_shared().is_err(),
            Err(error) => !is_absent(&error),
        }
    }

    /// Deletes what a holder leaves when it is killed. False if it is alive.
    pub fn clear_if_dead(&self, holder: &str) -> bool {
        let is_dead = !self.is_another_alive(Some(holder));
        for extension in [SOCKET, "draft", "lock"].into_iter().filter(|_| is_dead) {
            self.remove(&format!("{}.{extension}", file_name(holder)));
        }
        is_dead
    }

    /// Where this supervisor writes a record before moving it into place.
    pub fn draft_name(&self) -> String {
        format!("{}.draft", file_name(&self.me))
    }

    /// Moves a file here, and deletes it. If it stays, it is later deleted as stale.
    pub fn discard(&self, from: &Dir, name: &str) -> io::Result<()> {
        let (dir, trash) =
            (self.open(IfMissing::Create)?, format!("{:x}.trash", fastrand::u64(..)));
        from.rename(name, &dir, &trash).and_then(|()| dir.remove_file(&trash))
    }

    /// The right to change records that are not one's own, until the lock is dropped.
    pub fn lock_folder(&self) -> io::Result<FolderLock> {
        let file = self.open(IfMissing::Create)?.open_shared("turn")?;
        for _ in 0..LOCK_ATTEMPTS {
            match file.try_lock() {
                Ok(()) => return Ok(FolderLock(file)),
                Err(TryLockError::WouldBlock) => thread::sleep(LOCK_RETRY),
                Err(TryLockError::Error(error)) => return Err(error),
            }
        }
        Err(io::Error::new(io::ErrorKind::TimedOut, "another supervisor holds the folder's lock"))
    }

    /// Deletes the lock files, drafts and sockets of owners that have died, and leftover trash.
    pub fn delete_stale_files(&self) {
        for entry in fs::read_dir(&self.dir).into_iter().flatten().flatten() {
            let path = entry.path();
            let age = entry.metadata().ok().and_then(|file| file.modified().ok()?.elapsed().ok());
            let owner = path.extension().and(path.file_stem()).and_then(|stem| stem.to_str());
            let owner = owner.filter(|_| path.extension().is_some_and(|it| it != PREVIOUS));
            let is_dead = owner.is_some() && !self.is_me(owner) && !self.is_another_alive(owner);
            if is_dead && age.is_some_and(|age| age > STALE_AGE) {
                self.remove(&entry.file_name().to_string_lossy());
            }
        }
    }

    fn remove(&self, name: &str) {
        let _ = self.open(IfMissing::Fail).and_then(|dir| dir.remove_file(name));
    }
}

fn lock_name(owner: &str) -> String {
    format!("{}.lock", file_name(owner))
}

pub struct FolderLock(File);

impl Drop for FolderLock {
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}
