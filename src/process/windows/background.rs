//! Work that a tree hands to a pool, because it would hold up the control thread.

use tokio::sync::oneshot::{self, error::TryRecvError};

use super::notifier;
use crate::runtime::Pool;

/// The result of such work, which notifies the tree when it is over.
pub struct Background<T>(oneshot::Receiver<T>);

impl<T: Default + Send + 'static> Background<T> {
    pub fn start(
        pool: &Pool,
        key: notifier::Key,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Self {
        let (sender, receiver) = oneshot::channel();
        let mut reply = Outcome { sender: Some(sender), key };
        // On failure the closure is dropped, and `reply` with it.
        let _ = pool.execute(move || reply.send(work()));
        Self(receiver)
    }

    /// `None` until the work is over. The default value if it panicked, or found no thread.
    pub fn result(&mut self) -> Option<T> {
        match self.0.try_recv() {
            Ok(result) => Some(result),
            Err(TryRecvError::Closed) => Some(T::default()),
            Err(TryRecvError::Empty) => None,
        }
    }
}

/// Notifies when it is dropped, so that the tree hears of every ending.
struct Outcome<T> {
    sender: Option<oneshot::Sender<T>>,
    key: notifier::Key,
}

impl<T> Outcome<T> {
    fn send(&mut self, result: T) {
        if let Some(sender) = self.sender.take() {
            let _ = sender.send(result);
        }
    }
}

impl<T> Drop for Outcome<T> {
    fn drop(&mut self) {
        self.sender = None;
        notifier::notify(self.key);
    }
}
