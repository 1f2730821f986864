//! Starts a command in a job of its own.

use std::fs::File;
use std::io;

use super::bell::Bell;
use super::chores;
use super::job::Job;
use super::pipe::{Reader, Writer};
use super::program::{self, Program, failure};
use super::spawn::{Attachment, spawn};
use super::terminal::Terminal;
use super::tree::JobTree;
use crate::error::Result;
use crate::output::{Stream, TerminalSize};
use crate::process::backend::Started;
use crate::process::{Containment, Launch};

pub async fn start(launch: Launch) -> Result<Started<JobTree>> {
    let started = chores::run(move || start_now(&launch)).await;
    started.map_err(|error| failure("Cannot start the command", error))?
}

fn start_now(launch: &Launch) -> Result<Started<JobTree>> {
    let program = Program::find(launch)?;
    let subject = program::subject(launch);
    let job = Job::new().map_err(|it| failure(format!("Cannot make a job for {subject}"), it))?;
    let Stdio { attachment, outputs, input, terminal } = match launch.terminal {
        Some(size) => Stdio::terminal(size)
            .map_err(|error| failure(format!("Cannot give a terminal to {subject}"), error)),
        None => Stdio::pipes(launch)
            .map_err(|it| failure(format!("Cannot open the input and output of {subject}"), it)),
    }?;
    let bell = Bell::new();
    let first = spawn(&program, attachment, &job, bell.key())
        .map_err(|error| program::creation_failure(launch, error))?;
    let pid = first.pid;
    let tree = JobTree::new(job, bell, first, terminal);
    Ok(Started { pid, containment: Containment::Tree, tree, outputs, input })
}

struct Stdio {
    attachment: Attachment,
    outputs: Vec<(Stream, Reader)>,
    input: Option<Writer>,
    terminal: Option<Terminal>,
}

impl Stdio {
    fn terminal(size: TerminalSize) -> io::Result<Self> {
        let (terminal, screen, keyboard) = Terminal::open(size)?;
        Ok(Self {
            attachment: Attachment::Console(terminal.raw()),
            outputs: vec![(Stream::Stdout, screen)],
            input: Some(keyboard),
            terminal: Some(terminal),
        })
    }

    fn pipes(launch: &Launch) -> io::Result<Self> {
        let (input, stdin) = if launch.pipe_stdin {
            Writer::open().map(|(writer, theirs)| (Some(writer), theirs))?
        } else {
            (None, File::open(r"\\.\NUL")?.into())
        };
        let (reader, stdout) = Reader::open()?;
        let mut outputs = vec![(Stream::Stdout, reader)];
        let stderr = if launch.merge_stderr {
            stdout.try_clone()?
        } else {
            let (reader, stderr) = Reader::open()?;
            outputs.push((Stream::Stderr, reader));
            stderr
        };
        let attachment = Attachment::Streams([stdin, stdout, stderr]);
        Ok(Self { attachment, outputs, input, terminal: None })
    }
}
