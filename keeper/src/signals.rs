//! The keeper hears of its children, and is deaf to every other signal that can be blocked.

use std::io::{self, Read};
use std::os::fd::{AsFd, BorrowedFd, IntoRawFd};
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicI32, Ordering};

use nix::errno::Errno;
use nix::libc;
use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, sigaction};

use crate::system;

static BELL: AtomicI32 = AtomicI32::new(-1);

/// Becomes readable when a child has ended.
pub struct ChildSignal(UnixStream);

impl ChildSignal {
    pub fn install() -> io::Result<Self> {
        system::reset_signals();

        let (ear, bell) = UnixStream::pair()?;
        ear.set_nonblocking(true)?;
        bell.set_nonblocking(true)?;
        BELL.store(bell.into_raw_fd(), Ordering::Relaxed);
        let flags = SaFlags::SA_RESTART | SaFlags::SA_NOCLDSTOP;
        let action = SigAction::new(SigHandler::Handler(ring), flags, SigSet::empty());
        // SAFETY: the handler makes one async-signal-safe call, and restores errno.
        unsafe { sigaction(Signal::SIGCHLD, &action) }?;

        // Blocked rather than ignored: a command then has only its mask to clear.
        system::block_signals();
        SigSet::from(Signal::SIGCHLD).thread_unblock()?;
        Ok(Self(ear))
    }

    pub fn clear(&self) {
        let _ = (&self.0).read(&mut [0; 256]);
    }
}

impl AsFd for ChildSignal {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

extern "C" fn ring(_: libc::c_int) {
    let errno = Errno::last_raw();
    // SAFETY: the descriptor is never closed, and the buffer holds the one byte.
    unsafe { libc::write(BELL.load(Ordering::Relaxed), [0u8].as_ptr().cast(), 1) };
    Errno::set_raw(errno);
}
