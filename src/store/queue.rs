//! Runs the operations on a folder one at a time, in the order in which they were asked for.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::sync::oneshot;

use super::Folder;
use crate::error::{Code, Error, Result};

type Job = Box<dyn FnOnce(&mut Folder) + Send>;

#[derive(Clone)]
pub struct Store(Arc<Shared>);

struct Shared {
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
        let folder = Mutex::new(Folder::new(state_dir, owner));
        Self(Arc::new(Shared { folder, queue: Mutex::default() }))
    }

    /// Queues `job` now. It runs whether or not the result is awaited.
    pub fn run<T, F>(&self, runtime: &Handle, job: F) -> impl Future<Output = Result<T>> + use<T, F>
    where
        T: Send + 'static,
        F: FnOnce(&mut Folder) -> Result<T> + Send + 'static,
    {
        let (done, result) = oneshot::channel();
        let mut queue = self.0.queue.lock();
        queue.jobs.push_back(Box::new(move |folder| drop(done.send(job(folder)))));
        let needs_worker = !std::mem::replace(&mut queue.has_worker, true);
        drop(queue);
        if needs_worker {
            let store = self.clone();
            runtime.spawn_blocking(move || store.after_queued(|_| ()));
        }
        async { result.await.unwrap_or(Err(Error::new(Code::Internal, "The store panicked"))) }
    }

    /// For a thread that may block. It works through the queue itself, since the thread that
    /// would otherwise do so may be waiting for this one to be free.
    pub fn after_queued<T>(&self, job: impl FnOnce(&mut Folder) -> T) -> T {
        let mut folder = self.0.folder.lock();
        while let Some(queued) = self.next_job() {
            // Whoever awaits the job hears of a panic through its dropped sender.
            let _ = catch_unwind(AssertUnwindSafe(|| queued(&mut folder)));
        }
        job(&mut folder)
    }

    fn next_job(&self) -> Option<Job> {
        let mut queue = self.0.queue.lock();
        let job = queue.jobs.pop_front();
        queue.has_worker = job.is_some();
        job
    }
}
