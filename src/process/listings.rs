//! Queues the callers that wait for a list of processes.
//!
//! The tree makes one list at a time, and the callers that come meanwhile share the next. So no
//! number of callers can put a long queue in front of a stop.

use std::collections::VecDeque;

use tokio::sync::oneshot;

use super::backend::{Scope, Tree};
use super::report::ProcessEntry;

pub type Asker = oneshot::Sender<Vec<ProcessEntry>>;

/// The lists that are wanted. The first is already being made, so a new caller cannot share it: it
/// could lack a process that the caller knows of.
#[derive(Default)]
pub struct Listings(VecDeque<(Scope, Vec<Asker>)>);

impl Listings {
    pub fn request(&mut self, scope: Scope, reply: Asker, tree: &mut impl Tree) {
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
