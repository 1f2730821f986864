use std::time::Duration;

use super::{Exit, Key, Outcome, Settlement, Stop, Token};

#[derive(Clone, Debug)]
pub enum Event {
    /// With a `budget`, the task is finished within it, even if it is already being stopped.
    Stop {
        stop: Stop,
        budget: Option<Duration>,
    },
    /// The caller's signal fired. It binds only while the task is in the foreground.
    Abort,
    Detach,
    TimerFired(Token),
    /// The task's own result has been seen, though its work may still be running.
    Observed(Settlement),

    /// The first process has exited, and all that it wrote has been captured.
    Exited(Exit),
    /// Proof that no process is left.
    Empty,
    /// No proof can come, for this reason.
    Lost(String),

    /// Work that JavaScript runs says that it is over.
    Settled(Settlement),
    /// Its `start` has returned.
    Returned,
    /// Its `forceStop` has finished, or it has none: there is nothing left to try.
    Forced,

    /// Output or a `touch`.
    Activity,
    BeginTool(String),
    EndTool(String),
    Adopted {
        shell: Key,
        call: Option<String>,
    },
    AdoptedOver {
        shell: Key,
        confirmed: bool,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Effect {
    Arm {
        token: Token,
        after: Duration,
    },
    Disarm(Token),
    /// SIGTERM, or an abort.
    Ask,
    /// SIGKILL, or `forceStop`.
    Force,
    StopChildren(Stop),
    StopAdopted(Key, Stop),
    Detached,
    /// Happens exactly once.
    Ended(Outcome),
    /// Cleanup has changed since the end.
    CleanupChanged,
}
