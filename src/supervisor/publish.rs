//! News of a task goes to the disk first, and only then to listeners and waiters. So whatever a
//! caller has been told survives the host's death.

use std::mem;
use std::path::PathBuf;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::entry::{Berth, Entry, Origin, Stage, View};
use super::outbox::Item;
use super::{Link, Notice, Registry};
use crate::error::{Code, Error, Result};
use crate::runtime;
use crate::store::{Folder, Record};
use crate::task::{Cleanup, Details, Event, Key};

/// How long news waits for a disk that does not answer.
const PATIENCE: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum News {
    Start,
    Output,
    Detach,
    End,
    Cleanup,
}

#[derive(Default)]
pub(super) struct Publication {
    /// Each with the task as it was then. Output needs none.
    held: Vec<(News, Option<View>)>,
    /// The task has changed since the last save began.
    is_stale: bool,
    is_saving: bool,
    has_warned: bool,
}

impl Publication {
    pub fn is_idle(&self) -> bool {
        !self.is_stale && !self.is_saving
    }
}

impl Registry {
    /// JavaScript's answer to `Describe`: the task's whole `TaskInfo`, if it could give one.
    pub fn described(&mut self, key: Key, info: Option<&str>) {
        if let (Some(entry), Some(Ok(details))) =
            (self.entries.get_mut(&key), info.map(Details::of))
        {
            entry.record.info.details = details;
        }
        self.save(key);
    }

    pub fn persist_output(&mut self, task_id: &str) {
        let Some(key) = self.key(task_id) else { return };
        self.persist(key);
        self.publish(key);
    }

    /// Queues news, for the next `publish`.
    pub(super) fn announce(&mut self, key: Key, news: News) {
        if matches!(news, News::End | News::Cleanup) {
            self.announce(key, News::Output);
        }
        let Some(Entry { record, origin: Origin::Own(run), .. }) = self.entries.get_mut(&key)
        else {
            return;
        };
        if run.stage == Stage::Refused {
            return;
        }
        if news != News::Output {
            run.publication.is_stale = true;
            run.publication.held.push((news, Some(View { key, info: record.info.clone() })));
        } else if (self.listens || run.listens) && !mem::replace(&mut run.batch.is_announced, true)
        {
            run.publication.held.push((news, None));
        }
    }

    /// Gives the task a record and a log file, if there is a store. One that may yet be refused
    /// gets them when it has started.
    pub(super) fn persist(&mut self, key: Key) {
        if self.give_berth(key).is_some() && !self.entries[&key].is_starting() {
            self.entries[&key].log.persist();
        }
    }

    pub(super) fn mark_stale(&mut self, key: Key) {
        if let Some(run) = self.run_mut(key) {
            run.publication.is_stale = true;
        }
    }

    /// Takes the next step towards telling everyone, whichever that is.
    pub(super) fn publish(&mut self, key: Key) {
        let Some(Entry { record, log, origin: Origin::Own(run), .. }) = self.entries.get_mut(&key)
        else {
            return;
        };
        if !run.is_native() && record.info.cleanup != Cleanup::Pending {
            log.seal();
        }
        let holds_host = run.is_native() && !record.info.has_ended();
        if holds_host || !run.publication.is_idle() {
            self.busy.insert(key);
        } else if self.busy.remove(&key) && self.busy.is_empty() {
            // Only JavaScript's thread can let the host go, and there may be no news to wake it.
            self.outbox.wake();
        }
        if run.publication.is_saving {
            return;
        }
        if !mem::take(&mut run.publication.is_stale) {
            return self.tell(key);
        }
        run.publication.is_saving = true;
        if run.is_native() || run.stage == Stage::Released {
            self.save(key);
        } else {
            self.outbox.order(Notice::Describe { task: View { key, info: record.info.clone() } });
        }
    }

    /// One warning for each task: a full disk fails every write, and once says it all.
    pub(super) fn warn_of_disk(&mut self, key: Key, error: Error) {
        let Some(entry) = self.entries.get_mut(&key) else { return };
        let task_id = entry.info().task_id.clone();
        if entry.run_mut().is_some_and(|run| !mem::replace(&mut run.publication.has_warned, true)) {
            self.warn(error, Some(task_id));
        }
    }

    fn give_berth(&mut self, key: Key) -> Option<Arc<Berth>> {
        self.store.as_ref()?;
        let entry = self.entries.get_mut(&key)?;
        let (is_starting, run) = (entry.is_starting(), entry.run_mut()?);
        run.publication.is_stale |= run.berth.is_none() && !is_starting;
        Some(run.berth.get_or_insert_default().clone())
    }

    fn save(&mut self, key: Key) {
        let Some(entry) = self.entries.get(&key) else { return };
        let (link, log) = (self.link.clone(), entry.log.clone());
        // A log that is just passing 1 MiB asks for its berth a moment later, from another thread.
        let is_bound_for_disk = self.store.is_some() && log.footprint().disk_bytes > 0;
        if !is_bound_for_disk && entry.run().is_none_or(|run| run.berth.is_none()) {
            return self.saved(key, Ok(()));
        }
        self.started_runtime().spawn(async move {
            let mut write = pin!(async {
                let flushed = log.flush().await;
                match link.with(|registry| registry.write_record(key, flushed)).flatten() {
                    Some(written) => written.await,
                    None => Ok(()),
                }
            });
            tokio::select! {
                written = &mut write => link.with_task(key, |it| it.saved(key, written)),
                () = runtime::sleep(PATIENCE) => {
                    let slow = Error::new(Code::StoreFailed, "The disk is too slow to wait for");
                    link.with_task(key, |it| it.saved(key, Err(slow)));
                    let _ = write.await;
                }
            }
        });
    }

    /// Queues the record as it is now, so that a later write can never hold an earlier state.
    fn write_record(
        &mut self,
        key: Key,
        flushed: u64,
    ) -> Option<impl Future<Output = Result<()>> + use<>> {
        let entry = self.entries.get_mut(&key)?;
        entry.record.supervision.output_bytes = entry.info().has_ended().then_some(flushed);
        let (berth, record) = (entry.run()?.berth.clone()?, entry.record.clone());
        let write = move |folder: &mut Folder| berth.write(folder, &record);
        let written = self.store.as_ref()?.run(self.started_runtime(), write);
        self.prune_unloaded();
        Some(written)
    }

    fn saved(&mut self, key: Key, written: Result<()>) {
        if let Err(error) = written {
            self.warn_of_disk(key, error);
        }
        if let Some(run) = self.run_mut(key) {
            run.publication.is_saving = false;
            self.publish(key);
        }
    }

    /// Sends the news that was held, whether or not it has been saved.
    pub(super) fn tell(&mut self, key: Key) {
        let Some(Entry { record, log, origin: Origin::Own(run), .. }) = self.entries.get_mut(&key)
        else {
            return;
        };
        let mut cleanup_is_news = false;
        for (news, task) in mem::take(&mut run.publication.held) {
            let Some(mut task) = task else {
                let (task_id, log) = (record.info.task_id.clone(), log.clone());
                self.outbox.push(Item::LiveOutput { key, task_id, log });
                continue;
            };
            if matches!(news, News::End | News::Cleanup) {
                // JavaScript has described the task since.
                task.info.details = record.info.details.clone();
                cleanup_is_news |= task.info.cleanup != Cleanup::Pending;
            }
            self.outbox.notify(match news {
                News::Start => Notice::Start { task },
                News::Detach => Notice::Detach { task },
                News::End => Notice::End { task },
                News::Cleanup | News::Output => Notice::Cleanup { task },
            });
        }

        let confirmed = record.info.cleanup == Cleanup::Confirmed;
        let adopter = run.adopted.as_ref().filter(|_| cleanup_is_news).map(|it| it.parent);
        let is_over = record.info.cleanup != Cleanup::Pending && run.tree.is_none();
        let releases = is_over && run.stage == Stage::Started;
        if releases {
            run.stage = Stage::Released;
            self.live.remove(&key);
        }
        if let Some(parent) = adopter {
            self.unheard_shells.extend(confirmed.then_some(key));
            self.step(parent, Event::AdoptedOver { shell: key, confirmed });
        }
        self.wake_waiters(key);
        if releases {
            self.outbox.notify(Notice::Release { key });
        }
    }
}

impl Berth {
    fn write(&self, folder: &mut Folder, record: &Record) -> Result<()> {
        if self.vacated.load(Relaxed) {
            return Ok(());
        }
        match (self.claimed.load(Relaxed), self.settled.load(Relaxed)) {
            (false, _) => folder.claim(record),
            (true, false) => folder.save(record),
            (true, true) => folder.revise(record),
        }?;
        self.claimed.store(true, Relaxed);
        self.settled.store(record.info.cleanup != Cleanup::Pending, Relaxed);
        Ok(())
    }
}

impl Link {
    /// The folder for a log that needs a file. Blocks.
    pub(super) fn place_log(&self, key: Key) -> Result<Option<PathBuf>> {
        let placed = self.with(|registry| {
            let berth = registry.give_berth(key)?;
            registry.publish(key);
            Some((registry.store.clone()?, berth, registry.entries.get(&key)?.record.clone()))
        });
        let Some((store, berth, record)) = placed.flatten() else { return Ok(None) };
        store.after_queued(|folder| {
            if !berth.claimed.load(Relaxed) {
                berth.write(folder, &record)?;
            }
            let is_wanted = !berth.vacated.load(Relaxed);
            is_wanted.then(|| folder.create_log_dir(&record.info.task_id)).transpose()
        })
    }
}
