//! `output.index`: what is known of a log besides its bytes. docs/internals/log-format.md has more.

use std::fmt::Write as _;
use std::io::{self, Read, Write};
use std::ops::Range;
use std::path::Path;

use encoding_rs::{Encoding, UTF_8};

use super::file::open_in;
use crate::error::Result;
use crate::output::{Fallback, Layout, StreamTag, TerminalSize, TextSettings};
use crate::store::dir::{Dir, IfMissing};
use crate::store::folder::failed;
use crate::store::names::INDEX_FILE;

/// Offsets must be exact as JavaScript numbers.
pub const LAST_OFFSET: u64 = 1 << 53;
const DRAFT: &str = "output.index.new";
const HEADER: &str = "taskwarden-log 1\n";
/// A larger file is read only this far. None that taskwarden writes comes near it.
const LARGEST: u64 = 32 << 20;

#[derive(Debug, Default, PartialEq)]
pub struct Sidecar {
    pub layout: Layout,
    /// In order and apart.
    pub gaps: Vec<Range<u64>>,
}

impl Sidecar {
    /// Takes what it can understand, so that no damage here makes the log unreadable.
    pub fn read(dir: &Path) -> Self {
        let mut bytes = Vec::new();
        let _ = open_in(dir, INDEX_FILE).map(|file| file.take(LARGEST).read_to_end(&mut bytes));
        Self::parse(&String::from_utf8_lossy(&bytes))
    }

    pub fn parse(text: &str) -> Self {
        let mut sidecar = Self::default();
        let mut lines = text.split_inclusive('\n').filter_map(|line| line.strip_suffix('\n'));
        if lines.next().map(str::trim_end) == Some(HEADER.trim_end()) {
            let mut all_in_one = None;
            for line in lines {
                sidecar.apply(line, &mut all_in_one);
            }
            // Without `lost` lines, the runs within the gap have not been kept.
            if let Some(gap) = all_in_one.filter(|_| sidecar.gaps.is_empty()) {
                sidecar.gaps = vec![gap];
                sidecar.layout.runs = sidecar.layout.runs.unknown_in(&sidecar.gaps);
            }
        }
        sidecar
    }

    fn apply(&mut self, line: &str, all_in_one: &mut Option<Range<u64>>) -> Option<()> {
        let Layout { settings, runs } = &mut self.layout;
        let offset = |word: &str| word.parse().ok().filter(|&offset| offset < LAST_OFFSET);
        let encoding = |word: &str| Encoding::for_label_no_replacement(word.as_bytes());
        let mut words = line.split_ascii_whitespace();
        match (words.next()?, words.next()?, words.next()) {
            ("stdout", at, None) => runs.note(offset(at)?, StreamTag::Stdout),
            ("stderr", at, None) => runs.note(offset(at)?, StreamTag::Stderr),
            ("both", at, None) => runs.note(offset(at)?, StreamTag::Both),
            ("encodings", out, Some(err)) => settings.encodings = [encoding(out)?, encoding(err)?],
            ("fallback", name, None) => settings.fallback = Some(Fallback::parse(name)?),
            ("terminal", cols, Some(rows)) => {
                let (cols, rows) = (cols.parse().ok()?, rows.parse().ok()?);
                settings.terminal = Some(TerminalSize { cols, rows });
            }
            ("gap", start, Some(end)) => {
                *all_in_one = Some(offset(start)?..offset(end)?).filter(|gap| !gap.is_empty());
            }
            ("lost", start, Some(end)) => {
                let gap = offset(start)?..offset(end)?;
                let is_in_order = self.gaps.last().is_none_or(|last| last.end < gap.start);
                self.gaps.extend((is_in_order && !gap.is_empty()).then_some(gap));
            }
            _ => {}
        }
        Some(())
    }

    fn to_text(&self) -> String {
        let TextSettings { encodings: [out, err], fallback, terminal } = self.layout.settings;
        let mut text = HEADER.to_owned();
        if [out, err] != [UTF_8; 2] {
            let _ = writeln!(text, "encodings {} {}", out.name(), err.name());
        }
        if let Some(fallback) = fallback {
            let _ = writeln!(text, "fallback {fallback}");
        }
        if let Some(TerminalSize { cols, rows }) = terminal {
            let _ = writeln!(text, "terminal {cols} {rows}");
        }
        if let Some(first) = self.gaps.first() {
            let total: u64 = self.gaps.iter().map(|gap| gap.end - gap.start).sum();
            let _ = writeln!(text, "gap {} {}", first.start, first.start + total);
        }
        for gap in &self.gaps {
            let _ = writeln!(text, "lost {} {}", gap.start, gap.end);
        }
        text + &self.starts_from(0)
    }

    fn starts_from(&self, offset: u64) -> String {
        let mut text = String::new();
        for (offset, tag) in self.layout.runs.starts_from(offset) {
            let name = match tag {
                StreamTag::Stdout => "stdout",
                StreamTag::Stderr => "stderr",
                StreamTag::Both => "both",
            };
            let _ = writeln!(text, "{name} {offset}");
        }
        text
    }
}

/// What the file says so far. There is none until there is something to say.
#[derive(Clone, Default)]
pub struct Written {
    settings: TextSettings,
    gaps: Vec<Range<u64>>,
    starts: usize,
    /// It has every run that starts before this offset.
    end: u64,
}

impl Written {
    pub fn is_outdated(&self, sidecar: &Sidecar) -> bool {
        let Sidecar { layout: Layout { settings, runs }, gaps } = sidecar;
        (settings, gaps, runs.starts_from(0).len()) != (&self.settings, &self.gaps, self.starts)
    }

    /// Appends new runs, and replaces the file in one step for any other change.
    pub fn update(&mut self, dir: &Path, sidecar: &Sidecar, end: u64) -> Result<()> {
        let Sidecar { layout: Layout { settings, runs }, gaps } = sidecar;
        let (starts, new_starts) = (runs.starts_from(0).len(), runs.starts_from(self.end).len());
        let has_only_grown =
            (settings, gaps, starts) == (&self.settings, &self.gaps, self.starts + new_starts);
        let path = dir.join(INDEX_FILE);
        let write = || -> io::Result<()> {
            if has_only_grown && new_starts == 0 {
                Ok(())
            } else if has_only_grown && self.starts > 0 {
                let mut file = Dir::of_log(dir, IfMissing::Fail)?.open_to_append(INDEX_FILE)?;
                file.write_all(sidecar.starts_from(self.end).as_bytes())
            } else {
                let dir = Dir::of_log(dir, IfMissing::Fail)?;
                dir.create_file(DRAFT)?.write_all(sidecar.to_text().as_bytes())?;
                dir.rename(DRAFT, &dir, INDEX_FILE)
            }
        };
        write().map_err(failed("write", &path))?;
        *self = Self { settings: *settings, gaps: gaps.clone(), starts, end };
        Ok(())
    }
}
