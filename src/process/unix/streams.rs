//! Pipes between JavaScript and a program.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, IntoRawFd, OwnedFd};

use nix::fcntl::{FcntlArg, OFlag, fcntl};

use crate::process::streams::HostEnd;

pub type Descriptor = OwnedFd;

/// The program's end, and then the host's. Not a socket pair, on which `/dev/stderr` cannot be opened.
pub fn pipe(is_input: bool) -> io::Result<(OwnedFd, OwnedFd)> {
    let (reader, writer) = io::pipe()?;
    Ok(if is_input { (reader.into(), writer.into()) } else { (writer.into(), reader.into()) })
}

pub fn give_away(end: OwnedFd) -> HostEnd {
    HostEnd::Descriptor(end.into_raw_fd())
}

pub fn check_connected(_: &OwnedFd) -> io::Result<()> {
    Ok(())
}

pub fn null() -> io::Result<OwnedFd> {
    Ok(File::options().read(true).write(true).open("/dev/null")?.into())
}

pub fn inherit(number: usize) -> io::Result<OwnedFd> {
    let copy = match number {
        0 => io::stdin().as_fd().try_clone_to_owned(),
        1 => io::stdout().as_fd().try_clone_to_owned(),
        _ => io::stderr().as_fd().try_clone_to_owned(),
    }?;
    // Node leaves its pipes non-blocking, which programs do not expect. `child_process` does the same.
    let flags = OFlag::from_bits_retain(fcntl(&copy, FcntlArg::F_GETFL)?);
    fcntl(&copy, FcntlArg::F_SETFL(flags - OFlag::O_NONBLOCK))?;
    Ok(copy)
}
