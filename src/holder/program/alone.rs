//! The holder while no supervisor is attached. It runs the task's machine, and writes its record.

use std::collections::HashMap;
use std::time::Duration;

use tokio::task::{AbortHandle, JoinSet};

use super::alarm::Alarm;
use super::command::{Command, Input};
use crate::error::Result;
use crate::process::Containment;
use crate::runtime;
use crate::store::{Record, Store, on_disk};
use crate::task::{
    Checkpoint, Cleanup, Effect, Event, Exit, Machine, Millis, Outcome, Stop, StopCause, TimerId,
};

const RETRY_DELAY: Duration = Duration::from_secs(1);

pub struct Alone {
    machine: Machine,
    store: Store,
    /// As it was last seen in the store.
    record: Record,
    /// A record that somebody has deleted is written again, so that the task can still be found.
    restores_record: bool,
    ended_at: Option<Millis>,
    has_expired: bool,
    saving: Saving,
    jobs: JoinSet<Done>,
    timers: HashMap<TimerId, (AbortHandle, Alarm)>,
    _expiry: Alarm,
}

#[derive(Clone, Copy, PartialEq)]
enum Saving {
    Due,
    UnderWay { is_due_again: bool },
    Failed,
    Done,
}

enum Done {
    Timer(TimerId),
    /// No supervisor has come in time.
    Expired(Stop),
    Saved(Result<Box<Record>>),
    RetryDelay,
}

impl Alone {
    pub fn new(
        checkpoint: Checkpoint,
        outlive: Millis,
        record: Record,
        store: Store,
        command: &mut Command,
    ) -> Self {
        let outlives = command.settle_storage() && checkpoint.detached;
        let restores_record = outlives && !checkpoint.has_ended;
        let (machine, effects) = Machine::resume(checkpoint, runtime::awake());
        let (time, reason) = match outlives {
            true => {
                (outlive.duration(), format!("No supervisor took the task up within {outlive}"))
            }
            false => (Duration::ZERO, "The host ended while the task was in the foreground".into()),
        };
        let mut alone = Self {
            machine,
            store,
            record,
            restores_record,
            ended_at: None,
            has_expired: false,
            saving: Saving::Due,
            jobs: JoinSet::new(),
            timers: HashMap::new(),
            _expiry: Alarm::after(time),
        };
        alone.apply(effects, command);
        alone.replay(command);

        let (due, stop) = (runtime::sleep(time), Stop::new(StopCause::Shutdown, Some(&reason)));
        alone.jobs.spawn(async move {
            due.await;
            Done::Expired(stop)
        });
        alone
    }

    /// Waits for one timer or one save, and acts on it. Cancel-safe.
    pub async fn advance(&mut self, command: &mut Command) {
        if self.saving == Saving::Due {
            self.save(command);
        }
        let Some(done) = self.jobs.join_next().await else { return std::future::pending().await };
        match done {
            Ok(Done::Timer(id)) => {
                self.timers.remove(&id);
                self.step(Event::TimerFired(id), command);
            }
            Ok(Done::Expired(stop)) => {
                self.has_expired = true;
                self.step(Event::stop(stop), command);
            }
            Ok(Done::Saved(saved)) => self.saved(saved),
            Ok(Done::RetryDelay) if self.saving == Saving::Failed => self.saving = Saving::Due,
            Ok(Done::RetryDelay) | Err(_) => {}
        }
    }

    pub fn take(&mut self, input: &Input, command: &mut Command) {
        match input {
            Input::Output(appended) if appended.breached_cap.is_none() => {
                self.step(Event::Activity, command)
            }
            Input::Output(_) | Input::Report(_) => self.replay(command),
            Input::Measured(usage) => self.step(Event::Measured(*usage), command),
            _ => {}
        }
    }

    /// Whether the holder has nothing left to do. An end that cannot be stored is kept for a
    /// supervisor, for as long as the task could have run.
    pub fn is_over(&self) -> bool {
        let is_settled =
            self.saving == Saving::Done || self.saving == Saving::Failed && self.has_expired;
        self.is_finished() && is_settled
    }

    pub fn is_finished(&self) -> bool {
        self.machine.cleanup() != Cleanup::Pending
    }

    /// A supervisor must not write the record while this does.
    pub fn can_hand_over(&self) -> bool {
        matches!(self.saving, Saving::Done | Saving::Failed) && !self.is_over()
    }

    pub fn hand_over(mut self, command: &Command) -> (Checkpoint, Record) {
        // The supervisor decides the cleanup, from the reports that it is given again.
        Change { cleanup: Cleanup::Pending, ..self.change(command) }.apply(&mut self.record);
        (self.machine.checkpoint(runtime::awake()), self.record)
    }

    fn replay(&mut self, command: &mut Command) {
        for event in command.facts.events().collect::<Vec<_>>() {
            self.step(event, command);
        }
    }

    fn step(&mut self, event: Event, command: &mut Command) {
        let effects = self.machine.step(event, runtime::awake());
        self.apply(effects, command);
    }

    fn apply(&mut self, effects: Vec<Effect>, command: &mut Command) {
        for effect in effects {
            match effect {
                Effect::Arm { id, after } => {
                    let (due, tree) = (runtime::sleep(after), command.tree.clone());
                    let timer = self.jobs.spawn(async move {
                        due.await;
                        tree.catch_up().await;
                        Done::Timer(id)
                    });
                    self.timers.insert(id, (timer, Alarm::after(after)));
                }
                Effect::Disarm(id) => {
                    self.timers.remove(&id).iter().for_each(|(timer, _)| timer.abort())
                }
                Effect::Terminate => command.terminate(),
                Effect::Kill => command.tree.kill(),
                Effect::Ended(_) | Effect::CleanupChanged => {
                    command.log.flush_withheld();
                    self.ended_at.get_or_insert_with(|| Millis::whole(runtime::date()));
                    self.saving = match self.saving {
                        Saving::UnderWay { .. } => Saving::UnderWay { is_due_again: true },
                        _ => Saving::Due,
                    };
                }
                // The tree has been guarded from its start, and other tasks went with the host.
                Effect::Guard(_)
                | Effect::LeftoversBreached(_)
                | Effect::StopChildren(_)
                | Effect::StopAdopted(..)
                | Effect::Detached => {}
            }
        }
    }

    fn change(&self, command: &Command) -> Change {
        let checkpoint = self.machine.checkpoint(runtime::awake());
        let redact = |outcome: Outcome| Outcome {
            reason: outcome.reason.map(|reason| command.secrets.redact(&reason).into_owned()),
            ..outcome
        };
        Change {
            detached: checkpoint.detached,
            deadline: self.machine.policy().deadline(),
            exit: command.facts.exit.clone(),
            is_uncontained: command.facts.is_uncontained,
            outcome: checkpoint.outcome.filter(|_| checkpoint.has_ended).map(redact),
            ended_at: self.ended_at.unwrap_or_else(|| Millis::whole(runtime::date())),
            cleanup: self.machine.cleanup(),
            log_end: command.log.end(),
        }
    }

    /// The log comes first, because the record says where it ends.
    fn save(&mut self, command: &Command) {
        self.saving = Saving::UnderWay { is_due_again: false };
        let (change, log, store) = (self.change(command), command.log.clone(), self.store.clone());
        let (known, restores) = (self.record.clone(), self.restores_record && !self.is_finished());
        self.jobs.spawn(async move {
            let save = async {
                log.flush().await;
                store
                    .run(move |folder| folder.save_held(known, restores, |it| change.apply(it)))
                    .await
            };
            Done::Saved(on_disk(save).await.map(Box::new))
        });
    }

    fn saved(&mut self, saved: Result<Box<Record>>) {
        self.saving = match (self.saving, &saved) {
            (Saving::UnderWay { is_due_again: true }, _) => Saving::Due,
            (_, Ok(_)) => Saving::Done,
            (_, Err(_)) => Saving::Failed,
        };
        match saved {
            Ok(record) => self.record = *record,
            Err(_) => drop(self.jobs.spawn(async {
                runtime::sleep(RETRY_DELAY).await;
                Done::RetryDelay
            })),
        }
    }
}

/// What the holder knows, and the stored record may lack.
struct Change {
    detached: bool,
    deadline: Option<Millis>,
    exit: Option<Exit>,
    is_uncontained: bool,
    outcome: Option<Outcome>,
    ended_at: Millis,
    cleanup: Cleanup,
    log_end: u64,
}

impl Change {
    fn apply(self, Record { info, supervision }: &mut Record) {
        (info.detached, info.timeout_ms, info.cleanup) =
            (self.detached, self.deadline, self.cleanup);
        self.exit.iter().for_each(|exit| info.details.set_exit(exit));
        if self.is_uncontained {
            info.details.set("containment", Containment::Group);
        }
        // An end that a supervisor has stored has been told to its callers.
        if let Some(outcome) = self.outcome.filter(|_| !info.has_ended()) {
            info.end(outcome, self.ended_at);
        }
        supervision.output_bytes = info.has_ended().then_some(self.log_end);
        if self.cleanup != Cleanup::Pending {
            supervision.owner = None;
        }
    }
}
