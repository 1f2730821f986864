//! Turns a launch into what the keeper executes, and the keeper's failure into an error.

use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use nix::errno::Errno;
use nix::unistd::{AccessFlags, access};
use taskwarden_keeper::wire::{self, Failure, Program, Step};

use super::script::shell_argv;
use crate::error::{Code, Error, Result};
use crate::process::command::{Command, Launch};
use crate::process::environment::Environment;

const DEFAULT_PATH: &str = "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin";

pub fn request(launch: &Launch) -> wire::Launch {
    let environment = Environment::of(launch);
    let programs = programs(launch, &environment);
    wire::Launch {
        programs,
        env: environment.iter().map(|(name, value)| [name, "=", value].concat()).collect(),
        cwd: launch.cwd.as_os_str().as_bytes().to_vec(),
        terminal: launch.terminal.is_some(),
        grace: launch.grace,
    }
}

/// The command's program and arguments. Only the default shell is looked up, so this may block.
pub fn argv(launch: &mut Launch) -> Result<Vec<String>> {
    Ok(match (&launch.command, &launch.shell) {
        (Command::Argv(argv), _) => argv.clone(),
        (Command::Shell(script), Some(shell)) => shell_argv(shell, script),
        (Command::Shell(script), None) => shell_argv(&find_shell(launch)?, script),
    })
}

/// The absolute path of the shell that would run a string. May block.
pub fn find_shell(launch: &Launch) -> Result<String> {
    let launch = Launch { command: Command::Shell(String::new()), ..launch.clone() };
    let programs = programs(&launch, &Environment::of(&launch));
    let mut paths = programs.iter().flat_map(|it| &it.paths).map(|path| launch.cwd.join(path));
    let found = paths.find(|path| path.is_file() && access(path, AccessFlags::X_OK).is_ok());
    let missing = || LaunchErrors::of(&launch).error(Failure::new(Step::Program, Errno::ENOENT));
    found.map(|path| path.to_string_lossy().into_owned()).ok_or_else(missing)
}

/// The first of these that can be executed is the command.
fn programs(launch: &Launch, environment: &Environment) -> Vec<Program> {
    let path = environment.search_path().unwrap_or(DEFAULT_PATH);
    match (&launch.command, &launch.shell) {
        (Command::Argv(argv), _) => vec![program(argv.clone(), path)],
        (Command::Shell(script), Some(shell)) => vec![program(shell_argv(shell, script), path)],
        (Command::Shell(script), None) => {
            // The default shell is the machine's: neither the command's PATH nor its cwd picks it.
            let folders = environment.host_path().unwrap_or("").split(':');
            let folders = folders.filter(|folder| folder.starts_with('/')).chain([DEFAULT_PATH]);
            let path = folders.collect::<Vec<_>>().join(":");
            ["bash", "sh"].map(|shell| program(shell_argv(shell, script), &path)).into()
        }
    }
}

fn program(argv: Vec<String>, search_path: &str) -> Program {
    let name = argv.first().map_or("", String::as_str);
    let paths = if name.contains('/') {
        vec![name.to_owned()]
    } else {
        // An empty entry means the working folder.
        let folders = search_path.split(':').map(|it| if it.is_empty() { "." } else { it });
        folders.map(|folder| [folder, "/", name].concat()).collect()
    };
    Program { paths, argv }
}

/// Makes the errors of one launch, which name its program and its cwd.
pub struct LaunchErrors {
    /// Such as `the program "git"`.
    program: String,
    /// The program as the caller named it.
    program_path: String,
    cwd: PathBuf,
}

impl LaunchErrors {
    pub fn of(launch: &Launch) -> Self {
        let (program, path) = match (&launch.command, &launch.shell) {
            (Command::Argv(argv), _) => {
                let path = argv.first().map_or("", String::as_str);
                (format!("the program {path:?}"), path)
            }
            (Command::Shell(_), Some(shell)) => (format!("the shell {shell:?}"), &**shell),
            (Command::Shell(_), None) => ("the default shell (bash or sh)".into(), "sh"),
        };
        Self { program, program_path: path.into(), cwd: launch.cwd.clone() }
    }

    pub fn error(&self, Failure { step, errno }: Failure) -> Error {
        let Self { program, program_path, cwd } = self;
        let attempt = match (step, Errno::from_raw(errno)) {
            (Step::ProcessTable, _) => {
                "Cannot follow processes without a /proc of their own".into()
            }
            (Step::Descriptors, _) => format!("Cannot open the input and output of {program}"),
            (Step::Fork, _) => format!("Cannot make a process for {program}"),
            (Step::Terminal, _) => format!("Cannot give a terminal to {program}"),
            (Step::Cwd, _) => format!("Cannot enter the cwd {cwd:?}"),
            (Step::Interpreter, _) => format!("Cannot find the interpreter of {program}"),
            (Step::Program, Errno::ENOENT) => format!("Cannot find {program}"),
            (Step::Program, Errno::EACCES | Errno::ENOEXEC) => {
                format!("Cannot run {program}, which is not executable")
            }
            (Step::Program, Errno::E2BIG) => {
                format!("Cannot run {program} with so large a command and environment")
            }
            (Step::Program, _) => format!("Cannot run {program}"),
        };
        let code =
            if step == Step::ProcessTable { Code::NativeUnavailable } else { Code::SpawnFailed };
        let error = Error::io(code, attempt, &io::Error::from_raw_os_error(errno));
        match step {
            Step::Cwd => error.at(cwd),
            Step::Interpreter | Step::Program => error.at(program_path),
            Step::ProcessTable | Step::Descriptors | Step::Fork | Step::Terminal => error,
        }
    }

    pub fn io_error(&self, step: Step, error: &io::Error) -> Error {
        self.error(Failure { step, errno: error.raw_os_error().unwrap_or(Errno::EIO as i32) })
    }
}
