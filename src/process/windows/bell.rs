//! Lets the system's threads wake a task.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::Mutex;
use tokio::sync::Notify;

/// The system is given a number and not a pointer, so that a ring that comes late is harmless.
pub type Key = usize;

static BELLS: Mutex<BTreeMap<Key, Arc<Notify>>> = Mutex::new(BTreeMap::new());

pub struct Bell {
    key: Key,
    notify: Arc<Notify>,
}

impl Bell {
    pub fn new() -> Self {
        static NEXT_KEY: AtomicUsize = AtomicUsize::new(1);
        let (key, notify) = (NEXT_KEY.fetch_add(1, Ordering::Relaxed), Arc::default());
        BELLS.lock().insert(key, Arc::clone(&notify));
        Self { key, notify }
    }

    /// Never 0.
    pub fn key(&self) -> Key {
        self.key
    }

    /// Resolves once for all the rings since the last time. Cancel-safe.
    pub async fn rung(&self) {
        self.notify.notified().await;
    }
}

impl Drop for Bell {
    fn drop(&mut self) {
        BELLS.lock().remove(&self.key);
    }
}

pub fn ring(key: Key) {
    if let Some(notify) = BELLS.lock().get(&key) {
        notify.notify_one();
    }
}
