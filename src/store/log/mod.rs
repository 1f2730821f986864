//! The output of one task.
