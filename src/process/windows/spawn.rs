//! Makes a process that is inside its job from its first instant.

use std::ffi::c_void;
use std::marker::PhantomData;
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::{io, ptr};

use windows_sys::Win32::Foundation::{HANDLE, HANDLE_FLAG_INHERIT, SetHandleInformation};
use windows_sys::Win32::System::Console::HPCON;
use windows_sys::Win32::System::Threading::{
    CREATE_NO_WINDOW, CREATE_SUSPENDED, CREATE_UNICODE_ENVIRONMENT, CreateProcessW,
    DeleteProcThreadAttributeList, EXTENDED_STARTUPINFO_PRESENT, InitializeProcThreadAttributeList,
    LPPROC_THREAD_ATTRIBUTE_LIST, PROC_THREAD_ATTRIBUTE_HANDLE_LIST,
    PROC_THREAD_ATTRIBUTE_JOB_LIST, PROC_THREAD_ATTRIBUTE_PSEUDOCONSOLE, PROCESS_INFORMATION,
    ResumeThread, STARTF_USESTDHANDLES, STARTUPINFOEXW, UpdateProcThreadAttribute,
};

use super::job::Job;
use super::process::Process;
use super::program::Program;
use super::{bell, check, wide};

pub enum Attachment {
    /// Input, output and errors.
    Streams([OwnedHandle; 3]),
    Console(HPCON),
}

/// May block. The process's exit rings the bell. On failure, none of the program's code has run.
pub fn spawn(
    program: &Program,
    attachment: Attachment,
    job: &Job,
    bell: bell::Key,
) -> io::Result<Process> {
    let (mut process, thread) = create_suspended(program, attachment, job)?;
    if !job.contains(&process) {
        process.kill();
        return Err(io::Error::other("the system started it outside its job"));
    }
    process.announce_exit(bell)?;
    // SAFETY: the handle is open.
    check((unsafe { ResumeThread(thread.as_raw_handle()) } != u32::MAX).into())?;
    Ok(process)
}

fn create_suspended(
    program: &Program,
    attachment: Attachment,
    job: &Job,
) -> io::Result<(Process, OwnedHandle)> {
    let (path, mut line, cwd) = (wide(&program.path), wide(&program.line), wide(&program.cwd));
    let jobs = [job.raw()];
    let streams = match &attachment {
        Attachment::Streams(streams) => streams.each_ref().map(AsRawHandle::as_raw_handle),
        // Given as null, they come from the console. Not given, they would be the host's.
        Attachment::Console(_) => [ptr::null_mut(); 3],
    };
    let mut flags = CREATE_SUSPENDED | CREATE_UNICODE_ENVIRONMENT | EXTENDED_STARTUPINFO_PRESENT;
    let mut attributes = Attributes::new(2)?;
    attributes.add_handles(PROC_THREAD_ATTRIBUTE_JOB_LIST, &jobs)?;
    match attachment {
        Attachment::Streams(_) => {
            // A console that nobody sees, which its children share. With none, each would open one.
            flags |= CREATE_NO_WINDOW;
            attributes.add_handles(PROC_THREAD_ATTRIBUTE_HANDLE_LIST, &streams)?;
            // As late as can be, since whatever else the host starts meanwhile may inherit them.
            streams.into_iter().try_for_each(make_inheritable)?;
        }
        Attachment::Console(console) => attributes.add_console(console)?,
    }

    let mut startup = STARTUPINFOEXW { lpAttributeList: attributes.raw(), ..<_>::default() };
    let basics = &mut startup.StartupInfo;
    basics.cb = size_of::<STARTUPINFOEXW>() as u32;
    basics.dwFlags = STARTF_USESTDHANDLES;
    [basics.hStdInput, basics.hStdOutput, basics.hStdError] = streams;

    let mut made = PROCESS_INFORMATION::default();
    // SAFETY: the texts end with NULs, all that is pointed to outlives the call, and after it both
    // handles are new.
    unsafe {
        check(CreateProcessW(
            path.as_ptr(),
            line.as_mut_ptr(),
            ptr::null(),
            ptr::null(),
            matches!(attachment, Attachment::Streams(_)).into(),
            flags,
            program.environment.as_ptr().cast(),
            cwd.as_ptr(),
            (&raw const startup).cast(),
            &mut made,
        ))?;
        let process = Process::new(made.dwProcessId, OwnedHandle::from_raw_handle(made.hProcess));
        Ok((process, OwnedHandle::from_raw_handle(made.hThread)))
    }
}

fn make_inheritable(handle: HANDLE) -> io::Result<()> {
    // SAFETY: this changes one flag of a handle that the caller owns.
    check(unsafe { SetHandleInformation(handle, HANDLE_FLAG_INHERIT, HANDLE_FLAG_INHERIT) })
}

/// The list points to its values, and does not copy them.
struct Attributes<'a> {
    list: Vec<usize>,
    values: PhantomData<&'a [HANDLE]>,
}

impl<'a> Attributes<'a> {
    fn new(count: u32) -> io::Result<Self> {
        let mut size = 0;
        // SAFETY: without a list, this only gives the size.
        unsafe { InitializeProcThreadAttributeList(ptr::null_mut(), count, 0, &mut size) };
        let mut list = vec![0_usize; size.div_ceil(size_of::<usize>())];
        let raw = list.as_mut_ptr().cast();
        // SAFETY: the list has `size` bytes.
        check(unsafe { InitializeProcThreadAttributeList(raw, count, 0, &mut size) })?;
        Ok(Self { list, values: PhantomData })
    }

    fn raw(&mut self) -> LPPROC_THREAD_ATTRIBUTE_LIST {
        self.list.as_mut_ptr().cast()
    }

    fn add_handles(&mut self, name: u32, handles: &'a [HANDLE]) -> io::Result<()> {
        self.add(name, handles.as_ptr().cast(), size_of_val(handles))
    }

    /// This attribute takes the handle itself, where the others take a pointer.
    fn add_console(&mut self, console: HPCON) -> io::Result<()> {
        self.add(PROC_THREAD_ATTRIBUTE_PSEUDOCONSOLE, console as *const c_void, size_of::<HPCON>())
    }

    fn add(&mut self, name: u32, value: *const c_void, size: usize) -> io::Result<()> {
        let (list, name) = (self.raw(), name as usize);
        // SAFETY: the list is initialised, and the value outlives it.
        check(unsafe {
            UpdateProcThreadAttribute(list, 0, name, value, size, ptr::null_mut(), ptr::null())
        })
    }
}

impl Drop for Attributes<'_> {
    fn drop(&mut self) {
        // SAFETY: the list is initialised.
        unsafe { DeleteProcThreadAttributeList(self.raw()) };
    }
}
