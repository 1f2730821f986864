//! The task that serves one command, and puts its reports in order.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{mpsc, oneshot};

use super::backend::{ClaimId, Event, Exit, Scope, Started, Tree};
use super::input::{self, Input};
use super::listings::{Listings, Reply};
use super::pump::Pump;
use super::report::{Reporter, not_owned};
use super::turns::in_turn;
use super::{Containment, Launch, Observer, Report, Signal, system};
use crate::error::Result;
use crate::output::TerminalSize;

/// A process that the host forks for its own ends holds copies of our pipes until its exec.
const STRAY_COPY_LIFETIME: Duration = Duration::from_millis(250);

pub enum Order {
    Ask,
    Force,
    Signal(Signal),
    Resize(TerminalSize),
    Write(Vec<u8>, oneshot::Sender<Result<()>>),
    Answer(Vec<u8>),
    EndInput,
    List(Reply),
    Adopt { claim: ClaimId, pid: u32, reporter: Box<Reporter> },
    Release,
}

type Inbox = mpsc::UnboundedReceiver<(Scope, Order)>;

pub async fn run(
    launch: Launch,
    mut inbox: Inbox,
    observer: Arc<impl Observer>,
    mut reporter: Reporter,
) {
    // Boxed, so that a running task does not carry the space that starting it took.
    match Box::pin(in_turn(system::start(launch))).await {
        Ok(started) => Driver::begin(started, reporter).serve(&mut inbox, &*observer).await,
        Err(error) => reporter.report(Report::Failed(error)),
    }
    // Merely dropping the inbox could strand an order that is being sent at this moment.
    inbox.close();
    while inbox.recv().await.is_some() {}
}

struct Claim {
    pid: u32,
    reporter: Reporter,
    is_granted: bool,
}

struct Driver<T: Tree> {
    tree: T,
    containment: Containment,
    pump: Pump<T::Source>,
    input: Input<T::Sink>,
    listings: Listings,
    claims: BTreeMap<ClaimId, Claim>,
    reporter: Reporter,
}

/// How a tree's story ends.
struct Ending {
    /// An exit that has not been reported yet.
    exit: Option<Exit>,
    lost: Option<String>,
}

impl<T: Tree> Driver<T> {
    fn begin(started: Started<T>, mut reporter: Reporter) -> Self {
        let Started { pid, containment, tree, outputs, input } = started;
        reporter.report(Report::Started { pid, containment, command: None });
        Self {
            tree,
            containment,
            pump: Pump::new(outputs),
            input: Input::new(input),
            listings: Listings::default(),
            claims: BTreeMap::new(),
            reporter,
        }
    }

    async fn serve(mut self, inbox: &mut Inbox, observer: &impl Observer) {
        let mut ending = loop {
            tokio::select! {
                Some((scope, order)) = inbox.recv() => self.obey(scope, order),
                event = self.tree.next() => {
                    if let Some(ending) = self.note(event, observer) {
                        break ending;
                    }
                }
                () = self.pump.run(observer), if self.pump.is_open() => self.tree.expect_exit(),
                never = self.input.run() => match never {},
            }
        };

        self.pump.drain(observer);
        if ending.lost.is_none() && self.containment == Containment::Group && self.pump.is_open() {
            // Where a process can slip away, an output that stays open shows that one has.
            let _ = tokio::time::timeout(STRAY_COPY_LIFETIME, self.pump.run(observer)).await;
            self.pump.drain(observer);
            ending.lost = (self.pump.is_open())
                .then(|| "A process that could not be followed still holds the output".into());
        }
        self.finish(ending);
    }

    fn obey(&mut self, scope: Scope, order: Order) {
        match (order, scope) {
            (Order::Ask, _) => self.tree.ask(scope),
            (Order::Force, _) => self.tree.force(scope),
            (Order::Signal(signal), _) => self.tree.signal(scope, signal),
            (Order::List(reply), _) => self.listings.request(scope, reply, &mut self.tree),

            (Order::Resize(size), Scope::Tree) => self.tree.resize(size),
            (Order::Write(bytes, done), Scope::Tree) => self.input.write(bytes, done),
            (Order::Answer(bytes), Scope::Tree) => self.input.answer(bytes),
            (Order::EndInput, Scope::Tree) => self.input.end(),
            (Order::Adopt { claim, pid, reporter }, Scope::Tree) => {
                self.claims.insert(claim, Claim { pid, reporter: *reporter, is_granted: false });
                self.tree.adopt(claim, pid);
            }
            (Order::Release, Scope::Tree) => self.tree.release(scope),

            (Order::Resize(_) | Order::Answer(_) | Order::EndInput, Scope::Claim(_)) => {}
            (Order::Write(_, done), Scope::Claim(_)) => {
                let _ = done.send(Err(input::not_open()));
            }
            (Order::Adopt { pid, mut reporter, .. }, Scope::Claim(_)) => {
                let cause = "the task was itself adopted, and holds all that descends from it";
                reporter.report(Report::Failed(not_owned(pid, cause)));
            }
            (Order::Release, Scope::Claim(id)) => {
                if let Some(claim) = self.claims.remove(&id) {
                    claim.reporter.dismiss();
                    self.tree.release(scope);
                }
            }
        }
    }

    fn note(&mut self, event: Event, observer: &impl Observer) -> Option<Ending> {
        match event {
            Event::Exited { exit, is_empty: true } => {
                return Some(Ending { exit: Some(exit), lost: None });
            }
            Event::Empty => return Some(Ending { exit: None, lost: None }),
            Event::Lost(reason) => return Some(Ending { exit: None, lost: Some(reason) }),
            Event::Exited { exit, is_empty: false } => {
                self.pump.drain(observer);
                self.input.close(input::command_gone);
                self.reporter.report(exited(exit));
            }
            Event::Listed(entries) => self.listings.answer(&entries, &mut self.tree),
            Event::Adopted { claim, containment, command } => {
                let Claim { pid, reporter, is_granted } = self.claims.get_mut(&claim)?;
                *is_granted = true;
                reporter.report(Report::Started { pid: *pid, containment, command: Some(command) });
            }
            Event::Refused { claim, cause } => {
                let Claim { pid, mut reporter, .. } = self.claims.remove(&claim)?;
                reporter.report(Report::Failed(not_owned(pid, cause)));
            }
            Event::ClaimEmpty { claim, exit } => {
                let Claim { mut reporter, .. } = self.claims.remove(&claim)?;
                reporter.report(exited(exit));
                reporter.report(Report::Empty);
            }
        }
        None
    }

    fn finish(self, Ending { exit, lost }: Ending) {
        let Self { tree, pump, input, claims, mut reporter, .. } = self;
        drop((tree, pump, input));

        for Claim { pid, mut reporter, is_granted } in claims.into_values() {
            if !is_granted {
                reporter.report(Report::Failed(not_owned(pid, "the task has no process left")));
            } else if let Some(reason) = &lost {
                reporter.report(Report::Lost(reason.clone()));
            } else {
                reporter.report(exited(Exit::default()));
                reporter.report(Report::Empty);
            }
        }
        if let Some(exit) = exit {
            reporter.report(exited(exit));
        }
        reporter.report(lost.map_or(Report::Empty, Report::Lost));
    }
}

fn exited(Exit { code, signal }: Exit) -> Report {
    Report::Exited { code, signal }
}
