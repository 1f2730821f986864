//! `follow`: reads a log as it grows, only when the consumer asks for more.

use std::time::Duration;

use super::Log;
use super::emulation::Rendered;
use crate::error::{Error, Result};
use crate::output::{
    FollowChunk, FollowFormat, FollowOptions, FollowPosition, Progress, ScreenFormat, Settled,
};
use crate::runtime;
use crate::store::on_disk;

/// How long a whole line is kept back in case it is redrawn, for a stream that has only added lines.
const APPENDING: Patience =
    Patience { pause: Duration::from_millis(20), age: Duration::from_millis(30) };
/// The same for a stream that has moved its cursor up, as a progress bar does.
const REDRAWING: Patience =
    Patience { pause: Duration::from_millis(200), age: Duration::from_secs(1) };
/// A follower that has caught up reads at most this often, so that small writes are batched.
const MIN_INTERVAL: Duration = Duration::from_millis(4);

/// Between two calls it runs nothing, and holds no more output than the lines it keeps back.
#[derive(Clone)]
pub struct Follower {
    log: Log,
    position: FollowPosition,
    /// Set while it has caught up.
    quiet: Option<Mark>,
    /// For `APPENDING` and `REDRAWING`: the lines before this mark are the next to have settled.
    settling: [Option<Mark>; 2],
    /// Only in the terminal format.
    viewer: Option<Viewer>,
}

/// What the emulator that takes the terminal format has been sent.
#[derive(Clone, Copy)]
enum Viewer {
    /// It needs the screen as it was at this cursor, or else as it is now.
    Blank(Option<u64>),
    Drawn,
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

pub struct Followed {
    pub chunks: Vec<FollowChunk>,
    /// Nothing comes after these.
    pub is_done: bool,
}

impl Log {
    pub fn follow(&self, options: FollowOptions) -> Follower {
        let position = FollowPosition::new(options);
        let is_terminal = options.format == Some(FollowFormat::Terminal);
        let viewer = is_terminal.then_some(Viewer::Blank(options.cursor));
        Follower { log: self.clone(), position, quiet: None, settling: [None; 2], viewer }
    }
}

impl Follower {
    /// Waits until there is a chunk, or the log has ended.
    pub async fn next(&mut self) -> Result<Followed> {
        if let Some(Viewer::Blank(cursor)) = self.viewer {
            return self.draw(cursor, None).await;
        }
        let start = self.position.cursor();
        loop {
            self.wait().await;
            let (chunks, progress) = self.step().await?;
            // What follows a gap would be drawn on a screen that the viewer does not have.
            if self.viewer.is_some() && chunks.iter().any(|chunk| chunk.omitted_bytes > 0) {
                return self.draw(None, Some(start)).await;
            }
            if !chunks.is_empty() || progress == Progress::Ended {
                return Ok(Followed { chunks, is_done: progress == Progress::Ended });
            }
        }
    }

    /// Gives the screen at `cursor`, or as it is now, and goes on from there.
    async fn draw(&mut self, cursor: Option<u64>, omitted_from: Option<u64>) -> Result<Followed> {
        let rendered = match cursor {
            Some(cursor) => self.log.state_at(cursor).await?,
            None => self.log.screen(ScreenFormat::State).await?,
        };
        let Rendered { text, cursor } = rendered.ok_or_else(|| {
            Error::invalid(
                "The format 'terminal' needs a task that was started with the option pty",
            )
        })?;
        let omitted_bytes = omitted_from.map_or(0, |start| cursor.saturating_sub(start));
        let start = move || Ok(FollowPosition::after_drawing(text, cursor, omitted_bytes));
        let (position, chunk) = runtime::compute(start).await?;
        (self.position, self.quiet, self.viewer) = (position, None, Some(Viewer::Drawn));
        Ok(Followed { chunks: vec![chunk], is_done: false })
    }

    /// Waits until a step may give something.
    async fn wait(&self) {
        let Some(Mark { end, since }) = self.quiet else {
            // Steps that are answered at once must not keep the thread from its timers.
            return tokio::task::yield_now().await;
        };
        // A person who types into a viewer is waiting for the echo.
        if self.viewer.is_none() {
            runtime::sleep_until(since + MIN_INTERVAL).await;
        }
        let unsettled =
            [APPENDING, REDRAWING].into_iter().zip(self.settling).find(|it| it.1.is_some());
        let pause = unsettled.filter(|_| self.position.holds_lines_back()).map(|it| it.0.pause);
        tokio::select! {
            () = self.log.passes(end) => {}
            () = runtime::sleep_until(since + pause.unwrap_or_default()), if pause.is_some() => {}
        }
    }

    async fn step(&mut self) -> Result<(Vec<FollowChunk>, Progress)> {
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
        let (position, (chunks, progress), end) = on_disk(step).await?;

        self.position = position;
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
        Ok((chunks, progress))
    }
}
