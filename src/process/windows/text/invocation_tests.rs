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
        let Invocation { program, line, .. } = Invocation::of_program(name, &["&b"], CMD).unwrap();
        assert_eq!(program, CMD);
        assert_eq!(line, format!(r#""C:\cmd.exe" /d /e:on /v:off /s /c ""{name}" "&b"""#));
    }
}

#[test]
fn powershell_may_prompt_only_on_a_terminal() {
    for shell in [r"C:\pwsh.exe", r"C:\PowerShell.exe"] {
        let line =
            |terminal| Invocation::of_script(shell, r#"echo "a""#, terminal, CMD).unwrap().line;
        let (start, end) = (format!("\"{shell}\" -NoLogo -NoProfile"), r#"-Command "echo \"a\"""#);
        assert_eq!(line(true), format!("{start} {end}"));
        assert_eq!(line(false), format!("{start} -NonInteractive {end}"));
    }
}

#[test]
fn each_limit_counts_utf16_units() {
    let fitting = "中".repeat(LONGEST_LINE_FOR_CMD - r#""C:\cmd.exe" /d /s /c """#.len());
    assert!(script(CMD, &fitting).is_ok());
    assert_eq!(script(CMD, &(fitting + "😀")), Err(Refusal::TooLong { length: 8193, limit: 8191 }));
    let refusal = Invocation::of_program("a", &["b".repeat(32_763)], CMD);
    assert_eq!(refusal, Err(Refusal::TooLong { length: 32_767, limit: 32_766 }));
}

#[cfg(unix)]
#[test]
fn a_posix_shell_runs_the_variable_and_fails_without_it() {
    let text = "cat <<'END'\na\\\\b  \"*\" $x\nEND\necho \"${TASKWARDEN_SCRIPT-unset} $#\"; exit 7";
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
