//! The editors of the non-interactive preset. Nobody can see the user's own, so it is not opened,
//! and a line says so. One that the command names is used.

use super::layers::Layer;

/// It has no quotes, because programs split `EDITOR` in different ways. They add the file's name.
macro_rules! notice {
    () => {
        "echo No editor was opened. To give one, set EDITOR to a program such as sed -i, or to vim on a terminal. Going on without changes to"
    };
}

/// A shell pattern for the editors that are known to wait for nobody.
macro_rules! filters {
    () => {
        r"sed\ *|perl\ *|awk\ *|cp\ *|cat\ *|echo\ *|printf\ *|true|:|*.sh"
    };
}

/// Empties `$e` if that editor would wait for a person who cannot answer it.
macro_rules! waiting {
    () => {
        concat!(
            r#"p=${e%% *}; case "${p##*/} $e" in *\ --wait*|*\ -w|*notepad*|gvim*|mvim*) e= ;; "#,
            r#"vi\ *|vim*|nvim*|nano*|pico\ *|micro\ *|hx\ *|kak\ *|emacs*|editor\ *|*rebase-tool*) "#,
            r#"[ -t 0 ] || e= ;; esac; "#,
        )
    };
}

/// Picks the editor for git, which would otherwise prefer the user's `core.editor`. An editor is the
/// command's own if `git -c` gives it, or if its variable has changed since the launch.
#[rustfmt::skip]
const GIT_EDITOR: &str = concat!(
    "f() { c=$(git config core.editor); e=${VISUAL:-$EDITOR}; ",
    "case $e in ", filters!(), r#") ;; "$TASKWARDEN_VISUAL"|"$TASKWARDEN_EDITOR") e= ;; esac; "#,
    "case $GIT_CONFIG_PARAMETERS in *core.editor*) e=$c ;; esac; ",
    r"case $e in ''|echo\ No\ editor*) case $c in ", filters!(), ") e=$c ;; esac ;; esac; ",
    waiting!(),
    r#"eval "${e:-"#, notice!(), r#"}"' "$@"'; }; f"#,
);

/// The list of a rebase goes to `sequence.editor` if that is the command's own or a filter.
#[rustfmt::skip]
const SEQUENCE_EDITOR: &str = concat!(
    "g() { e=$(git config sequence.editor); ",
    "case $GIT_CONFIG_PARAMETERS in *sequence.editor*) ;; ",
    "*) case $e in ", filters!(), ") ;; *) e=$GIT_EDITOR ;; esac ;; esac; ",
    r#"case $e in 'f() '*) ;; *) "#, waiting!(), ";; esac; ",
    r#"eval "${e:-"#, notice!(), r#"}"' "$@"'; }; g"#,
);

pub const EDITORS: Layer = &[
    ("EDITOR", Some(notice!())),
    ("GIT_EDITOR", Some(GIT_EDITOR)),
    ("GIT_SEQUENCE_EDITOR", Some(SEQUENCE_EDITOR)),
    // On Windows, Mercurial gives it to cmd.exe.
    (
        "HGEDITOR",
        Some(if cfg!(windows) {
            notice!()
        } else {
            r#"f() { eval "${VISUAL:-$EDITOR}"' "$@"'; }; f"#
        }),
    ),
    // These come before EDITOR. They are removed, so that `EDITOR=script command` still works.
    ("VISUAL", None),
    ("GH_EDITOR", None),
    ("KUBE_EDITOR", None),
    ("SUDO_EDITOR", None),
    ("SVN_EDITOR", None),
    ("SYSTEMD_EDITOR", None),
];

/// Each variable that the caller's `env` may set, often from `process.env`, and where its value is
/// noted. That editor is the user's, and not the command's.
pub const NOTED: [(&str, &str); 2] =
    [("EDITOR", "TASKWARDEN_EDITOR"), ("VISUAL", "TASKWARDEN_VISUAL")];
