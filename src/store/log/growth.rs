//! How far a log has got, and the wait for it to get further.

use std::time::Duration;

use super::Log;
use super::state::{Closed, Disk};
use crate::error::Result;
use crate::runtime;

/// How often a log that another supervisor writes is looked at.
const POLL_INTERVAL: Duration = Duration::from_millis(50);

impl Log {
    /// Somebody has written to the command, and is waiting for its answer.
    pub fn note_input(&self) {
        self.0.state.lock().inputs += 1;
    }

    /// The offset after the last byte that this process has appended, or its holder has announced.
    pub fn end(&self) -> u64 {
        let state = self.0.state.lock();
        state.remote.as_ref().map_or(state.buffer.extent().end, |remote| remote.end)
    }

    /// As `end`, whichever supervisor writes the log.
    pub async fn current_end(&self) -> Result<u64> {
        self.with_view(u64::MAX, |view| Ok(view.extent.end)).await
    }

    /// Resolves when the log may have passed `offset`, or will not.
    pub(super) async fn passes(&self, offset: u64) {
        loop {
            let grown = self.0.grown.notified();
            let (is_foreign, is_done) = {
                let state = self.0.state.lock();
                let extent = state.buffer.extent();
                match (&state.disk, state.remote.as_ref().filter(|it| it.is_connected())) {
                    (Disk::Closed(Closed { is_final: true, .. }), _) => (false, true),
                    (Disk::Failed(_), Some(_)) => (false, state.is_sealed),
                    (_, Some(remote)) => (false, state.is_sealed || remote.end > offset),
                    (Disk::Closed(_), None) => (true, false),
                    (_, None) => (false, extent.is_final || extent.end > offset),
                }
            };
            if is_foreign {
                return runtime::sleep(POLL_INTERVAL).await;
            } else if is_done {
                return;
            }
            grown.await;
        }
    }
}
