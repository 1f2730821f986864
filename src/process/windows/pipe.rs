//! Pipes to a command. Anonymous ones cannot be overlapped, and would need a thread each.

use std::fs::OpenOptions;
use std::io::{self, ErrorKind};
use std::os::windows::fs::OpenOptionsExt;
use std::os::windows::io::{AsRawHandle, OwnedHandle};
use std::pin::Pin;
use std::ptr::{null, null_mut};
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use windows_sys::Win32::Foundation::{ERROR_IO_PENDING, GENERIC_READ, GENERIC_WRITE};
use windows_sys::Win32::Storage::FileSystem::{
    FILE_FLAG_FIRST_PIPE_INSTANCE, FILE_FLAG_OVERLAPPED, FILE_READ_ATTRIBUTES,
    FILE_WRITE_ATTRIBUTES, PIPE_ACCESS_INBOUND, PIPE_ACCESS_OUTBOUND, ReadFile, WriteFile,
};
use windows_sys::Win32::System::IO::{CancelIoEx, GetOverlappedResult, OVERLAPPED};
use windows_sys::Win32::System::Pipes::{
    ConnectNamedPipe, CreateNamedPipeW, PIPE_REJECT_REMOTE_CLIENTS, PeekNamedPipe,
};
use windows_sys::Win32::System::Threading::CreateEventW;

use super::port::{self, Completion};
use crate::process::backend::{Sink, Source};
use crate::process::sample::Echo;
use crate::win32::{check, has_code, own, wide};

/// How much a pipe holds before its writer blocks. It is a quota: no memory is set aside for it.
const OUTPUT_CAPACITY: u32 = 256 * 1024;
const INPUT_CAPACITY: u32 = 64 * 1024;
/// Git Bash opens a path several times, to look at it, before it opens it to write.
const CHANNEL_INSTANCES: u32 = 6;

/// The host's end of a pipe.
struct End(OwnedHandle);

impl End {
    /// Opens a pipe. The second handle is the command's end, which blocks, as programs expect.
    fn open(direction: u32, their_access: u32) -> io::Result<(Self, OwnedHandle)> {
        // There is one instance, with one client. Should anybody else come first to either end,
        // creating or opening it fails, before a byte has been written.
        let name = new_name();
        let end = Self::create(&name, direction | FILE_FLAG_FIRST_PIPE_INSTANCE, 1)?;
        let theirs = OpenOptions::new().read(true).access_mode(their_access).open(name)?;
        Ok((end, theirs.into()))
    }

    fn create(name: &str, mode: u32, instances: u32) -> io::Result<Self> {
        let (path, local) = (wide(name), PIPE_REJECT_REMOTE_CLIENTS);
        let mode = mode | FILE_FLAG_OVERLAPPED;
        // SAFETY: the path ends with a NUL, and the handle is new.
        let ours = unsafe {
            let path = path.as_ptr();
            own(CreateNamedPipeW(
                path,
                mode,
                local,
                instances,
                INPUT_CAPACITY,
                OUTPUT_CAPACITY,
                0,
                null(),
            ))
        }?;
        port::attach(&ours)?;
        Ok(Self(ours))
    }
}

fn new_name() -> String {
    format!(r"\\.\pipe\taskwarden-{}-{:x}", std::process::id(), fastrand::u128(..))
}

impl Drop for End {
    fn drop(&mut self) {
        // SAFETY: the handle is open. What is cancelled still comes to the port, which frees it.
        unsafe { CancelIoEx(self.0.as_raw_handle(), null()) };
    }
}

/// A command's output. It waits with a read of no bytes, so that output stays in the pipe until it
/// is wanted.
pub struct Reader {
    end: End,
    readable: Option<Completion>,
    read_done: OwnedHandle,
    /// The pipe's other instances, until one of them all has been written to.
    others: Vec<Reader>,
}

impl Reader {
    pub fn open() -> io::Result<(Self, OwnedHandle)> {
        let (end, theirs) = End::open(PIPE_ACCESS_INBOUND, GENERIC_WRITE | FILE_READ_ATTRIBUTES)?;
        Ok((Self::new(end, None)?, theirs))
    }

    /// A pipe that the command opens for itself, by the name that comes with it.
    pub fn listen() -> io::Result<(Self, String)> {
        let name = new_name();
        let instance = |flags| {
            let end = End::create(&name, PIPE_ACCESS_INBOUND | flags, CHANNEL_INSTANCES)?;
            let pipe = end.0.as_raw_handle();
            // SAFETY: this is one overlapped operation, on an attached pipe.
            let connected =
                unsafe { port::submit(Vec::new(), |_, it| ConnectNamedPipe(pipe, it)) }?;
            Self::new(end, Some(connected))
        };
        let first = instance(FILE_FLAG_FIRST_PIPE_INSTANCE)?;
        let others = (1..CHANNEL_INSTANCES).map(|_| instance(0)).collect::<io::Result<_>>()?;
        Ok((Self { others, ..first }, name))
    }

    /// Keeps only the instance that has bytes. False while none has.
    fn choose_instance(&mut self) -> bool {
        if let Some(index) = self.others.iter().position(|it| it.backlog_bound() > 0) {
            *self = self.others.swap_remove(index);
        } else if !self.others.is_empty() && self.backlog().is_ok_and(|count| count > 0) {
            self.others.clear();
        }
        self.others.is_empty()
    }

    /// Ready when there are bytes, or will be none.
    fn poll_readable(&mut self, context: &mut Context) -> Poll<io::Result<()>> {
        loop {
            if let Some(readable) = &mut self.readable {
                // If that read failed, so does the next.
                let _ = ready!(Pin::new(readable).poll(context));
                self.readable = None;
            }
            if self.backlog()? > 0 {
                return Poll::Ready(Ok(()));
            }
            self.readable = Some(self.await_bytes()?);
        }
    }

    fn new(end: End, readable: Option<Completion>) -> io::Result<Self> {
        // SAFETY: these arguments ask for a new event without a name.
        let read_done = unsafe { own(CreateEventW(null(), 1, 0, null())) }?;
        Ok(Self { end, readable, read_done, others: Vec::new() })
    }

    /// How many bytes are waiting. Fails once the pipe is empty and has no writer.
    fn backlog(&self) -> io::Result<u32> {
        let (pipe, mut count) = (self.end.0.as_raw_handle(), 0);
        // SAFETY: the pipe is open, and only the count is asked for.
        check(unsafe { PeekNamedPipe(pipe, null_mut(), 0, null_mut(), &mut count, null_mut()) })?;
        Ok(count)
    }

    fn await_bytes(&self) -> io::Result<Completion> {
        let pipe = self.end.0.as_raw_handle();
        // SAFETY: this is one overlapped read, of no bytes, on an attached pipe.
        unsafe { port::submit(Vec::new(), |into, it| ReadFile(pipe, into, 0, null_mut(), it)) }
    }
}

impl Source for Reader {
    fn poll_read(&mut self, context: &mut Context, buffer: &mut [u8]) -> Poll<io::Result<usize>> {
        if !self.others.is_empty() {
            let _ = self.poll_readable(context);
            self.others.iter_mut().for_each(|it| drop(it.poll_readable(context)));
            if !self.choose_instance() {
                return Poll::Pending;
            }
        }
        loop {
            ready!(self.poll_readable(context))?;
            match self.read_now(buffer) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                read => return Poll::Ready(read),
            }
        }
    }

    fn read_now(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.choose_instance();
        let wanted = self.backlog()?.min(buffer.len().try_into().unwrap_or(u32::MAX));
        if wanted == 0 {
            return Err(ErrorKind::WouldBlock.into());
        }
        // The lowest bit of the event's handle keeps this read away from the port.
        let event = self.read_done.as_raw_handle().map_addr(|address| address | 1);
        let mut overlapped = OVERLAPPED { hEvent: event, ..<_>::default() };
        let (pipe, mut count) = (self.end.0.as_raw_handle(), 0);
        // SAFETY: the buffer has room, and the read is over before the block ends.
        unsafe {
            match check(ReadFile(pipe, buffer.as_mut_ptr(), wanted, null_mut(), &mut overlapped)) {
                // The bytes were there, so it can only be waiting for ones that were withdrawn.
                Err(error) if has_code(&error, ERROR_IO_PENDING) => {
                    CancelIoEx(pipe, &overlapped);
                }
                begun => begun?,
            }
            GetOverlappedResult(pipe, &overlapped, &mut count, 1);
        }
        if count == 0 { Err(ErrorKind::WouldBlock.into()) } else { Ok(count as usize) }
    }

    fn backlog_bound(&self) -> usize {
        self.others.iter().chain([self]).map(|it| it.backlog().unwrap_or(0) as usize).sum()
    }
}

/// A command's input.
pub struct Writer {
    end: Arc<End>,
    written: Option<Completion>,
    /// A write that the system still has, and whose count belongs to no caller.
    abandoned: Option<Completion>,
    is_terminal: bool,
    is_at_line_start: bool,
}

impl Writer {
    pub fn open() -> io::Result<(Self, OwnedHandle)> {
        let (end, theirs) = End::open(PIPE_ACCESS_OUTBOUND, GENERIC_READ | FILE_WRITE_ATTRIBUTES)?;
        Ok((Self::new(Arc::new(end), false), theirs))
    }

    /// Another writer for the same pipe, which leads to a terminal.
    pub fn keyboard(&self) -> Self {
        Self::new(Arc::clone(&self.end), true)
    }

    fn new(end: Arc<End>, is_terminal: bool) -> Self {
        Self { end, written: None, abandoned: None, is_terminal, is_at_line_start: true }
    }

    /// Writes one key without waiting. The key is dropped if the one before it has still not been taken.
    pub fn press(&mut self, key: u8) {
        if self.written.as_ref().is_none_or(|written| !written.is_empty()) {
            self.written = self.begin_write(&[key]).ok();
        }
    }

    fn begin_write(&self, bytes: &[u8]) -> io::Result<Completion> {
        let bytes = bytes[..bytes.len().min(INPUT_CAPACITY as usize)].to_vec();
        let (pipe, count) = (self.end.0.as_raw_handle(), bytes.len() as u32);
        // SAFETY: this is one overlapped write, of these bytes, on an attached pipe.
        unsafe { port::submit(bytes, |from, it| WriteFile(pipe, from, count, null_mut(), it)) }
    }
}

impl Sink for Writer {
    /// After `Pending`, the caller comes back with the same bytes, or abandons them.
    fn poll_write(&mut self, context: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        if let Some(abandoned) = &mut self.abandoned {
            let _ = ready!(Pin::new(abandoned).poll(context));
            self.abandoned = None;
        }
        let written = match &mut self.written {
            Some(written) => written,
            None => self.written.insert(self.begin_write(bytes)?),
        };
        let outcome = ready!(Pin::new(written).poll(context));
        self.written = None;
        let count = outcome.map_err(io::Error::other)??;
        self.is_at_line_start = bytes[..count].ends_with(b"\r");
        Poll::Ready(Ok(count))
    }

    fn abandon_write(&mut self) {
        self.abandoned = self.written.take().or(self.abandoned.take());
    }

    /// A console takes Ctrl-Z for the end only when it starts a line, and Enter follows.
    fn end_of_file_keys(&self) -> Option<Vec<u8>> {
        let keys: &[u8] = if self.is_at_line_start { b"\x1a\r" } else { b"\r\x1a\r" };
        self.is_terminal.then(|| keys.to_vec())
    }

    /// A console does not show its mode to the host.
    fn echo(&self) -> Option<Echo> {
        self.is_terminal.then_some(Echo::Program)
    }
}
