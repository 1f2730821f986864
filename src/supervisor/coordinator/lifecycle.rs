//! A task from its start to its end: what reaches its machine, and the effects that come back.

use std::sync::Arc;

use tokio::runtime::Handle;

use super::{Coordinator, Queued};
use crate::error::{Code, Error, Result};
use crate::process::Report;
use crate::shell::Ending;
use crate::store::Record;
use crate::store::log::{Appended, Log};
use crate::supervisor::notice::Order;
use crate::supervisor::redaction::Redact;
use crate::supervisor::runner::{Context, Message};
use crate::supervisor::table::{Entry, Run, Stage, TaskEvent};
use crate::task::{
    Cleanup, Effect, Event, Info, Key, Millis, Outcome, Permit, Settlement, Status, Stop,
};

impl Coordinator {
    pub fn random_id(&mut self, prefix: &str) -> String {
        self.table.random_id(prefix)
    }

    /// Counts a new task against the limits, or refuses it.
    pub fn take_permit(&mut self, is_detached: bool, pool: Option<&str>) -> Result<Permit> {
        self.permits.take(&self.options.limits, is_detached, pool)
    }

    /// The key of a new task, and what else its runner needs.
    pub fn runner_context(&mut self, runtime: Handle, log: Log) -> Context {
        let key = self.table.next_key();
        self.context_of(key, runtime, log)
    }

    pub(super) fn context_of(&self, key: Key, runtime: Handle, log: Log) -> Context {
        let link = self.link();
        let mailbox = move |message| link.enter_task(key, |it| it.receive(key, message));
        Context { key, log, runtime, mailbox: Arc::new(mailbox) }
    }

    /// `effects` are those of its machine's start.
    pub fn add_task(&mut self, entry: Entry, effects: Vec<Effect>) {
        let key = entry.key();
        entry.log().listen(self.host.wants_output || entry.run().is_some_and(Run::wants_output));
        // Its output can be read only from the store.
        if entry.holder().is_some() {
            self.storage.add(key);
        }
        self.table.insert(entry);
        self.apply(key, effects);
        self.publish(key);
    }

    /// The task has work now, or is known never to get any, so callers are told that it exists.
    pub fn start_task(&mut self, key: Key) {
        self.mark_started(key);
        self.publish(key);
    }

    /// A key that names no task of this supervisor's touches nothing.
    pub fn step(&mut self, key: Key, event: Event) {
        let Some(entry) = self.table.get_mut(key) else { return };
        let Some(run) = entry.run_mut() else { return };
        let _span = run.span().clone().entered();
        let event = event.redacted(self.redaction.secrets(Some(key)));
        let is_activity = matches!(event, Event::Activity);
        if !is_activity {
            tracing::debug!(?event);
        }
        let effects = run.step(event, self.host.clock);
        let cleanup = run.machine().cleanup();
        let Record { info, supervision } = entry.record_mut();
        info.cleanup = cleanup;
        if cleanup != Cleanup::Pending && supervision.holder.is_some() {
            supervision.owner = Some(self.storage.owner().into());
        }
        self.apply(key, effects);
        // Activity only restarts a timer, and comes with every piece of output.
        if !is_activity {
            self.publish(key);
        }
    }

    /// Queues a stop for everything below the task, unless another task has taken its id.
    pub fn stop_descendants(&mut self, key: Key, stop: &Stop) {
        let Some(parent) = self.table.get(key).filter(|it| self.table.has_its_id(it)) else {
            return;
        };
        for child in self.table.descendants(&parent.info().task_id) {
            if !(self.is_closed && self.table.get(child).is_some_and(Entry::outlives_host)) {
                self.queue.push_back(Queued::Step(child, Event::stop(stop.clone())));
            }
        }
    }

    pub fn note_input(&mut self, task_id: &str) {
        if let Some(run) = self.table.key(task_id).and_then(|key| self.table.run_mut(key)) {
            run.runner_mut().note_input();
        }
    }

    pub fn receive(&mut self, key: Key, message: Message) {
        match message {
            Message::Report(report) => self.report(key, report),
            Message::Handover(handover) => {
                if self.table.get(key).is_some_and(|entry| !entry.info().has_ended()) {
                    self.shells.hold(key, *handover);
                }
            }
            Message::Output(appended) => self.output_added(key, &appended),
            Message::OutputDue => {
                self.hold_output(key);
                self.publish(key);
            }
            Message::TerminalReply(bytes) => {
                if let Some(tree) = self.table.get(key).and_then(Entry::tree) {
                    tree.answer(bytes);
                }
            }
            Message::Measured(usage) => self.step(key, Event::Measured(usage)),
            Message::HolderLeft(why) => self.lose_connection(key, why),
            Message::TimerFired(timer) => self.step(key, Event::TimerFired(timer)),
        }
    }

    pub(super) fn apply(&mut self, key: Key, effects: Vec<Effect>) {
        for effect in effects {
            tracing::trace!(?effect);
            match effect {
                Effect::Arm { id, after } => self.order(key, |it| it.runner_mut().arm(id, after)),
                Effect::Disarm(id) => self.order(key, |it| it.runner_mut().disarm(id)),
                Effect::Terminate => self.order(key, Run::terminate),
                Effect::Kill => self.order(key, Run::kill),
                Effect::Guard(guard) => {
                    self.table.get(key).and_then(Entry::tree).inspect(|tree| tree.guard(guard));
                }
                Effect::LeftoversBreached(stop) => self.warn_of_leftovers(key, stop),
                Effect::StopChildren(stop) => self.stop_descendants(key, &stop),
                Effect::StopAdopted(shell, stop) => {
                    self.queue.push_back(Queued::Step(shell, Event::stop(stop)));
                }
                Effect::Detached => self.mark_detached(key),
                Effect::Ended(outcome) => self.mark_ended(key, outcome),
                Effect::CleanupChanged => {
                    self.hold_output(key);
                    self.hold(key, TaskEvent::Cleanup);
                }
            }
        }
    }

    fn warn_of_leftovers(&mut self, key: Key, stop: Stop) {
        let message = format!("Stopping the task's leftovers. {}", stop.reason.unwrap_or_default());
        let task_id = self.table.get(key).map(|entry| entry.info().task_id.clone());
        self.warn(Error::new(Code::TaskLimitExceeded, message), task_id);
    }

    /// Has the runner carry out an effect, or JavaScript if the runner says so.
    fn order(&mut self, key: Key, effect: impl FnOnce(&mut Run) -> Option<Order>) {
        if let Some(order) = self.table.run_mut(key).and_then(effect) {
            self.outbox.order(order);
        }
    }

    pub(super) fn report(&mut self, key: Key, report: Report) {
        let Some(entry) = self.table.get_mut(key) else { return };
        let report = report.redacted(self.redaction.secrets(Some(key)));
        tracing::debug!(?report);
        entry.apply_report(&report);
        match report {
            Report::Started { .. } => self.start_task(key),
            Report::Failed(error) if entry.is_starting() => self.refuse(key, error),
            Report::Uncontained | Report::Reply(_) => {}
            Report::Exited(exit) => {
                self.shells.exited(key, &exit);
                self.step(key, Event::Exited(exit));
            }
            Report::Failed(_) | Report::Empty => self.step(key, Event::Empty),
            Report::Lost(reason) => self.step(key, Event::Lost(reason)),
        }
    }

    fn output_added(&mut self, key: Key, appended: &Appended) {
        let Some(run) = self.table.run_mut(key) else { return };
        if run.is_output_due(appended.live_bytes) {
            self.hold_output(key);
            self.publish(key);
        }
        if let Some(entry) = self.table.get(key).filter(|_| appended.needs_flush) {
            let flushed = entry.log().clone().flush_after_pause();
            self.spawn(flushed, move |it, appended| {
                if let Some(appended) = appended {
                    it.receive(key, Message::Output(appended));
                }
            });
        }
        if appended.needs_file {
            self.store_task(key);
            self.table.get(key).inspect(|entry| self.storage.move_to_temp_file(entry, Log::spill));
        }
        self.step(key, Event::Activity);
        if let Some(max_bytes) = appended.breached_cap {
            self.step(key, Event::stop(Stop::output_limit(max_bytes)));
        }
    }

    /// The command could not start, so there never was a task: no event, no record.
    fn refuse(&mut self, key: Key, error: Error) {
        let Some(run) = self.table.run_mut(key) else { return };
        let stop_reason = Some(error.message.clone());
        run.set_stage(Stage::Refused(error));
        let failed = Settlement { status: Status::Failed, stop_reason, failure_class: None };
        self.step(key, Event::Settled(failed));
        self.forget(key);
    }

    fn mark_started(&mut self, key: Key) {
        let Some(entry) = self.table.get_mut(key).filter(|it| it.is_starting()) else { return };
        let is_detached = entry.info().detached;
        let Some(run) = entry.run_mut() else { return };
        run.set_stage(Stage::Started);
        if let Some(adopted) = run.adopted_by().cloned() {
            let event = Event::Adopted { shell: key, call: adopted.call };
            self.queue.push_back(Queued::Step(adopted.parent, event));
        }
        if let Some(earlier) = run.replaces() {
            self.delete(earlier);
        }
        if is_detached || self.storage.contains(key) {
            self.add_to_store(key);
        }
        self.hold(key, TaskEvent::Start);
    }

    fn mark_detached(&mut self, key: Key) {
        let Some(entry) = self.table.get_mut(key) else { return };
        let deadline = entry.run().and_then(|run| run.machine().policy().deadline());
        let info = &mut entry.record_mut().info;
        (info.detached, info.timeout_ms) = (true, deadline);
        // One that is still starting will simply start in the background.
        if !entry.is_starting() {
            self.add_to_store(key);
            self.hold(key, TaskEvent::Detach);
        }
    }

    fn mark_ended(&mut self, key: Key, outcome: Outcome) {
        // One that is stopped before it has a process still has a `start` before its `end`.
        self.mark_started(key);
        let Some(entry) = self.table.get_mut(key) else { return };
        let Some(run) = entry.run_mut() else { return };
        let now = Millis::whole(run.runner().clock(self.host.clock).date);
        run.take_permit().into_iter().for_each(|permit| self.permits.give_back(permit));
        tracing::info!(?outcome.status, cleanup = ?entry.info().cleanup, "ended");
        let Info { detached, task_id, .. } = entry.info();
        let ending = Ending { is_stopped: outcome.status.is_stopped(), is_detached: *detached };
        let (warnings, task_id) = (self.shells.task_ended(key, ending), task_id.clone());
        entry.record_mut().info.end(outcome, now);
        // A leftover can keep the output open long after the result has been read.
        entry.log().flush_withheld();
        for warning in warnings {
            self.warn(warning, Some(task_id.clone()));
        }
        self.hold_output(key);
        self.hold(key, TaskEvent::End);
    }
}
