//! Whether the store has a task's record as it is now.

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum SaveState {
    #[default]
    Clean,
    /// The record has changed, and no save has begun.
    Dirty,
    /// With `is_dirty`, the record has changed again since the save began.
    Saving { is_dirty: bool },
    /// The last save failed. Announcements go out all the same, while the save is tried again.
    Failed,
}

impl SaveState {
    pub fn changed(self) -> Self {
        match self {
            Self::Clean | Self::Dirty | Self::Failed => Self::Dirty,
            Self::Saving { .. } => Self::Saving { is_dirty: true },
        }
    }

    pub fn saved(self, has_worked: bool) -> Self {
        match self {
            Self::Saving { is_dirty: true } => Self::Dirty,
            Self::Saving { is_dirty: false } if has_worked => Self::Clean,
            Self::Saving { is_dirty: false } => Self::Failed,
            same @ (Self::Clean | Self::Dirty | Self::Failed) => same,
        }
    }
}
