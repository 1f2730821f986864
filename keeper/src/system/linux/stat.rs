//! The one parser of `/proc/PID/stat`.

use std::str;
use std::sync::LazyLock;
use std::time::Duration;

use nix::unistd::{SysconfVar, sysconf};

use crate::process_info::{Ancestry, Identity, Process, State};

static TICKS_PER_SECOND: LazyLock<u64> = LazyLock::new(|| setting(SysconfVar::CLK_TCK, 100));
static PAGE_BYTES: LazyLock<u64> = LazyLock::new(|| setting(SysconfVar::PAGE_SIZE, 4096));

/// What any user may read of a process, beyond what the process table has.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Stat {
    /// Its first thread is on a processor, or is ready for one.
    pub is_running: bool,
    /// The device number of its controlling terminal, or 0.
    pub terminal: u64,
    /// Its group is that terminal's foreground group.
    pub is_foreground: bool,
    /// The time of the children that it has reaped.
    pub reaped_cpu_time: Duration,
    pub resident_bytes: u64,
    /// The signal that suspended it, until its parent has been told.
    pub stop_signal: i32,
}

/// The line is `pid (name) state ...`, where the name may hold any bytes, brackets included.
pub fn parse_stat(line: &[u8]) -> Option<(Process, Stat)> {
    let pid = str::from_utf8(line.split(|&byte| byte == b' ').next()?).ok()?.parse().ok()?;
    let name_end = line.iter().rposition(|&byte| byte == b')')?;
    let fields: Vec<_> =
        str::from_utf8(&line[name_end + 1..]).ok()?.split_ascii_whitespace().collect();
    // Numbered as in proc_pid_stat(5).
    let signed = |position: usize| fields.get(position - 3)?.parse::<i64>().ok();
    let count = |position| u64::try_from(signed(position)?).ok();
    let id = |position| u32::try_from(signed(position)?).ok();

    let threads = count(20)?;
    let state = match fields[0] {
        // A process shows its first thread's state, and lives on while it has others.
        "Z" | "X" if threads <= 1 => State::Zombie,
        "T" => State::Suspended,
        _ => State::Running,
    };
    let process = Process {
        id: Identity { pid, birth: count(22)? },
        parent: id(4)?,
        ancestry: Ancestry::UNKNOWN,
        // These are -1 for a process that is being reaped, which so does not parse.
        group: id(5)?,
        session: id(6)?,
        state,
    };
    let ticks = count(16).unwrap_or(0).saturating_add(count(17).unwrap_or(0));
    let stat = Stat {
        is_running: fields[0] == "R",
        terminal: u64::from(signed(7)? as u32),
        is_foreground: signed(5) == signed(8),
        reaped_cpu_time: Duration::from_millis(ticks.saturating_mul(1000) / *TICKS_PER_SECOND),
        resident_bytes: count(24).unwrap_or(0).saturating_mul(*PAGE_BYTES),
        stop_signal: signed(52).unwrap_or(0) as i32,
    };
    Some((process, stat))
}

fn setting(name: SysconfVar, usual: u64) -> u64 {
    sysconf(name).ok().flatten().map_or(usual, |value| value as u64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fields_are_counted_from_the_end_of_the_name() {
        let line = b"7 (a) R 1 (b) T 1 7 7 34816 9 0 0 0 0 0 1 2 30 20 20 0 1 0 5 6 10 \
                     18446744073709551615 0 0 0 0 0 0 0 0 0 0 0 0 17 0 0 0 0 0 0 0 0 0 0 0 0 0 21\n";
        let expected = Stat {
            is_running: false,
            terminal: 34816,
            is_foreground: false,
            reaped_cpu_time: Duration::from_millis(500),
            resident_bytes: 10 * *PAGE_BYTES,
            stop_signal: 21,
        };
        assert_eq!(parse_stat(line).map(|it| it.1), Some(expected));
        assert_eq!(parse_stat(b"7 (a) R 1").map(|it| it.1), None);
    }
}
