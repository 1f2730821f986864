//! The life of one task.
//!
//! Three facts are kept apart. The *outcome* is written once, by `end`. *Cleanup* is confirmed
//! only by evidence. And a timer counts only while it is armed, so no clock is consulted.
//!
//! Every stop, whatever its cause, goes through one escalation: terminate, wait out the grace,
//! kill, then confirm or give up. This file has the actions; [`table`] says which phase takes
//! which action on which input.

mod checkpoint;
mod phase;
mod stopwatch;
mod table;
#[cfg(test)]
pub mod tests;

use std::mem;
use std::time::Duration;

use super::timers::{Timer, Timers};
use super::watchdog::{Verdict, Watchdog};
use super::{
    Cleanup, Effect, Event, ForegroundRelease, Millis, Outcome, Policy, Stop, StopCause, Usage,
};
pub use checkpoint::Checkpoint;
use phase::{Input, Phase};
use stopwatch::Stopwatch;

/// How long a task waits for its tree to empty once its first process has exited.
const LINGER: Duration = Duration::from_millis(50);
/// Output in that time is usually a filter catching up, as after `exec > >(tee log)`. Each write
/// restarts the wait and makes it longer, so a steady flow survives a pause and a daemon that writes
/// now and then is not waited for.
const LINGER_PER_WRITE: Duration = Duration::from_millis(20);
const LONGEST_LINGER_PAUSE: Duration = Duration::from_millis(250);
/// However much output there is.
const LONGEST_LINGER: Duration = Duration::from_secs(2);
/// The most of a budget that is kept back from the grace, for killing and confirming.
const KILL_RESERVE: Duration = Duration::from_secs(2);

#[derive(Debug)]
pub struct Machine {
    policy: Policy,
    phase: Phase,
    /// The first stop that arrived, whether or not it decided the outcome.
    stop: Option<Stop>,
    /// `None` while the task is in the foreground.
    detached: Option<ForegroundRelease>,
    /// What the tree used when it first breached its guard.
    breach: Option<Usage>,
    timers: Timers,
    watchdog: Watchdog,
    /// Once the task has ended.
    outcome: Option<Outcome>,
    /// Since the deadline was set, and since the last activity.
    deadline: Stopwatch,
    silence: Stopwatch,
    /// The pause in output that ends the lingering.
    linger_pause: Duration,
    effects: Vec<Effect>,
}

impl Machine {
    /// `now`, here and below, is any count of awake time. It only measures, and decides nothing.
    pub fn start(policy: Policy, now: Duration) -> (Self, Vec<Effect>) {
        let mut machine = Self::new(policy, now);
        machine.restart(Timer::Deadline, machine.policy.timeout);
        machine.note_activity(now);
        if machine.policy.guard.is_set() {
            machine.effects.push(Effect::Guard(machine.policy.guard));
        }
        let effects = mem::take(&mut machine.effects);
        (machine, effects)
    }

    fn new(policy: Policy, now: Duration) -> Self {
        Self {
            detached: policy.detached.then_some(ForegroundRelease::Detached),
            policy,
            phase: Phase::Running,
            stop: None,
            breach: None,
            timers: Timers::default(),
            watchdog: Watchdog::default(),
            outcome: None,
            deadline: Stopwatch::start(now),
            silence: Stopwatch::start(now),
            linger_pause: LINGER,
            effects: Vec::new(),
        }
    }

    pub fn step(&mut self, event: Event, now: Duration) -> Vec<Effect> {
        if let Some(input) = self.interpret(event, now) {
            let phase = mem::replace(&mut self.phase, Phase::Running);
            self.phase = self.transition(phase, input);
        }
        mem::take(&mut self.effects)
    }

    pub fn policy(&self) -> &Policy {
        &self.policy
    }

    pub fn cleanup(&self) -> Cleanup {
        if let Phase::Finished(cleanup) = self.phase { cleanup } else { Cleanup::Pending }
    }

    /// Whether the result has been observed, and the work itself has yet to end.
    pub fn is_result_reported(&self) -> bool {
        matches!(self.phase, Phase::ResultReported)
    }

    pub fn stop(&self) -> Option<&Stop> {
        self.stop.as_ref()
    }

    pub fn release(&self) -> Option<ForegroundRelease> {
        if self.phase.has_ended() { Some(ForegroundRelease::Terminal) } else { self.detached }
    }

    /// The ids of the open tool calls, possibly with duplicates.
    pub fn calls_in_flight(&self) -> impl Iterator<Item = &str> {
        self.watchdog.calls_in_flight()
    }

    pub fn silence(&self, now: Duration) -> Duration {
        self.silence.at(now)
    }

    /// Deals with the events that change no phase, and reduces the rest to inputs of the table.
    fn interpret(&mut self, event: Event, now: Duration) -> Option<Input> {
        match event {
            Event::Stop { stop, budget } => return Some(self.accept(stop, budget)),
            Event::Abort if self.release().is_some() => {}
            Event::Abort => return Some(self.accept(Stop::aborted(), None)),
            Event::Signalled { is_forced } => return Some(self.hurry(is_forced)),
            Event::Detach => self.detach(ForegroundRelease::Detached, now),
            Event::TimerFired(id) => {
                return self.timers.fire(id).and_then(|t| self.expire(t, now));
            }
            Event::Observed(settlement) => return Some(Input::Observed(settlement.into())),
            Event::Exited(exit) => {
                // What the program has left does not read its input.
                self.policy.closes_input = false;
                if self.timers.is_armed(Timer::InputGrace) {
                    self.end_input_grace();
                }
                return Some(Input::Exited(exit.into()));
            }
            Event::Empty => return Some(Input::Empty),
            Event::Lost(reason) => return Some(Input::Lost(reason)),
            Event::Settled(settlement) => return Some(Input::Settled(settlement.into())),
            Event::StartReturned => return Some(Input::StartReturned),
            Event::ForceStopReturned => return Some(Input::GiveUp),
            Event::Activity => self.note_activity(now),
            Event::Measured(usage) => return self.check_guard(usage),
            Event::BeginTool(call) => {
                self.watchdog.begin(call);
                self.note_activity(now);
            }
            Event::EndTool(call) => {
                self.watchdog.end(&call);
                self.note_activity(now);
            }
            Event::Adopted { child, call } => {
                self.watchdog.adopt(child, call);
                self.note_activity(now);
            }
            Event::AdoptedFinished { child, confirmed } => {
                match self.watchdog.child_finished(child, confirmed) {
                    Verdict::FreshWindow => self.note_activity(now),
                    Verdict::TimedOut if self.phase.is_watched() => {
                        return Some(self.accept(self.silence_stop(), None));
                    }
                    Verdict::TimedOut | Verdict::Undecided => {}
                }
            }
        }
        None
    }

    fn expire(&mut self, timer: Timer, now: Duration) -> Option<Input> {
        match timer {
            Timer::Deadline if matches!(self.phase, Phase::Lingering(_)) => Some(Input::LingerOver),
            Timer::Deadline if self.policy.background_on_timeout && self.release().is_none() => {
                self.policy.timeout = Millis(0.0);
                self.detach(ForegroundRelease::TimeoutDetached, now);
                None
            }
            Timer::Deadline => {
                let reason = format!("Timed out after {}", self.policy.timeout);
                Some(self.accept(Stop::new(StopCause::Deadline, Some(&reason)), None))
            }
            Timer::Silence => {
                let stop = self.silence_stop();
                let children = self.watchdog.expire();
                let stops = children.iter().map(|&child| Effect::StopAdopted(child, stop.clone()));
                self.effects.extend(stops);
                children.is_empty().then(|| self.accept(stop, None))
            }
            Timer::Linger | Timer::LingerLimit => Some(Input::LingerOver),
            Timer::InputGrace => {
                self.effects.push(Effect::Terminate);
                None
            }
            Timer::Grace => Some(Input::GraceOver),
            Timer::GiveUp => Some(Input::GiveUp),
        }
    }

    /// A breach is a stop. A tree that goes on growing meanwhile loses the rest of its grace.
    fn check_guard(&mut self, usage: Usage) -> Option<Input> {
        if let Some(at_breach) = self.breach {
            let is_growing = self.policy.guard.is_outgrown(at_breach, usage);
            return (is_growing && self.timers.is_armed(Timer::Grace)).then_some(Input::GraceOver);
        }
        let stop =
            self.policy.guard.breach(usage).filter(|_| self.cleanup() == Cleanup::Pending)?;
        self.breach = Some(usage);
        if self.stop.is_none() && !matches!(self.phase, Phase::Running) {
            self.effects.push(Effect::LeftoversBreached(stop.clone()));
        }
        Some(self.accept(stop, None))
    }

    /// Notes a stop, and passes it to the children in every phase: they can outlive their parent.
    fn accept(&mut self, stop: Stop, budget: Option<Duration>) -> Input {
        // These two causes are already on their way to every descendant.
        if !matches!(stop.cause, StopCause::Parent | StopCause::Shutdown) {
            self.effects.push(Effect::StopChildren(stop.inherited()));
        }
        if self.cleanup() == Cleanup::Pending {
            self.stop.get_or_insert_with(|| stop.clone());
        }
        Input::Stop(stop, budget)
    }

    fn hurry(&mut self, is_forced: bool) -> Input {
        self.policy.closes_input = false;
        if is_forced {
            self.policy.grace = Duration::ZERO;
            if self.timers.is_armed(Timer::Grace) {
                return Input::GraceOver;
            }
        } else if self.timers.is_armed(Timer::InputGrace) {
            self.end_input_grace();
        }
        self.accept(Stop::new(StopCause::Request, None), None)
    }

    fn end_input_grace(&mut self) {
        self.timers.disarm(|timer| timer == Timer::InputGrace, &mut self.effects);
        self.effects.push(Effect::Terminate);
    }

    fn detach(&mut self, why: ForegroundRelease, now: Duration) {
        if self.release().is_some() {
            return;
        }
        self.detached = Some(why);
        if let Some(timeout) = self.policy.detach_timeout.filter(|_| self.phase.is_watched()) {
            (self.policy.timeout, self.deadline) = (timeout, Stopwatch::start(now));
            self.restart(Timer::Deadline, timeout);
        }
        self.effects.push(Effect::Detached);
    }

    fn note_activity(&mut self, now: Duration) {
        self.silence = Stopwatch::start(now);
        if self.phase.is_watched() && !self.watchdog.is_recovering() {
            self.restart(Timer::Silence, self.silence_window());
        } else if matches!(self.phase, Phase::Lingering(_)) {
            self.linger_pause = LONGEST_LINGER_PAUSE.min(self.linger_pause + LINGER_PER_WRITE);
            self.timers.disarm(|timer| timer == Timer::Linger, &mut self.effects);
            self.arm(Timer::Linger, self.linger_pause);
        }
    }

    /// The deadline stays armed, but now only cuts the wait short.
    fn linger(&mut self) {
        self.timers.disarm(|timer| timer != Timer::Deadline, &mut self.effects);
        self.arm(Timer::Linger, LINGER);
        self.arm(Timer::LingerLimit, LONGEST_LINGER);
    }

    fn silence_window(&self) -> Millis {
        match self.calls_in_flight().next() {
            Some(_) => self.policy.tool_timeout,
            None => self.policy.idle_timeout,
        }
    }

    fn silence_stop(&self) -> Stop {
        Stop::new(StopCause::Idle, Some(&format!("No activity for {}", self.silence_window())))
    }

    fn restart(&mut self, timer: Timer, timeout: Millis) {
        self.timers.disarm(|armed| armed == timer, &mut self.effects);
        if let Some(after) = timeout.limit() {
            self.arm(timer, after);
        }
    }

    fn arm(&mut self, timer: Timer, after: Duration) {
        self.timers.arm(timer, after, &mut self.effects);
    }

    fn disarm_all(&mut self) {
        self.timers.disarm(|_| true, &mut self.effects);
    }

    /// Begins the escalation.
    fn terminate(&mut self, budget: Option<Duration>) {
        self.disarm_all();
        if self.policy.grace.is_zero() {
            self.kill();
            return self.fit_budget(budget);
        }
        let was_asked = |stop: &Stop| {
            matches!(stop.cause, StopCause::Request | StopCause::Parent | StopCause::Shutdown)
        };
        if self.policy.closes_input && self.stop.as_ref().is_some_and(was_asked) {
            self.effects.push(Effect::CloseInput);
            self.arm(
                Timer::InputGrace,
                self.policy.grace.min(budget.map_or(Duration::MAX, grace_within)) / 2,
            );
        } else {
            self.effects.push(Effect::Terminate);
        }
        self.arm(Timer::Grace, self.policy.grace);
        self.fit_budget(budget);
    }

    /// Arms a second pair of timers that fit the budget. The first of each kind to fire wins, so
    /// there is no need to know how much of the grace is left.
    fn fit_budget(&mut self, budget: Option<Duration>) {
        let Some(budget) = budget else { return };
        if self.timers.is_armed(Timer::Grace) {
            self.arm(Timer::Grace, grace_within(budget));
        }
        self.arm(Timer::GiveUp, budget);
    }

    fn kill(&mut self) {
        self.timers
            .disarm(|timer| matches!(timer, Timer::Grace | Timer::InputGrace), &mut self.effects);
        self.effects.push(Effect::Kill);
        self.arm(Timer::GiveUp, self.policy.confirmation_window());
    }

    /// Ends the escalation. A stalled event loop can get here before the grace is over, and the
    /// kill must not be skipped.
    fn give_up(&mut self) {
        if self.timers.is_armed(Timer::Grace) {
            self.effects.push(Effect::Kill);
        }
    }

    /// Adopted children die with the tree, so they are stopped too: they did not end by themselves.
    fn stop_leftovers(&mut self) {
        let stop = Stop::new(StopCause::Parent, Some("The parent task ended"));
        let children = self.watchdog.stoppable_children();
        self.effects.extend(children.into_iter().map(|key| Effect::StopAdopted(key, stop.clone())));
        self.terminate(None);
    }

    fn end(&mut self, outcome: Outcome) {
        if let (None, Some(stop)) = (&self.stop, outcome.as_stop()) {
            self.effects.push(Effect::StopChildren(stop.inherited()));
            self.stop = Some(stop);
        }
        self.outcome = Some(outcome.clone());
        self.effects.push(Effect::Ended(outcome));
    }

    /// Ends the task and decides its cleanup at once.
    fn finish(&mut self, outcome: Outcome, cleanup: Cleanup) -> Phase {
        self.disarm_all();
        self.end(outcome);
        Phase::Finished(cleanup)
    }

    /// Decides the cleanup of a task that has ended.
    fn finish_cleanup(&mut self, cleanup: Cleanup) -> Phase {
        self.disarm_all();
        self.effects.push(Effect::CleanupChanged);
        Phase::Finished(cleanup)
    }
}

fn grace_within(budget: Duration) -> Duration {
    budget - KILL_RESERVE.min(budget / 2)
}
