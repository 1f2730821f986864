//! The messages between a supervisor and a holder.
//!
//! A holder can be older or newer than the addon that attaches to it, so this is a stored format.
//! Unknown fields and messages are ignored. Whatever cannot be ignored needs a new [`VERSION`].

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::error::Error;
use crate::output::{OnLimit, Stream};
use crate::process::{
    ChannelOutput, Containment, Echo, Launch, ProcessEntry, Query, Report, Sample,
};
use crate::task::{Checkpoint, Exit, Millis, Usage};

pub const VERSION: u32 = 1;
/// A holder is started only by the addon that it was built with.
pub const BUILD: &str = env!("CARGO_PKG_VERSION");

#[derive(Debug, Serialize, Deserialize)]
pub struct Envelope<T> {
    /// A request that has one gets exactly one answer, with the same.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<u64>,
    /// The adopted part of the tree that this is about. By default, the whole.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub claim: Option<u64>,
    #[serde(flatten)]
    pub body: T,
}

impl<T> From<T> for Envelope<T> {
    fn from(body: T) -> Self {
        Self { id: None, claim: None, body }
    }
}

/// From the supervisor.
#[rustfmt::skip]
#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Request {
    /// First on the connection that the holder was started with. The payload is the channel's script.
    Start(Box<Setup>),
    /// First on any other, with the versions that the supervisor speaks.
    Attach { versions: Vec<u32> },
    /// The holder takes over, and then closes the connection.
    Detach,
    Checkpoint(Box<Checkpoint>),
    /// The task has a record now, and its log is to be in this folder.
    Stored { dir: PathBuf },
    /// Whether to send `Chunk`s.
    Listen { listens: bool },
    /// More secrets to keep out of the log, from now on.
    Redact { secrets: Vec<String> },
    Flush,
    Ping,

    Terminate,
    Kill,
    Signal { name: String },
    Resize { cols: u16, rows: u16 },
    /// The payload is a part of the next write, which can be larger than a frame.
    Bytes,
    Write,
    /// Drops what is left of a write, which is then not answered.
    CancelWrite { write: u64 },
    EndInput,
    List,
    Sample(Query),
    CatchUp,
    Adopt { pid: u32 },
    Unclaim,
    #[serde(other)]
    Unknown,
}

/// From the holder.
#[rustfmt::skip]
#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Notice {
    /// The payload is the record. What the tree has reported since its start follows.
    Attached(Box<Snapshot>),
    /// Another supervisor is attached.
    Busy,
    /// It speaks only these versions.
    Incompatible { versions: Vec<u32> },

    Started { pid: u32, containment: Containment, command: Option<String> },
    /// The containment is `group` from now on.
    Uncontained,
    /// The payload is what the command wrote to its channel.
    #[serde(rename = "reply")]
    ChannelOutput,
    Exited(Exit),
    Empty,
    Lost { reason: String },
    /// The log reaches `end`. With `breached_cap`, it has passed a cap that stops the task.
    Output { end: u64, breached_cap: Option<u64>, quiet_ms: Millis },
    /// The payload is the text.
    Chunk { stream: Stream, cursor: u64, skipped_bytes: u64 },
    OutputEnded,
    /// The payload was typed on the terminal when the log ended at `offset`.
    Typed { echo: Echo, offset: u64 },
    Measured(Usage),
    Used { cpu_ms: Millis },
    LogFailed { error: Error },

    Done,
    /// With no id, the start has failed.
    Failed { error: Error },
    Flushed { end: u64, stored_bytes: u64 },
    Listed { processes: Vec<ProcessEntry> },
    Sampled(Sample),
    #[serde(other)]
    Unknown,
}

/// All that a new holder is told. Only `build` is ever read by another version.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Setup {
    pub build: String,
    pub state_dir: PathBuf,
    /// As it will be stored. It names the holder.
    pub record: String,
    pub outlive_host_ms: Millis,
    pub checkpoint: Checkpoint,
    pub launch: Launch,
    pub host_env: Vec<(String, String)>,
    pub max_output_bytes: u64,
    pub on_output_limit: OnLimit,
    pub encoding: Option<String>,
    pub secrets: Vec<String>,
    pub listens: bool,
}

/// What a supervisor needs, beside the record, to carry on with the task.
#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Snapshot {
    pub version: u32,
    pub checkpoint: Checkpoint,
    pub takes_input: bool,
    pub has_terminal: bool,
    pub secrets: Vec<String>,
    pub output_end: u64,
    /// Since the last output.
    pub quiet_ms: Millis,
}

impl Notice {
    /// With its payload.
    pub fn of_report(report: Report) -> (Self, Vec<u8>) {
        let notice = match report {
            Report::ChannelOutput(ChannelOutput(bytes)) => return (Self::ChannelOutput, bytes),
            Report::Started { pid, containment, command } => {
                Self::Started { pid, containment, command }
            }
            Report::Failed(error) => Self::Failed { error },
            Report::Exited(exit) => Self::Exited(exit),
            Report::Uncontained => Self::Uncontained,
            Report::Empty => Self::Empty,
            Report::Lost(reason) => Self::Lost { reason },
        };
        (notice, Vec::new())
    }

    /// `None` for a notice that is no report.
    pub fn into_report(self, payload: Vec<u8>) -> Option<Report> {
        Some(match self {
            Self::ChannelOutput => Report::ChannelOutput(ChannelOutput(payload)),
            Self::Started { pid, containment, command } => {
                Report::Started { pid, containment, command }
            }
            Self::Failed { error } => Report::Failed(error),
            Self::Exited(exit) => Report::Exited(exit),
            Self::Uncontained => Report::Uncontained,
            Self::Empty => Report::Empty,
            Self::Lost { reason } => Report::Lost(reason),
            _ => return None,
        })
    }
}
