//! Windows PowerShell 5.1, and PowerShell 7 on any system.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::{CommandSpec, Invocation};

const RUN: &str = include_str!("../scripts/run.ps1");
const EXPORTS: &str = "TASKWARDEN_EXPORTS";
const NEEDS_FULL_LANGUAGE: &str = "if ($ExecutionContext.SessionState.LanguageMode -ne 'FullLanguage') \
    { throw 'A Shell cannot keep its state in Constrained Language Mode. Choose another shell.' }";

#[cfg(unix)]
const SCRIPT: &str = "[IO.File]::ReadAllText('/dev/fd/8')";
#[cfg(windows)]
const SCRIPT: &str = "$env:TASKWARDEN_SCRIPT";

pub fn invocation(spec: &CommandSpec) -> Invocation {
    let exports = spec.exports_of(spec.state).flat_map(|(name, value)| {
        let value = value.into_iter().flat_map(|value| b"=".iter().chain(value.iter()));
        name.as_bytes().iter().chain(value).chain(b"\0").copied()
    });
    let exports = BASE64_STANDARD.encode(exports.collect::<Vec<_>>());
    // Windows may copy a script's text to the event log, secrets and all.
    let (exports, env) = match cfg!(windows) {
        true => (format!("$env:{EXPORTS}"), vec![(EXPORTS, exports)]),
        false => (quote(&exports), Vec::new()),
    };
    let arguments = [&spec.cwd.to_string_lossy(), spec.text, &with_exit_code(spec)].map(quote);
    let script = format!(". (& {{\n{RUN}}} {} {exports})", arguments.join(" "));

    let line = format!("{NEEDS_FULL_LANGUAGE}; . ([ScriptBlock]::Create({SCRIPT}))");
    let mut flags = vec!["-NoLogo", "-NoProfile"];
    if cfg!(windows) {
        flags.extend(["-ExecutionPolicy", "Bypass"]);
    }
    flags.extend((!spec.has_terminal).then_some("-NonInteractive"));
    flags.extend(["-Command", &line]);
    Invocation { env, ..spec.invocation(&flags, script.into()) }
}

/// The text, made to end with the exit code of a plain run. Only within its own block does `$?`
/// tell how it ended.
fn with_exit_code(spec: &CommandSpec) -> String {
    #[cfg(windows)]
    return crate::process::adapt_for_powershell(spec.text, spec.has_terminal);
    #[cfg(unix)]
    return format!("{}\n\nif (-not $?) {{ $Host.SetShouldExit(1) }}", spec.text);
}

/// PowerShell takes the typographic single quotes for quotes too.
fn quote(text: &str) -> String {
    let is_quote = |it| matches!(it, '\'' | '\u{2018}'..='\u{201b}');
    let doubled =
        text.chars().flat_map(|it| std::iter::repeat_n(it, 1 + usize::from(is_quote(it))));
    format!("'{}'", doubled.collect::<String>())
}
