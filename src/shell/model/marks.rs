//! What a script writes to its reply, between the reports, to say how far it has got.

use memchr::memmem;

use super::state::{Key, Kind};

/// The script is in the command's folder, and begins to restore the state.
pub const RESTORING: &str = "\0taskwarden-restoring\0";
/// The state failed its trial, so the script restores the last one that could be restored.
pub const FELL_BACK: &str = "\0taskwarden-fell-back\0";
/// One statement failed. A kind's letter and a name follow, ended by NUL.
pub const LOST: &str = "\0taskwarden-lost\0";
/// The script's next step is the command's text. Without this, an exit code is not the command's.
pub const REACHED: &str = "\0taskwarden-reached\0";

/// A pipeline has ended. Its exit codes follow, with spaces between and ended by NUL.
const PIPELINE: &str = "\0taskwarden-pipeline\0";

/// The marks in one reply.
#[derive(Debug, Default, PartialEq)]
pub struct Marks {
    pub is_restoring: bool,
    pub has_fallen_back: bool,
    pub is_reached: bool,
    pub lost: Vec<Key>,
}

impl Marks {
    pub fn of(reply: &[u8]) -> Self {
        let reached = memmem::find(reply, REACHED.as_bytes());
        // All the others come before it, so a command cannot write them.
        let restore = &reply[..reached.unwrap_or(reply.len())];
        let has = |mark: &str| memmem::find(restore, mark.as_bytes()).is_some();
        let lost = memmem::find_iter(restore, LOST).filter_map(|start| {
            let (&letter, rest) = restore[start + LOST.len()..].split_first()?;
            let kind = Kind::ALL.into_iter().find(|&kind| letter_of(kind) == letter)?;
            Some((kind, rest[..memchr::memchr(0, rest)?].to_vec()))
        });
        Self {
            is_restoring: has(RESTORING),
            has_fallen_back: has(FELL_BACK),
            is_reached: reached.is_some(),
            lost: lost.collect(),
        }
    }
}

/// The exit codes of the first pipeline in a reply whose last command has hidden a failure.
pub fn hidden_failure(reply: &[u8]) -> Option<Vec<u8>> {
    /// A command that dies of SIGPIPE has only been told that its output is no longer wanted.
    const NO_FAILURE: [u8; 2] = [0, 141];
    memmem::find_iter(reply, PIPELINE).find_map(|start| {
        let text = reply[start + PIPELINE.len()..].split(|&byte| byte == 0).next()?;
        let codes: Vec<u8> = str::from_utf8(text).ok()?.split(' ').flat_map(str::parse).collect();
        (codes.last() == Some(&0) && !codes.iter().all(|code| NO_FAILURE.contains(code)))
            .then_some(codes)
    })
}

pub fn letter_of(kind: Kind) -> u8 {
    b'a' + kind as u8
}

/// The mark as `printf` takes it.
pub fn format(mark: &str) -> String {
    mark.replace('\0', r"\0")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_marks_from_before_the_command_count() {
        let function = char::from(letter_of(Kind::Function));
        let reply = format!("{RESTORING}noise{LOST}{function}f\0{REACHED}{FELL_BACK}");
        let lost = vec![(Kind::Function, b"f".into())];
        let expected = Marks { is_restoring: true, has_fallen_back: false, is_reached: true, lost };
        assert_eq!(Marks::of(reply.as_bytes()), expected);
    }
}
