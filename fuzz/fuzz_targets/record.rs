#![no_main]

use taskwarden::store::Record;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(record) = Record::parse(bytes) else { return };
    record.info.ended_at.unwrap_or(record.info.started_at).duration();
    let written = record.to_bytes().unwrap();
    let reopened = Record::parse(&written).unwrap();
    assert!(reopened.is_same_run(&record));
    assert_eq!(reopened.to_bytes().unwrap(), written);
});
