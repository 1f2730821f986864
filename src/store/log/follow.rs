//! The one way to read a log as it grows. A follower reads only when its consumer asks for more.

use std::time::Duration;

use super::Log;
use crate::error::Result;
use crate::output::{Progress, Settled, Transcript};
use crate::runtime;
use crate::store::on_disk;

/// How long a whole line is kept back in case it is redrawn, for a stream that has only added lines.
const APPENDING: Patience =
    Patience { pause: Duration::from_millis(20), age: Duration::from_millis(30) };
/// The same for a stream that has moved its cursor up, as a progress bar does.
const REDRAWING: Patience =
    Patience { pause: Duration::from_millis(200), age: Duration::from_secs(1) };
/// During a flood, a follower that has caught up reads at most this often, so that small writes are batched.
const MIN_INTERVAL: Duration = Duration::from_millis(4);
/// How many steps are taken at once, after a pause or after input.
const BURST: u8 = 8;
/// The longest wait for [`Position::worthwhile_growth`].
const GROWTH_WAIT: Duration = Duration::from_millis(100);

/// How far a follower has got, and what it makes of the output.
pub trait Position: Clone + Send + 'static {
    type Batch: Send + 'static;

    /// The next step looks at nothing before this.
    fn cursor(&self) -> u64;

    fn step(&mut self, log: &Transcript, settled: Settled) -> Result<(Self::Batch, Progress)>;

    /// Whether it keeps back whole lines until they have settled.
    fn withholds_lines(&self) -> bool {
        false
    }

    /// By how much a log that ends at `end` should grow before the next step.
    fn worthwhile_growth(&self, _end: u64) -> u64 {
        0
    }
}

/// Between two calls it runs nothing, and has no more output than the lines it keeps back.
#[derive(Clone)]
pub struct Follower<P> {
    pub(super) log: Log,
    pub(super) position: P,
    /// Set while it has caught up.
    quiet: Option<Mark>,
    /// For `APPENDING` and `REDRAWING`: the lines before this mark are the next to have settled.
    settling: [Option<Mark>; 2],
    /// The log's count of inputs at the last step.
    inputs: u64,
    burst_left: u8,
}

/// A line has settled after a `pause` in all output, or when other output has left it alone for `age`.
#[derive(Clone, Copy)]
struct Patience {
    pause: Duration,
    age: Duration,
}

/// Where the log ended, and when that was first seen, in awake time.
#[derive(Clone, Copy)]
struct Mark {
    end: u64,
    since: Duration,
}

impl<P: Position> Follower<P> {
    pub(super) fn new(log: Log, position: P) -> Self {
        Self { log, position, quiet: None, settling: [None; 2], inputs: 0, burst_left: BURST }
    }

    /// Where the log ended at the last step, if that got there.
    pub(super) fn caught_up_at(&self) -> Option<u64> {
        self.quiet.map(|mark| mark.end)
    }

    /// Waits until a step may give something.
    pub(super) async fn wait(&self) {
        let Some(Mark { end, since }) = self.quiet else {
            // Steps that are answered at once must not keep the thread from its timers.
            return tokio::task::yield_now().await;
        };
        let unsettled =
            [APPENDING, REDRAWING].into_iter().zip(self.settling).find(|it| it.1.is_some());
        let pause = unsettled.filter(|_| self.position.withholds_lines()).map(|it| it.0.pause);
        tokio::select! {
            () = self.log.passes(end) => {}
            () = runtime::sleep_until(since + pause.unwrap_or_default()), if pause.is_some() => return,
        }
        if self.burst_left == 0 && self.inputs == self.log.0.state.lock().inputs {
            runtime::sleep_until(since + MIN_INTERVAL).await;
        }
        if let growth @ 1.. = self.position.worthwhile_growth(end) {
            runtime::timeout(GROWTH_WAIT, self.log.passes(end + growth)).await;
        }
    }

    /// Also gives where the log ends.
    pub(super) async fn step(&mut self) -> Result<(P::Batch, Progress, u64)> {
        let older_than = |age, mark: Option<Mark>| {
            mark.filter(|mark| mark.since + age <= runtime::awake()).map(|mark| mark.end)
        };
        let marks = [(APPENDING, self.settling[0]), (REDRAWING, self.settling[1])]
            .map(|(it, settling)| (older_than(it.pause, self.quiet), older_than(it.age, settling)));
        let position = self.position.clone();
        let step = self.log.with_view(position.cursor(), move |view| {
            let (mut position, end) = (position.clone(), view.extent.end);
            let [appending, redrawing] =
                marks.map(
                    |(paused_at, aged_at)| {
                        if paused_at == Some(end) { u64::MAX } else { aged_at.unwrap_or(0) }
                    },
                );
            let stepped = position.step(&view.transcript(), Settled { appending, redrawing })?;
            Ok((position, stepped, end))
        });
        let (position, (batch, progress), end) = on_disk(step).await?;

        self.position = position;
        let inputs = self.log.0.state.lock().inputs;
        let is_flood = self.quiet.is_none_or(|it| runtime::awake() < it.since + 2 * MIN_INTERVAL);
        let is_answer = std::mem::replace(&mut self.inputs, inputs) != inputs;
        self.burst_left =
            if is_flood && !is_answer { self.burst_left.saturating_sub(1) } else { BURST };
        let earlier = self.quiet.filter(|earlier| earlier.end == end);
        let mark = earlier.unwrap_or(Mark { end, since: runtime::awake() });
        self.quiet = (progress == Progress::CaughtUp).then_some(mark);
        for (settling, (paused_at, aged_at)) in self.settling.iter_mut().zip(marks) {
            *settling = match *settling {
                _ if paused_at == Some(end) => None,
                Some(settling) if aged_at.is_none() || self.quiet.is_none() => Some(settling),
                _ => Some(mark),
            };
        }
        Ok((batch, progress, end))
    }
}
