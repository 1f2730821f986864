//! Opens a shell: picks its program, and reads the profile.

use std::io::ErrorKind;
use std::mem;
use std::sync::Arc;
use std::time::Duration;

use super::dialect::Dialect;
use super::model::state::{MAX_STATE_BYTES, State};
use super::profile::{self, Profile, ProfileStatus};
use super::{Setup, Shell, hooks};
use crate::error::{Code, Error, Result};
use crate::process::{self, Launch, Wrap};
use crate::runtime;

pub struct Opened {
    pub shell: Shell,
    pub profile: ProfileStatus,
    /// Why the profile is not whole.
    pub warning: Option<Error>,
}

/// `launch` has the shell's options, and no command. With no timeout, no profile is read.
/// Dropping the future stops whatever the profile is running.
pub async fn open(
    mut launch: Launch,
    profile_timeout: Option<Duration>,
    is_for_model: bool,
    wrap: Option<Wrap>,
) -> Result<Opened> {
    // The host's previous folder is not this shell's.
    launch.env.insert(0, ("OLDPWD".into(), None));
    let wants_profile = profile_timeout.is_some() && cfg!(unix);
    let (mut setup, login_shell) =
        runtime::lookups().run(move || look_up(launch, wants_profile, is_for_model)).await?;
    let empty = State { cwd: setup.launch.cwd.clone(), ..State::default() };

    let mut profile = match (&login_shell, profile_timeout) {
        (Some(Ok(login_shell)), Some(timeout)) => {
            profile::read(&setup.launch, login_shell, timeout, wrap.clone()).await?
        }
        (Some(Err(error)), _) => Profile::failed(error.message.clone()),
        _ => Profile::default(),
    };
    let mut state = match empty.with(mem::take(&mut profile.changes)) {
        Some(loaded) => inherit_exports(&mut setup.launch, loaded),
        None => {
            profile = Profile::failed(format!("It is larger than {} MiB", MAX_STATE_BYTES >> 20));
            empty
        }
    };
    setup.hook_timeout = profile_timeout.filter(|_| profile.status == ProfileStatus::Loaded);

    let mut login = None;
    if let Some(Ok(program)) = login_shell
        && Dialect::of(&program) != Some(setup.dialect)
    {
        let own = State { definitions: mem::take(&mut state.definitions), ..state.clone() };
        if (Dialect::of(&program), setup.dialect) == (Some(Dialect::Zsh), Dialect::Bash) {
            state.definitions = profile::to_bash(&own, &program);
        }
        login = Dialect::of(&program).map(|dialect| {
            Arc::new(Shell::new(
                Setup { dialect, name: program.clone(), program, ..setup.clone() },
                own,
            ))
        });
    }
    let shell = Shell { login, ..Shell::new(setup, state) };
    let mut memory = shell.memory.lock().clone();
    let late = hooks::run_if_due(&shell, &mut memory, &shell.cwd(), wrap).await?;
    let warning = profile.problem.map(|message| Error::new(Code::SpawnFailed, message)).or(late);
    Ok(Opened { shell, profile: profile.status, warning })
}

/// Finds the shell for commands, and the login shell if it is wanted. May block.
fn look_up(
    launch: Launch,
    wants_profile: bool,
    is_for_model: bool,
) -> Result<(Setup, Option<Result<String>>)> {
    let is_folder = launch.cwd.metadata().and_then(|found| {
        found.is_dir().then_some(()).ok_or_else(|| ErrorKind::NotADirectory.into())
    });
    let attempt = format!("Cannot enter the cwd {:?}", launch.cwd);
    is_folder.map_err(|cause| Error::io(Code::SpawnFailed, attempt, &cause).at(&launch.cwd))?;

    let login_shell = wants_profile.then(|| {
        let own = launch.variables().into_iter();
        let mut variables = own.chain(launch.host_env.iter().cloned());
        let named = variables.find(|(name, value)| name == "SHELL" && !value.is_empty());
        let shell = named.map(|(_, value)| value).or_else(|| launch.shell.clone());
        process::find_shell(&Launch { shell, ..launch.clone() })
    });
    // Models write bash, whatever the user's shell is.
    let suitable: &[Dialect] =
        if is_for_model { &[Dialect::Bash] } else { &[Dialect::Bash, Dialect::Zsh] };
    let program = match &login_shell {
        Some(Ok(login_shell))
            if launch.shell.is_none()
                && Dialect::of(login_shell).is_some_and(|it| suitable.contains(&it)) =>
        {
            login_shell.clone()
        }
        #[cfg(windows)]
        _ if is_for_model && launch.shell.is_none() => process::find_shell_for_model(&launch)?,
        _ => process::find_shell(&launch)?,
    };
    let dialect = Dialect::of(&program).ok_or_else(|| {
        Error::invalid(format!("shell is {program:?}, but a Shell needs {}", Dialect::NAMES))
    })?;
    let file_name = program.rsplit(std::path::is_separator).next().unwrap_or_default();
    let name = launch.shell.clone().unwrap_or_else(|| file_name.into());
    Ok((Setup { dialect, program, name, launch, hook_timeout: None, is_for_model }, login_shell))
}

/// Moves the profile's variables to where the host's are, so that a preset goes over them too: a
/// profile's pager would wait for a key. Those that are not UTF-8 stay in the state.
fn inherit_exports(launch: &mut Launch, mut state: State) -> State {
    let mut inherited = launch.host_env.to_vec();
    inherited.retain(|(name, _)| launch.inherit_env && !state.exports.contains_key(name));
    launch.env.retain(|(name, _)| !state.exports.contains_key(name));
    let is_changed = !state.exports.is_empty();
    state.exports.retain(|name, value| match value.as_deref().map(str::from_utf8) {
        Some(Ok(text)) => {
            inherited.push((name.clone(), text.into()));
            false
        }
        Some(Err(_)) => true,
        None => false,
    });
    if is_changed {
        (launch.host_env, launch.inherit_env) = (inherited.into(), true);
    }
    state
}
