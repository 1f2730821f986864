//! The registry of tasks, behind one lock, and everything that carries out their effects.
//!
//! Nothing blocks under the lock. An effect only queues something: a message to a process, a job
//! for the store, a timer on the runtime, or a notice in the outbox, which JavaScript empties
//! once the lock is free. So effects happen in the order in which they were decided.
//!
//! A call that cannot answer at once is given a [`Ticket`], and its answer goes through the same
//! outbox as the events. That is what orders them. For one task: `start`, its output, its record
//! on disk, `end`, and only then the answers to those who waited.

mod admit;
mod calls;
mod capture;
mod effects;
mod entry;
mod family;
mod follow;
mod notify;
mod options;
mod outbox;
mod prune;
mod publish;
mod read;
mod registry;
mod restart;
mod steer;
mod sweep;
#[cfg(test)]
mod tests;
mod waiters;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Weak};

use parking_lot::{Mutex, MutexGuard};

pub use calls::Ticket;
pub use options::{Adoption, Closing, Hosting, Options, Spawning};
pub use outbox::{Notice, Payload};
pub use registry::{HostClock, Registry};

use crate::task::{Event, Key};

/// Dropping it lets go of every process tree, and each keeper then stops its own.
pub struct Supervisor(Arc<Mutex<Registry>>);

impl Supervisor {
    /// `wake` is called, from any thread, when the outbox has something new. It must not block.
    pub fn new(options: Options, wake: impl Fn() + Send + 'static) -> Self {
        Self(Arc::new_cyclic(|me| Mutex::new(Registry::new(options, Link(me.clone()), wake))))
    }

    pub fn lock(&self) -> MutexGuard<'_, Registry> {
        self.0.lock()
    }
}

/// The way back to the registry from other threads. It does not keep the registry alive.
#[derive(Clone)]
struct Link(Weak<Mutex<Registry>>);

impl Link {
    fn with<T>(&self, action: impl FnOnce(&mut Registry) -> T) -> Option<T> {
        self.0.upgrade().map(|registry| action(&mut registry.lock()))
    }

    /// A panic in `action` fails that task, and nothing else.
    fn with_task(&self, key: Key, action: impl FnOnce(&mut Registry)) {
        self.with(|registry| {
            if catch_unwind(AssertUnwindSafe(|| action(registry))).is_err() {
                registry.let_go(key);
                registry.step(key, Event::Lost("taskwarden panicked".into()));
            }
        });
    }
}
