//! Native processes: launching a command, carrying its input and output, and stopping its tree.
//!
//! [`launch`] starts one tokio task, the driver, which is the same on every system and works
//! through the small interface in `backend`. An [`Observer`] can rely on this order:
//!
//! - It is called only on the control thread, never from within [`launch`] or a [`Handle`].
//! - `Started` or `Failed` comes first. `Failed`, `Empty` or `Lost` comes last, when every
//!   descriptor of the command has been closed.
//! - A command that is stopped before it has started never runs, and `Empty` is its only report.
//! - What was written before the exit comes before `Exited`, and all output before the last report.
//! - If the tree is empty at the exit, nothing else runs between `Exited` and `Empty`.
//! - An adopted process's reports come before its parent's, when both are due.

mod backend;
mod channel;
mod command;
mod cwd;
mod driver;
mod environment;
mod handle;
/// For starting the holder, which is a program of the package as the keeper is.
pub(crate) mod helper {
    pub use super::system::helper::*;
}
mod input;
mod listings;
mod pump;
pub(crate) mod remote;
mod report;
mod sample;
mod sampler;
mod signal;
mod spawn_limit;
mod standby;
mod start_gate;
mod streams;
#[cfg(test)]
mod tests;
mod timers;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;
mod wrap;
/// The Windows code that only handles text, so that its tests run on every system.
#[cfg(all(test, unix))]
mod windows {
    mod text;
}

pub use self::command::{Channel, Command, EnvPreset, Launch};
pub use self::cwd::resolve_cwd;
pub use self::handle::{Handle, SampleSource, launch, launch_when};
pub use self::report::{ChannelOutput, Containment, Observer, ProcessEntry, Report};
pub use self::sample::{Echo, Port, Query, Reading, Sample, Writes};
pub use self::signal::Signal;
pub use self::standby::Standby;
pub use self::streams::{HostEnd, StreamKind, Streams};
pub use self::system::{fallback_encoding, find_shell};
pub use self::timers::Timers;
#[cfg(unix)]
use self::unix as system;
#[cfg(windows)]
use self::windows as system;
#[cfg(windows)]
pub use self::windows::{adapt_for_powershell, find_shell_for_model};
pub use self::wrap::{Unwrapped, Wrap, Wrapped};
