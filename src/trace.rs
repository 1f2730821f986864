//! `TASKWARDEN_LOG=debug` (or another level) writes what the library does to stderr.

use std::sync::LazyLock;
use std::{env, io};

use tracing::dispatcher::{self, DefaultGuard, Dispatch};
use tracing::level_filters::LevelFilter;

static DISPATCH: LazyLock<Option<Dispatch>> = LazyLock::new(|| {
    let level = env::var("TASKWARDEN_LOG").ok().filter(|level| !level.is_empty())?;
    let level = level.parse().unwrap_or(LevelFilter::DEBUG);
    Some(tracing_subscriber::fmt().with_max_level(level).with_writer(io::stderr).into())
});

/// Traces on this thread until the guard is dropped. The host's threads are only ever borrowed.
pub fn scope() -> Option<DefaultGuard> {
    DISPATCH.as_ref().map(dispatcher::set_default)
}
