//! The holder's life: attached and alone by turns, until the task's end is in its record.

use std::time::Duration;

use tokio::task::JoinSet;

use super::alone::Alone;
use super::command::{Command, Inbox};
use super::session::Session;
use crate::holder::connection::{Stream, ToHost};
use crate::holder::frame;
use crate::holder::protocol::{Notice, Request, Snapshot, VERSION};
use crate::holder::transport::Listener;
use crate::runtime;
use crate::store::{Record, Store, on_disk};
use crate::task::{Checkpoint, Millis};

/// What a connection may cost before it has attached.
const GREETING_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_GREETING_BYTES: usize = 4 << 10;
const MAX_GREETINGS: usize = 64;
/// An accept fails for want of descriptors or memory, and would do so again at once.
const ACCEPT_RETRY: Duration = Duration::from_millis(100);

pub struct Holder {
    command: Command,
    record: Record,
    store: Store,
    callers: Callers,
    outlive: Millis,
    checkpoint: Checkpoint,
}

impl Holder {
    pub fn new(
        command: Command,
        record: Record,
        store: Store,
        listener: Listener,
        outlive: Millis,
        checkpoint: Checkpoint,
    ) -> Self {
        let callers = Callers { listener, greetings: JoinSet::new() };
        Self { command, record, store, callers, outlive, checkpoint }
    }

    pub async fn serve(mut self, mut host: ToHost, mut inbox: Inbox) {
        let last_host = loop {
            let left = self.serve_attached(host, &mut inbox).await;
            let (checkpoint, record) = (self.checkpoint.clone(), self.record.clone());
            let alone =
                Alone::new(checkpoint, self.outlive, record, self.store.clone(), &mut self.command);
            // A supervisor waits for its connection to close: at once if the task goes on, and
            // otherwise when the holder has left nothing behind.
            let left = Some(left).filter(|_| alone.is_finished());
            match self.serve_alone(alone, &mut inbox).await {
                Some(next) => host = next,
                None => break left,
            }
        };
        let Callers { listener, greetings } = self.callers;
        drop(listener);
        unregister(&self.store).await;
        drop((last_host, greetings));
    }

    async fn serve_attached(&mut self, host: ToHost, inbox: &mut Inbox) -> ToHost {
        let mut session = Session::new(host, self.checkpoint.clone());
        loop {
            tokio::select! {
                // A host that has died is noticed before the one that comes in its place.
                biased;
                Some(message) = inbox.recv() => {
                    self.command.note(&message);
                    session.relay(message, &self.command);
                }
                () = session.run(&mut self.command) => break,
                caller = self.callers.next() => self.callers.refuse(caller, Notice::Busy),
            }
        }
        let host;
        (host, self.checkpoint) = session.end(&self.command);
        host
    }

    /// `None` when the task is over.
    async fn serve_alone(&mut self, mut alone: Alone, inbox: &mut Inbox) -> Option<ToHost> {
        while !alone.is_over() {
            let can_be_taken_up = alone.can_be_taken_up();
            tokio::select! {
                biased;
                Some(message) = inbox.recv() => {
                    self.command.note(&message);
                    if let Some(input) = message.into_input() {
                        alone.step(input, &mut self.command);
                    }
                }
                () = alone.advance(&mut self.command) => {
                    // A save brings back the socket's folder, if somebody has deleted it.
                    if alone.can_be_taken_up() {
                        let _ = self.callers.listener.restore();
                    }
                }
                host = self.callers.next(), if can_be_taken_up => {
                    (self.checkpoint, self.record) = alone.leave_to_supervisor();
                    return Some(self.welcome(host));
                }
            }
        }
        None
    }

    fn welcome(&self, mut host: ToHost) -> ToHost {
        let command = &self.command;
        let snapshot = Snapshot {
            version: VERSION,
            checkpoint: self.checkpoint.clone(),
            takes_input: command.takes_input,
            has_terminal: command.has_terminal,
            secrets: command.secrets.values().to_vec(),
            output_end: command.log.end(),
            quiet_ms: command.quiet().into(),
        };
        host.limit_frames(frame::MAX_BYTES);
        host.send(
            Notice::Attached(Box::new(snapshot)),
            &self.record.to_bytes().unwrap_or_default(),
        );
        command.facts.notices().for_each(|notice| host.send(notice, &[]));
        host
    }
}

/// Deletes the holder's lock.
pub async fn unregister(store: &Store) {
    let _ = on_disk(async {
        store.close().await;
        Ok(())
    })
    .await;
}

/// The connections that have yet to attach. Nothing that they do reaches the task.
struct Callers {
    listener: Listener,
    greetings: JoinSet<Option<ToHost>>,
}

impl Callers {
    /// The next that asks to attach, in a version that this holder speaks. Cancel-safe.
    async fn next(&mut self) -> ToHost {
        loop {
            tokio::select! {
                Some(greeted) = self.greetings.join_next() => {
                    if let Ok(Some(host)) = greeted {
                        return host;
                    }
                }
                accepted = self.listener.accept(), if self.greetings.len() < MAX_GREETINGS => {
                    match accepted {
                        Ok(stream) => self.spawn(greet(stream)),
                        Err(_) => runtime::sleep(ACCEPT_RETRY).await,
                    }
                }
            }
        }
    }

    fn refuse(&mut self, host: ToHost, why: Notice) {
        self.spawn(refuse(host, why));
    }

    fn spawn(&mut self, greeting: impl Future<Output = Option<ToHost>> + Send + 'static) {
        self.greetings.spawn(async { runtime::timeout(GREETING_TIMEOUT, greeting).await? });
    }
}

async fn greet(stream: Stream) -> Option<ToHost> {
    let mut host = ToHost::new(stream);
    host.limit_frames(MAX_GREETING_BYTES);
    match host.receive().await.ok()?.message.body {
        Request::Attach { versions } if versions.contains(&VERSION) => Some(host),
        Request::Attach { .. } => {
            refuse(host, Notice::Incompatible { versions: vec![VERSION] }).await
        }
        _ => None,
    }
}

/// The caller closes the connection, since closing a pipe can drop what has not been read.
async fn refuse(mut host: ToHost, why: Notice) -> Option<ToHost> {
    host.send(why, &[]);
    let _ = host.receive().await;
    None
}
