//! Requests for a program that JavaScript talks to through pipes of its own. `spawn` starts it.

use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::router::Routes;
use crate::error::{Code, Error, Result};
use crate::process::{HostEnd, StreamKind, Streams};
use crate::supervisor::coordinator::Coordinator;
use crate::supervisor::handles::HandleId;
use crate::supervisor::runner::Message;
use crate::task::{Event, Input, Key};

pub fn routes(routes: &mut impl Routes) {
    routes.immediate("openStreams", open_streams);
    routes.immediate("controlChild", control_child);
}

#[derive(Serialize, TS)]
struct OpenedStreams {
    /// The request that starts the program closes this, even if it fails.
    id: HandleId,
    ends: Vec<Option<HostEnd>>,
}

fn open_streams(it: &mut Coordinator, kinds: [StreamKind; 3]) -> Result<OpenedStreams> {
    let opened = Streams::open(kinds);
    let (streams, ends) =
        opened.map_err(|cause| Error::io(Code::SpawnFailed, "Cannot open a pipe", &cause))?;
    Ok(OpenedStreams { id: it.open_handle(streams), ends })
}

#[derive(Deserialize, TS)]
#[serde(deny_unknown_fields)]
struct ControlChild {
    key: Key,
    control: ChildControl,
}

#[derive(Deserialize, TS)]
#[serde(rename_all = "camelCase")]
enum ChildControl {
    Terminate,
    Kill,
    KeepsHostAlive(bool),
    /// JavaScript has read more than this cap.
    OutputLimit(u64),
}

fn control_child(it: &mut Coordinator, ControlChild { key, control }: ControlChild) -> Result<()> {
    match control {
        ChildControl::Terminate => it.step(key, Event::Signalled { is_forced: false }),
        ChildControl::Kill => it.step(key, Event::Signalled { is_forced: true }),
        ChildControl::KeepsHostAlive(keeps) => it.receive(key, Message::KeepsHostAlive(keeps)),
        ChildControl::OutputLimit(cap) => it.step(key, Input::Output { breached_cap: Some(cap) }),
    }
    Ok(())
}
