//! Keeps up with a task that another supervisor runs. That one tells nobody of a change, so its
//! record is read again for as long as a call waits.

use std::time::Duration;

use tokio::sync::watch;
use tokio::task::AbortHandle;

use super::restart::give_up;
use crate::error::Result;
use crate::runtime;
use crate::store::on_disk;
use crate::supervisor::coordinator::{Coordinator, Link};
use crate::supervisor::table::Entry;
use crate::task::{Cleanup, Key};

const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// Runs `job`, and keeps the task and its log up to date meanwhile. `None` if the task has left
/// the store while it could still change, after which its folder may be another task's. For a
/// task of this supervisor's, this is only `job`.
pub async fn while_polling<T>(
    link: Link,
    key: Key,
    job: impl Future<Output = Result<T>>,
) -> Result<Option<T>> {
    let mut job = std::pin::pin!(job);
    loop {
        match refresh(&link, key).await? {
            Found::Gone => return Ok(None),
            Found::Settled => return job.await.map(Some),
            Found::Running(pause) => tokio::select! {
                done = &mut job => return done.map(Some),
                () = pause.over() => {}
            },
        }
    }
}

/// Keeps a task up to date until it is dropped, for a call that waits for the task's end.
pub struct Watch(Option<AbortHandle>);

impl Watch {
    /// If the task's owner dies meanwhile, or removes it, the task ends as lost.
    pub fn start(it: &Coordinator, key: Key) -> Self {
        let can_change = |it: &&Entry| it.is_owned_elsewhere() || it.holder().is_some();
        if it.table().get(key).filter(can_change).is_none() {
            return Self(None);
        }
        let link = it.link();
        let watch = async move {
            while let Found::Running(pause) = refresh(&link, key).await? {
                pause.over().await;
            }
            give_up_if_open(&link, key).await
        };
        Self(it.spawn(watch, |_, _| ()))
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        if let Some(job) = &self.0 {
            job.abort();
        }
    }
}

async fn give_up_if_open(link: &Link, key: Key) -> Result<()> {
    let amended = link.enter(|it| {
        let is_open = |it: &&Entry| !it.is_own() && it.info().cleanup == Cleanup::Pending;
        let mut record = it.table().get(key).filter(is_open)?.record().clone();
        Some(it.storage().store()?.run(move |folder| {
            if let Some(it) = &record.supervision.holder {
                _ = folder.clear_if_dead(it);
            }
            folder.amend([&mut record], give_up);
            // One that has been removed ends only in memory.
            give_up(&mut record);
            Ok(record)
        }))
    });
    let Some(amended) = amended.flatten() else { return Ok(()) };
    let record = on_disk(amended).await?;
    link.enter(|it| it.refresh(key, record, false));
    Ok(())
}

enum Found {
    /// No other supervisor will change it, or this one no longer has it.
    Settled,
    Running(Pause),
    Gone,
}

/// The time until the task's record needs to be read.
enum Pause {
    Interval,
    /// For as long as this supervisor is attached to its holder.
    Attached(watch::Receiver<()>),
}

impl Pause {
    async fn over(self) {
        match self {
            Self::Interval => runtime::sleep(POLL_INTERVAL).await,
            Self::Attached(mut link) => _ = link.changed().await,
        }
    }
}

async fn refresh(link: &Link, key: Key) -> Result<Found> {
    if let Some(attached) = link.enter(|it| Some(it.table().get(key)?.holder()?.watch())).flatten()
    {
        return Ok(Found::Running(Pause::Attached(attached)));
    }
    let reread = link.enter(|it| {
        let entry = it.table().get(key);
        let entry = entry.filter(|it| !it.is_own() && it.info().cleanup != Cleanup::Confirmed)?;
        let known = entry.record().clone();
        Some(it.storage().store()?.run(move |folder| folder.reread(&known)))
    });
    let Some(reread) = reread.flatten() else { return Ok(Found::Settled) };
    let Some((record, owner_is_alive)) = on_disk(reread).await? else { return Ok(Found::Gone) };
    let is_running = owner_is_alive && record.info.cleanup != Cleanup::Confirmed;
    link.enter(|it| it.refresh(key, record, owner_is_alive));
    Ok(if is_running { Found::Running(Pause::Interval) } else { Found::Settled })
}
