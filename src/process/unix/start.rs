//! Hands a command to a keeper.

use std::io::{self, ErrorKind};
use std::os::fd::AsRawFd;
use std::sync::Arc;

use nix::sys::signal::Signal;
use taskwarden_keeper::wire::{self, Failure, Notice, Request, Step};

use super::fallback_kill::FallbackKill;
use super::keeper::{Keeper, MAX_ATTEMPTS};
use super::liveness::LivenessCheck;
use super::program::{self, LaunchErrors};
use super::spares::Spares;
use super::stdio::Stdio;
use super::tree::KeeperTree;
use crate::error::{Code, Error, Result};
use crate::process::backend::Started;
use crate::process::command::Launch;
use crate::process::cwd;
use crate::process::report::Containment;
use crate::process::start_gate::StartGate;

pub async fn start(launch: Launch, gate: Arc<StartGate>) -> Result<Started<KeeperTree>> {
    let errors = LaunchErrors::of(&launch);
    let spares = Spares::of(&launch.keeper);
    let mut new_keepers = 0;
    let mut cwd_link = None;

    while new_keepers < MAX_ATTEMPTS {
        let mut keeper = match spares.take().await {
            Some(spare) => spare,
            None => {
                new_keepers += 1;
                spares.spawn().await?
            }
        };
        let mut request = program::request(&launch);
        request.cwd = cwd_link.clone().unwrap_or(request.cwd);
        let frame = wire::encode(&Request::Launch(request))
            .map_err(|errno| errors.error(Failure::new(Step::Program, errno)))?;
        let step = if launch.terminal.is_some() { Step::Terminal } else { Step::Descriptors };
        let stdio = Stdio::open(&launch).map_err(|error| errors.io_error(step, &error))?;

        let descriptors = stdio.theirs.iter().map(AsRawFd::as_raw_fd).collect();
        gate.pass()?;
        let outcome = match keeper.send_launch(frame, descriptors) {
            Ok(()) => await_start(&mut keeper).await,
            Err(error) if is_disconnection(&error) => StartOutcome::NeverForked,
            Err(error) => return Err(errors.io_error(Step::Descriptors, &error)),
        };
        match outcome {
            StartOutcome::Started { fallback_kill, containment } => {
                let Stdio { outputs, input, terminal, channel, .. } = stdio;
                let pid = fallback_kill.leader;
                // Only a subreaper knows for certain that nothing is left of its last command.
                let spares = Some(spares).filter(|_| containment == Containment::Tree);
                if let Some(spares) = &spares {
                    spares.replace_later();
                }
                let tree = KeeperTree::new(keeper, spares, fallback_kill, terminal);
                return Ok(Started { pid, containment, tree, outputs, input, channel });
            }
            // No path may lead to the host's own cwd, as after `sudo -u` in root's home.
            StartOutcome::Failed(Failure { step: Step::Cwd, .. })
                if cfg!(target_os = "linux")
                    && cwd_link.is_none()
                    && cwd::is_hosts(&launch.cwd) =>
            {
                cwd_link = Some(format!("/proc/{}/cwd", std::process::id()).into_bytes());
                gate.step_back();
            }
            StartOutcome::Failed(failure) => return Err(errors.error(failure)),
            StartOutcome::NeverForked => gate.step_back(),
        }
    }
    let message = "The keeper was killed or suspended before it started the command";
    Err(Error::new(Code::SpawnFailed, message))
}

fn is_disconnection(error: &io::Error) -> bool {
    use ErrorKind::{BrokenPipe, ConnectionReset, NotConnected};
    matches!(error.kind(), BrokenPipe | ConnectionReset | NotConnected)
}

enum StartOutcome {
    Started {
        fallback_kill: FallbackKill,
        containment: Containment,
    },
    Failed(Failure),
    /// The keeper has gone, and the command has not run.
    NeverForked,
}

async fn await_start(keeper: &mut Keeper) -> StartOutcome {
    let mut liveness = LivenessCheck::default();
    liveness.expect_answer();
    let mut forked = None;
    let mut is_killed = false;
    let identity = loop {
        let notice = tokio::select! {
            biased;
            notice = keeper.next() => notice,
            () = liveness.tick() => {
                if !liveness.is_unresponsive(keeper) {
                    continue;
                }
                if forked.is_some() || is_killed {
                    break None;
                }
                // Only the socket's end shows that no child is about to announce itself.
                keeper.process.signal(Signal::SIGKILL);
                is_killed = true;
                liveness = LivenessCheck::default();
                liveness.expect_answer();
                continue;
            }
        };
        match notice {
            Some(Notice::Forked { pid, has_subreaper }) => forked = Some((pid, has_subreaper)),
            Some(Notice::Failed(failure)) => return StartOutcome::Failed(failure),
            Some(Notice::Started { identity }) => break identity,
            Some(_) | None => break None,
        }
    };
    // If the keeper has failed since the fork, the command may be running: the tree deals with it.
    let Some((pid, has_subreaper)) = forked else { return StartOutcome::NeverForked };
    let containment = if has_subreaper { Containment::Tree } else { Containment::Group };
    StartOutcome::Started { fallback_kill: FallbackKill::new(pid, identity), containment }
}
