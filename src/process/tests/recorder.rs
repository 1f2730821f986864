//! An observer that records what it is told, and the other helpers that every system shares.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{env, process, thread};

use parking_lot::Mutex;
use tokio::sync::watch;

use crate::error::Error;
use crate::output::Stream;
use crate::process::{self as layer, Containment, Handle, Launch, Observer, Report};
use crate::runtime;

const TIMEOUT: Duration = Duration::from_secs(20);

#[derive(Default)]
struct Recorded {
    /// Each with the count of output bytes that came before it.
    reports: VecDeque<(Report, usize)>,
    stdout: Vec<u8>,
    stderr: Vec<u8>,
}

#[derive(Clone)]
pub struct Recorder {
    recorded: Arc<Mutex<Recorded>>,
    has_room: Arc<watch::Sender<bool>>,
}

impl Observer for Recorder {
    fn report(&self, report: Report) {
        assert_eq!(thread::current().name(), Some("taskwarden"));
        let mut recorded = self.recorded.lock();
        let bytes = recorded.stdout.len() + recorded.stderr.len();
        recorded.reports.push_back((report, bytes));
    }

    fn output(&self, stream: Stream, bytes: &[u8]) {
        match stream {
            Stream::Stdout => self.recorded.lock().stdout.extend(bytes),
            Stream::Stderr => self.recorded.lock().stderr.extend(bytes),
        }
    }

    async fn room(&self) {
        let _ = self.has_room.subscribe().wait_for(|&has_room| has_room).await;
    }
}

impl Recorder {
    pub fn new() -> Self {
        Self { recorded: Arc::default(), has_room: Arc::new(watch::Sender::new(true)) }
    }

    pub fn set_room(&self, has_room: bool) {
        self.has_room.send_replace(has_room);
    }

    pub fn next_with_offset(&self) -> (Report, usize) {
        eventually("a report", || self.recorded.lock().reports.pop_front())
    }

    pub fn next(&self) -> Report {
        self.next_with_offset().0
    }

    pub fn has_report(&self) -> bool {
        !self.recorded.lock().reports.is_empty()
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

    /// Expects `Exited` and then `Empty`, and gives the exit.
    pub fn ended(&self) -> Report {
        let exit = self.next();
        assert!(matches!(exit, Report::Exited { .. }), "expected an exit, not {exit:?}");
        assert_eq!(self.next(), Report::Empty);
        exit
    }

    /// Expects a start and a clean exit, and gives its standard output.
    pub fn succeeded(&self) -> String {
        self.started();
        assert_eq!(self.ended(), code(0), "{}", self.stderr());
        self.stdout()
    }

    pub fn stdout(&self) -> String {
        String::from_utf8_lossy(&self.recorded.lock().stdout).into()
    }

    pub fn stderr(&self) -> String {
        String::from_utf8_lossy(&self.recorded.lock().stderr).into()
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
    pub recorder: Recorder,
}

impl Run {
    pub fn start(launch: Launch) -> Self {
        Self::recorded_by(Recorder::new(), launch)
    }

    pub fn recorded_by(recorder: Recorder, launch: Launch) -> Self {
        Self {
            handle: layer::launch(&runtime::handle().unwrap(), launch, recorder.clone()),
            recorder,
        }
    }

    pub fn adopt(&self, pid: u32) -> Self {
        let recorder = Recorder::new();
        Self { handle: self.handle.adopt(pid, recorder.clone()), recorder }
    }

    pub fn listed_pids(&self) -> Vec<u32> {
        sorted(finish(self.handle.processes()).iter().map(|entry| entry.pid).collect())
    }
}

impl std::ops::Deref for Run {
    type Target = Recorder;

    fn deref(&self) -> &Recorder {
        &self.recorder
    }
}

pub fn sorted(mut pids: Vec<u32>) -> Vec<u32> {
    pids.sort_unstable();
    pids
}

pub fn code(code: i32) -> Report {
    Report::Exited(crate::task::Exit::with_code(code))
}

pub fn signal(name: &str) -> Report {
    Report::Exited(crate::task::Exit::by_signal(name))
}

pub fn finish<T>(future: impl Future<Output = T>) -> T {
    let bounded = async { tokio::time::timeout(TIMEOUT, future).await };
    runtime::handle().unwrap().block_on(bounded).expect("a future never finished")
}

#[track_caller]
pub fn eventually<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + TIMEOUT;
    loop {
        if let Some(found) = probe() {
            return found;
        }
        assert!(Instant::now() < deadline, "waited in vain for {what:?}");
        thread::sleep(Duration::from_millis(2));
    }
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
    pub(in crate::process) fn with_input(self) -> Self {
        Self { pipe_stdin: true, ..self }
    }
}
