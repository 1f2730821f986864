//! A named pipe that belongs to the user, and admits nobody else.

use std::ffi::OsStr;
use std::io::{self, ErrorKind};
use std::os::windows::io::{AsRawHandle, OwnedHandle};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;
use std::{env, mem, ptr};

use tokio::net::windows::named_pipe::{ClientOptions, NamedPipeServer, ServerOptions};
use windows_sys::Win32::Foundation::{ERROR_ACCESS_DENIED, ERROR_PIPE_BUSY};
use windows_sys::Win32::System::JobObjects::{
    JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE, JOBOBJECT_EXTENDED_LIMIT_INFORMATION,
    JobObjectExtendedLimitInformation, QueryInformationJobObject,
};
use windows_sys::Win32::System::Pipes::GetNamedPipeServerProcessId;
use windows_sys::Win32::System::Threading::{
    CREATE_BREAKAWAY_FROM_JOB, CREATE_UNICODE_ENVIRONMENT, CreateProcessW, DETACHED_PROCESS,
    OpenProcess, PROCESS_INFORMATION, PROCESS_QUERY_LIMITED_INFORMATION, PROCESS_TERMINATE,
    STARTUPINFOW, TerminateProcess,
};

use super::HOLD_FLAG;
use crate::error::{Code, Error, Result};
use crate::holder::connection::Stream;
use crate::process::helper::Program as CommandLine;
use crate::runtime::{self, Pool};
use crate::win32::security::{for_user_alone, own_user, user_of};
use crate::win32::{check, has_code, own, wide};

/// A virus scanner can hold up the first start of a program for seconds.
const START_TIMEOUT: Duration = Duration::from_secs(20);
/// Between two clients, a pipe has no free instance for a moment.
const BUSY_RETRY: Duration = Duration::from_millis(5);

#[derive(Clone)]
pub struct Program(PathBuf);

impl Program {
    pub fn open(path: &Path) -> Self {
        Self(path.to_owned())
    }

    /// The holder inherits no handle, and connects to a pipe that its command line names.
    /// Cancel-safe: it then finds no pipe.
    pub async fn spawn(&self) -> Result<(Stream, Peer)> {
        let name = format!(r"\\.\pipe\taskwarden-start-{:x}", fastrand::u128(..));
        let failed = |cause| self.spawn_error(&cause);
        let pipe = create_pipe(name.as_ref(), true).map_err(failed)?;
        let program = self.clone();
        let process = runtime::lookups().run(move || program.spawn_outside_job(name)).await?;
        let connected = runtime::timeout(START_TIMEOUT, pipe.connect()).await;
        let mut peer = Peer(process);
        match connected.unwrap_or_else(|| Err(ErrorKind::TimedOut.into())) {
            Ok(()) => Ok((Box::pin(pipe), peer)),
            Err(cause) => {
                peer.kill();
                Err(failed(cause))
            }
        }
    }

    /// If a job forbids leaving it, the holder starts inside, and `check_independence` decides.
    fn spawn_outside_job(&self, pipe: String) -> Result<OwnedHandle> {
        let line = CommandLine::helper(&self.0, &[HOLD_FLAG.into(), pipe]);
        let created =
            line.and_then(|line| match create_process(&line, CREATE_BREAKAWAY_FROM_JOB) {
                Err(error) if has_code(&error, ERROR_ACCESS_DENIED) => create_process(&line, 0),
                created => created,
            });
        created.map_err(|cause| self.spawn_error(&cause))
    }

    fn spawn_error(&self, cause: &io::Error) -> Error {
        let is_missing = cause.kind() == ErrorKind::NotFound;
        let code = if is_missing { Code::NativeUnavailable } else { Code::SpawnFailed };
        Error::io(code, format_args!("Cannot start the holder {:?}", self.0), cause)
    }
}

fn create_process(program: &CommandLine, flags: u32) -> io::Result<OwnedHandle> {
    let (path, mut line, cwd) = (wide(&program.path), wide(&program.line), wide(&program.cwd));
    let startup = STARTUPINFOW { cb: size_of::<STARTUPINFOW>() as u32, ..<_>::default() };
    let mut made = PROCESS_INFORMATION::default();
    // SAFETY: the texts end with NULs, all that is pointed to outlives the call, and after it both
    // handles are new.
    unsafe {
        check(CreateProcessW(
            path.as_ptr(),
            line.as_mut_ptr(),
            ptr::null(),
            ptr::null(),
            0,
            flags | DETACHED_PROCESS | CREATE_UNICODE_ENVIRONMENT,
            ptr::null(),
            cwd.as_ptr(),
            &startup,
            &mut made,
        ))?;
        drop(own(made.hThread));
        own(made.hProcess)
    }
}

/// Fails in a holder that would end with its host. Only the holder can tell, because a breakaway
/// succeeds as far as the first of the host's nested jobs that forbids it.
pub fn check_independence() -> Result<()> {
    let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
    let (class, size) = (JobObjectExtendedLimitInformation, size_of_val(&limits) as u32);
    // SAFETY: no handle means this process's job, and `limits` has `size` bytes. Without a job the
    // call fails, and leaves the flags at zero.
    unsafe {
        QueryInformationJobObject(
            ptr::null_mut(),
            class,
            (&raw mut limits).cast(),
            size,
            ptr::null_mut(),
        )
    };
    if limits.BasicLimitInformation.LimitFlags & JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE == 0 {
        return Ok(());
    }
    let why = "No task can outlive this host: it runs in a job object that forbids breakaway, and \
               that ends its processes when it closes";
    Err(Error::new(Code::SpawnFailed, why))
}

/// The process at the other end.
pub struct Peer(OwnedHandle);

impl Peer {
    pub fn note_started(&mut self) {}

    /// Only a debugger suspends a process here, and no documented call resumes one.
    pub fn resume(&mut self) {}

    pub fn kill(&mut self) {
        // SAFETY: the handle is open.
        unsafe { TerminateProcess(self.0.as_raw_handle(), 1) };
    }
}

pub async fn connect(address: PathBuf, _: &Pool) -> io::Result<(Stream, Peer)> {
    let pipe = loop {
        match ClientOptions::new().open(pipe_name(&address)) {
            Err(error) if has_code(&error, ERROR_PIPE_BUSY) => runtime::sleep(BUSY_RETRY).await,
            opened => break opened?,
        }
    };
    let mut pid = 0;
    // SAFETY: the pipe is open, the pid outlives the call, and the process's handle is new.
    let process = unsafe {
        check(GetNamedPipeServerProcessId(pipe.as_raw_handle(), &mut pid))?;
        own(OpenProcess(PROCESS_QUERY_LIMITED_INFORMATION | PROCESS_TERMINATE, 0, pid))?
    };
    // Any user can create a pipe under the name of a holder that has gone.
    if user_of(process.as_raw_handle())? != own_user()? {
        return Err(io::Error::new(ErrorKind::PermissionDenied, "it belongs to another user"));
    }
    Ok((Box::pin(pipe), Peer(process)))
}

/// The holder was created outside the host's job and console.
pub fn leave_host() -> io::Result<()> {
    Ok(())
}

/// The connection to the host that started this holder.
pub fn first_connection() -> io::Result<Stream> {
    Ok(Box::pin(ClientOptions::new().open(env::args_os().nth(2).unwrap_or_default())?))
}

/// A holder sends Ctrl-C through its own executable, which cannot be deleted while it runs.
pub fn own_executable() -> PathBuf {
    env::current_exe().unwrap_or_default()
}

pub fn keeper_main() -> ExitCode {
    taskwarden_ctrl_c::main()
}

pub struct Listener {
    /// The instance that the next client gets. There always is one, so the name is never free.
    next: NamedPipeServer,
    name: PathBuf,
}

impl Listener {
    pub fn bind(address: PathBuf) -> io::Result<Self> {
        let name = pipe_name(&address);
        Ok(Self { next: create_pipe(name.as_ref(), true)?, name })
    }

    /// Nobody can delete a pipe.
    pub fn restore(&mut self) -> io::Result<()> {
        Ok(())
    }

    /// Cancel-safe.
    pub async fn accept(&mut self) -> io::Result<Stream> {
        let connected = self.next.connect().await;
        let pipe = mem::replace(&mut self.next, create_pipe(self.name.as_ref(), false)?);
        connected.map(|()| Box::pin(pipe) as Stream)
    }
}

fn pipe_name(address: &Path) -> PathBuf {
    let holder = address.file_stem().unwrap_or_default().to_string_lossy();
    format!(r"\\.\pipe\taskwarden-{holder}").into()
}

/// By default everybody may read a pipe. This one grants access only to the user.
fn create_pipe(name: &OsStr, is_first: bool) -> io::Result<NamedPipeServer> {
    let mut options = ServerOptions::new();
    options.first_pipe_instance(is_first).reject_remote_clients(true);
    // SAFETY: the attributes are valid throughout the call.
    for_user_alone(|it| unsafe {
        options.create_with_security_attributes_raw(name, ptr::from_mut(it).cast())
    })
}
