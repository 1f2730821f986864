//! `waitForOutput`: hands a task's lines to JavaScript, no faster than it searches them.

use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use tokio::sync::{Notify, watch};

use super::calls::Call;
use super::outbox::Item;
use super::waiters::Goal;
use super::{Link, Notice, Payload, Registry, Ticket};
use crate::error::Result;
use crate::runtime;
use crate::store::log::LineReader;

/// When the time of a `waitForOutput` is up, output that had come is still searched, for this long.
const CATCHING_UP: Duration = Duration::from_secs(1);

/// The caller's side of a `waitForOutput`.
pub(super) struct Follower {
    wants_more: Arc<Notify>,
    has_expired: watch::Sender<bool>,
}

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum NoMatch {
    Ended,
    Timeout,
}

impl Follower {
    pub fn expire(&self) {
        self.has_expired.send_replace(true);
    }
}

impl Registry {
    /// Sends the task's plain text, a batch of lines for each `more_lines`, until it is cancelled.
    /// The pattern stays in JavaScript, since only JavaScript knows what its patterns mean.
    pub fn follow(&mut self, ticket: Ticket, task_id: &str, cursor: u64) {
        let Some(entry) = self.find(task_id) else { return self.resolve(ticket, NoMatch::Ended) };
        let (key, reading) = (entry.key, entry.readers.clone());
        let (has_expired, expiry) = watch::channel(false);
        let follower = Follower { wants_more: Arc::default(), has_expired };
        let search = Search {
            link: self.link.clone(),
            ticket,
            lines: entry.log.lines(cursor),
            // Nobody seals the log of work that was given up on, or whose host has died.
            is_complete: entry.info().has_ended() && entry.is_finished(),
            wants_more: follower.wants_more.clone(),
            expiry,
        };
        self.work(ticket, search.send_lines(), move |registry, no_match| {
            drop(reading);
            match no_match {
                NoMatch::Ended => registry.wait_for(ticket, [key], Goal::EndOfOutput),
                NoMatch::Timeout => registry.resolve(ticket, no_match),
            }
        });
        if let Some(Call::Working(_, slot)) = self.calls.get_mut(&ticket) {
            *slot = Some(follower);
        }
    }

    pub fn more_lines(&mut self, ticket: Ticket) {
        if let Some(Call::Working(_, Some(follower))) = self.calls.get(&ticket) {
            follower.wants_more.notify_one();
        }
    }
}

/// The runtime's side of a `waitForOutput`.
struct Search {
    link: Link,
    ticket: Ticket,
    lines: LineReader,
    /// No more output can come.
    is_complete: bool,
    wants_more: Arc<Notify>,
    expiry: watch::Receiver<bool>,
}

impl Search {
    async fn send_lines(self) -> Result<NoMatch> {
        let Self { link, ticket, mut lines, is_complete, wants_more, expiry } = self;
        let expired_or = |at_once: bool| {
            let mut expiry = expiry.clone();
            async move { drop(expiry.wait_for(|&has_expired| has_expired || at_once).await) }
        };
        let send_all = async {
            loop {
                let batch = lines.next(expired_or(is_complete)).await?;
                if !batch.cursors.is_empty() {
                    let notice = Notice::Lines { ticket, cursors: batch.cursors };
                    let item = Item::Notice(notice, Some(Payload::Text(batch.text)));
                    link.with(|registry| registry.outbox.push(item));
                    wants_more.notified().await;
                }
                if batch.ended {
                    let was_cut_short = *expiry.borrow() && !is_complete;
                    return Ok(if was_cut_short { NoMatch::Timeout } else { NoMatch::Ended });
                }
            }
        };
        let give_up = async {
            expired_or(false).await;
            runtime::sleep(CATCHING_UP).await;
        };
        tokio::select! {
            sent = send_all => sent,
            () = give_up => Ok(NoMatch::Timeout),
        }
    }
}
