//! Records and logs on disk.

pub mod log;
