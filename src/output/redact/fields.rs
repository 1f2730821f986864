//! Keeps secrets out of all that is known of a task, other than its output.
//!
//! Text is redacted once, where it enters: the record when the task is admitted, and each input and
//! error before anything else sees it. Text of a new kind needs a [`Redact`].

use serde_json::value::RawValue;

use super::Secrets;
use crate::error::Error;
use crate::task::{Details, Event, Info, Input, Report};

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
        if let Some(it) = self {
            it.redact(secrets);
        }
    }
}

impl<T: Redact> Redact for Vec<T> {
    fn redact(&mut self, secrets: &Secrets) {
        for it in self {
            it.redact(secrets);
        }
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
            Self::Started { command: Some(command), .. } => secrets.redact_cut(command),
            Self::Failed(error) => error.redact(secrets),
            Self::Lost(reason) => reason.redact(secrets),
            _ => {}
        }
    }
}

impl Redact for Input {
    fn redact(&mut self, secrets: &Secrets) {
        match self {
            Self::Event(event) => event.redact(secrets),
            Self::Report(report) => report.redact(secrets),
            Self::Described(details) => details.redact(secrets),
            _ => {}
        }
    }
}
