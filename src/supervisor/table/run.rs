//! A task that this supervisor runs: its core, and what it takes to perform the core's actions.

use std::sync::Arc;

use tracing::Span;

use crate::output::{Redactor, Secrets, Stream};
use crate::shell::Handover;
use crate::store::Saves;
use crate::supervisor::runner::Runner;
use crate::task::{Core, Key, Permit};

pub struct Run {
    pub core: Core,
    pub runner: Box<dyn Runner>,
    pub span: Span,
    /// The supervisor's are among them.
    pub secrets: Secrets,
    /// Until the task has ended.
    pub permit: Option<Permit>,
    /// Once the task has files in the store.
    pub saves: Option<Arc<Saves>>,
    /// The finished task that had this one's id. It is kept until this one has started.
    pub replaces: Option<Key>,
    pub adopted_by: Option<AdoptedBy>,
    /// What a shell's command has changed, from its exit until the task ends.
    pub handover: Option<Box<Handover>>,
    /// The task has an `onOutput` of its own.
    pub wants_output: bool,
    /// An output event is in the outbox, and takes along whatever is added before its delivery.
    pub is_output_queued: bool,
    /// The task does not keep the host alive.
    pub is_unreferenced: bool,
    /// The task's last event has reached the listeners.
    pub is_disposed: bool,
    /// For stdout and stderr, where JavaScript hands output to a callback by itself.
    pub forwarded: [Option<Redactor>; 2],
}

/// The task whose process this one is, and the tool call that started the process.
#[derive(Clone)]
pub struct AdoptedBy {
    pub parent: Key,
    pub call: Option<String>,
}

impl Run {
    pub fn new(core: Core, runner: Box<dyn Runner>, span: Span, secrets: Secrets) -> Self {
        Self {
            core,
            runner,
            span,
            secrets,
            permit: None,
            saves: None,
            replaces: None,
            adopted_by: None,
            handover: None,
            wants_output: false,
            is_output_queued: false,
            is_unreferenced: false,
            is_disposed: false,
            forwarded: [None, None],
        }
    }

    /// What JavaScript may pass to the callback of a `ProcessTask`. `None` ends the stream.
    pub fn forward(&mut self, stream: Stream, text: Option<&str>) -> String {
        let redactor =
            self.forwarded[stream as usize].get_or_insert_with(|| self.secrets.redactor());
        let passed = text.map(|text| redactor.pass(text.as_bytes()));
        String::from_utf8_lossy(&passed.unwrap_or_else(|| redactor.finish().into())).into_owned()
    }

    /// Frees what only a live task needs. Its secrets may yet serve a late warning, or a late child.
    pub fn dispose(&mut self) {
        self.is_disposed = true;
        self.secrets = self.secrets.without_matcher();
        self.forwarded = [None, None];
    }
}
