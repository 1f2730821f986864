//! Stores the end of a prompt that redaction withholds, once output has paused.

use std::time::Duration;

use super::{Appended, Log};
use crate::runtime;

/// When the log last grew, and when the timer for its withheld output is to fire. In awake time.
#[derive(Default)]
pub struct Withheld {
    since: Duration,
    timer: Option<Duration>,
}

impl Withheld {
    /// Output has come, after which a `pause` would store some more. True if that needs a new timer.
    pub fn note_output(&mut self, pause: Option<Duration>, now: Duration) -> bool {
        self.since = now;
        let due =
            pause.map(|pause| now + pause).filter(|&due| self.timer.is_none_or(|it| due < it));
        self.timer = due.or(self.timer);
        due.is_some()
    }
}

impl Log {
    /// Whoever is told [`Appended::needs_flush`] must await this. `None` if nothing was stored.
    pub async fn flush_after_pause(self) -> Option<Appended> {
        let mut due = self.0.state.lock().withheld.timer?;
        loop {
            runtime::sleep_until(due).await;
            let mut state = self.0.state.lock();
            // Another timer may have taken over.
            state.withheld.timer.take_if(|timer| *timer == due)?;
            let (pause, since) = (state.buffer.pause()?, state.withheld.since);
            if since + pause <= runtime::awake() {
                drop(state);
                return Some(self.flush_withheld_after(pause));
            }
            due = *state.withheld.timer.insert(since + pause);
        }
    }

    /// Stores what any pause would let through.
    pub fn flush_withheld(&self) -> Appended {
        self.flush_withheld_after(Duration::MAX)
    }

    fn flush_withheld_after(&self, paused: Duration) -> Appended {
        self.add(|buffer| {
            buffer.flush_withheld(paused);
            false
        })
    }
}
