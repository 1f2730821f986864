use super::support::*;
use crate::error::Code;
use crate::process::{Containment, Report, Signal};

const UNKNOWN: Report =
    Report::Exited(crate::task::Exit { code: None, signal: None, ran_nothing: false });

#[track_caller]
fn assert_refused(parent: &Run, pid: u32, cause: &str) {
    let claim = parent.adopt(pid);
    claim.handle.kill();
    let error = claim.failure();
    assert_eq!(error.code, Code::NotOwned);
    assert!(error.message.contains(cause), "{error}");
}

/// An agent that starts `script` in a session of its own, with the agent's input, and stays.
fn agent_with_shell(keeper: &OwnKeeper, script: &str) -> (Run, Run) {
    let agent =
        format!("job() {{ echo $$; {script}\n}}; export -f job; setsid bash -c job <&0 & sleep 40");
    let parent = keeper.start(shell(&agent).with_input());
    parent.started();
    let claim = parent.adopt(parent.pids(1)[0]);
    claim.started();
    (parent, claim)
}

#[test]
fn only_a_live_unclaimed_descendant_is_adopted() {
    each_system(|keeper| {
        let other = keeper.start(shell("{S} & wait"));
        let parent = keeper.start(shell("echo $PPID; true & echo $!; wait; {S} & wait"));
        let (leader, _) = parent.started();
        let [keeper, dead, child] = parent.pids(3)[..] else { panic!() };
        let stranger = other.pids(1)[0];

        assert_refused(&parent, leader, "first process");
        for pid in [stranger, keeper] {
            assert_refused(&parent, pid, "does not descend");
        }
        for pid in [dead, u32::MAX] {
            assert_refused(&parent, pid, "not running");
        }
        let claim = parent.adopt(child);
        let Report::Started { pid, containment, command } = claim.next() else { panic!() };
        assert_eq!((pid, containment), (child, Containment::Group));
        assert!(command.unwrap().starts_with('s'));
        assert_refused(&parent, child, "already belongs");
        assert_refused(&claim, child, "itself adopted");
        assert!([leader, keeper, stranger, child].into_iter().all(is_alive));
    });
}

#[test]
fn a_claim_never_takes_in_the_first_process_or_its_group() {
    each_system(|keeper| {
        let parent = keeper.start(shell("{S} & {S} & wait"));
        let (leader, _) = parent.started();
        let pids = parent.pids(2);
        let claim = parent.adopt(pids[0]);
        claim.started();
        assert_eq!(claim.listed_pids(), [pids[0]]);
        claim.handle.kill();
        claim.ended();
        assert_eq!(parent.listed_pids(), sorted(vec![leader, pids[1]]));
    });
}

#[test]
fn a_claim_never_takes_in_an_agent_that_runs_under_a_wrapper() {
    each_system(|keeper| {
        for own_group in ["set -m;", "setsid"] {
            let agent = "agent() { echo $$; {S} & {S} & wait; }; export -f agent";
            let parent = keeper.start(shell(&format!("{agent}; {own_group} bash -c agent & wait")));
            let (wrapper, _) = parent.started();
            let [agent, adopted, sibling] = parent.pids(3)[..] else { panic!() };
            let claim = parent.adopt(adopted);
            claim.started();
            claim.handle.kill();
            claim.ended();
            assert_eq!(parent.listed_pids(), sorted(vec![wrapper, agent, sibling]));
        }
    });
}

#[test]
fn a_signal_follows_a_process_that_leaves_its_group_after_adoption() {
    each_system(|keeper| {
        let script =
            "(read; exec perl -MPOSIX -e 'setsid; exec @ARGV' {S}) <&0 & echo $!; sleep 40";
        let parent = keeper.start(shell(script).with_input());
        let claim = parent.adopt(parent.pids(1)[0]);
        claim.started();
        parent.handle.end_input();
        parent.pids(2);
        claim.handle.signal(Signal::parse("SIGKILL").unwrap());
        claim.ended();
    });
}

#[test]
fn a_claim_covers_later_forks_and_outlasts_its_first_process() {
    each_system(|keeper| {
        let (parent, claim) = agent_with_shell(keeper, "read; ({S} &); set -m; ({S} &)");
        parent.handle.end_input();
        let pids = parent.pids(3);
        await_gone(&pids[..1]);
        assert_eq!(claim.listed_pids(), sorted(pids[1..].to_vec()));
        assert!(!claim.has_report());
        claim.handle.terminate();
        claim.ended();
        assert_gone(&pids);
        assert!(!parent.has_report());
    });
}

#[test]
fn a_claim_ends_by_itself() {
    each_system(|keeper| {
        let (parent, claim) = agent_with_shell(keeper, "read; exit 3");
        parent.handle.end_input();
        assert_eq!(claim.ended(), UNKNOWN);
        assert!(!parent.has_report());
    });
}

#[test]
fn killing_a_claim_catches_what_it_is_forking() {
    each_system(|keeper| {
        let script = "for i in $(seq 150); do setsid {S} & sleep .001; done; wait";
        let (parent, claim) = agent_with_shell(keeper, script);
        parent.pids(10);
        claim.handle.kill();
        claim.ended();
        assert!(parent.listed_pids().len() <= 2);
        assert_gone(&parent.pids(10));
    });
}

#[test]
#[cfg(target_os = "linux")]
fn an_orphan_has_a_known_exit_which_comes_before_the_parents_end() {
    let parent = Run::start(shell("{S} &"));
    parent.started();
    assert_eq!(parent.next(), code(0));
    let claim = parent.adopt(parent.pids(1)[0]);
    claim.started();
    parent.handle.terminate();
    assert_eq!(parent.next(), Report::Empty);
    assert!(claim.has_report());
    assert_eq!(claim.ended(), signal("SIGTERM"));
    assert_refused(&parent, parent.pids(1)[0], "no process left");
}

#[test]
fn a_dropped_claim_is_left_running_and_can_be_made_again() {
    let (parent, claim) = agent_with_shell(&OwnKeeper::with_flags(""), "exec sleep 40");
    drop(claim);
    let pid = parent.pids(1)[0];
    assert_eq!(parent.adopt(pid).started().0, pid);
}

#[test]
fn a_claim_that_is_killed_and_dropped_at_once_still_ends() {
    let (parent, claim) = agent_with_shell(&OwnKeeper::with_flags(""), "exec sleep 40");
    claim.handle.kill();
    drop(claim);
    await_gone(&parent.pids(1));
}

#[test]
fn terminating_both_claim_and_parent_sends_one_sigterm() {
    let script = "trap 'echo term' TERM; trap 'echo end; exit' USR1; echo $$
        for i in {1..2000}; do sleep .01; done";
    let (parent, claim) = agent_with_shell(&OwnKeeper::with_flags(""), script);
    parent.pids(2);
    claim.handle.terminate();
    parent.await_output("term");
    parent.handle.terminate();
    assert_eq!(parent.next(), signal("SIGTERM"));
    claim.handle.signal(Signal::parse("SIGUSR1").unwrap());
    parent.await_output("end");
    assert_eq!(parent.stdout().matches("term").count(), 1);
}
