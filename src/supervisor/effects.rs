//! Steps a task's machine and carries out what it asks for.

use std::time::Duration;

use super::entry::{Entry, Origin, Stage};
use super::publish::News;
use super::{Notice, Registry};
use crate::runtime;
use crate::task::{Effect, Event, Key, Millis, Outcome, Token};

impl Registry {
    /// A key that names no task of this supervisor's touches nothing.
    pub fn step(&mut self, key: Key, event: Event) {
        let Some(run) = self.run(key) else { return };
        let now = self.clock_for(run.is_native()).awake;
        let Some(Entry { record, origin: Origin::Own(run), .. }) = self.entries.get_mut(&key)
        else {
            return;
        };
        let _span = run.span.clone().entered();
        if !matches!(event, Event::Activity) {
            tracing::debug!(?event);
        }
        let effects = run.machine.step(event, now);
        record.info.cleanup = run.machine.cleanup();
        self.carry_out(key, effects);
    }

    pub(super) fn carry_out(&mut self, key: Key, effects: Vec<Effect>) {
        for effect in effects {
            tracing::trace!(?effect);
            match effect {
                Effect::Arm { token, after } => self.arm(key, token, after),
                Effect::Disarm(token) => self.disarm(key, token),
                Effect::Ask => self.ask(key),
                Effect::Force => self.force(key),
                Effect::StopChildren(stop) => self.stop_descendants(key, &stop),
                Effect::StopAdopted(shell, stop) => {
                    self.step(shell, Event::Stop { stop, budget: None })
                }
                Effect::Detached => self.detached(key),
                Effect::Ended(outcome) => self.ended(key, outcome),
                Effect::CleanupChanged => self.announce(key, News::Cleanup),
            }
        }
        self.publish(key);
    }

    /// The task now exists for good.
    pub(super) fn started(&mut self, key: Key) {
        let Some(run) = self.run_mut(key) else { return };
        let Stage::Starting { replaces } = run.stage else { return };
        run.stage = Stage::Started;
        let has_berth = run.berth.is_some();
        let adopted = run.adopted.as_ref().map(|it| (it.parent, it.call.clone()));
        if let Some(earlier) = replaces {
            self.discard(earlier);
        }
        if let Some((parent, call)) = adopted {
            self.step(parent, Event::Adopted { shell: key, call });
        }
        if has_berth || self.entries.get(&key).is_some_and(|entry| entry.info().detached) {
            self.persist(key);
        }
        self.announce(key, News::Start);
    }

    /// A timer lives on the side that can act on it: JavaScript's tasks use JavaScript's timers.
    fn arm(&mut self, key: Key, token: Token, after: Duration) {
        if !self.run(key).is_some_and(|run| run.is_native()) {
            return self.outbox.order(Notice::Arm { key, token, after: after.into() });
        }
        let (link, due) = (self.link.clone(), runtime::sleep(after));
        let timer = self.started_runtime().spawn(async move {
            due.await;
            link.with_task(key, |registry| {
                registry.run_mut(key).map(|run| run.timers.remove(&token));
                registry.step(key, Event::TimerFired(token));
            });
        });
        self.run_mut(key).map(|run| run.timers.insert(token, timer.abort_handle()));
    }

    fn disarm(&mut self, key: Key, token: Token) {
        match self.run_mut(key).and_then(|run| run.timers.remove(&token)) {
            Some(timer) => timer.abort(),
            None => self.outbox.order(Notice::Disarm { key, token }),
        }
    }

    fn ask(&mut self, key: Key) {
        let Some(run) = self.run(key) else { return };
        if let Some(tree) = &run.tree {
            tree.ask();
        } else if !run.is_native() {
            let stop = run.machine.stop();
            let (cause, reason) = (stop.map(|it| it.cause), stop.and_then(|it| it.reason.clone()));
            self.outbox.order(Notice::Ask { key, cause, reason });
        }
    }

    fn force(&mut self, key: Key) {
        let Some(run) = self.run(key) else { return };
        if let Some(tree) = &run.tree {
            tree.force();
        } else if !run.is_native() {
            // With no grace it has not been asked, and its signal must still fire.
            self.ask(key);
            self.outbox.order(Notice::Force { key });
        }
    }

    fn detached(&mut self, key: Key) {
        let Some(Entry { record, origin: Origin::Own(run), .. }) = self.entries.get_mut(&key)
        else {
            return;
        };
        record.info.detached = true;
        record.info.timeout_ms = run.machine.policy().deadline();
        // One that is still starting will simply start in the background.
        if run.stage == Stage::Started {
            self.persist(key);
            self.announce(key, News::Detach);
        }
    }

    fn ended(&mut self, key: Key, outcome: Outcome) {
        // One that is stopped before it has a process still has a `start` before its `end`.
        self.started(key);
        let Some(run) = self.run(key) else { return };
        let now = self.clock_for(run.is_native()).date;
        let Some(Entry { record, origin: Origin::Own(run), .. }) = self.entries.get_mut(&key)
        else {
            return;
        };
        tracing::info!(?outcome.status, ?record.info.cleanup, "ended");
        record.info.end(outcome, Millis::whole(now));
        if let Some(slot) = run.slot.take() {
            self.slots.give_back(slot);
        }
        self.announce(key, News::End);
    }
}
