//! The whole layer, with real processes and a real keeper. `cargo test` at the root builds both.

mod adopting;
mod failing;
mod keepers;
mod recorder;
mod running;
#[cfg(target_os = "linux")]
mod spares;
mod stopping;
mod support;
mod talking;
