//! When to look at the process table again, where no event says so.

use std::time::{Duration, Instant};

const SHORTEST: Duration = Duration::from_millis(2);
const LONGEST: Duration = Duration::from_secs(1);

/// However busy the tree is, the keeper rests this many times as long as a look took.
const REST_FACTOR: u32 = 4;

/// Looks often just after something has happened, and ever less often while nothing does.
pub struct Pace {
    interval: Duration,
    rested_at: Instant,
    due: Option<Instant>,
}

impl Pace {
    pub fn new() -> Self {
        Self { interval: SHORTEST, rested_at: Instant::now(), due: None }
    }

    pub fn due(&self) -> Option<Instant> {
        self.due
    }

    /// Something has happened: look as soon as the rest is over.
    pub fn hurry(&mut self) {
        self.interval = SHORTEST;
        self.due = Some(self.rested_at);
    }

    /// No further look is due, unless one of the next two methods is called.
    pub fn looked(&mut self, began: Instant) {
        let now = Instant::now();
        self.rested_at = now + ((now - began) * REST_FACTOR).min(LONGEST);
        self.due = None;
    }

    pub fn keep_looking(&mut self) {
        self.look_after(self.interval);
        self.interval = (self.interval * 2).min(LONGEST);
    }

    pub fn look_after(&mut self, delay: Duration) {
        self.due = Some(self.rested_at.max(Instant::now() + delay));
    }
}
