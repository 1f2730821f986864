#![no_main]

use taskwarden::error::Result;
use taskwarden::output::{
    Buffer, Cap, Keep, Memory, OnLimit, Page, ReadOptions, Screen, Storage, Stream, TerminalSize,
    Transcript,
};

const SIZE: TerminalSize = TerminalSize { cols: 12, rows: 4 };

struct InMemory<'a>(&'a Memory);

impl Storage for InMemory<'_> {
    fn fill(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        let slices = self.0.slices(offset..offset + buffer.len() as u64);
        buffer.copy_from_slice(&slices.flat_map(|(_, bytes)| bytes).copied().collect::<Vec<_>>());
        Ok(())
    }
}

fn read<'a>(writes: impl Iterator<Item = &'a [u8]>, flags: u8, options: ReadOptions) -> Page {
    let max_bytes = if flags & 1 == 0 { u64::MAX } else { 200 };
    let terminal = (flags & 2 != 0).then_some(SIZE);
    let mut buffer =
        Buffer::new(Cap { max_bytes, on_limit: OnLimit::Truncate }, None, None, terminal);
    for bytes in writes {
        buffer.append(Stream::Stdout, bytes);
    }
    buffer.seal();
    let storage = &InMemory(buffer.memory());
    Transcript { storage, layout: buffer.layout(), extent: buffer.extent() }.read(options).unwrap()
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((&[flags, split, cursor, budget], output)) = bytes.split_first_chunk() else { return };
    let options = ReadOptions {
        cursor: cursor.into(),
        max_bytes: u64::from(budget).pow(2) / 16,
        keep: [Keep::Ends, Keep::Head, Keep::Tail][usize::from(flags >> 2) % 3],
        ..ReadOptions::default()
    };
    let page = read([output].into_iter(), flags, options);
    assert!(page.text.len() as u64 <= options.max_bytes && !page.text.contains('\x1b'));
    assert_eq!(read(output.chunks(usize::from(split) + 1), flags, options), page);

    let mut screen = Screen::new(SIZE);
    screen.feed(output);
    screen.text();
});
