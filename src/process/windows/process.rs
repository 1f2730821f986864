//! A process, held by its handle. While the handle is open, no other process can get its pid.

use std::ffi::c_void;
use std::os::windows::io::{AsRawHandle, OwnedHandle};
use std::sync::Arc;
use std::time::Duration;
use std::{io, ptr, slice};

use windows_sys::Wdk::System::Threading::{
    NtQueryInformationProcess, ProcessBasicInformation, ProcessCommandLineInformation,
};
use windows_sys::Win32::Foundation::{
    ERROR_INSUFFICIENT_BUFFER, FILETIME, HANDLE, INVALID_HANDLE_VALUE, UNICODE_STRING,
    WAIT_OBJECT_0,
};
use windows_sys::Win32::Storage::Packaging::Appx::GetPackageFullName;
use windows_sys::Win32::System::Threading::{
    GetExitCodeProcess, GetProcessTimes, INFINITE, OpenProcess, PROCESS_BASIC_INFORMATION,
    PROCESS_NAME_FORMAT, PROCESS_NAME_NATIVE, PROCESS_NAME_WIN32, PROCESS_QUERY_INFORMATION,
    PROCESS_QUERY_LIMITED_INFORMATION, PROCESS_SYNCHRONIZE, PROCESS_TERMINATE,
    QueryFullProcessImageNameW, RegisterWaitForSingleObject, TerminateProcess, UnregisterWaitEx,
    WT_EXECUTEINWAITTHREAD, WT_EXECUTEONLYONCE, WaitForSingleObject,
};

use super::notifier;
use crate::win32::{check, own, ticks};

/// The exit code of a process that we kill. It is what a Unix shell shows for SIGKILL.
pub const KILLED: i32 = 137;

/// Clones share one handle.
#[derive(Clone)]
pub struct Process {
    pub pid: u32,
    /// The pid that its parent had, which may be another's by now. 0 if unknown.
    pub parent_pid: u32,
    handle: Arc<OwnedHandle>,
}

impl Process {
    pub fn new(pid: u32, handle: OwnedHandle) -> Self {
        let basics = basic_information(handle.as_raw_handle());
        Self {
            pid,
            parent_pid: basics.map_or(0, |basics| basics.InheritedFromUniqueProcessId as u32),
            handle: Arc::new(handle),
        }
    }

    pub fn open(pid: u32) -> io::Result<Self> {
        // Windows needs only the lesser right, which it grants more often. Wine needs the greater.
        let handle = open(pid, PROCESS_QUERY_INFORMATION | PROCESS_SYNCHRONIZE)
            .or_else(|_| open(pid, PROCESS_QUERY_LIMITED_INFORMATION | PROCESS_SYNCHRONIZE))?;
        Ok(Self::new(pid, handle))
    }

    pub fn raw(&self) -> HANDLE {
        self.handle.as_raw_handle()
    }

    /// Notifies `key` when it exits. Unlike a job's messages, this one is sure to come.
    pub fn watch_exit(&self, key: notifier::Key) -> io::Result<ExitWatch> {
        extern "system" fn on_exit(key: *mut c_void, _timed_out: bool) {
            notifier::notify(key.addr());
        }
        let (mut wait, key) = (ptr::null_mut(), ptr::without_provenance(key));
        let flags = WT_EXECUTEINWAITTHREAD | WT_EXECUTEONLYONCE;
        // SAFETY: the watch keeps the handle open, and the context is a mere number.
        check(unsafe {
            RegisterWaitForSingleObject(&mut wait, self.raw(), Some(on_exit), key, INFINITE, flags)
        })?;
        Ok(ExitWatch { wait, _process: Arc::clone(&self.handle) })
    }

    /// Blocks until it exits, and says whether it did in time.
    pub fn wait(&self, timeout: Duration) -> bool {
        // SAFETY: the handle is open.
        unsafe { WaitForSingleObject(self.raw(), timeout.as_millis() as u32) == WAIT_OBJECT_0 }
    }

    pub fn has_exited(&self) -> bool {
        self.wait(Duration::ZERO)
    }

    /// Signed, as cmd.exe shows it. Only meaningful once it has exited.
    pub fn exit_code(&self) -> Option<i32> {
        let mut code = 0;
        // SAFETY: the handle is open, and `code` outlives the call.
        check(unsafe { GetExitCodeProcess(self.raw(), &mut code) }).ok()?;
        Some(code.cast_signed())
    }

    pub fn kill(&self) {
        if let Ok(handle) = open(self.pid, PROCESS_TERMINATE) {
            // SAFETY: the handle is open.
            unsafe { TerminateProcess(handle.as_raw_handle(), KILLED.cast_unsigned()) };
        }
    }

    /// In the units of `ticks`. It is not kept, because Wine sets it only once the process has started.
    pub fn created_at(&self) -> Option<u64> {
        let [mut created, mut exited, mut kernel, mut user] = [FILETIME::default(); 4];
        // SAFETY: the handle is open, and the times outlive the call.
        check(unsafe {
            GetProcessTimes(self.raw(), &mut created, &mut exited, &mut kernel, &mut user)
        })
        .ok()?;
        Some(ticks(created))
    }

    /// A process that is younger than the child has only been given the parent's old pid.
    pub fn is_parent_of(&self, child: &Self) -> bool {
        let ages = self.created_at().zip(child.created_at());
        child.parent_pid == self.pid && ages.is_some_and(|(parent, child)| parent <= child)
    }

    /// Whether it belongs to an MSIX package, as programs from the Microsoft Store do.
    pub fn is_packaged(&self) -> bool {
        // SAFETY: without a buffer, this only gives the length of the package's name.
        let outcome = unsafe { GetPackageFullName(self.raw(), &mut 0, ptr::null_mut()) };
        outcome == ERROR_INSUFFICIENT_BUFFER
    }

    /// Its command line, or else the path of its program.
    pub fn command(&self) -> String {
        self.command_line().or_else(|| self.program(PROCESS_NAME_WIN32)).unwrap_or_default()
    }

    /// The system starts one conhost.exe for each console. It exits soon after the last user does.
    pub fn is_console_host(&self) -> bool {
        self.has_path_ending(r"\system32\conhost.exe")
    }

    pub fn is_cmd(&self) -> bool {
        self.has_path_ending(r"\cmd.exe")
    }

    fn has_path_ending(&self, ending: &str) -> bool {
        // The path with a drive letter cannot be had from a process that is exiting.
        let path = self.program(PROCESS_NAME_NATIVE).unwrap_or_default();
        path.to_ascii_lowercase().ends_with(ending)
    }

    fn program(&self, form: PROCESS_NAME_FORMAT) -> Option<String> {
        let mut path = [0; 1024];
        let mut length = path.len() as u32;
        // SAFETY: `path` has room for `length` units.
        check(unsafe {
            QueryFullProcessImageNameW(self.raw(), form, path.as_mut_ptr(), &mut length)
        })
        .ok()?;
        Some(String::from_utf16_lossy(&path[..length as usize]))
    }

    fn command_line(&self) -> Option<String> {
        let (class, mut size) = (ProcessCommandLineInformation, 0);
        // SAFETY: without a buffer, this only gives the size.
        unsafe { NtQueryInformationProcess(self.raw(), class, ptr::null_mut(), 0, &mut size) };
        let length = (size as usize).div_ceil(size_of::<UNICODE_STRING>());
        let mut buffer = vec![UNICODE_STRING::default(); length];
        // SAFETY: the buffer has `size` bytes.
        let status = unsafe {
            NtQueryInformationProcess(self.raw(), class, buffer.as_mut_ptr().cast(), size, &mut 0)
        };
        let line = buffer.first().filter(|line| status >= 0 && line.Length > 0)?;
        // SAFETY: the system has put this many bytes of text in the rest of the buffer.
        let units = unsafe { slice::from_raw_parts(line.Buffer, usize::from(line.Length) / 2) };
        Some(String::from_utf16_lossy(units))
    }
}

fn open(pid: u32, access: u32) -> io::Result<OwnedHandle> {
    // SAFETY: the handle is new.
    unsafe { own(OpenProcess(access, 0, pid)) }
}

pub fn basic_information(process: HANDLE) -> Option<PROCESS_BASIC_INFORMATION> {
    let mut basics = PROCESS_BASIC_INFORMATION::default();
    let (into, size) = ((&raw mut basics).cast(), size_of_val(&basics) as u32);
    // SAFETY: `basics` is what this class fills in.
    let status =
        unsafe { NtQueryInformationProcess(process, ProcessBasicInformation, into, size, &mut 0) };
    (status >= 0).then_some(basics)
}

/// A wait for a process's exit on the system's thread pool. Dropping it cancels the wait.
pub struct ExitWatch {
    wait: HANDLE,
    _process: Arc<OwnedHandle>,
}

// SAFETY: any thread may cancel a wait.
unsafe impl Send for ExitWatch {}

impl Drop for ExitWatch {
    fn drop(&mut self) {
        // SAFETY: the wait is cancelled once. This blocks only for a callback that is under way.
        unsafe { UnregisterWaitEx(self.wait, INVALID_HANDLE_VALUE) };
    }
}
