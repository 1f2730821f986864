//! The messages that go to JavaScript.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use ts_rs::TS;

use super::handles::HandleId;
use crate::error::Error;
use crate::output::Stream;
use crate::process::Unwrapped;
use crate::task::{Details, ForegroundRelease, Info, Key, Millis, StopCause, TimerId};

/// Chosen by JavaScript, to match an answer to its promise.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, TS)]
pub struct Ticket(pub u64);

/// A task as it was at one moment.
#[derive(Clone, Serialize, TS)]
pub struct TaskSnapshot {
    pub key: Key,
    /// The fields that every task has.
    pub info: Info,
    /// The fields of its kind.
    #[ts(type = "object")]
    pub details: Details,
    #[serde(rename = "ownedElsewhere", skip_serializing_if = "std::ops::Not::not")]
    #[ts(optional, as = "Option<bool>")]
    pub is_owned_elsewhere: bool,
    #[serde(skip)]
    pub release: Option<ForegroundRelease>,
    /// Why the command could not start. Callers are then told that, and never of the task.
    #[serde(skip)]
    pub start_error: Option<Error>,
}

impl TaskSnapshot {
    pub fn of(key: Key, mut info: Info) -> Self {
        let details = std::mem::take(&mut info.details);
        Self { key, info, details, is_owned_elsewhere: false, release: None, start_error: None }
    }
}

#[derive(Serialize, TS)]
#[serde(untagged)]
#[expect(clippy::large_enum_variant, reason = "most notices are the large one")]
pub enum Notice {
    Order(Order),
    Task(TaskNotice),
    Answer(Answer),
}

/// What JavaScript is to do for a task that it runs.
#[rustfmt::skip]
#[derive(Serialize, TS)]
#[serde(tag = "type", rename_all = "camelCase")]
pub enum Order {
    Arm { key: Key, timer: TimerId, after: Millis },
    Disarm { key: Key, timer: TimerId },
    /// End the input of a program that JavaScript talks to.
    CloseInput { key: Key },
    /// Abort the task's signal.
    Terminate { key: Key, cause: Option<StopCause>, reason: Option<String> },
    /// Abort the task's signal if there was no grace to do so, and call `forceStop`.
    Kill { key: Key, cause: Option<StopCause>, reason: Option<String> },
    /// Send the fields of the task's kind, which are about to be stored.
    Describe { task: Box<TaskSnapshot> },
}

/// The public events, and the end of them.
#[rustfmt::skip]
#[derive(Serialize, TS)]
#[serde(tag = "type", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum TaskNotice {
    Start { task: TaskSnapshot },
    Output { key: Key, task_id: String, stream: Stream, cursor: u64, skipped_bytes: u64 },
    Detach { task: TaskSnapshot },
    End { task: TaskSnapshot },
    Cleanup { task: TaskSnapshot },
    Warning { error: Error, task_id: Option<String> },
    /// A task from an earlier supervisor is this one's now. `Dispose` will follow.
    TakenUp { key: Key, task_id: String, has_secrets: bool },
    /// JavaScript can drop what it holds for this task.
    Dispose { key: Key },
}

/// For the promise with this ticket.
#[rustfmt::skip]
#[derive(Serialize, TS)]
#[serde(tag = "type", rename_all = "camelCase")]
pub enum Answer {
    /// A batch of lines to search, with the cursor after each. More come when JavaScript asks.
    Lines { ticket: Ticket, cursors: Vec<u64> },
    /// Call the `wrap` hook of this call, and send what it returns under this id.
    Wrap { ticket: Ticket, id: HandleId, launch: Unwrapped },
    Resolve { ticket: Ticket, #[ts(type = "unknown")] value: Box<RawValue> },
    Reject { ticket: Ticket, error: Error },
}

/// Output travels beside its notice, so that it is not escaped and parsed again.
pub enum Payload {
    Text(String),
    Bytes(Vec<u8>),
}
