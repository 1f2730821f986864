//! A command's variables: the host's, then the preset, then the terminal's, then the caller's.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::Deserialize;

use super::{Command, Launch};

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum EnvPreset {
    NonInteractive,
    None,
}

/// `None` removes a variable.
type Layer = &'static [(&'static str, Option<&'static str>)];

const NON_INTERACTIVE: Layer = &[
    ("PAGER", Some("cat")),
    ("GIT_PAGER", Some("cat")),
    ("GH_PAGER", Some("cat")),
    ("MANPAGER", Some("cat")),
    ("AWS_PAGER", Some("")),
    ("TERM", Some("dumb")),
    ("NO_COLOR", Some("1")),
    ("FORCE_COLOR", None),
    ("CLICOLOR_FORCE", None),
    ("GIT_TERMINAL_PROMPT", Some("0")),
    ("GCM_INTERACTIVE", Some("never")),
    // git takes the message as it stands, and never waits for an editor that nobody can see.
    ("GIT_EDITOR", Some("true")),
];

/// The host's values describe the host's terminal, not this one.
const TERMINAL: Layer = &[("TERM", Some("xterm-256color")), ("COLUMNS", None), ("LINES", None)];

/// Inherited from VS Code, it would turn any Electron app that the command starts into Node.
const NOT_THE_HOST: Layer = &[("ELECTRON_RUN_AS_NODE", None)];

/// Sorted by name. On Windows, names ignore case.
pub struct Environment<'a> {
    variables: BTreeMap<Cow<'a, str>, (&'a str, &'a str)>,
    host_path: Option<&'a str>,
}

impl<'a> Environment<'a> {
    pub fn of(launch: &'a Launch) -> Self {
        let host_path = launch.host_env.iter().find(|(name, _)| key(name) == "PATH");
        let host_path = host_path.map(|(_, path)| path.as_str());
        let mut environment = Self { variables: BTreeMap::new(), host_path };

        if launch.inherit_env {
            environment.lay(launch.host_env.iter().map(|(name, value)| (&**name, Some(&**value))));
        } else if cfg!(windows) {
            // Without it, a program can open no socket and get no random numbers.
            let root = launch.host_env.iter().filter(|(name, _)| key(name) == "SYSTEMROOT");
            environment.lay(root.map(|(name, value)| (&**name, Some(&**value))));
        }
        let default = launch.terminal.map_or(EnvPreset::NonInteractive, |_| EnvPreset::None);
        if launch.env_preset.unwrap_or(default) == EnvPreset::NonInteractive {
            environment.lay(NON_INTERACTIVE.iter().copied());
            if !runs_the_host(launch) {
                environment.lay(NOT_THE_HOST.iter().copied());
            }
        }
        if launch.terminal.is_some() {
            environment.lay(TERMINAL.iter().copied());
        }
        environment.lay(launch.env.iter().map(|(name, value)| (&**name, value.as_deref())));
        environment
    }

    fn lay(&mut self, layer: impl Iterator<Item = (&'a str, Option<&'a str>)>) {
        for (name, value) in layer {
            match value {
                Some(value) => self.variables.insert(key(name), (name, value)),
                None => self.variables.remove(&key(name)),
            };
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (&'a str, &'a str)> {
        self.variables.values().copied()
    }

    pub fn get(&self, name: &str) -> Option<&'a str> {
        self.variables.get(&*key(name)).map(|&(_, value)| value)
    }

    /// Where to look for the program: the command's own PATH, or else the host's.
    pub fn search_path(&self) -> Option<&'a str> {
        self.get("PATH").or(self.host_path)
    }

    #[cfg(unix)]
    pub fn host_path(&self) -> Option<&'a str> {
        self.host_path
    }

    #[cfg(windows)]
    pub fn with(mut self, name: &'a str, value: &'a str) -> Self {
        self.variables.insert(key(name), (name, value));
        self
    }
}

fn key(name: &str) -> Cow<'_, str> {
    // Windows maps one letter to one letter: to it, "ß" is not "SS".
    let upper = |c: char| c.to_uppercase().reduce(|_, _| c).unwrap_or(c);
    if cfg!(windows) { name.chars().map(upper).collect() } else { name.into() }
}

fn runs_the_host(launch: &Launch) -> bool {
    matches!(&launch.command, Command::Argv(argv) if argv.first() == Some(&launch.exec_path))
}

#[cfg(test)]
#[path = "environment_tests.rs"]
mod tests;
