//! Short-lived threads for the calls that may block: making a process, and talking to a console.
//!
//! The runtime's blocking threads will not do, since a stuck disk can occupy them all.

use std::{io, thread};

use tokio::sync::oneshot;

pub fn start(work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    thread::Builder::new().name("taskwarden-exec".into()).spawn(work).map(drop)
}

pub async fn run<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> io::Result<T> {
    let (done, outcome) = oneshot::channel();
    start(move || drop(done.send(work())))?;
    outcome.await.map_err(|_| io::Error::other("an internal fault"))
}
