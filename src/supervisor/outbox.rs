//! Everything that goes to JavaScript, in order.

use std::collections::VecDeque;
use std::mem;

use serde::Serialize;
use serde_json::value::RawValue;

use super::Ticket;
use super::entry::View;
use crate::error::Error;
use crate::output::Stream;
use crate::store::log::Log;
use crate::task::{Key, Millis, StopCause, Token};

/// One delivery stops at about this much text, so that the event loop gets its turn.
const TEXT_PER_DELIVERY: usize = 1 << 20;

#[rustfmt::skip]
#[derive(Serialize)]
#[serde(tag = "type", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Notice {
    // Orders: the effects of tasks that JavaScript runs.
    Arm { key: Key, token: Token, after: Millis },
    Disarm { key: Key, token: Token },
    Ask { key: Key, cause: Option<StopCause>, reason: Option<String> },
    Force { key: Key },
    Describe { task: View },

    Start { task: View },
    Output { key: Key, task_id: String, stream: Stream, skipped_bytes: u64 },
    Detach { task: View },
    End { task: View },
    Cleanup { task: View },
    Warning { error: Error, task_id: Option<String> },
    /// JavaScript can drop what it holds for this task.
    Release { key: Key },

    Lines { ticket: Ticket, cursors: Vec<u64> },
    Resolve { ticket: Ticket, value: Box<RawValue> },
    Reject { ticket: Ticket, error: Error },
}

/// Output travels beside its notice, so that it is not escaped and parsed again.
pub enum Payload {
    Text(String),
    Bytes(Vec<u8>),
}

#[expect(clippy::large_enum_variant, reason = "nearly every item is the large one")]
pub(super) enum Item {
    Notice(Notice, Option<Payload>),
    /// The text stays in the log, which bounds it, until the moment of delivery.
    LiveOutput {
        key: Key,
        task_id: String,
        log: Log,
    },
}

pub(super) struct Outbox {
    /// Orders overtake the rest: an abort must not wait behind another task's output.
    orders: Vec<Notice>,
    items: VecDeque<Item>,
    wake: Box<dyn Fn() + Send>,
    is_awake: bool,
}

impl Outbox {
    pub fn new(wake: impl Fn() + Send + 'static) -> Self {
        Self { orders: Vec::new(), items: VecDeque::new(), wake: Box::new(wake), is_awake: false }
    }

    pub fn is_empty(&self) -> bool {
        self.orders.is_empty() && self.items.is_empty()
    }

    pub fn order(&mut self, order: Notice) {
        self.orders.push(order);
        self.wake();
    }

    pub fn notify(&mut self, notice: Notice) {
        self.push(Item::Notice(notice, None));
    }

    pub fn push(&mut self, item: Item) {
        self.items.push_back(item);
        self.wake();
    }

    pub fn take_orders(&mut self) -> Vec<(Notice, Option<Payload>)> {
        self.orders.drain(..).map(|order| (order, None)).collect()
    }

    /// `emptied` is told of each task whose live output has been taken.
    pub fn take(&mut self, mut emptied: impl FnMut(Key)) -> Vec<(Notice, Option<Payload>)> {
        let mut taken = self.take_orders();
        let mut text_bytes = 0;
        while text_bytes < TEXT_PER_DELIVERY {
            match self.items.pop_front() {
                None => break,
                Some(Item::Notice(notice, payload)) => taken.push((notice, payload)),
                Some(Item::LiveOutput { key, task_id, log }) => {
                    emptied(key);
                    for chunk in log.take_live() {
                        text_bytes += chunk.text.len();
                        let (stream, skipped_bytes) = (chunk.stream, chunk.skipped_bytes);
                        let task_id = task_id.clone();
                        let notice = Notice::Output { key, task_id, stream, skipped_bytes };
                        taken.push((notice, Some(Payload::Text(chunk.text))));
                    }
                }
            }
        }
        self.is_awake = false;
        if !self.is_empty() {
            self.wake();
        }
        taken
    }

    pub fn wake(&mut self) {
        if !mem::replace(&mut self.is_awake, true) {
            (self.wake)();
        }
    }
}
