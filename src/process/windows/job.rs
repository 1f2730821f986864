//! The job object that holds every process of one task.

use std::mem::offset_of;
use std::os::windows::io::{AsRawHandle, OwnedHandle};
use std::{io, ptr};

use windows_sys::Win32::Foundation::{ERROR_MORE_DATA, HANDLE};
use windows_sys::Win32::System::JobObjects::{
    AssignProcessToJobObject, CreateJobObjectW, IsProcessInJob,
    JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION, JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE,
    JOBOBJECT_ASSOCIATE_COMPLETION_PORT, JOBOBJECT_BASIC_PROCESS_ID_LIST,
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION, JOBOBJECTINFOCLASS,
    JobObjectAssociateCompletionPortInformation, JobObjectBasicProcessIdList,
    JobObjectExtendedLimitInformation, QueryInformationJobObject, SetInformationJobObject,
    TerminateJobObject,
};

use super::process::{KILLED, Process};
use super::{notifier, port};
use crate::win32::{check, has_code, own};

/// The only handle to a job. When it closes, with the host or before, the system kills what is inside.
pub struct Job(OwnedHandle);

impl Job {
    /// An empty job that forbids breakaway.
    pub fn new() -> io::Result<Self> {
        // SAFETY: these arguments ask for a new job, without a name, that no child inherits.
        let job = Self(unsafe { own(CreateJobObjectW(ptr::null(), ptr::null())) }?);
        let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
        // Without the second flag, a crash waits for somebody to close a dialog.
        limits.BasicLimitInformation.LimitFlags =
            JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE | JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION;
        job.set(JobObjectExtendedLimitInformation, &limits)?;
        Ok(job)
    }

    pub fn raw(&self) -> HANDLE {
        self.0.as_raw_handle()
    }

    /// Notifies whenever a process comes or goes. The system may drop any of these messages.
    pub fn notify_changes(&self, key: notifier::Key) -> io::Result<()> {
        let association = JOBOBJECT_ASSOCIATE_COMPLETION_PORT {
            CompletionKey: ptr::without_provenance_mut(key),
            CompletionPort: port::handle()?,
        };
        self.set(JobObjectAssociateCompletionPortInformation, &association)
    }

    pub fn assign(&self, process: &Process) -> io::Result<()> {
        // SAFETY: both handles are open.
        check(unsafe { AssignProcessToJobObject(self.raw(), process.raw()) })
    }

    pub fn contains(&self, process: &Process) -> bool {
        let mut is_inside = 0;
        // SAFETY: both handles are open, and the answer outlives the call.
        unsafe { IsProcessInJob(process.raw(), self.raw(), &mut is_inside) != 0 && is_inside != 0 }
    }

    /// The processes inside at one instant, nested jobs included.
    pub fn pids(&self) -> io::Result<Vec<u32>> {
        type List = JOBOBJECT_BASIC_PROCESS_ID_LIST;
        const HEADER_WORDS: usize = offset_of!(List, ProcessIdList) / size_of::<usize>();
        let mut words = vec![0_usize; 16];
        loop {
            let (list, size) = (words.as_mut_ptr().cast::<List>(), size_of_val(&*words) as u32);
            // SAFETY: `words` is aligned for the list, and is `size` bytes long.
            let (outcome, listed, inside) = unsafe {
                let (class, length) = (JobObjectBasicProcessIdList, ptr::null_mut());
                let done = QueryInformationJobObject(self.raw(), class, list.cast(), size, length);
                (
                    check(done),
                    (*list).NumberOfProcessIdsInList as usize,
                    (*list).NumberOfAssignedProcesses as usize,
                )
            };
            match outcome {
                Ok(()) if inside <= words.len() - HEADER_WORDS => {
                    let pids = words.iter().skip(HEADER_WORDS).take(listed);
                    return Ok(pids.map(|&pid| pid as u32).collect());
                }
                Err(error) if !has_code(&error, ERROR_MORE_DATA) => return Err(error),
                _ => words = vec![0; words.len() * 4],
            }
        }
    }

    /// Kills every process inside, and returns before they are gone.
    pub fn kill_all(&self) {
        // SAFETY: the handle is open.
        unsafe { TerminateJobObject(self.raw(), KILLED.cast_unsigned()) };
    }

    fn set<T>(&self, class: JOBOBJECTINFOCLASS, value: &T) -> io::Result<()> {
        let (value, size) = (ptr::from_ref(value).cast(), size_of::<T>() as u32);
        // SAFETY: the system reads no more than `size` bytes, and follows no pointer in them.
        check(unsafe { SetInformationJobObject(self.raw(), class, value, size) })
    }
}
