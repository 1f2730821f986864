//! All that one shell remembers: its state, and what is needed to keep a state from ruining it.

use std::path::PathBuf;
use std::sync::Arc;

use super::model::state::{Key, State};

#[derive(Clone)]
pub struct Memory {
    pub state: Arc<State>,
    /// The latest state that a shell has been seen to restore.
    pub restorable: Arc<State>,
    /// How the last command in the foreground ended, as `$?` has it.
    pub last_status: u8,
    /// The folder in which the prompt's hooks last ran, unless they are due again.
    pub hooked_in: Option<PathBuf>,
    pub last_effect: CommandEffect,
}

/// What a shell's last command did, beyond what its task says.
#[derive(Clone, Default, serde::Serialize, ts_rs::TS)]
#[serde(rename_all = "camelCase")]
pub struct CommandEffect {
    pub has_changed_state: bool,
    /// The exit codes of a pipeline whose last command succeeded and another failed.
    pub failed_pipeline: Option<Vec<u8>>,
}

impl Memory {
    pub fn new(state: State) -> Self {
        let restorable = Arc::new(State { cwd: state.cwd.clone(), ..State::default() });
        Self {
            state: Arc::new(state),
            restorable,
            last_status: 0,
            hooked_in: None,
            last_effect: CommandEffect::default(),
        }
    }

    /// The state to use if the present one cannot be restored. `None` if it is known that it can.
    pub fn fallback(&self) -> Option<State> {
        if Arc::ptr_eq(&self.state, &self.restorable) {
            return None;
        }
        let untried = self.state.changed_since(&self.restorable);
        (!untried.is_empty()).then(|| self.state.reverting(&untried, &self.restorable))
    }

    /// Takes these variables and definitions back to what `earlier` has.
    pub fn revert<'a>(&mut self, keys: impl IntoIterator<Item = &'a Key> + Copy, earlier: &State) {
        self.state = Arc::new(self.state.reverting(keys, earlier));
        self.restorable = Arc::new(self.restorable.reverting(keys, earlier));
    }
}
