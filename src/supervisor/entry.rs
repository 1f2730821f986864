//! One task, as the registry holds it.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use serde::{Serialize, Serializer};
use tokio::task::AbortHandle;
use tracing::Span;

use super::Ticket;
use super::capture::{Batch, Terminal};
use super::publish::Publication;
use crate::process::Handle;
use crate::store::Record;
use crate::store::log::Log;
use crate::task::{Cleanup, Info, Key, Machine, Release, Slot, Token, Work};

/// A task as it was at one moment.
#[derive(Clone)]
pub struct View {
    pub key: Key,
    pub info: Info,
}

impl Serialize for View {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (self.key, &self.info, &self.info.details).serialize(serializer)
    }
}

pub(super) struct Entry {
    pub key: Key,
    pub record: Record,
    pub log: Log,
    pub waiters: BTreeSet<Ticket>,
    /// Each read under way holds a clone, which keeps retention away from the log.
    pub readers: Arc<()>,
    pub origin: Origin,
}

pub(super) enum Origin {
    /// This supervisor started it.
    Own(Box<Run>),
    /// It was loaded from disk. Its pid is only a number now, and is never signalled.
    Loaded { owner_is_alive: bool, log_bytes: u64 },
}

pub(super) struct Run {
    pub machine: Machine,
    pub span: Span,
    pub slot: Option<Slot>,
    pub stage: Stage,
    /// Held for as long as the task may have a process.
    pub tree: Option<Handle>,
    pub timers: HashMap<Token, AbortHandle>,
    pub max_output_bytes: u64,
    pub takes_input: bool,
    pub terminal: Option<Terminal>,
    pub listens: bool,
    pub batch: Batch,
    pub adopted: Option<Adopted>,
    pub publication: Publication,
    /// `Some` once the task belongs on disk.
    pub berth: Option<Arc<Berth>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stage {
    /// It may yet be refused, so the finished task that had its id is only set aside.
    Starting {
        replaces: Option<Key>,
    },
    Refused,
    Started,
    /// JavaScript has been told to let go of it.
    Released,
}

pub(super) struct Adopted {
    pub parent: Key,
    pub call: Option<String>,
}

/// A task's place in the store, as its jobs there see it.
#[derive(Default)]
pub(super) struct Berth {
    pub claimed: AtomicBool,
    /// Its record says that it is over, so another supervisor may remove it or take its id.
    pub settled: AtomicBool,
    /// The task has been dropped, and a job that comes late must not bring its files back.
    pub vacated: AtomicBool,
}

impl Entry {
    pub fn new(key: Key, record: Record, log: Log, origin: Origin) -> Self {
        Self { key, record, log, waiters: BTreeSet::new(), readers: Arc::default(), origin }
    }

    pub fn info(&self) -> &Info {
        &self.record.info
    }

    pub fn view(&self) -> View {
        View { key: self.key, info: self.info().clone() }
    }

    pub fn run(&self) -> Option<&Run> {
        match &self.origin {
            Origin::Own(run) => Some(run),
            Origin::Loaded { .. } => None,
        }
    }

    pub fn run_mut(&mut self) -> Option<&mut Run> {
        match &mut self.origin {
            Origin::Own(run) => Some(run),
            Origin::Loaded { .. } => None,
        }
    }

    pub fn tree(&self) -> Option<&Handle> {
        self.run()?.tree.as_ref()
    }

    pub fn is_starting(&self) -> bool {
        self.run().is_some_and(|run| matches!(run.stage, Stage::Starting { .. }))
    }

    /// Whether all that has happened to it has been stored and announced.
    pub fn is_published(&self) -> bool {
        self.run().is_none_or(|run| run.publication.is_idle())
    }

    /// Whether this supervisor has nothing left to stop.
    pub fn is_finished(&self) -> bool {
        self.run().is_none() || self.info().cleanup != Cleanup::Pending
    }

    /// Whether its id is taken: something of it may still be running, here or elsewhere.
    pub fn is_occupied(&self) -> bool {
        match self.origin {
            Origin::Own(_) => !self.is_finished(),
            Origin::Loaded { owner_is_alive, .. } => owner_is_alive && !self.info().has_ended(),
        }
    }

    pub fn release(&self) -> Option<Release> {
        match self.run() {
            Some(run) => run.machine.release(),
            None if self.info().has_ended() => Some(Release::Terminal),
            None => Some(Release::Detached),
        }
    }
}

impl Run {
    pub fn is_native(&self) -> bool {
        self.machine.policy().work == Work::Native
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        self.timers.values().for_each(AbortHandle::abort);
    }
}
