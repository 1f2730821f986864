//! The encoding for lines that are not UTF-8: a Windows console's code page.

use std::borrow::Cow;
use std::fmt;

use encoding_rs::Encoding;
use oem_cp::code_table::DECODING_TABLE_CP_MAP as DOS_TABLES;

use super::charset::source_len;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fallback {
    Standard(&'static Encoding),
    /// One byte for each character. WHATWG names few of these, and neither 437 nor 850.
    Dos(u16),
}

impl Fallback {
    /// `None` for UTF-8, and for a code page that is not known.
    pub fn of_code_page(number: u32) -> Option<Self> {
        let standard = match number {
            932 => encoding_rs::SHIFT_JIS,
            936 => encoding_rs::GBK,
            949 => encoding_rs::EUC_KR,
            950 => encoding_rs::BIG5,
            _ => return Self::parse(&format!("cp{number}")),
        };
        Some(Self::Standard(standard))
    }

    /// Reads what `Display` writes.
    pub fn parse(name: &str) -> Option<Self> {
        let standard = Encoding::for_label_no_replacement(name.as_bytes()).map(Self::Standard);
        standard.or_else(|| {
            let number = name.strip_prefix("cp")?.parse().ok()?;
            DOS_TABLES.contains_key(&number).then_some(Self::Dos(number))
        })
    }

    pub(super) fn decode(self, bytes: &[u8]) -> Cow<'_, str> {
        match self {
            Self::Standard(encoding) => encoding.decode_without_bom_handling(bytes).0,
            Self::Dos(number) => dos_chars(number, bytes).collect(),
        }
    }

    /// How many of `bytes` it takes to make `text_len` bytes of UTF-8.
    pub(super) fn source_len(self, bytes: &[u8], text_len: usize) -> usize {
        match self {
            Self::Standard(encoding) => source_len(encoding, bytes, text_len),
            Self::Dos(number) => dos_chars(number, bytes)
                .scan(text_len, |left, next| left.checked_sub(next.len_utf8()).map(|it| *left = it))
                .count(),
        }
    }
}

impl fmt::Display for Fallback {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Standard(encoding) => formatter.write_str(encoding.name()),
            Self::Dos(number) => write!(formatter, "cp{number}"),
        }
    }
}

fn dos_chars(number: u16, bytes: &[u8]) -> impl Iterator<Item = char> {
    let table = DOS_TABLES.get(&number);
    let decode = move |&byte| table.and_then(|table| table.decode_char_checked(byte));
    bytes.iter().map(move |byte| decode(byte).unwrap_or(char::REPLACEMENT_CHARACTER))
}

#[cfg(test)]
#[path = "fallback_tests.rs"]
mod tests;
