//! How tasks begin. Everything that can refuse one comes before the first side effect.

use std::collections::HashMap;

use encoding_rs::Encoding;
use serde::Serialize;
use serde_json::value::RawValue;

use super::capture::{Batch, Capture, Terminal};
use super::entry::{Adopted, Entry, Origin, Run, Stage};
use super::options::{Pty, Stdin, TaskOptions};
use super::publish::Publication;
use super::waiters::Goal;
use super::{Adoption, Hosting, Registry, Spawning, Ticket};
use crate::error::{Code, Error, Result};
use crate::output::{self, TerminalSize};
use crate::process::{self, Launch, Report};
use crate::store::log::{Log, LogOptions};
use crate::store::{Record, Supervision};
use crate::task::{Event, Info, Key, Machine, Millis, Stop, Work, random_id};

const PROCESS: &str = "process";
const PROCESS_PREFIX: &str = "bash";

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Admitted {
    key: Key,
    task_id: String,
}

struct Applicant<'a> {
    work: Work,
    kind: &'a str,
    id_prefix: &'a str,
    encoding: Option<&'static Encoding>,
    terminal: Option<TerminalSize>,
}

const NATIVE: Applicant = Applicant {
    work: Work::Native,
    kind: PROCESS,
    id_prefix: PROCESS_PREFIX,
    encoding: None,
    terminal: None,
};

impl Registry {
    pub fn spawn(
        &mut self,
        ticket: Ticket,
        ask: Spawning,
        input: Option<Vec<u8>>,
    ) -> Result<Admitted> {
        let terminal = ask.pty.and_then(Pty::size);
        let launch = Launch {
            command: ask.command,
            shell: ask.shell,
            cwd: ask.cwd,
            host_env: self.host_env.clone(),
            inherit_env: ask.inherit_env.unwrap_or(true),
            env: ask.env,
            env_preset: ask.env_preset,
            exec_path: ask.exec_path,
            pipe_stdin: input.is_some() || ask.stdin == Some(Stdin::Pipe),
            merge_stderr: ask.merge_stderr.unwrap_or(false),
            terminal,
            grace: ask.task.policy(Work::Native, &self.options).grace,
            keeper: self.options.keeper_path.clone(),
        };
        launch.validate()?;
        let encoding = ask.encoding.as_deref().map(output::encoding_for).transpose()?;
        let command = launch.command.to_string();
        let mut options = ask.task;
        options.description.get_or_insert_with(|| command.clone());

        let admitted = self.admit(Applicant { encoding, terminal, ..NATIVE }, &options)?;
        let key = admitted.key;
        self.describe_process(key, &command, 0);
        self.wait_for(ticket, [key], ask.read.map_or(Goal::Start, Goal::Run));
        if let Some(stop) = self.stop_at_birth(&options) {
            // Nothing is launched, so nothing can have run.
            self.step(key, Event::Stop { stop, budget: None });
            self.report(key, Report::Empty);
            return Ok(admitted);
        }

        let (runtime, capture) = (self.started_runtime().clone(), self.capture(key));
        if let (Some(run), Some(capture)) = (self.run_mut(key), capture) {
            run.takes_input = launch.pipe_stdin || terminal.is_some();
            let tree = run.span.in_scope(|| process::launch(&runtime, launch, capture));
            if let Some(input) = input {
                // A command is free to exit without reading its input.
                drop(tree.write(input));
                tree.end_input();
            }
            run.tree = Some(tree);
        }
        Ok(admitted)
    }

    pub fn register(&mut self, ask: Hosting) -> Result<Admitted> {
        let work = if ask.kind == PROCESS { Work::HostedProcess } else { Work::Hosted };
        let applicant = Applicant {
            work,
            kind: &ask.kind,
            id_prefix: &ask.id_prefix,
            encoding: (work == Work::Hosted).then_some(encoding_rs::UTF_8),
            terminal: None,
        };
        let admitted = self.admit(applicant, &ask.task)?;
        self.started(admitted.key);
        if let Some(stop) = self.stop_at_birth(&ask.task) {
            self.step(admitted.key, Event::Stop { stop, budget: None });
        }
        self.publish(admitted.key);
        Ok(admitted)
    }

    /// `None` when the call has been adopted before, and the ticket waits for that task instead.
    pub fn adopt(&mut self, ticket: Ticket, ask: Adoption) -> Result<Option<Admitted>> {
        self.refuse_if_closed()?;
        let Adoption { pid, call_id, task: options } = ask;
        let call = call_id.filter(|call| !call.is_empty());
        let parent_id = options.parent_id.as_deref().unwrap_or_default();
        if let Some(earlier) = call.as_deref().and_then(|call| self.adopted_for(parent_id, call)) {
            self.wait_for(ticket, [earlier], Goal::Start);
            return Ok(None);
        }
        let parent = self.find(parent_id).filter(|parent| parent.tree().is_some());
        let parent = parent.map(|parent| parent.key).ok_or_else(|| {
            let why =
                format!("Cannot adopt process {pid}: the task {parent_id:?} has no processes");
            Error::new(Code::NotOwned, why)
        })?;

        let admitted = self.admit(NATIVE, &options)?;
        let key = admitted.key;
        self.describe_process(key, "", pid);
        self.wait_for(ticket, [key], Goal::Start);
        let claim = self.capture(key).and_then(|capture| {
            let _span = self.run(key)?.span.enter();
            Some(self.entries.get(&parent)?.tree()?.adopt(pid, capture))
        });
        if let Some(run) = self.run_mut(key) {
            run.tree = claim;
            run.adopted = Some(Adopted { parent, call });
        }
        if let Some(stop) = self.stop_at_birth(&options) {
            self.step(key, Event::Stop { stop, budget: None });
        }
        Ok(Some(admitted))
    }

    fn admit(&mut self, applicant: Applicant, options: &TaskOptions) -> Result<Admitted> {
        let Applicant { work, kind, id_prefix, encoding, terminal } = applicant;
        self.refuse_if_closed()?;
        let task_id = self.choose_id(options, id_prefix)?;
        let metadata = options.metadata.clone().map(RawValue::from_string).transpose();
        let metadata =
            metadata.map_err(|why| Error::invalid(format!("metadata is not JSON: {why}")))?;
        let runtime = self.runtime(Code::SpawnFailed)?;
        let (policy, cap) = (options.policy(work, &self.options), options.cap(work, &self.options));
        let slot =
            self.slots.take(&self.options.limits, policy.detached, options.pool.as_deref())?;

        let key = self.last_key.advance();
        let now = self.clock_for(work == Work::Native);
        let description = options.description.clone().unwrap_or_default();
        let info = Info {
            detached: policy.detached,
            timeout_ms: policy.deadline(),
            parent_id: options.parent_id.clone(),
            pool: options.pool.clone(),
            metadata,
            ..Info::running(task_id.clone(), kind, description, Millis::whole(now.date))
        };
        let supervision = Supervision {
            owner: Some(self.owner.clone()),
            notified: false,
            output_bytes: None,
            allowed_tools: self.narrowed(options.allowed_tools.clone(), info.parent_id.as_deref()),
        };
        let (link, warner) = (self.link.clone(), self.link.clone());
        let log = Log::new(
            runtime,
            LogOptions {
                cap,
                encoding,
                fallback_encoding: process::fallback_encoding(),
                terminal,
                place: Box::new(move || link.place_log(key)),
                warn: Box::new(move |error| {
                    warner.with_task(key, |it| it.warn_of_disk(key, error))
                }),
            },
        );
        log.listen(self.listens || options.listens);

        let (machine, effects) = Machine::start(policy, now.awake);
        let run = Run {
            machine,
            span: tracing::info_span!("task", id = task_id),
            slot: Some(slot),
            stage: Stage::Starting { replaces: self.key(&task_id) },
            tree: None,
            timers: HashMap::new(),
            max_output_bytes: cap.max_bytes,
            takes_input: false,
            terminal: terminal.map(Terminal::new),
            listens: options.listens,
            batch: Batch::default(),
            adopted: None,
            publication: Publication::default(),
            berth: None,
        };
        self.insert(Entry::new(key, Record { info, supervision }, log, Origin::Own(Box::new(run))));
        self.live.insert(key);
        self.carry_out(key, effects);
        Ok(Admitted { key, task_id })
    }

    fn refuse_if_closed(&self) -> Result<()> {
        if self.is_closed {
            return Err(Error::new(Code::Closed, "The supervisor is closed and starts no tasks"));
        }
        Ok(())
    }

    fn choose_id(&mut self, options: &TaskOptions, prefix: &str) -> Result<String> {
        let Some(task_id) = options.task_id.clone() else {
            loop {
                let task_id = random_id(prefix, &mut self.random);
                if self.key(&task_id).is_none() {
                    return Ok(task_id);
                }
            }
        };
        if task_id.is_empty() {
            return Err(Error::invalid("taskId must not be empty"));
        }
        if let Some(other) = self.find(&task_id).filter(|other| other.is_occupied()) {
            let state = if other.info().has_ended() { "has leftovers" } else { "is running" };
            let why = format!("A task with the id {task_id:?} still {state}");
            return Err(Error::new(Code::DuplicateTaskId, why));
        }
        if let Some(parent_id) = &options.parent_id {
            let mut above = self.lineage(parent_id).map(|entry| &entry.info().parent_id);
            if *parent_id == task_id || above.any(|id| id.as_ref() == Some(&task_id)) {
                let why = format!("parentId {parent_id:?} would make {task_id:?} its own ancestor");
                return Err(Error::invalid(why));
            }
        }
        Ok(task_id)
    }

    fn stop_at_birth(&self, options: &TaskOptions) -> Option<Stop> {
        let is_aborted = options.aborted && options.detached == Some(false);
        let inherited = || self.stop_inherited_from(options.parent_id.as_deref()?);
        is_aborted.then(Stop::aborted).or_else(inherited)
    }

    fn adopted_for(&self, parent_id: &str, call: &str) -> Option<Key> {
        let parent = self.key(parent_id)?;
        self.children.of(parent_id).find(|&child| {
            let adopted = self.run(child).and_then(|run| run.adopted.as_ref());
            adopted.is_some_and(|it| it.parent == parent && it.call.as_deref() == Some(call))
        })
    }

    fn describe_process(&mut self, key: Key, command: &str, pid: u32) {
        if let Some(entry) = self.entries.get_mut(&key) {
            let details = &mut entry.record.info.details;
            details.set("command", command);
            details.set("pid", pid);
            details.set("exitCode", ());
        }
    }

    fn capture(&self, key: Key) -> Option<Capture> {
        Capture::of(self.entries.get(&key)?, self.link.clone())
    }
}
