//! A running command's tree, steered through its keeper.

use std::io;
use std::pin::Pin;

use nix::sys::signal::Signal::{SIGKILL, SIGSTOP};
use taskwarden_keeper::wire::{self, Refusal, Request, Status};

use super::keeper::Keeper;
use super::rescue::Trail;
use super::spares::{self, Origin};
use super::stdio::{Reader, Writer};
use super::terminal::Terminal;
use super::watchdog::Watchdog;
use super::{Signal, chores, signal};
use crate::output::TerminalSize;
use crate::process::backend::{ClaimId, Event, Exit, Scope, Tree};
use crate::process::{Containment, ProcessEntry};

pub struct KeptTree {
    /// Given up once the tree is empty.
    keeper: Option<Keeper>,
    origin: Option<Origin>,
    trail: Trail,
    terminal: Option<Terminal>,
    watchdog: Watchdog,
    /// The keeper is to finish the tree, so it is watched until it has.
    is_doomed: bool,
    rescue: Option<Rescue>,
}

struct Rescue {
    reason: &'static str,
    done: Pin<Box<dyn Future<Output = io::Result<()>> + Send>>,
}

impl KeptTree {
    pub(super) fn new(
        keeper: Keeper,
        origin: Option<Origin>,
        trail: Trail,
        terminal: Option<Terminal>,
    ) -> Self {
        let mut watchdog = Watchdog::default();
        if !trail.is_confirmed() {
            watchdog.expect_answer();
        }
        let keeper = Some(keeper);
        Self { keeper, origin, trail, terminal, watchdog, is_doomed: false, rescue: None }
    }

    fn send(&mut self, request: Request) {
        if let Some(keeper) = &mut self.keeper {
            keeper.send(&request);
            self.watchdog.expect_answer();
        }
    }

    /// The keeper's next event, or why none will come.
    async fn listen(&mut self) -> Result<wire::Event, &'static str> {
        const DIED: &str = "The keeper died";
        let keeper = self.keeper.as_mut().ok_or(DIED)?;
        loop {
            tokio::select! {
                biased;
                event = keeper.next() => return event.ok_or(DIED),
                () = self.watchdog.tick() => {
                    if self.watchdog.is_unresponsive(keeper) {
                        return Err("The keeper stopped answering");
                    }
                    self.watchdog.probe(keeper);
                }
            }
        }
    }

    fn translate(&mut self, event: wire::Event) -> Option<Event> {
        Some(match event {
            wire::Event::Exited { status, leftovers } => {
                let is_empty = leftovers.is_none();
                match leftovers {
                    Some(leftovers) => self.trail.note_exit(leftovers),
                    None => self.dismiss_keeper(),
                }
                Event::Exited { exit: exit(status), is_empty }
            }
            wire::Event::Empty => {
                self.dismiss_keeper();
                Event::Empty
            }
            wire::Event::Listed(entries) => Event::Listed(entries.into_iter().map(entry).collect()),
            // The keeper's subreaper holds the tree together, but not one claim within it.
            wire::Event::Adopted { claim, command } => {
                Event::Adopted { claim, containment: Containment::Group, command }
            }
            wire::Event::Refused(claim, refusal) => Event::Refused { claim, cause: cause(refusal) },
            wire::Event::ClaimEmpty(claim, status) => {
                Event::ClaimEmpty { claim, exit: status.map(exit).unwrap_or_default() }
            }
            wire::Event::Pong => {
                self.watchdog.note_answer(self.is_doomed);
                return None;
            }
            wire::Event::Ready { .. }
            | wire::Event::Forked { .. }
            | wire::Event::Started { .. }
            | wire::Event::Failed(_) => return None,
        })
    }

    fn dismiss_keeper(&mut self) {
        if let (Some(keeper), Some(origin)) = (self.keeper.take(), self.origin.take()) {
            spares::keep(keeper, origin);
        }
    }

    fn begin_rescue(&mut self, reason: &'static str) {
        // Suspended and unreaped, a keeper keeps its pid and holds its orphans for us to find.
        let keeper = self.keeper.as_mut().and_then(|keeper| {
            keeper.signal(SIGSTOP);
            keeper.pid()
        });
        let trail = self.trail.clone();
        let done = Box::pin(chores::run(move || trail.kill(keeper)));
        self.rescue = Some(Rescue { reason, done });
    }
}

impl Tree for KeptTree {
    type Source = Reader;
    type Sink = Writer;

    fn ask(&mut self, scope: Scope) {
        self.send(Request::Ask(on_wire(scope)));
    }

    fn force(&mut self, scope: Scope) {
        self.is_doomed |= scope == Scope::Tree;
        self.send(Request::Force(on_wire(scope)));
    }

    fn signal(&mut self, scope: Scope, signal: Signal) {
        self.send(Request::Signal(on_wire(scope), signal.number()));
    }

    fn resize(&mut self, size: TerminalSize) {
        if let Some(terminal) = &self.terminal {
            let _ = terminal.resize(size);
        }
    }

    fn list(&mut self, scope: Scope) {
        self.send(Request::List(on_wire(scope)));
    }

    fn adopt(&mut self, claim: ClaimId, pid: u32) {
        self.send(Request::Adopt(claim, pid));
    }

    fn release(&mut self, scope: Scope) {
        match (scope, &mut self.keeper) {
            (Scope::Claim(claim), _) => self.send(Request::Release(claim)),
            (Scope::Tree, Some(keeper)) => {
                keeper.hang_up();
                self.is_doomed = true;
                self.watchdog.expect_answer();
            }
            (Scope::Tree, None) => {}
        }
    }

    fn expect_exit(&mut self) {
        self.watchdog.expect_answer();
    }

    async fn next(&mut self) -> Event {
        loop {
            if let Some(rescue) = &mut self.rescue {
                let _ = rescue.done.as_mut().await;
                if let Some(mut keeper) = self.keeper.take() {
                    keeper.signal(SIGKILL);
                }
                return Event::Lost(rescue.reason.into());
            }
            match self.listen().await.map(|event| self.translate(event)) {
                Ok(Some(event)) => return event,
                Ok(None) => {}
                Err(reason) => self.begin_rescue(reason),
            }
        }
    }
}

fn on_wire(scope: Scope) -> wire::Scope {
    match scope {
        Scope::Tree => wire::Scope::Tree,
        Scope::Claim(claim) => wire::Scope::Claim(claim),
    }
}

fn exit(status: Status) -> Exit {
    match status {
        Status::Code(code) => Exit { code: Some(code), signal: None },
        Status::Signal(number) => Exit { code: None, signal: Some(signal::name(number)) },
    }
}

fn entry(wire::Entry { pid, parent, command }: wire::Entry) -> ProcessEntry {
    ProcessEntry { pid, parent_pid: parent, command }
}

fn cause(refusal: Refusal) -> &'static str {
    match refusal {
        Refusal::NotRunning => "it is not running",
        Refusal::NotDescendant => "it does not descend from the task's first process",
        Refusal::FirstProcess => "it is the task's own first process",
        Refusal::AlreadyClaimed => "it already belongs to an adopted task",
        Refusal::Unreadable => "the process table cannot be read",
    }
}
