//! Task ids are any text; file names are not.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode_byte, utf8_percent_encode};

/// The name of the log in a task's folder.
pub const TASKS: &str = "tasks";
pub const OWNERS: &str = "owners";
pub const LOG_FILE: &str = "output.log";
pub const INDEX_FILE: &str = "output.index";

/// Dots are encoded too: `..` is no name, and the folder `a.json` would be the record of `a`.
const ENCODED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');
const LONGEST: usize = 120;
const KEPT_OF_A_LONG_NAME: usize = 64;

/// The name of a task's folder, and of its record without `.json`. The same on every system.
pub fn file_name(task_id: &str) -> String {
    let name = utf8_percent_encode(task_id, ENCODED).to_string();
    if name.len() > LONGEST {
        format!("{}~{}", &name[..KEPT_OF_A_LONG_NAME], sha1_smol::Sha1::from(task_id).digest())
    } else if is_windows_device(&name) {
        format!("{}{}", percent_encode_byte(name.as_bytes()[0]), &name[1..])
    } else {
        name
    }
}

fn is_windows_device(name: &str) -> bool {
    matches!(
        name.to_ascii_lowercase().as_bytes(),
        b"con"
            | b"prn"
            | b"aux"
            | b"nul"
            | [b'c', b'o', b'm', b'0'..=b'9']
            | [b'l', b'p', b't', b'0'..=b'9']
    )
}

/// The record of the task that has this file name.
pub fn record_name(name: &str) -> String {
    format!("{name}.json")
}
