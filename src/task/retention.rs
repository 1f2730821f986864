//! Which finished tasks to drop.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use serde::Deserialize;

use super::{Key, Millis};

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Retention {
    pub max_finished_tasks: u64,
    pub max_age_ms: Millis,
    pub max_disk_bytes: u64,
}

impl Default for Retention {
    fn default() -> Self {
        Self {
            max_finished_tasks: 1000,
            max_age_ms: Duration::from_secs(7 * 24 * 60 * 60).into(),
            max_disk_bytes: 1 << 30,
        }
    }
}

/// Finished tasks, oldest first. Times are since the epoch.
#[derive(Debug, Default)]
pub struct Shelf {
    order: BTreeSet<(Duration, Key)>,
    items: HashMap<Key, Item>,
    disk_bytes: u64,
    aside: HashMap<Key, Item>,
}

#[derive(Debug)]
struct Item {
    since: Duration,
    disk_bytes: u64,
}

impl Shelf {
    /// A task that is already here keeps its age.
    pub fn put(&mut self, key: Key, since: Duration, disk_bytes: u64) {
        let since = self.items.get(&key).map_or(since, |item| item.since);
        self.remove(key);
        self.order.insert((since, key));
        self.items.insert(key, Item { since, disk_bytes });
        self.disk_bytes += disk_bytes;
    }

    pub fn remove(&mut self, key: Key) {
        self.take(key);
        self.aside.remove(&key);
    }

    /// Until `put_back`, the task is neither counted nor looked at.
    pub fn set_aside(&mut self, key: Key) {
        if let Some(item) = self.take(key) {
            self.aside.insert(key, item);
        }
    }

    pub fn put_back(&mut self, key: Key) {
        if let Some(item) = self.aside.remove(&key) {
            self.put(key, item.since, item.disk_bytes);
        }
    }

    /// The tasks that are beyond the limits.
    pub fn excess(&self, limits: &Retention, now: Duration) -> Vec<Key> {
        let (mut count, mut disk_bytes) = (self.items.len() as u64, self.disk_bytes);
        let mut excess = Vec::new();
        for &(since, key) in &self.order {
            let too_old = now.saturating_sub(since) > limits.max_age_ms.duration();
            // The newest is spared, or a log larger than the limit could never be read.
            let too_large = disk_bytes > limits.max_disk_bytes && count > 1;
            if !(too_old || too_large || count > limits.max_finished_tasks) {
                break;
            }
            count -= 1;
            disk_bytes -= self.items[&key].disk_bytes;
            excess.push(key);
        }
        excess
    }

    fn take(&mut self, key: Key) -> Option<Item> {
        let item = self.items.remove(&key)?;
        self.order.remove(&(item.since, key));
        self.disk_bytes -= item.disk_bytes;
        Some(item)
    }
}
