//! Requests about shells, and what a shell or a `wrap` hook adds to the start of a command.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::sync::oneshot;
use ts_rs::TS;

use super::router::Routes;
use crate::error::{Code, Error, Result};
use crate::output::Redact;
use crate::process::{Command, EnvPreset, Launch, Report, Wrap, Wrapped, resolve_cwd};
use crate::shell::{self, CommandEffect, Opened, ProfileStatus, Shell, ShellCommand};
use crate::supervisor::coordinator::{Coordinator, Link};
use crate::supervisor::handles::HandleId;
use crate::supervisor::notice::{Answer, Ticket};
use crate::supervisor::runner::{Mailbox, Message};
use crate::supervisor::tickets::Reply;
use crate::task::{Input, Millis};

const PROFILE_TIMEOUT: Duration = Duration::from_secs(10);

pub fn routes(routes: &mut impl Routes) {
    routes.deferred("openShell", open_shell);
    routes.immediate("forkShell", fork_shell);
    routes.immediate("dropShell", drop_shell);
    routes.immediate("shellCwd", shell_cwd);
    routes.immediate("shellEnv", shell_env);
    routes.immediate("shellEffect", shell_effect);
    routes.immediate("wrapped", wrapped);
}

#[derive(Deserialize, TS)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[ts(optional_fields)]
struct ShellOptions {
    shell: Option<String>,
    cwd: Option<PathBuf>,
    env: Option<Vec<(String, Option<String>)>>,
    inherit_env: Option<bool>,
    env_preset: Option<EnvPreset>,
    redact: Option<Vec<String>>,
    profile: Option<bool>,
    profile_timeout_ms: Option<Millis>,
}

#[derive(Deserialize, TS)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct OpenShell {
    options: ShellOptions,
    has_wrap: bool,
    is_for_model: bool,
}

#[derive(Serialize, TS)]
struct OpenedShell {
    id: HandleId,
    profile: ProfileStatus,
    name: String,
}

fn open_shell(it: &mut Coordinator, request: OpenShell, reply: Reply<OpenedShell>) -> Result<()> {
    let OpenShell { options, has_wrap, is_for_model } = request;
    let secrets = it.secrets_with(None, &options.redact.unwrap_or_default())?;
    let launch = Launch {
        command: Command::Shell(":".into()),
        shell: options.shell,
        cwd: resolve_cwd(options.cwd.as_deref())?,
        host_env: it.host().env.clone(),
        inherit_env: options.inherit_env.unwrap_or(true),
        env: options.env.unwrap_or_default(),
        env_preset: options.env_preset,
        exec_path: String::new(),
        pipe_stdin: false,
        merge_stderr: false,
        terminal: None,
        grace: Duration::ZERO,
        keeper: it.options().keeper_path.clone().unwrap_or_default(),
        channel: None,
        streams: None,
    };
    launch.validate().map_err(|error| error.redacted(&secrets))?;
    it.start_threads(Code::SpawnFailed)?;
    let limit = options.profile_timeout_ms.map_or(Some(PROFILE_TIMEOUT), Millis::limit);
    let timeout = options.profile.unwrap_or(false).then_some(limit.unwrap_or(Duration::MAX));
    let (closed, wrap) = (it.closed(), has_wrap.then(|| hook(it, reply.ticket())));
    let opening = async move {
        tokio::select! {
            biased;
            () = closed => Err(Error::new(Code::Closed, "The supervisor is closed and opens no shell")),
            opened = shell::open(launch, timeout, is_for_model, wrap) => match opened {
                Ok(opened) => Ok(Opened { warning: opened.warning.redacted(&secrets), ..opened }),
                Err(error) => Err(error.redacted(&secrets)),
            },
        }
    };
    it.start_job(reply, opening, |it, reply, Opened { shell, profile, warning }| {
        if let Some(warning) = warning {
            it.warn(warning, None);
        }
        let (name, id) = (shell.name().into(), it.open_handle(shell));
        it.resolve(reply, OpenedShell { id, profile, name });
    });
    Ok(())
}

fn fork_shell(it: &mut Coordinator, id: HandleId) -> Result<HandleId> {
    let copy = it.handle::<Shell>(id)?.fork();
    Ok(it.open_handle(copy))
}

/// JavaScript's object has been collected.
fn drop_shell(it: &mut Coordinator, id: HandleId) -> Result<()> {
    it.close_handle::<Shell>(id);
    Ok(())
}

fn shell_cwd(it: &mut Coordinator, id: HandleId) -> Result<String> {
    Ok(it.handle::<Shell>(id)?.cwd().to_string_lossy().into_owned())
}

fn shell_effect(it: &mut Coordinator, id: HandleId) -> Result<CommandEffect> {
    Ok(it.handle::<Shell>(id)?.last_effect())
}

fn shell_env(it: &mut Coordinator, id: HandleId) -> Result<Vec<(String, String)>> {
    Ok(it.handle::<Shell>(id)?.variables())
}

#[derive(Deserialize, TS)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
enum WrapOutcome {
    Returned(Wrapped),
    /// The message of what the hook threw.
    Threw(String),
}

#[derive(Deserialize, TS)]
#[serde(deny_unknown_fields)]
struct WrapAnswer {
    id: HandleId,
    outcome: WrapOutcome,
}

fn wrapped(it: &mut Coordinator, WrapAnswer { id, outcome }: WrapAnswer) -> Result<()> {
    let answer = match outcome {
        WrapOutcome::Returned(launch) => Ok(launch),
        WrapOutcome::Threw(message) => Err(wrap_failed(&message)),
    };
    // An answer that comes after its launch was stopped is dropped.
    if let Some(waiter) = it.close_handle::<WrapWaiter>(id) {
        let _ = waiter.send(answer);
    }
    Ok(())
}

fn wrap_failed(cause: &str) -> Error {
    Error::new(Code::SpawnFailed, format!("Nothing was run, because wrap failed: {cause}"))
}

/// Calls the `wrap` that JavaScript holds for this call.
pub fn hook(it: &Coordinator, ticket: Ticket) -> Wrap {
    let link = it.link();
    Arc::new(move |launch| {
        let link = link.clone();
        Box::pin(async move {
            let (waiter, answer): (WrapWaiter, _) = oneshot::channel();
            let gone = || wrap_failed("the supervisor has gone");
            let id = link.enter(|it| {
                let id = it.open_handle(waiter);
                it.ask_caller(Answer::Wrap { ticket, id, launch }, None);
                id
            });
            let _call = WrapCall(link, id.ok_or_else(gone)?);
            answer.await.map_err(|_| gone())?
        })
    })
}

type WrapWaiter = oneshot::Sender<Result<Wrapped>>;

/// Closes the handle of a call of `wrap`, since a hook need never answer.
struct WrapCall(Link, HandleId);

impl Drop for WrapCall {
    fn drop(&mut self) {
        self.0.enter(|it| it.close_handle::<WrapWaiter>(self.1));
    }
}

/// The launch to make: that of a shell's command if it is one, and then whatever `wrap` returns.
pub async fn final_launch(
    launch: Launch,
    command: Option<ShellCommand>,
    wrap: Option<Wrap>,
) -> Result<Launch> {
    let launch = match command {
        Some(command) => command.prepare(launch, wrap.clone()).await?,
        None => launch,
    };
    launch.wrapped(wrap).await
}

/// Reads the reply of a shell's command on its way to the coordinator, and so outside the lock.
pub fn reading_reply(mailbox: Mailbox, command: ShellCommand) -> Mailbox {
    Arc::new(move |message| match message {
        Message::Input(Input::Report(Report::ChannelOutput(reply))) => {
            if let Some(handover) = command.read(&reply.0) {
                mailbox(Message::Handover(Box::new(handover)));
            }
        }
        other => mailbox(other),
    })
}

/// The shell that a command is to run in.
#[derive(Deserialize, TS)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct InShell {
    id: HandleId,
    /// The caller gave a `cwd`. If not, Rust fills in the shell's, since a JavaScript string cannot
    /// hold a folder's name that is not UTF-8.
    has_own_cwd: bool,
}

impl InShell {
    pub fn begin(self, it: &Coordinator, launch: &mut Launch) -> Result<ShellCommand> {
        let shell = it.handle::<Shell>(self.id)?;
        shell.check(launch)?;
        let command = shell.begin();
        if !self.has_own_cwd {
            launch.cwd = command.cwd();
        }
        Ok(command)
    }
}
