//! The command line that carries a script to a shell, or arguments to a program, unchanged.

use super::lookup::file_name;
use super::quoting;

/// In UTF-16 units.
const LONGEST_LINE: usize = 32_766;
const LONGEST_LINE_FOR_CMD: usize = 8_191;

/// Git Bash has rules of its own for backslashes in its command line, and cuts an argument short
/// at 8,192 characters. A variable reaches it as it is.
const SCRIPT_VARIABLE: &str = "TASKWARDEN_SCRIPT";

#[derive(Debug, PartialEq)]
pub struct Invocation {
    pub program: String,
    pub line: String,
    /// To be added to the environment.
    pub variable: Option<(&'static str, String)>,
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
        match file_name(shell).trim_end_matches(".exe") {
            "cmd" => match script.trim_matches(['\r', '\n']) {
                script if has_line_break(script) => Err(Refusal::LineBreakInScript),
                script => Self::of_cmd(shell, "/d", script),
            },
            // With -EncodedCommand, they would write their errors as XML.
            "powershell" | "pwsh" => {
                let mut arguments = vec!["-NoLogo", "-NoProfile"];
                arguments.extend((!has_terminal).then_some("-NonInteractive"));
                arguments.extend(["-Command", script]);
                Self::of_program(shell, &arguments, cmd)
            }
            "bash" | "sh" | "dash" | "zsh" => {
                // WSL's bash.exe passes no variable on, and must not seem to have succeeded.
                let stub = format!("eval \"${{{SCRIPT_VARIABLE}:?}}\"");
                let variable = (SCRIPT_VARIABLE, format!("unset {SCRIPT_VARIABLE}; {script}"));
                Ok(Self {
                    variable: Some(variable),
                    ..Self::of_program(shell, &["-c", &stub], cmd)?
                })
            }
            _ => Self::of_program(shell, &["-c", script], cmd),
        }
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

fn has_line_break(text: &str) -> bool {
    text.contains(['\r', '\n'])
}

#[cfg(test)]
#[path = "invocation_tests.rs"]
mod tests;
