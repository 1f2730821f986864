//! Follows a log line by line, for a wait that searches it.

use std::pin::pin;

use super::Log;
use super::follow::{Follower, Position};
use crate::error::Result;
use crate::output::{Lines, Progress, Settled, Transcript};

/// An unfinished line is given again whenever it grows, unless it is longer than this. Then it must
/// grow by a quarter or wait, which keeps the total work in proportion to the output.
const SHORT_LINE: u64 = 1 << 10;

#[derive(Clone)]
pub struct LinePosition {
    cursor: u64,
    /// Where the log ended when the caller ceased to wait for more.
    last_wanted: Option<u64>,
}

impl Position for LinePosition {
    type Batch = Lines;

    fn cursor(&self) -> u64 {
        self.cursor
    }

    fn step(&mut self, log: &Transcript, _: Settled) -> Result<(Lines, Progress)> {
        let batch = log.lines(self.cursor)?;
        self.cursor = batch.resume;
        Ok((
            batch.lines,
            if batch.reached.is_some() { Progress::CaughtUp } else { Progress::Behind },
        ))
    }

    fn worthwhile_growth(&self, end: u64) -> u64 {
        Some(end.saturating_sub(self.cursor)).filter(|&it| it > SHORT_LINE).map_or(0, |it| it / 4)
    }
}

impl Log {
    pub fn lines(&self, cursor: u64) -> Follower<LinePosition> {
        Follower::new(self.clone(), LinePosition { cursor, last_wanted: None })
    }
}

impl Follower<LinePosition> {
    /// Where the next batch starts. A line that ends past this is unfinished, and will come again.
    pub fn cursor(&self) -> u64 {
        self.position.cursor
    }

    /// Waits for new lines. Once `finished` has resolved, what has come so far is all there is.
    pub async fn next(&mut self, finished: impl Future<Output = ()>) -> Result<Lines> {
        let mut finished = pin!(finished);
        loop {
            let is_finished = self.position.last_wanted.is_some()
                || tokio::select! {
                    biased;
                    () = &mut finished => true,
                    () = self.wait() => false,
                };
            let known_end = self.caught_up_at();
            let (mut lines, progress, end) = self.step().await?;
            if is_finished {
                let last_wanted = *self.position.last_wanted.get_or_insert(end);
                lines.ended |= progress == Progress::CaughtUp || self.cursor() >= last_wanted;
            }
            if lines.ended || !lines.cursors.is_empty() && known_end != Some(end) {
                return Ok(lines);
            }
        }
    }
}
