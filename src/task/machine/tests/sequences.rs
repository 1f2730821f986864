//! Awkward orders of events, each with its one right result.

use std::time::Duration;

use super::simulator::{GRACE, Simulator, exit, ms, policy, settlement, stop};
use crate::task::StopCause::{Deadline, Idle, MemoryLimit, OutputLimit, Request, Shutdown};
use crate::task::{
    Cleanup, Effect, Event, ForegroundRelease, Guard, Key, Leftovers, Millis, Policy, Status, Stop,
    Usage, Work,
};

fn process() -> Simulator {
    Simulator::new(policy(Work::Native))
}

fn agent_with_child(call: Option<&str>) -> (Simulator, Key) {
    let (idle_timeout, tool_timeout) = (Millis(100.0), Millis(1000.0));
    let mut agent = Simulator::new(Policy { idle_timeout, tool_timeout, ..policy(Work::Native) });
    let child = Key::default().advance();
    agent.send(Event::Adopted { child, call: call.map(str::to_owned) });
    (agent, child)
}

#[test]
fn exit_zero_after_a_stop_is_killed() {
    let mut task = process();
    task.send(stop(Request, "enough")).send(exit(0)).send(Event::Empty);
    assert_eq!((task.status(), task.machine.cleanup()), (Status::Killed, Cleanup::Confirmed));
    assert!(task.times_of(&Effect::Kill).is_empty());
}

#[test]
fn a_second_stop_changes_neither_the_reason_nor_the_grace() {
    let mut task = process();
    task.send(stop(Request, "first")).pass(ms(3000)).send(stop(Deadline, "second")).pass(ms(9000));
    let outcome = task.outcomes().next().unwrap();
    assert_eq!((outcome.cause, outcome.reason.as_deref()), (Some(Request), Some("first")));
    assert_eq!(task.times_of(&Effect::Terminate), [ms(0)]);
    assert_eq!(task.times_of(&Effect::Kill), [GRACE]);
}

#[test]
fn the_escalation_follows_the_tree_past_the_first_process() {
    let mut task = process();
    task.send(stop(Request, "")).send(exit(0)).pass(GRACE);
    assert_eq!((task.status(), task.times_of(&Effect::Kill)), (Status::Running, vec![GRACE]));
}

#[test]
fn a_breach_after_exit_zero_is_killed() {
    let mut task = process();
    task.send(exit(0)).send(stop(OutputLimit, "too much")).send(Event::Empty);
    assert_eq!(task.status(), Status::Killed);
}

#[test]
fn a_request_after_exit_zero_is_completed() {
    let mut task = process();
    task.send(exit(0)).send(stop(Request, "late")).send(Event::Empty);
    assert_eq!(task.status(), Status::Completed);
}

#[test]
fn an_agents_result_beats_a_stop_and_a_processs_does_not() {
    for (work, status) in [(Work::Hosted, Status::Completed), (Work::HostedProcess, Status::Killed)]
    {
        let mut task = Simulator::new(policy(work));
        task.send(stop(Request, "")).send(Event::Settled(settlement(Status::Completed)));
        assert_eq!(task.status(), status);
    }
}

#[test]
fn leftovers_that_are_kept_outlive_the_deadline() {
    let mut task = Simulator::new(Policy { timeout: Millis(100.0), ..policy(Work::Native) });
    task.send(exit(0)).pass(ms(60_000));
    assert_eq!((task.status(), task.machine.cleanup()), (Status::Completed, Cleanup::Pending));
    assert!(task.times_of(&Effect::Terminate).is_empty());
}

#[test]
fn leftovers_that_are_stopped_do_not_change_the_status() {
    let mut task = Simulator::new(Policy { leftovers: Leftovers::Stop, ..policy(Work::Native) });
    task.send(exit(0)).pass(ms(50) + GRACE).send(Event::Empty);
    assert_eq!((task.status(), task.machine.cleanup()), (Status::Completed, Cleanup::Confirmed));
    assert_eq!(task.times_of(&Effect::Kill), [ms(50) + GRACE]);
}

/// When a command ends whose leftover writes after each of these pauses.
fn end_after_writes(policy: Policy, pauses: impl IntoIterator<Item = u64>) -> Duration {
    let mut task = Simulator::new(policy);
    task.send(exit(0));
    for pause in pauses {
        task.pass(ms(pause)).send(Event::Activity);
    }
    assert_eq!(task.pass(ms(60_000)).status(), Status::Completed);
    task.effects[0].0
}

#[test]
fn a_task_lingers_while_output_flows() {
    for leftovers in [Leftovers::Keep, Leftovers::Stop] {
        let policy = || Policy { leftovers, ..policy(Work::Native) };
        assert_eq!(end_after_writes(policy(), []), ms(50));
        assert_eq!(end_after_writes(policy(), [2; 100].into_iter().chain([200])), ms(650));
    }
}

#[test]
fn a_leftover_that_keeps_writing_delays_the_end_only_so_far() {
    let plain = || policy(Work::Native);
    assert_eq!(end_after_writes(plain(), [40, 100, 100]), ms(110));
    assert_eq!(end_after_writes(plain(), [10; 500]), ms(2000));
    assert_eq!(end_after_writes(Policy { timeout: Millis(300.0), ..plain() }, [10; 500]), ms(300));
}

#[test]
fn evidence_after_giving_up_confirms() {
    let mut task = process();
    task.send(stop(Request, "")).pass(ms(60_000));
    assert_eq!(task.machine.cleanup(), Cleanup::Unconfirmed);
    task.send(Event::Empty);
    assert_eq!((task.machine.cleanup(), task.outcomes().count()), (Cleanup::Confirmed, 1));
}

#[test]
fn a_budget_shortens_a_grace_that_is_under_way() {
    let mut task = process();
    let closing = Event::Stop { stop: Stop::new(Shutdown, None), budget: Some(ms(1000)) };
    task.send(stop(Request, "")).pass(ms(100)).send(closing).pass(ms(1000));
    assert_eq!(task.times_of(&Effect::Kill), [ms(600)]);
    assert_eq!(task.machine.cleanup(), Cleanup::Unconfirmed);
}

#[test]
fn an_abort_after_a_detach_is_ignored() {
    let mut task = process();
    task.send(Event::Detach).send(Event::Abort).pass(ms(60_000));
    assert_eq!(task.effects, [(ms(0), Effect::Detached)]);
}

#[test]
fn the_deadline_after_a_timeout_detach_counts_from_the_detach() {
    let mut task = Simulator::new(Policy {
        timeout: Millis(100.0),
        background_on_timeout: true,
        detach_timeout: Some(Millis(500.0)),
        ..policy(Work::Native)
    });
    assert_eq!(task.pass(ms(100)).machine.release(), Some(ForegroundRelease::TimeoutDetached));
    assert_eq!(task.pass(ms(500)).times_of(&Effect::Terminate), [ms(600)]);
}

#[test]
fn a_deadline_clears_an_observed_task_and_cannot_relabel_it() {
    let mut task = Simulator::new(Policy { timeout: Millis(100.0), ..policy(Work::Native) });
    task.send(Event::Observed(settlement(Status::Completed))).pass(ms(100)).send(Event::Empty);
    assert_eq!(
        (task.status(), task.times_of(&Effect::Terminate)),
        (Status::Completed, vec![ms(100)])
    );
}

#[test]
fn stopping_a_child_that_held_a_tool_gives_a_fresh_window() {
    let (mut agent, child) = agent_with_child(Some("call"));
    agent.pass(ms(1000));
    assert!(matches!(agent.effects[..], [(at, Effect::StopAdopted(..))] if at == ms(1000)));
    agent.pass(ms(50)).send(Event::AdoptedFinished { child, confirmed: true }).pass(ms(100));
    assert_eq!(agent.times_of(&Effect::Terminate), [ms(1150)]);
}

#[test]
fn stopping_a_child_that_releases_nothing_times_the_agent_out() {
    for (call, confirmed) in [(None, true), (Some("call"), false)] {
        let (mut agent, child) = agent_with_child(call);
        agent.pass(ms(1000)).send(Event::AdoptedFinished { child, confirmed }).send(Event::Empty);
        assert_eq!(agent.outcomes().next().unwrap().cause, Some(Idle));
    }
}

fn guarded() -> Simulator {
    let guard = Guard { max_memory_bytes: Some(800), max_processes: None };
    let task = Simulator::new(Policy { guard, ..policy(Work::Native) });
    assert_eq!(task.times_of(&Effect::Guard(guard)), [ms(0)]);
    task
}

fn uses(memory_bytes: u64) -> Event {
    Event::Measured(Usage { memory_bytes, processes: 1 })
}

#[test]
fn a_breach_keeps_its_grace_only_while_the_tree_stops_growing() {
    for (later, killed_at) in [(950, ms(10) + GRACE), (951, ms(20))] {
        let mut task = guarded();
        task.send(uses(800)).pass(ms(10)).send(uses(850)).pass(ms(10));
        task.send(uses(later)).send(uses(later)).pass(GRACE).send(Event::Empty);
        assert_eq!(task.times_of(&Effect::Terminate), [ms(10)]);
        assert_eq!(task.times_of(&Effect::Kill), [killed_at]);
        let outcome = task.outcomes().next().unwrap();
        assert_eq!((outcome.status, outcome.cause), (Status::Killed, Some(MemoryLimit)));
        assert!(outcome.reason.as_ref().unwrap().ends_with("800 bytes, with 850 bytes"));
    }
}

#[test]
fn a_guard_cuts_short_the_grace_of_another_stop_and_leaves_its_cause() {
    let mut task = guarded();
    task.send(stop(Request, "enough")).send(uses(850)).pass(ms(10)).send(uses(2000));
    assert_eq!(task.times_of(&Effect::Kill), [ms(10)]);
    assert_eq!(task.send(Event::Empty).outcomes().next().unwrap().cause, Some(Request));
}

#[test]
fn a_breach_by_leftovers_stops_them_and_leaves_the_outcome() {
    let mut task = guarded();
    task.send(exit(0)).pass(ms(1000)).send(uses(850)).send(Event::Empty).send(uses(2000));
    assert_eq!(task.times_of(&Effect::Terminate), [ms(1000)]);
    assert_eq!((task.status(), task.machine.cleanup()), (Status::Completed, Cleanup::Confirmed));
    let is_warning = |(_, effect): &&(_, Effect)| matches!(effect, Effect::LeftoversBreached(_));
    assert_eq!(task.effects.iter().filter(is_warning).count(), 1);
}
