//! Cuts text to a budget: at a line end where it can, and between characters always.

use super::Format;
use super::canvas::{Context, Folded, Seam, fold};
use super::escape::{Token, Tokens};

/// Decoded output, and how to show it.
#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub text: &'a str,
    pub format: Format,
    pub context: Context,
}

pub struct Cut {
    pub text: String,
    /// The part of the source that `text` stands for.
    pub used: std::ops::Range<usize>,
    /// The source had more text than the budget.
    pub is_partial: bool,
    /// A longer source would give the same.
    pub is_settled: bool,
}

impl Source<'_> {
    pub fn head(self, budget: usize) -> Cut {
        let Folded { mut text, used, seam, is_full, .. } = self.show(budget);
        if text.len() <= budget {
            return Cut { text, used: 0..used, is_partial: false, is_settled: false };
        }
        let next_line = text[seam.text..].find('\n').unwrap_or(text.len() - seam.text);
        let used = if seam.text == 0 || wastes_budget(seam.text, next_line, budget) {
            self.cut_line(&mut text, seam, budget)
        } else {
            text.truncate(seam.text);
            seam.source
        };
        Cut { text, used: 0..used, is_partial: true, is_settled: is_full }
    }

    /// The source may begin anywhere, even inside a sequence, if the result `is_settled`.
    pub fn tail(self, budget: usize) -> Cut {
        const UNRELIABLE_START: usize = 1024;
        let Folded { mut text, used, .. } = self.show(usize::MAX);
        let is_settled = text.len() > budget + budget / 2 + UNRELIABLE_START;
        if text.len() <= budget {
            return Cut { text, used: 0..used, is_partial: false, is_settled };
        }
        let earliest = text.ceil_char_boundary(text.len() - budget);
        let line_start = text[..earliest].rfind('\n').map_or(0, |at| at + 1);
        let line_end = text[earliest..].find('\n').map_or(text.len(), |at| earliest + at + 1);
        let kept = text.len() - line_end;
        let cuts_line = kept == 0 || wastes_budget(kept, line_end - line_start, budget);
        let start = if line_start == earliest || cuts_line { earliest } else { line_end };

        let Folded { text: mut dropped, seam, .. } = self.show(start);
        let skipped =
            if seam.text == start { seam.source } else { self.cut_line(&mut dropped, seam, start) };
        Cut { text: text.split_off(start), used: skipped..used, is_partial: true, is_settled }
    }

    fn show(self, budget: usize) -> Folded {
        if self.format == Format::Plain {
            return fold(self.text, self.context, budget);
        }
        let start = |length| &self.text[..self.text.floor_char_boundary(length)];
        let (text, fitting) = (start(budget.saturating_add(budget / 2 + 8)), start(budget));
        let line_end = fitting.rfind('\n').map_or(0, |at| at + 1);
        Folded {
            text: text.to_owned(),
            used: text.len(),
            seam: Seam { text: line_end, source: line_end },
            column: 0,
            is_full: text.len() < self.text.len(),
        }
    }

    /// Cuts `text` between `seam` and `budget`, and returns the matching offset in the source.
    fn cut_line(self, text: &mut String, seam: Seam, budget: usize) -> usize {
        if self.format == Format::Raw {
            text.truncate(text.floor_char_boundary(budget));
            return text.len();
        }
        let start = seam.source + self.last_frame(&self.text[seam.source..], &text[seam.text..]);
        let (rest, room) = (&self.text[start..], budget - seam.text);
        let column = if start == 0 { self.context.column } else { 0 };
        text.truncate(seam.text);
        // Moves of the cursor make spaces, so the text can be longer than what was printed.
        let mut quota = room;
        loop {
            let length = printing(rest, quota, room, self.context.is_final);
            let part = self.plain(&rest[..length], column);
            if part.len() <= room || quota == 0 {
                let part = if part.len() <= room { &part } else { part.trim() };
                text.push_str(&part[..part.floor_char_boundary(room)]);
                return start + length;
            }
            quota /= 2;
        }
    }

    /// Where the first line of `source` was last drawn afresh, if that alone gives what is `shown`.
    fn last_frame(self, source: &str, shown: &str) -> usize {
        let line = source.split('\n').next().unwrap_or_default();
        let mut tokens = Tokens::new(line, true);
        let (mut returned, mut frame) = (0, 0);
        while let Some(token) = tokens.next() {
            match token {
                Token::Control(b'\r') | Token::Sequence("\x1b[G" | "\x1b[0G" | "\x1b[1G") => {
                    returned = tokens.offset();
                }
                Token::Text(_) => frame = returned,
                _ => {}
            }
        }
        let is_alone = || shown.lines().next() == Some(self.plain(&line[frame..], 0).trim_end());
        if frame > 0 && is_alone() { frame } else { 0 }
    }

    fn plain(self, source: &str, column: usize) -> String {
        fold(source, Context { column, is_final: true, ..self.context }, usize::MAX).text
    }
}

/// Whether to cut inside a line that no page could hold, rather than return little.
fn wastes_budget(kept: usize, line: usize, budget: usize) -> bool {
    line > budget && kept < budget / 2
}

/// The length of the start of `source` that prints `quota` bytes, or else its first character if
/// that is within `room`. It stops at a line end if it passes one.
fn printing(source: &str, mut quota: usize, room: usize, is_final: bool) -> usize {
    let mut tokens = Tokens::new(source, is_final);
    let (mut line_end, mut has_printed) = (None, false);
    loop {
        let start = tokens.offset();
        let text = match tokens.next() {
            Some(Token::Text(text)) => text,
            Some(Token::Control(b'\n' | b'\t' | 0x0b | 0x0c)) => &source[start..=start],
            Some(_) if !has_printed || quota > 0 => continue,
            _ => return line_end.unwrap_or(start),
        };
        if !has_printed {
            quota = quota.max(text.ceil_char_boundary(1)).min(room);
        }
        if text.len() > quota {
            return line_end.unwrap_or(start + text.floor_char_boundary(quota));
        }
        (quota, has_printed) = (quota - text.len(), true);
        if text == "\n" {
            line_end = Some(tokens.offset());
        }
    }
}
