//! Keeps secrets out of all that the supervisor knows of a task, other than its output.
//!
//! Text is redacted once, where it enters: the record when the task is admitted, and each event,
//! report and error before anything else sees it. Text of a new kind needs a [`Redact`] here.

use std::collections::HashMap;

use serde_json::value::RawValue;

use crate::error::{Error, Result};
use crate::output::{Redactor, Secrets, Stream};
use crate::process::{ProcessEntry, Report};
use crate::task::{Details, Event, Info, Key};

/// The secrets of a supervisor and of its tasks.
#[derive(Default)]
pub struct Redaction {
    of_every_task: Secrets,
    /// Of each task that has any.
    tasks: HashMap<Key, TaskSecrets>,
    latest: Secrets,
}

struct TaskSecrets {
    /// The supervisor's are among them.
    secrets: Secrets,
    /// For stdout and for stderr.
    forwarded: [Option<Redactor>; 2],
}

impl Redaction {
    pub fn set_for_every_task(&mut self, values: &[String]) -> Result<()> {
        self.of_every_task = Secrets::new(values)?;
        Ok(())
    }

    /// The task's, or else the supervisor's.
    pub fn secrets(&self, task: Option<Key>) -> &Secrets {
        task.and_then(|key| self.tasks.get(&key)).map_or(&self.of_every_task, |it| &it.secrets)
    }

    /// What a new task has: its `own` values, and those of its parent and the supervisor.
    pub fn combine(&mut self, parent: Option<Key>, own: &[String]) -> Result<Secrets> {
        self.secrets(parent).clone().with(own, &mut self.latest)
    }

    pub fn add(&mut self, key: Key, secrets: Secrets) {
        if !secrets.is_empty() {
            self.tasks.insert(key, TaskSecrets { secrets, forwarded: [None, None] });
        }
    }

    pub fn contains(&self, key: Key) -> bool {
        self.tasks.contains_key(&key)
    }

    /// The task is over. Its secrets are still needed for a late warning, or a late child.
    pub fn shrink(&mut self, key: Key) {
        if let Some(task) = self.tasks.get_mut(&key) {
            task.secrets = task.secrets.without_matcher();
            task.forwarded = [None, None];
        }
    }

    pub fn remove(&mut self, key: Key) {
        self.tasks.remove(&key);
    }

    /// For output that JavaScript hands to a callback by itself. `None` ends the stream. Nothing
    /// is passed on once the task's secrets have been removed.
    pub fn forward(&mut self, key: Key, stream: Stream, text: Option<&str>) -> String {
        let Some(TaskSecrets { secrets, forwarded }) = self.tasks.get_mut(&key) else {
            return String::new();
        };
        let redactor = forwarded[stream as usize].get_or_insert_with(|| secrets.redactor());
        let passed = text.map(|text| redactor.pass(text.as_bytes()));
        String::from_utf8_lossy(&passed.unwrap_or_else(|| redactor.finish().into())).into_owned()
    }
}

/// A name that was changed would name something else, so one that holds a secret is refused.
pub fn refuse_in_name(option: &str, name: Option<&str>, secrets: &Secrets) -> Result<()> {
    if name.is_some_and(|name| secrets.occur_in(name)) {
        return Err(Error::invalid(format!("{option} must not hold a value of redact")));
    }
    Ok(())
}

pub trait Redact: Sized {
    fn redact(&mut self, secrets: &Secrets);

    fn redacted(mut self, secrets: &Secrets) -> Self {
        if !secrets.is_empty() {
            self.redact(secrets);
        }
        self
    }
}

impl Redact for String {
    fn redact(&mut self, secrets: &Secrets) {
        secrets.redact_in_place(self);
    }
}

impl<T: Redact> Redact for Option<T> {
    fn redact(&mut self, secrets: &Secrets) {
        self.iter_mut().for_each(|it| it.redact(secrets));
    }
}

impl<T: Redact> Redact for Vec<T> {
    fn redact(&mut self, secrets: &Secrets) {
        self.iter_mut().for_each(|it| it.redact(secrets));
    }
}

impl Redact for Error {
    fn redact(&mut self, secrets: &Secrets) {
        self.message.redact(secrets);
        self.path.redact(secrets);
    }
}

impl Redact for Box<RawValue> {
    fn redact(&mut self, secrets: &Secrets) {
        *self = RawValue::from_string(secrets.redact_json(self.get()).into()).unwrap_or_default();
    }
}

impl Redact for Details {
    fn redact(&mut self, secrets: &Secrets) {
        let json = serde_json::to_string(self);
        *self = json.and_then(|json| Self::of(&secrets.redact_json(&json))).unwrap_or_default();
    }
}

impl Redact for Info {
    fn redact(&mut self, secrets: &Secrets) {
        self.description.redact(secrets);
        self.metadata.redact(secrets);
        self.details.redact(secrets);
    }
}

impl Redact for Event {
    fn redact(&mut self, secrets: &Secrets) {
        match self {
            Self::Stop { stop, .. } => stop.reason.redact(secrets),
            Self::Observed(end) | Self::Settled(end) => end.stop_reason.redact(secrets),
            Self::Lost(reason) => reason.redact(secrets),
            _ => {}
        }
    }
}

impl Redact for Report {
    fn redact(&mut self, secrets: &Secrets) {
        match self {
            Self::Started { command, .. } => {
                command.iter_mut().for_each(|it| secrets.redact_cut(it))
            }
            Self::Failed(error) => error.redact(secrets),
            Self::Lost(reason) => reason.redact(secrets),
            _ => {}
        }
    }
}

impl Redact for ProcessEntry {
    fn redact(&mut self, secrets: &Secrets) {
        secrets.redact_cut(&mut self.command);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A task with the secret `own-secret`, on a supervisor with `shared-secret`.
    fn with_task() -> (Redaction, Key) {
        let (mut redaction, key) = (Redaction::default(), Key::default());
        redaction.set_for_every_task(&["shared-secret".into()]).unwrap();
        let secrets = redaction.combine(None, &["own-secret".into()]).unwrap();
        redaction.add(key, secrets);
        (redaction, key)
    }

    #[test]
    fn a_child_inherits_the_secrets_of_a_parent_that_is_over_and_a_stranger_does_not() {
        let (mut redaction, parent) = with_task();
        redaction.shrink(parent);
        let known =
            |secrets: Secrets| ["shared-secret", "own-secret"].map(|it| secrets.occur_in(it));
        assert_eq!(known(redaction.combine(Some(parent), &[]).unwrap()), [true, true]);
        assert_eq!(known(redaction.combine(None, &[]).unwrap()), [true, false]);
    }

    #[test]
    fn forwarding_holds_back_the_start_of_a_secret_and_stops_once_the_task_is_removed() {
        let (mut redaction, key) = with_task();
        assert_eq!(redaction.forward(key, Stream::Stdout, Some("1 own-se")), "1 ");
        assert_eq!(redaction.forward(key, Stream::Stderr, Some("2")), "2");
        assert_eq!(redaction.forward(key, Stream::Stdout, None), "own-se");
        redaction.remove(key);
        assert_eq!(redaction.forward(key, Stream::Stdout, Some("own-secret")), "");
    }
}
