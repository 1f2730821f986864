//! fish, from version 3.3.

use std::iter;

use super::script::NO_SCRIPT;
use super::{CommandSpec, Invocation};
use crate::shell::model::marks::{self, REACHED};
use crate::shell::model::state::Kind;

const REPORT: &str = include_str!("../scripts/report.fish");

pub fn invocation(spec: &CommandSpec) -> Invocation {
    let cwd = quote(spec.cwd.as_os_str().as_encoded_bytes());
    let mut lines = vec![format!("if builtin cd -- {cwd}")];
    for (name, value) in spec.exports_of(spec.state) {
        let name = quote(name.as_bytes());
        lines.push(match value {
            Some(value) => format!("set --global --export -- {name} {} 2>&9", quote(value)),
            None => format!("set --erase --global -- {name} 2>&9"),
        });
    }
    for (name, statement) in spec.state.definitions_of(Kind::Variable) {
        match statement {
            _ if spec.sets_for_itself(name) => {}
            [] => lines.push(format!("set --erase --global -- {} 2>&9", quote(name))),
            _ => lines.push(format!("eval {} 2>&9", quote(statement))),
        }
    }
    if spec.needs_job_control() {
        lines.push("status job-control full".into());
    }
    lines.push(format!("{REPORT}__taskwarden"));
    lines.push(format!("builtin printf '{}' >&9", marks::format(REACHED)));
    lines.push(format!("and set --global __taskwarden_text {}\nend", quote(spec.text.as_bytes())));

    let line = format!(
        "/bin/sh -c 'command -p cat <&8 || echo \"{NO_SCRIPT}\" >&2' | source; \
         set --query __taskwarden_text; or exit; eval $__taskwarden_text 8<&- 9>&-"
    );
    spec.invocation(&["--no-config", "-c", &line], lines.join("\n").into())
}

/// The bytes as one word, in ASCII, since fish reads a script in the locale's encoding.
fn quote(bytes: &[u8]) -> String {
    let runs = bytes.chunk_by(|a, b| a.is_ascii() == b.is_ascii());
    let quoted = runs.map(|run| match str::from_utf8(run) {
        Ok(text) if text.is_ascii() => {
            format!("'{}'", text.replace('\\', r"\\").replace('\'', r"\'"))
        }
        _ => run.iter().map(|byte| format!("\\X{byte:02x}")).collect(),
    });
    iter::once("''".to_owned()).chain(quoted).collect()
}
