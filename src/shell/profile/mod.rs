//! Reads what the user's login and rc files set up, whatever else they do.

mod bridge;
mod daemons;
mod overrides;

use std::pin::pin;
use std::time::Duration;

use serde::Serialize;

pub use self::bridge::to_bash;
use super::dialect::{self, Dialect};
use super::errand::Errand;
use super::model::report;
use super::model::state::{Changes, MAX_REPLY_BYTES};
use crate::error::Result;
use crate::process::{Channel, Command, EnvPreset, Launch, Wrap};
use crate::runtime;

/// How long the look at the folders on the PATH may take. One can be on a dead mount.
const SIFT_TIMEOUT: Duration = Duration::from_secs(10);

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
        channel: Some(Channel {
            script: Vec::new(),
            max_reply_bytes: MAX_REPLY_BYTES,
            evidence: None,
        }),
        ..launch.clone()
    };
    let mut errand = Errand::run(launch, wrap, deadline).await?;
    let automatic =
        Dialect::of(shell).filter(|it| *it != Dialect::Fish).unwrap_or(Dialect::Sh).automatic();
    let reports = report::parse(&errand.reply, automatic);
    let Ok([before, .., after]) = reports.as_deref() else {
        errand.stop().await;
        let unread = if errand.is_late { "" } else { " before it had read its files" };
        let output = errand.last_output();
        let output =
            if output.is_empty() { output } else { format!(". It last printed {output:?}") };
        return Ok(Err(format!("{subject} {}{unread}{output}", errand.ending)));
    };
    let mut changes = Changes { cwd: None, ..Changes::between(before, after) };
    let path = String::from_utf8_lossy(after.exports.get("PATH").map_or(&[], |it| it)).into_owned();

    let (leftovers, served) = (errand.leftovers().await, changes.clone());
    let sockets = match leftovers.is_empty() {
        true => Vec::new(),
        false => runtime::lookups().run(move || Ok(daemons::sockets(&served))).await?,
    };
    errand.stop().await;
    let sift = move || {
        daemons::forget(&mut changes, &leftovers, &sockets);
        overrides::remove(&mut changes, &path);
        Ok(Ok(changes))
    };
    let sifted = runtime::timeout(SIFT_TIMEOUT, runtime::lookups().run(sift)).await;
    sifted.unwrap_or_else(|| Ok(Err("A folder on its PATH did not answer".into())))
}
