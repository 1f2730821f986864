//! What the benchmark's work costs with no supervision. Prints milliseconds.
//!
//! - `floor run COUNT PROGRAM…`: the median of `posix_spawn`, reading the output, and waiting.
//! - `floor log FILE PROGRAM…`: one read loop from a 1 MiB pipe into a file.

use std::fs::File;
use std::io::{self, Read, Write};
use std::process::Command;
use std::time::{Duration, Instant};

fn main() -> io::Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let time = match &arguments[..] {
        [mode, count, argv @ ..] if mode == "run" => {
            let count: usize = count.parse().map_err(io::Error::other)?;
            let times = (0..count).map(|_| copy_output(argv, &mut [0; 64], io::sink()));
            let mut times = times.collect::<io::Result<Vec<_>>>()?;
            times.sort();
            times[count / 2]
        }
        [mode, file, argv @ ..] if mode == "log" => {
            copy_output(argv, &mut vec![0; 256 << 10], File::create(file)?)?
        }
        _ => return Err(io::Error::other("usage: floor run COUNT PROGRAM… | log FILE PROGRAM…")),
    };
    println!("{}", time.as_secs_f64() * 1e3);
    Ok(())
}

fn copy_output(argv: &[String], buffer: &mut [u8], mut to: impl Write) -> io::Result<Duration> {
    let began = Instant::now();
    let (mut from, theirs) = io::pipe()?;
    #[cfg(target_os = "linux")]
    nix::fcntl::fcntl(&from, nix::fcntl::FcntlArg::F_SETPIPE_SZ(1 << 20))?;
    let mut child = Command::new(&argv[0]).args(&argv[1..]).stdout(theirs).spawn()?;
    while let count @ 1.. = from.read(buffer)? {
        to.write_all(&buffer[..count])?;
    }
    child.wait()?;
    Ok(began.elapsed())
}
