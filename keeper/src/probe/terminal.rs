//! What the command's side of its terminal says about reading.

use std::os::fd::{AsRawFd, BorrowedFd};

use nix::libc;
use nix::sys::termios::{self, LocalFlags};

#[derive(Clone, Copy)]
pub struct Terminal<'a> {
    pub descriptor: BorrowedFd<'a>,
    flags: LocalFlags,
}

impl<'a> Terminal<'a> {
    /// `None` once it has been hung up.
    pub fn new(descriptor: BorrowedFd<'a>) -> Option<Self> {
        Some(Self { descriptor, flags: termios::tcgetattr(descriptor).ok()?.local_flags })
    }

    pub fn reads_keys(&self) -> bool {
        !self.flags.contains(LocalFlags::ICANON)
    }

    pub fn has_unread_input(&self) -> bool {
        let mut count: libc::c_int = 0;
        // SAFETY: this request writes one integer, which outlives the call.
        unsafe { libc::ioctl(self.descriptor.as_raw_fd(), libc::FIONREAD, &raw mut count) };
        count > 0
    }

    /// Line editors turn the echo off too, but they leave line mode and echo by themselves.
    pub fn hides_input(&self) -> bool {
        self.flags.contains(LocalFlags::ICANON) && !self.flags.contains(LocalFlags::ECHO)
    }
}
