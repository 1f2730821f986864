//! Those who wait for a list of processes.
//!
//! The tree is asked for one list at a time, and those who come meanwhile share the next. So no
//! number of callers can put a long queue in front of a stop.

use std::collections::VecDeque;

use tokio::sync::oneshot;

use super::ProcessEntry;
use super::backend::{Scope, Tree};

pub type Reply = oneshot::Sender<Vec<ProcessEntry>>;

/// The first is being made, and may be older than a caller who comes now.
#[derive(Default)]
pub struct Listings(VecDeque<(Scope, Vec<Reply>)>);

impl Listings {
    pub fn request(&mut self, scope: Scope, reply: Reply, tree: &mut impl Tree) {
        if self.0.is_empty() {
            tree.list(scope);
        }
        match self.0.iter_mut().skip(1).find(|(waiting, _)| *waiting == scope) {
            Some((_, replies)) => replies.push(reply),
            None => self.0.push_back((scope, vec![reply])),
        }
    }

    pub fn answer(&mut self, entries: &[ProcessEntry], tree: &mut impl Tree) {
        for reply in self.0.pop_front().into_iter().flat_map(|(_, replies)| replies) {
            let _ = reply.send(entries.to_vec());
        }
        if let Some(&(scope, _)) = self.0.front() {
            tree.list(scope);
        }
    }
}
