//! The names that mean something to a shell itself.

/// Names with spaces between them.
#[derive(Clone, Copy, Debug)]
pub struct Names(pub &'static str);

impl Names {
    pub fn contains(self, word: &[u8]) -> bool {
        self.0.split(' ').any(|name| name.as_bytes() == word)
    }
}

/// Variables that describe one process or hold a command's text. Nothing of them is handed on.
pub const PER_PROCESS: Names = Names(
    "_ PWD SHLVL BASHOPTS SHELLOPTS BASH_EXECUTION_STRING ZSH_EXECUTION_STRING BASH_SOURCE \
     BASH_XTRACEFD",
);

// The variables whose values each shell sets. Only whether they are exported is handed on.
pub const SET_BY_BASH: Names = Names(
    "BASH BASHPID BASH_ALIASES BASH_ARGC BASH_ARGV BASH_ARGV0 BASH_CMDS BASH_COMMAND BASH_LINENO \
     BASH_MONOSECONDS BASH_REMATCH BASH_SUBSHELL BASH_TRAPSIG BASH_VERSINFO COPROC COPROC_PID \
     DIRSTACK EPOCHREALTIME EPOCHSECONDS EUID FUNCNAME GROUPS HISTCMD LINENO OPTIND PIPESTATUS \
     PPID RANDOM SECONDS SRANDOM UID",
);
pub const SET_BY_ZSH: Names = Names(
    "ARGC EGID ERRNO EUID GID HISTCMD LINENO OPTIND PPID RANDOM SECONDS TRY_BLOCK_ERROR \
     TRY_BLOCK_INTERRUPT TTY TTYIDLE UID USERNAME ZSH_EVAL_CONTEXT ZSH_SUBSHELL argv pipestatus \
     signals status zsh_eval_context zshexit_functions",
);
/// sh can be bash or ksh. Variables that never change need not be listed.
pub const SET_BY_SH: Names = Names(
    "BASHPID BASH_ALIASES BASH_ARGC BASH_ARGV BASH_CMDS BASH_COMMAND BASH_LINENO BASH_REMATCH \
     DIRSTACK EPOCHREALTIME EPOCHSECONDS FUNCNAME HISTCMD LINENO OPTIND PIPESTATUS RANDOM SECONDS",
);
pub const SET_BY_FISH: Names = Names(
    "CMD_DURATION argv fish_kill_signal fish_killring history last_pid pipestatus status \
     status_generation",
);

/// Set by a shell that has a terminal, to the size of that one terminal.
pub const TERMINAL_SIZE: Names = Names("COLUMNS LINES");

/// Options that belong to one command, or that only describe how a shell was started.
pub const TRANSIENT_OPTIONS: Names = Names(
    "errexit errreturn nounset pipefail xtrace verbose noexec onecmd singlecommand sourcetrace \
     extdebug localoptions emacs vi histexpand history monitor notify ignoreeof interactive \
     interactive-comments interactive_comments login login_shell privileged restricted \
     restricted_shell shinstdin stdin zle norcs noglobalrcs nohashdirs",
);

/// The builtins that only print, return a status, or change the cwd or a variable.
pub const SIMPLE_BUILTINS: Names = Names(": [ cd echo export false kill pwd times true");

/// The other builtins of bash and zsh, and their reserved words.
pub const OTHER_BUILTINS: Names = Names(
    "- . alias autoload bg bind bindkey break builtin bye caller case chdir command compgen \
     complete compopt continue coproc declare dirs disable disown do done echotc echoti elif else \
     emulate enable end esac eval exec exit fc fg fi float for foreach function functions getln \
     getopts hash help history if integer jobs let limit local logout mapfile nocorrect noglob \
     popd print printf private pushd pushln r read readarray readonly rehash repeat return sched \
     select set setopt shift shopt source suspend test then time trap ttyctl type typeset ulimit \
     umask unalias unfunction unhash unlimit unset unsetopt until vared wait whence where which \
     while zcompile zformat zle zmodload zparseopts zregexparse zstyle",
);
