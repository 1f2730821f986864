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
use crate::task::{Event, Input, Usage};

/// What the command's driver and its log tell the holder.
pub enum Message {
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

impl Message {
    /// What it is to the task's core, if anything.
    pub fn into_input(self) -> Option<Input> {
        match self {
            Self::Report(report) => Some(Input::Report(report)),
            Self::Output(Appended { breached_cap, .. }) => Some(Input::Output { breached_cap }),
            Self::Measured(usage) => Some(Event::Measured(usage).into()),
            _ => None,
        }
    }
}

pub type Inbox = mpsc::UnboundedReceiver<Message>;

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
    /// In order.
    reports: Vec<Report>,
    pub cpu_time: Option<Duration>,
    pub has_output_ended: bool,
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
        if let Some(channel) = &mut launch.channel {
            channel.script.clone_from(&script);
        }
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

        let (messages, inbox) = mpsc::unbounded_channel();
        let capture = Capture { log: log.clone(), messages };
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

    pub fn note(&mut self, message: &Message) {
        let facts = &mut self.facts;
        match message {
            Message::Report(Report::ChannelOutput(_)) => {}
            Message::Report(report) => {
                if report.is_last() {
                    self.log.seal();
                }
                facts.reports.push(report.clone());
            }
            Message::Output(appended) => {
                facts.last_output = runtime::awake();
                facts.breached_cap = facts.breached_cap.or(appended.breached_cap);
            }
            Message::OutputEnded => facts.has_output_ended = true,
            Message::Used(cpu_time) => facts.cpu_time = Some(*cpu_time),
            Message::TerminalReply(bytes) => self.tree.answer(bytes.clone()),
            Message::LogFailed(error) => facts.log_failure = Some(error.clone()),
            Message::Typed(..) | Message::Measured(_) => {}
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

    /// Stops waiting for the log's folder, because the supervisor has gone. True if that had
    /// stored the task, without which no later supervisor can find it.
    pub fn settle_storage(&mut self) -> bool {
        self.folder = None;
        self.is_stored
    }
}

impl Facts {
    /// For a core that resumes. Its machine ignores what it has heard before.
    pub fn inputs(&self) -> impl Iterator<Item = Input> {
        let breach = self.breached_cap.map(|_| Input::Output { breached_cap: self.breached_cap });
        breach.into_iter().chain(self.reports.iter().cloned().map(Input::Report))
    }

    /// For a supervisor that has attached.
    pub fn notices(&self) -> impl Iterator<Item = Notice> {
        let notices = [
            self.log_failure.clone().map(|error| Notice::LogFailed { error }),
            self.has_output_ended.then_some(Notice::OutputEnded),
            self.cpu_time.map(|cpu_time| Notice::Used { cpu_ms: cpu_time.into() }),
        ];
        // The record has what the others say.
        let is_news = |report: &&Report| report.is_last() || matches!(report, Report::Exited(_));
        let reports = self.reports.iter().filter(is_news).map(|it| Notice::of_report(it.clone()).0);
        notices.into_iter().flatten().chain(reports)
    }
}

#[derive(Clone)]
struct Capture {
    log: Log,
    messages: mpsc::UnboundedSender<Message>,
}

impl Capture {
    fn serve_log(&self) {
        let (failure, messages) = (self.log.failure(), self.messages.clone());
        tokio::spawn(async move {
            failure.await.map(|error| messages.send(Message::LogFailed(error)).is_ok())
        });
        let messages = self.messages.clone();
        let reply = move |bytes| drop(messages.send(Message::TerminalReply(bytes)));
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
        self.send(Message::Output(appended));
    }

    fn send(&self, message: Message) {
        let _ = self.messages.send(message);
    }
}

impl Observer for Capture {
    fn report(&self, report: Report) {
        self.send(Message::Report(report));
    }

    fn output(&self, stream: Stream, bytes: &[u8]) {
        self.appended(self.log.append(stream, bytes));
    }

    fn output_ended(&self) {
        self.log.seal();
        self.send(Message::OutputEnded);
    }

    fn typed(&self, keys: &[u8], echo: Echo) {
        self.send(Message::Typed(keys.to_vec(), echo, self.log.end()));
    }

    fn measured(&self, usage: Usage) {
        self.send(Message::Measured(usage));
    }

    fn used(&self, cpu_time: Duration) {
        self.send(Message::Used(cpu_time));
    }

    async fn room(&self) {
        self.log.room().await;
    }
}
