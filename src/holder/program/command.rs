//! The holder's command: its tree, its log, and all that it has reported.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc;

use crate::error::{Error, Result};
use crate::holder::protocol::{Notice, Setup};
use crate::holder::transport;
use crate::output::{self, Cap, Secrets, Stream, TerminalSize};
use crate::process::{self, Echo, Handle, Launch, Observer, Report};
use crate::runtime;
use crate::store::Store;
use crate::store::log::{Appended, FolderSender, Log, LogOptions};
use crate::task::{Event, Exit, Stop, Usage};

/// What the command's driver and its log tell the holder.
pub enum Input {
    Report(Report),
    Output(Appended),
    OutputEnded,
    /// With where the log ended then.
    Typed(Vec<u8>, Echo, u64),
    Measured(Usage),
    Used(Duration),
    TerminalReply(Vec<u8>),
    LogFailed(Error),
}

pub type Inbox = mpsc::UnboundedReceiver<Input>;

pub struct Command {
    pub tree: Arc<Handle>,
    pub log: Log,
    pub secrets: Secrets,
    pub takes_input: bool,
    pub has_terminal: bool,
    pub facts: Facts,
    /// Until the supervisor has said where the log goes, or has left without saying.
    folder: Option<FolderSender>,
    is_stored: bool,
    has_terminated: bool,
}

/// What a state machine that takes over must be told, and a supervisor that attaches.
#[derive(Default)]
pub struct Facts {
    pub breached_cap: Option<u64>,
    pub exit: Option<Exit>,
    /// `Failed`, `Empty` or `Lost`.
    pub last_report: Option<Report>,
    pub cpu_time: Option<Duration>,
    pub has_output_ended: bool,
    pub is_uncontained: bool,
    pub log_failure: Option<Error>,
    /// In awake time.
    pub last_output: Duration,
}

impl Command {
    pub fn launch(setup: Setup, script: Vec<u8>, store: &Store) -> Result<(Self, Inbox)> {
        let mut launch = Launch {
            host_env: setup.host_env.into(),
            keeper: transport::own_executable(),
            ..setup.launch
        };
        launch.channel.iter_mut().for_each(|channel| channel.script.clone_from(&script));
        let (secrets, terminal) = (Secrets::new(&setup.secrets)?, launch.terminal);
        let options = LogOptions {
            cap: Cap { max_bytes: setup.max_output_bytes, on_limit: setup.on_output_limit },
            encoding: setup.encoding.as_deref().map(output::encoding_for).transpose()?,
            fallback_encoding: process::fallback_encoding(),
            terminal,
            secrets: secrets.clone(),
        };
        let runtime = tokio::runtime::Handle::current();
        let log = Log::new(runtime.clone(), options);
        log.listen(setup.listens);

        let (inputs, inbox) = mpsc::unbounded_channel();
        let capture = Capture { log: log.clone(), inputs };
        capture.serve_log();
        let takes_input = launch.takes_input();
        let tree = Arc::new(process::launch(&runtime, launch, capture));
        if setup.checkpoint.guard.is_set() {
            tree.guard(setup.checkpoint.guard);
        }
        let command = Self {
            tree,
            folder: log.persist(store.pool()),
            log,
            secrets,
            takes_input,
            has_terminal: terminal.is_some(),
            facts: Facts { last_output: runtime::awake(), ..Facts::default() },
            is_stored: false,
            has_terminated: false,
        };
        Ok((command, inbox))
    }

    pub fn note(&mut self, input: &Input) {
        let facts = &mut self.facts;
        match input {
            Input::Report(Report::Exited(exit)) => facts.exit = Some(exit.clone()),
            Input::Report(last @ (Report::Failed(_) | Report::Empty | Report::Lost(_))) => {
                self.log.seal();
                facts.last_report = Some(last.clone());
            }
            Input::Output(appended) => {
                facts.last_output = runtime::awake();
                facts.breached_cap = facts.breached_cap.or(appended.breached_cap);
            }
            Input::OutputEnded => facts.has_output_ended = true,
            Input::Used(cpu_time) => facts.cpu_time = Some(*cpu_time),
            Input::TerminalReply(bytes) => self.tree.answer(bytes.clone()),
            Input::LogFailed(error) => facts.log_failure = Some(error.clone()),
            Input::Report(Report::Uncontained) => facts.is_uncontained = true,
            Input::Report(Report::Started { .. } | Report::Reply(_))
            | Input::Typed(..)
            | Input::Measured(_) => {}
        }
    }

    pub fn quiet(&self) -> Duration {
        runtime::awake().saturating_sub(self.facts.last_output)
    }

    /// Only once: a stop starts again when the task changes sides, and many programs skip their
    /// cleanup at a second signal.
    pub fn terminate(&mut self) {
        if !std::mem::replace(&mut self.has_terminated, true) {
            self.tree.terminate();
        }
    }

    pub fn redact(&mut self, more: &[String]) -> Result<()> {
        self.secrets = self.secrets.with(more, &mut Secrets::default())?;
        self.log.redact(&self.secrets);
        Ok(())
    }

    pub fn resize(&self, size: TerminalSize) {
        self.log.resize(size);
        self.tree.resize(size);
    }

    pub fn store_in(&mut self, dir: PathBuf) {
        if let Some(folder) = self.folder.take() {
            folder.send(Ok(Some(dir)));
            self.is_stored = true;
        }
    }

    /// Whether the task has a record, by which it can be found. If not, it never will.
    pub fn settle_storage(&mut self) -> bool {
        self.folder = None;
        self.is_stored
    }
}

impl Facts {
    /// For a machine that has been resumed. It ignores what it has heard before.
    pub fn events(&self) -> impl Iterator<Item = Event> {
        let breach = self.breached_cap.map(|max_bytes| Event::stop(Stop::output_limit(max_bytes)));
        let last = self.last_report.as_ref().map(|report| match report {
            Report::Lost(reason) => Event::Lost(reason.clone()),
            _ => Event::Empty,
        });
        [breach, self.exit.clone().map(Event::Exited), last].into_iter().flatten()
    }

    /// For a supervisor that has attached.
    pub fn notices(&self) -> impl Iterator<Item = Notice> {
        let notices = [
            self.log_failure.clone().map(|error| Notice::LogFailed { error }),
            self.has_output_ended.then_some(Notice::OutputEnded),
            self.cpu_time.map(|cpu_time| Notice::Used { cpu_ms: cpu_time.into() }),
            self.exit.clone().map(Notice::Exited),
            self.last_report.clone().map(|report| Notice::of_report(report).0),
        ];
        notices.into_iter().flatten()
    }
}

#[derive(Clone)]
struct Capture {
    log: Log,
    inputs: mpsc::UnboundedSender<Input>,
}

impl Capture {
    fn serve_log(&self) {
        let (failure, inputs) = (self.log.failure(), self.inputs.clone());
        tokio::spawn(async move {
            failure.await.map(|error| inputs.send(Input::LogFailed(error)).is_ok())
        });
        let inputs = self.inputs.clone();
        let reply = move |bytes| drop(inputs.send(Input::TerminalReply(bytes)));
        tokio::spawn(self.log.clone().serve_terminal(reply));
    }

    fn appended(&self, appended: Appended) {
        if appended.needs_flush {
            let capture = self.clone();
            tokio::spawn(async move {
                if let Some(flushed) = capture.log.clone().flush_after_pause().await {
                    capture.appended(flushed);
                }
            });
        }
        self.send(Input::Output(appended));
    }

    fn send(&self, input: Input) {
        let _ = self.inputs.send(input);
    }
}

impl Observer for Capture {
    fn report(&self, report: Report) {
        self.send(Input::Report(report));
    }

    fn output(&self, stream: Stream, bytes: &[u8]) {
        self.appended(self.log.append(stream, bytes));
    }

    fn output_ended(&self) {
        self.log.seal();
        self.send(Input::OutputEnded);
    }

    fn typed(&self, keys: &[u8], echo: Echo) {
        self.send(Input::Typed(keys.to_vec(), echo, self.log.end()));
    }

    fn measured(&self, usage: Usage) {
        self.send(Input::Measured(usage));
    }

    fn used(&self, cpu_time: Duration) {
        self.send(Input::Used(cpu_time));
    }

    async fn room(&self) {
        self.log.room().await;
    }
}
