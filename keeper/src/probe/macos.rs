//! The probe on macOS, through libproc. It cannot tell what a thread waits for, and it sees only
//! the processes of the keeper's own user.
//!
//! The names of Apple's structures and constants are those of xnu's `bsd/sys/proc_info.h`.

use std::collections::BTreeSet;
use std::mem::{MaybeUninit, offset_of};
use std::net::{IpAddr, SocketAddr};
use std::ptr;
use std::sync::LazyLock;
use std::time::Duration;

use nix::libc::{self, c_int};

use super::subject::Subject;
use crate::sample::{Query, Sample};

/// The processor time of one process, without its children's.
pub fn cpu_clock(pid: u32) -> Option<Duration> {
    usage(pid).map(|usage| from_mach_time(usage.ri_user_time + usage.ri_system_time))
}

pub(super) fn sample(query: Query, subject: &Subject) -> Sample {
    let mut sample = Sample::default();
    let mut sockets = BTreeSet::new();
    for process in subject.processes {
        let pid = process.id.pid;
        let Some(usage) = usage(pid) else { continue };
        let children = usage.ri_child_user_time + usage.ri_child_system_time;
        sample.cpu_time += from_mach_time(usage.ri_user_time + usage.ri_system_time + children);
        // Activity Monitor's figure. A shared page is charged to one owner, so this is exact.
        sample.memory_bytes += usage.ri_phys_footprint;
        if query.ports {
            let fresh = listeners(pid).filter(|listener| sockets.insert(listener.handle));
            sample.ports.extend(fresh.map(|listener| (listener.address(), pid)));
        }
    }
    sample
}

fn usage(pid: u32) -> Option<libc::rusage_info_v2> {
    let mut usage = MaybeUninit::<libc::rusage_info_v2>::zeroed();
    // SAFETY: the call writes the structure of this version, for which any bytes are valid.
    unsafe {
        (libc::proc_pid_rusage(pid as c_int, libc::RUSAGE_INFO_V2, usage.as_mut_ptr().cast()) == 0)
            .then(|| usage.assume_init())
    }
}

/// A tick is a nanosecond on Intel, and about 42 on Apple silicon. Under Rosetta,
/// `mach_timebase_info` gives the first, while the kernel counts in the second.
fn from_mach_time(ticks: u64) -> Duration {
    const NANOS_PER_SECOND: u64 = 1_000_000_000;
    static TICKS_PER_SECOND: LazyLock<u64> = LazyLock::new(|| {
        let (mut rate, mut size) = (0_u64, size_of::<u64>());
        let (name, into) = (c"hw.tbfrequency".as_ptr(), (&raw mut rate).cast());
        // SAFETY: the name ends with a NUL, and `rate` has the size that is given.
        unsafe { libc::sysctlbyname(name, into, &mut size, std::ptr::null_mut(), 0) };
        if rate == 0 { NANOS_PER_SECOND } else { rate }
    });
    let nanos = u128::from(ticks) * u128::from(NANOS_PER_SECOND) / u128::from(*TICKS_PER_SECOND);
    Duration::from_nanos(nanos as u64)
}

/// `struct socket_fdinfo` as it is for a TCP socket, with the fields that are not needed unnamed.
#[repr(C)]
struct Socket {
    _file: [u8; 160],
    /// `soi_so`, which is the same in every process that holds the socket.
    handle: u64,
    _protocol: [u8; 16],
    family: c_int,
    _options: [u8; 68],
    kind: c_int,
    _foreign_port: [u8; 8],
    /// Its lower half is the port, in network order.
    port: c_int,
    _foreign_address: [u8; 40],
    /// An IPv4 address is in the last four bytes.
    address: [u8; 16],
    _hops: [u8; 16],
    state: c_int,
    _rest: [u8; 444],
}

const _: () = assert!(
    size_of::<Socket>() == 792
        && offset_of!(Socket, family) == 184
        && offset_of!(Socket, kind) == 256
        && offset_of!(Socket, port) == 268
        && offset_of!(Socket, address) == 312
        && offset_of!(Socket, state) == 344
);

impl Socket {
    fn of(pid: u32, descriptor: c_int) -> Option<Self> {
        const PROC_PIDFDSOCKETINFO: c_int = 3;
        let (mut socket, size) = (MaybeUninit::<Self>::zeroed(), size_of::<Self>() as c_int);
        // SAFETY: the call writes at most `size` bytes, and any bytes are a valid `Socket`.
        unsafe {
            let into = socket.as_mut_ptr().cast();
            (libc::proc_pidfdinfo(pid as c_int, descriptor, PROC_PIDFDSOCKETINFO, into, size)
                == size)
                .then(|| socket.assume_init())
        }
    }

    fn is_listening(&self) -> bool {
        const SOCKINFO_TCP: c_int = 2;
        const TSI_S_LISTEN: c_int = 1;
        self.kind == SOCKINFO_TCP && self.state == TSI_S_LISTEN
    }

    fn address(&self) -> SocketAddr {
        let address = match (self.family, self.address) {
            (libc::AF_INET, [.., a, b, c, d]) => IpAddr::from([a, b, c, d]),
            (_, long) => IpAddr::from(long),
        };
        SocketAddr::new(address, u16::from_be(self.port as u16))
    }
}

fn listeners(pid: u32) -> impl Iterator<Item = Socket> {
    descriptors(pid)
        .into_iter()
        .filter(|descriptor| descriptor.proc_fdtype == libc::PROX_FDTYPE_SOCKET as u32)
        .filter_map(move |descriptor| Socket::of(pid, descriptor.proc_fd))
        .filter(Socket::is_listening)
}

fn descriptors(pid: u32) -> Vec<libc::proc_fdinfo> {
    let count = |bytes: c_int| bytes.max(0) as usize / size_of::<libc::proc_fdinfo>();
    let (pid, flavour) = (pid as c_int, libc::PROC_PIDLISTFDS);
    // SAFETY: without a buffer, this only gives a size, which has room for a few more.
    let size = unsafe { libc::proc_pidinfo(pid, flavour, 0, ptr::null_mut(), 0) };
    let mut list = vec![libc::proc_fdinfo { proc_fd: 0, proc_fdtype: 0 }; count(size)];
    let (into, size) = (list.as_mut_ptr().cast(), size_of_val(list.as_slice()) as c_int);
    // SAFETY: the call writes at most `size` bytes.
    list.truncate(count(unsafe { libc::proc_pidinfo(pid, flavour, 0, into, size) }));
    list
}
