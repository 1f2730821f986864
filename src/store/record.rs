//! A record as the bytes of its file.

use serde::{Deserialize, Serialize};

use super::legacy;
use crate::task::{Cleanup, Details, Info, Record, Supervision};

const FORMAT_VERSION: u64 = 1;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Written<'a> {
    format_version: u64,
    #[serde(flatten)]
    info: &'a Info,
    #[serde(flatten)]
    details: &'a Details,
    supervision: &'a Supervision,
}

/// Just enough to tell the formats apart.
#[derive(Deserialize)]
struct Format {
    #[serde(rename = "formatVersion")]
    version: Option<u64>,
    #[serde(rename = "task_id")]
    legacy_id: Option<serde::de::IgnoredAny>,
    #[serde(rename = "taskId")]
    id: Option<serde::de::IgnoredAny>,
}

#[derive(Deserialize)]
struct Supervised {
    #[serde(default)]
    supervision: Supervision,
}

impl Record {
    pub fn to_bytes(&self) -> serde_json::Result<Vec<u8>> {
        let Self { info, supervision } = self;
        let details = &info.details;
        let written = Written { format_version: FORMAT_VERSION, info, details, supervision };
        let mut bytes = serde_json::to_vec_pretty(&written)?;
        bytes.push(b'\n');
        Ok(bytes)
    }

    /// The error says why these bytes are not a record that this version may use.
    pub fn parse(bytes: &[u8]) -> Result<Self, String> {
        // Editors add a byte order mark, and some on Windows save as UTF-16.
        let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
        if malformed {
            return Err("it is neither UTF-8 nor UTF-16 text".into());
        }
        if text.trim().is_empty() {
            return Err("it is empty".into());
        }
        let not_a_record = |cause| format!("it is not a task record ({cause})");
        let format: Format = serde_json::from_str(&text).map_err(not_a_record)?;
        match format {
            Format { version: Some(newer), .. } if newer > FORMAT_VERSION => Err(format!(
                "it has format version {newer}, and this taskwarden reads up to {FORMAT_VERSION}"
            )),
            Format { id: None, legacy_id: Some(_), .. } => legacy::parse(&text)
                .map(|info| Self::new(info, Supervision::default()))
                .map_err(not_a_record),
            Format { .. } => Self::parse_current(&text).map_err(not_a_record),
        }
    }

    fn parse_current(text: &str) -> serde_json::Result<Self> {
        let info = Info { details: Details::of(text)?, ..serde_json::from_str(text)? };
        let Supervised { supervision } = serde_json::from_str(text)?;
        Ok(Self::new(info, supervision))
    }

    fn new(mut info: Info, supervision: Supervision) -> Self {
        if !info.has_ended() {
            info.cleanup = Cleanup::Pending;
        }
        Self { info, supervision }
    }
}
