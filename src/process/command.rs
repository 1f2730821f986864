//! What to run, and how.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;

use super::EnvPreset;
use crate::error::{Error, Result};
use crate::output::TerminalSize;

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(untagged)]
pub enum Command {
    Shell(String),
    /// A program and its arguments, which no shell sees.
    Argv(Vec<String>),
}

/// For people to read. Nothing runs this text.
impl fmt::Display for Command {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Shell(script) => formatter.write_str(script),
            Self::Argv(argv) => {
                let words: Vec<String> = argv.iter().map(|word| quoted(word)).collect();
                formatter.write_str(&words.join(" "))
            }
        }
    }
}

fn quoted(word: &str) -> String {
    let is_plain =
        |c: char| c.is_alphanumeric() || "%+,-./:=@_".contains(c) || c == std::path::MAIN_SEPARATOR;
    if !word.is_empty() && word.chars().all(is_plain) {
        word.to_owned()
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}

#[derive(Clone)]
pub struct Launch {
    pub command: Command,
    pub shell: Option<String>,
    /// Absolute.
    pub cwd: PathBuf,
    /// `process.env`, whether or not it is inherited.
    pub host_env: Arc<[(String, String)]>,
    pub inherit_env: bool,
    /// `None` removes a variable.
    pub env: Vec<(String, Option<String>)>,
    /// The default depends on whether there is a terminal.
    pub env_preset: Option<EnvPreset>,
    /// `process.execPath`.
    pub exec_path: String,
    pub pipe_stdin: bool,
    pub merge_stderr: bool,
    pub terminal: Option<TerminalSize>,
    /// Between asking and forcing, should the host die or drop the handle.
    pub grace: Duration,
    pub keeper: PathBuf,
}

impl Launch {
    /// Refuses what no system could run. Does no I/O.
    pub fn validate(&self) -> Result<()> {
        match &self.command {
            Command::Shell(script) => require_text("command", script)?,
            Command::Argv(argv) => {
                let program = argv.first().ok_or_else(|| Error::invalid("command is empty"))?;
                require_text("command[0]", program)?;
                for (index, argument) in argv.iter().enumerate() {
                    refuse_nul(format_args!("command[{index}]"), argument.as_bytes())?;
                }
            }
        }
        if let Some(shell) = &self.shell {
            require_text("shell", shell)?;
        }
        refuse_nul("cwd", self.cwd.as_os_str().as_encoded_bytes())?;
        refuse_nul("keeperPath", self.keeper.as_os_str().as_encoded_bytes())?;
        for (name, value) in &self.env {
            if name.is_empty() || name.contains(['=', '\0']) {
                return Err(Error::invalid(format!(
                    "env has the name {name:?}, but a name cannot be empty or hold \"=\" or NUL"
                )));
            }
            refuse_nul(format_args!("env.{name}"), value.as_deref().unwrap_or("").as_bytes())?;
        }
        for (name, value) in self.host_env.iter().filter(|_| self.inherit_env) {
            for text in [name, value] {
                refuse_nul(format_args!("process.env[{name:?}]"), text.as_bytes())?;
            }
        }
        Ok(())
    }
}

fn require_text(option: &str, text: &str) -> Result<()> {
    if text.trim().is_empty() {
        return Err(Error::invalid(format!("{option} is empty")));
    }
    refuse_nul(option, text.as_bytes())
}

fn refuse_nul(option: impl fmt::Display, bytes: &[u8]) -> Result<()> {
    match memchr::memchr(0, bytes) {
        Some(at) => Err(Error::invalid(format!("{option} holds a NUL character, at byte {at}"))),
        None => Ok(()),
    }
}

#[cfg(test)]
#[path = "command_tests.rs"]
mod tests;
