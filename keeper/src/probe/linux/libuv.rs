//! Asks a libuv event loop, such as Node's, which descriptors it still reads.
//!
//! libuv leaves a descriptor that it has stopped reading in its epoll set, until that next has an
//! event. So to the kernel, a Node program that has had its answer is still reading its input. The
//! loop's own table has the truth, and `uv_loop_t` has kept its layout throughout libuv 1.x.

use std::collections::BTreeSet;

use nix::libc;

use super::thread::{Call, Memory, Thread};

// Offsets in `uv_loop_t`.
const BACKEND_FD: u64 = 64;
const WATCHER_QUEUE: u64 = 88;

/// How much of the stack is searched, on each side of the array that `epoll_wait` fills.
const FRAME_BYTES: usize = 512;

/// Whether the thread's process is Node, or has loaded libuv. If its loop
/// is then not found, the layout is one that is not known here, and the epoll set proves nothing.
pub fn is_in_use(thread: &Thread) -> bool {
    let is_node =
        |name: &[u8]| name.ends_with(b"/node") || name.windows(7).any(|it| it == b"/libuv.");
    thread.file("maps").is_ok_and(|maps| maps.split(|&byte| byte == b'\n').any(is_node))
}

/// A loop's table, which has a pointer for each descriptor that it watches.
pub struct Loop {
    memory: Memory,
    table: u64,
    length: u32,
}

impl Loop {
    /// Finds the loop among the pointers on the stack of a thread that is in `epoll_wait`. `None`
    /// for any other program, and for any other layout.
    pub fn of(thread: &Thread) -> Option<Self> {
        let (call, memory) = (Call::parse(&thread.file("syscall").ok()?)?, thread.memory()?);
        let [epoll, events, capacity, ..] = call.arguments;
        let events_bytes = u64::from(capacity as u32) * size_of::<libc::epoll_event>() as u64;
        let frames = [call.stack, events.checked_add(events_bytes)?];
        let bytes = frames.map(|start| memory.bytes(start, FRAME_BYTES).unwrap_or_default());
        let words = bytes.iter().flat_map(|it| it.as_chunks().0).copied().map(u64::from_ne_bytes);
        let candidates: BTreeSet<_> = words.filter(|word| word % 8 == 0).collect();
        let (table, length) =
            candidates.into_iter().find_map(|it| table_at(&memory, it, epoll as u32))?;
        Some(Self { memory, table, length })
    }

    pub fn watches(&self, descriptor: u32) -> bool {
        let entry = self.table.wrapping_add(u64::from(descriptor) * 8);
        descriptor < self.length && self.memory.words(entry) != Some([0])
    }
}

/// A loop that waits has our epoll descriptor, and an empty queue, which points to itself. Its table
/// has room for two entries less than a power of two, and as many in use as the loop says.
fn table_at(memory: &Memory, address: u64, epoll: u32) -> Option<(u64, u32)> {
    const LARGEST_TABLE: u32 = 1 << 20;
    let [backend, _, _, next, previous, table, counts] =
        memory.words(address.checked_add(BACKEND_FD)?)?;
    let (queue, length, used) = (address + WATCHER_QUEUE, counts as u32, (counts >> 32) as usize);
    let has_shape = backend as u32 == epoll && next == queue && previous == queue;
    if !has_shape || length > LARGEST_TABLE || !(length + 2).is_power_of_two() {
        return None;
    }
    let entries = memory.bytes(table, length as usize * 8)?;
    let in_use = entries.as_chunks::<8>().0.iter().filter(|&&entry| entry != [0; 8]).count();
    (in_use == used).then_some((table, length))
}
