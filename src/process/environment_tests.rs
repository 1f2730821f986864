use super::*;
use crate::output::TerminalSize;

fn launch(program: &str) -> Launch {
    let host = [("PAGER", "less"), ("TERM", "screen"), ("ELECTRON_RUN_AS_NODE", "1"), ("A", "a")];
    let host_env = host.map(|(name, value)| (name.into(), value.into())).into();
    Launch { host_env, ..Launch::of(Command::Argv(vec![program.into()])) }
}

/// PAGER, TERM, ELECTRON_RUN_AS_NODE and A, with `-` for one that is absent.
fn seen(launch: Launch) -> String {
    let variables: BTreeMap<_, _> = Environment::of(&launch).iter().collect();
    let names = ["PAGER", "TERM", "ELECTRON_RUN_AS_NODE", "A"];
    names.map(|name| *variables.get(name).unwrap_or(&"-")).join(" ")
}

#[test]
fn the_preset_is_the_default_only_without_a_terminal() {
    let terminal = Some(TerminalSize { cols: 80, rows: 24 });
    assert_eq!(seen(launch("git")), "cat dumb - a");
    assert_eq!(seen(Launch { terminal, ..launch("git") }), "less xterm-256color 1 a");
    let env_preset = Some(EnvPreset::NonInteractive);
    assert_eq!(seen(Launch { terminal, env_preset, ..launch("git") }), "cat xterm-256color - a");
    assert_eq!(
        seen(Launch { env_preset: Some(EnvPreset::None), ..launch("git") }),
        "less screen 1 a"
    );
}

#[test]
fn the_host_itself_still_runs_as_node() {
    assert_eq!(seen(launch("/path/to/node")), "cat dumb 1 a");
}

#[test]
fn the_caller_has_the_last_word() {
    let env = vec![("PAGER".into(), Some("more".into())), ("TERM".into(), None)];
    assert_eq!(seen(Launch { env, inherit_env: false, ..launch("git") }), "more - - -");
}

#[test]
fn names_ignore_case_only_on_windows() {
    let expected = if cfg!(windows) { "cat dumb - -" } else { "cat dumb - a" };
    assert_eq!(seen(Launch { env: vec![("a".into(), None)], ..launch("git") }), expected);
}
