//! What comes in from a task: its output, and the reports of its process tree.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use super::entry::{Entry, Stage};
use super::publish::News;
use super::{Link, Registry};
use crate::error::Error;
use crate::output::{Screen, Stream, TerminalSize};
use crate::process::{Observer, Report};
use crate::runtime;
use crate::store::log::{Appended, Log};
use crate::task::{Event, Exit, Key, Settlement, Status, Stop};

/// Live output is gathered for this long, or until there is this much.
const BATCH_WINDOW: Duration = Duration::from_millis(8);
const BATCH_BYTES: usize = 64 << 10;

#[derive(Default)]
pub(super) struct Batch {
    is_timed: bool,
    /// It is on its way to the listeners, and takes along whatever is added before it arrives.
    pub is_announced: bool,
}

pub(super) enum Terminal {
    Live(Arc<Mutex<Screen>>),
    /// Its last text, which is far smaller than its cells.
    Closed(String),
}

impl Terminal {
    pub fn new(size: TerminalSize) -> Self {
        Self::Live(Arc::new(Mutex::new(Screen::new(size))))
    }

    pub fn screen(&self) -> Option<Arc<Mutex<Screen>>> {
        match self {
            Self::Live(screen) => Some(screen.clone()),
            Self::Closed(_) => None,
        }
    }
}

/// Works on the output outside the registry's lock, and takes that only to say what happened.
pub(super) struct Capture {
    key: Key,
    link: Link,
    log: Log,
    screen: Option<Arc<Mutex<Screen>>>,
}

impl Capture {
    pub fn of(entry: &Entry, link: Link) -> Option<Self> {
        let screen = entry.run()?.terminal.as_ref().and_then(Terminal::screen);
        Some(Self { key: entry.key, link, log: entry.log.clone(), screen })
    }
}

impl Observer for Capture {
    fn report(&self, report: Report) {
        self.link.with_task(self.key, |registry| registry.report(self.key, report));
    }

    fn output(&self, stream: Stream, bytes: &[u8]) {
        let answer = self.screen.as_ref().map(|screen| screen.lock().feed(bytes));
        let appended = self.log.append(stream, bytes);
        self.link.with_task(self.key, |registry| {
            let tree = registry.entries.get(&self.key).and_then(Entry::tree);
            if let (Some(tree), Some(answer)) = (tree, answer.filter(|it| !it.is_empty())) {
                tree.answer(answer);
            }
            registry.appended(self.key, &appended);
        });
    }

    fn output_ended(&self) {
        self.log.seal();
    }

    async fn room(&self) {
        self.log.room().await;
    }
}

impl Registry {
    /// Output of a task that JavaScript runs. True if the writer should wait for `room`.
    pub fn append(&mut self, key: Key, stream: Stream, bytes: &[u8]) -> bool {
        let Some(entry) = self.entries.get(&key) else { return false };
        let appended = entry.log.append(stream, bytes);
        self.appended(key, &appended);
        appended.backlogged
    }

    pub fn listen(&mut self, listens: bool) {
        self.listens = listens;
        for entry in self.live.iter().filter_map(|key| self.entries.get(key)) {
            entry.log.listen(listens || entry.run().is_some_and(|run| run.listens));
        }
    }

    pub(super) fn report(&mut self, key: Key, report: Report) {
        let Some(entry) = self.entries.get_mut(&key) else { return };
        let info = &mut entry.record.info;
        match report {
            Report::Started { pid, containment, command } => {
                info.details.set("pid", pid);
                info.details.set("containment", containment);
                if let Some(command) = command {
                    info.details.set("command", &command);
                    if info.description.is_empty() {
                        info.description = command;
                    }
                }
                self.started(key);
                self.publish(key);
            }
            Report::Failed(error) => self.refuse(key, error),
            Report::Exited { code, signal } => {
                info.details.set("exitCode", code);
                if let Some(signal) = &signal {
                    info.details.set("signal", signal);
                }
                self.step(key, Event::Exited(Exit { code, signal }));
            }
            Report::Empty => {
                self.let_go(key);
                self.step(key, Event::Empty);
            }
            Report::Lost(reason) => {
                self.let_go(key);
                self.step(key, Event::Lost(reason));
            }
        }
    }

    /// Nothing more will come from this task's processes.
    pub(super) fn let_go(&mut self, key: Key) {
        let Some(entry) = self.entries.get_mut(&key) else { return };
        entry.log.seal();
        let Some(run) = entry.run_mut() else { return };
        run.tree = None;
        if let Some(screen) = run.terminal.as_ref().and_then(Terminal::screen) {
            run.terminal = Some(Terminal::Closed(screen.lock().text()));
        }
    }

    /// The command could not start, so there never was a task: no event, no record.
    fn refuse(&mut self, key: Key, error: Error) {
        self.let_go(key);
        let Some(run) = self.run_mut(key) else { return };
        let Stage::Starting { replaces } = run.stage else { return self.step(key, Event::Empty) };
        run.stage = Stage::Refused;
        self.reject_starters(key, &error);
        let stop_reason = Some(error.message);
        let failed = Settlement { status: Status::Failed, stop_reason, failure_class: None };
        self.step(key, Event::Settled(failed));
        self.forget(key);
        if let Some(earlier) = replaces.and_then(|earlier| self.entries.get(&earlier)) {
            self.keys.insert(earlier.info().task_id.clone(), earlier.key);
        }
    }

    fn appended(&mut self, key: Key, appended: &Appended) {
        let Some(run) = self.run(key) else { return };
        let breach = appended.breached.then(|| Stop::output_limit(run.max_output_bytes));
        if appended.live_bytes > 0 {
            self.batch(key, appended.live_bytes);
        }
        self.step(key, Event::Activity);
        if let Some(stop) = breach {
            self.step(key, Event::Stop { stop, budget: None });
        }
    }

    fn batch(&mut self, key: Key, waiting_bytes: usize) {
        let Some(run) = self.run_mut(key) else { return };
        if run.batch.is_announced {
            return;
        }
        if waiting_bytes >= BATCH_BYTES || !run.is_native() {
            self.announce(key, News::Output);
        } else if !std::mem::replace(&mut run.batch.is_timed, true) {
            let (link, window) = (self.link.clone(), runtime::sleep(BATCH_WINDOW));
            self.started_runtime().spawn(async move {
                window.await;
                link.with_task(key, |registry| registry.batch_is_due(key));
            });
        }
    }

    fn batch_is_due(&mut self, key: Key) {
        if let Some(run) = self.run_mut(key) {
            run.batch.is_timed = false;
            self.announce(key, News::Output);
            self.publish(key);
        }
    }
}
