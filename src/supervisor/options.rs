//! The options that callers pass, and their defaults. JavaScript has checked types and ranges.
//!
//! Each struct has the same fields as the public type of its name, but for those that only
//! JavaScript can hold, such as signals and callbacks.

use std::path::PathBuf;
use std::time::Duration;

use serde::Deserialize;
use serde_json::value::RawValue;
use ts_rs::TS;

use crate::error::{Error, Result};
use crate::output::{Cap, OnLimit, TerminalSize};
use crate::process::EnvPreset;
use crate::task::{AllowedTools, Guard, Leftovers, Limits, Millis, Policy, RetentionLimits, Work};

const GRACE: Duration = Duration::from_secs(5);
const MAX_OUTPUT_BYTES: u64 = 16 << 20;
const CLOSE_BUDGET: Duration = Duration::from_secs(10);
/// It is copied into every event and answer that has the task.
const MAX_METADATA_BYTES: usize = 4 << 20;
const TERMINAL: TerminalSize = TerminalSize { cols: 80, rows: 24 };

#[derive(Default, Deserialize, TS)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[ts(optional_fields)]
pub struct SupervisorOptions {
    pub state_dir: Option<PathBuf>,
    #[serde(flatten)]
    pub limits: Limits,
    pub kill_grace_period_ms: Option<Millis>,
    pub max_output_bytes: Option<u64>,
    pub on_output_limit: Option<OnLimit>,
    pub max_memory_bytes: Option<u64>,
    pub max_processes: Option<u64>,
    pub retention: Option<RetentionLimits>,
    pub keeper_path: Option<PathBuf>,
    /// No caller gives this. JavaScript finds the file.
    pub holder_path: Option<PathBuf>,
}

#[derive(Default, Deserialize, TS)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[ts(optional_fields)]
pub struct TaskOptions {
    pub task_id: Option<String>,
    pub parent_id: Option<String>,
    pub pool: Option<String>,
    pub description: Option<String>,
    pub detached: Option<bool>,
    pub timeout_ms: Option<Millis>,
    pub auto_background_on_timeout: Option<bool>,
    pub detach_timeout_ms: Option<Millis>,
    pub idle_timeout_ms: Option<Millis>,
    pub tool_timeout_ms: Option<Millis>,
    pub kill_grace_period_ms: Option<Millis>,
    pub max_output_bytes: Option<u64>,
    pub on_output_limit: Option<OnLimit>,
    #[ts(optional, as = "Option<Vec<String>>")]
    #[serde(default)]
    pub allowed_tools: AllowedTools,
    /// JSON text.
    pub metadata: Option<String>,
    pub redact: Option<Vec<String>>,
}

impl TaskOptions {
    pub fn metadata(&self) -> Result<Option<Box<RawValue>>> {
        let Some(json) = &self.metadata else { return Ok(None) };
        if json.len() > MAX_METADATA_BYTES {
            return Err(Error::invalid(format!(
                "metadata is {} bytes of JSON, and the limit is {MAX_METADATA_BYTES} bytes",
                json.len()
            )));
        }
        let parsed = RawValue::from_string(json.clone());
        parsed.map(Some).map_err(|why| Error::invalid(format!("metadata is not JSON: {why}")))
    }

    pub fn policy(&self, work: Work, defaults: &SupervisorOptions) -> Policy {
        let timeout = self.timeout_ms.or_else(|| defaults.limits.timeout(self.pool.as_deref()));
        let grace = self.kill_grace_period_ms.or(defaults.kill_grace_period_ms);
        Policy {
            work,
            detached: self.detached.unwrap_or(true),
            timeout: timeout.unwrap_or_default(),
            background_on_timeout: self.auto_background_on_timeout.unwrap_or(false),
            detach_timeout: self.detach_timeout_ms,
            idle_timeout: self.idle_timeout_ms.unwrap_or_default(),
            tool_timeout: self.tool_timeout_ms.or(self.idle_timeout_ms).unwrap_or_default(),
            grace: grace.map_or(GRACE, Millis::duration),
            leftovers: Leftovers::default(),
            guard: Guard::default(),
            closes_input: false,
        }
    }

    pub fn cap(&self, work: Work, defaults: &SupervisorOptions) -> Cap {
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

#[derive(Deserialize, TS)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[ts(optional_fields)]
pub struct SpawnOptions {
    #[serde(flatten)]
    pub task: TaskOptions,
    /// Absolute.
    pub cwd: Option<PathBuf>,
    /// `null` removes a variable.
    pub env: Option<Vec<(String, Option<String>)>>,
    pub inherit_env: Option<bool>,
    pub env_preset: Option<EnvPreset>,
    pub shell: Option<String>,
    pub stdin: Option<Stdin>,
    pub pty: Option<Pty>,
    pub merge_stderr: Option<bool>,
    pub encoding: Option<String>,
    pub leftovers: Option<Leftovers>,
    pub outlive_host_ms: Option<Millis>,
    pub max_memory_bytes: Option<u64>,
    pub max_processes: Option<u64>,
}

impl SpawnOptions {
    pub fn policy(&self, defaults: &SupervisorOptions) -> Policy {
        let leftovers = self.leftovers.unwrap_or_default();
        let guard = Guard {
            max_memory_bytes: finite(self.max_memory_bytes.or(defaults.max_memory_bytes)),
            max_processes: finite(self.max_processes.or(defaults.max_processes)),
        };
        Policy { leftovers, guard, ..self.task.policy(Work::Native, defaults) }
    }

    pub fn terminal(&self) -> Option<TerminalSize> {
        match self.pty? {
            Pty::Switch(is_on) => is_on.then_some(TERMINAL),
            Pty::Sized(size) => Some(size),
        }
    }
}

/// JavaScript sends `Infinity` as its largest safe integer.
fn finite(limit: Option<u64>) -> Option<u64> {
    limit.filter(|&limit| limit < (1 << 53) - 1)
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, TS)]
#[serde(rename_all = "lowercase")]
pub enum Stdin {
    Ignore,
    Pipe,
}

#[derive(Clone, Copy, Deserialize, TS)]
#[serde(untagged)]
pub enum Pty {
    Switch(bool),
    Sized(TerminalSize),
}

#[derive(Deserialize, TS)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[ts(optional_fields)]
pub struct AdoptOptions {
    #[serde(flatten)]
    pub task: TaskOptions,
    pub call_id: Option<String>,
}

#[derive(Default, Deserialize, TS)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[ts(optional_fields)]
pub struct CloseOptions {
    pub reason: Option<String>,
    pub completion_ms: Option<Millis>,
    pub budget_ms: Option<Millis>,
}

impl CloseOptions {
    pub fn budget(&self) -> Duration {
        self.budget_ms.map_or(CLOSE_BUDGET, Millis::duration)
    }

    pub fn has_completion_window(&self) -> bool {
        self.completion_ms.is_some_and(|window| !window.duration().is_zero())
    }
}
