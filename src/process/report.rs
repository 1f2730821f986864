//! What the owner of a process is told.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tracing::Span;

use super::sample::Echo;
use crate::error::{Code, Error};
use crate::output::{Redact, Secrets, Stream};
use crate::task::Usage;
pub use crate::task::{ChannelOutput, Containment, Report};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ts_rs::TS)]
#[serde(rename_all = "camelCase")]
pub struct ProcessEntry {
    pub pid: u32,
    pub parent_pid: u32,
    pub command: String,
}

impl Redact for ProcessEntry {
    fn redact(&mut self, secrets: &Secrets) {
        secrets.redact_cut(&mut self.command);
    }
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
