//! How a task ends, and what is known about its work afterwards.

use serde::{Deserialize, Serialize};
use ts_rs::TS;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Running,
    Completed,
    Failed,
    TimedOut,
    Killed,
    Lost,
}

impl Status {
    pub fn is_stopped(self) -> bool {
        matches!(self, Self::Killed | Self::TimedOut)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, TS)]
#[serde(rename_all = "kebab-case")]
pub enum StopCause {
    Request,
    Abort,
    Deadline,
    Idle,
    OutputLimit,
    MemoryLimit,
    ProcessLimit,
    Parent,
    Shutdown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, TS)]
#[serde(rename_all = "kebab-case")]
pub enum FailureClass {
    InvalidRequest,
    Transient,
    PolicyRefusal,
    BudgetExhausted,
    Internal,
}

/// Whether the work is known to be gone. Only evidence confirms it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, TS)]
#[serde(rename_all = "lowercase")]
pub enum Cleanup {
    Pending,
    Confirmed,
    Unconfirmed,
}

/// Why a task is no longer in the foreground.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum ForegroundRelease {
    Terminal,
    Detached,
    TimeoutDetached,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stop {
    pub cause: StopCause,
    pub reason: Option<String>,
}

impl Stop {
    /// A blank reason is no reason.
    pub fn new(cause: StopCause, reason: Option<&str>) -> Self {
        let reason = reason.map(str::trim).filter(|reason| !reason.is_empty());
        Self { cause, reason: reason.map(str::to_owned) }
    }

    pub fn aborted() -> Self {
        Self::new(StopCause::Abort, Some("Aborted by the user"))
    }

    pub fn output_limit(max_bytes: u64) -> Self {
        let reason = format!("Exceeded the output limit of {max_bytes} bytes");
        Self::new(StopCause::OutputLimit, Some(&reason))
    }

    /// What this stop is for the task's children. A limit that the parent hit is not theirs.
    pub fn inherited(&self) -> Self {
        use StopCause::*;
        let reason = match self.cause {
            Request | Abort | Parent | Shutdown => self.reason.as_deref(),
            Deadline | Idle => Some("The parent task timed out"),
            OutputLimit => Some("The parent task exceeded its output limit"),
            MemoryLimit => Some("The parent task exceeded its memory limit"),
            ProcessLimit => Some("The parent task exceeded its process limit"),
        };
        Self::new(Parent, reason)
    }
}

/// How the first process ended. Neither is known of some adopted processes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Exit {
    pub code: Option<i32>,
    pub signal: Option<String>,
    /// It was a shell that exited before it reached the command. There is then no `code`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub ran_nothing: bool,
}

impl Exit {
    pub fn with_code(code: i32) -> Self {
        Self { code: Some(code), ..Self::default() }
    }

    pub fn by_signal(name: impl Into<String>) -> Self {
        Self { signal: Some(name.into()), ..Self::default() }
    }
}

/// A task's own account of how it ended.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, TS)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[ts(optional_fields)]
pub struct Settlement {
    pub status: Status,
    pub stop_reason: Option<String>,
    pub failure_class: Option<FailureClass>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Outcome {
    pub status: Status,
    pub reason: Option<String>,
    pub cause: Option<StopCause>,
    pub failure_class: Option<FailureClass>,
}

impl Outcome {
    /// Every failure has a class.
    pub fn new(status: Status, reason: Option<String>) -> Self {
        let failure_class = match status {
            Status::Failed | Status::Lost => Some(FailureClass::Internal),
            Status::TimedOut => Some(FailureClass::BudgetExhausted),
            Status::Running | Status::Completed | Status::Killed => None,
        };
        Self { status, reason, cause: None, failure_class }
    }

    pub fn failed(reason: impl Into<String>) -> Self {
        Self::new(Status::Failed, Some(reason.into()))
    }

    /// The stop that a task which ended this way passes on to its children.
    pub fn as_stop(&self) -> Option<Stop> {
        let cause = match self.status {
            Status::Killed => StopCause::Request,
            Status::TimedOut => StopCause::Deadline,
            Status::Running | Status::Completed | Status::Failed | Status::Lost => return None,
        };
        Some(Stop::new(self.cause.unwrap_or(cause), self.reason.as_deref()))
    }
}

impl From<Stop> for Outcome {
    fn from(Stop { cause, reason }: Stop) -> Self {
        use StopCause::*;
        let (status, failure_class) = match cause {
            Deadline | Idle => (Status::TimedOut, Some(FailureClass::BudgetExhausted)),
            OutputLimit | MemoryLimit | ProcessLimit => {
                (Status::Killed, Some(FailureClass::BudgetExhausted))
            }
            Request | Abort | Parent | Shutdown => (Status::Killed, None),
        };
        Self { status, reason, cause: Some(cause), failure_class }
    }
}

impl From<Exit> for Outcome {
    fn from(exit: Exit) -> Self {
        if exit.ran_nothing {
            return Self::failed(
                "The command was not run, because its shell exited before reaching it",
            );
        }
        let failed = exit.signal.is_some() || exit.code.is_some_and(|code| code != 0);
        Self::new(if failed { Status::Failed } else { Status::Completed }, None)
    }
}

impl From<Settlement> for Outcome {
    fn from(settlement: Settlement) -> Self {
        let outcome = Self::new(settlement.status, settlement.stop_reason);
        Self { failure_class: settlement.failure_class.or(outcome.failure_class), ..outcome }
    }
}
