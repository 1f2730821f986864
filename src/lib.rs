//! The native core of taskwarden.

pub mod error;

pub mod output;

pub mod process;

pub mod runtime;

pub mod store;
