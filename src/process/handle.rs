//! The way to start and steer a process.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use tokio::sync::{mpsc, oneshot};
use tracing::Instrument;

use super::backend::Scope;
use super::driver::{self, Order};
use super::report::{Reporter, not_owned};
use super::{Launch, Observer, ProcessEntry, Signal, input};
use crate::error::{Code, Error, Result};
use crate::output::TerminalSize;

/// Returns at once. What becomes of the command is told to the observer.
pub fn launch(runtime: &tokio::runtime::Handle, launch: Launch, observer: impl Observer) -> Handle {
    let (orders, inbox) = mpsc::unbounded_channel();
    let observer = Arc::new(observer);
    let fault = Error::new(Code::Internal, "The launch ended through an internal fault");
    let reporter = Reporter::new(runtime, Arc::clone(&observer), fault);
    runtime.spawn(driver::run(launch, inbox, observer, reporter).in_current_span());
    Handle { runtime: runtime.clone(), orders, scope: Scope::Tree }
}

/// Every method only queues an order. Orders are carried out in turn, once the command has started.
///
/// Dropping the handle of a live tree stops it as the host's death would, and its observer still
/// hears how that ends. Dropping the handle of an adopted process only forgets the claim.
pub struct Handle {
    runtime: tokio::runtime::Handle,
    orders: mpsc::UnboundedSender<(Scope, Order)>,
    scope: Scope,
}

impl Handle {
    /// Asks every process to end.
    pub fn ask(&self) {
        self.send(Order::Ask);
    }

    /// Kills, and keeps killing until no process is left.
    pub fn force(&self) {
        self.send(Order::Force);
    }

    /// Signals the first process's group.
    pub fn signal(&self, signal: Signal) {
        self.send(Order::Signal(signal));
    }

    pub fn resize(&self, size: TerminalSize) {
        self.send(Order::Resize(size));
    }

    /// Queues the bytes now, and resolves when the system has taken them all.
    pub fn write(&self, bytes: Vec<u8>) -> impl Future<Output = Result<()>> + Send + use<> {
        let (done, outcome) = oneshot::channel();
        self.send(Order::Write(bytes, done));
        async { outcome.await.unwrap_or_else(|_| Err(input::command_gone())) }
    }

    /// A terminal's reply to a query. Dropped if the program leaves many unread.
    pub fn answer(&self, bytes: Vec<u8>) {
        self.send(Order::Answer(bytes));
    }

    /// Ends the input after the queued writes. On a terminal, this types Ctrl-D.
    pub fn end_input(&self) {
        self.send(Order::EndInput);
    }

    /// The processes that are alive now.
    pub fn processes(&self) -> impl Future<Output = Vec<ProcessEntry>> + Send + use<> {
        let (reply, entries) = oneshot::channel();
        self.send(Order::List(reply));
        async { entries.await.unwrap_or_default() }
    }

    /// Claims a descendant, with its descendants and any group that it leads, for another observer.
    pub fn adopt(&self, pid: u32, observer: impl Observer) -> Handle {
        static NEXT_CLAIM: AtomicU64 = AtomicU64::new(0);
        let claim = NEXT_CLAIM.fetch_add(1, Ordering::Relaxed);
        let too_late = not_owned(pid, "the task has no process left");
        let reporter = Box::new(Reporter::new(&self.runtime, Arc::new(observer), too_late));
        self.send(Order::Adopt { claim, pid, reporter });
        let (runtime, orders) = (self.runtime.clone(), self.orders.clone());
        Handle { runtime, orders, scope: Scope::Claim(claim) }
    }

    /// An order that comes after the driver's end is dropped, which answers whoever waits for it.
    fn send(&self, order: Order) {
        let _ = self.orders.send((self.scope, order));
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        self.send(Order::Release);
    }
}
