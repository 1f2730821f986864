//! A keeper process, and the host's end of its socket.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, IoSlice};
use std::os::fd::{AsRawFd, RawFd};
use std::path::Path;
use std::process::Child;
use std::time::Duration;

use nix::errno::Errno;
use nix::libc;
use nix::sys::signal::{Signal, kill};
use nix::sys::socket::{self, ControlMessage, MsgFlags, Shutdown};
use nix::unistd::Pid;
use taskwarden_keeper::wire::{self, Decoder, Event, Request, VERSION};
use tokio::io::Interest;
use tokio::net::UnixStream;
use tokio::time::{sleep, timeout};

use super::chores;
use super::executable::{self, Spawned};
use crate::error::{Code, Error, Result};

const GREETING_PATIENCE: Duration = Duration::from_secs(10);

/// Dropping this closes the socket. The keeper then stops its tree and exits, and is reaped.
pub struct Keeper {
    socket: UnixStream,
    decoder: Decoder,
    outbox: VecDeque<u8>,
    /// To be sent with the first byte of the outbox.
    descriptors: Vec<RawFd>,
    is_hanging_up: bool,
    process: Unreaped,
}

impl Keeper {
    pub async fn spawn(path: &Path) -> Result<Self> {
        let owned = path.to_owned();
        let spawned = chores::run(move || executable::spawn(&owned)).await.flatten();
        let Spawned { child, socket, copy } = spawned.map_err(|error| unstartable(path, &error))?;
        let process = Unreaped(Some(child));
        let mut keeper = Self {
            socket: UnixStream::from_std(socket).map_err(|error| unstartable(path, &error))?,
            decoder: Decoder::default(),
            outbox: VecDeque::new(),
            descriptors: Vec::new(),
            is_hanging_up: false,
            process,
        };

        let greeting = timeout(GREETING_PATIENCE, keeper.next()).await;
        if let Some(copy) = copy {
            drop(chores::run(|| drop(copy)));
        }
        let fault = match greeting {
            Ok(Some(Event::Ready { version })) if version == VERSION => return Ok(keeper),
            Ok(Some(Event::Ready { version })) => format!("has version {version}, not {VERSION}"),
            Ok(_) => "ended at once, or is another program".into(),
            Err(_) => "does not answer".into(),
        };
        keeper.signal(Signal::SIGKILL);
        let message = format!("The keeper {path:?} {fault}. Install taskwarden again.");
        Err(Error::new(Code::NativeUnavailable, message))
    }

    /// `None` once it has exited. Until then it is our unreaped child, and the pid is its alone.
    pub fn pid(&mut self) -> Option<u32> {
        self.process.pid()
    }

    pub fn signal(&mut self, signal: Signal) {
        self.process.signal(signal);
    }

    /// Sends at once if the socket has room, and otherwise during `next`.
    pub fn send(&mut self, request: &Request) {
        if let (false, Ok(frame)) = (self.is_hanging_up, wire::encode(request)) {
            self.outbox.extend(frame);
            let _ = self.flush();
        }
    }

    /// The outbox is empty, and the descriptors stay open until the keeper answers or is dropped.
    pub fn send_launch(&mut self, frame: &[u8], descriptors: [RawFd; 3]) -> io::Result<()> {
        self.outbox = frame.to_vec().into();
        self.descriptors = descriptors.to_vec();
        self.flush()
    }

    /// Tells the keeper that the host has gone, and goes on listening.
    pub fn hang_up(&mut self) {
        self.is_hanging_up = true;
        let _ = self.flush();
    }

    pub fn has_hung_up(&self) -> bool {
        self.is_hanging_up
    }

    /// Whether it could be given another task, as far as the socket is concerned.
    pub fn is_in_step(&self) -> bool {
        self.outbox.is_empty() && !self.is_hanging_up
    }

    /// `None` if the keeper has gone or makes no sense. Cancel-safe.
    pub async fn next(&mut self) -> Option<Event> {
        loop {
            if let Some(event) = self.decoder.pop().ok()? {
                return Some(event);
            }
            tokio::select! {
                readable = self.socket.readable() => {
                    readable.ok()?;
                    self.receive().ok()?;
                }
                writable = self.socket.writable(), if !self.outbox.is_empty() => {
                    writable.ok()?;
                    // If the keeper has gone, its last words are still to be read.
                    let _ = self.flush();
                }
            }
        }
    }

    fn receive(&mut self) -> io::Result<()> {
        let mut bytes = [0; 4096];
        match self.socket.try_read(&mut bytes) {
            Ok(0) => return Err(ErrorKind::UnexpectedEof.into()),
            Ok(count) => self.decoder.feed(&bytes[..count]),
            Err(error) if error.kind() == ErrorKind::WouldBlock => {}
            Err(error) => return Err(error),
        }
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        while !self.outbox.is_empty() {
            match self.socket.try_io(Interest::WRITABLE, || self.write()) {
                Ok(count) => drop(self.outbox.drain(..count)),
                Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(()),
                Err(error) => {
                    // Half a frame may have gone out, so nothing more can follow it.
                    self.outbox.clear();
                    self.hang_up();
                    return Err(error);
                }
            }
            self.descriptors.clear();
        }
        self.outbox.shrink_to_fit();
        if self.is_hanging_up {
            socket::shutdown(self.socket.as_raw_fd(), Shutdown::Write)?;
        }
        Ok(())
    }

    fn write(&self) -> io::Result<usize> {
        let rights = [ControlMessage::ScmRights(&self.descriptors)];
        let control = if self.descriptors.is_empty() { &[][..] } else { &rights };
        let (socket, bytes) = (self.socket.as_raw_fd(), [IoSlice::new(self.outbox.as_slices().0)]);
        let flags = MsgFlags::from_bits_retain(libc::MSG_NOSIGNAL);
        Ok(socket::sendmsg::<()>(socket, &bytes, control, flags, None)?)
    }
}

/// A shortage is the launch's failure, and may pass. Anything else is the installation's.
fn unstartable(path: &Path, error: &io::Error) -> Error {
    let code = match error.raw_os_error().map(Errno::from_raw) {
        Some(Errno::EMFILE | Errno::ENFILE | Errno::EAGAIN | Errno::ENOMEM | Errno::ENOSPC) => {
            Code::SpawnFailed
        }
        _ => Code::NativeUnavailable,
    };
    Error::io(code, format_args!("Cannot start the keeper {path:?}"), error)
}

/// A child that leaves no zombie. SIGCHLD belongs to the host, so its exit is polled for.
struct Unreaped(Option<Child>);

impl Unreaped {
    fn pid(&mut self) -> Option<u32> {
        // An error means that something else in the host has reaped it.
        self.0.take_if(|child| !matches!(child.try_wait(), Ok(None)));
        self.0.as_ref().map(Child::id)
    }

    fn signal(&mut self, signal: Signal) {
        if let Some(pid) = self.pid() {
            let _ = kill(Pid::from_raw(pid as i32), signal);
        }
    }
}

impl Drop for Unreaped {
    fn drop(&mut self) {
        // A suspended keeper would never notice that its socket has closed.
        self.signal(Signal::SIGCONT);
        if let (Some(mut child), Ok(runtime)) =
            (self.0.take(), tokio::runtime::Handle::try_current())
        {
            runtime.spawn(async move {
                let mut pause = Duration::from_millis(1);
                while matches!(child.try_wait(), Ok(None)) {
                    sleep(pause).await;
                    pause = (pause * 2).min(Duration::from_secs(1));
                }
            });
        }
    }
}
