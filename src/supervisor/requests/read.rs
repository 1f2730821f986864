//! Requests that read a task's output, which comes as the payload. An unknown id gives `null`.

use std::mem;

use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::router::{ByTaskId, Routes};
use crate::error::Result;
use crate::output::{BytesPage, Page, ReadOptions};
use crate::store::log::OutputSnapshot;
use crate::store::on_disk;
use crate::supervisor::coordinator::Coordinator;
use crate::supervisor::notice::Payload;
use crate::supervisor::table::{Entry, LogReader};
use crate::supervisor::tickets::Reply;
use crate::task::Input;

pub fn routes(routes: &mut impl Routes) {
    routes.deferred("read", read);
    routes.deferred("readBytes", read_bytes);
    routes.deferred("readOutput", read_output);
    routes.deferred("outputSnapshot", output_snapshot);
    routes.immediate("persistOutput", persist_output);
}

#[derive(Deserialize, TS)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Read {
    task_id: String,
    options: ReadOptions,
}

fn read(it: &mut Coordinator, request: Read, reply: Reply<Option<Page>>) -> Result<()> {
    with_log(it, &request.task_id, reply, async move |log| {
        let mut page = log.read(request.options).await?;
        Ok((Payload::Text(mem::take(&mut page.text)), page))
    })
}

fn read_bytes(it: &mut Coordinator, request: Read, reply: Reply<Option<BytesPage>>) -> Result<()> {
    with_log(it, &request.task_id, reply, async move |log| {
        let mut page = log.read_bytes(request.options).await?;
        Ok((Payload::Bytes(mem::take(&mut page.bytes)), page))
    })
}

#[derive(Deserialize, TS)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[ts(optional_fields)]
struct ReadOutput {
    task_id: String,
    tail: Option<u64>,
}

fn read_output(it: &mut Coordinator, request: ReadOutput, reply: Reply<Option<()>>) -> Result<()> {
    with_log(it, &request.task_id, reply, async move |log| {
        Ok((Payload::Text(log.read_all(request.tail).await?), ()))
    })
}

#[derive(Deserialize, TS)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct GetOutputSnapshot {
    task_id: String,
    max_preview_bytes: u64,
}

fn output_snapshot(
    it: &mut Coordinator,
    request: GetOutputSnapshot,
    reply: Reply<Option<OutputSnapshot>>,
) -> Result<()> {
    with_log(it, &request.task_id, reply, async move |log| {
        let mut snapshot = log.snapshot(request.max_preview_bytes).await?;
        Ok((Payload::Text(mem::take(&mut snapshot.preview)), snapshot))
    })
}

fn persist_output(it: &mut Coordinator, request: ByTaskId) -> Result<()> {
    if let Some(key) = it.table().key(&request.task_id) {
        it.step(key, Input::Store);
    }
    Ok(())
}

fn with_log<T, Read>(
    it: &mut Coordinator,
    task_id: &str,
    reply: Reply<Option<T>>,
    read: impl FnOnce(LogReader) -> Read,
) -> Result<()>
where
    T: Serialize + Send + 'static,
    Read: Future<Output = Result<(Payload, T)>> + Send + 'static,
{
    match it.table().find(task_id).map(Entry::reader) {
        None => it.resolve(reply, None),
        Some(log) => it.start_job(reply, on_disk(read(log)), |it, reply, (payload, value)| {
            it.resolve_with(reply, Some(value), Some(payload));
        }),
    }
    Ok(())
}
