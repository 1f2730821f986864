//! Requests that start a task. Everything that can refuse one comes before the first side effect.

use std::sync::Arc;

use encoding_rs::Encoding;
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::router::{Routes, WithBytes};
use super::shell::{self, InShell};
use crate::error::{Code, Error, Result};
use crate::holder::Start;
use crate::output::{self, Page, ReadOptions, Redact, Secrets, TerminalSize};
use crate::process::{self, Command, Launch, Report, Streams};
use crate::runtime::Clock;
use crate::store::log::{Log, LogOptions};
use crate::store::{Record, Supervision, on_disk};
use crate::supervisor::coordinator::Coordinator;
use crate::supervisor::handles::HandleId;
use crate::supervisor::notice::{Payload, TaskSnapshot, Ticket};
use crate::supervisor::options::{AdoptOptions, SpawnOptions, Stdin, TaskOptions};
use crate::supervisor::runner::{Context, HostedRunner, ProcessRunner, Runner};
use crate::supervisor::table::{AdoptedBy, Entry, Origin, Run, Table};
use crate::supervisor::tickets::Reply;
use crate::supervisor::waits::{Condition, Waited};
use crate::task::{
    Core, Details, Event, ForegroundRelease, Info, Input, Key, Millis, Policy, Stop, Work,
};

const PROCESS_KIND: &str = "process";
const HOLDER_PREFIX: &str = "holder";
const PROCESS_PREFIX: &str = "bash";

pub fn routes(routes: &mut impl Routes) {
    routes.deferred("spawn", spawn);
    routes.deferred("run", run);
    routes.deferred("adopt", adopt);
    routes.immediate("register", register);
}

/// What JavaScript holds for a new task.
#[derive(Clone, Copy, Deserialize, TS)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Hooks {
    /// The caller's signal had fired before the call.
    is_aborted: bool,
    /// The task has an `onOutput`.
    wants_output: bool,
}

#[derive(Deserialize, TS)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[ts(optional_fields)]
struct Spawn {
    command: Command,
    options: SpawnOptions,
    hooks: Hooks,
    /// `process.execPath`
    exec_path: String,
    has_wrap: bool,
    in_shell: Option<InShell>,
    child: Option<ChildLaunch>,
}

/// For `spawnChild` and `exec`.
#[derive(Clone, Copy, Deserialize, TS)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct ChildLaunch {
    streams: HandleId,
    /// JavaScript takes the order `CloseInput`.
    closes_input: bool,
}

#[derive(Deserialize, TS)]
#[serde(deny_unknown_fields)]
struct RunCommand {
    spawn: Spawn,
    read: ReadOptions,
}

#[derive(Deserialize, TS)]
#[serde(deny_unknown_fields)]
struct Adopt {
    pid: u32,
    options: AdoptOptions,
    hooks: Hooks,
}

#[derive(Deserialize, TS)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Register {
    id_prefix: String,
    kind: String,
    options: TaskOptions,
    hooks: Hooks,
}

#[derive(Serialize, TS)]
#[serde(rename_all = "camelCase")]
struct Admitted {
    key: Key,
    task_id: String,
    has_secrets: bool,
}

/// The page's text is the payload.
#[derive(Serialize, TS)]
struct RunResult {
    task: TaskSnapshot,
    release: ForegroundRelease,
    page: Page,
}

/// The bytes are the whole of the command's stdin.
fn spawn(
    it: &mut Coordinator,
    WithBytes(request, input): WithBytes<Spawn>,
    reply: Reply<TaskSnapshot>,
) -> Result<Admitted> {
    let admitted = start_command(it, request, input, reply.ticket())?;
    it.wait_until(reply, [admitted.key], Condition::Published, resolve_started);
    Ok(admitted)
}

fn run(
    it: &mut Coordinator,
    WithBytes(RunCommand { spawn, read }, input): WithBytes<RunCommand>,
    reply: Reply<RunResult>,
) -> Result<Admitted> {
    let admitted = start_command(it, spawn, input, reply.ticket())?;
    let log = it.table().get(admitted.key).map(Entry::reader).ok_or_else(dropped)?;
    it.wait_until(reply, [admitted.key], Condition::Released, move |it, reply, waited| {
        let task = match started(waited) {
            Ok(task) => task,
            Err(error) => return it.reject(reply, error),
        };
        let page = on_disk(async move { log.read(read).await });
        it.start_job(reply, page, |it, reply, mut page| {
            let text = Payload::Text(std::mem::take(&mut page.text));
            let release = task.release.unwrap_or(ForegroundRelease::Terminal);
            it.resolve_with(reply, RunResult { task, release, page }, Some(text));
        });
    });
    Ok(admitted)
}

/// `None` when the call has been adopted before, and the reply is that task instead.
fn adopt(
    it: &mut Coordinator,
    Adopt { pid, options, hooks }: Adopt,
    reply: Reply<TaskSnapshot>,
) -> Result<Option<Admitted>> {
    refuse_if_closed(it)?;
    let AdoptOptions { task: options, call_id } = options;
    let call = call_id.filter(|call| !call.is_empty());
    let parent_id = options.parent_id.as_deref().unwrap_or_default();
    if let Some(earlier) = call.as_deref().and_then(|call| adopted_for(it.table(), parent_id, call))
    {
        it.wait_until(reply, [earlier], Condition::Published, resolve_started);
        return Ok(None);
    }
    let parent = it.table().find(parent_id).filter(|parent| parent.tree().is_some());
    let parent = parent.map(Entry::key).ok_or_else(|| {
        let why = format!("Cannot adopt process {pid}: the task {parent_id:?} has no processes");
        Error::new(Code::NotOwned, why)
    })?;

    let policy = options.policy(Work::Native, it.options());
    let task = NewTask {
        details: process_details("", pid),
        adopted_by: Some(AdoptedBy { parent, call }),
        ..NewTask::new(PROCESS_KIND, PROCESS_PREFIX, &options, policy, hooks)
    };
    let stop = task.stop_at_start(it.table());
    let admitted = admit(it, task, |context, it, _| {
        let runner = ProcessRunner::new(context, false);
        match it.table().get(parent).and_then(Entry::tree) {
            Some(parent) => runner.adopt(parent, pid),
            None => runner,
        }
    })?;
    it.wait_until(reply, [admitted.key], Condition::Published, resolve_started);
    if let Some(stop) = stop {
        it.step(admitted.key, Event::stop(stop));
    }
    Ok(Some(admitted))
}

fn register(it: &mut Coordinator, request: Register) -> Result<Admitted> {
    let Register { id_prefix, kind, options, hooks } = request;
    let work = if kind == PROCESS_KIND { Work::HostedProcess } else { Work::Hosted };
    let policy = options.policy(work, it.options());
    let task = NewTask {
        encoding: (work == Work::Hosted).then_some(encoding_rs::UTF_8),
        ..NewTask::new(&kind, &id_prefix, &options, policy, hooks)
    };
    let stop = task.stop_at_start(it.table());
    let admitted = admit(it, task, |context, _, _| HostedRunner::new(context.key))?;
    it.step(admitted.key, Input::Started);
    if let Some(stop) = stop {
        it.step(admitted.key, Event::stop(stop));
    }
    Ok(admitted)
}

fn start_command(
    it: &mut Coordinator,
    request: Spawn,
    input: Option<Vec<u8>>,
    ticket: Ticket,
) -> Result<Admitted> {
    let streams = request.child.and_then(|child| it.close_handle(child.streams));
    let secrets = secrets_for(it, &request.options.task)?;
    launch_command(it, request, streams, input, ticket).map_err(|error| error.redacted(&secrets))
}

fn launch_command(
    it: &mut Coordinator,
    request: Spawn,
    streams: Option<Streams>,
    input: Option<Vec<u8>>,
    ticket: Ticket,
) -> Result<Admitted> {
    let Spawn { command, options, hooks, exec_path, has_wrap, in_shell, child } = request;
    let (mut policy, terminal) = (options.policy(it.options()), options.terminal());
    if let Some((child, streams)) = child.zip(streams.as_ref()) {
        // The supervisor's deadline is for an agent's commands, and would end its servers.
        let of_pool = it.options().limits.pool_timeout(options.task.pool.as_deref());
        policy.timeout = options.task.timeout_ms.or(of_pool).unwrap_or_default();
        policy.closes_input = child.closes_input && streams.has_input_pipe();
    }
    let outlive = options.outlive_host_ms.filter(|outlive| outlive.0 > 0.0);
    if outlive.is_some() && it.storage().store().is_none() {
        return Err(Error::invalid("outliveHostMs needs a supervisor with a stateDir"));
    }
    let mut launch = Launch {
        command,
        shell: options.shell,
        cwd: process::resolve_cwd(options.cwd.as_deref())?,
        host_env: it.host().env.clone(),
        inherit_env: options.inherit_env.unwrap_or(true),
        env: options.env.unwrap_or_default(),
        env_preset: options.env_preset,
        exec_path,
        pipe_stdin: input.is_some() || options.stdin == Some(Stdin::Pipe),
        merge_stderr: options.merge_stderr.unwrap_or(false),
        terminal,
        grace: policy.grace,
        keeper: it.options().keeper_path.clone().unwrap_or_default(),
        channel: None,
        streams: streams.map(Arc::new),
    };
    launch.validate()?;
    let shell_command = in_shell.map(|shell| shell.begin(it, &mut launch)).transpose()?;
    let wrap = has_wrap.then(|| shell::hook(it, ticket));
    let command = launch.command.to_string();
    let mut details = process_details(&command, 0);
    details.set("cwd", launch.cwd.to_string_lossy());
    if let Some(outlive) = &outlive {
        details.set("outliveHostMs", outlive);
    }
    let task = NewTask {
        details,
        outlive,
        description: options.task.description.clone().unwrap_or(command),
        encoding: options.encoding.as_deref().map(output::encoding_for).transpose()?,
        terminal,
        is_child: child.is_some(),
        ..NewTask::new(PROCESS_KIND, PROCESS_PREFIX, &options.task, policy, hooks)
    };
    let stop = task.stop_at_start(it.table());
    let admitted = admit(it, task, |mut context, it, start| {
        if let Some(command) = &shell_command {
            context.mailbox = shell::reading_reply(context.mailbox, command.clone());
        }
        let takes_input = launch.takes_input();
        let launch = shell::final_launch(launch, shell_command, wrap);
        let runner = ProcessRunner::new(context, terminal.is_some());
        let in_holder = it.storage().holders().zip(start);
        if stop.is_none() { runner.launch(launch, takes_input, input, in_holder) } else { runner }
    })?;
    if let Some(stop) = stop {
        it.step(admitted.key, Event::stop(stop));
        // Nothing was launched, so nothing can have run.
        it.step(admitted.key, Input::Report(Report::Empty));
    }
    Ok(admitted)
}

/// What the three kinds of start have in common.
struct NewTask<'a> {
    kind: &'a str,
    id_prefix: &'a str,
    options: &'a TaskOptions,
    policy: Policy,
    hooks: Hooks,
    description: String,
    details: Details,
    encoding: Option<&'static Encoding>,
    terminal: Option<TerminalSize>,
    adopted_by: Option<AdoptedBy>,
    /// For a command that a holder is to run.
    outlive: Option<Millis>,
    /// Its end is news to the code that talks to it, and never a notification.
    is_child: bool,
}

impl<'a> NewTask<'a> {
    fn new(
        kind: &'a str,
        id_prefix: &'a str,
        options: &'a TaskOptions,
        policy: Policy,
        hooks: Hooks,
    ) -> Self {
        let description = options.description.clone().unwrap_or_default();
        let (details, encoding, terminal, adopted_by, outlive) = Default::default();
        Self {
            kind,
            id_prefix,
            options,
            policy,
            hooks,
            description,
            details,
            encoding,
            terminal,
            adopted_by,
            outlive,
            is_child: false,
        }
    }

    /// The stop that applies from the first moment: the caller's signal's, or an ancestor's.
    fn stop_at_start(&self, table: &Table) -> Option<Stop> {
        let inherited =
            || table.stops_above(self.options.parent_id.as_deref()?).next().map(Stop::inherited);
        (self.hooks.is_aborted && !self.policy.detached).then(Stop::aborted).or_else(inherited)
    }
}

fn admit<R: Runner + 'static>(
    it: &mut Coordinator,
    task: NewTask,
    make_runner: impl FnOnce(Context, &Coordinator, Option<Start>) -> R,
) -> Result<Admitted> {
    let NewTask { options, policy, encoding, terminal, .. } = task;
    let parent_id = options.parent_id.as_deref();
    refuse_if_closed(it)?;
    let secrets = secrets_for(it, options)?;
    let task_id = match &options.task_id {
        Some(given) => it.table().check_id(given, parent_id).map(|()| given.clone())?,
        None => it.random_id(task.id_prefix),
    };
    let metadata = options.metadata()?;
    let runtime = it.start_threads(Code::SpawnFailed)?;
    let permit = it.take_permit(policy.detached, options.pool.as_deref())?;

    let (cap, fallback_encoding) =
        (options.cap(policy.work, it.options()), process::fallback_encoding());
    let log_options =
        LogOptions { cap, encoding, fallback_encoding, terminal, secrets: secrets.clone() };
    let now = if policy.work == Work::Native { Clock::system() } else { it.host().clock };
    let info = Info {
        detached: policy.detached,
        timeout_ms: policy.deadline().or(options.timeout_ms.filter(|given| given.0 == 0.0)),
        parent_id: options.parent_id.clone(),
        pool: options.pool.clone(),
        metadata,
        terminal_notification_suppressed: task.is_child.then_some(true),
        details: task.details,
        ..Info::running(task_id.clone(), task.kind, task.description, Millis::whole(now.date))
    };
    let supervision = Supervision {
        owner: Some(it.storage().owner().into()),
        holder: task.outlive.map(|_| it.random_id(HOLDER_PREFIX)),
        allowed_tools: it.table().narrow_tools(options.allowed_tools.clone(), parent_id),
        ..Supervision::default()
    };
    let record = Record { info: info.redacted(&secrets), supervision };
    let (core, actions) = Core::start(policy, record, now);

    let (log, start) = match task.outlive.zip(it.storage().store().cloned()) {
        None => (Log::new(runtime.clone(), log_options), None),
        Some((outlive, store)) => {
            let (record, checkpoint) =
                (core.record().clone(), core.machine().checkpoint(now.awake));
            let listens = it.host().wants_output || task.hooks.wants_output;
            let start = Start { store, record, outlive, checkpoint, log_options, listens };
            (Log::unwritten(runtime.clone()), Some(start))
        }
    };
    let context = it.runner_context(runtime, log.clone());
    let (key, span) = (context.key, tracing::info_span!("task", id = task_id));
    let runner = span.in_scope(|| make_runner(context, it, start));
    let has_secrets = !secrets.is_empty();
    let run = Run {
        permit: Some(permit),
        replaces: it.table().key(&task_id),
        adopted_by: task.adopted_by,
        wants_output: task.hooks.wants_output,
        ..Run::new(core, Box::new(runner), span, secrets)
    };
    it.install(key, log, Origin::Own(Box::new(run)), actions);
    Ok(Admitted { key, task_id, has_secrets })
}

/// The secrets that a new task has. None may be in one of its names.
fn secrets_for(it: &mut Coordinator, options: &TaskOptions) -> Result<Secrets> {
    let TaskOptions { task_id, parent_id, pool, redact, .. } = options;
    let secrets = it.secrets_with(parent_id.as_deref(), redact.as_deref().unwrap_or_default())?;
    for (option, name) in [("taskId", task_id), ("parentId", parent_id), ("pool", pool)] {
        // A name that was redacted would name something else.
        if name.as_deref().is_some_and(|name| secrets.occur_in(name)) {
            return Err(Error::invalid(format!("{option} must not hold a value of redact")));
        }
    }
    Ok(secrets)
}

fn refuse_if_closed(it: &Coordinator) -> Result<()> {
    if it.is_closed() {
        return Err(Error::new(Code::Closed, "The supervisor is closed and starts no tasks"));
    }
    Ok(())
}

/// The child that was adopted from this parent for this tool call.
fn adopted_for(table: &Table, parent_id: &str, call: &str) -> Option<Key> {
    let parent = table.key(parent_id)?;
    let is_it = |by: &AdoptedBy| by.parent == parent && by.call.as_deref() == Some(call);
    let mut children = table.children(parent_id);
    children
        .find(|child| child.run().and_then(|run| run.adopted_by.as_ref()).is_some_and(is_it))
        .map(Entry::key)
}

fn process_details(command: &str, pid: u32) -> Details {
    let mut details = Details::default();
    details.set("command", command);
    details.set("pid", pid);
    details.set("exitCode", ());
    details
}

fn resolve_started(it: &mut Coordinator, reply: Reply<TaskSnapshot>, waited: Waited) {
    match started(waited) {
        Ok(task) => it.resolve(reply, task),
        Err(error) => it.reject(reply, error),
    }
}

/// The task that was waited for, or why it could not start.
fn started(waited: Waited) -> Result<TaskSnapshot> {
    let mut task = waited.into_task().ok_or_else(dropped)?;
    task.start_error.take().map_or(Ok(task), Err)
}

fn dropped() -> Error {
    Error::new(Code::Internal, "The task has been dropped")
}
