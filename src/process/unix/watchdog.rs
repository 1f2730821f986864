//! Notices a keeper that has stopped answering. It runs only while something is expected of one.

use std::future;
use std::time::Duration;

use taskwarden_keeper::table::{Abilities, State, Table};
use tokio::time::{Instant, sleep_until};

use super::keeper::Keeper;

const TICK: Duration = Duration::from_millis(200);
/// A keeper that is merely slow gets 20 s. Counting ticks leaves out time that the host was stopped.
const MAX_SILENT_TICKS: u32 = 100;

#[derive(Default)]
pub struct Watchdog {
    next_tick: Option<Instant>,
    silent_ticks: u32,
}

impl Watchdog {
    pub fn expect_answer(&mut self) {
        self.next_tick.get_or_insert_with(|| Instant::now() + TICK);
    }

    pub fn note_answer(&mut self, keep_watching: bool) {
        self.silent_ticks = 0;
        self.next_tick = self.next_tick.filter(|_| keep_watching);
    }

    /// For a keeper that cannot be asked anything: only being suspended counts against it.
    pub fn excuse_silence(&mut self) {
        self.silent_ticks = 0;
    }

    /// True at the first tick of a silence.
    pub fn has_just_noticed(&self) -> bool {
        self.silent_ticks == 1
    }

    /// Cancel-safe.
    pub async fn tick(&mut self) {
        match self.next_tick {
            Some(at) => sleep_until(at).await,
            None => future::pending().await,
        }
        self.next_tick = Some(Instant::now() + TICK);
        self.silent_ticks += 1;
    }

    pub fn is_unresponsive(&self, keeper: &mut Keeper) -> bool {
        self.silent_ticks >= MAX_SILENT_TICKS || keeper.pid().is_some_and(is_suspended)
    }
}

fn is_suspended(pid: u32) -> bool {
    let process = Table::open(Abilities::detect()).and_then(|table| table.lookup(pid));
    matches!(process, Ok(Some(process)) if process.state == State::Suspended)
}
