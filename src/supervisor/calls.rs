//! Calls that are answered later, through the outbox.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::value::to_raw_value;
use tokio::task::AbortHandle;

use super::follow::Follower;
use super::outbox::Item;
use super::waiters::Waiter;
use super::{Notice, Payload, Registry};
use crate::error::{Code, Error, Result};
use crate::runtime;

/// No caller waits for ever on a disk that has stopped answering.
const DISK_PATIENCE: Duration = Duration::from_secs(60);

/// Chosen by JavaScript, to match an answer to its promise.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Ticket(u64);

pub(super) enum Call {
    /// For tasks to reach some state.
    Waiting(Waiter),
    /// For work on the runtime.
    Working(AbortHandle, Option<Follower>),
}

impl Registry {
    /// The caller has lost interest. This ends the wait, and never a task.
    pub fn cancel(&mut self, ticket: Ticket) {
        match self.calls.remove(&ticket) {
            Some(Call::Waiting(waiter)) => self.unlink(ticket, &waiter),
            Some(Call::Working(work, _)) => work.abort(),
            None => {}
        }
    }

    /// The caller's time is up.
    pub fn expire(&mut self, ticket: Ticket) {
        match self.calls.get(&ticket) {
            Some(Call::Waiting(_)) => self.expire_waiter(ticket),
            Some(Call::Working(_, Some(follower))) => follower.expire(),
            Some(Call::Working(_, None)) | None => {}
        }
    }

    pub(super) fn resolve(&mut self, ticket: Ticket, value: impl Serialize) {
        self.resolve_with(ticket, value, None);
    }

    pub(super) fn resolve_with(
        &mut self,
        ticket: Ticket,
        value: impl Serialize,
        payload: Option<Payload>,
    ) {
        match to_raw_value(&value) {
            Ok(value) => self.outbox.push(Item::Notice(Notice::Resolve { ticket, value }, payload)),
            Err(cause) => self.reject(ticket, Error::new(Code::Internal, cause.to_string())),
        }
    }

    pub(super) fn reject(&mut self, ticket: Ticket, error: Error) {
        self.outbox.notify(Notice::Reject { ticket, error });
    }

    /// Runs `work` on the runtime, then `answer` under the lock. A failure or a panic rejects.
    pub(super) fn work<T: Send + 'static>(
        &mut self,
        ticket: Ticket,
        work: impl Future<Output = Result<T>> + Send + 'static,
        answer: impl FnOnce(&mut Registry, T) + Send + 'static,
    ) {
        let (link, runtime) = (self.link.clone(), self.started_runtime());
        let work = runtime.spawn(work);
        let abort = work.abort_handle();
        runtime.spawn(async move {
            let done =
                work.await.unwrap_or_else(|it| Err(Error::new(Code::Internal, it.to_string())));
            link.with(|registry| match (registry.calls.remove(&ticket), done) {
                (None, _) => {}
                (Some(_), Ok(value)) => answer(registry, value),
                (Some(_), Err(error)) => registry.reject(ticket, error),
            });
        });
        self.calls.insert(ticket, Call::Working(abort, None));
    }
}

/// Bounds work that touches the disk.
pub(super) async fn on_disk<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::select! {
        biased;
        done = work => done,
        () = runtime::sleep(DISK_PATIENCE) => {
            Err(Error::new(Code::StoreFailed, "The disk has not answered for a minute"))
        }
    }
}
