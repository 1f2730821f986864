//! Calls that talk to a task's processes.

use super::capture::Terminal;
use super::entry::{Entry, View};
use super::read::no_terminal;
use super::waiters::Goal;
use super::{Registry, Ticket};
use crate::error::{Code, Error, Result};
use crate::output::TerminalSize;
use crate::process::{Handle, Signal};
use crate::task::{Event, Key, Settlement};

impl Registry {
    /// Steps the task that has this id now, if any has.
    pub fn step_named(&mut self, task_id: &str, event: Event) {
        if let Some(key) = self.key(task_id) {
            self.step(key, event);
        }
    }

    pub fn detach(&mut self, task_id: &str) -> Option<View> {
        self.step_named(task_id, Event::Detach);
        self.task(task_id)
    }

    /// Resolves, once the end is stored, to whether the task was still running.
    pub fn settle(&mut self, ticket: Ticket, key: Key, settlement: Settlement) {
        let was_running = self.entries.get(&key).is_some_and(|entry| !entry.info().has_ended());
        self.step(key, Event::Settled(settlement));
        self.wait_for(ticket, [key], Goal::Saved(was_running));
    }

    pub fn processes(&mut self, ticket: Ticket, task_id: &str) {
        match self.find(task_id).and_then(Entry::tree).map(Handle::processes) {
            Some(listed) => {
                let listed = async { Ok(listed.await) };
                self.work(ticket, listed, move |registry, listed| registry.resolve(ticket, listed));
            }
            None => self.resolve(ticket, [(); 0]),
        }
    }

    pub fn write(&mut self, ticket: Ticket, task_id: &str, bytes: Vec<u8>) -> Result<()> {
        let tree = self.tree_of(task_id)?;
        if !self.find(task_id).and_then(Entry::run).is_some_and(|run| run.takes_input) {
            let why = format!("The task {task_id:?} takes no input: start it with stdin: 'pipe'");
            return Err(Error::invalid(why));
        }
        self.work(ticket, tree.write(bytes), move |registry, ()| registry.resolve(ticket, ()));
        Ok(())
    }

    /// The input of a command that has gone has ended already.
    pub fn end_input(&self, task_id: &str) {
        if let Some(tree) = self.find(task_id).and_then(Entry::tree) {
            tree.end_input();
        }
    }

    /// A window can be resized at any time, so it is no error if the command has gone.
    pub fn resize(&self, task_id: &str, size: TerminalSize) -> Result<()> {
        let Some(entry) = self.find(task_id) else { return Ok(()) };
        let Some(run) = entry.run() else { return Ok(()) };
        let terminal = run.terminal.as_ref().ok_or_else(|| no_terminal(task_id))?;
        if let (Terminal::Live(screen), Some(tree)) = (terminal, &run.tree) {
            screen.lock().resize(size);
            entry.log.resize(size);
            tree.resize(size);
        }
        Ok(())
    }

    pub fn send_signal(&self, task_id: &str, name: &str) -> Result<()> {
        let signal = Signal::parse(name)?;
        let tree = self.tree_of(task_id)?;
        let terminal = self.find(task_id).and_then(|entry| entry.run()?.terminal.as_ref());
        if signal.needs_terminal() && terminal.is_none() {
            return Err(Error::invalid(format!(
                "On this system {name} needs a terminal, and the task {task_id:?} has none"
            )));
        }
        tree.signal(signal);
        Ok(())
    }

    fn tree_of(&self, task_id: &str) -> Result<&Handle> {
        self.find(task_id).and_then(Entry::tree).ok_or_else(|| {
            let why =
                format!("The task {task_id:?} has no running process that this supervisor started");
            Error::new(Code::NotRunning, why)
        })
    }
}
