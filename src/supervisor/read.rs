//! Calls that read a task's output. An unknown id has none.

use serde::Serialize;

use super::calls::on_disk;
use super::capture::Terminal;
use super::{Payload, Registry, Ticket};
use crate::error::{Code, Error, Result};
use crate::output::ReadOptions;
use crate::store::log::Log;
use crate::task::Key;

impl Registry {
    pub fn read(&mut self, ticket: Ticket, task_id: &str, options: ReadOptions) {
        self.with_log(ticket, self.key(task_id), async move |log| {
            let mut page = log.read(options).await?;
            Ok((Payload::Text(std::mem::take(&mut page.text)), page))
        });
    }

    pub fn read_bytes(&mut self, ticket: Ticket, task_id: &str, options: ReadOptions) {
        self.with_log(ticket, self.key(task_id), async move |log| {
            let mut page = log.read_bytes(options).await?;
            Ok((Payload::Bytes(std::mem::take(&mut page.bytes)), page))
        });
    }

    pub fn read_output(&mut self, ticket: Ticket, task_id: &str, tail: Option<u64>) {
        self.with_log(ticket, self.key(task_id), async move |log| {
            Ok((Payload::Text(log.read_all(tail).await?), ()))
        });
    }

    pub fn output_snapshot(&mut self, ticket: Ticket, task_id: &str, max_preview_bytes: u64) {
        self.with_log(ticket, self.key(task_id), async move |log| {
            let mut snapshot = log.snapshot(max_preview_bytes).await?;
            Ok((Payload::Text(std::mem::take(&mut snapshot.preview)), snapshot))
        });
    }

    /// Resolves when the disk has caught up with a task that JavaScript runs.
    pub fn room(&mut self, ticket: Ticket, key: Key) {
        self.with_log(ticket, Some(key), async move |log| {
            log.room().await;
            Ok((Payload::Text(String::new()), ()))
        });
    }

    pub fn screen(&mut self, ticket: Ticket, task_id: &str) -> Result<()> {
        match self.find(task_id).map(|entry| entry.run()?.terminal.as_ref()) {
            None => self.resolve(ticket, ""),
            Some(None) => return Err(no_terminal(task_id)),
            Some(Some(Terminal::Closed(text))) => self.resolve(ticket, text.clone()),
            Some(Some(Terminal::Live(screen))) => {
                let screen = screen.clone();
                let text = async move { Ok(screen.lock().text()) };
                self.work(ticket, text, move |registry, text| registry.resolve(ticket, text));
            }
        }
        Ok(())
    }

    pub(super) fn answer_run(&mut self, ticket: Ticket, key: Option<Key>, options: ReadOptions) {
        let Some(entry) = key.and_then(|key| self.entries.get(&key)) else {
            return self.reject(ticket, Error::new(Code::Internal, "The task has been dropped"));
        };
        let (task, release) = (entry.view(), entry.release());
        self.with_log(ticket, key, async move |log| {
            let mut page = log.read(options).await?;
            Ok((Payload::Text(std::mem::take(&mut page.text)), (task, release, page)))
        });
    }

    fn with_log<T, Read>(
        &mut self,
        ticket: Ticket,
        key: Option<Key>,
        read: impl FnOnce(Log) -> Read,
    ) where
        T: Serialize + Send + 'static,
        Read: Future<Output = Result<(Payload, T)>> + Send + 'static,
    {
        let Some(entry) = key.and_then(|key| self.entries.get(&key)) else {
            return self.resolve(ticket, ());
        };
        let reading = entry.readers.clone();
        self.work(ticket, on_disk(read(entry.log.clone())), move |registry, (payload, value)| {
            drop(reading);
            registry.resolve_with(ticket, value, Some(payload));
        });
    }
}

pub(super) fn no_terminal(task_id: &str) -> Error {
    Error::invalid(format!("The task {task_id:?} has no terminal: start it with the option pty"))
}
