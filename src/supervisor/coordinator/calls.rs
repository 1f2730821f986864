//! Calls that are answered later: their tickets, jobs and waits.

use serde::Serialize;
use serde_json::value::to_raw_value;

use super::{Continuation, Coordinator, Queued};
use crate::error::{Code, Error, Result};
use crate::output::Redact;
use crate::supervisor::notice::{Answer, Payload, Ticket};
use crate::supervisor::tickets::{Caller, Reply};
use crate::supervisor::waits::{Condition, Waited};
use crate::task::Key;

impl Coordinator {
    pub fn open_calls(&self) -> usize {
        self.tickets.count()
    }

    pub fn open_call<T>(&mut self, ticket: Ticket) -> Reply<T> {
        self.tickets.open(ticket)
    }

    pub fn resolve<T: Serialize>(&mut self, reply: Reply<T>, value: T) {
        self.resolve_with(reply, value, None);
    }

    pub fn resolve_with<T: Serialize>(&mut self, reply: Reply<T>, value: T, text: Option<Payload>) {
        let value = match to_raw_value(&value) {
            Ok(value) => value,
            Err(cause) => return self.reject(reply, Error::new(Code::Internal, cause.to_string())),
        };
        if let Some(ticket) = self.tickets.close(reply) {
            self.outbox.answer(Answer::Resolve { ticket, value }, text);
        }
    }

    pub fn reject<T>(&mut self, reply: Reply<T>, error: Error) {
        if let Some(ticket) = self.tickets.close(reply) {
            let error = error.redacted(self.secrets_of(None));
            self.outbox.answer(Answer::Reject { ticket, error }, None);
        }
    }

    /// Sends lines to search, or a launch to wrap, and leaves the call open.
    pub fn ask_caller(&mut self, question: Answer, payload: Option<Payload>) {
        self.outbox.answer(question, payload);
    }

    /// Runs `job` on the control thread, and then `then` under the lock. A failure rejects.
    pub fn start_job<R: 'static, T: Send + 'static>(
        &mut self,
        reply: Reply<R>,
        job: impl Future<Output = Result<T>> + Send + 'static,
        then: impl FnOnce(&mut Self, Reply<R>, T) + Send + 'static,
    ) {
        let ticket = reply.ticket();
        let job = self.spawn(job, move |coordinator, done| {
            coordinator.waits.remove(ticket);
            match done {
                _ if !coordinator.tickets.is_open(ticket) => {}
                Ok(value) => then(coordinator, reply, value),
                Err(error) => coordinator.reject(reply, error),
            }
        });
        if let Some(job) = job {
            self.tickets.set_job(ticket, job);
        }
    }

    /// Runs `then` when these tasks have met the condition, or have been dropped, or the caller's
    /// time is up. Keys that name no task are ignored.
    pub fn wait_until<R: 'static>(
        &mut self,
        reply: Reply<R>,
        keys: impl IntoIterator<Item = Key>,
        condition: Condition,
        then: impl FnOnce(&mut Self, Reply<R>, Waited) + Send + 'static,
    ) {
        let ticket = reply.ticket();
        self.on_condition(ticket, keys, condition, move |it, waited| then(it, reply, waited));
    }

    /// As `wait_until`, for a call whose reply is with a job. The job's end drops the wait.
    pub fn on_condition(
        &mut self,
        ticket: Ticket,
        keys: impl IntoIterator<Item = Key>,
        condition: Condition,
        then: impl FnOnce(&mut Self, Waited) + Send + 'static,
    ) {
        let tasks = keys.into_iter().filter_map(|key| self.table.get(key));
        let ready = self.waits.add(ticket, tasks, condition, Box::new(then));
        self.resume(ready);
        // A call has one deadline, however many waits it makes.
        if self.tickets.has_expired(ticket) {
            self.expire(ticket);
        }
    }

    pub fn caller(&mut self, ticket: Ticket) -> Caller {
        self.tickets.caller(ticket)
    }

    /// The caller's time is up.
    pub fn expire(&mut self, ticket: Ticket) {
        self.tickets.expire(ticket);
        let ready = self.waits.expire(ticket, &self.table);
        self.resume(ready);
    }

    /// The caller has lost interest. This ends the call, and never a task.
    pub fn cancel(&mut self, ticket: Ticket) {
        self.tickets.cancel(ticket);
        self.waits.remove(ticket);
    }

    pub(super) fn check_waits(&mut self, key: Key) {
        let ready = self.table.get(key).map(|entry| self.waits.check(entry));
        self.resume(ready.into_iter().flatten());
    }

    pub(super) fn resume(&mut self, ready: impl IntoIterator<Item = (Continuation, Waited)>) {
        self.queue.extend(ready.into_iter().map(|(then, waited)| Queued::Resume(then, waited)));
    }
}
