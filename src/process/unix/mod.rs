//! Linux and macOS, where a keeper process holds the tree. See `docs/keeper.md`.

mod capacity;
mod chores;
mod executable;
mod keeper;
mod program;
mod rescue;
mod signal;
mod spares;
mod start;
mod stdio;
mod terminal;
mod tree;
mod watchdog;

pub use self::signal::Signal;
pub use self::start::start;

/// Output that is not UTF-8 has no other encoding to fall back on here.
pub fn fallback_encoding() -> Option<crate::output::Fallback> {
    None
}
