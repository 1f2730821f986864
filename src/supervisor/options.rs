//! What callers ask for. JavaScript has checked the types and ranges; the defaults are here.

use std::path::PathBuf;
use std::time::Duration;

use serde::Deserialize;

use crate::output::{Cap, OnLimit, ReadOptions, TerminalSize};
use crate::process::{Command, EnvPreset};
use crate::task::{AllowedTools, Leftovers, Limits, Millis, Policy, Retention, Work};

const GRACE: Duration = Duration::from_secs(5);
const MAX_OUTPUT_BYTES: u64 = 16 << 20;
const CLOSE_BUDGET: Duration = Duration::from_secs(10);
const TERMINAL: TerminalSize = TerminalSize { cols: 80, rows: 24 };

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Options {
    pub state_dir: Option<PathBuf>,
    #[serde(flatten)]
    pub limits: Limits,
    pub kill_grace_period_ms: Option<Millis>,
    pub max_output_bytes: Option<u64>,
    pub on_output_limit: Option<OnLimit>,
    pub retention: Retention,
    pub keeper_path: PathBuf,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct TaskOptions {
    pub task_id: Option<String>,
    pub parent_id: Option<String>,
    pub pool: Option<String>,
    pub description: Option<String>,
    pub detached: Option<bool>,
    /// The caller's signal had fired before the call.
    pub aborted: bool,
    pub timeout_ms: Option<Millis>,
    pub auto_background_on_timeout: bool,
    pub detach_timeout_ms: Option<Millis>,
    pub idle_timeout_ms: Millis,
    pub tool_timeout_ms: Option<Millis>,
    pub kill_grace_period_ms: Option<Millis>,
    pub max_output_bytes: Option<u64>,
    pub on_output_limit: Option<OnLimit>,
    pub allowed_tools: AllowedTools,
    pub leftovers: Leftovers,
    /// JSON text.
    pub metadata: Option<String>,
    /// The caller wants this task's output as it comes.
    pub listens: bool,
}

impl TaskOptions {
    pub(super) fn policy(&self, work: Work, defaults: &Options) -> Policy {
        let timeout = self.timeout_ms.or_else(|| defaults.limits.timeout(self.pool.as_deref()));
        let grace = self.kill_grace_period_ms.or(defaults.kill_grace_period_ms);
        Policy {
            work,
            detached: self.detached.unwrap_or(true),
            timeout: timeout.unwrap_or_default(),
            background_on_timeout: self.auto_background_on_timeout,
            detach_timeout: self.detach_timeout_ms,
            idle_timeout: self.idle_timeout_ms,
            tool_timeout: self.tool_timeout_ms.unwrap_or(self.idle_timeout_ms),
            grace: grace.map_or(GRACE, Millis::duration),
            leftovers: self.leftovers,
        }
    }

    pub(super) fn cap(&self, work: Work, defaults: &Options) -> Cap {
        let max_bytes = match work {
            Work::Hosted => Some(u64::MAX),
            Work::Native | Work::HostedProcess => {
                self.max_output_bytes.or(defaults.max_output_bytes)
            }
        };
        Cap {
            max_bytes: max_bytes.unwrap_or(MAX_OUTPUT_BYTES),
            on_limit: self.on_output_limit.or(defaults.on_output_limit).unwrap_or(OnLimit::Stop),
        }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Spawning {
    pub command: Command,
    pub task: TaskOptions,
    pub cwd: PathBuf,
    pub exec_path: String,
    #[serde(default)]
    pub env: Vec<(String, Option<String>)>,
    pub inherit_env: Option<bool>,
    pub env_preset: Option<EnvPreset>,
    pub shell: Option<String>,
    pub stdin: Option<Stdin>,
    pub pty: Option<Pty>,
    pub merge_stderr: Option<bool>,
    pub encoding: Option<String>,
    /// Given by `run`, whose answer is the output as well as the task.
    pub read: Option<ReadOptions>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Stdin {
    Ignore,
    Pipe,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(untagged)]
pub enum Pty {
    Switch(bool),
    Sized(TerminalSize),
}

impl Pty {
    pub(super) fn size(self) -> Option<TerminalSize> {
        match self {
            Self::Switch(on) => on.then_some(TERMINAL),
            Self::Sized(size) => Some(size),
        }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Hosting {
    pub id_prefix: String,
    pub kind: String,
    pub task: TaskOptions,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Adoption {
    pub pid: u32,
    pub call_id: Option<String>,
    pub task: TaskOptions,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Closing {
    pub reason: Option<String>,
    pub completion_ms: Millis,
    pub budget_ms: Option<Millis>,
}

impl Closing {
    pub(super) fn budget(&self) -> Duration {
        self.budget_ms.map_or(CLOSE_BUDGET, Millis::duration)
    }
}
