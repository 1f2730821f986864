//! Requests that tell how a command's terminal is to be shown and typed on.

use std::time::Duration;

use serde::Serialize;
use ts_rs::TS;

use super::router::{ByTaskId, Routes};
use crate::error::Result;
use crate::output::{ScreenFormat, ScreenUse};
use crate::process::{Query, Sample};
use crate::runtime;
use crate::supervisor::coordinator::Coordinator;
use crate::supervisor::table::Entry;
use crate::supervisor::tickets::Reply;

/// The kernel takes a moment to pass typed bytes on, and a program a moment to read them.
const INPUT_INTERVAL: Duration = Duration::from_millis(4);
const INPUT_LOOKS: usize = 250;

pub fn routes(routes: &mut impl Routes) {
    routes.deferred("terminal", terminal);
    routes.deferred("inputTaken", input_taken);
}

#[derive(Serialize, TS)]
#[serde(rename_all = "camelCase")]
struct Terminal {
    screen: String,
    /// The screen shows the output up to here.
    cursor: u64,
    #[serde(flatten)]
    usage: ScreenUse,
    /// The program takes each key as it comes, and not whole lines.
    reads_keys: bool,
}

/// `None` for a task with no terminal.
fn terminal(it: &mut Coordinator, request: ByTaskId, reply: Reply<Option<Terminal>>) -> Result<()> {
    let entry = it.table().find(&request.task_id);
    let (log, sample) = (entry.map(Entry::reader), sample_input(entry));
    let terminal = async move {
        let Some(log) = log else { return Ok(None) };
        let reads_keys = sample().await.is_some_and(|sample| sample.reads_keys);
        let rendered = log.screen(ScreenFormat::Text).await?;
        Ok(rendered.map(|it| Terminal {
            screen: it.text,
            cursor: it.cursor,
            usage: it.usage,
            reads_keys,
        }))
    };
    it.start_job(reply, terminal, Coordinator::resolve);
    Ok(())
}

/// Resolves when the program has read all that was typed, or to false if it does not for a second.
fn input_taken(it: &mut Coordinator, request: ByTaskId, reply: Reply<bool>) -> Result<()> {
    let sample = sample_input(it.table().find(&request.task_id));
    let taken = async move {
        for _ in 0..INPUT_LOOKS {
            runtime::sleep(INPUT_INTERVAL).await;
            if sample().await.is_none_or(|sample| !sample.has_unread_input) {
                return Ok(true);
            }
        }
        Ok(false)
    };
    it.start_job(reply, taken, Coordinator::resolve);
    Ok(())
}

type Sampling = std::pin::Pin<Box<dyn Future<Output = Option<Sample>> + Send>>;

fn sample_input(entry: Option<&Entry>) -> impl Fn() -> Sampling + Send + Sync + use<> {
    let source = entry.and_then(Entry::tree).map(|tree| tree.sample_source());
    move || {
        let source = source.clone();
        Box::pin(async move { source?.sample(Query { input: true, ..Query::CHEAPEST }).await })
    }
}
