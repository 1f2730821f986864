//! The command line that carries a script to a shell, or arguments to a program, unchanged.

use super::lookup::file_name;
use super::{powershell, quoting};

/// The limits on a command line, in UTF-16 units.
const LONGEST_LINE: usize = 32_766;
const LONGEST_LINE_FOR_CMD: usize = 8_191;

/// Carries the script to a POSIX shell. Git Bash has rules of its own for backslashes in its command
/// line, and cuts an argument short at 8,192 characters.
const SCRIPT_VARIABLE: &str = "TASKWARDEN_SCRIPT";

#[derive(Debug, PartialEq)]
pub struct Invocation {
    pub program: String,
    pub line: String,
    /// To be added to the environment.
    pub variable: Option<Variable>,
    pub is_for_cmd: bool,
}

#[derive(Debug, PartialEq)]
pub enum Refusal {
    LineBreakInScript,
    LineBreakInArgument { index: usize },
    TooLong { length: usize, limit: usize },
}

type Result<T> = std::result::Result<T, Refusal>;

impl Invocation {
    /// `cmd` is the path of cmd.exe, which runs batch files.
    pub fn of_program(program: &str, arguments: &[impl AsRef<str>], cmd: &str) -> Result<Self> {
        let arguments = arguments.iter().map(AsRef::as_ref);
        let name = file_name(program);
        if !name.ends_with(".bat") && !name.ends_with(".cmd") {
            return Self::new(program, arguments.map(quoting::for_program), false);
        }
        if let Some(index) = arguments.clone().position(has_line_break) {
            return Err(Refusal::LineBreakInArgument { index });
        }
        let mut words = vec![format!("\"{}\"", quoting::without_variables(program))];
        words.extend(arguments.map(quoting::for_batch));
        // Whatever the registry says: the quoting needs extensions, and `!name!` is to stay text.
        Self::of_cmd(cmd, "/d /e:on /v:off", &words.join(" "))
    }

    pub fn of_script(shell: &str, script: &str, has_terminal: bool, cmd: &str) -> Result<Self> {
        if is_cmd(shell) {
            return Self::of_cmd(shell, "/d", one_line(script)?);
        }
        let (arguments, variable) = script_arguments(shell, script, has_terminal)?;
        Ok(Self { variable, ..Self::of_program(shell, &arguments, cmd)? })
    }

    /// With /s, cmd.exe drops the outer quotes and leaves the rest alone. /d skips AutoRun.
    fn of_cmd(cmd: &str, switches: &str, script: &str) -> Result<Self> {
        Self::new(cmd, [format!("{switches} /s /c \"{script}\"")].into_iter(), true)
    }

    fn new(program: &str, words: impl Iterator<Item = String>, is_for_cmd: bool) -> Result<Self> {
        // The first word knows no escapes, and needs none: a path cannot hold a quote.
        let line = words.fold(format!("\"{program}\""), |line, word| line + " " + &word);
        let length = line.encode_utf16().count();
        let limit = if is_for_cmd { LONGEST_LINE_FOR_CMD } else { LONGEST_LINE };
        if length > limit {
            return Err(Refusal::TooLong { length, limit });
        }
        Ok(Self { program: program.to_owned(), line, variable: None, is_for_cmd })
    }
}

/// A variable that is to be added to the environment.
type Variable = (&'static str, String);

/// The arguments that carry a script to a shell, even through a program that quotes them anew.
pub fn script_arguments(
    shell: &str,
    script: &str,
    has_terminal: bool,
) -> Result<(Vec<String>, Option<Variable>)> {
    let words = |words: &[&str]| words.iter().copied().map(String::from).collect();
    Ok(match file_name(shell).trim_end_matches(".exe") {
        "cmd" => match one_line(script)? {
            // Quoting adds backslashes here, which cmd.exe would keep. So one cmd.exe hands the
            // text to another, as the value of a variable, which it does not parse.
            script if script.contains('"') || script.ends_with('\\') => {
                let text = format!("!{SCRIPT_VARIABLE}!");
                let arguments = words(&["/d", "/v:on", "/c", shell, "/d", "/s", "/c", &text]);
                (arguments, Some((SCRIPT_VARIABLE, format!("\"{script}\""))))
            }
            script => (words(&["/d", "/s", "/c", script]), None),
        },
        // With -EncodedCommand, they would write their errors as XML.
        "powershell" | "pwsh" => {
            let script = powershell::adapt(script, has_terminal);
            let mut arguments = vec!["-NoLogo", "-NoProfile"];
            // By default, Windows refuses npm.ps1. This is for the one process.
            arguments.extend(["-ExecutionPolicy", "Bypass"]);
            arguments.extend((!has_terminal).then_some("-NonInteractive"));
            arguments.extend(["-Command", &script]);
            (words(&arguments), None)
        }
        "bash" | "sh" | "dash" | "zsh" => {
            // WSL's bash.exe passes no variable on, and must not seem to have succeeded.
            let stub = format!("eval \"${{{SCRIPT_VARIABLE}:?}}\"");
            let variable = (SCRIPT_VARIABLE, format!("unset {SCRIPT_VARIABLE}; {script}"));
            (words(&["-c", &stub]), Some(variable))
        }
        _ => (words(&["-c", script]), None),
    })
}

fn is_cmd(shell: &str) -> bool {
    file_name(shell).trim_end_matches(".exe") == "cmd"
}

fn one_line(script: &str) -> Result<&str> {
    let script = script.trim_matches(['\r', '\n']);
    if has_line_break(script) { Err(Refusal::LineBreakInScript) } else { Ok(script) }
}

fn has_line_break(text: &str) -> bool {
    text.contains(['\r', '\n'])
}

#[cfg(test)]
mod tests {
    use super::*;

    const CMD: &str = r"C:\cmd.exe";

    fn script(shell: &str, script: &str) -> Result<Invocation> {
        Invocation::of_script(shell, script, false, CMD)
    }

    #[test]
    fn cmd_gets_its_script_untouched() {
        let line = script(CMD, "\"a b\" %C% & echo \\\"\r\n").unwrap().line;
        assert_eq!(line, r#""C:\cmd.exe" /d /s /c ""a b" %C% & echo \"""#);
    }

    #[test]
    fn what_cmd_would_drop_is_refused() {
        assert_eq!(script(r"C:\CMD.EXE", "a\nb"), Err(Refusal::LineBreakInScript));
        for broken in ["a\nb", "a\r"] {
            let refusal = Refusal::LineBreakInArgument { index: 1 };
            assert_eq!(Invocation::of_program("a.cmd", &["ok", broken], CMD), Err(refusal));
            assert!(Invocation::of_program("a.exe", &["ok", broken], CMD).is_ok());
        }
    }

    #[test]
    fn a_batch_file_is_known_however_its_name_is_written() {
        for name in ["a.cmd", "a.BAT", "a.cmd. ."] {
            let Invocation { program, line, .. } =
                Invocation::of_program(name, &["&b"], CMD).unwrap();
            assert_eq!(program, CMD);
            assert_eq!(line, format!(r#""C:\cmd.exe" /d /e:on /v:off /s /c ""{name}" "&b"""#));
        }
    }

    #[test]
    fn powershell_may_prompt_only_on_a_terminal() {
        for shell in [r"C:\pwsh.exe", r"C:\PowerShell.exe"] {
            let line =
                |terminal| Invocation::of_script(shell, r#"echo "a""#, terminal, CMD).unwrap().line;
            let start = format!("\"{shell}\" -NoLogo -NoProfile -ExecutionPolicy Bypass");
            assert!(line(true).starts_with(&format!(r#"{start} -Command "echo \"a\""#)));
            assert!(line(false).starts_with(&format!("{start} -NonInteractive -Command ")));
        }
    }

    #[test]
    fn each_limit_counts_utf16_units() {
        let fitting = "中".repeat(LONGEST_LINE_FOR_CMD - r#""C:\cmd.exe" /d /s /c """#.len());
        assert!(script(CMD, &fitting).is_ok());
        assert_eq!(
            script(CMD, &(fitting + "😀")),
            Err(Refusal::TooLong { length: 8193, limit: 8191 })
        );
        let refusal = Invocation::of_program("a", &["b".repeat(32_763)], CMD);
        assert_eq!(refusal, Err(Refusal::TooLong { length: 32_767, limit: 32_766 }));
    }

    #[cfg(unix)]
    #[test]
    fn a_posix_shell_runs_the_variable_and_fails_without_it() {
        let text =
            "cat <<'END'\na\\\\b  \"*\" $x\nEND\necho \"${TASKWARDEN_SCRIPT-unset} $#\"; exit 7";
        let Invocation { line, variable, .. } = script("bash.exe", text).unwrap();
        let stub = line.strip_prefix(r#""bash.exe" -c ""#).unwrap().strip_suffix('"').unwrap();
        let run = |variable: Option<(&str, String)>| {
            let mut shell = std::process::Command::new("sh");
            shell.args(["-c", &stub.replace(r#"\""#, "\"")]).envs(variable).output().unwrap()
        };
        let ran = run(variable);
        assert_eq!(String::from_utf8_lossy(&ran.stdout), "a\\\\b  \"*\" $x\nunset 0\n");
        assert_eq!(ran.status.code(), Some(7));
        assert!(!run(None).status.success());
    }
}
