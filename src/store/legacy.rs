//! Kimi Code's older records, in snake_case.

use serde::Deserialize;
use serde::de::IntoDeserializer;

use crate::task::{Cleanup, Info, Millis, Status};

#[derive(Deserialize)]
struct Legacy {
    task_id: String,
    command: Option<String>,
    description: Option<String>,
    pid: Option<i64>,
    started_at: Millis,
    ended_at: Option<Millis>,
    exit_code: Option<i64>,
    status: String,
    timed_out: Option<bool>,
    stop_reason: Option<String>,
    timeout_ms: Option<Millis>,
    agent_id: Option<String>,
    subagent_type: Option<String>,
}

pub fn parse(text: &str) -> serde_json::Result<Info> {
    let old: Legacy = serde_json::from_str(text)?;
    let status = match (old.status.as_str(), old.timed_out) {
        ("awaiting_approval", _) => Status::Running,
        ("failed", Some(true)) => Status::TimedOut,
        (name, _) => {
            Status::deserialize(IntoDeserializer::<serde_json::Error>::into_deserializer(name))?
        }
    };
    let is_agent = old.task_id.starts_with("agent-");
    let kind = if is_agent { "agent" } else { "process" };
    let mut info = Info {
        status,
        ended_at: old.ended_at,
        stop_reason: old.stop_reason,
        timeout_ms: old.timeout_ms,
        cleanup: Cleanup::Unconfirmed,
        ..Info::running(old.task_id, kind, old.description.unwrap_or_default(), old.started_at)
    };
    if is_agent {
        for (name, value) in [("agentId", old.agent_id), ("subagentType", old.subagent_type)] {
            if let Some(value) = value {
                info.details.set(name, value);
            }
        }
    } else {
        info.details.set("command", old.command.unwrap_or_default());
        info.details.set("pid", old.pid.unwrap_or(0));
        info.details.set("exitCode", old.exit_code);
    }
    Ok(info)
}
