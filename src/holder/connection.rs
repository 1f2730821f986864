//! One side of a conversation. Sending never waits, so a peer that has stopped reading holds up nothing.

use std::future::poll_fn;
use std::io::{self, ErrorKind};
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use super::frame::{self, Decoder, Frame};
use super::protocol::{Envelope, Notice, Request};

const READ_BYTES: usize = 32 << 10;

pub trait Duplex: AsyncRead + AsyncWrite + Send {}

impl<T: AsyncRead + AsyncWrite + Send> Duplex for T {}

pub type Stream = Pin<Box<dyn Duplex>>;

/// A supervisor's connection to a holder.
pub type ToHolder = Connection<Notice, Request>;
/// A holder's connection to a supervisor.
pub type ToHost = Connection<Request, Notice>;

pub struct Connection<In, Out> {
    stream: Stream,
    decoder: Decoder,
    unsent: Vec<u8>,
    /// How much of `unsent` the system has taken.
    taken: usize,
    messages: PhantomData<fn(Out) -> In>,
}

pub enum Progress<In> {
    Received(Frame<Envelope<In>>),
    /// The system has taken all that was sent.
    Drained,
}

impl<In: DeserializeOwned, Out: Serialize> Connection<In, Out> {
    pub fn new(stream: Stream) -> Self {
        let (decoder, unsent, taken, messages) = Default::default();
        Self { stream, decoder, unsent, taken, messages }
    }

    pub fn limit_frames(&mut self, max_bytes: usize) {
        self.decoder.max_bytes = max_bytes;
    }

    /// Queues a message, which goes out during `progress`. Fails only for one that is too large.
    pub fn try_send(&mut self, message: Envelope<Out>, payload: &[u8]) -> io::Result<()> {
        frame::encode(&message, payload, &mut self.unsent)
    }

    /// For a message whose size is known to be within the limit.
    pub fn send(&mut self, message: impl Into<Envelope<Out>>, payload: &[u8]) {
        if let Err(error) = self.try_send(message.into(), payload) {
            tracing::warn!(%error, "dropped a message");
        }
    }

    /// Lets the peer see that this side has gone.
    pub fn close(&mut self) {
        self.stream = Box::pin(tokio::io::empty());
    }

    pub fn is_drained(&self) -> bool {
        self.unsent.is_empty()
    }

    /// Moves bytes both ways. The peer's leaving is `UnexpectedEof`. Cancel-safe.
    pub async fn progress(&mut self) -> io::Result<Progress<In>> {
        poll_fn(|context| {
            if !self.is_drained() && self.poll_drain(context).is_ready() {
                return Poll::Ready(Ok(Progress::Drained));
            }
            self.poll_receive(context).map_ok(Progress::Received)
        })
        .await
    }

    /// The next message. Cancel-safe.
    pub async fn receive(&mut self) -> io::Result<Frame<Envelope<In>>> {
        loop {
            if let Progress::Received(frame) = self.progress().await? {
                return Ok(frame);
            }
        }
    }

    /// A write that fails is dropped: what the peer sent before it left is still to be read.
    fn poll_drain(&mut self, context: &mut Context) -> Poll<()> {
        while self.taken < self.unsent.len() {
            match ready!(self.stream.as_mut().poll_write(context, &self.unsent[self.taken..])) {
                Ok(count @ 1..) => self.taken += count,
                Ok(0) | Err(_) => break,
            }
        }
        self.taken = 0;
        frame::release(&mut self.unsent);
        Poll::Ready(())
    }

    fn poll_receive(&mut self, context: &mut Context) -> Poll<io::Result<Frame<Envelope<In>>>> {
        loop {
            if let Some(frame) = self.decoder.decode()? {
                return Poll::Ready(Ok(frame));
            }
            let mut space = [MaybeUninit::uninit(); READ_BYTES];
            let mut read = ReadBuf::uninit(&mut space);
            let outcome = ready!(self.stream.as_mut().poll_read(context, &mut read));
            if outcome.is_err() || read.filled().is_empty() {
                return Poll::Ready(Err(io::Error::new(
                    ErrorKind::UnexpectedEof,
                    "it closed the connection",
                )));
            }
            self.decoder.push(read.filled());
        }
    }
}
