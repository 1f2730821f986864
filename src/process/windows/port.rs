//! One completion port and one thread, for the pipes and jobs of every task.
//!
//! tokio's port takes no job. Its pipes always have a read in flight, whose bytes cannot be had
//! until the runtime next polls, so they could not be drained at the moment of an exit.

use std::os::windows::io::{AsRawHandle, OwnedHandle};
use std::sync::Arc;
use std::{io, ptr};

use parking_lot::Mutex;
use tokio::sync::oneshot;
use windows_sys::Win32::Foundation::{ERROR_IO_PENDING, HANDLE, INVALID_HANDLE_VALUE};
use windows_sys::Win32::System::IO::{
    CreateIoCompletionPort, GetQueuedCompletionStatus, OVERLAPPED,
};
use windows_sys::Win32::System::Threading::INFINITE;
use windows_sys::core::BOOL;

use super::notifier;
use crate::runtime::Pool;
use crate::win32::{check, has_code, own};

/// The completion key of every pipe. Any other is a `JobNotifier`'s.
const PIPE_KEY: usize = 0;

/// The outcome of a read or write: how many bytes it carried.
pub type Completion = oneshot::Receiver<io::Result<usize>>;

/// A read or write in flight. The system owns it from `submit` until the port gives it back, so
/// nobody has to wait for a cancellation.
#[repr(C)]
struct Operation {
    overlapped: OVERLAPPED,
    bytes: Vec<u8>,
    done: oneshot::Sender<io::Result<usize>>,
}

/// The port, which is never closed. A start that fails is tried again by the next call.
pub fn handle() -> io::Result<HANDLE> {
    static PORT: Mutex<Option<Arc<OwnedHandle>>> = Mutex::new(None);
    let mut port = PORT.lock();
    match &*port {
        Some(port) => Ok(port.as_raw_handle()),
        None => Ok(port.insert(start()?).as_raw_handle()),
    }
}

/// Sends the completions of this pipe to the port.
pub fn attach(pipe: &OwnedHandle) -> io::Result<()> {
    // SAFETY: both handles are open.
    let port = unsafe { CreateIoCompletionPort(pipe.as_raw_handle(), handle()?, PIPE_KEY, 0) };
    check((!port.is_null()).into())
}

/// Starts a read or write that owns its buffer.
///
/// # Safety
///
/// `begin` starts one overlapped read or write, of no more than these bytes, on an attached pipe.
pub unsafe fn submit(
    mut bytes: Vec<u8>,
    begin: impl FnOnce(*mut u8, *mut OVERLAPPED) -> BOOL,
) -> io::Result<Completion> {
    let (done, completion) = oneshot::channel();
    let buffer = bytes.as_mut_ptr();
    let operation = Box::into_raw(Box::new(Operation { overlapped: <_>::default(), bytes, done }));
    match check(begin(buffer, operation.cast())) {
        Err(error) if !has_code(&error, ERROR_IO_PENDING) => {
            // SAFETY: an operation that fails at once never reaches the port, so it is still ours.
            drop(unsafe { Box::from_raw(operation) });
            Err(error)
        }
        _ => Ok(completion),
    }
}

fn start() -> io::Result<Arc<OwnedHandle>> {
    // SAFETY: these arguments ask for a new port.
    let port = unsafe { own(CreateIoCompletionPort(INVALID_HANDLE_VALUE, ptr::null_mut(), 0, 1)) };
    let port = Arc::new(port?);
    let served = Arc::clone(&port);
    Pool::new("taskwarden-port", 1).execute(move || serve(&served)).map_err(io::Error::other)?;
    Ok(port)
}

fn serve(port: &OwnedHandle) {
    loop {
        let (mut count, mut key, mut overlapped) = (0, PIPE_KEY, ptr::null_mut());
        // SAFETY: the port is open, and the three results outlive the call.
        let outcome = check(unsafe {
            let port = port.as_raw_handle();
            GetQueuedCompletionStatus(port, &mut count, &mut key, &mut overlapped, INFINITE)
        });
        if key != PIPE_KEY {
            notifier::notify(key);
        } else if overlapped.is_null() {
            return tracing::error!(?outcome, "the completion port has failed");
        } else {
            // SAFETY: `submit` leaked this box, and the system has now finished with it.
            let operation = unsafe { Box::from_raw(overlapped.cast::<Operation>()) };
            let _ = operation.done.send(outcome.map(|()| count as usize));
        }
    }
}
