//! Native processes: launching a command, carrying its input and output, and stopping its tree.
//!
//! [`launch`] starts one tokio task, the driver, which is the same on every system and works
//! through the small interface in `backend`. An [`Observer`] can rely on this order:
//!
//! - It is called only on the runtime's thread, never from within [`launch`] or a [`Handle`].
//! - `Started` or `Failed` comes first. `Failed`, `Empty` or `Lost` comes last, when every
//!   descriptor of the command has been closed.
//! - What was written before the exit comes before `Exited`, and all output before the last report.
//! - If the tree is empty at the exit, nothing else runs between `Exited` and `Empty`.
//! - An adopted process's reports come before its parent's, when both are due.

mod backend;
mod command;
mod driver;
mod environment;
mod handle;
mod input;
mod listings;
mod pump;
mod report;
#[cfg(unix)]
#[path = "unix/mod.rs"]
mod system;
#[cfg(windows)]
#[path = "windows/mod.rs"]
mod system;
#[cfg(all(test, unix))]
mod tests;
mod turns;
#[cfg(all(test, unix))]
#[path = "windows/text/mod.rs"]
mod windows_text;

pub use self::command::{Command, Launch};
pub use self::environment::EnvPreset;
pub use self::handle::{Handle, launch};
pub use self::report::{Containment, Observer, ProcessEntry, Report};
pub use self::system::{Signal, fallback_encoding};
