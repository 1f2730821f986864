//! Keeps a power cut from costing a record, without making anybody wait for the disk.
//!
//! A record is replaced by a rename, which can reach the disk before the new bytes do. So the
//! version that it replaces keeps a second name in `owners` until a thread has synced the new one.

use std::collections::HashMap;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

use super::dir::{Dir, IfMissing};
use super::names::{INDEX_FILE, LOG_FILE, OWNERS, TASKS, record_name};
use crate::runtime::Pool;

/// Most tasks end within this time of their start, and then need only one sync.
const DELAY: Duration = Duration::from_millis(200);
pub const PREVIOUS: &str = "previous";

#[derive(Clone)]
pub struct Durability {
    pool: Pool,
    shared: Arc<Shared>,
}

struct Shared {
    state_dir: PathBuf,
    /// Also held while a record is replaced.
    state: Mutex<State>,
    hurried: Condvar,
}

#[derive(Default)]
struct State {
    /// By the task's file name: whether it has ended, so that its log is synced too.
    unsynced: HashMap<String, bool>,
    has_job: bool,
    is_hurried: bool,
}

impl Durability {
    pub fn new(state_dir: &Path) -> Self {
        let shared = Shared {
            state_dir: state_dir.into(),
            state: Mutex::default(),
            hurried: Condvar::new(),
        };
        Self { pool: Pool::new("taskwarden-sync", 1), shared: Arc::new(shared) }
    }

    /// Makes `draft`, in `owners`, the record of the task with this file name.
    pub fn replace(
        &self,
        [owners, tasks]: [&Dir; 2],
        draft: &str,
        name: &str,
        has_ended: bool,
    ) -> io::Result<()> {
        let mut state = self.shared.state.lock();
        match tasks.link(&record_name(name), owners, &previous_name(name)) {
            // One that is there already is older, and has been synced.
            Err(error)
                if !matches!(error.kind(), ErrorKind::AlreadyExists | ErrorKind::NotFound) =>
            {
                // The file system has no links.
                owners.sync(Some(draft))?;
            }
            _ => {}
        }
        owners.rename(draft, tasks, &record_name(name))?;
        state.unsynced.insert(name.into(), has_ended);
        if !state.has_job {
            let shared = self.shared.clone();
            state.has_job = self.pool.execute(move || shared.sync_all()).is_ok();
        }
        Ok(())
    }

    /// Resolves when all that has been replaced so far is on the disk.
    pub fn finish(&self) -> impl Future<Output = ()> + Send + use<> {
        let mut state = self.shared.state.lock();
        state.is_hurried = true;
        self.shared.hurried.notify_all();
        let turn = state.has_job.then(|| self.pool.run(|| Ok(())));
        async {
            if let Some(turn) = turn {
                let _ = turn.await;
            }
        }
    }
}

impl Shared {
    fn sync_all(&self) {
        loop {
            let mut state = self.state.lock();
            self.hurried.wait_while_for(
                &mut state,
                |it| !it.is_hurried && !it.unsynced.is_empty(),
                DELAY,
            );
            let unsynced = std::mem::take(&mut state.unsynced);
            state.has_job = !unsynced.is_empty();
            if !state.has_job {
                return;
            }
            drop(state);
            // What cannot be synced keeps its previous version.
            let _ = self.sync(unsynced);
        }
    }

    fn sync(&self, unsynced: HashMap<String, bool>) -> io::Result<()> {
        let open = |name| Dir::open(&self.state_dir.join(name), IfMissing::Fail);
        let (owners, tasks) = (open(OWNERS)?, open(TASKS)?);
        let mut synced = Vec::new();
        for (name, has_ended) in unsynced {
            if has_ended && let Ok(log) = tasks.child(&name, IfMissing::Fail) {
                for file in [Some(LOG_FILE), Some(INDEX_FILE), None] {
                    let _ = log.sync(file);
                }
            }
            synced.extend(tasks.sync(Some(&record_name(&name))).is_ok().then_some(name));
        }
        tasks.sync(None)?;
        for name in synced {
            let state = self.state.lock();
            if !state.unsynced.contains_key(&name) {
                let _ = owners.remove_file(&previous_name(&name));
            }
        }
        Ok(())
    }
}

pub fn previous_name(name: &str) -> String {
    format!("{name}.{PREVIOUS}")
}
