//! The few signals that have a meaning on Windows.

use crate::error::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Signal {
    /// Ctrl-C.
    Interrupt,
    /// Nothing can catch it. Node's `process.kill` gives SIGTERM this meaning too.
    Kill,
}

impl Signal {
    pub fn parse(name: &str) -> Result<Self> {
        match name {
            "SIGINT" => Ok(Self::Interrupt),
            "SIGTERM" | "SIGKILL" => Ok(Self::Kill),
            _ => Err(Error::invalid(format!(
                "signal must be \"SIGINT\", \"SIGTERM\" or \"SIGKILL\" on Windows, not {name:?}"
            ))),
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Interrupt => "SIGINT",
            Self::Kill => "SIGKILL",
        }
    }

    /// As on Unix.
    pub fn number(self) -> i32 {
        match self {
            Self::Interrupt => 2,
            Self::Kill => 9,
        }
    }

    /// Only a process that shares a console can send it Ctrl-C, and the host must keep its own.
    pub fn needs_terminal(self) -> bool {
        self == Self::Interrupt
    }
}
