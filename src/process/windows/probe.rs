//! Measures a job: its processor time, its memory and its ports. Windows does not show who reads.

use std::net::IpAddr;
use std::sync::LazyLock;
use std::time::{Duration, Instant};
use std::{mem, ptr, slice};

use windows_sys::Win32::Foundation::{ERROR_INSUFFICIENT_BUFFER, FILETIME, NO_ERROR};
use windows_sys::Win32::NetworkManagement::IpHelper::{
    GetExtendedTcpTable, MIB_TCP6ROW_OWNER_PID, MIB_TCPROW_OWNER_PID, TCP_TABLE_OWNER_PID_LISTENER,
};
use windows_sys::Win32::System::JobObjects::{
    JOBOBJECT_BASIC_ACCOUNTING_INFORMATION, JobObjectBasicAccountingInformation,
    QueryInformationJobObject,
};
use windows_sys::Win32::System::ProcessStatus::{K32GetProcessMemoryInfo, PROCESS_MEMORY_COUNTERS};
use windows_sys::Win32::System::Threading::GetProcessTimes;

use super::background::Background;
use super::job::Job;
use super::members::JobMembers;
use super::notifier;
use super::process::Process;
use crate::process::backend::Scope;
use crate::process::sample::{Port, Query, Sample};
use crate::runtime::Pool;
use crate::win32::ticks;

static POOL: LazyLock<Pool> = LazyLock::new(|| Pool::new("taskwarden-probe", 2));

pub struct Probe {
    key: notifier::Key,
    /// A sample that waits for its ports.
    pending: Option<(Sample, Background<Vec<Port>>)>,
    ready: Option<Sample>,
    cpu_time: Duration,
    /// The processes ever started and the memory in use, at the last `may_have_grown`.
    size: (u32, u64),
}

impl Probe {
    pub fn new(key: notifier::Key) -> Self {
        Self { key, pending: None, ready: None, cpu_time: Duration::ZERO, size: (0, 0) }
    }

    /// The result comes from `take`, at once or after a notification.
    pub fn start(&mut self, query: Query, job: &Job, members: &JobMembers) {
        let began = Instant::now();
        let processes: Vec<_> = members.running(Scope::Tree).map(|it| it.process.clone()).collect();
        let sample = Sample {
            process_count: processes.len() as u64,
            cpu_time: self.cpu_time(job, members),
            memory_bytes: processes.iter().map(private_bytes).sum(),
            cost: began.elapsed(),
            ..Sample::default()
        };
        if query.ports {
            // The handles keep the pids from passing to a stranger meanwhile.
            let is_ours = move |port: &Port| processes.iter().any(|it| it.pid == port.pid);
            let work = move || listeners().filter(is_ours).collect();
            self.pending = Some((sample, Background::start(&POOL, self.key, work)));
        } else {
            self.ready = Some(sample);
        }
    }

    pub fn take(&mut self) -> Option<Sample> {
        self.ready.take().or_else(|| {
            let ports = self.pending.as_mut()?.1.result()?;
            self.pending.take().map(|(sample, _)| Sample { ports, ..sample })
        })
    }

    /// The job counts its own, past and present. Those outside it count while they are held.
    pub fn cpu_time(&mut self, job: &Job, members: &JobMembers) -> Duration {
        let totals = accounting(job);
        let escapees = members.present(Scope::Tree).filter(|member| member.is_escapee);
        let ticks = (totals.TotalUserTime + totals.TotalKernelTime) as u64
            + escapees.map(|member| cpu_ticks(&member.process)).sum::<u64>();
        self.cpu_time = self.cpu_time.max(Duration::from_micros(ticks / 10));
        self.cpu_time
    }

    /// Processor time is counted too coarsely here to show that a process has run.
    pub fn may_have_grown(&mut self, job: &Job, members: &JobMembers) -> bool {
        let size = (accounting(job).TotalProcesses, members.processes().map(private_bytes).sum());
        mem::replace(&mut self.size, size) != size || members.is_incomplete()
    }
}

fn accounting(job: &Job) -> JOBOBJECT_BASIC_ACCOUNTING_INFORMATION {
    let mut totals = JOBOBJECT_BASIC_ACCOUNTING_INFORMATION::default();
    let (into, size) = ((&raw mut totals).cast(), size_of_val(&totals) as u32);
    let class = JobObjectBasicAccountingInformation;
    // SAFETY: the handle is open, and `totals` is what this class fills in.
    unsafe { QueryInformationJobObject(job.raw(), class, into, size, ptr::null_mut()) };
    totals
}

fn cpu_ticks(process: &Process) -> u64 {
    let [mut created, mut exited, mut kernel, mut user] = [FILETIME::default(); 4];
    // SAFETY: the handle is open, and the times outlive the call.
    unsafe { GetProcessTimes(process.raw(), &mut created, &mut exited, &mut kernel, &mut user) };
    ticks(kernel) + ticks(user)
}

/// The commit charge, which leaves out whatever is shared.
fn private_bytes(process: &Process) -> u64 {
    let mut counters = PROCESS_MEMORY_COUNTERS::default();
    let size = size_of_val(&counters) as u32;
    // SAFETY: the handle is open, and the call writes at most `size` bytes.
    unsafe { K32GetProcessMemoryInfo(process.raw(), &mut counters, size) };
    counters.PagefileUsage as u64
}

/// Every listening TCP socket on the machine.
fn listeners() -> impl Iterator<Item = Port> {
    const AF_INET: u32 = 2;
    const AF_INET6: u32 = 23;
    let port = |port: u32, address, pid| Port { port: u16::from_be(port as u16), address, pid };
    // SAFETY: these are the rows of those families' tables.
    let (v4, v6) =
        unsafe { (rows::<MIB_TCPROW_OWNER_PID>(AF_INET), rows::<MIB_TCP6ROW_OWNER_PID>(AF_INET6)) };
    let v4 = v4.into_iter().map(move |row| {
        port(row.dwLocalPort, IpAddr::from(row.dwLocalAddr.to_ne_bytes()), row.dwOwningPid)
    });
    v4.chain(
        v6.into_iter().map(move |it| port(it.dwLocalPort, it.ucLocalAddr.into(), it.dwOwningPid)),
    )
}

/// A table is a 32-bit count and then its rows.
///
/// # Safety
///
/// `Row` is the type of a row in this family's table.
unsafe fn rows<Row: Copy>(family: u32) -> Vec<Row> {
    let mut words = vec![0_u32; 2048];
    loop {
        let (table, mut size) = (words.as_mut_ptr().cast(), size_of_val(words.as_slice()) as u32);
        let class = TCP_TABLE_OWNER_PID_LISTENER;
        // SAFETY: the call writes at most `size` bytes.
        match unsafe { GetExtendedTcpTable(table, &mut size, 0, family, class, 0) } {
            ERROR_INSUFFICIENT_BUFFER => words = vec![0; words.len().max(size as usize / 4) * 2],
            NO_ERROR => break,
            _ => return Vec::new(),
        }
    }
    // SAFETY: the system has written this many rows, which need no more alignment than a word.
    unsafe { slice::from_raw_parts(words[1..].as_ptr().cast::<Row>(), words[0] as usize) }.to_vec()
}
