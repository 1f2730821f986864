#![no_main]

use std::fs;
use std::sync::LazyLock;

use taskwarden::output::{Keep, ReadOptions, Stream};
use taskwarden::runtime;
use taskwarden::store::log::Log;
use tempfile::TempDir;

static DIR: LazyLock<TempDir> = LazyLock::new(|| {
    let dir = TempDir::new().unwrap();
    fs::create_dir(dir.path().join("log")).unwrap();
    fs::write(dir.path().join("log/output.log"), "one €\r\x1b[2Ktwo 🙂\n\x1b[Athree\n".repeat(4))
        .unwrap();
    dir
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((&[cursor, max_bytes, end], index)) = bytes.split_first_chunk() else { return };
    fs::write(DIR.path().join("log/output.index"), [b"taskwarden-log 1\n", index].concat())
        .unwrap();
    let runtime = runtime::handle().unwrap();
    let log = Log::open(runtime.clone(), runtime::temp_files().clone(), DIR.path().join("log"));
    // A read of a growing log that is shorter than expected sleeps, which would slow every run.
    log.expect_end(end.into(), end > 0);
    let (cursor, max_bytes) = (cursor.into(), max_bytes.into());
    for (keep, stream) in [(Keep::Ends, None), (Keep::Head, Some(Stream::Stderr))] {
        let options = ReadOptions { cursor, max_bytes, keep, stream, ..ReadOptions::default() };
        assert!(runtime.block_on(log.read(options)).unwrap().text.len() as u64 <= max_bytes);
    }
});
