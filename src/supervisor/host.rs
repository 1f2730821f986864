//! What only JavaScript knows of the process that it runs in.

use std::sync::Arc;

use crate::output::Secrets;
use crate::runtime::Clock;

#[derive(Default)]
pub struct Host {
    /// JavaScript's clocks at its latest call. Its own tasks use them, so that fake timers work.
    pub clock: Clock,
    /// `process.env`, which JavaScript sends again only when it has changed.
    pub env: Arc<[(String, String)]>,
    /// The supervisor has a listener to `output`.
    pub wants_output: bool,
    /// The supervisor's option `redact`.
    pub secrets: Secrets,
}

/// A new value for a field of [`Host`].
pub enum HostChange {
    Clock(Clock),
    Env(Arc<[(String, String)]>),
    WantsOutput(bool),
    Secrets(Secrets),
}
