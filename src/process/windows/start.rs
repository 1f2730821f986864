//! Starts a command in a job of its own.

use std::fs::File;
use std::io;
use std::sync::{Arc, LazyLock};

use super::pipe::{Reader, Writer};
use super::program::{self, Program, failure};
use super::spawn::{Attachment, spawn};
use super::terminal::Terminal;
use super::tree::JobTree;
use crate::error::{Code, Error, Result};
use crate::output::{Stream, TerminalSize};
use crate::process::backend::{ChannelEnds, Started};
use crate::process::command::Launch;
use crate::process::start_gate::StartGate;
use crate::process::streams::Streams;
use crate::runtime::Pool;

/// Large, because a start on a dead network share holds its thread, and must not hold up others.
static POOL: LazyLock<Pool> = LazyLock::new(|| Pool::new("taskwarden-spawn", 256));

pub async fn start(launch: Launch, gate: Arc<StartGate>) -> Result<Started<JobTree>> {
    let started = POOL.run(move || Ok(start_blocking(launch, &gate))).await;
    started.map_err(|error| Error { code: Code::SpawnFailed, ..error })?
}

fn start_blocking(mut launch: Launch, gate: &StartGate) -> Result<Started<JobTree>> {
    let channel = open_channel(&mut launch).map_err(|it| failure("Cannot open a pipe", it))?;
    let launch = &launch;
    let program = Program::find(launch)?;
    let subject = program::subject(launch);
    let Stdio { attachment, outputs, input, terminal } = match launch.terminal {
        Some(size) => Stdio::terminal(size)
            .map_err(|error| failure(format!("Cannot give a terminal to {subject}"), error)),
        None => Stdio::pipes(launch)
            .map_err(|it| failure(format!("Cannot open the input and output of {subject}"), it)),
    }?;
    let (job, first) =
        spawn(&program, attachment).map_err(|error| program::creation_failure(launch, error))?;
    // The process is still suspended, and closing the job kills it.
    gate.pass()?;
    let tree = JobTree::new(job, first.process.clone(), terminal, launch.keeper.clone())
        .and_then(|tree| first.resume().map(|()| tree))
        .map_err(|error| failure(format!("Cannot supervise {subject}"), error))?;
    Ok(Started {
        pid: first.process.pid,
        containment: tree.containment(),
        tree,
        outputs,
        input,
        channel,
    })
}

/// Tells the command of its channel, if it has one, in two variables.
fn open_channel(launch: &mut Launch) -> io::Result<Option<ChannelEnds<Writer, Reader>>> {
    let Some(mut channel) = launch.channel.take() else { return Ok(None) };
    let (source, name) = Reader::listen()?;
    let script = String::from_utf8_lossy(&std::mem::take(&mut channel.script)).into_owned();
    launch.env.push(("TASKWARDEN_CHANNEL".into(), Some(name)));
    launch.env.extend((!script.is_empty()).then(|| ("TASKWARDEN_SCRIPT".into(), Some(script))));
    Ok(Some(ChannelEnds { channel, sink: None, source }))
}

/// Both ends of a command's input and output.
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
            attachment: Attachment::Terminal(terminal.raw()),
            outputs: vec![(Stream::Stdout, screen)],
            input: Some(keyboard),
            terminal: Some(terminal),
        })
    }

    fn pipes(launch: &Launch) -> io::Result<Self> {
        let given = |number| Streams::end(launch.streams.as_deref(), number);
        let (input, stdin) = if let Some(given) = given(0)? {
            (None, given)
        } else if launch.pipe_stdin {
            Writer::open().map(|(writer, theirs)| (Some(writer), theirs))?
        } else {
            (None, File::open(r"\\.\NUL")?.into())
        };
        let mut outputs = Vec::new();
        let mut output = |stream| match given(1 + stream as usize)? {
            Some(given) => Ok(given),
            None => Reader::open().map(|(reader, theirs)| {
                outputs.push((stream, reader));
                theirs
            }),
        };
        let stdout = output(Stream::Stdout)?;
        let stderr =
            if launch.merge_stderr { stdout.try_clone()? } else { output(Stream::Stderr)? };
        let attachment = Attachment::Pipes([stdin, stdout, stderr]);
        Ok(Self { attachment, outputs, input, terminal: None })
    }
}
