//! Win32's conventions for errors, handles and strings, in Rust's terms.

pub mod security;

use std::ffi::OsStr;
use std::io;
use std::os::windows::ffi::OsStrExt;
use std::os::windows::io::{FromRawHandle, OwnedHandle};

use windows_sys::Win32::Foundation::{FILETIME, HANDLE, WIN32_ERROR};
use windows_sys::Win32::System::SystemInformation::GetSystemTimeAsFileTime;
use windows_sys::core::BOOL;

/// The thread's last error, if the call failed.
pub fn check(succeeded: BOOL) -> io::Result<()> {
    if succeeded == 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

pub fn has_code(error: &io::Error, code: WIN32_ERROR) -> bool {
    error.raw_os_error() == Some(code.cast_signed())
}

/// Takes ownership of a new handle. Null and `INVALID_HANDLE_VALUE` are both failures.
///
/// # Safety
///
/// `handle` has just been opened for the caller, or is what its function returns on failure.
pub unsafe fn own(handle: HANDLE) -> io::Result<OwnedHandle> {
    check((handle.addr().cast_signed() > 0).into())?;
    // SAFETY: it is open, and the caller owns it.
    Ok(unsafe { OwnedHandle::from_raw_handle(handle) })
}

/// UTF-16, with a NUL at the end.
pub fn wide(text: impl AsRef<OsStr>) -> Vec<u16> {
    text.as_ref().encode_wide().chain([0]).collect()
}

/// A time as one number, in units of 100 ns.
pub fn ticks(time: FILETIME) -> u64 {
    u64::from(time.dwHighDateTime) << 32 | u64::from(time.dwLowDateTime)
}

/// In `ticks`, on the clock of processes' creation times.
pub fn now() -> u64 {
    let mut now = FILETIME::default();
    // SAFETY: the result outlives the call.
    unsafe { GetSystemTimeAsFileTime(&mut now) };
    ticks(now)
}
