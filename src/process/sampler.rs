//! Decides when a tree is sampled: for callers who ask, and for its guard.
//!
//! The tree is asked for one sample at a time, and those who come meanwhile share the next. So no
//! number of callers can put a long queue in front of a stop. With no caller and no guard, nothing
//! runs.

use std::future;
use std::sync::LazyLock;
use std::time::Duration;

use tokio::sync::oneshot;
use tokio::time::{Instant, sleep_until};

use super::backend::Tree;
use super::sample::{Query, Sample};
use crate::task::{Guard, Usage};

/// Between the looks at a tree that has not run since the last. These take no sample.
const IDLE_INTERVAL: Duration = Duration::from_millis(100);
/// A tree is looked at more often until it has been idle for this long.
const IDLE_AFTER: Duration = Duration::from_secs(1);
const BUSY_INTERVAL: Duration = Duration::from_millis(25);
/// For a tree that is past half of a limit, and has changed since the last sample.
const URGENT_INTERVAL: Duration = Duration::from_millis(5);
const LONGEST_INTERVAL: Duration = Duration::from_secs(1);
/// A pause is this many times what the last sample cost, so that a large tree costs no more.
const REST_FACTOR: u32 = 50;
const NEAR_REST_FACTOR: u32 = 10;
const URGENT_REST_FACTOR: u32 = 2;

pub type Asker = oneshot::Sender<Sample>;

#[derive(Default)]
pub struct Sampler {
    /// Those who wait for the sample that is being taken.
    current: Option<Vec<Asker>>,
    next: Option<(Query, Vec<Asker>)>,
    schedule: Option<Schedule>,
}

impl Sampler {
    pub fn request(&mut self, query: Query, reply: Asker, tree: &mut impl Tree) {
        let (shared, replies) = self.next.get_or_insert((query, Vec::new()));
        *shared = shared.and(query);
        replies.push(reply);
        self.proceed(tree);
    }

    /// From now on, the tree is sampled whenever it may have grown.
    pub fn guard(&mut self, guard: Guard) {
        self.schedule = Some(Schedule::new(guard, Instant::now()));
    }

    /// Resolves when it is time to call `look`. Cancel-safe.
    pub async fn due(&self) {
        match self.schedule.as_ref().filter(|_| self.current.is_none()) {
            Some(schedule) => sleep_until(schedule.due).await,
            None => future::pending().await,
        }
    }

    pub fn look(&mut self, tree: &mut impl Tree) {
        if tree.may_have_grown() {
            self.next.get_or_insert((Query::CHEAPEST, Vec::new()));
            self.proceed(tree);
        } else if let Some(schedule) = &mut self.schedule {
            schedule.note_idle(Instant::now());
        }
    }

    /// Gives what the guard should hear, if there is one.
    pub fn answer(&mut self, sample: &Sample, tree: &mut impl Tree) -> Option<Usage> {
        for reply in self.current.take().into_iter().flatten() {
            let _ = reply.send(sample.clone());
        }
        self.proceed(tree);
        let usage = Usage { memory_bytes: sample.memory_bytes, processes: sample.process_count };
        self.schedule.as_mut()?.note_sample(usage, sample.cost, Instant::now());
        Some(usage)
    }

    fn proceed(&mut self, tree: &mut impl Tree) {
        if let Some((query, replies)) = self.next.take_if(|_| self.current.is_none()) {
            let limit = self.schedule.as_ref().and_then(|schedule| schedule.guard.max_memory_bytes);
            let exact_memory_above = limit.unwrap_or(u64::MAX);
            tree.sample(query.and(Query { exact_memory_above, ..Query::CHEAPEST }));
            self.current = Some(replies);
        }
    }
}

/// When a guarded tree is next looked at.
struct Schedule {
    guard: Guard,
    usage: Usage,
    sampled_at: Instant,
    due: Instant,
}

impl Schedule {
    fn new(guard: Guard, now: Instant) -> Self {
        Self { guard, usage: Usage::default(), sampled_at: now, due: now + URGENT_INTERVAL }
    }

    fn note_sample(&mut self, usage: Usage, cost: Duration, now: Instant) {
        let pause = if self.guard.is_unsteady(self.usage, usage) {
            URGENT_INTERVAL.max(cost * URGENT_REST_FACTOR)
        } else if self.guard.is_near(usage) {
            BUSY_INTERVAL.max(cost * NEAR_REST_FACTOR)
        } else {
            BUSY_INTERVAL.max(cost * REST_FACTOR)
        };
        (self.usage, self.sampled_at, self.due) = (usage, now, now + pause.min(LONGEST_INTERVAL));
    }

    /// All idle trees are due at the same instants, so that one wake-up serves them all.
    fn note_idle(&mut self, now: Instant) {
        static ORIGIN: LazyLock<Instant> = LazyLock::new(Instant::now);
        let interval =
            if now - self.sampled_at < IDLE_AFTER { BUSY_INTERVAL * 2 } else { IDLE_INTERVAL };
        let late = (now - *ORIGIN).as_nanos() % interval.as_nanos();
        self.due = now + interval - Duration::from_nanos(late as u64);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The pause after each of these memory figures, under a limit of 100.
    fn pauses<const N: usize>(cost: Duration, figures: [u64; N]) -> [u128; N] {
        let now = Instant::now();
        let guard = Guard { max_memory_bytes: Some(100), max_processes: None };
        let mut schedule = Schedule::new(guard, now);
        figures.map(|memory_bytes| {
            schedule.note_sample(Usage { memory_bytes, processes: 1 }, cost, now);
            (schedule.due - now).as_millis()
        })
    }

    #[test]
    fn only_a_tree_that_nears_its_limit_is_hurried() {
        assert_eq!(pauses(Duration::ZERO, [10, 40, 60, 60, 90, 70]), [25, 25, 5, 25, 5, 5]);
    }

    #[test]
    fn a_costly_sample_earns_a_longer_pause_up_to_a_bound() {
        assert_eq!(pauses(Duration::from_millis(10), [10, 90, 90]), [500, 20, 100]);
        assert_eq!(pauses(Duration::from_secs(5), [10, 90]), [1000, 1000]);
    }
}
