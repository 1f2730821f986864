//! The probe on Linux, which reads `/proc`. A process that has gone meanwhile counts as nothing.

mod descriptors;
mod libuv;
mod memory;
mod ports;
mod readers;
mod thread;
mod waits;

use std::time::Duration;

use nix::time::{clock_getcpuclockid, clock_gettime};
use nix::unistd::Pid;

use self::descriptors::Descriptors;
use self::readers::Member;
use super::subject::Subject;
use crate::sample::{Query, Sample};
use crate::system::procfs;

/// The processor time of one process, without its children's. Any user may read it.
pub fn cpu_clock(pid: u32) -> Option<Duration> {
    let clock = clock_getcpuclockid(Pid::from_raw(pid.try_into().ok()?)).ok()?;
    clock_gettime(clock).ok().map(Duration::from)
}

pub(super) fn sample(query: Query, subject: &Subject) -> Sample {
    let mut sample = Sample::default();
    let mut members = Vec::new();
    for &process in subject.processes {
        let pid = process.id.pid;
        let stat = procfs::stat(pid).ok().flatten().map(|(_, stat)| stat).unwrap_or_default();
        sample.cpu_time += cpu_clock(pid).unwrap_or_default() + stat.reaped_cpu_time;
        sample.memory_bytes += stat.resident_bytes;
        if process.is_alive() {
            members.push(Member { process, stat, descriptors: None });
        }
    }
    if sample.memory_bytes > query.exact_memory_above {
        let measure =
            || memory::counted_once(members.iter().map(|it| (it.process, it.stat.resident_bytes)));
        sample.memory_bytes = measure();
        // A process that exits during the sum passes its share on to those that are read later.
        // A figure that would stop the task must not rest on that.
        if members.len() > 1 && (1..sample.memory_bytes).contains(&query.exact_memory_above) {
            sample.memory_bytes = sample.memory_bytes.min(measure());
        }
    }

    if query.ports || subject.input.is_some() {
        for member in &mut members {
            member.descriptors = Descriptors::of(member.process.id.pid, subject.input.as_ref());
        }
    }
    if query.ports {
        let sockets = members.iter().filter_map(|member| {
            Some((member.process.id.pid, member.descriptors.as_ref()?.sockets.as_slice()))
        });
        sample.ports = ports::listening(sockets);
    }
    if let Some(input) = &subject.input {
        readers::find(&members, input, subject.terminal, &mut sample);
    } else {
        sample.is_running = members.iter().any(|member| member.stat.is_running);
    }
    sample
}
