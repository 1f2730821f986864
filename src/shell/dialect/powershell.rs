//! Windows PowerShell 5.1, and PowerShell 7 on any system.

use super::{CommandSpec, Invocation};

const RUN: &str = include_str!("../scripts/run.ps1");

#[cfg(unix)]
const SCRIPT: &str = "[IO.File]::ReadAllText('/dev/fd/8')";
#[cfg(windows)]
const SCRIPT: &str = "$env:TASKWARDEN_SCRIPT";

pub fn invocation(spec: &CommandSpec) -> Invocation {
    let exports = spec.exports_of(spec.state).map(|(name, value)| {
        let value = value.map(|value| quote(&String::from_utf8_lossy(value)));
        format!("@({}, {})", quote(name), value.as_deref().unwrap_or("[NullString]::Value"))
    });
    let arguments = [&spec.cwd.to_string_lossy(), spec.text, &with_exit_code(spec)].map(quote);
    let arguments = arguments.into_iter().chain(exports).collect::<Vec<_>>().join(" ");
    let script = format!(". (& {{\n{RUN}}} {arguments})");

    let line = format!(". ([ScriptBlock]::Create({SCRIPT}))");
    let mut flags = vec!["-NoLogo", "-NoProfile"];
    flags.extend((!spec.has_terminal).then_some("-NonInteractive"));
    flags.extend(["-Command", &line]);
    spec.invocation(&flags, script.into())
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
