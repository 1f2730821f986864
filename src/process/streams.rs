//! The input and outputs of a program that JavaScript talks to by itself. Their bytes never pass
//! through this library.

use std::io;

use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::system::streams::{self, Descriptor};

/// What one of a program's three streams is connected to.
#[derive(Clone, Copy, PartialEq, Deserialize, TS)]
#[serde(rename_all = "lowercase")]
pub enum StreamKind {
    Pipe,
    Ignore,
    Inherit,
    /// The task's log. Only an output can be.
    Log,
}

/// JavaScript's end of a pipe: a descriptor that it now owns, or on Windows a name to connect to.
#[derive(Serialize, TS)]
#[serde(untagged)]
pub enum HostEnd {
    Descriptor(i32),
    Name(String),
}

/// The program's ends. One that is `None` is set up as for any command.
pub struct Streams([Option<(StreamKind, Descriptor)>; 3]);

impl Streams {
    pub fn open(kinds: [StreamKind; 3]) -> io::Result<(Self, Vec<Option<HostEnd>>)> {
        let (mut theirs, mut ours) = ([None, None, None], Vec::new());
        for (number, kind) in kinds.into_iter().enumerate() {
            let (descriptor, end) = match kind {
                StreamKind::Pipe => {
                    streams::pipe(number == 0).map(|(theirs, ours)| (Some(theirs), Some(ours)))?
                }
                StreamKind::Ignore => (Some(streams::null()?), None),
                StreamKind::Inherit => (Some(streams::inherit(number)?), None),
                StreamKind::Log => (None, None),
            };
            theirs[number] = descriptor.map(|descriptor| (kind, descriptor));
            ours.push(end);
        }
        // Only now, so that a failure above leaves nothing open.
        Ok((Self(theirs), ours.into_iter().map(|end| end.map(streams::give_away)).collect()))
    }

    pub fn has_input_pipe(&self) -> bool {
        matches!(self.0[0], Some((StreamKind::Pipe, _)))
    }

    /// A copy of the program's end of stream 0, 1 or 2.
    pub(super) fn end(this: Option<&Self>, number: usize) -> io::Result<Option<Descriptor>> {
        let Some((kind, descriptor)) = this.and_then(|it| it.0[number].as_ref()) else {
            return Ok(None);
        };
        if *kind == StreamKind::Pipe {
            streams::check_connected(descriptor)?;
        }
        descriptor.try_clone().map(Some)
    }
}
