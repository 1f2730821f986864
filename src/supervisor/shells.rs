//! The open shells, what their commands have yet to hand on, and the calls of `wrap` hooks.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use tokio::sync::{oneshot, watch};
use ts_rs::TS;

use crate::error::{Error, Result};
use crate::process::Wrapped;
use crate::shell::{Ending, Handover, Shell};
use crate::task::{Exit, Key};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, TS)]
pub struct ShellId(u64);

/// Names one call of a `wrap` hook.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, TS)]
pub struct WrapId(u64);

#[derive(Default)]
pub struct Shells {
    last_id: u64,
    open: HashMap<ShellId, Shell>,
    /// From a command's exit until its task ends.
    handovers: HashMap<Key, Handover>,
    wraps: HashMap<WrapId, oneshot::Sender<Result<Wrapped>>>,
    is_closed: watch::Sender<bool>,
}

impl Shells {
    pub fn add(&mut self, shell: Shell) -> ShellId {
        self.last_id += 1;
        self.open.insert(ShellId(self.last_id), shell);
        ShellId(self.last_id)
    }

    pub fn get(&self, id: ShellId) -> Result<&Shell> {
        self.open.get(&id).ok_or_else(|| Error::invalid("There is no such shell"))
    }

    pub fn remove(&mut self, id: ShellId) {
        self.open.remove(&id);
    }

    /// Keeps what a command's reply says, until its task ends.
    pub fn hold(&mut self, key: Key, handover: Handover) {
        self.handovers.insert(key, handover);
    }

    pub fn exited(&mut self, key: Key, exit: &Exit) {
        if let Some(handover) = self.handovers.get_mut(&key) {
            handover.note_exit(exit);
        }
    }

    /// Brings the task's shell up to date, if it has one. Returns the warnings.
    pub fn task_ended(&mut self, key: Key, ending: Ending) -> Vec<Error> {
        self.handovers.remove(&key).map(|handover| handover.finish(ending)).unwrap_or_default()
    }

    pub fn expect_wrap(&mut self) -> (WrapId, oneshot::Receiver<Result<Wrapped>>) {
        // A hook need never answer.
        self.wraps.retain(|_, waiter| !waiter.is_closed());
        let (sender, answer) = oneshot::channel();
        self.last_id += 1;
        self.wraps.insert(WrapId(self.last_id), sender);
        (WrapId(self.last_id), answer)
    }

    /// An answer that comes after its launch was stopped is dropped.
    pub fn wrapped(&mut self, id: WrapId, answer: Result<Wrapped>) {
        if let Some(waiter) = self.wraps.remove(&id) {
            drop(waiter.send(answer));
        }
    }

    pub fn close(&mut self) {
        self.is_closed.send_replace(true);
    }

    /// Resolves when the supervisor is closed or dropped.
    pub fn closed(&self) -> impl Future<Output = ()> + Send + use<> {
        let mut is_closed = self.is_closed.subscribe();
        async move { drop(is_closed.wait_for(|&is_closed| is_closed).await) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hook_gets_its_own_answer_and_one_that_nobody_awaits_is_forgotten() {
        let mut shells = Shells::default();
        let (abandoned, _) = shells.expect_wrap();
        let (id, mut answer) = shells.expect_wrap();
        assert_eq!(shells.wraps.len(), 1);
        shells.wrapped(abandoned, Err(Error::invalid("late")));
        shells.wrapped(id, Err(Error::invalid("threw")));
        assert!(matches!(answer.try_recv(), Ok(Err(error)) if error.message == "threw"));
    }
}
