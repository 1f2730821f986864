//! A command's variables: the host's, then the preset, then the terminal's, then the caller's.

mod editors;
mod layers;

use std::borrow::Cow;
use std::collections::BTreeMap;

use self::layers::{
    DUMB_TERMINFO, Layer, NON_INTERACTIVE, NOT_ELECTRON_AS_NODE, TERMINAL, UTF8_LOCALE,
};
use super::command::{Command, EnvPreset, Launch};
use super::cwd;

/// The variables of one command, sorted by name. On Windows, names ignore case.
pub struct Environment<'a> {
    variables: BTreeMap<Cow<'a, str>, (&'a str, &'a str)>,
    host_path: Option<&'a str>,
}

impl Launch {
    /// The variables that the command would get, sorted by name.
    pub fn variables(&self) -> Vec<(String, String)> {
        Environment::of(self).iter().map(|(name, value)| (name.into(), value.into())).collect()
    }
}

impl<'a> Environment<'a> {
    pub fn of(launch: &'a Launch) -> Self {
        let host_path = launch.host_env.iter().find(|(name, _)| key(name) == "PATH");
        let host_path = host_path.map(|(_, path)| path.as_str());
        let mut environment = Self { variables: BTreeMap::new(), host_path };

        if launch.inherit_env {
            environment
                .apply(launch.host_env.iter().map(|(name, value)| (&**name, Some(&**value))));
        } else if cfg!(windows) {
            // Without these, a program can open no socket, and find no other by its name.
            let is_needed = |name| matches!(&*key(name), "SYSTEMROOT" | "PATHEXT" | "COMSPEC");
            let needed = launch.host_env.iter().filter(|(name, _)| is_needed(name));
            environment.apply(needed.map(|(name, value)| (&**name, Some(&**value))));
        }
        // A shell checks the PWD that it inherits, which may be the host's way through a link.
        let shell_checks =
            || matches!(launch.command, Command::Shell(_)) && cwd::is_hosts(&launch.cwd);
        if cfg!(unix) && launch.inherit_env && launch.streams.is_none() && !shell_checks() {
            environment.apply([("PWD", cwd::as_pwd(&launch.cwd))].into_iter());
        }
        let default = launch.terminal.map_or(EnvPreset::NonInteractive, |_| EnvPreset::None);
        let is_non_interactive = launch.env_preset.unwrap_or(default) == EnvPreset::NonInteractive;
        if is_non_interactive {
            environment.add_non_interactive(launch);
        }
        if launch.terminal.is_some() {
            environment.add(TERMINAL);
            if cfg!(unix) && !environment.has_locale() {
                environment.add(UTF8_LOCALE);
            }
        }
        if (is_non_interactive || launch.terminal.is_some()) && !runs_the_host(launch) {
            environment.add(NOT_ELECTRON_AS_NODE);
            environment.leave_snap();
        }
        environment.apply(launch.env.iter().map(|(name, value)| (&**name, value.as_deref())));
        environment
    }

    fn add_non_interactive(&mut self, launch: &'a Launch) {
        self.add(NON_INTERACTIVE);
        self.add(editors::EDITORS);
        for (name, note) in editors::NOTED {
            let given = launch.env.iter().rfind(|it| it.0 == name);
            self.apply([(note, given.and_then(|it| it.1.as_deref()))].into_iter());
        }
        if cfg!(windows) && self.get("PYTHONIOENCODING").is_none() {
            // Python writes the ANSI code page to a pipe, and raises on any other character.
            self.add(&[("PYTHONIOENCODING", Some("utf-8"))]);
        }
        if cfg!(windows) {
            // wsl.exe would write UTF-16, with no mark.
            self.add(&[("WSL_UTF8", Some("1"))]);
        }
        // Any other TERM may need the host's own TERMINFO.
        let stays_dumb = launch.terminal.is_none() && launch.env.iter().all(|it| it.0 != "TERM");
        if cfg!(target_os = "linux") && stays_dumb {
            self.add(DUMB_TERMINFO);
        }
    }

    /// As a Snap, VS Code points variables such as GTK_PATH at its own libraries, which break other
    /// programs. It keeps each original under a second name, where empty stands for unset.
    fn leave_snap(&mut self) {
        let saved = self.iter().filter_map(|(saved, value)| {
            let name = saved.strip_suffix("_VSCODE_SNAP_ORIG").filter(|it| !it.is_empty())?;
            Some([(name, Some(value).filter(|it| !it.is_empty())), (saved, None)])
        });
        self.apply(saved.flatten().collect::<Vec<_>>().into_iter());
    }

    fn has_locale(&self) -> bool {
        let is_set = |name| self.get(name).is_some_and(|value| !value.is_empty());
        ["LC_ALL", "LC_CTYPE", "LANG"].into_iter().any(is_set)
    }

    fn add(&mut self, layer: Layer) {
        self.apply(layer.iter().copied());
    }

    fn apply(&mut self, layer: impl Iterator<Item = (&'a str, Option<&'a str>)>) {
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
    pub fn set(&mut self, name: &'a str, value: Option<&'a str>) {
        self.apply([(name, value)].into_iter());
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
mod tests {
    use super::*;
    use crate::output::TerminalSize;

    fn launch(program: &str) -> Launch {
        let host =
            [("PAGER", "less"), ("TERM", "screen"), ("ELECTRON_RUN_AS_NODE", "1"), ("A", "a")];
        let host_env = host.map(|(name, value)| (name.into(), value.into())).into();
        Launch { host_env, ..Launch::of(Command::Argv(vec![program.into()])) }
    }

    const PLAIN: &str = if cfg!(target_os = "macos") { "xterm" } else { "dumb" };

    /// PAGER, TERM, ELECTRON_RUN_AS_NODE and A, with `-` for one that is absent.
    fn seen(launch: Launch) -> String {
        let variables: BTreeMap<_, _> = Environment::of(&launch).iter().collect();
        let names = ["PAGER", "TERM", "ELECTRON_RUN_AS_NODE", "A"];
        names.map(|name| *variables.get(name).unwrap_or(&"-")).join(" ")
    }

    #[test]
    fn the_preset_is_the_default_only_without_a_terminal() {
        let terminal = Some(TerminalSize { cols: 80, rows: 24 });
        assert_eq!(seen(launch("git")), format!("cat {PLAIN} - a"));
        assert_eq!(seen(Launch { terminal, ..launch("git") }), "less xterm-256color - a");
        let env_preset = Some(EnvPreset::NonInteractive);
        assert_eq!(
            seen(Launch { terminal, env_preset, ..launch("git") }),
            "cat xterm-256color - a"
        );
        assert_eq!(
            seen(Launch { env_preset: Some(EnvPreset::None), ..launch("git") }),
            "less screen 1 a"
        );
    }

    #[test]
    fn the_host_itself_still_runs_as_node() {
        assert_eq!(seen(launch("/path/to/node")), format!("cat {PLAIN} 1 a"));
    }

    #[test]
    fn the_caller_has_the_last_word() {
        let env = vec![("PAGER".into(), Some("more".into())), ("TERM".into(), None)];
        assert_eq!(seen(Launch { env, inherit_env: false, ..launch("git") }), "more - - -");
    }

    #[test]
    fn names_ignore_case_only_on_windows() {
        let expected = format!("cat {PLAIN} - {}", if cfg!(windows) { "-" } else { "a" });
        assert_eq!(seen(Launch { env: vec![("a".into(), None)], ..launch("git") }), expected);
    }
}
