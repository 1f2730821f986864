//! Samples a command until there is an answer to `inspect`, or a reason for `waitFor` to wake.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::history::History;
use super::idle::{Awaiting, IdleJudge};
use super::judge::{Attention, BRIEF_CALM, InputState, Judge, Observation, Verdict};
use super::output::last_line;
use super::prompt::LastLine;
use crate::process::{Port, Query, Sample, SampleSource};
use crate::runtime;
use crate::store::log::Log;

const INPUT_INTERVAL: Duration = Duration::from_millis(50);
/// The first samples after output has paused come this soon, and later ones ever more seldom.
const FIRST_INTERVAL: Duration = Duration::from_millis(12);
const QUIET_INTERVAL: Duration = Duration::from_millis(200);
const PORT_INTERVAL: Duration = Duration::from_millis(25);
/// A wait pauses this many times as long as a sample cost, so that a large tree costs no more.
const REST_FACTOR: u32 = 10;
const LONGEST_INTERVAL: Duration = Duration::from_secs(1);
/// An inspection gives the verdict that it has after this many samples, settled or not. They span
/// a little more than the calm that `waiting` needs.
const MAX_SAMPLES: usize = 9;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ts_rs::TS)]
#[serde(rename_all = "camelCase")]
pub struct Inspection {
    pub input: InputState,
    pub ports: Vec<Port>,
    pub process_count: u64,
    pub cpu_ms: u64,
    pub memory_bytes: u64,
    pub quiet_ms: u64,
}

/// The conditions of a wait that only a tree can meet.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TreeConditions {
    pub input: bool,
    pub idle: bool,
    pub port: Option<PortCondition>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ts_rs::TS)]
#[serde(rename_all = "lowercase")]
pub enum PortCondition {
    Any,
    Number(u16),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum TreeWake {
    Input(InputState),
    Port(Port),
    Idle(Awaiting),
}

/// Looks at one command. It keeps nothing alive, and can be used after the command's end.
#[derive(Clone)]
pub struct Inspector {
    /// `None` if the command has no process.
    pub tree: Option<SampleSource>,
    pub log: Log,
    pub history: History,
}

impl Inspector {
    /// Takes one sample where that settles the input's state, and a few more where it does not.
    pub async fn inspect(&self) -> Inspection {
        let mut watch = Watch::new(self);
        let mut query = Query { input: true, ports: true, exact_memory_above: 0 };
        let mut memory_bytes = None;
        for count in 1.. {
            let Some(sample) = self.sample(query).await else { break };
            let memory_bytes = *memory_bytes.get_or_insert(sample.memory_bytes);
            let Verdict { input, is_settled } = watch.judge(sample.clone()).await.0;
            if is_settled || count == MAX_SAMPLES {
                return self.inspection(input, Sample { memory_bytes, ..sample });
            }
            query.exact_memory_above = u64::MAX;
            runtime::sleep(INPUT_INTERVAL).await;
        }
        let cpu_time = self.history.cpu_time();
        self.inspection(InputState::closed(), Sample { cpu_time, ..Sample::default() })
    }

    /// Resolves when a condition is met, or to `None` once none can be.
    pub async fn wait(&self, conditions: TreeConditions) -> Option<TreeWake> {
        let (mut watch, began) = (Watch::new(self), runtime::awake());
        while conditions != TreeConditions::default() {
            // No task is `waiting` or idle until its output has paused, so until then no sample need say.
            let quiet = self.history.quiet();
            let input = (conditions.input || conditions.idle) && quiet >= FIRST_INTERVAL;
            let longest = if conditions.port.is_some() { PORT_INTERVAL } else { QUIET_INTERVAL };
            let mut pause = FIRST_INTERVAL.saturating_sub(quiet);
            if input || conditions.port.is_some() {
                let sample = self.sample(Query { input, ports: true, ..Query::CHEAPEST }).await?;
                // A prompt that has just appeared is worth a few costly samples.
                let rest =
                    if quiet < 2 * BRIEF_CALM { sample.cost } else { sample.cost * REST_FACTOR };
                let lull = quiet.min(runtime::awake() - began);
                pause = rest.clamp((lull / 6).clamp(FIRST_INTERVAL, longest), LONGEST_INTERVAL);
                if let Some(port) = conditions.port.and_then(|it| it.find(&sample.ports)) {
                    return Some(TreeWake::Port(port));
                }
                if input {
                    let (Verdict { input, .. }, awaiting) = watch.judge(sample).await;
                    if conditions.input && input.state == Attention::Waiting {
                        return Some(TreeWake::Input(input));
                    } else if let Some(awaiting) = awaiting.filter(|_| conditions.idle) {
                        return Some(TreeWake::Idle(awaiting));
                    }
                }
            }
            runtime::sleep(pause).await;
        }
        None
    }

    /// The port that meets the condition now.
    pub async fn port(&self, condition: PortCondition) -> Option<Port> {
        condition.find(&self.sample(Query { ports: true, ..Query::CHEAPEST }).await?.ports)
    }

    async fn sample(&self, query: Query) -> Option<Sample> {
        let mut sample = self.tree.as_ref()?.sample(query).await?;
        sample.ports.sort();
        Some(sample)
    }

    fn inspection(&self, input: InputState, sample: Sample) -> Inspection {
        Inspection {
            input,
            ports: sample.ports,
            process_count: sample.process_count,
            cpu_ms: sample.cpu_time.as_millis() as u64,
            memory_bytes: sample.memory_bytes,
            quiet_ms: self.history.quiet().as_millis() as u64,
        }
    }
}

impl PortCondition {
    fn find(self, ports: &[Port]) -> Option<Port> {
        ports.iter().copied().find(|it| self == Self::Any || self == Self::Number(it.port))
    }
}

/// One caller's series of samples.
struct Watch<'a> {
    inspector: &'a Inspector,
    judge: Judge,
    idle: IdleJudge,
    /// With the end that the log had when it was read.
    line: (u64, LastLine),
}

impl<'a> Watch<'a> {
    fn new(inspector: &'a Inspector) -> Self {
        Self {
            inspector,
            judge: Judge::default(),
            idle: IdleJudge::default(),
            line: Default::default(),
        }
    }

    async fn judge(&mut self, sample: Sample) -> (Verdict, Option<Awaiting>) {
        let Inspector { log, history, .. } = self.inspector;
        let (at, quiet, end) = (runtime::awake(), history.quiet(), log.end());
        if quiet >= FIRST_INTERVAL && end != self.line.0 {
            // A log that cannot be read costs only the prompt's text.
            self.line = (end, last_line(log, end, history).await.unwrap_or_default());
        }
        let (observation, line) = (Observation { at, sample, quiet }, &self.line.1);
        let awaiting = self.idle.observe(&observation, line);
        (self.judge.observe(observation, line), awaiting)
    }
}
