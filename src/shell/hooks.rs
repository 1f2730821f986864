//! Runs the hooks that a profile has set for its prompt. direnv and its like load their variables
//! there.

use std::path::Path;
use std::sync::Arc;

use super::Shell;
use super::errand::Errand;
use super::memory::Memory;
use super::model::state::{Changes, Kind, State};
use super::model::words;
use crate::error::{Code, Error, Result};
use crate::process::{Command, Launch, Wrap};
use crate::runtime;

/// Where bash and zsh keep their hooks.
const HOOKS: [(Kind, &str); 3] = [
    (Kind::Variable, "PROMPT_COMMAND"),
    (Kind::Variable, "precmd_functions"),
    (Kind::Function, "precmd"),
];

/// Runs the hooks, unless they last ran in `cwd`, and merges what they change into `memory`. The
/// shell keeps that too, if `cwd` is its own. Returns a warning. Only a failure of `wrap` is an error.
pub async fn run_if_due(
    shell: &Shell,
    memory: &mut Memory,
    cwd: &Path,
    wrap: Option<Wrap>,
) -> Result<Option<Error>> {
    let (hooked, state) = with_hooks(shell, &memory.state);
    let is_due = memory.hooked_in.as_deref() != Some(cwd) && definitions(&state).next().is_some();
    let due = shell.setup.hook_timeout.zip(hooked.setup.dialect.hooks()).filter(|_| is_due);
    let Some((timeout, text)) = due else { return Ok(None) };

    let deadline = runtime::awake().saturating_add(timeout);
    let launch = Launch {
        command: Command::Shell(text.into()),
        cwd: cwd.into(),
        // A hook that rewrites the history would do so from an empty one.
        env: vec![("HISTFILE".into(), Some("/dev/null".into()))],
        ..hooked.setup.launch.clone()
    };
    let trusted = Memory { state: state.clone(), restorable: state, ..memory.clone() };
    let composing = hooked.clone();
    let (launch, launched) =
        runtime::compute(move || Ok(composing.compose(&trusted, launch))).await?;
    let mut errand = Errand::run(launch, wrap, deadline).await?;
    errand.stop().await;

    let mut changes =
        Changes { cwd: None, ..launched.read(&errand.reply).changes.unwrap_or_default() };
    changes.definitions.retain(|(kind, _), _| {
        shell.login.is_none() && (*kind == Kind::Variable || kind.is_of_a_function())
    });
    if let Some(state) = memory.state.with(changes.clone()) {
        memory.state = Arc::new(state);
    }
    if memory.state.cwd == cwd && shell.commit(changes).is_ok() {
        shell.memory.lock().hooked_in = Some(cwd.into());
    }
    let message =
        format!("The profile's prompt hooks did not finish within profileTimeoutMs in {cwd:?}");
    Ok(errand.is_late.then(|| Error::new(Code::SpawnFailed, message)))
}

/// Whether the text names the program behind a hook, as `direnv allow` does for `_direnv_hook`.
pub fn are_named_in(shell: &Shell, text: &str) -> bool {
    if shell.setup.hook_timeout.is_none() {
        return false;
    }
    let state = shell.login.as_deref().unwrap_or(shell).state();
    let hooks = definitions(&state).flat_map(words::in_text).filter(|name| name.starts_with(b"_"));
    let mut programs =
        hooks.filter_map(|name| name.split(|&byte| byte == b'_').find(|part| !part.is_empty()));
    programs.any(|program| words::in_text(text.as_bytes()).any(|word| word == program))
}

/// The shell that has the profile's hooks, and its state with the variables of `state`.
fn with_hooks<'a>(shell: &'a Shell, state: &Arc<State>) -> (&'a Shell, Arc<State>) {
    match shell.login.as_deref() {
        None => (shell, state.clone()),
        Some(login) => {
            let (cwd, exports) = (state.cwd.clone(), state.exports.clone());
            (
                login,
                Arc::new(State { cwd, exports, definitions: login.state().definitions.clone() }),
            )
        }
    }
}

fn definitions(state: &State) -> impl Iterator<Item = &[u8]> {
    let all = HOOKS.iter().filter_map(|(kind, name)| state.definition(*kind, name.as_bytes()));
    all.filter(|definition| !definition.is_empty())
}
