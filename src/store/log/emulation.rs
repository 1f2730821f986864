//! An emulator that works through a log in slices, on the compute pool.

use std::time::Duration;

use tokio::sync::OwnedMutexGuard;

use crate::error::Result;
use crate::output::{Screen, ScreenFormat, ScreenUse, TerminalSize};
use crate::runtime;

/// After this long a slice gives its thread to the next job. It looks at the clock between pieces.
const SLICE: Duration = Duration::from_millis(4);
const PIECE_BYTES: usize = 1 << 10;
/// A screen that takes more than this to draw is not kept, but emulated again when it is wanted.
const MAX_PACKED_BYTES: usize = 128 << 10;
/// A program that floods its terminal with queries must not grow the host.
const MAX_REPLY_BYTES: usize = 4096;

/// The screen at one offset of the log.
pub struct Rendered {
    pub text: String,
    pub cursor: u64,
    pub usage: ScreenUse,
}

/// An emulator, and how far it has read.
#[derive(Default)]
pub struct Emulation {
    screen: Option<Box<Screen>>,
    /// In place of `screen`: its size and the sequences that restore it, which are far smaller.
    packed: Option<(TerminalSize, Box<str>)>,
    pub offset: u64,
    /// What the terminal has yet to type in reply to queries.
    pub replies: Vec<u8>,
}

/// It travels with each job, so that a caller who gives up leaves no step half taken.
pub type Locked = OwnedMutexGuard<Emulation>;

impl Emulation {
    /// `size` is for a screen that has not existed before.
    pub fn screen(&mut self, size: TerminalSize) -> &mut Screen {
        self.screen.get_or_insert_with(|| {
            let (size, state) = self.packed.take().unwrap_or((size, Box::default()));
            let mut screen = Box::new(Screen::new(size));
            screen.feed(state.as_bytes());
            screen
        })
    }

    pub fn has_cells(&self) -> bool {
        self.screen.is_some()
    }

    /// False if the screen was too large, and the emulation is back at the start of the log.
    pub fn pack(&mut self) -> bool {
        let packed = (self.screen.take())
            .map(|screen| (screen.size(), screen.render(ScreenFormat::State).into_boxed_str()))
            .filter(|(_, state)| state.len() <= MAX_PACKED_BYTES);
        let offset = if packed.is_some() { self.offset } else { 0 };
        *self = Self { packed, offset, ..Self::default() };
        self.packed.is_some()
    }

    /// Returns the bytes that it had no time for.
    fn feed_slice(&mut self, size: TerminalSize, mut bytes: Vec<u8>) -> Vec<u8> {
        let (deadline, mut fed) = (runtime::awake() + SLICE, 0);
        for piece in bytes.chunks(PIECE_BYTES) {
            let replies = self.screen(size).feed(piece);
            if self.replies.len() + replies.len() <= MAX_REPLY_BYTES {
                self.replies.extend(replies);
            }
            fed += piece.len();
            if runtime::awake() >= deadline {
                break;
            }
        }
        self.offset += fed as u64;
        bytes.drain(..fed);
        bytes
    }

    pub fn render(&mut self, size: TerminalSize, format: ScreenFormat) -> Rendered {
        let screen = self.screen(size);
        Rendered { text: screen.render(format), usage: screen.usage(), cursor: self.offset }
    }
}

pub async fn feed(mut emulation: Locked, size: TerminalSize, mut bytes: Vec<u8>) -> Result<Locked> {
    while !bytes.is_empty() {
        (emulation, bytes) = on_pool(emulation, move |it| it.feed_slice(size, bytes)).await?;
    }
    Ok(emulation)
}

pub async fn on_pool<T: Send + 'static>(
    mut emulation: Locked,
    work: impl FnOnce(&mut Emulation) -> T + Send + 'static,
) -> Result<(Locked, T)> {
    runtime::compute(move || {
        let result = work(&mut emulation);
        Ok((emulation, result))
    })
    .await
}
