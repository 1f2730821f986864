//! Says what a task is doing, from samples of its tree and from its log.
//!
//! `process` measures, and this draws the conclusions. `judge`, `prompt` and `echo` are pure.
//! Nothing here runs unless somebody asks, and nothing is ever stopped on what it finds.

mod echo;
mod history;
mod idle;
mod inspector;
mod judge;
mod output;
mod prompt;

pub use self::history::History;
pub use self::idle::Awaiting;
pub use self::inspector::{Inspection, Inspector, PortCondition, TreeConditions, TreeWake};
pub use self::judge::InputState;
pub use self::output::{OutputLines, quiet_for};
