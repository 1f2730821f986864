//! The holder's life: attached and alone by turns, until the task's end is in its record.

use std::time::Duration;

use tokio::task::JoinSet;

use super::alone::Alone;
use super::command::{Command, Inbox, Input};
use super::session::Session;
use crate::holder::connection::{Host, Stream};
use crate::holder::frame;
use crate::holder::protocol::{Notice, Request, Snapshot, VERSION};
use crate::holder::transport::Listener;
use crate::process::{Containment, Report};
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

    pub async fn serve(mut self, mut host: Host, mut inbox: Inbox) {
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

    async fn serve_attached(&mut self, host: Host, inbox: &mut Inbox) -> Host {
        let mut session = Session::new(host, self.checkpoint.clone());
        loop {
            tokio::select! {
                // A host that has died is noticed before the one that comes in its place.
                biased;
                Some(input) = inbox.recv() => {
                    self.note(&input);
                    session.relay(input, &self.command);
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
    async fn serve_alone(&mut self, mut alone: Alone, inbox: &mut Inbox) -> Option<Host> {
        let mut is_reachable = false;
        while !alone.is_over() {
            // The first save has brought back the folder, if somebody had deleted it.
            if !is_reachable && alone.can_hand_over() {
                is_reachable = self.callers.listener.restore().is_ok();
            }
            let can_hand_over = alone.can_hand_over();
            tokio::select! {
                biased;
                Some(input) = inbox.recv() => {
                    self.note(&input);
                    alone.take(&input, &mut self.command);
                }
                () = alone.advance(&mut self.command) => {}
                host = self.callers.next(), if can_hand_over => {
                    (self.checkpoint, self.record) = alone.hand_over(&self.command);
                    return Some(self.welcome(host));
                }
            }
        }
        None
    }

    fn note(&mut self, input: &Input) {
        self.command.note(input);
        if let Input::Report(Report::Started { pid, containment, .. }) = input {
            self.record.info.details.set("pid", pid);
            self.record.info.details.set("containment", containment);
        } else if let Input::Report(Report::Uncontained) = input {
            self.record.info.details.set("containment", Containment::Group);
        }
    }

    fn welcome(&self, mut host: Host) -> Host {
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
    greetings: JoinSet<Option<Host>>,
}

impl Callers {
    /// The next that asks to attach, in a version that this holder speaks. Cancel-safe.
    async fn next(&mut self) -> Host {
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

    fn refuse(&mut self, host: Host, why: Notice) {
        self.spawn(refuse(host, why));
    }

    fn spawn(&mut self, greeting: impl Future<Output = Option<Host>> + Send + 'static) {
        self.greetings.spawn(async { runtime::timeout(GREETING_TIMEOUT, greeting).await? });
    }
}

async fn greet(stream: Stream) -> Option<Host> {
    let mut host = Host::new(stream);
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
async fn refuse(mut host: Host, why: Notice) -> Option<Host> {
    host.send(why, &[]);
    let _ = host.receive().await;
    None
}
