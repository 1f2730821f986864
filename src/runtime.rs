//! The one small runtime, shared by every supervisor in the process and started on first use.
//!
//! One thread runs all timers, pipes and sockets, so nothing on it may block. Disk access and
//! long computations go to its few blocking threads.

use std::time::{Duration, UNIX_EPOCH};
use std::{future, io, thread};

use parking_lot::Mutex;
use tokio::runtime::{Builder, Handle};

const BLOCKING_THREADS: usize = 4;

/// A start that fails, for want of descriptors or threads, is tried again by the next call.
pub fn handle() -> io::Result<Handle> {
    static RUNNING: Mutex<Option<Handle>> = Mutex::new(None);
    let mut running = RUNNING.lock();
    match &*running {
        Some(handle) => Ok(handle.clone()),
        None => Ok(running.insert(start()?).clone()),
    }
}

fn start() -> io::Result<Handle> {
    #[cfg(windows)]
    pin_library()?;
    let runtime = Builder::new_current_thread()
        .enable_all()
        .max_blocking_threads(BLOCKING_THREADS)
        .thread_name("taskwarden-disk")
        .on_thread_start(block_write_signals)
        .build()?;
    let handle = runtime.handle().clone();
    thread::Builder::new().name("taskwarden".into()).spawn(move || {
        block_write_signals();
        let _tracing = crate::trace::scope();
        runtime.block_on(future::pending::<()>());
    })?;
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

/// Turns a write to a closed pipe, or past the file size limit, into an error on this thread,
/// whatever the host has done with those signals.
pub fn block_write_signals() {
    #[cfg(unix)]
    {
        use nix::sys::signal::Signal;
        let _ = (Signal::SIGPIPE | Signal::SIGXFSZ).thread_block();
    }
}

/// Time spent awake since some fixed moment.
#[cfg(unix)]
pub fn awake() -> Duration {
    use std::sync::LazyLock;
    use std::time::Instant;
    static ORIGIN: LazyLock<Instant> = LazyLock::new(Instant::now);
    ORIGIN.elapsed()
}

/// Time spent awake since some fixed moment. Here `Instant` may run on while the machine sleeps.
#[cfg(windows)]
pub fn awake() -> Duration {
    use windows_sys::Win32::System::WindowsProgramming::QueryUnbiasedInterruptTime;
    let mut tenths_of_micros = 0;
    // SAFETY: the result outlives the call, which fails only for a null pointer.
    unsafe { QueryUnbiasedInterruptTime(&mut tenths_of_micros) };
    Duration::from_micros(tenths_of_micros / 10)
}

/// The wall clock, as time since the epoch.
pub fn date() -> Duration {
    UNIX_EPOCH.elapsed().unwrap_or_default()
}

/// Waits for `length` of awake time, counted from this call.
pub fn sleep(length: Duration) -> impl Future<Output = ()> {
    sleep_until(awake().saturating_add(length))
}

/// Waits until `awake()` reaches `deadline`.
pub async fn sleep_until(deadline: Duration) {
    const LONGEST_STEP: Duration = Duration::from_secs(24 * 60 * 60);
    // Asking again keeps this right where tokio's clock runs on while the machine is suspended.
    while let Some(left) = deadline.checked_sub(awake()).filter(|left| !left.is_zero()) {
        tokio::time::sleep(left.min(LONGEST_STEP)).await;
    }
}
