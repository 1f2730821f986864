//! The whole layer, with real processes and a real keeper. `cargo test` at the root builds both.

mod running;
mod stopping;
mod support;
