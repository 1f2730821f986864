//! Records and logs on disk. docs/internals/store-format.md gives the format.
//!
//! Several supervisors may share a folder. The record of a running task is written only by its
//! live owner, and any other by whoever holds the folder's lock. Nothing here signals a process.

mod dir;
mod durability;
mod folder;
#[cfg(windows)]
mod in_use;
mod legacy;
pub mod log;
mod names;
mod owners;
mod queue;
mod record;
mod save;
mod slot;
#[cfg(test)]
mod tests;
mod timeout;

pub use folder::{Amended, Folder, StoredTask};
pub use queue::Store;
pub use save::Saves;
pub use timeout::on_disk;

pub use crate::task::{Record, Supervision};
