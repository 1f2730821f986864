//! What the owner of a process is told.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tracing::Span;

use super::sample::Echo;
use crate::error::{Code, Error};
use crate::output::Stream;
use crate::task::{Exit, Usage};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Containment {
    /// No descendant can escape.
    Tree,
    /// A descendant that leaves the session might escape.
    Group,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Report {
    Started {
        pid: u32,
        containment: Containment,
        /// Only for an adopted process.
        command: Option<String>,
    },
    /// Instead of `Started`. Nothing is left running.
    Failed(Error),
    /// A process may have left the tree, whose containment is `Group` from now on.
    Uncontained,
    /// What the command wrote to its channel. It comes before `Exited`, if the launch had one.
    Reply(Reply),
    /// For an adopted process this waits for its whole claim, and may know neither code nor signal.
    Exited(Exit),
    /// The tree is confirmed to be gone.
    Empty,
    /// The tree cannot be confirmed to be gone, for this reason.
    Lost(String),
}

impl Report {
    /// Whether no report can follow it.
    pub fn is_last(&self) -> bool {
        matches!(self, Self::Failed(_) | Self::Empty | Self::Lost(_))
    }
}

#[derive(Clone, Default, PartialEq)]
pub struct Reply(pub Vec<u8>);

/// Reports are traced, and a reply can hold secrets.
impl fmt::Debug for Reply {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} bytes", self.0.len())
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ts_rs::TS)]
#[serde(rename_all = "camelCase")]
pub struct ProcessEntry {
    pub pid: u32,
    pub parent_pid: u32,
    pub command: String,
}

/// Receives a command's reports and output.
pub trait Observer: Send + Sync + 'static {
    fn report(&self, report: Report);
    /// Takes a piece of output. Must not block.
    fn output(&self, stream: Stream, bytes: &[u8]);
    /// No process holds the output open any more.
    fn output_ended(&self) {}
    /// These keys are about to be typed on a terminal, and will come back as output.
    fn typed(&self, _keys: &[u8], _echo: Echo) {}
    /// A guarded tree has been sampled.
    fn measured(&self, _usage: Usage) {}
    /// The tree's total, just before the last report.
    fn used(&self, _cpu_time: Duration) {}
    /// Awaited before more is read, so that a slow disk slows the child. Cancel-safe.
    fn room(&self) -> impl Future<Output = ()> + Send;
}

/// Delivers reports. Its observer always gets a last one, even if the driver panics or has ended.
pub struct Reporter {
    deliver: Arc<dyn Fn(Report) + Send + Sync>,
    runtime: tokio::runtime::Handle,
    /// The last report, should there be no other.
    fallback: Option<Report>,
}

impl Reporter {
    /// `unstarted` is the failure to report if nothing else ever is.
    pub fn new(
        runtime: &tokio::runtime::Handle,
        observer: Arc<impl Observer>,
        unstarted: Error,
    ) -> Self {
        let span = Span::current();
        let deliver = Arc::new(move |report| {
            let _entered = span.enter();
            observer.report(report);
        });
        Self { deliver, runtime: runtime.clone(), fallback: Some(Report::Failed(unstarted)) }
    }

    pub fn report(&mut self, report: Report) {
        self.fallback = (!report.is_last()).then(internal_fault);
        (self.deliver)(report);
    }

    /// For a command that had started before there was a reporter.
    pub fn expect_end(&mut self) {
        self.fallback = Some(internal_fault());
    }

    /// Drops the reporter without a last report, because nobody waits for one.
    pub fn cancel(mut self) {
        self.fallback = None;
    }
}

impl Drop for Reporter {
    fn drop(&mut self) {
        if let Some(report) = self.fallback.take() {
            let deliver = Arc::clone(&self.deliver);
            self.runtime.spawn(async move { deliver(report) });
        }
    }
}

fn internal_fault() -> Report {
    Report::Lost("Supervision ended through an internal fault".into())
}

pub fn not_owned(pid: u32, cause: &str) -> Error {
    Error::new(Code::NotOwned, format!("Cannot adopt process {pid}: {cause}"))
}

pub fn no_process_left(pid: u32) -> Error {
    not_owned(pid, "the task has no process left")
}

pub fn nested_claim(pid: u32) -> Error {
    not_owned(pid, "the task was itself adopted, and holds all that descends from it")
}
