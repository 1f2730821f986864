//! Carries a launch's [`Channel`]: a script goes in and a reply comes back, and neither is in the
//! command's arguments or on the disk.

use std::convert::Infallible;
use std::future::poll_fn;
use std::io::ErrorKind;
use std::task::Poll;

use super::backend::{ChannelEnds, Sink, Source};
use super::command::Channel;

const READ_BYTES: usize = 16 * 1024;

/// The host's side of a channel.
pub struct Exchange<I, O> {
    /// Dropped, and so closed, once it has taken the whole script.
    sink: Option<I>,
    script: Vec<u8>,
    written: usize,
    source: Option<O>,
    reply: Vec<u8>,
    max_reply_bytes: usize,
    /// Until it has been seen.
    evidence: Option<String>,
    /// The end of what has been read, in which the evidence may begin.
    unsearched: Vec<u8>,
}

impl<I: Sink, O: Source> Exchange<I, O> {
    pub fn new(ChannelEnds { channel, sink, source }: ChannelEnds<I, O>) -> Self {
        let Channel { script, max_reply_bytes, evidence } = channel;
        let (written, reply, unsearched) = Default::default();
        Self {
            sink,
            script,
            written,
            source: Some(source),
            reply,
            max_reply_bytes,
            evidence,
            unsearched,
        }
    }

    /// Moves bytes both ways. Cancel-safe.
    pub async fn run(&mut self) -> Infallible {
        loop {
            poll_fn(|context| {
                while let Some(sink) = &mut self.sink {
                    match sink.poll_write(context, &self.script[self.written..]) {
                        Poll::Pending => break,
                        Poll::Ready(Ok(count)) if self.written + count < self.script.len() => {
                            self.written += count;
                        }
                        Poll::Ready(_) => (self.sink, self.script) = (None, Vec::new()),
                    }
                }
                let mut buffer = [0; READ_BYTES];
                let Some(source) = &mut self.source else { return Poll::Pending };
                source.poll_read(context, &mut buffer).map(|read| match read {
                    Ok(count @ 1..) => self.keep(&buffer[..count]),
                    _ => self.source = None,
                })
            })
            .await;
            // A flood is always ready, and every timer shares this thread.
            tokio::task::yield_now().await;
        }
    }

    /// All that has been written so far, and whether it lacks the channel's evidence. This does not
    /// wait for the end, which a leftover can put off.
    pub fn finish(mut self) -> (Vec<u8>, bool) {
        if let Some(mut source) = self.source.take() {
            let (mut buffer, mut backlog) = ([0; READ_BYTES], source.backlog_bound());
            while backlog > 0 {
                match source.read_now(&mut buffer) {
                    Ok(count @ 1..) => {
                        self.keep(&buffer[..count]);
                        backlog = backlog.saturating_sub(count);
                    }
                    Err(error) if error.kind() == ErrorKind::Interrupted => {}
                    _ => break,
                }
            }
        }
        (self.reply, self.evidence.is_some())
    }

    fn keep(&mut self, bytes: &[u8]) {
        if let Some(evidence) = &self.evidence {
            self.unsearched.extend(bytes);
            let is_seen = memchr::memmem::find(&self.unsearched, evidence.as_bytes()).is_some();
            self.unsearched.drain(..self.unsearched.len().saturating_sub(evidence.len()));
            self.evidence.take_if(|_| is_seen);
        }
        let room = self.max_reply_bytes - self.reply.len();
        self.reply.extend(&bytes[..bytes.len().min(room)]);
    }
}
