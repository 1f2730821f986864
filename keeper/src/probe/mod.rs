//! Measures a tree: its processor time, its memory, its ports, and whether it reads its input.
//!
//! Nothing here runs unless the host asks, and nothing changes what the tree sees.

#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "macos")]
mod macos;
mod subject;
mod terminal;

use std::os::fd::BorrowedFd;
use std::time::Duration;

use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::stat::fstat;
use nix::sys::time::TimeValLike;
use nix::time::ClockId;

#[cfg(target_os = "linux")]
use self::linux as system;
#[cfg(target_os = "macos")]
use self::macos as system;
use self::subject::Subject;
pub use self::system::cpu_clock;
use self::terminal::Terminal;
use crate::process_info::{Abilities, Process};
use crate::sample::{Query, Sample};

/// The probe of one task.
pub struct Probe {
    input: Option<nix::libc::stat>,
    sees_waits: bool,
    /// What the keeper's earlier tasks used.
    earlier_cpu_time: Duration,
    cpu_time: Duration,
}

impl Probe {
    /// To be made before the command's first process can be reaped.
    pub fn new(input: BorrowedFd, abilities: Abilities) -> Self {
        Self {
            input: fstat(input).ok(),
            sees_waits: abilities.thread_waits,
            earlier_cpu_time: children_cpu_time(),
            cpu_time: Duration::ZERO,
        }
    }

    /// `list` gives the tree as it is now. `terminal` is the command's side of its terminal.
    pub fn sample(
        &mut self,
        query: Query,
        terminal: Option<BorrowedFd>,
        list: impl FnOnce() -> Vec<Process>,
    ) -> Sample {
        let began = own_cpu_time();
        let processes = list();
        let terminal = terminal.filter(|_| query.input).and_then(Terminal::new);
        let input = self.input.filter(|_| query.input && self.sees_waits);
        let sample = system::sample(query, &Subject { processes: &processes, input, terminal });
        Sample {
            pids: processes.iter().filter(|it| it.is_alive()).map(|it| it.id.pid).collect(),
            cpu_time: self.total_cpu_time(sample.cpu_time),
            hides_input: terminal.is_some_and(|terminal| terminal.hides_input()),
            reads_keys: terminal.is_some_and(|terminal| terminal.reads_keys()),
            has_unread_input: terminal.is_some_and(|terminal| terminal.has_unread_input()),
            cost: own_cpu_time().saturating_sub(began),
            ..sample
        }
    }

    /// The processor time of the processes that have ended, or the last total if that is more.
    pub fn reaped_cpu_time(&mut self) -> Duration {
        self.total_cpu_time(Duration::ZERO)
    }

    /// A sum can come out short, as when a child is reaped after its parent has been read.
    fn total_cpu_time(&mut self, unreaped: Duration) -> Duration {
        let reaped = children_cpu_time().saturating_sub(self.earlier_cpu_time);
        self.cpu_time = self.cpu_time.max(reaped + unreaped);
        self.cpu_time
    }
}

/// The time of every process that the keeper has reaped, and of all that those reaped in turn.
fn children_cpu_time() -> Duration {
    getrusage(UsageWho::RUSAGE_CHILDREN).map_or(Duration::ZERO, |usage| {
        Duration::from_micros((usage.user_time() + usage.system_time()).num_microseconds() as u64)
    })
}

fn own_cpu_time() -> Duration {
    ClockId::CLOCK_THREAD_CPUTIME_ID.now().map_or(Duration::ZERO, Duration::from)
}
