//! A process, held by its handle. While the handle is open, no other process can get its pid.

use std::ffi::c_void;
use std::os::windows::io::{AsRawHandle, OwnedHandle};
use std::{io, ptr, slice};

use windows_sys::Wdk::System::Threading::{
    NtQueryInformationProcess, ProcessBasicInformation, ProcessCommandLineInformation,
};
use windows_sys::Win32::Foundation::{
    FILETIME, HANDLE, INVALID_HANDLE_VALUE, UNICODE_STRING, WAIT_OBJECT_0,
};
use windows_sys::Win32::System::Threading::{
    GetExitCodeProcess, GetProcessTimes, INFINITE, OpenProcess, PROCESS_BASIC_INFORMATION,
    PROCESS_NAME_FORMAT, PROCESS_NAME_NATIVE, PROCESS_NAME_WIN32, PROCESS_QUERY_INFORMATION,
    PROCESS_QUERY_LIMITED_INFORMATION, PROCESS_SYNCHRONIZE, PROCESS_TERMINATE,
    QueryFullProcessImageNameW, RegisterWaitForSingleObject, TerminateProcess, UnregisterWaitEx,
    WT_EXECUTEINWAITTHREAD, WT_EXECUTEONLYONCE, WaitForSingleObject,
};

use super::{bell, check, own};

/// The exit code of a process that we kill. It is what a Unix shell shows for SIGKILL.
pub const KILLED: u32 = 137;

pub struct Process {
    pub pid: u32,
    /// Before `handle`, which must stay open for as long as it is waited on.
    watch: Option<Watch>,
    handle: OwnedHandle,
}

impl Process {
    pub fn new(pid: u32, handle: OwnedHandle) -> Self {
        Self { pid, watch: None, handle }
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

    /// Unlike a job's messages, this ring is sure to come. The system's thread pool does the waiting.
    pub fn announce_exit(&mut self, bell: bell::Key) -> io::Result<()> {
        extern "system" fn ring(bell: *mut c_void, _timed_out: bool) {
            bell::ring(bell.addr());
        }
        let (mut wait, bell) = (ptr::null_mut(), ptr::without_provenance(bell));
        let flags = WT_EXECUTEINWAITTHREAD | WT_EXECUTEONLYONCE;
        // SAFETY: the handle outlives the wait, and the context is a mere number.
        check(unsafe {
            RegisterWaitForSingleObject(&mut wait, self.raw(), Some(ring), bell, INFINITE, flags)
        })?;
        self.watch = Some(Watch(wait));
        Ok(())
    }

    pub fn has_exited(&self) -> bool {
        // SAFETY: the handle is open.
        unsafe { WaitForSingleObject(self.raw(), 0) == WAIT_OBJECT_0 }
    }

    /// Only meaningful once it has exited.
    pub fn exit_code(&self) -> Option<u32> {
        let mut code = 0;
        // SAFETY: the handle is open, and `code` outlives the call.
        check(unsafe { GetExitCodeProcess(self.raw(), &mut code) }).ok().map(|()| code)
    }

    pub fn kill(&self) {
        if let Ok(handle) = open(self.pid, PROCESS_TERMINATE) {
            // SAFETY: the handle is open.
            unsafe { TerminateProcess(handle.as_raw_handle(), KILLED) };
        }
    }

    /// The pid that its parent had, which may be another's by now.
    pub fn parent_pid(&self) -> Option<u32> {
        let mut basics = PROCESS_BASIC_INFORMATION::default();
        let (into, size) = ((&raw mut basics).cast(), size_of_val(&basics) as u32);
        // SAFETY: `basics` is what this class fills in.
        let status = unsafe {
            NtQueryInformationProcess(self.raw(), ProcessBasicInformation, into, size, &mut 0)
        };
        (status >= 0).then_some(basics.InheritedFromUniqueProcessId as u32)
    }

    pub fn created_at(&self) -> Option<u64> {
        let [mut created, mut exited, mut kernel, mut user] = [FILETIME::default(); 4];
        // SAFETY: the handle is open, and the times outlive the call.
        check(unsafe {
            GetProcessTimes(self.raw(), &mut created, &mut exited, &mut kernel, &mut user)
        })
        .ok()?;
        Some(u64::from(created.dwHighDateTime) << 32 | u64::from(created.dwLowDateTime))
    }

    /// Its command line, or else the path of its program.
    pub fn command(&self) -> String {
        self.command_line().or_else(|| self.program(PROCESS_NAME_WIN32)).unwrap_or_default()
    }

    pub fn is_console_host(&self) -> bool {
        // The path with a drive letter cannot be had from a process that is exiting.
        let path = self.program(PROCESS_NAME_NATIVE).unwrap_or_default();
        path.to_ascii_lowercase().ends_with(r"\system32\conhost.exe")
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

struct Watch(HANDLE);

// SAFETY: any thread may end a wait.
unsafe impl Send for Watch {}

impl Drop for Watch {
    fn drop(&mut self) {
        // SAFETY: the wait is ended once. This waits only for a ring that is under way.
        unsafe { UnregisterWaitEx(self.0, INVALID_HANDLE_VALUE) };
    }
}
