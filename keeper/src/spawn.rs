//! Starts the command.
//!
//! The keeper has one thread, so its child may allocate between the fork and the exec. On Linux
//! the two share their memory meanwhile, so whatever must be freed is allocated beforehand.

use std::ffi::{CString, c_char};
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd};
use std::{iter, process, ptr};

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, fcntl};
use nix::libc;
use nix::sys::signal::SigSet;
use nix::sys::wait::waitpid;
use nix::unistd::{self, AccessFlags, Pid};

use crate::host::{Host, Stdio};
use crate::system::{self, Session};
use crate::wire::{self, Decoder, Failure, Launch, Notice, Step};

/// Forks and executes the command. Gives its pid, and the session that it is in unless it leads
/// its own. On failure, no child is left.
pub fn spawn(
    launch: Launch,
    stdio: &Stdio,
    has_subreaper: bool,
    host: &Host,
) -> Result<(Pid, Option<Session>), Failure> {
    let plan = Plan::new(launch).map_err(at(Step::Program))?;
    // The exec closes this pipe, so an end without data means success.
    let (mut failure_reader, failure_writer) =
        io::pipe().map_err(|error| Failure::new(Step::Descriptors, system::errno(&error)))?;
    let mut failure_writer = File::from(OwnedFd::from(failure_writer));
    let mut channel = Vec::new();
    if let Some([script, reply]) = &stdio.channel {
        failure_writer = above_channel(&failure_writer)?.into();
        channel = vec![above_channel(script)?, above_channel(reply)?];
    }

    let run = |leads: Leads| {
        let failure = plan.become_command(leads, &stdio.standard, &channel, || {
            host.send(&Notice::Forked { pid: process::id(), has_subreaper });
        });
        let _ = (&failure_writer).write_all(&wire::encode(&failure).unwrap_or_default());
    };
    // Without a subreaper the command's session is what ties its orphans to it.
    let terminal = (plan.terminal && has_subreaper).then(|| stdio.standard[0].as_fd());
    let (session, pid) = match terminal.and_then(|it| Session::start(it, &mut || run(Leads::Group)))
    {
        Some((session, pid)) => (Some(session), pid),
        None => (None, system::fork_to_exec(&mut || run(Leads::Session)).map_err(at(Step::Fork))?),
    };
    drop(failure_writer);

    let mut frame = Vec::new();
    let _ = failure_reader.read_to_end(&mut frame);
    let mut decoder = Decoder::default();
    decoder.feed(&frame);
    if let Ok(Some(failure)) = decoder.pop() {
        let _ = waitpid(pid, None);
        return Err(failure);
    }
    if session.as_ref().is_some_and(|session| !session.has_executed(pid)) {
        return Err(Failure::new(Step::Fork, Errno::EINTR));
    }
    Ok((pid, session))
}

/// What the command creates for itself.
#[derive(Clone, Copy)]
enum Leads {
    Session,
    /// The foreground group of a [`Session`].
    Group,
}

/// A copy that the child cannot overwrite while it puts the channel in its place.
fn above_channel(descriptor: impl AsFd) -> Result<OwnedFd, Failure> {
    let copy = fcntl(descriptor, FcntlArg::F_DUPFD_CLOEXEC(wire::CHANNEL[1] + 1));
    // SAFETY: the system has just opened this descriptor for us alone.
    copy.map(|number| unsafe { OwnedFd::from_raw_fd(number) }).map_err(at(Step::Descriptors))
}

/// A launch, converted ahead of the fork into the form that the system calls take.
struct Plan {
    programs: Vec<(Strings, Strings)>,
    env: Strings,
    cwd: CString,
    terminal: bool,
}

impl Plan {
    fn new(launch: Launch) -> Result<Self, Errno> {
        let programs = launch
            .programs
            .into_iter()
            .map(|program| Ok((Strings::new(program.paths)?, Strings::new(program.argv)?)));
        Ok(Self {
            programs: programs.collect::<Result<_, Errno>>()?,
            env: Strings::new(launch.env)?,
            cwd: CString::new(launch.cwd).map_err(|_| Errno::EINVAL)?,
            terminal: launch.terminal,
        })
    }

    /// Runs in the child, and returns only if it fails.
    fn become_command(
        &self,
        leads: Leads,
        standard: &[OwnedFd; 3],
        channel: &[OwnedFd],
        announce: impl FnOnce(),
    ) -> Failure {
        // The group exists by the time that the host is told its id.
        let _ = match leads {
            Leads::Session => unistd::setsid().map(drop),
            Leads::Group => unistd::setpgid(Pid::this(), Pid::this()),
        };
        announce();
        #[cfg(target_os = "linux")]
        system::yield_memory_to_host();
        self.set_up(leads, standard, channel).err().unwrap_or_else(|| self.exec())
    }

    fn set_up(
        &self,
        leads: Leads,
        [input, output, errors]: &[OwnedFd; 3],
        channel: &[OwnedFd],
    ) -> Result<(), Failure> {
        // These replace the keeper's socket, the only descriptor that an exec would not close.
        unistd::dup2_stdin(input)
            .and_then(|()| unistd::dup2_stdout(output))
            .and_then(|()| unistd::dup2_stderr(errors))
            .map_err(at(Step::Descriptors))?;
        for (end, number) in channel.iter().zip(wire::CHANNEL) {
            // SAFETY: whatever had this number is not used again before the exec.
            Errno::result(unsafe { libc::dup2(end.as_raw_fd(), number) })
                .map_err(at(Step::Descriptors))?;
        }
        if self.terminal {
            match leads {
                Leads::Session => {
                    // SAFETY: this request takes an integer, and touches no memory.
                    Errno::result(unsafe { libc::ioctl(0, libc::TIOCSCTTY as _, 0) }).map(drop)
                }
                Leads::Group => unistd::tcsetpgrp(input, Pid::this()),
            }
            .map_err(at(Step::Terminal))?;
        }
        unistd::chdir(self.cwd.as_c_str()).map_err(at(Step::Cwd))?;
        SigSet::empty().thread_set_mask().map_err(at(Step::Fork))
    }

    /// Searches as `execvp` does, except that a file in no known format is not given to a shell.
    fn exec(&self) -> Failure {
        let mut failure = Failure::new(Step::Program, Errno::ENOENT);
        for (paths, argv) in &self.programs {
            let is_search = paths.strings.len() > 1;
            for path in &paths.strings {
                if let Err(errno) = unistd::access(path.as_c_str(), AccessFlags::F_OK) {
                    if !is_search {
                        failure = Failure::new(Step::Program, errno);
                    }
                    continue;
                }
                // SAFETY: both arrays end in null, and point into strings that `self` owns.
                unsafe {
                    libc::execve(path.as_ptr(), argv.pointers.as_ptr(), self.env.pointers.as_ptr())
                };
                failure = match Errno::last() {
                    Errno::ENOENT => Failure::new(Step::Interpreter, Errno::ENOENT),
                    Errno::EACCES => Failure::new(Step::Program, Errno::EACCES),
                    errno => return Failure::new(Step::Program, errno),
                };
            }
        }
        failure
    }
}

/// Strings in the form that `execve` takes.
struct Strings {
    strings: Vec<CString>,
    pointers: Vec<*const c_char>,
}

impl Strings {
    fn new(strings: Vec<String>) -> Result<Self, Errno> {
        let strings: Result<Vec<_>, _> = strings.into_iter().map(CString::new).collect();
        let strings = strings.map_err(|_| Errno::EINVAL)?;
        let pointers = strings.iter().map(|string| string.as_ptr()).chain(iter::once(ptr::null()));
        Ok(Self { pointers: pointers.collect(), strings })
    }
}

fn at(step: Step) -> impl Fn(Errno) -> Failure {
    move |errno| Failure::new(step, errno)
}
