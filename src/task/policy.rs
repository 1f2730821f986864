//! The options of one task, as the state machine needs them.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::{Guard, Millis};

/// What a task supervises.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Work {
    /// A process tree that this library launched or adopted.
    Native,
    /// A process that JavaScript drives.
    HostedProcess,
    /// Anything else that JavaScript runs. Its own result beats a stop under way.
    Hosted,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, TS)]
#[serde(rename_all = "lowercase")]
pub enum Leftovers {
    #[default]
    Keep,
    Stop,
}

/// The terms on which one task runs, with all defaults applied.
#[derive(Clone, Debug)]
pub struct Policy {
    pub work: Work,
    pub detached: bool,
    pub timeout: Millis,
    pub background_on_timeout: bool,
    /// `None` leaves the running deadline in place.
    pub detach_timeout: Option<Millis>,
    pub idle_timeout: Millis,
    pub tool_timeout: Millis,
    pub grace: Duration,
    pub leftovers: Leftovers,
    pub guard: Guard,
    /// A stop that was asked for first ends the input, and gives that half of the grace.
    pub closes_input: bool,
}

impl Policy {
    pub fn deadline(&self) -> Option<Millis> {
        self.timeout.limit().map(|_| self.timeout)
    }

    /// How long evidence is awaited after the kill. The kernel can take seconds to tear down a
    /// large process; JavaScript that has not answered by then will not.
    pub(super) fn confirmation_window(&self) -> Duration {
        match self.work {
            Work::Native => Duration::from_secs(5),
            Work::HostedProcess | Work::Hosted => Duration::from_secs(2),
        }
    }
}
