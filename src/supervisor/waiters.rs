//! Callers that wait for tasks to reach some state.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;

use super::calls::Call;
use super::entry::{Entry, View};
use super::follow::NoMatch;
use super::sweep::Sweep;
use super::{Registry, Ticket};
use crate::error::Error;
use crate::output::ReadOptions;
use crate::task::Key;

pub(super) struct Waiter {
    goal: Goal,
    awaited: BTreeSet<Key>,
    /// As they were when they got there: retention may drop one before the last arrives.
    arrived: BTreeMap<Key, View>,
}

pub(super) enum Goal {
    Start,
    /// `run`: out of the foreground, and then its output.
    Run(ReadOptions),
    Release,
    End,
    FirstEnd,
    /// `waitForOutput`, once there can be no more output.
    EndOfOutput,
    /// All that has happened so far is stored. Holds the answer.
    Saved(bool),
    /// `takeNotifications`, once it is stored that they were taken.
    HandOver,
    /// The time that a sweep gives tasks to end by themselves.
    Completion(Sweep),
    Swept(Sweep),
}

impl Goal {
    fn is_reached_by(&self, entry: &Entry) -> bool {
        let is_reached = match self {
            Self::Start | Self::Saved(_) | Self::HandOver => true,
            Self::Run(_) | Self::Release => entry.release().is_some(),
            Self::End | Self::FirstEnd | Self::EndOfOutput => entry.info().has_ended(),
            Self::Completion(_) => {
                let works_on = entry.run().is_some_and(|run| run.machine.is_concluded());
                entry.info().has_ended() && !works_on
            }
            Self::Swept(_) => entry.is_finished(),
        };
        is_reached && entry.is_published() && !entry.is_starting()
    }
}

impl Waiter {
    fn is_done(&self) -> bool {
        self.awaited.is_empty() || matches!(self.goal, Goal::FirstEnd) && !self.arrived.is_empty()
    }
}

impl Registry {
    pub fn wait(&mut self, ticket: Ticket, task_id: &str) {
        self.wait_for(ticket, self.key(task_id), Goal::End);
    }

    pub fn wait_any(&mut self, ticket: Ticket, task_ids: &[String]) {
        let keys: Vec<Key> = task_ids.iter().filter_map(|task_id| self.key(task_id)).collect();
        self.wait_for(ticket, keys, Goal::FirstEnd);
    }

    pub fn wait_for_release(&mut self, ticket: Ticket, task_id: &str) {
        self.wait_for(ticket, self.key(task_id), Goal::Release);
    }

    pub(super) fn wait_for(
        &mut self,
        ticket: Ticket,
        keys: impl IntoIterator<Item = Key>,
        goal: Goal,
    ) {
        let mut waiter = Waiter { goal, awaited: BTreeSet::new(), arrived: BTreeMap::new() };
        for key in keys {
            let Some(entry) = self.entries.get_mut(&key) else { continue };
            if waiter.goal.is_reached_by(entry) {
                waiter.arrived.insert(key, entry.view());
            } else if waiter.awaited.insert(key) {
                entry.waiters.insert(ticket);
            }
        }
        self.resume(ticket, waiter);
    }

    pub(super) fn wake_waiters(&mut self, key: Key) {
        self.let_waiters_pass(key, Goal::is_reached_by);
    }

    /// The task is about to be dropped, so this is as far as it gets.
    pub(super) fn dismiss_waiters(&mut self, key: Key) {
        // A sweep that is let out of its completion window comes back to wait for the stop.
        while !self.waiters_where(key, |_, _| true).is_empty() {
            self.let_waiters_pass(key, |_, _| true);
        }
    }

    pub(super) fn reject_starters(&mut self, key: Key, error: &Error) {
        for ticket in self.waiters_where(key, |goal, _| matches!(goal, Goal::Start | Goal::Run(_)))
        {
            self.cancel(ticket);
            self.reject(ticket, error.clone());
        }
    }

    pub(super) fn expire_waiter(&mut self, ticket: Ticket) {
        let Some(Call::Waiting(waiter)) = self.calls.get(&ticket) else { return };
        let mut awaited = waiter.awaited.iter().filter_map(|key| self.entries.get(key));
        let expires = match waiter.goal {
            // An end that is being saved is reported in a moment, and must not be any sooner.
            Goal::End | Goal::FirstEnd | Goal::EndOfOutput => {
                !awaited.any(|it| it.info().has_ended())
            }
            Goal::Completion(_) => true,
            Goal::Start
            | Goal::Run(_)
            | Goal::Release
            | Goal::Saved(_)
            | Goal::HandOver
            | Goal::Swept(_) => false,
        };
        if expires && let Some(Call::Waiting(waiter)) = self.calls.remove(&ticket) {
            self.answer(ticket, waiter);
        }
    }

    pub(super) fn unlink(&mut self, ticket: Ticket, waiter: &Waiter) {
        for key in &waiter.awaited {
            if let Some(entry) = self.entries.get_mut(key) {
                entry.waiters.remove(&ticket);
            }
        }
    }

    fn waiters_where(&self, key: Key, test: impl Fn(&Goal, &Entry) -> bool) -> Vec<Ticket> {
        let Some(entry) = self.entries.get(&key) else { return Vec::new() };
        entry.waiters.iter().copied().filter(|&ticket| self.passes(ticket, key, &test)).collect()
    }

    fn passes(&self, ticket: Ticket, key: Key, test: impl Fn(&Goal, &Entry) -> bool) -> bool {
        match (self.calls.get(&ticket), self.entries.get(&key)) {
            (Some(Call::Waiting(waiter)), Some(entry)) => {
                waiter.awaited.contains(&key) && test(&waiter.goal, entry)
            }
            _ => false,
        }
    }

    fn let_waiters_pass(&mut self, key: Key, test: impl Fn(&Goal, &Entry) -> bool) {
        for ticket in self.waiters_where(key, &test) {
            // An earlier answer may have dropped the task, or moved this caller on.
            let passes = self.passes(ticket, key, &test);
            let Some(entry) = self.entries.get_mut(&key).filter(|_| passes) else { continue };
            entry.waiters.remove(&ticket);
            if let Some(Call::Waiting(mut waiter)) = self.calls.remove(&ticket) {
                waiter.awaited.remove(&key);
                waiter.arrived.insert(key, entry.view());
                self.resume(ticket, waiter);
            }
        }
    }

    fn resume(&mut self, ticket: Ticket, waiter: Waiter) {
        if waiter.is_done() {
            self.answer(ticket, waiter);
        } else {
            self.calls.insert(ticket, Call::Waiting(waiter));
        }
    }

    fn answer(&mut self, ticket: Ticket, mut waiter: Waiter) {
        self.unlink(ticket, &waiter);
        let arrived = mem::take(&mut waiter.arrived);
        let key = arrived.keys().chain(&waiter.awaited).next();
        let entry = key.and_then(|key| self.entries.get(key));
        match waiter.goal {
            Goal::Start | Goal::End => self.resolve(ticket, entry.map(Entry::view)),
            Goal::Run(read) => self.answer_run(ticket, key.copied(), read),
            Goal::Release => self.resolve(ticket, entry.and_then(Entry::release)),
            Goal::FirstEnd => {
                let ended_at = |task: &View| task.info.ended_at.unwrap_or_default().duration();
                self.resolve(ticket, arrived.into_values().min_by_key(ended_at));
            }
            Goal::EndOfOutput if waiter.awaited.is_empty() => self.resolve(ticket, NoMatch::Ended),
            Goal::EndOfOutput => self.resolve(ticket, NoMatch::Timeout),
            Goal::Saved(answer) => self.resolve(ticket, answer),
            Goal::HandOver => self.answer_notifications(ticket, arrived.into_keys()),
            Goal::Completion(sweep) => self.stop_the_rest(ticket, sweep, arrived),
            Goal::Swept(sweep) => self.swept(ticket, sweep, arrived),
        }
    }
}
