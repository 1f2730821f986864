use std::collections::VecDeque;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{env, process, thread};

use parking_lot::Mutex;
use taskwarden_keeper::table::{Abilities, Process, Table};
use tempfile::TempDir;
use tokio::sync::watch;

use crate::error::Error;
use crate::output::Stream;
use crate::process::{self as layer, Command, Containment, Handle, Launch, Observer, Report};
use crate::runtime;

const PATIENCE: Duration = Duration::from_secs(20);

/// Prints its pid on a line, and expires by itself, though only after a test's patience has.
pub const S: &str = "sh -c 'echo $$; exec sleep 40'";

/// macOS has no such program, so scripts get this function where it is missing.
const SETSID: &str = r#"command -v setsid >/dev/null ||
    setsid() { exec perl -MPOSIX -e 'setsid; exec @ARGV' "$@"; }"#;

pub fn keeper() -> PathBuf {
    let path = env::current_exe().unwrap().ancestors().nth(2).unwrap().join("taskwarden-keeper");
    assert!(path.exists(), "run `cargo build -p taskwarden-keeper` first");
    path
}

fn launch_of(command: Command) -> Launch {
    let host_env = vec![("PATH".into(), env::var("PATH").unwrap())];
    Launch { host_env, keeper: keeper(), ..Launch::of(command) }
}

/// `{S}` in the script stands for a sleeper.
pub fn shell(script: &str) -> Launch {
    let prelude = if script.contains("setsid") { SETSID } else { "" };
    launch_of(Command::Shell(format!("{prelude}\n{}", script.replace("{S}", S))))
}

pub fn argv(words: &[&str]) -> Launch {
    launch_of(Command::Argv(words.iter().map(|&word| word.into()).collect()))
}

/// Written by a child: a file that we had open could be busy in a process that a test is forking.
pub fn write_file(path: &Path, content: &str, mode: u32) {
    let mut writer = process::Command::new("sh");
    writer.args(["-c", r#"printf %s "$1" > "$2""#, "sh", content]).arg(path);
    assert!(writer.status().unwrap().success());
    fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
}

/// A keeper under a path of its own, so that no other test shares its spares.
pub struct OwnKeeper(TempDir);

impl OwnKeeper {
    pub fn with_flags(flags: &str) -> Self {
        Self::from_script(&format!("exec '{}' {flags}", keeper().display()))
    }

    pub fn from_script(script: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        write_file(&folder.path().join("keeper"), &format!("#!/bin/bash\n{script}\n"), 0o755);
        Self(folder)
    }

    pub fn start(&self, launch: Launch) -> Run {
        Run::start(Launch { keeper: self.0.path().join("keeper"), ..launch })
    }
}

/// This system's keeper, an old kernel's, and one that must follow the tree as on macOS.
pub fn each_system(test: impl Fn(&OwnKeeper)) {
    for flags in ["", "--no-child-lists --no-pidfd", "--no-subreaper"] {
        eprintln!("with the keeper's flags {flags:?}");
        test(&OwnKeeper::with_flags(flags));
    }
}

#[derive(Default)]
struct Heard {
    /// Each with the count of output bytes that came before it.
    reports: VecDeque<(Report, usize)>,
    stdout: Vec<u8>,
    stderr: Vec<u8>,
}

#[derive(Clone)]
pub struct Recorder {
    heard: Arc<Mutex<Heard>>,
    has_room: Arc<watch::Sender<bool>>,
}

impl Observer for Recorder {
    fn report(&self, report: Report) {
        assert_eq!(thread::current().name(), Some("taskwarden"));
        let mut heard = self.heard.lock();
        let bytes = heard.stdout.len() + heard.stderr.len();
        heard.reports.push_back((report, bytes));
    }

    fn output(&self, stream: Stream, bytes: &[u8]) {
        match stream {
            Stream::Stdout => self.heard.lock().stdout.extend(bytes),
            Stream::Stderr => self.heard.lock().stderr.extend(bytes),
        }
    }

    async fn room(&self) {
        let _ = self.has_room.subscribe().wait_for(|&has_room| has_room).await;
    }
}

impl Recorder {
    pub fn new() -> Self {
        Self { heard: Arc::default(), has_room: Arc::new(watch::Sender::new(true)) }
    }

    pub fn set_room(&self, has_room: bool) {
        self.has_room.send_replace(has_room);
    }

    pub fn next_with_offset(&self) -> (Report, usize) {
        eventually("a report", || self.heard.lock().reports.pop_front())
    }

    pub fn next(&self) -> Report {
        self.next_with_offset().0
    }

    pub fn has_news(&self) -> bool {
        !self.heard.lock().reports.is_empty()
    }

    pub fn started(&self) -> (u32, Containment) {
        match self.next() {
            Report::Started { pid, containment, .. } => (pid, containment),
            other => panic!("expected a start, not {other:?}"),
        }
    }

    pub fn failure(&self) -> Error {
        match self.next() {
            Report::Failed(error) => error,
            other => panic!("expected a failure, not {other:?}"),
        }
    }

    /// Expects the exit and then the proof, and gives the exit.
    pub fn ended(&self) -> Report {
        let exit = self.next();
        assert!(matches!(exit, Report::Exited { .. }), "expected an exit, not {exit:?}");
        assert_eq!(self.next(), Report::Empty);
        exit
    }

    /// Expects a whole successful life, and gives its standard output.
    pub fn succeeded(&self) -> String {
        self.started();
        assert_eq!(self.ended(), code(0), "{}", self.stderr());
        self.stdout()
    }

    pub fn stdout(&self) -> String {
        String::from_utf8_lossy(&self.heard.lock().stdout).into()
    }

    pub fn stderr(&self) -> String {
        String::from_utf8_lossy(&self.heard.lock().stderr).into()
    }

    pub fn await_output(&self, text: &str) {
        eventually(text, || self.stdout().contains(text).then_some(()));
    }

    /// Waits until at least `count` pids have been printed, each on a line.
    pub fn pids(&self, count: usize) -> Vec<u32> {
        eventually("pids", || {
            let stdout = self.stdout();
            let lines = stdout.split_inclusive('\n').filter(|line| line.ends_with('\n'));
            let pids: Vec<u32> = lines.filter_map(|line| line.trim().parse().ok()).collect();
            (pids.len() >= count).then_some(pids)
        })
    }
}

pub struct Run {
    pub handle: Handle,
    pub heard: Recorder,
}

impl Run {
    pub fn start(launch: Launch) -> Self {
        Self::recorded_by(Recorder::new(), launch)
    }

    pub fn recorded_by(heard: Recorder, launch: Launch) -> Self {
        Self { handle: layer::launch(&runtime::handle().unwrap(), launch, heard.clone()), heard }
    }

    pub fn adopt(&self, pid: u32) -> Self {
        let heard = Recorder::new();
        Self { handle: self.handle.adopt(pid, heard.clone()), heard }
    }

    pub fn listed_pids(&self) -> Vec<u32> {
        sorted(finish(self.handle.processes()).iter().map(|entry| entry.pid).collect())
    }
}

impl std::ops::Deref for Run {
    type Target = Recorder;

    fn deref(&self) -> &Recorder {
        &self.heard
    }
}

pub fn sorted(mut pids: Vec<u32>) -> Vec<u32> {
    pids.sort_unstable();
    pids
}

pub fn code(code: i32) -> Report {
    Report::Exited { code: Some(code), signal: None }
}

pub fn signal(name: &str) -> Report {
    Report::Exited { code: None, signal: Some(name.into()) }
}

pub fn finish<T>(future: impl Future<Output = T>) -> T {
    let bounded = async { tokio::time::timeout(PATIENCE, future).await };
    runtime::handle().unwrap().block_on(bounded).expect("a future never finished")
}

#[track_caller]
pub fn eventually<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + PATIENCE;
    loop {
        if let Some(found) = probe() {
            return found;
        }
        assert!(Instant::now() < deadline, "waited in vain for {what:?}");
        thread::sleep(Duration::from_millis(2));
    }
}

pub fn lookup(pid: u32) -> Option<Process> {
    Table::open(Abilities::detect()).unwrap().lookup(pid).unwrap()
}

/// This process's own, zombies included.
pub fn children() -> Vec<Process> {
    let all = Table::open(Abilities::detect()).unwrap().all().unwrap();
    all.into_iter().filter(|child| child.parent == process::id()).collect()
}

pub fn is_alive(pid: u32) -> bool {
    lookup(pid).is_some_and(|process| process.is_alive())
}

#[track_caller]
pub fn assert_gone(pids: &[u32]) {
    let alive: Vec<_> = pids.iter().filter(|&&pid| is_alive(pid)).collect();
    assert!(alive.is_empty(), "{alive:?} live on");
}

pub fn await_gone(pids: &[u32]) {
    eventually("processes to end", || (!pids.iter().any(|&pid| is_alive(pid))).then_some(()));
}

/// Runs the calling test in a process of its own, for one that changes or counts what all share.
pub fn alone(test: impl FnOnce()) {
    if env::var_os("TASKWARDEN_TEST_ALONE").is_some() {
        return test();
    }
    let output = own_process().output().unwrap();
    let said = String::from_utf8_lossy(&output.stdout);
    assert!(said.contains("1 passed"), "{said}{}", String::from_utf8_lossy(&output.stderr));
}

pub fn own_process() -> process::Command {
    let mut command = process::Command::new(env::current_exe().unwrap());
    command.args(["--exact", "--nocapture", thread::current().name().unwrap()]);
    command.env("TASKWARDEN_TEST_ALONE", "1");
    command
}

impl Launch {
    pub(super) fn with_input(self) -> Self {
        Self { pipe_stdin: true, ..self }
    }
}
