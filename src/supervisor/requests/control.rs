//! Requests that act on a running task, short of stopping it.

use serde::Deserialize;
use ts_rs::TS;

use super::router::{ByTaskId, Routes, WithBytes};
use crate::error::{Code, Error, Result};
use crate::output::{ScreenFormat, TerminalSize};
use crate::process::{Handle, Signal};
use crate::supervisor::coordinator::Coordinator;
use crate::supervisor::notice::{Payload, TaskSnapshot};
use crate::supervisor::runner::{Message, Runner};
use crate::supervisor::table::Entry;
use crate::supervisor::tickets::Reply;
use crate::task::{Event, Settlement};

pub fn routes(routes: &mut impl Routes) {
    routes.immediate("detach", detach);
    routes.deferred("write", write);
    routes.immediate("endInput", end_input);
    routes.immediate("sendSignal", send_signal);
    routes.immediate("resize", resize);
    routes.deferred("screen", screen);
    routes.immediate("touch", touch);
    routes.immediate("beginTool", begin_tool);
    routes.immediate("endTool", end_tool);
    routes.immediate("observeTerminal", observe_terminal);
}

fn detach(it: &mut Coordinator, ByTaskId { task_id }: ByTaskId) -> Result<Option<TaskSnapshot>> {
    step(it, &task_id, Event::Detach)?;
    Ok(it.table().find(&task_id).map(Entry::snapshot))
}

fn write(
    it: &mut Coordinator,
    WithBytes(ByTaskId { task_id }, bytes): WithBytes<ByTaskId>,
    reply: Reply<()>,
) -> Result<()> {
    let (runner, tree) = running(it, &task_id)?;
    if !runner.takes_input() {
        let why = format!("The task {task_id:?} takes no input: start it with stdin: 'pipe'");
        return Err(Error::invalid(why));
    }
    let written = tree.write(bytes.unwrap_or_default());
    if let Some(key) = it.table().key(&task_id) {
        it.receive(key, Message::Written);
    }
    it.start_job(reply, written, Coordinator::resolve);
    Ok(())
}

/// It is no error if the command has gone, since its input has then ended already.
fn end_input(it: &mut Coordinator, ByTaskId { task_id }: ByTaskId) -> Result<()> {
    if let Some(tree) = it.table().find(&task_id).and_then(Entry::tree) {
        tree.end_input();
    }
    Ok(())
}

#[derive(Deserialize, TS)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct SendSignal {
    task_id: String,
    signal: String,
}

fn send_signal(
    it: &mut Coordinator,
    SendSignal { task_id, signal: name }: SendSignal,
) -> Result<()> {
    let signal = Signal::parse(&name)?;
    let (runner, tree) = running(it, &task_id)?;
    if signal.needs_terminal() && !runner.has_terminal() {
        return Err(Error::invalid(format!(
            "On this system {name} needs a terminal, and the task {task_id:?} has none"
        )));
    }
    tree.signal(signal);
    Ok(())
}

#[derive(Deserialize, TS)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Resize {
    task_id: String,
    size: TerminalSize,
}

/// A window can be resized at any time, so it is no error if the command has gone.
fn resize(it: &mut Coordinator, Resize { task_id, size }: Resize) -> Result<()> {
    let Some(entry) = it.table().find(&task_id) else { return Ok(()) };
    let Some(run) = entry.run() else { return Ok(()) };
    if !run.runner.has_terminal() {
        return Err(no_terminal(&task_id));
    }
    if let Some(tree) = entry.tree() {
        entry.log().resize(size);
        tree.resize(size);
    }
    Ok(())
}

#[derive(Deserialize, TS)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[ts(optional_fields)]
struct Screen {
    task_id: String,
    format: Option<ScreenFormat>,
}

fn screen(it: &mut Coordinator, request: Screen, reply: Reply<()>) -> Result<()> {
    let Screen { task_id, format } = request;
    let Some(log) = it.table().find(&task_id).map(Entry::reader) else {
        it.resolve(reply, ());
        return Ok(());
    };
    let screen = async move {
        log.screen(format.unwrap_or_default()).await?.ok_or_else(|| no_terminal(&task_id))
    };
    it.start_job(reply, screen, |it, reply, screen| {
        it.resolve_with(reply, (), Some(Payload::Text(screen.text)));
    });
    Ok(())
}

fn touch(it: &mut Coordinator, request: ByTaskId) -> Result<()> {
    step(it, &request.task_id, Event::Activity)
}

#[derive(Deserialize, TS)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct ToolCall {
    task_id: String,
    call_id: String,
}

fn begin_tool(it: &mut Coordinator, request: ToolCall) -> Result<()> {
    step(it, &request.task_id, Event::BeginTool(request.call_id))
}

fn end_tool(it: &mut Coordinator, request: ToolCall) -> Result<()> {
    step(it, &request.task_id, Event::EndTool(request.call_id))
}

#[derive(Deserialize, TS)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct ObserveTerminal {
    task_id: String,
    settlement: Settlement,
}

fn observe_terminal(it: &mut Coordinator, request: ObserveTerminal) -> Result<()> {
    step(it, &request.task_id, Event::Observed(request.settlement))
}

/// Steps the task that has this id now, if any has.
fn step(it: &mut Coordinator, task_id: &str, event: Event) -> Result<()> {
    if let Some(key) = it.table().key(task_id) {
        it.step(key, event);
    }
    Ok(())
}

fn running<'a>(it: &'a Coordinator, task_id: &str) -> Result<(&'a dyn Runner, &'a Handle)> {
    let runner = it.table().find(task_id).and_then(Entry::run).map(|run| &*run.runner);
    runner.and_then(|runner| Some((runner, runner.tree()?))).ok_or_else(|| {
        let why =
            format!("The task {task_id:?} has no running process that this supervisor started");
        Error::new(Code::NotRunning, why)
    })
}

fn no_terminal(task_id: &str) -> Error {
    Error::invalid(format!("The task {task_id:?} has no terminal: start it with the option pty"))
}
