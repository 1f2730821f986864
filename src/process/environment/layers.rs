//! The fixed sets of variables that go between the host's and the caller's.

/// Changes to the variables. `None` removes one.
pub type Layer = &'static [(&'static str, Option<&'static str>)];

pub const NON_INTERACTIVE: Layer = &[
    ("PAGER", Some("cat")),
    ("GIT_PAGER", Some("cat")),
    ("GH_PAGER", Some("cat")),
    ("MANPAGER", Some("cat")),
    ("AWS_PAGER", Some("")),
    // macOS's ncurses cannot read `DUMB_TERMINFO`, and `tput` must not fail.
    ("TERM", Some(if cfg!(target_os = "macos") { "xterm" } else { "dumb" })),
    ("NO_COLOR", Some("1")),
    ("FORCE_COLOR", None),
    ("CLICOLOR_FORCE", None),
    // On a pipe, Python holds back its output until it has 8 KiB.
    ("PYTHONUNBUFFERED", Some("1")),
    ("GIT_TERMINAL_PROMPT", Some("0")),
    ("GCM_INTERACTIVE", Some("never")),
    ("DEBIAN_FRONTEND", Some("noninteractive")),
];

/// The description in `dumb.ti`, compiled. With the system's own, `tput bold` fails, and ends any
/// script that runs under `set -e`. ncurses takes it from the variable itself, with no file.
pub const DUMB_TERMINFO: Layer = &[("TERMINFO", Some(include_str!("dumb.b64")))];

/// The host's values describe the host's terminal, not this one.
pub const TERMINAL: Layer = &[("TERM", Some("xterm-256color")), ("COLUMNS", None), ("LINES", None)];

/// Inherited from VS Code, it would turn any Electron app that the command starts into Node.
pub const NOT_ELECTRON_AS_NODE: Layer = &[("ELECTRON_RUN_AS_NODE", None)];

/// For a terminal whose host has no locale, such as an app that was opened from the desktop.
/// Programs would print all but ASCII as escapes. Messages and sorting stay those of C. Pipes do
/// without: programs pass bytes through them unchanged, and loading a locale slows every start.
pub const UTF8_LOCALE: Layer = if cfg!(target_os = "macos") {
    &[("LC_CTYPE", Some("UTF-8"))]
} else {
    &[("LANG", Some("C.UTF-8"))]
};
