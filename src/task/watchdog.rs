//! Which tools a task has in flight, and what its silence means.

use std::collections::{BTreeMap, BTreeSet};

use super::Key;

#[derive(Debug, Default)]
pub struct Watchdog {
    /// Calls that have begun and not ended.
    open: BTreeSet<String>,
    /// Adopted children that are not known to be gone. Each keeps its call in flight.
    children: BTreeMap<Key, AdoptedShell>,
    recovery: Option<Recovery>,
}

#[derive(Debug)]
struct AdoptedShell {
    call: Option<String>,
    /// It survived a stop, so it is not stopped again.
    given_up: bool,
}

/// Adopted children are being stopped, to see whether they were what the task was waiting for.
#[derive(Debug)]
struct Recovery {
    awaited: BTreeSet<Key>,
    ended_a_call: bool,
}

/// What the end of an adopted child means for its parent's idle timer.
#[derive(Debug, PartialEq, Eq)]
pub enum Verdict {
    Undecided,
    FreshWindow,
    TimedOut,
}

impl Watchdog {
    /// The ids of the open tool calls, possibly with duplicates.
    pub fn calls_in_flight(&self) -> impl Iterator<Item = &str> {
        let held = self.children.values().filter_map(|child| child.call.as_ref());
        self.open.iter().chain(held).map(String::as_str)
    }

    pub fn is_recovering(&self) -> bool {
        self.recovery.is_some()
    }

    pub fn begin(&mut self, call: String) {
        self.open.insert(call);
    }

    pub fn end(&mut self, call: &str) {
        self.open.remove(call);
    }

    pub fn adopt(&mut self, child: Key, call: Option<String>) {
        self.children.insert(child, AdoptedShell { call, given_up: false });
    }

    pub fn stoppable_children(&self) -> BTreeSet<Key> {
        self.children.iter().filter(|(_, child)| !child.given_up).map(|(key, _)| *key).collect()
    }

    /// The silence has lasted too long. Returns the children to stop before the task is judged.
    pub fn expire(&mut self) -> BTreeSet<Key> {
        let awaited = self.stoppable_children();
        if !awaited.is_empty() {
            self.recovery = Some(Recovery { awaited: awaited.clone(), ended_a_call: false });
        }
        awaited
    }

    pub fn child_finished(&mut self, child: Key, confirmed: bool) -> Verdict {
        let ended_call = confirmed && self.end_call_of(child);
        self.children.entry(child).and_modify(|child| child.given_up = true);

        let Some(recovery) = &mut self.recovery else {
            return if ended_call { Verdict::FreshWindow } else { Verdict::Undecided };
        };
        recovery.ended_a_call |= ended_call;
        recovery.awaited.remove(&child);
        match self.recovery.take_if(|recovery| recovery.awaited.is_empty()) {
            None => Verdict::Undecided,
            Some(Recovery { ended_a_call: true, .. }) => Verdict::FreshWindow,
            Some(Recovery { ended_a_call: false, .. }) => Verdict::TimedOut,
        }
    }

    /// The end of a child is the end of its call. False if it had none.
    fn end_call_of(&mut self, child: Key) -> bool {
        let call = self.children.remove(&child).and_then(|child| child.call);
        call.inspect(|call| self.end(call)).is_some()
    }
}
