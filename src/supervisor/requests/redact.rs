//! Requests about secrets. JavaScript has text redacted here that never passes through Rust otherwise.

use serde::Deserialize;
use ts_rs::TS;

use super::router::Routes;
use crate::error::Result;
use crate::output::Redact;
use crate::output::{Secrets, Stream};
use crate::supervisor::coordinator::Coordinator;
use crate::supervisor::host::HostChange;
use crate::task::Key;

pub fn routes(routes: &mut impl Routes) {
    routes.immediate("setSecrets", set_secrets);
    routes.immediate("redactText", redact_text);
    routes.immediate("redactInfo", redact_info);
    routes.immediate("redactForwarded", redact_forwarded);
}

/// The supervisor's option `redact`, which comes before any task.
fn set_secrets(it: &mut Coordinator, values: Vec<String>) -> Result<()> {
    it.change_host(HostChange::Secrets(Secrets::new(&values)?));
    Ok(())
}

#[derive(Deserialize, TS)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[ts(optional_fields)]
struct RedactText {
    task_id: String,
    /// To add to the task's, or to the supervisor's if there is no such task.
    secrets: Option<Vec<String>>,
    text: String,
}

fn redact_text(
    it: &mut Coordinator,
    RedactText { task_id, secrets, text }: RedactText,
) -> Result<String> {
    Ok(text.redacted(&it.secrets_with(Some(&task_id), &secrets.unwrap_or_default())?))
}

#[derive(Deserialize, TS)]
#[serde(deny_unknown_fields)]
struct RedactInfo {
    key: Key,
    /// The JSON of what the task's `toInfo` returned.
    info: String,
}

/// `None` if the task has gone, and its secrets with it.
fn redact_info(
    it: &mut Coordinator,
    RedactInfo { key, info }: RedactInfo,
) -> Result<Option<String>> {
    Ok(it.table().run(key).map(|run| run.secrets.redact_json(&info).into()))
}

#[derive(Deserialize, TS)]
#[serde(deny_unknown_fields)]
#[ts(optional_fields)]
struct RedactForwarded {
    key: Key,
    stream: Stream,
    /// Absent at the end of the stream.
    text: Option<String>,
}

/// What a `ProcessTask` may pass to its own `onOutput`.
fn redact_forwarded(it: &mut Coordinator, request: RedactForwarded) -> Result<String> {
    Ok(it.forward(request.key, request.stream, request.text.as_deref()))
}
