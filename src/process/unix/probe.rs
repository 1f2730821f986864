//! The host's side of a keeper's samples.

use std::mem;
use std::net::SocketAddr;
use std::time::Duration;

use taskwarden_keeper::{cpu_clock, sample as wire};

use crate::process::sample::{Port, Query, Reading, Sample, Writes};

/// What the keeper's last answers said.
#[derive(Default)]
pub struct Probe {
    pub cpu_time: Duration,
    pids: Vec<u32>,
    /// Each process's processor time at the last `may_have_grown`.
    clocks: Vec<(u32, Option<Duration>)>,
}

impl Probe {
    pub fn take_in(&mut self, sample: wire::Sample) -> Sample {
        let wire::Sample { pids, cpu_time, memory_bytes, ports, is_running, hides_input, .. } =
            sample;
        (self.cpu_time, self.pids) = (cpu_time, pids);
        let port = |(at, pid): (SocketAddr, u32)| Port { port: at.port(), address: at.ip(), pid };
        Sample {
            process_count: self.pids.len() as u64,
            cpu_time,
            memory_bytes,
            ports: ports.into_iter().map(port).collect(),
            reading: match sample.reading {
                wire::Reading::Unknown => Reading::Unknown,
                wire::Reading::Nobody => Reading::Nobody,
                wire::Reading::Blocked { timeout, is_exclusive, has_other_work } => {
                    Reading::Blocked { timeout, is_exclusive, has_other_work }
                }
            },
            is_running,
            hides_input,
            reads_keys: sample.reads_keys,
            has_unread_input: sample.has_unread_input,
            watches_files: sample.watches_files,
            is_sleeping: sample.is_sleeping,
            writes: Writes::default(),
            cost: sample.cost,
        }
    }

    /// A process cannot allocate or fork without running. A clock takes a fraction of a
    /// microsecond to read, and wakes no keeper.
    pub fn may_have_grown(&mut self) -> bool {
        /// More would hold up the control thread for milliseconds.
        const MAX_CLOCKS: usize = 1000;
        if !(1..=MAX_CLOCKS).contains(&self.pids.len()) {
            self.clocks.clear();
            return true;
        }
        let clocks = self.pids.iter().map(|&pid| (pid, cpu_clock(pid))).collect();
        mem::replace(&mut self.clocks, clocks) != self.clocks
            || self.clocks.iter().any(|(_, clock)| clock.is_none())
    }
}

pub fn on_wire(Query { input, ports, exact_memory_above }: Query) -> wire::Query {
    wire::Query { input, ports, exact_memory_above }
}
