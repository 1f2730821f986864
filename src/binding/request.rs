//! Every request that JavaScript can make. js/core/protocol.ts is the other side.

use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};

use crate::error::{Code, Error, Result};
use crate::output::{ReadOptions, Stream, TerminalSize};
use crate::supervisor::{Adoption, Closing, Hosting, Registry, Spawning, Ticket};
use crate::task::{Event, Key, Settlement, Token};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Request {
    SetHostEnv(Vec<(String, String)>),
    Spawn { ticket: Ticket, spawning: Box<Spawning> },
    Adopt { ticket: Ticket, adoption: Box<Adoption> },
    Register(Box<Hosting>),

    GetTask { task_id: String },
    List { active_only: bool, limit: Option<u64> },
    Processes { ticket: Ticket, task_id: String },
    Activity { task_id: String },
    IsToolAllowed { task_id: String, tool: String },

    Wait { ticket: Ticket, task_id: String },
    WaitAny { ticket: Ticket, task_ids: Vec<String> },
    WaitForRelease { ticket: Ticket, task_id: String },
    Follow { ticket: Ticket, task_id: String, cursor: Option<u64> },
    MoreLines { ticket: Ticket },
    Expire { ticket: Ticket },
    Cancel { ticket: Ticket },

    Listen { listens: bool },
    Read { ticket: Ticket, task_id: String, options: ReadOptions },
    ReadBytes { ticket: Ticket, task_id: String, options: ReadOptions },
    ReadOutput { ticket: Ticket, task_id: String, tail: Option<u64> },
    OutputSnapshot { ticket: Ticket, task_id: String, max_preview_bytes: u64 },
    PersistOutput { task_id: String },
    Screen { ticket: Ticket, task_id: String },

    Detach { task_id: String },
    Write { ticket: Ticket, task_id: String },
    EndInput { task_id: String },
    Resize { task_id: String, size: TerminalSize },
    SendSignal { task_id: String, signal: String },

    Abort { key: Key },
    Stop { ticket: Ticket, task_id: String, reason: Option<String> },
    StopAll { ticket: Ticket, reason: Option<String> },
    StopChildren { ticket: Ticket, parent_id: String, closing: Closing },
    Close { ticket: Ticket, closing: Closing },
    Remove { ticket: Ticket, task_id: String },

    Touch { task_id: String },
    BeginTool { task_id: String, call_id: String },
    EndTool { task_id: String, call_id: String },
    ObserveTerminal { task_id: String, settlement: Settlement },

    TakeNotifications { ticket: Ticket, parent_id: Option<String> },
    SuppressNotification { ticket: Ticket, task_id: String },
    Load { ticket: Ticket, replace: Option<bool> },
    Reconcile { ticket: Ticket },

    // From tasks that JavaScript runs.
    Append { key: Key, stream: Stream },
    Room { ticket: Ticket, key: Key },
    Settle { ticket: Ticket, key: Key, settlement: Settlement },
    Returned { key: Key },
    Lost { key: Key, reason: String },
    Forced { key: Key },
    TimerFired { key: Key, token: Token },
    Described { key: Key, info: Option<String> },
}

impl Request {
    /// Returns the immediate answer, which is `null` for a request with a ticket.
    pub fn carry_out(self, it: &mut Registry, bytes: Option<Vec<u8>>) -> Result<Box<RawValue>> {
        match self {
            Self::SetHostEnv(variables) => it.set_host_env(variables),
            Self::Spawn { ticket, spawning } => return json(it.spawn(ticket, *spawning, bytes)?),
            Self::Adopt { ticket, adoption } => return json(it.adopt(ticket, *adoption)?),
            Self::Register(hosting) => return json(it.register(*hosting)?),

            Self::GetTask { task_id } => return json(it.task(&task_id)),
            Self::List { active_only, limit } => return json(it.list(active_only, limit)),
            Self::Processes { ticket, task_id } => it.processes(ticket, &task_id),
            Self::Activity { task_id } => return json(it.activity(&task_id)),
            Self::IsToolAllowed { task_id, tool } => {
                return json(it.is_tool_allowed(&task_id, &tool));
            }

            Self::Wait { ticket, task_id } => it.wait(ticket, &task_id),
            Self::WaitAny { ticket, task_ids } => it.wait_any(ticket, &task_ids),
            Self::WaitForRelease { ticket, task_id } => it.wait_for_release(ticket, &task_id),
            Self::Follow { ticket, task_id, cursor } => {
                it.follow(ticket, &task_id, cursor.unwrap_or(0))
            }
            Self::MoreLines { ticket } => it.more_lines(ticket),
            Self::Expire { ticket } => it.expire(ticket),
            Self::Cancel { ticket } => it.cancel(ticket),

            Self::Listen { listens } => it.listen(listens),
            Self::Read { ticket, task_id, options } => it.read(ticket, &task_id, options),
            Self::ReadBytes { ticket, task_id, options } => {
                it.read_bytes(ticket, &task_id, options)
            }
            Self::ReadOutput { ticket, task_id, tail } => it.read_output(ticket, &task_id, tail),
            Self::OutputSnapshot { ticket, task_id, max_preview_bytes } => {
                it.output_snapshot(ticket, &task_id, max_preview_bytes);
            }
            Self::PersistOutput { task_id } => it.persist_output(&task_id),
            Self::Screen { ticket, task_id } => it.screen(ticket, &task_id)?,

            Self::Detach { task_id } => return json(it.detach(&task_id)),
            Self::Write { ticket, task_id } => {
                it.write(ticket, &task_id, bytes.unwrap_or_default())?
            }
            Self::EndInput { task_id } => it.end_input(&task_id),
            Self::Resize { task_id, size } => it.resize(&task_id, size)?,
            Self::SendSignal { task_id, signal } => it.send_signal(&task_id, &signal)?,

            Self::Abort { key } => it.step(key, Event::Abort),
            Self::Stop { ticket, task_id, reason } => it.stop(ticket, &task_id, reason.as_deref()),
            Self::StopAll { ticket, reason } => it.stop_all(ticket, reason.as_deref()),
            Self::StopChildren { ticket, parent_id, closing } => {
                it.stop_children(ticket, parent_id, &closing)
            }
            Self::Close { ticket, closing } => it.close(ticket, &closing),
            Self::Remove { ticket, task_id } => it.remove(ticket, &task_id),

            Self::Touch { task_id } => it.step_named(&task_id, Event::Activity),
            Self::BeginTool { task_id, call_id } => {
                it.step_named(&task_id, Event::BeginTool(call_id))
            }
            Self::EndTool { task_id, call_id } => it.step_named(&task_id, Event::EndTool(call_id)),
            Self::ObserveTerminal { task_id, settlement } => {
                it.step_named(&task_id, Event::Observed(settlement));
            }

            Self::TakeNotifications { ticket, parent_id } => {
                it.take_notifications(ticket, parent_id.as_deref())
            }
            Self::SuppressNotification { ticket, task_id } => {
                it.suppress_notification(ticket, &task_id)
            }
            Self::Load { ticket, replace } => it.load(ticket, replace.unwrap_or(true))?,
            Self::Reconcile { ticket } => it.reconcile(ticket),

            Self::Append { key, stream } => {
                return json(it.append(key, stream, &bytes.unwrap_or_default()));
            }
            Self::Room { ticket, key } => it.room(ticket, key),
            Self::Settle { ticket, key, settlement } => it.settle(ticket, key, settlement),
            Self::Returned { key } => it.step(key, Event::Returned),
            Self::Lost { key, reason } => it.step(key, Event::Lost(reason)),
            Self::Forced { key } => it.step(key, Event::Forced),
            Self::TimerFired { key, token } => it.step(key, Event::TimerFired(token)),
            Self::Described { key, info } => it.described(key, info.as_deref()),
        }
        json(())
    }
}

fn json(value: impl Serialize) -> Result<Box<RawValue>> {
    to_raw_value(&value).map_err(|cause| Error::new(Code::Internal, cause.to_string()))
}
