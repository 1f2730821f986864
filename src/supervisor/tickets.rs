//! The calls that have not been answered yet. Each is answered once, even if its code panics.

use std::collections::HashMap;
use std::marker::PhantomData;
use std::mem;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{Notify, watch};
use tokio::task::AbortHandle;

use super::notice::Ticket;
use super::outbox::Wake;

/// The duty to answer one call with a `T`. If it is dropped instead, the call is rejected.
#[must_use]
pub struct Reply<T> {
    ticket: Ticket,
    dropped: Option<Arc<Dropped>>,
    answer: PhantomData<fn(T)>,
}

/// Has a lock of its own, because a reply can be dropped with or without the supervisor's.
struct Dropped {
    tickets: Mutex<Vec<Ticket>>,
    wake: Wake,
}

impl<T> Reply<T> {
    pub fn ticket(&self) -> Ticket {
        self.ticket
    }
}

impl<T> Drop for Reply<T> {
    fn drop(&mut self) {
        if let Some(dropped) = self.dropped.take() {
            dropped.tickets.lock().push(self.ticket);
            (dropped.wake)();
        }
    }
}

/// What a long job hears from its caller.
#[derive(Clone, Default)]
pub struct Caller {
    wants_more: Arc<Notify>,
    has_expired: watch::Sender<bool>,
}

impl Caller {
    /// Resolves when the caller is ready for the next batch.
    pub async fn wants_more(&self) {
        self.wants_more.notified().await;
    }

    pub fn ask_for_more(&self) {
        self.wants_more.notify_one();
    }

    /// Resolves when the caller's time is up.
    pub async fn expired(&self) {
        let _ = self.has_expired.subscribe().wait_for(|&has_expired| has_expired).await;
    }

    pub fn has_expired(&self) -> bool {
        *self.has_expired.borrow()
    }
}

#[derive(Default)]
struct Call {
    job: Option<AbortHandle>,
    caller: Option<Caller>,
}

pub struct Tickets {
    open: HashMap<Ticket, Call>,
    dropped: Arc<Dropped>,
}

impl Tickets {
    pub fn new(wake: Wake) -> Self {
        Self {
            open: HashMap::new(),
            dropped: Arc::new(Dropped { tickets: Mutex::default(), wake }),
        }
    }

    pub fn count(&self) -> usize {
        self.open.len()
    }

    pub fn is_open(&self, ticket: Ticket) -> bool {
        self.open.contains_key(&ticket)
    }

    pub fn open<T>(&mut self, ticket: Ticket) -> Reply<T> {
        self.open.insert(ticket, Call::default());
        Reply { ticket, dropped: Some(self.dropped.clone()), answer: PhantomData }
    }

    /// The ticket to answer, unless the call has been cancelled.
    pub fn close<T>(&mut self, mut reply: Reply<T>) -> Option<Ticket> {
        reply.dropped = None;
        self.open.remove(&reply.ticket).map(|_| reply.ticket)
    }

    /// Closes the ticket without an answer, and aborts its job.
    pub fn cancel(&mut self, ticket: Ticket) {
        if let Some(job) = self.open.remove(&ticket).and_then(|call| call.job) {
            job.abort();
        }
    }

    /// Closes and returns the tickets whose replies were dropped.
    pub fn close_dropped(&mut self) -> Vec<Ticket> {
        let mut dropped = mem::take(&mut *self.dropped.tickets.lock());
        dropped.retain(|ticket| self.open.remove(ticket).is_some());
        dropped
    }

    pub fn set_job(&mut self, ticket: Ticket, job: AbortHandle) {
        match self.open.get_mut(&ticket) {
            Some(call) => call.job = Some(job),
            None => job.abort(),
        }
    }

    pub fn caller(&mut self, ticket: Ticket) -> Caller {
        let call = self.open.get_mut(&ticket);
        call.map(|call| call.caller.get_or_insert_default().clone()).unwrap_or_default()
    }

    pub fn has_expired(&self, ticket: Ticket) -> bool {
        self.open
            .get(&ticket)
            .and_then(|call| call.caller.as_ref())
            .is_some_and(Caller::has_expired)
    }

    pub fn expire(&mut self, ticket: Ticket) {
        self.caller(ticket).has_expired.send_replace(true);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_reply_that_was_neither_answered_nor_cancelled_counts_as_dropped() {
        let mut tickets = Tickets::new(Arc::new(|| ()));
        let [answered, cancelled, dropped] = [1, 2, 3].map(|it| tickets.open::<()>(Ticket(it)));
        assert_eq!(tickets.close(answered), Some(Ticket(1)));
        tickets.cancel(Ticket(2));
        drop((cancelled, dropped));
        assert_eq!(tickets.close_dropped(), [Ticket(3)]);
        assert_eq!(tickets.count(), 0);
    }

    #[tokio::test]
    async fn cancelling_aborts_the_job_and_drops_its_answer() {
        let mut tickets = Tickets::new(Arc::new(|| ()));
        let (reply, job) =
            (tickets.open::<()>(Ticket(1)), tokio::spawn(std::future::pending::<()>()));
        tickets.set_job(Ticket(1), job.abort_handle());
        tickets.cancel(Ticket(1));
        assert!(job.await.unwrap_err().is_cancelled());
        assert_eq!(tickets.close(reply), None);
    }
}
