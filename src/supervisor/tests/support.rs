//! Tasks for the tests of the parts.

use tracing::Span;

use crate::output::{Cap, OnLimit};
use crate::runtime;
use crate::store::log::{Log, LogOptions};
use crate::store::{Record, StoredTask, Supervision};
use crate::supervisor::options::{SupervisorOptions, TaskOptions};
use crate::supervisor::runner::HostedRunner;
use crate::supervisor::table::{Origin, Run, Table};
use crate::task::{Cleanup, Core, Info, Key, Millis, Outcome, Status, Work};

pub fn empty_log() -> Log {
    let cap = Cap { max_bytes: 0, on_limit: OnLimit::Stop };
    let options = LogOptions {
        cap,
        encoding: None,
        fallback_encoding: None,
        terminal: None,
        secrets: Default::default(),
    };
    Log::new(runtime::handle().unwrap(), options)
}

pub fn record(task_id: &str, parent_id: Option<&str>) -> Record {
    let info = Info::running(task_id.into(), "function", String::new(), Millis(0.0));
    let info = Info { parent_id: parent_id.map(Into::into), ..info };
    Record { info, supervision: Supervision::default() }
}

pub fn ended(mut record: Record) -> Record {
    record.info.end(Outcome::new(Status::Completed, None), Millis(1.0));
    record.info.cleanup = Cleanup::Confirmed;
    record
}

pub fn add_loaded(table: &mut Table, record: Record) -> Key {
    let key = table.next_key();
    reload(table, key, record);
    key
}

pub fn reload(table: &mut Table, key: Key, record: Record) {
    let stored =
        StoredTask { record, log_bytes: 0, written: Default::default(), owner_is_alive: false };
    table.insert(key, empty_log(), Origin::Loaded(Box::new(stored)));
}

/// A running task that JavaScript would run.
pub fn add_own(table: &mut Table, task_id: &str, parent_id: Option<&str>) -> Key {
    let key = table.next_key();
    let policy = TaskOptions::default().policy(Work::Hosted, &SupervisorOptions::default());
    let (core, _) = Core::start(policy, record(task_id, parent_id), Default::default());
    let run = Run::new(core, Box::new(HostedRunner::new(key)), Span::none(), Default::default());
    let run = Run { replaces: table.key(task_id), ..run };
    table.insert(key, empty_log(), Origin::Own(Box::new(run)));
    key
}
