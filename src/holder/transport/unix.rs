//! A socket in the store's private folder. Each side also checks the other's user.

use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::io::{self, ErrorKind};
use std::os::fd::AsFd;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use nix::libc;
use nix::sys::signal::{Signal, kill};
use nix::unistd::{self, Pid};
use parking_lot::Mutex;
use tokio::net::{UnixListener, UnixStream};

use super::HOLD_FLAG;
use super::socket_path::with_short_path;
use crate::error::Result;
use crate::holder::connection::Stream;
use crate::process::helper::{Executable, KeeperProcess, spawn_error};
use crate::runtime::Pool;

/// The holder's executable, which can be started even after its folder has been deleted.
#[derive(Clone)]
pub struct Program(Arc<Executable>);

impl Program {
    /// Each file stays open for as long as the process lasts, as the keeper's does.
    pub fn open(path: &Path) -> Self {
        static ALL: Mutex<BTreeMap<PathBuf, Program>> = Mutex::new(BTreeMap::new());
        let new = || Self(Arc::new(Executable::new(path)));
        let program = ALL.lock().entry(path.to_owned()).or_insert_with(new).clone();
        program.0.hold_open();
        program
    }

    /// Cancel-safe: the holder then finds its connection closed.
    pub async fn spawn(&self) -> Result<(Stream, Peer)> {
        let spawned = async {
            let (process, socket) = KeeperProcess::spawn(self.0.clone(), &[HOLD_FLAG]).await?;
            io::Result::Ok((
                Box::pin(UnixStream::from_std(socket)?) as Stream,
                Peer::Child(process),
            ))
        };
        spawned.await.map_err(|cause| spawn_error("holder", self.0.path(), &cause))
    }
}

/// The process at the other end. It may be signalled only while the connection is open, since
/// that is what shows the pid to be still the holder's.
pub enum Peer {
    Child(KeeperProcess),
    /// As the system names it. It does not, for one in another pid namespace.
    Connected(Option<Pid>),
}

impl Peer {
    /// The holder and its keeper are running, and need their file no more.
    pub fn note_started(&mut self) {
        if let Self::Child(process) = self {
            process.delete_copy();
        }
    }

    /// Has no effect on one that is not suspended.
    pub fn resume(&mut self) {
        self.signal(Signal::SIGCONT);
    }

    pub fn kill(&mut self) {
        self.signal(Signal::SIGKILL);
    }

    fn signal(&mut self, signal: Signal) {
        match self {
            Self::Child(process) => process.signal(signal),
            Self::Connected(pid) => {
                if let Some(pid) = *pid {
                    _ = kill(pid, signal);
                }
            }
        }
    }
}

pub async fn connect(address: PathBuf, disk: &Pool) -> io::Result<(Stream, Peer)> {
    let connect = move || Ok(with_short_path(&address, |path| net::UnixStream::connect(path)));
    let socket = disk.run(connect).await.map_err(io::Error::other)??;
    socket.set_nonblocking(true)?;
    let socket = UnixStream::from_std(socket)?;
    let pid = peer_of_same_user(&socket)?;
    Ok((Box::pin(socket), Peer::Connected(pid)))
}

fn peer_of_same_user(socket: &UnixStream) -> io::Result<Option<Pid>> {
    let peer = socket.peer_cred()?;
    // SAFETY: this takes nothing, and cannot fail.
    if peer.uid() != unsafe { libc::geteuid() } {
        return Err(io::Error::new(ErrorKind::PermissionDenied, "it belongs to another user"));
    }
    Ok(peer.pid().filter(|&pid| pid > 0).map(Pid::from_raw))
}

/// Leaves the host's session, folder and descriptors. To be called before anything is opened.
pub fn leave_host() -> io::Result<()> {
    taskwarden_keeper::close_inherited_descriptors();
    unistd::setsid()?;
    Ok(unistd::chdir("/")?)
}

/// Nothing ties a process to its parent once it has left the session.
pub fn check_independence() -> Result<()> {
    Ok(())
}

/// The connection to the host that started this holder.
pub fn first_connection() -> io::Result<Stream> {
    let socket = net::UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    // Otherwise the connection would stay open after it has been dropped.
    unistd::dup2_stdin(fs::File::open("/dev/null")?)?;
    socket.set_nonblocking(true)?;
    Ok(Box::pin(UnixStream::from_std(socket)?))
}

/// A holder is its own keeper, so that it needs no other file of the package.
pub fn own_executable() -> PathBuf {
    let named = std::env::current_exe().ok().filter(|path| path.exists());
    named.unwrap_or_else(|| "/proc/self/exe".into())
}

pub fn keeper_main() -> ExitCode {
    taskwarden_keeper::main()
}

/// Dropping it deletes the socket.
pub struct Listener {
    socket: UnixListener,
    address: PathBuf,
}

impl Listener {
    pub fn bind(address: PathBuf) -> io::Result<Self> {
        Ok(Self { socket: bind(&address)?, address })
    }

    /// Binds again, if somebody has deleted the socket.
    pub fn restore(&mut self) -> io::Result<()> {
        if !self.address.exists() {
            self.socket = bind(&self.address)?;
        }
        Ok(())
    }

    /// Cancel-safe.
    pub async fn accept(&mut self) -> io::Result<Stream> {
        loop {
            let (socket, _) = self.socket.accept().await?;
            if peer_of_same_user(&socket).is_ok() {
                return Ok(Box::pin(socket));
            }
        }
    }
}

fn bind(address: &Path) -> io::Result<UnixListener> {
    let socket = with_short_path(address, |path| UnixListener::bind(path))?;
    fs::set_permissions(address, Permissions::from_mode(0o600))?;
    Ok(socket)
}

impl Drop for Listener {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.address);
    }
}
