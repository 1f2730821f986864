//! Requests that hand each ended background task to its parent, once.

use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::restart::{IfUnsaved, amend};
use super::router::{ByTaskId, Routes};
use crate::error::Result;
use crate::output::{Keep, ReadOptions};
use crate::store::{Record, on_disk};
use crate::supervisor::coordinator::Coordinator;
use crate::supervisor::notice::TaskSnapshot;
use crate::supervisor::table::{Entry, LogReader, Run};
use crate::supervisor::tickets::Reply;
use crate::supervisor::waits::Condition;
use crate::task::{Input, Key, Status};

const TAIL_BYTES: u64 = 4 << 10;

pub fn routes(routes: &mut impl Routes) {
    routes.deferred("takeNotifications", take);
    routes.deferred("suppressNotification", suppress);
    routes.deferred("markDelivered", mark_delivered);
}

#[derive(Deserialize, TS)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[ts(optional_fields)]
struct TakeNotifications {
    parent_id: Option<String>,
}

#[derive(Serialize, TS)]
#[serde(rename_all = "camelCase")]
struct Notification {
    task: TaskSnapshot,
    output_tail: String,
}

/// The tasks are marked on disk before they are returned, so a crash cannot repeat one.
fn take(
    it: &mut Coordinator,
    request: TakeNotifications,
    reply: Reply<Vec<Notification>>,
) -> Result<()> {
    let is_due = |entry: &&Entry| {
        let is_wanted = request.parent_id.is_none() || entry.info().parent_id == request.parent_id;
        is_wanted && entry.record().has_notification()
    };
    // The readers keep retention away, which would take a marked task first.
    let logs: Vec<(Key, LogReader)> =
        it.table().all().filter(is_due).map(|entry| (entry.key(), entry.reader())).collect();
    let (shared, own): (Vec<Key>, Vec<Key>) =
        logs.iter().map(|&(key, _)| key).partition(|&key| is_shared(it, key));
    own.iter().for_each(|&key| it.step(key, Input::Edit(Record::mark_notified)));
    amend(it, reply, shared, Record::mark_notified, IfUnsaved::Undo, move |it, reply, shared| {
        let taken = shared.into_iter().chain(own);
        it.wait_until(reply, taken, Condition::Published, |it, reply, mut waited| {
            let with_task = |(key, log)| Some((waited.reached.remove(&key)?, log));
            let taken: Vec<_> = logs.into_iter().filter_map(with_task).collect();
            if taken.is_empty() {
                return it.resolve(reply, Vec::new());
            }
            it.start_job(reply, with_tails(taken), Coordinator::resolve);
        });
    });
    Ok(())
}

async fn with_tails(mut taken: Vec<(TaskSnapshot, LogReader)>) -> Result<Vec<Notification>> {
    taken.sort_by_key(|(task, _)| task.info.ended_at.unwrap_or_default().duration());
    let mut notifications: Vec<_> = taken
        .iter()
        .map(|(task, _)| Notification { task: task.clone(), output_tail: String::new() })
        .collect();
    let read_tails = async {
        for (notification, (_, log)) in notifications.iter_mut().zip(&taken) {
            let tail =
                ReadOptions { max_bytes: TAIL_BYTES, keep: Keep::Tail, ..Default::default() };
            notification.output_tail =
                log.read(tail).await.map(|page| page.text).unwrap_or_default();
            // Small logs are read without waiting, and every timer shares this thread.
            tokio::task::yield_now().await;
        }
        Ok(())
    };
    // They have been marked, so they are handed over even if their logs cannot be read.
    let _ = on_disk(read_tails).await;
    Ok(notifications)
}

fn suppress(it: &mut Coordinator, request: ByTaskId, reply: Reply<()>) -> Result<()> {
    match it.table().find(&request.task_id).map(|entry| (entry.key(), entry.is_own())) {
        Some((key, true)) => {
            it.step(key, Input::Edit(Record::suppress_notification));
            it.wait_until(reply, [key], Condition::Published, |it, reply, _| it.resolve(reply, ()));
        }
        loaded => {
            let keys = loaded.map(|(key, _)| key).into_iter().collect();
            amend(
                it,
                reply,
                keys,
                Record::suppress_notification,
                IfUnsaved::Keep,
                |it, reply, _| it.resolve(reply, ()),
            );
        }
    }
    Ok(())
}

#[derive(Deserialize, TS)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Delivered {
    task_id: String,
    status: Status,
}

/// The caller has told the model of these ends. One that has since changed is still news.
fn mark_delivered(it: &mut Coordinator, tasks: Vec<Delivered>, reply: Reply<()>) -> Result<()> {
    let as_delivered = |task: &Delivered| {
        let entry = it.table().find(&task.task_id)?;
        (entry.info().status == task.status && entry.record().has_notification())
            .then(|| entry.key())
    };
    let (shared, own): (Vec<Key>, Vec<Key>) =
        tasks.iter().filter_map(as_delivered).partition(|&key| is_shared(it, key));
    own.into_iter().for_each(|key| it.step(key, Input::Edit(Record::mark_notified)));
    amend(it, reply, shared, Record::mark_notified, IfUnsaved::Keep, |it, reply, _| {
        it.resolve(reply, ())
    });
    Ok(())
}

/// Whether another supervisor may hand the task over. After `close`, that goes for own ones too.
fn is_shared(it: &Coordinator, key: Key) -> bool {
    let is_final =
        |run: &Run| run.saves.as_ref().is_some_and(|saves| saves.is_stored_as_finished());
    it.table().run(key).is_none_or(|run| it.is_closed() && is_final(run))
}
