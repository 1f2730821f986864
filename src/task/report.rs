//! What a command's processes report to its task.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::Exit;
use crate::error::Error;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Containment {
    /// No descendant can escape.
    Tree,
    /// A descendant that leaves the session might escape.
    Group,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Report {
    Started {
        pid: u32,
        containment: Containment,
        /// Only for an adopted process.
        command: Option<String>,
    },
    /// Instead of `Started`. Nothing is left running.
    Failed(Error),
    /// A process may have left the tree, whose containment is `Group` from now on.
    Uncontained,
    /// What the command wrote to its channel. It comes before `Exited`, if the launch had one.
    ChannelOutput(ChannelOutput),
    /// For an adopted process this waits for its whole claim, and may know neither code nor signal.
    Exited(Exit),
    /// The tree is confirmed to be gone.
    Empty,
    /// The tree cannot be confirmed to be gone, for this reason.
    Lost(String),
}

impl Report {
    /// Whether no report can follow it.
    pub fn is_last(&self) -> bool {
        matches!(self, Self::Failed(_) | Self::Empty | Self::Lost(_))
    }
}

#[derive(Clone, Default, PartialEq)]
pub struct ChannelOutput(pub Vec<u8>);

/// Reports are traced, and what a channel carries can hold secrets.
impl fmt::Debug for ChannelOutput {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} bytes", self.0.len())
    }
}
