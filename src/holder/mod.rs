//! Tasks that outlive the host. docs/internals/holder.md has the design and the protocol.
//!
//! A holder is a process that stands between the host and one task's tree. It always runs the
//! driver and writes the log. The task's state machine and its record belong to one side at a time:
//! to the supervisor that is attached, or else to the holder. They change sides as a
//! [`Checkpoint`](crate::task::Checkpoint), followed by what the tree has reported.
//!
//! - `client` is the supervisor's side, and `program` the holder's.
//! - `protocol` has the messages, `frame` their bytes, and `connection` carries them.
//! - `transport` is all that differs between systems.

mod client;
mod connection;
pub mod frame;
mod program;
pub mod protocol;
mod transport;

pub use self::client::{
    Attached, HolderLink, Holders, NotAttached, Relayed, RemoteObserver, Start, await_death,
    left_running,
};
pub use self::program::main;
pub use self::protocol::Snapshot;
