//! Random calls on a whole registry, with this test in JavaScript's place.

use std::collections::{HashMap, HashSet};
use std::sync::mpsc;
use std::time::Duration;

use proptest::prelude::*;
use proptest::sample::{Index, select};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{Closing, Notice, Supervisor, Ticket};
use crate::output::Stream;
use crate::task::{Event, Key, Token};

const IDS: &[&str] = &["a", "b", "c"];
const CAP: u64 = 100;

#[derive(Clone, Debug)]
enum Move {
    Register(Value),
    /// To any task that there has been, however long ago.
    Append(Index, usize),
    Settle(Index),
    Step(Index, Event),
    FireTimer(Index),
    Call(Call, &'static str),
    Deliver,
}

#[derive(Clone, Copy, Debug)]
enum Call {
    Wait,
    WaitAny,
    WaitForRelease,
    Stop,
    StopChildren,
    Remove,
    TakeNotifications,
    Snapshot,
}

fn moves() -> impl Strategy<Value = Vec<Move>> {
    use Call::*;
    let modes = select(&["stop", "truncate"]);
    let tasks = (select(IDS), prop::option::of(select(IDS)), any::<bool>(), modes).prop_map(
        |(id, parent, detached, mode)| {
            json!({ "taskId": id, "parentId": parent, "detached": detached, "onOutputLimit": mode })
        },
    );
    let events = select(vec![Event::Abort, Event::Detach, Event::Returned, Event::Forced]);
    let calls =
        &[Wait, WaitAny, WaitForRelease, Stop, StopChildren, Remove, TakeNotifications, Snapshot];
    let one = prop_oneof![
        3 => tasks.prop_map(Move::Register),
        3 => (any::<Index>(), 0..90usize).prop_map(|(task, bytes)| Move::Append(task, bytes)),
        2 => any::<Index>().prop_map(Move::Settle),
        2 => (any::<Index>(), events).prop_map(|(task, event)| Move::Step(task, event)),
        2 => any::<Index>().prop_map(Move::FireTimer),
        6 => (select(calls), select(IDS)).prop_map(|(call, id)| Move::Call(call, id)),
        4 => Just(Move::Deliver),
    ];
    prop::collection::vec(one, 0..40)
}

fn parse<T: DeserializeOwned>(value: Value) -> T {
    serde_json::from_value(value).unwrap()
}

struct Host {
    supervisor: Supervisor,
    woken: mpsc::Receiver<()>,
    keys: Vec<Key>,
    timers: Vec<(Key, Token)>,
    last_ticket: u64,
    unanswered: HashSet<Ticket>,
    news: HashMap<Key, Vec<&'static str>>,
}

impl Host {
    fn new(max_finished_tasks: u64) -> Self {
        let retention = json!({ "maxFinishedTasks": max_finished_tasks });
        let options = json!({ "maxOutputBytes": CAP, "timeoutMs": 1000, "retention": retention });
        let (wake, woken) = mpsc::channel();
        let supervisor = Supervisor::new(parse(options), move || wake.send(()).unwrap_or_default());
        let (keys, timers, unanswered, news) = Default::default();
        Self { supervisor, woken, keys, timers, last_ticket: 0, unanswered, news }
    }

    fn ticket(&mut self) -> Ticket {
        self.last_ticket += 1;
        let ticket = parse(json!(self.last_ticket));
        self.unanswered.insert(ticket);
        ticket
    }

    fn make(&mut self, next: Move) {
        match next {
            Move::Register(task) => {
                let hosting = json!({ "idPrefix": "", "kind": "process", "task": task });
                let admitted = self.supervisor.lock().register(parse(hosting));
                self.keys.extend(admitted.map(|it| parse::<Key>(json!(it)["key"].take())));
            }
            Move::Append(..) | Move::Settle(_) | Move::Step(..) if self.keys.is_empty() => {}
            Move::Append(task, bytes) => {
                let bytes = vec![b'x'; bytes];
                self.supervisor.lock().append(*task.get(&self.keys), Stream::Stdout, &bytes);
            }
            Move::Settle(task) => {
                let (ticket, completed) = (self.ticket(), parse(json!({ "status": "completed" })));
                self.supervisor.lock().settle(ticket, *task.get(&self.keys), completed);
            }
            Move::Step(task, event) => self.supervisor.lock().step(*task.get(&self.keys), event),
            Move::FireTimer(_) if self.timers.is_empty() => {}
            Move::FireTimer(timer) => {
                let (key, token) = self.timers.remove(timer.index(self.timers.len()));
                self.supervisor.lock().step(key, Event::TimerFired(token));
            }
            Move::Call(call, id) => self.call(call, id),
            Move::Deliver => self.deliver(),
        }
    }

    fn call(&mut self, call: Call, id: &str) {
        let ticket = self.ticket();
        let mut registry = self.supervisor.lock();
        match call {
            Call::Wait => registry.wait(ticket, id),
            Call::WaitAny => registry.wait_any(ticket, &[id.into(), "a".into()]),
            Call::WaitForRelease => registry.wait_for_release(ticket, id),
            Call::Stop => registry.stop(ticket, id, None),
            Call::StopChildren => registry.stop_children(ticket, id.into(), &Closing::default()),
            Call::Remove => registry.remove(ticket, id),
            Call::TakeNotifications => registry.take_notifications(ticket, None),
            Call::Snapshot => registry.output_snapshot(ticket, id, 0),
        }
    }

    fn deliver(&mut self) {
        let notices = self.supervisor.lock().take_notices(false);
        for (notice, _) in notices {
            match notice {
                Notice::Arm { key, token, .. } => self.timers.push((key, token)),
                Notice::Disarm { key, token } => self.timers.retain(|&it| it != (key, token)),
                Notice::Describe { task } => self.supervisor.lock().described(task.key, None),
                Notice::Start { task } => self.news.entry(task.key).or_default().push("start"),
                Notice::End { task } => self.news.entry(task.key).or_default().push("end"),
                Notice::Release { key } => self.news.entry(key).or_default().push("release"),
                Notice::Resolve { ticket, value } => {
                    assert!(self.unanswered.remove(&ticket), "a call was answered twice");
                    let value: Value = serde_json::from_str(value.get()).unwrap();
                    assert!(value["outputSizeBytes"].as_u64() <= Some(CAP));
                }
                Notice::Reject { error, .. } | Notice::Warning { error, .. } => panic!("{error}"),
                _ => {}
            }
        }
        self.supervisor.lock().delivered();
    }

    /// Closes, and from then on does nothing but fire timers.
    fn close(&mut self) {
        let ticket = self.ticket();
        self.supervisor.lock().close(ticket, &Closing::default());
        while self.supervisor.lock().holds_host() {
            self.woken.recv_timeout(Duration::from_secs(20)).expect("a call hangs");
            self.deliver();
            for (key, token) in std::mem::take(&mut self.timers) {
                self.supervisor.lock().step(key, Event::TimerFired(token));
            }
        }
    }
}

proptest! {
    #![proptest_config(crate::seeded(1000))]

    #[test]
    fn every_task_ends_once_and_every_call_is_answered(kept in 0..3u64, moves in moves()) {
        let mut host = Host::new(kept);
        moves.into_iter().for_each(|next| host.make(next));
        host.close();
        prop_assert!(host.unanswered.is_empty() && host.timers.is_empty());
        for key in &host.keys {
            prop_assert_eq!(&host.news[key], &["start", "end", "release"]);
        }
        let registry = host.supervisor.lock();
        prop_assert!(registry.live.is_empty() && registry.entries.len() as u64 <= kept);
    }
}
