//! Retries for a file that another program has open.
//!
//! Virus scanners and indexers on Windows open each new file for a moment, and while they do it
//! can be neither renamed, replaced nor deleted.

use std::time::Duration;
use std::{io, thread};

/// The pause doubles each time, which comes to about half a second in all.
const RETRIES: u32 = 7;
const FIRST_PAUSE: Duration = Duration::from_millis(4);

pub fn retry_while_in_use(operation: impl Fn() -> io::Result<()>) -> io::Result<()> {
    for retry in 0..RETRIES {
        match operation() {
            Err(error) if may_be_in_use(&error) => thread::sleep(FIRST_PAUSE * (1 << retry)),
            outcome => return outcome,
        }
    }
    operation()
}

fn may_be_in_use(error: &io::Error) -> bool {
    const ERROR_ACCESS_DENIED: i32 = 5;
    const ERROR_SHARING_VIOLATION: i32 = 32;
    matches!(error.raw_os_error(), Some(ERROR_ACCESS_DENIED | ERROR_SHARING_VIOLATION))
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;
    use std::fs::{self, File};
    use std::os::windows::fs::OpenOptionsExt;

    use super::*;

    #[test]
    fn a_file_is_replaced_once_its_reader_has_let_go_and_not_before() {
        let folder = tempfile::tempdir().unwrap();
        let [draft, record] = ["draft", "record"].map(|name| folder.path().join(name));
        fs::write(&draft, "new").unwrap();
        fs::write(&record, "old").unwrap();
        let scanner = Cell::new(File::options().read(true).share_mode(0).open(&record).ok());

        assert!(retry_while_in_use(|| fs::rename(&draft, &record)).is_err());
        retry_while_in_use(|| fs::rename(&draft, &record).inspect_err(|_| scanner.set(None)))
            .unwrap();
        assert_eq!(fs::read_to_string(&record).unwrap(), "new");
    }
}
