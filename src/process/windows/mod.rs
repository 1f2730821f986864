//! Windows, where a job object holds the tree. See `docs/windows.md`.

mod background;
mod ctrl_c;
mod ctrl_c_flag;
mod escapees;
mod job;
mod members;
mod notifier;
mod pipe;
mod port;
mod probe;
mod process;
mod program;
mod spawn;
mod start;
pub(super) mod streams;
mod terminal;
#[cfg(test)]
mod tests;
mod text;
mod tree;

use windows_sys::Win32::Globalization::GetOEMCP;

pub use self::program::{argv, find_shell, find_shell_for_model};
pub use self::start::start;
pub use self::text::powershell::adapt as adapt_for_powershell;
use crate::output::Fallback;

pub mod helper {
    pub use super::program::Program;
}

/// The encoding of lines that are not UTF-8. Each command gets a new console, which starts with
/// the OEM code page whatever the host's has.
pub fn fallback_encoding() -> Option<Fallback> {
    // SAFETY: this takes nothing, and cannot fail.
    Fallback::of_code_page(unsafe { GetOEMCP() })
}
