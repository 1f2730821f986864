//! Follows a log in chunks, for `follow`.

use super::Log;
use super::emulation::Rendered;
use super::follow::{Follower, Position};
use crate::error::{Error, Result};
use crate::output::{
    FollowChunk, FollowFormat, FollowOptions, FollowPosition, Progress, ScreenFormat, Settled,
    Transcript,
};
use crate::runtime;

#[derive(Clone)]
pub struct ChunkFollower {
    follower: Follower<FollowPosition>,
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

pub struct Followed {
    pub chunks: Vec<FollowChunk>,
    /// Nothing comes after these.
    pub is_done: bool,
}

impl Position for FollowPosition {
    type Batch = Vec<FollowChunk>;

    fn cursor(&self) -> u64 {
        self.cursor()
    }

    fn step(&mut self, log: &Transcript, settled: Settled) -> Result<(Self::Batch, Progress)> {
        self.step(log, settled)
    }

    fn withholds_lines(&self) -> bool {
        self.withholds_lines()
    }
}

impl Log {
    pub fn follow(&self, options: FollowOptions) -> ChunkFollower {
        let is_terminal = options.format == Some(FollowFormat::Terminal);
        let viewer = is_terminal.then_some(Viewer::Blank(options.cursor));
        ChunkFollower {
            follower: Follower::new(self.clone(), FollowPosition::new(options)),
            viewer,
        }
    }
}

impl ChunkFollower {
    /// Waits until there is a chunk, or the log has ended.
    pub async fn next(&mut self) -> Result<Followed> {
        if let Some(Viewer::Blank(cursor)) = self.viewer {
            return self.draw(cursor, None).await;
        }
        let start = self.follower.position.cursor();
        loop {
            self.follower.wait().await;
            let (chunks, progress, _) = self.follower.step().await?;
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
            Some(cursor) => self.follower.log.state_at(cursor).await?,
            None => self.follower.log.screen(ScreenFormat::State).await?,
        };
        let Rendered { text, cursor, .. } = rendered.ok_or_else(|| {
            Error::invalid(
                "The format 'terminal' needs a task that was started with the option pty",
            )
        })?;
        let omitted_bytes = omitted_from.map_or(0, |start| cursor.saturating_sub(start));
        let start = move || Ok(FollowPosition::after_drawing(text, cursor, omitted_bytes));
        let (position, chunk) = runtime::compute(start).await?;
        self.follower = Follower::new(self.follower.log.clone(), position);
        self.viewer = Some(Viewer::Drawn);
        Ok(Followed { chunks: vec![chunk], is_done: false })
    }
}
