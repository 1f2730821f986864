//! What to run, and how.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::streams::Streams;
use crate::error::{Error, Result};
use crate::output::TerminalSize;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ts_rs::TS)]
#[serde(untagged)]
pub enum Command {
    Shell(String),
    /// A program and its arguments, which no shell sees.
    Argv(Vec<String>),
}

/// A script as it is, or an argv in quotes that are only for people to read.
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

/// A set of variables that goes between the host's and the caller's.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ts_rs::TS)]
#[serde(rename_all = "kebab-case")]
pub enum EnvPreset {
    NonInteractive,
    None,
}

/// Everything that is needed to start a command. The skipped fields go to a holder beside it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Launch {
    pub command: Command,
    pub shell: Option<String>,
    /// Absolute.
    pub cwd: PathBuf,
    /// `process.env`, whether or not it is inherited.
    #[serde(skip)]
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
    /// The time between terminate and kill, if the host dies or drops the handle.
    pub grace: Duration,
    pub keeper: PathBuf,
    pub channel: Option<Channel>,
    /// For a program that JavaScript talks to by itself.
    #[serde(skip)]
    pub streams: Option<Arc<Streams>>,
}

/// A script for a command and its reply, which travel apart from its input and output.
///
/// On Unix, the command reads the script from descriptor 8 and writes its reply to 9. On Windows,
/// the script is the variable `TASKWARDEN_SCRIPT`, and `TASKWARDEN_CHANNEL` names a pipe for the
/// reply, which can be opened once.
#[derive(Clone, Serialize, Deserialize)]
pub struct Channel {
    #[serde(skip)]
    pub script: Vec<u8>,
    /// What the command writes beyond this is read and dropped.
    pub max_reply_bytes: usize,
    /// What the reply must hold for the exit code to count as the command's.
    pub evidence: Option<String>,
}

impl Launch {
    pub fn takes_input(&self) -> bool {
        self.pipe_stdin || self.terminal.is_some()
    }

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
mod tests {
    use super::*;

    fn argv(words: &[&str]) -> Command {
        Command::Argv(words.iter().map(|&word| word.into()).collect())
    }

    fn variable(name: &str, value: &str) -> Launch {
        Launch { env: vec![(name.into(), Some(value.into()))], ..Launch::of(argv(&["true"])) }
    }

    impl Launch {
        /// With the least that a launch can have.
        pub(crate) fn of(command: Command) -> Self {
            Self {
                command,
                shell: None,
                cwd: "/".into(),
                host_env: [].into(),
                inherit_env: true,
                env: Vec::new(),
                env_preset: None,
                exec_path: "/path/to/node".into(),
                pipe_stdin: false,
                merge_stderr: false,
                terminal: None,
                grace: Duration::from_millis(100),
                keeper: PathBuf::new(),
                channel: None,
                streams: None,
            }
        }
    }

    #[test]
    fn an_array_is_shown_as_a_shell_would_take_it() {
        let shown = argv(&["git", "-m", "it's done", "", "*", "a/b.c"]).to_string();
        assert_eq!(shown, r"git -m 'it'\''s done' '' '*' a/b.c");
    }

    #[test]
    fn bad_input_names_its_option() {
        let valid = || Launch::of(argv(&["echo", ""]));
        assert_eq!(valid().validate(), Ok(()));
        for (launch, words) in [
            (Launch::of(Command::Shell(" \n".into())), "command is empty"),
            (Launch::of(Command::Shell("a\0".into())), "command holds a NUL"),
            (Launch::of(argv(&[])), "command is empty"),
            (Launch::of(argv(&["", "a"])), "command[0] is empty"),
            (Launch::of(argv(&["echo", "a\0"])), "command[1] holds a NUL"),
            (Launch { shell: Some(String::new()), ..valid() }, "shell is empty"),
            (Launch { cwd: "/a\0".into(), ..valid() }, "cwd holds a NUL"),
            (Launch { keeper: "/a\0".into(), ..valid() }, "keeperPath holds a NUL"),
            (Launch { host_env: [("A".into(), "\0".into())].into(), ..valid() }, "process.env"),
            (variable("A=B", ""), "env has the name \"A=B\""),
            (variable("", ""), "env has the name \"\""),
            (variable("A", "\0"), "env.A holds a NUL"),
        ] {
            let error = launch.validate().unwrap_err();
            assert!(error.message.starts_with(words), "{error}");
        }
    }
}
