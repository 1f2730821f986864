//! The library's threads, shared by every supervisor in the process and started on first use.
//!
//! The control thread runs all timers, pipes and sockets, so it only moves bytes. Whatever can
//! block or take long runs on a [`Pool`].

mod clock;
mod pool;
mod thread;

use std::sync::LazyLock;
use std::{future, io};

use parking_lot::Mutex;
use tokio::runtime::{Builder, Handle};

pub use self::clock::{Clock, awake, date, sleep, sleep_until, timeout};
pub use self::pool::Pool;
pub use self::thread::block_write_signals;
use crate::error::Result;

/// More threads than most machines have cores, so that the system shares the processor between
/// a few long jobs and the short ones behind them.
static COMPUTE: LazyLock<Pool> = LazyLock::new(|| Pool::new("taskwarden-work", 8));
static TEMP_FILES: LazyLock<Pool> = LazyLock::new(|| Pool::new("taskwarden-temp", 4));
/// Large, because a lookup on a dead network share holds its thread, and must not hold up others.
static LOOKUPS: LazyLock<Pool> = LazyLock::new(|| Pool::new("taskwarden-path", 256));

/// The control thread. A start that fails, for want of descriptors or threads, is tried again by
/// the next call.
pub fn handle() -> io::Result<Handle> {
    static RUNNING: Mutex<Option<Handle>> = Mutex::new(None);
    let mut running = RUNNING.lock();
    match &*running {
        Some(handle) => Ok(handle.clone()),
        None => Ok(running.insert(start()?).clone()),
    }
}

/// Queues work that needs only the processor, such as folding or emulating. It must not block.
pub fn compute<T, F>(job: F) -> impl Future<Output = Result<T>> + Send + use<T, F>
where
    T: Send + 'static,
    F: FnOnce() -> Result<T> + Send + 'static,
{
    COMPUTE.run(job)
}

/// The threads for files in the temporary folder. Each store has threads of its own.
pub fn temp_files() -> &'static Pool {
    &TEMP_FILES
}

/// The threads that look for a program or a cwd ahead of a launch.
pub fn lookups() -> &'static Pool {
    &LOOKUPS
}

fn start() -> io::Result<Handle> {
    #[cfg(windows)]
    pin_library()?;
    // Before any command runs, because a command can use up the user's process limit.
    COMPUTE.reserve()?;
    TEMP_FILES.reserve()?;
    let runtime =
        Builder::new_current_thread().enable_all().on_thread_start(block_write_signals).build()?;
    let handle = runtime.handle().clone();
    thread::spawn("taskwarden", move || runtime.block_on(future::pending()))?;
    Ok(handle)
}

/// Node unloads an addon with the last worker that used it, whatever threads are running its code.
#[cfg(windows)]
fn pin_library() -> io::Result<()> {
    use windows_sys::Win32::System::LibraryLoader::{
        GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS, GET_MODULE_HANDLE_EX_FLAG_PIN, GetModuleHandleExW,
    };
    let flags = GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN;
    let mut library = std::ptr::null_mut();
    // SAFETY: with these flags the name is any address in the library, and is not read.
    match unsafe { GetModuleHandleExW(flags, pin_library as *const u16, &mut library) } {
        0 => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}
