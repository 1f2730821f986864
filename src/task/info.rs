//! What callers and the store are told about a task.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use ts_rs::TS;

use super::{Cleanup, Exit, FailureClass, Millis, Outcome, Status, StopCause};

/// `TaskInfo`. Its `details` are read and written beside it.
#[derive(Clone, Debug, Serialize, Deserialize, TS)]
#[serde(rename_all = "camelCase")]
#[ts(optional_fields)]
pub struct Info {
    pub task_id: String,
    pub kind: String,
    #[serde(default)]
    pub description: String,
    pub status: Status,
    #[serde(default = "detached_by_default")]
    pub detached: bool,
    pub started_at: Millis,
    #[ts(optional = false)]
    pub ended_at: Option<Millis>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stop_reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stop_cause: Option<StopCause>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure_class: Option<FailureClass>,
    #[serde(default = "unconfirmed_by_default")]
    pub cleanup: Cleanup,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout_ms: Option<Millis>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parent_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pool: Option<String>,
    /// Kept as text, so that it comes back exactly as it was given.
    #[serde(default, deserialize_with = "keep_null", skip_serializing_if = "Option::is_none")]
    #[ts(optional, type = "unknown")]
    pub metadata: Option<Box<RawValue>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub terminal_notification_suppressed: Option<bool>,
    #[serde(skip)]
    pub details: Details,
}

impl Info {
    pub fn running(task_id: String, kind: &str, description: String, started_at: Millis) -> Self {
        Self {
            task_id,
            kind: kind.to_owned(),
            description,
            status: Status::Running,
            detached: true,
            started_at,
            ended_at: None,
            stop_reason: None,
            stop_cause: None,
            failure_class: None,
            cleanup: Cleanup::Pending,
            timeout_ms: None,
            parent_id: None,
            pool: None,
            metadata: None,
            terminal_notification_suppressed: None,
            details: Details::default(),
        }
    }

    pub fn has_ended(&self) -> bool {
        self.status != Status::Running
    }

    pub fn end(&mut self, outcome: Outcome, at: Millis) {
        self.status = outcome.status;
        self.stop_reason = outcome.reason;
        self.stop_cause = outcome.cause;
        self.failure_class = outcome.failure_class;
        self.ended_at = Some(at);
    }
}

/// The fields that belong to a task's kind: `pid`, `agentId`, or a user's own.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Details(BTreeMap<String, Box<RawValue>>);

impl Details {
    /// The fields that every task has, and the two that the store adds.
    #[rustfmt::skip]
    const RESERVED: [&str; 18] = [
        "taskId", "kind", "description", "status", "detached", "startedAt", "endedAt",
        "stopReason", "stopCause", "failureClass", "cleanup", "timeoutMs", "parentId", "pool",
        "metadata", "terminalNotificationSuppressed", "formatVersion", "supervision",
    ];

    /// Picks the details out of a whole `TaskInfo`.
    pub fn of(json: &str) -> serde_json::Result<Self> {
        let mut fields: BTreeMap<String, Box<RawValue>> = serde_json::from_str(json)?;
        fields.retain(|name, _| !Self::RESERVED.contains(&name.as_str()));
        Ok(Self(fields))
    }

    pub fn set(&mut self, name: &str, value: impl Serialize) {
        self.0.insert(name.to_owned(), to_raw_value(&value).unwrap_or_default());
    }

    pub fn set_exit(&mut self, Exit { code, signal, .. }: &Exit) {
        self.set("exitCode", code);
        if let Some(signal) = signal {
            self.set("signal", signal);
        }
    }
}

fn detached_by_default() -> bool {
    true
}

fn unconfirmed_by_default() -> Cleanup {
    Cleanup::Unconfirmed
}

fn keep_null<'de, D: Deserializer<'de>>(json: D) -> Result<Option<Box<RawValue>>, D::Error> {
    Box::deserialize(json).map(Some)
}
