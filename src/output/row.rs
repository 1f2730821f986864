//! One row of text that can be edited by column.

use std::iter;
use std::ops::Range;

use unicode_width::UnicodeWidthChar;

/// A tab stays a tab in plain text, and counts as one column.
fn width_of(character: char) -> usize {
    character.width().unwrap_or(1)
}

/// The longest start of `text` that fits in `columns`: its bytes, and the columns it takes.
#[inline]
pub fn fit(text: &str, columns: usize) -> (usize, usize) {
    let near = &text.as_bytes()[..text.len().min(columns + 1)];
    if near.is_ascii() {
        return (near.len().min(columns), near.len().min(columns));
    }
    let mut width = 0;
    for (at, character) in text.char_indices() {
        if width + width_of(character) > columns {
            return (at, width);
        }
        width += width_of(character);
    }
    (text.len(), width)
}

#[derive(Default)]
pub struct Row {
    text: String,
    width: usize,
    is_overwritten: bool,
    /// Columns at the left that hold text from before the source. Spaces stand in for it.
    unseen: usize,
}

impl Row {
    pub fn starting_at(column: usize) -> Self {
        Self { unseen: column, ..Self::default() }
    }

    pub fn width(&self) -> usize {
        self.width
    }

    pub fn is_empty(&self) -> bool {
        self.text.is_empty()
    }

    pub fn last_char(&self) -> Option<char> {
        self.text.chars().next_back()
    }

    /// Leaves out spaces that were written to rub something out, except before `cursor`.
    pub fn text(&self, cursor: usize) -> &str {
        let stand_ins =
            self.text.bytes().take(self.unseen).take_while(|&byte| byte == b' ').count();
        let text = &self.text[stand_ins..];
        if !self.is_overwritten {
            return text;
        }
        let spaces = text.len() - text.trim_end_matches(' ').len();
        &text[..text.len() - spaces.min(self.width.saturating_sub(cursor))]
    }

    #[inline]
    pub fn write(&mut self, column: usize, text: &str, width: usize) {
        self.unseen = self.unseen.min(column);
        if column < self.width {
            self.is_overwritten = true;
            return self.replace(column..column + width, text, width);
        }
        self.pad(column);
        self.text.push_str(text);
        self.width += width;
    }

    #[inline]
    pub fn pad(&mut self, width: usize) {
        if width > self.width {
            self.text.extend(iter::repeat_n(' ', width - self.width));
            self.width = width;
        }
    }

    pub fn erase(&mut self, columns: Range<usize>) {
        if columns.end >= self.width {
            self.delete(columns);
        } else {
            self.write(columns.start, &" ".repeat(columns.len()), columns.len());
        }
    }

    /// What follows moves left.
    pub fn delete(&mut self, columns: Range<usize>) {
        if columns.start == 0 && columns.end >= self.width {
            self.clear();
        } else if columns.start < self.width {
            self.replace(columns, "", 0);
        }
    }

    /// What follows moves right, and is lost past `max_width`.
    pub fn insert_blanks(&mut self, column: usize, count: usize, max_width: usize) {
        if column < self.width {
            self.replace(column..column, &" ".repeat(count), count);
            self.delete(max_width..usize::MAX);
        }
    }

    pub fn clear(&mut self) {
        self.text.clear();
        (self.width, self.is_overwritten, self.unseen) = (0, false, 0);
    }

    /// The remaining half of a wide character becomes a space.
    fn replace(&mut self, columns: Range<usize>, text: &str, width: usize) {
        let end_column = columns.end.min(self.width);
        let (start, before) = self.seek(columns.start);
        let (mut end, mut after) = self.seek(end_column);
        if after < end_column {
            let (bytes, width) = fit(&self.text[end..], 2);
            (end, after) = (end + bytes, after + width);
        }
        let (left, right) = (columns.start - before, after.saturating_sub(end_column));
        if left + right == 0 {
            self.text.replace_range(start..end, text);
        } else {
            self.text.replace_range(start..end, &format!("{:left$}{text}{:right$}", "", ""));
        }
        self.width = columns.start + width + (self.width - end_column);
    }

    /// The byte and the column at which the character that covers `column` starts.
    fn seek(&self, column: usize) -> (usize, usize) {
        if self.text.len() == self.width && self.text.is_char_boundary(column) {
            return (column, column);
        }
        if column <= self.width / 2 {
            return fit(&self.text, column);
        }
        // From the nearer end, so that a backspace on a long row is cheap.
        let mut place = (self.text.len(), self.width);
        for (at, character) in self.text.char_indices().rev() {
            if place.1 <= column {
                break;
            }
            place = (at, place.1.saturating_sub(width_of(character)));
        }
        place
    }
}
