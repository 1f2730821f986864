//! The queue in front of a command's input.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::future::poll_fn;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use tokio::sync::oneshot;
use tokio::time::Instant;

use super::backend::Sink;
use super::sample::{Echo, Writes};
use crate::error::{Code, Error, Result};

/// A program that floods its terminal with queries and reads no reply must not grow the host.
const MAX_QUEUED_ANSWER_BYTES: usize = 4096;
/// A write is refused while this much of earlier ones is waiting.
const MAX_QUEUED_BYTES: usize = 256 << 20;

pub fn command_gone() -> Error {
    Error::new(Code::NotRunning, "Cannot write: the command has ended")
}

pub fn not_open() -> Error {
    Error::new(Code::NotRunning, "Cannot write: the command's input is not open")
}

/// Later writes have greater ids.
pub type WriteId = u64;

/// Counts the bytes of one command's writes, from the call until they are dropped.
#[derive(Default)]
pub struct Quota {
    queued_bytes: AtomicUsize,
    next_id: AtomicU64,
}

pub struct Write {
    pub id: WriteId,
    pub bytes: Vec<u8>,
    done: Option<oneshot::Sender<Result<()>>>,
    quota: Arc<Quota>,
}

impl Write {
    /// Also returns where its result will come. A single write may have any size.
    pub fn new(
        bytes: Vec<u8>,
        quota: &Arc<Quota>,
    ) -> Result<(Self, oneshot::Receiver<Result<()>>)> {
        if quota.queued_bytes.load(Ordering::Relaxed) >= MAX_QUEUED_BYTES {
            return Err(Error::invalid(format!(
                "Cannot write: {} MiB of earlier writes are waiting for the command to read them. \
                 Await them, or abort them with their signal.",
                MAX_QUEUED_BYTES >> 20
            )));
        }
        let (done, result) = oneshot::channel();
        let id = quota.next_id.fetch_add(1, Ordering::Relaxed);
        let write = Self { id, bytes, done: Some(done), quota: quota.clone() };
        quota.queued_bytes.fetch_add(write.bytes.len(), Ordering::Relaxed);
        Ok((write, result))
    }

    pub fn finish(mut self, result: Result<()>) {
        let done = self.done.take();
        // First, so that whoever awaits this write finds its room free.
        drop(self);
        let _ = done.map(|done| done.send(result));
    }
}

impl Drop for Write {
    fn drop(&mut self) {
        self.quota.queued_bytes.fetch_sub(self.bytes.len(), Ordering::Relaxed);
    }
}

enum Item {
    Write(Write),
    /// Bytes that nobody waits for.
    Keys(Vec<u8>),
    End,
}

pub struct Input<S> {
    /// Once closed, the error for a write.
    sink: std::result::Result<S, fn() -> Error>,
    /// Each item has the id of the last write up to it, so that a write is quick to find.
    queue: VecDeque<(WriteId, Item)>,
    /// How much of the first item has been taken.
    taken: usize,
    queued_key_bytes: usize,
    is_ending: bool,
    /// When the system last took the whole of a write.
    written_at: Option<Instant>,
}

impl<S: Sink> Input<S> {
    pub fn new(sink: Option<S>) -> Self {
        let sink = sink.ok_or(not_open as fn() -> Error);
        let queue = VecDeque::new();
        Self { sink, queue, taken: 0, queued_key_bytes: 0, is_ending: false, written_at: None }
    }

    pub fn write(&mut self, write: Write) {
        match self.sink {
            Ok(_) if !self.is_ending => self.queue.push_back((write.id, Item::Write(write))),
            Ok(_) => write.finish(Err(not_open())),
            Err(error) => write.finish(Err(error())),
        }
    }

    /// Drops what the system has not taken of a write, if it is still waiting.
    pub fn cancel(&mut self, id: WriteId) {
        let first = self.queue.partition_point(|&(other, _)| other < id);
        let mut candidates = self.queue.range(first..).take_while(|&&(other, _)| other == id);
        let Some(offset) = candidates.position(|(_, item)| matches!(item, Item::Write(_))) else {
            return;
        };
        self.queue.remove(first + offset);
        if first + offset == 0 {
            self.taken = 0;
            if let Ok(sink) = &mut self.sink {
                sink.abandon_write();
            }
        }
    }

    pub fn answer(&mut self, bytes: Vec<u8>) {
        if self.sink.is_ok() && self.queued_key_bytes + bytes.len() <= MAX_QUEUED_ANSWER_BYTES {
            self.queued_key_bytes += bytes.len();
            self.push(Item::Keys(bytes));
        }
    }

    pub fn end(&mut self) {
        if self.sink.is_ok() && !self.is_ending {
            self.is_ending = true;
            self.push(Item::End);
        }
    }

    fn push(&mut self, item: Item) {
        let id = self.queue.back().map_or(0, |&(id, _)| id);
        self.queue.push_back((id, item));
    }

    /// A terminal's replies do not count: they answer no prompt.
    pub fn writes(&self) -> Writes {
        if self.sink.is_err() {
            Writes::Impossible
        } else if self.queue.iter().any(|(_, item)| !matches!(item, Item::Keys(_))) {
            Writes::Ago(Duration::ZERO)
        } else {
            self.written_at.map_or(Writes::None, |at| Writes::Ago(at.elapsed()))
        }
    }

    pub fn echo(&self) -> Option<Echo> {
        self.sink.as_ref().ok().filter(|_| !self.is_ending)?.echo()
    }

    /// Fails the writes that wait, and all later ones.
    pub fn close(&mut self, error: fn() -> Error) {
        self.sink = Err(error);
        for (_, item) in std::mem::take(&mut self.queue) {
            if let Item::Write(write) = item {
                write.finish(Err(error()));
            }
        }
    }

    /// Writes what is queued, and then waits for ever. Cancel-safe.
    pub async fn run(&mut self) -> Infallible {
        poll_fn(|context| self.poll_flush(context)).await;
        std::future::pending().await
    }

    fn poll_flush(&mut self, context: &mut Context) -> Poll<()> {
        while let (Ok(sink), Some((_, item))) = (&mut self.sink, self.queue.front_mut()) {
            match item {
                Item::Write(Write { bytes, .. }) | Item::Keys(bytes)
                    if self.taken < bytes.len() =>
                {
                    match ready!(sink.poll_write(context, &bytes[self.taken..])) {
                        Ok(count @ 1..) => self.taken += count,
                        Ok(0) | Err(_) => self.close(not_open),
                    }
                }
                Item::Write(..) | Item::Keys(_) => self.complete_first(),
                Item::End => match sink.end_of_file_keys() {
                    Some(keys) => {
                        self.queued_key_bytes += keys.len();
                        *item = Item::Keys(keys);
                        self.written_at = Some(Instant::now());
                    }
                    None => self.close(not_open),
                },
            }
        }
        Poll::Ready(())
    }

    fn complete_first(&mut self) {
        self.taken = 0;
        match self.queue.pop_front().map(|(_, item)| item) {
            Some(Item::Write(write)) => {
                self.written_at = Some(Instant::now());
                write.finish(Ok(()));
            }
            Some(Item::Keys(bytes)) => self.queued_key_bytes -= bytes.len(),
            Some(Item::End) | None => {}
        }
    }
}
