//! What a wait learns from a task's log. This serves every kind of task.

use std::future;
use std::time::Duration;

use super::echo::{EchoFilter, Line};
use super::history::History;
use super::prompt::LastLine;
use crate::error::Result;
use crate::output::{Lines, Secrets};
use crate::runtime;
use crate::store::log::{Follower, LinePosition, Log};

/// How much of the end of a log is searched for its last line.
const LAST_LINE_BYTES: u64 = 4 << 10;
/// A write this far before a wait's cursor is taken to have been echoed before it.
const ECHO_LOOK_BEHIND: u64 = 64 << 10;
const SHORTEST_QUIET_STEP: Duration = Duration::from_millis(10);
const LONGEST_QUIET_STEP: Duration = Duration::from_millis(100);

/// Resolves when the log has not grown for `span`, counted from now at the earliest.
///
/// It looks at intervals, since a flood would wake a listener for each write.
pub async fn quiet_for(log: &Log, span: Duration) -> Result<()> {
    let step = (span / 10).clamp(SHORTEST_QUIET_STEP, LONGEST_QUIET_STEP);
    let (mut end, mut since) = (log.current_end().await?, runtime::awake());
    loop {
        let left = span.saturating_sub(runtime::awake() - since);
        runtime::sleep(left.min(step)).await;
        match log.current_end().await? {
            now if now != end => (end, since) = (now, runtime::awake()),
            _ if left <= step => return Ok(()),
            _ => {}
        }
    }
}

pub(super) async fn last_line(log: &Log, end: u64, history: &History) -> Result<LastLine> {
    let start = end.saturating_sub(LAST_LINE_BYTES);
    let mut reader = log.lines(start);
    let lines = reader.next(future::ready(())).await?;
    let last = split(&lines, start, reader.cursor()).filter(|it| !it.text.trim().is_empty()).last();
    Ok(last.map_or_else(LastLine::default, |Line { text, span, is_open }| {
        let typed_at = history.with_typed(|typed| typed.first_within(span.start + 1..span.end));
        LastLine { text: text.into(), is_open, has_answer: !is_open && typed_at.is_some() }
    }))
}

/// The lines of a log from a cursor on, without the echo of what was typed.
pub struct OutputLines {
    reader: Follower<LinePosition>,
    echo: Option<(History, EchoFilter)>,
}

impl OutputLines {
    /// Only a command has a history, and so any echo.
    pub async fn new(log: &Log, cursor: u64, command: Option<(History, Secrets)>) -> Result<Self> {
        let Some((history, secrets)) = command else {
            return Ok(Self { reader: log.lines(cursor), echo: None });
        };
        // An echo comes once, so it matters whether it came before the cursor.
        let before = cursor.saturating_sub(ECHO_LOOK_BEHIND)..cursor;
        let start = history.with_typed(|typed| typed.first_within(before)).unwrap_or(cursor);
        let mut filter = EchoFilter::new(start, secrets);
        if start < cursor {
            let mut reader = log.lines(start);
            let lines = reader.next(future::ready(())).await?;
            history.with_typed(|typed| filter.update(typed));
            let passed = cursor.min(reader.cursor());
            for line in split(&lines, start, passed).take_while(|line| !line.is_open) {
                filter.find(&line);
            }
        }
        Ok(Self { reader: log.lines(cursor), echo: Some((history, filter)) })
    }

    /// Waits for new lines. Once `finished` has resolved, what has come so far is all there is.
    pub async fn next(&mut self, finished: impl Future<Output = ()>) -> Result<Lines> {
        let start = self.reader.cursor();
        let lines = self.reader.next(finished).await?;
        let Some((history, filter)) = &mut self.echo else { return Ok(lines) };
        history.with_typed(|typed| filter.update(typed));
        if filter.is_idle() {
            return Ok(lines);
        }
        let kept = split(&lines, start, self.reader.cursor()).map(|line| {
            let echo = filter.find(&line).unwrap_or_default();
            [&line.text[..echo.start], &line.text[echo.end..]].concat()
        });
        Ok(Lines { text: kept.collect::<Vec<_>>().join("\n"), ..lines })
    }
}

/// The lines of a batch that begins at `start`. Those that end past `closed_until` are open.
fn split(lines: &Lines, mut start: u64, closed_until: u64) -> impl Iterator<Item = Line<'_>> {
    lines.text.split('\n').zip(&lines.cursors).map(move |(text, &end)| {
        let span = std::mem::replace(&mut start, end)..end;
        Line { text, span, is_open: end > closed_until }
    })
}
