//! Notices a keeper that has stopped answering. It runs only while something is expected of one.

use std::future;
use std::time::Duration;

use taskwarden_keeper::table::{Abilities, State, Table};
use taskwarden_keeper::wire::Request;
use tokio::time::{Instant, sleep_until};

use super::keeper::Keeper;

const TICK: Duration = Duration::from_millis(200);
/// A keeper that is merely slow gets 20 s. Counting ticks leaves out time that the host was stopped.
const MAX_SILENT_TICKS: u32 = 100;

#[derive(Default)]
pub struct Watchdog {
    next_tick: Option<Instant>,
    silent_ticks: u32,
    /// An answer to the last ping would say nothing of what has been asked since.
    is_ping_stale: bool,
}

impl Watchdog {
    pub fn expect_answer(&mut self) {
        self.is_ping_stale = true;
        self.next_tick.get_or_insert_with(|| Instant::now() + TICK);
    }

    pub fn note_answer(&mut self, keep_watching: bool) {
        self.silent_ticks = 0;
        self.next_tick = self.next_tick.filter(|_| keep_watching || self.is_ping_stale);
    }

    /// Pings once for each silence. A keeper that cannot be pinged is excused its silence.
    pub fn probe(&mut self, keeper: &mut Keeper) {
        if keeper.has_hung_up() {
            self.silent_ticks = 0;
        } else if self.silent_ticks == 1 {
            self.is_ping_stale = false;
            keeper.send(&Request::Ping);
        }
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
