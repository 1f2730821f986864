use super::*;

fn argv(words: &[&str]) -> Command {
    Command::Argv(words.iter().map(|&word| word.into()).collect())
}

fn variable(name: &str, value: &str) -> Launch {
    Launch { env: vec![(name.into(), Some(value.into()))], ..Launch::of(argv(&["true"])) }
}

impl Launch {
    /// With the least that a launch can have.
    pub(crate) fn of(command: Command) -> Self {
        Self {
            command,
            shell: None,
            cwd: "/".into(),
            host_env: [].into(),
            inherit_env: true,
            env: Vec::new(),
            env_preset: None,
            exec_path: "/path/to/node".into(),
            pipe_stdin: false,
            merge_stderr: false,
            terminal: None,
            grace: Duration::from_millis(100),
            keeper: PathBuf::new(),
        }
    }
}

#[test]
fn an_array_is_shown_as_a_shell_would_take_it() {
    let shown = argv(&["git", "-m", "it's done", "", "*", "a/b.c"]).to_string();
    assert_eq!(shown, r"git -m 'it'\''s done' '' '*' a/b.c");
}

#[test]
fn bad_input_names_its_option() {
    let valid = || Launch::of(argv(&["echo", ""]));
    assert_eq!(valid().validate(), Ok(()));
    for (launch, words) in [
        (Launch::of(Command::Shell(" \n".into())), "command is empty"),
        (Launch::of(Command::Shell("a\0".into())), "command holds a NUL"),
        (Launch::of(argv(&[])), "command is empty"),
        (Launch::of(argv(&["", "a"])), "command[0] is empty"),
        (Launch::of(argv(&["echo", "a\0"])), "command[1] holds a NUL"),
        (Launch { shell: Some(String::new()), ..valid() }, "shell is empty"),
        (Launch { cwd: "/a\0".into(), ..valid() }, "cwd holds a NUL"),
        (Launch { keeper: "/a\0".into(), ..valid() }, "keeperPath holds a NUL"),
        (Launch { host_env: [("A".into(), "\0".into())].into(), ..valid() }, "process.env"),
        (variable("A=B", ""), "env has the name \"A=B\""),
        (variable("", ""), "env has the name \"\""),
        (variable("A", "\0"), "env.A holds a NUL"),
    ] {
        let error = launch.validate().unwrap_err();
        assert!(error.message.starts_with(words), "{error}");
    }
}
