//! Reads what the user's login and rc files set up, whatever else they do.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde::Serialize;
use tokio::sync::mpsc;

use super::dialect;
use super::model::report;
use super::model::state::{Changes, MAX_REPLY_BYTES};
use crate::error::{Code, Error, Result};
use crate::output::Stream;
use crate::process::{self, Channel, Command, EnvPreset, Launch, Observer, Report, Wrap};
use crate::runtime;

/// How long what a profile left running has between terminate and kill.
const GRACE: Duration = Duration::from_millis(200);
/// How long to wait for the proof that it is gone.
const CONFIRM_TIMEOUT: Duration = Duration::from_secs(1);
/// How much of the last output a warning quotes.
const TAIL_BYTES: usize = 200;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, ts_rs::TS)]
#[serde(rename_all = "lowercase")]
pub enum ProfileStatus {
    #[default]
    None,
    Loaded,
    /// Only the files of a login shell that is not interactive were read.
    Partial,
    Failed,
}

#[derive(Default)]
pub struct Profile {
    pub status: ProfileStatus,
    pub changes: Changes,
    pub problem: Option<String>,
}

impl Profile {
    fn loaded(changes: Changes) -> Self {
        Self { status: ProfileStatus::Loaded, changes, problem: None }
    }

    fn partial(changes: Changes, cause: String) -> Self {
        let problem = Some(format!("Only the login files of the profile were read. {cause}"));
        Self { status: ProfileStatus::Partial, changes, problem }
    }

    pub fn failed(cause: String) -> Self {
        let problem = Some(format!("The profile was not read. {cause}"));
        Self { status: ProfileStatus::Failed, changes: Changes::default(), problem }
    }
}

/// What the files changed, or a sentence that says why that is unknown.
type Attempt = std::result::Result<Changes, String>;

/// Tries an interactive login shell. If that fails, or is not done in half the time, a login shell
/// that skips the rc files is tried beside it. Only a failure of `wrap` is an error.
pub async fn read(
    launch: &Launch,
    shell: &str,
    timeout: Duration,
    wrap: Option<Wrap>,
) -> Result<Profile> {
    let deadline = runtime::awake().saturating_add(timeout);
    let attempt = |flags| attempt(launch, shell, flags, deadline, wrap.clone());
    let mut interactive = pin!(attempt(&["-i", "-l"]));
    let (interactive, login) = tokio::select! {
        first = &mut interactive => match first? {
            Ok(changes) => return Ok(Profile::loaded(changes)),
            failed => (failed, attempt(&["-l"]).await?),
        },
        () = runtime::sleep(timeout / 2) => tokio::try_join!(interactive, attempt(&["-l"]))?,
    };
    Ok(match (interactive, login) {
        (Ok(changes), _) => Profile::loaded(changes),
        (Err(cause), Ok(changes)) => Profile::partial(changes, cause),
        (Err(cause), Err(_)) => Profile::failed(cause),
    })
}

async fn attempt(
    launch: &Launch,
    shell: &str,
    flags: &[&str],
    deadline: Duration,
    wrap: Option<Wrap>,
) -> Result<Attempt> {
    let subject = format!("`{shell} {}`", flags.join(" "));
    let launch = Launch {
        command: Command::Argv(dialect::profile_argv(shell, flags)),
        shell: None,
        // The files get the variables that a terminal would give them.
        env_preset: Some(EnvPreset::None),
        merge_stderr: true,
        grace: Duration::ZERO,
        channel: Some(Channel { script: Vec::new(), max_reply_bytes: MAX_REPLY_BYTES }),
        ..launch.clone()
    };
    let launch = tokio::select! {
        launch = launch.wrapped(wrap) => launch?,
        () = runtime::sleep_until(deadline) => return Ok(Err("wrap did not answer in time".into())),
    };
    let Run { reply, ending, tail } = run(launch, deadline).await?;
    if let Ok([before, .., after]) = report::parse(&reply).as_deref() {
        return Ok(Ok(Changes::between(before, after)));
    }
    let tail = String::from_utf8_lossy(tail.trim_ascii());
    let tail = if tail.is_empty() { String::new() } else { format!(". It last printed {tail:?}") };
    Ok(Err(format!("{subject} {ending}{tail}")))
}

#[derive(Default)]
struct Run {
    reply: Vec<u8>,
    /// How the shell ended, as the words that follow its command line in a warning.
    ending: String,
    tail: Vec<u8>,
}

/// Runs the shell until it exits or the deadline passes, and then stops all that it started.
async fn run(launch: Launch, deadline: Duration) -> Result<Run> {
    let runtime = runtime::handle().map_err(|cause| Error::no_thread(Code::SpawnFailed, &cause))?;
    let (sender, mut reports) = mpsc::unbounded_channel();
    let tail = Arc::new(Mutex::new(Vec::new()));
    let handle =
        process::launch(&runtime, launch, Listener { reports: sender, tail: tail.clone() });

    let mut run = Run { ending: "did not finish within profileTimeoutMs".into(), ..Run::default() };
    let (mut due, mut is_killed) = (deadline, false);
    loop {
        tokio::select! {
            biased;
            report = reports.recv() => match report {
                Some(Report::Started { .. } | Report::Uncontained) => {}
                Some(Report::Reply(reply)) => run.reply = reply.0,
                Some(Report::Exited { .. }) if is_killed => {}
                Some(Report::Exited { code, signal }) => {
                    let how = signal.or(code.map(|code| format!("code {code}"))).unwrap_or_default();
                    run.ending = format!("ended with {how} before it had read its files");
                    handle.terminate();
                    due = deadline.min(runtime::awake() + GRACE);
                }
                Some(Report::Failed(error)) => run.ending = format!("did not start: {error}"),
                Some(Report::Empty | Report::Lost(_)) | None => break,
            },
            () = runtime::sleep_until(due) => {
                if is_killed {
                    break;
                }
                handle.kill();
                (due, is_killed) = (runtime::awake() + CONFIRM_TIMEOUT, true);
            }
        }
    }
    run.tail = tail.lock().clone();
    Ok(run)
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
