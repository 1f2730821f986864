//! Hands a command to a keeper.

use std::io::{self, ErrorKind};
use std::os::fd::AsRawFd;

use nix::sys::signal::Signal;
use taskwarden_keeper::wire::{self, Event, Failure, Request, Step};

use super::keeper::Keeper;
use super::program::{self, Subject};
use super::rescue::Trail;
use super::spares::{self, Origin};
use super::stdio::Stdio;
use super::tree::KeptTree;
use super::watchdog::Watchdog;
use crate::error::{Code, Error, Result};
use crate::process::backend::Started;
use crate::process::{Containment, Launch};

pub async fn start(launch: Launch) -> Result<Started<KeptTree>> {
    let subject = Subject::of(&launch);
    let frame = wire::encode(&Request::Launch(program::request(&launch)))
        .map_err(|errno| subject.error(Failure::new(Step::Program, errno)))?;
    let mut origin = Origin::current(&launch.keeper);

    loop {
        let spare = match &origin {
            Some(origin) => spares::take(origin).await,
            None => None,
        };
        let is_spare = spare.is_some();
        let mut keeper = match spare {
            Some(keeper) => keeper,
            None => Keeper::spawn(&launch.keeper).await?,
        };
        if !is_spare {
            // If the host has changed meanwhile, there is no telling what the keeper inherited.
            origin.take_if(|origin| Origin::current(&launch.keeper).as_ref() != Some(origin));
        }
        let step = if launch.terminal.is_some() { Step::Terminal } else { Step::Descriptors };
        let stdio = Stdio::open(&launch).map_err(|error| subject.io_error(step, &error))?;

        let descriptors = stdio.theirs.each_ref().map(AsRawFd::as_raw_fd);
        let answer = match keeper.send_launch(&frame, descriptors) {
            Ok(()) => await_start(&mut keeper).await,
            Err(error) if is_disconnection(&error) => Answer::NeverForked,
            Err(error) => return Err(subject.io_error(Step::Descriptors, &error)),
        };
        match answer {
            Answer::Started { trail, containment } => {
                let Stdio { outputs, input, terminal, .. } = stdio;
                let pid = trail.leader;
                let origin = origin.filter(|_| containment == Containment::Tree);
                let tree = KeptTree::new(keeper, origin, trail, terminal);
                return Ok(Started { pid, containment, tree, outputs, input });
            }
            Answer::Failed(failure) => return Err(subject.error(failure)),
            Answer::NeverForked if is_spare => {}
            Answer::NeverForked => {
                let message = "The keeper was killed or suspended before it started the command";
                return Err(Error::new(Code::SpawnFailed, message));
            }
        }
    }
}

fn is_disconnection(error: &io::Error) -> bool {
    use ErrorKind::{BrokenPipe, ConnectionReset, NotConnected};
    matches!(error.kind(), BrokenPipe | ConnectionReset | NotConnected)
}

enum Answer {
    Started {
        trail: Trail,
        containment: Containment,
    },
    Failed(Failure),
    /// The keeper is dead, and the command has not run.
    NeverForked,
}

async fn await_start(keeper: &mut Keeper) -> Answer {
    let mut watchdog = Watchdog::default();
    watchdog.expect_answer();
    let mut forked = None;
    let mut is_killed = false;
    let identity = loop {
        let event = tokio::select! {
            biased;
            event = keeper.next() => event,
            () = watchdog.tick() => {
                if !watchdog.is_unresponsive(keeper) {
                    continue;
                }
                if forked.is_some() || is_killed {
                    break None;
                }
                // Only the socket's end shows that no child is about to announce itself.
                keeper.signal(Signal::SIGKILL);
                is_killed = true;
                watchdog = Watchdog::default();
                watchdog.expect_answer();
                continue;
            }
        };
        match event {
            Some(Event::Forked { pid, airtight }) => forked = Some((pid, airtight)),
            Some(Event::Failed(failure)) => return Answer::Failed(failure),
            Some(Event::Started { identity }) => break identity,
            Some(_) | None => break None,
        }
    };
    // If the keeper has failed since the fork, the command may be running: the tree deals with it.
    let Some((pid, airtight)) = forked else { return Answer::NeverForked };
    let containment = if airtight { Containment::Tree } else { Containment::Group };
    Answer::Started { trail: Trail::new(pid, identity), containment }
}
