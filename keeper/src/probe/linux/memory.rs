//! A tree's memory, with each page counted once.

use std::str;

use nix::errno::Errno;
use nix::libc;

use super::cpu_clock;
use crate::process_info::Process;
use crate::system::procfs;

/// Sums the proportional set sizes, in which a page is divided between all who map it. A process
/// that does not show its own counts with the resident size that comes with it.
pub fn counted_once(processes: impl Iterator<Item = (Process, u64)>) -> u64 {
    processes
        .filter(|(process, _)| !borrows_memory(process))
        .map(|(process, resident_bytes)| {
            match procfs::read(&format!("/proc/{}/smaps_rollup", process.id.pid), usize::MAX) {
                Ok(rollup) => proportional_bytes(&rollup).unwrap_or(0),
                Err(Errno::ESRCH) => 0,
                Err(_) if cpu_clock(process.id.pid).is_none() => 0,
                Err(_) => resident_bytes,
            }
        })
        .sum()
}

/// Between `vfork` and `exec`, a child shows all its parent's memory as its own.
fn borrows_memory(process: &Process) -> bool {
    const KCMP_VM: libc::c_int = 1;
    // SAFETY: the call takes and returns integers.
    unsafe { libc::syscall(libc::SYS_kcmp, process.id.pid, process.parent, KCMP_VM, 0, 0) == 0 }
}

fn proportional_bytes(rollup: &[u8]) -> Option<u64> {
    let size = str::from_utf8(rollup).ok()?.lines().find_map(|line| line.strip_prefix("Pss:"))?;
    Some(size.strip_suffix("kB")?.trim().parse::<u64>().ok()? * 1024)
}
