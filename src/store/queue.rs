//! Runs the operations on a folder one at a time, in the order in which they were queued.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::Record;
use super::durability::Durability;
use super::folder::Folder;
use super::log::Log;
use super::names::OWNERS;
use super::names::{TASKS, file_name};
use super::owners;
use crate::error::{Error, Result};
use crate::runtime::Pool;

/// One for the records, and the rest for logs that are being written or read.
const MAX_THREADS: usize = 16;

/// Is given an error in place of the folder if there is no thread to run it on.
type Job = Box<dyn FnOnce(Result<&mut Folder>) + Send>;

/// A `stateDir`, with threads of its own: a disk that hangs holds up only this store.
#[derive(Clone)]
pub struct Store {
    pool: Pool,
    durability: Durability,
    shared: Arc<Shared>,
}

struct Shared {
    state_dir: PathBuf,
    folder: Mutex<Folder>,
    queue: Mutex<Queue>,
}

#[derive(Default)]
struct Queue {
    jobs: VecDeque<Job>,
    has_worker: bool,
}

impl Store {
    /// Touches nothing until the first job.
    pub fn new(state_dir: &Path, owner: String) -> Self {
        let durability = Durability::new(state_dir);
        let folder = Mutex::new(Folder::new(state_dir, owner, durability.clone()));
        let shared =
            Arc::new(Shared { state_dir: state_dir.into(), folder, queue: Mutex::default() });
        Self { pool: Pool::new("taskwarden-disk", MAX_THREADS), durability, shared }
    }

    pub fn state_dir(&self) -> &Path {
        &self.shared.state_dir
    }

    pub fn socket_path(&self, holder: &str) -> PathBuf {
        owners::socket_path(&self.state_dir().join(OWNERS), holder)
    }

    /// The log of a stored task, which another process may still be writing.
    pub fn open_log(&self, runtime: tokio::runtime::Handle, record: &Record) -> Log {
        let dir = self.state_dir().join(TASKS).join(file_name(&record.info.task_id));
        Log::open(runtime, self.pool().clone(), dir)
    }

    /// The threads for the logs in this store.
    pub fn pool(&self) -> &Pool {
        &self.pool
    }

    /// Lets other supervisors see that this one has gone. Resolves once its records are synced too.
    pub fn close(&self) -> impl Future<Output = ()> + Send + use<> {
        let durability = self.durability.clone();
        let unregistered = self.run(|folder| {
            folder.unregister();
            Ok(())
        });
        async move {
            let _ = unregistered.await;
            durability.finish().await;
        }
    }

    /// Queues `job` now. It runs whether or not the result is awaited.
    pub fn run<T, F>(&self, job: F) -> impl Future<Output = Result<T>> + use<T, F>
    where
        T: Send + 'static,
        F: FnOnce(&mut Folder) -> Result<T> + Send + 'static,
    {
        let (done, result) = oneshot::channel();
        let mut queue = self.shared.queue.lock();
        queue.jobs.push_back(Box::new(move |folder| drop(done.send(folder.and_then(job)))));
        let needs_worker = !std::mem::replace(&mut queue.has_worker, true);
        drop(queue);
        if needs_worker {
            let shared = self.shared.clone();
            if let Err(error) = self.pool.execute(move || shared.work()) {
                std::iter::from_fn(|| self.shared.pop()).for_each(|job| job(Err(error.clone())));
            }
        }
        async { result.await.unwrap_or_else(|_| Err(Error::panicked())) }
    }
}

impl Shared {
    fn work(&self) {
        let mut folder = self.folder.lock();
        while let Some(job) = self.pop() {
            // Whoever awaits the job hears of a panic through its dropped sender.
            let _ = catch_unwind(AssertUnwindSafe(|| job(Ok(&mut folder))));
        }
    }

    fn pop(&self) -> Option<Job> {
        let mut queue = self.queue.lock();
        let job = queue.jobs.pop_front();
        queue.has_worker = job.is_some();
        job
    }
}
