//! What the host can ask about a running tree, and the answer. The host draws the conclusions.

use std::net::SocketAddr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// The costly parts that a sample should have.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Query {
    pub input: bool,
    pub ports: bool,
    /// Memory is first summed cheaply, with shared pages many times over. If that sum is above
    /// this, it is measured again with each page counted once.
    pub exact_memory_above: u64,
}

/// A tree at one moment.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Sample {
    /// The live processes.
    pub pids: Vec<u32>,
    /// Includes the processes that have ended, and never falls.
    pub cpu_time: Duration,
    pub memory_bytes: u64,
    /// Each listening TCP socket, with the first process that holds it.
    pub ports: Vec<(SocketAddr, u32)>,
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
    /// The processor time that the sample itself took.
    pub cost: Duration,
}

/// Whether anything in the tree is blocked on the task's input.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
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
