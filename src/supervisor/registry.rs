//! The state behind the lock, and the questions that it answers at once.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use tokio::runtime::Handle;

use super::calls::Call;
use super::entry::{Entry, Run, View};
use super::family::Children;
use super::outbox::Outbox;
use super::prune::Resident;
use super::{Link, Notice, Options, Payload, Ticket};
use crate::error::{Code, Error, Result};
use crate::runtime;
use crate::store::Store;
use crate::task::{Key, Shelf, Slots, random_id};

pub struct Registry {
    pub(super) options: Options,
    pub(super) link: Link,
    pub(super) outbox: Outbox,
    pub(super) clock: HostClock,
    /// `process.env`, which JavaScript sends again only when it has changed.
    pub(super) host_env: Arc<[(String, String)]>,
    pub(super) random: fastrand::Rng,
    pub(super) runtime: Option<Handle>,
    pub(super) is_closed: bool,
    /// Somebody listens to the output of every task.
    pub(super) listens: bool,

    pub(super) last_key: Key,
    pub(super) entries: BTreeMap<Key, Entry>,
    pub(super) keys: HashMap<String, Key>,
    pub(super) children: Children,
    pub(super) slots: Slots,
    pub(super) calls: HashMap<Ticket, Call>,
    /// Own tasks that have not been released.
    pub(super) live: BTreeSet<Key>,
    /// Tasks that keep the host alive: a native one that runs, and any that is being saved.
    pub(super) busy: BTreeSet<Key>,
    /// Released tasks whose last notices JavaScript has taken, and may still be handing out.
    pub(super) in_delivery: Vec<Key>,
    /// Adopted shells that are gone, but whose `end` has yet to reach the listeners.
    pub(super) unheard_shells: BTreeSet<Key>,

    pub(super) owner: String,
    pub(super) store: Option<Store>,
    /// Retention has been applied to what earlier supervisors left on disk.
    pub(super) has_scanned: bool,
    pub(super) shelf: Shelf,
    pub(super) resident: Resident,
}

/// JavaScript's clocks at its latest call. Its tasks live by them, so that fake timers work.
#[derive(Clone, Copy, Default)]
pub struct HostClock {
    pub date: Duration,
    pub awake: Duration,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Activity {
    tools_in_flight: usize,
    idle_ms: u128,
}

impl Registry {
    pub(super) fn new(options: Options, link: Link, wake: impl Fn() + Send + 'static) -> Self {
        // fastrand seeds itself from the clock, which two hosts can share.
        let seed = std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), ());
        let mut random = fastrand::Rng::with_seed(seed);
        let owner = random_id(&std::process::id().to_string(), &mut random);
        Self {
            store: options.state_dir.as_deref().map(|dir| Store::new(dir, owner.clone())),
            owner,
            options,
            link,
            outbox: Outbox::new(wake),
            clock: HostClock::default(),
            host_env: Arc::default(),
            random,
            runtime: None,
            is_closed: false,
            listens: false,
            last_key: Key::default(),
            entries: BTreeMap::new(),
            keys: HashMap::new(),
            children: Children::default(),
            slots: Slots::default(),
            calls: HashMap::new(),
            live: BTreeSet::new(),
            busy: BTreeSet::new(),
            in_delivery: Vec::new(),
            unheard_shells: BTreeSet::new(),
            has_scanned: false,
            shelf: Shelf::default(),
            resident: Resident::default(),
        }
    }

    pub fn set_clock(&mut self, clock: HostClock) {
        self.clock = clock;
    }

    pub fn set_host_env(&mut self, variables: Vec<(String, String)>) {
        self.host_env = variables.into();
    }

    /// Whether the host should stay alive.
    pub fn holds_host(&self) -> bool {
        !(self.busy.is_empty() && self.calls.is_empty() && self.outbox.is_empty())
    }

    pub fn take_notices(&mut self, only_orders: bool) -> Vec<(Notice, Option<Payload>)> {
        if only_orders {
            return self.outbox.take_orders();
        }
        let notices = self.outbox.take(|key| {
            if let Some(run) = self.entries.get_mut(&key).and_then(Entry::run_mut) {
                run.batch.is_announced = false;
            }
        });
        self.in_delivery.extend(notices.iter().filter_map(|(notice, _)| match notice {
            Notice::Release { key } => Some(*key),
            _ => None,
        }));
        notices
    }

    /// Every notice that was taken has reached its listeners.
    pub fn delivered(&mut self) {
        for key in std::mem::take(&mut self.in_delivery) {
            self.unheard_shells.remove(&key);
            self.shelve(key);
        }
        self.prune();
    }

    pub fn key(&self, task_id: &str) -> Option<Key> {
        self.keys.get(task_id).copied()
    }

    pub fn task(&self, task_id: &str) -> Option<View> {
        self.find(task_id).map(Entry::view)
    }

    pub fn list(&self, active_only: bool, limit: Option<u64>) -> Vec<View> {
        let is_active = |entry: &&Entry| entry.run().is_some() && !entry.info().has_ended();
        let mut listed: Vec<&Entry> = if active_only {
            self.live.iter().filter_map(|key| self.entries.get(key)).filter(is_active).collect()
        } else {
            let is_listed = |e: &&Entry| is_active(e) || e.info().detached || e.run().is_none();
            self.entries.values().filter(|e| self.has_its_id(e)).filter(is_listed).collect()
        };
        // Own tasks are in order already, but loaded ones arrive after their juniors.
        if listed.iter().any(|entry| entry.run().is_none()) {
            listed.sort_by(|a, b| a.info().started_at.0.total_cmp(&b.info().started_at.0));
        }
        let limit = limit.and_then(|limit| usize::try_from(limit).ok()).unwrap_or(usize::MAX);
        listed.into_iter().take(limit).map(Entry::view).collect()
    }

    pub fn activity(&self, task_id: &str) -> Option<Activity> {
        let entry = self.find(task_id)?;
        let run = entry.run()?;
        let unheard = self.unheard_shells.iter().filter_map(|&shell| {
            let adopted = self.run(shell)?.adopted.as_ref()?;
            adopted.call.as_deref().filter(|_| adopted.parent == entry.key)
        });
        let calls: BTreeSet<&str> = run.machine.calls_in_flight().chain(unheard).collect();
        let silence = run.machine.silence(self.clock_for(run.is_native()).awake);
        Some(Activity { tools_in_flight: calls.len(), idle_ms: silence.as_millis() })
    }

    pub(super) fn find(&self, task_id: &str) -> Option<&Entry> {
        self.entries.get(&self.key(task_id)?)
    }

    pub(super) fn has_its_id(&self, entry: &Entry) -> bool {
        self.key(&entry.info().task_id) == Some(entry.key)
    }

    pub(super) fn run(&self, key: Key) -> Option<&Run> {
        self.entries.get(&key)?.run()
    }

    pub(super) fn run_mut(&mut self, key: Key) -> Option<&mut Run> {
        self.entries.get_mut(&key)?.run_mut()
    }

    pub(super) fn insert(&mut self, entry: Entry) {
        self.children.add(entry.info(), entry.key);
        self.keys.insert(entry.info().task_id.clone(), entry.key);
        self.entries.insert(entry.key, entry);
    }

    pub(super) fn clock_for(&self, is_native: bool) -> HostClock {
        if is_native {
            HostClock { date: runtime::date(), awake: runtime::awake() }
        } else {
            self.clock
        }
    }

    pub(super) fn runtime(&mut self, code: Code) -> Result<Handle> {
        if let Some(running) = &self.runtime {
            return Ok(running.clone());
        }
        let started =
            runtime::handle().map_err(|e| Error::io(code, "Cannot start a thread", &e))?;
        Ok(self.runtime.insert(started).clone())
    }

    /// For work on behalf of a task. The runtime was started before there was any task.
    pub(super) fn started_runtime(&self) -> &Handle {
        self.runtime.as_ref().expect("a task has started the runtime")
    }

    pub(super) fn warn(&mut self, error: Error, task_id: Option<String>) {
        tracing::warn!(%error, task_id);
        self.outbox.notify(Notice::Warning { error, task_id });
    }
}
