//! What each system gives the driver.
//!
//! Beside these traits, a system's module has `Signal`, `fallback_encoding`, and
//! `async fn start(Launch) -> Result<Started<impl Tree>>`. Nothing in it blocks the runtime's
//! thread. When `start` fails, nothing is left running or open.

use std::io;
use std::task::{Context, Poll};

use super::{Containment, ProcessEntry, Signal};
use crate::output::{Stream, TerminalSize};

/// Names an adopted part of a tree.
pub type ClaimId = u64;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scope {
    Tree,
    Claim(ClaimId),
}

pub struct Started<T: Tree> {
    pub pid: u32,
    pub containment: Containment,
    pub tree: T,
    pub outputs: Vec<(Stream, T::Source)>,
    pub input: Option<T::Sink>,
}

/// The processes of one task. No method waits: outcomes come from `next`.
pub trait Tree: Send + 'static {
    type Source: Source;
    type Sink: Sink;

    fn ask(&mut self, scope: Scope);
    /// Keeps killing until the scope is empty.
    fn force(&mut self, scope: Scope);
    fn signal(&mut self, scope: Scope, signal: Signal);
    fn resize(&mut self, size: TerminalSize);
    /// Answered by one `Listed`, in order and in bounded time, unless the last event comes first.
    fn list(&mut self, scope: Scope);
    /// Answered by `Adopted` or `Refused`, unless the last event comes first.
    fn adopt(&mut self, claim: ClaimId, pid: u32);
    /// Forgets a claim, or stops the whole tree as the host's death would. Events keep coming.
    fn release(&mut self, scope: Scope);
    /// Every output has ended, so the command's exit is probably near.
    fn expect_exit(&mut self) {}

    /// Cancel-safe. Not called again after the last event.
    fn next(&mut self) -> impl Future<Output = Event> + Send;
}

#[derive(Debug)]
pub enum Event {
    /// With `is_empty` this is the last event, and stands for `Empty` too.
    Exited {
        exit: Exit,
        is_empty: bool,
    },
    /// The last event.
    Empty,
    /// The last event.
    #[cfg_attr(windows, expect(dead_code, reason = "a job cannot fail as a keeper can"))]
    Lost(String),
    Listed(Vec<ProcessEntry>),
    Adopted {
        claim: ClaimId,
        containment: Containment,
        command: String,
    },
    /// The cause completes "Cannot adopt process 1: ".
    Refused {
        claim: ClaimId,
        cause: &'static str,
    },
    ClaimEmpty {
        claim: ClaimId,
        exit: Exit,
    },
}

#[derive(Debug, Default)]
pub struct Exit {
    pub code: Option<i32>,
    pub signal: Option<String>,
}

/// One of the command's outputs. A read of 0 bytes, or an error, is its end.
pub trait Source: Send + 'static {
    fn poll_read(&mut self, context: &mut Context, buffer: &mut [u8]) -> Poll<io::Result<usize>>;
    /// Asks the system itself, whatever readiness the runtime has seen. `WouldBlock` if empty.
    fn read_now(&mut self, buffer: &mut [u8]) -> io::Result<usize>;
    /// No fewer than the bytes that have been written and not yet read.
    fn backlog_bound(&self) -> usize;
}

/// The command's input. Dropping a pipe's closes it.
pub trait Sink: Send + 'static {
    fn poll_write(&mut self, context: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>>;
    /// The keys that give end-of-file on a terminal, which stays open. `None` for a pipe.
    fn end_of_file_keys(&self) -> Option<Vec<u8>>;
}
