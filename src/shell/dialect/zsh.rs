//! zsh, from version 5.

use super::script::{Purpose, Script, Syntax, loader};
use super::{CommandSpec, Invocation, Launcher, strings};
use crate::shell::model::names::SET_BY_ZSH;
use crate::shell::model::reach::Reach;
use crate::shell::model::state::{Kind, State};
use crate::shell::model::words::quote;

const CHANNEL: &str = include_str!("../scripts/channel.zsh");
const REPORT: &str = include_str!("../scripts/report.zsh");
const EXIT: &str = include_str!("../scripts/exit.zsh");
const PROFILE: &str = include_str!("../scripts/profile.zsh");
pub const HOOKS: &str = include_str!("../scripts/hooks.zsh");

const SYNTAX: Syntax = Syntax {
    builtin: "builtin ",
    quote: |text| quote(text),
    unexport: "typeset +x",
    no_previous_folder: "OLDPWD=$PWD",
    aliases: &[
        (Kind::Alias, "alias --"),
        (Kind::GlobalAlias, "alias -g --"),
        (Kind::SuffixAlias, "alias -s --"),
    ],
    automatic: SET_BY_ZSH,
};

pub fn invocation(spec: &CommandSpec) -> Invocation {
    let reach = spec.reach();
    // Without -f, ~/.zshenv would be read before each command.
    let mut flags = vec!["-f"];
    let mut script = Script::new(&SYNTAX, spec);
    if spec.needs_job_control() {
        // Only an interactive zsh gives the terminal to a job. It is to behave as any other.
        flags.push("-i");
        script.line("builtin setopt interactivecomments rmstarsilent nocheckjobs nohup nobanghist");
        script.line(r"builtin trap '\builtin exit 143' TERM");
    }
    script.with_word("ZSH_EXECUTION_STRING=", spec.text, "");
    if reach == Reach::Programs {
        script.line("{");
    } else {
        let parts = if reach == Reach::Everything { "all" } else { "variables" };
        script.line(CHANNEL);
        script.line(format!("{{ __taskwarden_parts={parts}"));
        script.line(REPORT);
        script.line(EXIT);
    }
    script.restore(|script, state, purpose| {
        script.restore_variables(state);
        restore_functions(script, state, purpose, reach);
        if reach > Reach::Programs && matches!(purpose, Purpose::Command) {
            script.line("__taskwarden before");
        }
        script.restore_syntax(state);
    });
    script.line(match reach {
        Reach::Programs => "} >&9 2>&1 && exec 8<&- 9>&-",
        Reach::Variables | Reach::Everything => "} >&$__taskwarden_fd 2>&1",
    });
    let line =
        format!("{}; {}builtin eval -- \"$ZSH_EXECUTION_STRING\"", loader(), script.last_status());
    flags.extend(["-c", &line, spec.shell_name]);
    spec.invocation(&flags, script.finish())
}

fn restore_functions(script: &mut Script, state: &State, purpose: Purpose, reach: Reach) {
    for (name, body) in state.definitions_of(Kind::Function) {
        if purpose.needs_function(name, body, reach == Reach::Everything) {
            script.with_word("__taskwarden_name=", name, "");
            script.with_word("functions[$__taskwarden_name]=", body, "");
        }
    }
    script.line("builtin unset __taskwarden_name");
}

pub fn profile_launcher(shell: &str) -> Launcher {
    // An rc file may use any descriptor below 10 for itself.
    let launcher = format!(
        "{REPORT}__taskwarden before >&9; exec {{fd}}>&9 9>&- 8<&-; \
         export __taskwarden_fd=$fd; exec \"$0\" \"$@\""
    );
    Launcher {
        argv: strings([shell, "-f", "-c", &launcher]),
        // An exit would run ~/.zlogout, and rewrite the history file.
        script: format!(
            "{PROFILE}{REPORT}__taskwarden all >&$__taskwarden_fd; builtin kill -KILL $$"
        ),
    }
}
