//! A stretch of a log as text, and the way back from a place in that text to a cursor.

use std::borrow::Cow;
use std::ops::Range;

use encoding_rs::{Encoding, UTF_8};

use super::charset::{is_utf16, source_len, utf16_unit, whole_len};
use super::{Author, Dialect, Fallback};

/// Neighbouring bytes of the log in one encoding.
struct Piece {
    offset: u64,
    bytes: Range<usize>,
    encoding: &'static Encoding,
    /// Takes the place of `encoding`.
    fallback: Option<Fallback>,
    text_end: usize,
}

pub struct Window {
    text: String,
    /// Empty when `text` is the same bytes.
    bytes: Vec<u8>,
    pieces: Vec<Piece>,
    /// The cursor after `text`.
    end: u64,
}

impl Window {
    /// `bytes` holds the `parts` of the log one after another, and reading goes on at `end`.
    /// Unless `is_final`, an unfinished last character is left for that next read.
    pub fn new(
        mut bytes: Vec<u8>,
        parts: &[(Range<u64>, Author)],
        mut end: u64,
        is_final: bool,
        dialect: &Dialect,
    ) -> Self {
        let mut pieces = Vec::new();
        let mut start = 0;
        for (part, author) in parts {
            let encoding = dialect.encoding(*author);
            let mut range = start..start + (part.end - part.start) as usize;
            if range.end == bytes.len() && part.end == end && !is_final {
                range.end = start + whole_len(encoding, &bytes[start..]);
                end = part.start + range.len() as u64;
                bytes.truncate(range.end);
            }
            start = range.end;
            let piece =
                Piece { offset: part.start, bytes: range, encoding, fallback: None, text_end: 0 };
            piece.add_to(&mut pieces, &bytes, dialect);
        }

        let is_verbatim = matches!(pieces.as_slice(), [only] if only.encoding == UTF_8 && only.fallback.is_none());
        if is_verbatim {
            match String::from_utf8(bytes) {
                Ok(text) => {
                    pieces[0].text_end = text.len();
                    return Self { text, bytes: Vec::new(), pieces, end };
                }
                Err(invalid) => bytes = invalid.into_bytes(),
            }
        }
        let mut text = String::with_capacity(bytes.len());
        for piece in &mut pieces {
            text.push_str(&piece.decode(&bytes));
            piece.text_end = text.len();
        }
        Self { text, bytes, pieces, end }
    }

    /// Of whole characters that stand alone.
    pub fn of(bytes: Vec<u8>, author: Author, dialect: &Dialect) -> Self {
        let end = bytes.len() as u64;
        Self::new(bytes, &[(0..end, author)], end, true, dialect)
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn into_text(self) -> String {
        self.text
    }

    pub fn cursor_at(&self, place: usize) -> u64 {
        self.cursors()(place)
    }

    /// Maps places in the text, given in rising order, in one pass.
    pub fn cursors(&self) -> impl FnMut(usize) -> u64 {
        let (mut index, mut text_done, mut bytes_done) = (0, 0, 0);
        move |place| {
            while let Some(piece) = self.pieces.get(index) {
                if place < piece.text_end {
                    if self.bytes.is_empty() {
                        return piece.offset + place as u64;
                    }
                    let rest = &self.bytes[piece.bytes.clone()][bytes_done..];
                    bytes_done += piece.source_len(rest, place - text_done);
                    text_done = place;
                    return piece.offset + bytes_done as u64;
                }
                (index, text_done, bytes_done) = (index + 1, piece.text_end, 0);
            }
            self.end
        }
    }
}

impl Piece {
    /// Drops a byte order mark, and splits off the lines that need the fallback encoding.
    fn add_to(mut self, pieces: &mut Vec<Self>, all: &[u8], dialect: &Dialect) {
        let bytes = &all[self.bytes.clone()];
        let first_unit = bytes.first_chunk().map(|&pair| utf16_unit(self.encoding, pair));
        if is_utf16(self.encoding) && first_unit == Some(0xfeff) {
            self.bytes.start += 2;
            self.offset += 2;
        }
        let is_invalid = |bytes| Encoding::utf8_valid_up_to(bytes) < bytes.len();
        let Some(fallback) =
            dialect.fallback.filter(|_| self.encoding == UTF_8 && is_invalid(bytes))
        else {
            return self.join(pieces);
        };
        let (mut offset, mut start) = (self.offset, self.bytes.start);
        for line in bytes.split_inclusive(|&byte| byte == b'\n') {
            let fallback = is_invalid(line).then_some(fallback);
            Self { offset, bytes: start..start + line.len(), fallback, ..self }.join(pieces);
            (offset, start) = (offset + line.len() as u64, start + line.len());
        }
    }

    fn join(self, pieces: &mut Vec<Self>) {
        let goes_on = |last: &&mut Self| {
            (last.encoding, last.fallback) == (self.encoding, self.fallback)
                && last.offset + last.bytes.len() as u64 == self.offset
        };
        match pieces.last_mut().filter(goes_on) {
            Some(last) => last.bytes.end = self.bytes.end,
            None => pieces.push(self),
        }
    }

    fn decode<'a>(&self, all: &'a [u8]) -> Cow<'a, str> {
        let bytes = &all[self.bytes.clone()];
        match self.fallback {
            Some(fallback) => fallback.decode(bytes),
            None => self.encoding.decode_without_bom_handling(bytes).0,
        }
    }

    fn source_len(&self, bytes: &[u8], text_len: usize) -> usize {
        match self.fallback {
            Some(fallback) => fallback.source_len(bytes, text_len),
            None => source_len(self.encoding, bytes, text_len),
        }
    }
}
