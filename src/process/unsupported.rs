//! A system without a back end: every launch fails, and says so.

use std::io;
use std::task::{Context, Poll};

use super::Launch;
use super::backend::{ClaimId, Event, Scope, Sink, Source, Started, Tree};
use crate::error::{Code, Error, Result};
use crate::output::TerminalSize;

fn unavailable() -> Error {
    let system = std::env::consts::OS;
    Error::new(Code::NativeUnavailable, format!("Commands cannot be run on {system}"))
}

#[derive(Clone, Copy, Debug)]
pub struct Signal;

impl Signal {
    pub fn parse(_: &str) -> Result<Self> {
        Err(unavailable())
    }
}

pub fn fallback_encoding() -> Option<&'static encoding_rs::Encoding> {
    None
}

pub async fn start(_: Launch) -> Result<Started<Never>> {
    Err(unavailable())
}

pub enum Never {}

impl Tree for Never {
    type Source = Self;
    type Sink = Self;

    fn ask(&mut self, _: Scope) {}
    fn force(&mut self, _: Scope) {}
    fn signal(&mut self, _: Scope, _: Signal) {}
    fn resize(&mut self, _: TerminalSize) {}
    fn list(&mut self, _: Scope) {}
    fn adopt(&mut self, _: ClaimId, _: u32) {}
    fn release(&mut self, _: Scope) {}
    async fn next(&mut self) -> Event {
        match *self {}
    }
}

impl Source for Never {
    fn poll_read(&mut self, _: &mut Context, _: &mut [u8]) -> Poll<io::Result<usize>> {
        match *self {}
    }
    fn read_now(&mut self, _: &mut [u8]) -> io::Result<usize> {
        match *self {}
    }
    fn backlog_bound(&self) -> usize {
        match *self {}
    }
}

impl Sink for Never {
    fn poll_write(&mut self, _: &mut Context, _: &[u8]) -> Poll<io::Result<usize>> {
        match *self {}
    }
    fn end_of_file_keys(&self) -> Option<Vec<u8>> {
        match *self {}
    }
}
