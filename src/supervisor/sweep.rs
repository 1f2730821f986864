//! Calls that stop tasks and wait until they are gone.
//!
//! Every task of a sweep starts on its ladder at the same moment, so forty take as long as one.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::Serialize;

use super::calls::on_disk;
use super::entry::{Entry, View};
use super::waiters::Goal;
use super::{Closing, Registry, Ticket};
use crate::task::{Cleanup, Event, Key, Stop, StopCause};

pub(super) struct Sweep {
    kind: Kind,
    stop: Stop,
    budget: Option<Duration>,
    /// Those that were finished by the end of the completion window.
    finished_early: BTreeMap<Key, View>,
    /// Those that had ended already, and of which only leftovers were stopped.
    cleared: BTreeSet<Key>,
}

enum Kind {
    Stop(Key),
    Remove(Key),
    StopAll,
    StopChildren(String),
    Close,
}

#[derive(Default, Serialize)]
struct Report {
    completed: Vec<String>,
    stopped: Vec<String>,
    unconfirmed: Vec<String>,
}

impl Sweep {
    fn new(kind: Kind, stop: Stop, budget: Option<Duration>) -> Self {
        Self { kind, stop, budget, finished_early: BTreeMap::new(), cleared: BTreeSet::new() }
    }

    fn report(&self, tasks: BTreeMap<Key, View>) -> Report {
        let mut report = Report::default();
        for View { key, info } in tasks.into_values() {
            let was_stopped = info.stop_cause.is_some() || self.cleared.contains(&key);
            let list = match info.cleanup {
                Cleanup::Pending | Cleanup::Unconfirmed => &mut report.unconfirmed,
                Cleanup::Confirmed if was_stopped => &mut report.stopped,
                Cleanup::Confirmed => &mut report.completed,
            };
            list.push(info.task_id);
        }
        report
    }
}

impl Registry {
    pub fn stop(&mut self, ticket: Ticket, task_id: &str, reason: Option<&str>) {
        self.stop_family(ticket, task_id, Kind::Stop, reason);
    }

    pub fn remove(&mut self, ticket: Ticket, task_id: &str) {
        self.stop_family(ticket, task_id, Kind::Remove, Some("Removed"));
    }

    pub fn stop_all(&mut self, ticket: Ticket, reason: Option<&str>) {
        let sweep = Sweep::new(Kind::StopAll, Stop::new(StopCause::Request, reason), None);
        self.stop_the_rest(ticket, sweep, BTreeMap::new());
    }

    pub fn stop_children(&mut self, ticket: Ticket, parent_id: String, closing: &Closing) {
        self.wind_down(ticket, Kind::StopChildren(parent_id), StopCause::Request, closing);
    }

    pub fn close(&mut self, ticket: Ticket, closing: &Closing) {
        self.is_closed = true;
        self.wind_down(ticket, Kind::Close, StopCause::Shutdown, closing);
    }

    fn stop_family(
        &mut self,
        ticket: Ticket,
        task_id: &str,
        kind: fn(Key) -> Kind,
        reason: Option<&str>,
    ) {
        let Some(root) = self.key(task_id) else { return self.resolve(ticket, ()) };
        let sweep = Sweep::new(kind(root), Stop::new(StopCause::Request, reason), None);
        let members = self.members(&sweep.kind);
        if self.run(root).is_some() {
            self.step(root, Event::Stop { stop: sweep.stop.clone(), budget: None });
        } else {
            // A loaded task has no machine to pass the stop on.
            self.stop_descendants(root, &sweep.stop.inherited());
        }
        self.wait_for(ticket, members, Goal::Swept(sweep));
    }

    fn wind_down(&mut self, ticket: Ticket, kind: Kind, cause: StopCause, closing: &Closing) {
        let stop = Stop::new(cause, closing.reason.as_deref());
        let sweep = Sweep::new(kind, stop, Some(closing.budget()));
        if closing.completion_ms.duration().is_zero() {
            self.stop_the_rest(ticket, sweep, BTreeMap::new());
        } else {
            self.wait_for(ticket, self.members(&sweep.kind), Goal::Completion(sweep));
        }
    }

    pub(super) fn stop_the_rest(
        &mut self,
        ticket: Ticket,
        mut sweep: Sweep,
        ended: BTreeMap<Key, View>,
    ) {
        let members = self.members(&sweep.kind);
        sweep.finished_early = ended;
        for (key, task) in &mut sweep.finished_early {
            // Its leftovers may have gone since it ended.
            *task = self.entries.get(key).map_or_else(|| task.clone(), Entry::view);
        }
        // Children first, so that each is stopped for the caller's reason and not its parent's.
        for &key in members.iter().rev() {
            let entry = self.entries.get(&key).filter(|entry| !entry.is_finished());
            if entry.is_some_and(|entry| entry.info().has_ended()) {
                sweep.cleared.insert(key);
            }
            self.step(key, Event::Stop { stop: sweep.stop.clone(), budget: sweep.budget });
        }
        self.wait_for(ticket, members, Goal::Swept(sweep));
    }

    pub(super) fn swept(
        &mut self,
        ticket: Ticket,
        mut sweep: Sweep,
        finished: BTreeMap<Key, View>,
    ) {
        let mut tasks = std::mem::take(&mut sweep.finished_early);
        tasks.extend(finished);
        match sweep.kind {
            Kind::Stop(root) => self.resolve(ticket, tasks.get(&root)),
            Kind::Remove(root) => self.finish_removal(ticket, root),
            Kind::StopAll => self.resolve(ticket, tasks.values().collect::<Vec<_>>()),
            Kind::StopChildren(_) => self.resolve(ticket, sweep.report(tasks)),
            Kind::Close => self.finish_closing(ticket, sweep.report(tasks)),
        }
    }

    fn members(&self, kind: &Kind) -> BTreeSet<Key> {
        let is_unsettled = |entry: &Entry| !entry.is_finished() || !entry.is_published();
        // A report must own up to work that an earlier stop could not confirm.
        let is_in_doubt = |entry: &Entry| {
            is_unsettled(entry)
                || entry.run().is_some() && entry.info().cleanup != Cleanup::Confirmed
        };
        let among = |keys: BTreeSet<Key>, test: &dyn Fn(&Entry) -> bool| -> BTreeSet<Key> {
            keys.into_iter().filter(|key| self.entries.get(key).is_some_and(test)).collect()
        };
        match kind {
            Kind::Stop(root) | Kind::Remove(root) => {
                let descendants = self.descendants(&self.entries[root].info().task_id);
                among(descendants, &is_unsettled).into_iter().chain([*root]).collect()
            }
            Kind::StopAll => among(self.live.clone(), &|entry| !entry.is_finished()),
            Kind::StopChildren(parent_id) => among(self.descendants(parent_id), &is_in_doubt),
            Kind::Close => among(self.entries.keys().copied().collect(), &is_in_doubt),
        }
    }

    fn finish_removal(&mut self, ticket: Ticket, key: Key) {
        let removed = move |registry: &mut Registry, ()| {
            registry.forget(key);
            registry.resolve(ticket, ());
        };
        match self.delete_files(key) {
            Some(deleted) => self.work(ticket, on_disk(deleted), removed),
            None => removed(self, ()),
        }
    }

    fn finish_closing(&mut self, ticket: Ticket, report: Report) {
        let (Some(store), Some(runtime)) = (&self.store, &self.runtime) else {
            return self.resolve(ticket, report);
        };
        let left = store.run(runtime, |folder| {
            folder.leave();
            Ok(())
        });
        // Everything has been saved or given up on, so a stuck disk must not hold the report back.
        let left = async { Ok(tokio::time::timeout(Duration::from_secs(1), left).await) };
        self.work(ticket, left, move |registry, _| registry.resolve(ticket, report));
    }
}
