//! A run of a shell that is no task: only its reply is wanted, and all that it starts is stopped.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::mpsc;

use crate::error::{Code, Error, Result};
use crate::output::Stream;
use crate::process::{self, Handle, Launch, Observer, ProcessEntry, Report, Wrap};
use crate::runtime;
use crate::task::Exit;

/// How long what the shell left running has between terminate and kill.
const GRACE: Duration = Duration::from_millis(200);
/// How long to wait for the proof that it is gone.
const CONFIRM_TIMEOUT: Duration = Duration::from_secs(1);
/// How much of the last output a warning quotes.
const TAIL_BYTES: usize = 200;

/// Dropping it kills what is left.
pub struct Errand {
    pub reply: Vec<u8>,
    /// The shell had not exited by its deadline.
    pub is_late: bool,
    /// How the shell ended, as the words that follow its name in a warning.
    pub ending: String,
    tail: Arc<Mutex<Vec<u8>>>,
    /// Until the tree is gone.
    running: Option<(Handle, mpsc::UnboundedReceiver<Report>)>,
}

impl Errand {
    /// Resolves when the shell has exited or the deadline has passed. Only a failure of `wrap` is
    /// an error.
    pub async fn run(launch: Launch, wrap: Option<Wrap>, deadline: Duration) -> Result<Self> {
        let runtime =
            runtime::handle().map_err(|cause| Error::no_thread(Code::SpawnFailed, &cause))?;
        let (reply, tail, running) = Default::default();
        let ending = "did not finish within profileTimeoutMs".into();
        let mut errand = Self { reply, is_late: true, ending, tail, running };
        let launch = Launch { merge_stderr: true, grace: Duration::ZERO, ..launch };
        let launch = tokio::select! {
            launch = launch.wrapped(wrap) => launch?,
            () = runtime::sleep_until(deadline) => {
                return Ok(Self { ending: "did not start, because wrap did not answer in time".into(), ..errand });
            }
        };
        let (sender, reports) = mpsc::unbounded_channel();
        let listener = Listener { reports: sender, tail: errand.tail.clone() };
        errand.running = Some((process::launch(&runtime, launch, listener), reports));

        while let Some(report) = errand.next_report(deadline).await {
            let ending = match report {
                Report::ChannelOutput(reply) => {
                    errand.reply = reply.0;
                    continue;
                }
                Report::Exited(Exit { signal: Some(signal), .. }) => format!("ended with {signal}"),
                Report::Exited(Exit { code: Some(code), .. }) => format!("ended with code {code}"),
                Report::Failed(error) => format!("did not start: {error}"),
                Report::Started { .. } | Report::Uncontained => continue,
                Report::Exited(_) | Report::Empty | Report::Lost(_) => "ended".into(),
            };
            return Ok(Self { ending, is_late: false, ..errand });
        }
        Ok(errand)
    }

    /// The processes that are still running.
    pub async fn leftovers(&self) -> Vec<ProcessEntry> {
        match &self.running {
            Some((tree, _)) => tree.processes().await,
            None => Vec::new(),
        }
    }

    pub async fn stop(&mut self) {
        let grace = if self.is_late { Duration::ZERO } else { GRACE };
        type Step = (fn(&Handle), Duration);
        let steps: [Step; 2] = [(Handle::terminate, grace), (Handle::kill, CONFIRM_TIMEOUT)];
        for (step, wait) in steps {
            let Some((tree, _)) = &self.running else { return };
            step(tree);
            let due = runtime::awake() + wait;
            while self.next_report(due).await.is_some() {}
        }
    }

    /// The end of what the shell printed.
    pub fn last_output(&self) -> String {
        String::from_utf8_lossy(self.tail.lock().trim_ascii()).into_owned()
    }

    /// `None` once the tree is gone, or at the deadline.
    async fn next_report(&mut self, deadline: Duration) -> Option<Report> {
        let (_, reports) = self.running.as_mut()?;
        let report = tokio::select! {
            biased;
            report = reports.recv() => report,
            () = runtime::sleep_until(deadline) => return None,
        };
        if report.as_ref().is_none_or(Report::is_last) {
            self.running = None;
        }
        report
    }
}

struct Listener {
    reports: mpsc::UnboundedSender<Report>,
    tail: Arc<Mutex<Vec<u8>>>,
}

impl Observer for Listener {
    fn report(&self, report: Report) {
        let _ = self.reports.send(report);
    }

    fn output(&self, _stream: Stream, bytes: &[u8]) {
        let mut tail = self.tail.lock();
        tail.extend(&bytes[bytes.len().saturating_sub(TAIL_BYTES)..]);
        let excess = tail.len().saturating_sub(TAIL_BYTES);
        tail.drain(..excess);
    }

    async fn room(&self) {}
}
