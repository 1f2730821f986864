//! What can be measured about a running tree. These are plain facts, and draw no conclusion.
//!
//! They are part of the holder's protocol, so a field can be added and none can change.

use std::net::IpAddr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// The costly parts that a sample should have. It may have more.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Query {
    pub input: bool,
    pub ports: bool,
    /// A memory figure up to this may count a shared page many times. One above it never does.
    pub exact_memory_above: u64,
}

impl Query {
    pub const CHEAPEST: Self = Self { input: false, ports: false, exact_memory_above: u64::MAX };

    /// The query whose answer serves both.
    pub fn and(self, other: Self) -> Self {
        Self {
            input: self.input || other.input,
            ports: self.ports || other.ports,
            exact_memory_above: self.exact_memory_above.min(other.exact_memory_above),
        }
    }
}

/// A tree at one moment.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Sample {
    pub process_count: u64,
    /// Includes the processes that have ended, and never falls.
    pub cpu_time: Duration,
    pub memory_bytes: u64,
    pub ports: Vec<Port>,
    pub reading: Reading,
    /// Some thread is on a processor, or is ready for one.
    pub is_running: bool,
    /// The terminal collects a line without showing it.
    pub hides_input: bool,
    /// The terminal passes on each key as it comes, and not whole lines.
    pub reads_keys: bool,
    /// Something has been typed on the terminal that no process has read.
    pub has_unread_input: bool,
    /// A process is told by the kernel when files change.
    pub watches_files: bool,
    /// A process with no child only waits for time to pass.
    pub is_sleeping: bool,
    /// The driver fills this in.
    pub writes: Writes,
    /// The processor time that the sample itself took.
    pub cost: Duration,
}

/// A TCP socket that listens.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ts_rs::TS)]
pub struct Port {
    pub port: u16,
    pub address: IpAddr,
    pub pid: u32,
}

/// Whether anything in the tree is blocked on the task's input.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Reading {
    /// The system does not say.
    #[default]
    Unknown,
    Nobody,
    Blocked {
        /// When the reader gives up, counted from the start of its wait.
        timeout: Option<Duration>,
        /// It waits for no other descriptor.
        is_exclusive: bool,
        /// The tree also sleeps on a timer, or the reader also watches files.
        has_other_work: bool,
    },
}

/// The host's side of the task's input.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Writes {
    /// The input is the null device, or has been closed.
    #[default]
    Impossible,
    None,
    /// How long ago the system took the last of them. Zero while some are queued.
    Ago(Duration),
}

/// Who shows the keys that are typed on a terminal.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Echo {
    Terminal,
    /// The program reads each key, and may draw it, as a line editor does.
    Program,
}
