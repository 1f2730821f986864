//! Output on its way to listeners. One that falls behind misses the oldest.

use std::collections::VecDeque;
use std::mem;

use super::window::Window;
use super::{Dialect, Stream};

const MAX_WAITING_BYTES: usize = 2 << 20;
const MAX_WAITING_CHUNKS: usize = 16 << 10;
/// Writes are joined until a chunk has this size.
const CHUNK_BYTES: usize = 64 << 10;

#[derive(Debug, PartialEq, Eq)]
pub struct Chunk {
    pub stream: Stream,
    pub text: String,
    /// Of either stream, just before `text`.
    pub skipped_bytes: u64,
}

#[derive(Default)]
pub struct Live {
    waiting: VecDeque<(Stream, Vec<u8>)>,
    waiting_bytes: usize,
    skipped_bytes: u64,
}

impl Live {
    /// Takes whole characters.
    pub fn push(&mut self, stream: Stream, bytes: &[u8]) {
        // Room is made first, so that the newest write arrives whole however large it is.
        while (self.waiting_bytes >= MAX_WAITING_BYTES || self.waiting.len() >= MAX_WAITING_CHUNKS)
            && let Some((_, missed)) = self.waiting.pop_front()
        {
            self.waiting_bytes -= missed.len();
            self.skipped_bytes += missed.len() as u64;
        }
        self.waiting_bytes += bytes.len();
        match self.waiting.back_mut() {
            Some((last, chunk)) if *last == stream && chunk.len() < CHUNK_BYTES => {
                chunk.extend_from_slice(bytes);
            }
            _ => self.waiting.push_back((stream, bytes.to_vec())),
        }
    }

    pub fn waiting_bytes(&self) -> usize {
        self.waiting_bytes
    }

    pub fn take(&mut self, dialect: &Dialect) -> Vec<Chunk> {
        let Self { waiting, mut skipped_bytes, .. } = mem::take(self);
        let decode = |(stream, bytes): (Stream, Vec<u8>)| {
            let text = Window::of(bytes, stream.into(), dialect).into_text();
            Chunk { stream, text, skipped_bytes: mem::take(&mut skipped_bytes) }
        };
        waiting.into_iter().map(decode).collect()
    }
}
