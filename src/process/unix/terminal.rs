//! A pseudo-terminal.

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::sync::LazyLock;

use nix::errno::Errno;
use nix::fcntl::{self, OFlag};
use nix::libc;
use nix::pty::{self, PtyMaster, Winsize};
use nix::sys::stat::Mode;
use nix::sys::termios::{
    self, FlushArg, InputFlags, LocalFlags, SetArg, SpecialCharacterIndices, Termios,
};
use nix::unistd;
use tokio::io::Interest;

use super::end::{End, register};
use crate::output::TerminalSize;
use crate::process::sample::Echo;

const CTRL_D: u8 = 4;
/// A little less than the longest line that the system's terminals hold: 1,023 bytes, or 4,095.
const LINE_BYTES: usize = if cfg!(target_os = "macos") { 1000 } else { 4072 };

/// The host's side. Closing it hangs up on the command, so it stays open until the tree is gone.
#[derive(Clone)]
pub struct Terminal(End);

impl Terminal {
    /// Returns the host's side and the command's.
    /// `openpty` would leak both into whatever the host is forking.
    pub fn open(size: TerminalSize) -> io::Result<(Self, OwnedFd)> {
        let flags = OFlag::O_RDWR | OFlag::O_NOCTTY | OFlag::O_CLOEXEC;
        let master = pty::posix_openpt(flags)?;
        pty::grantpt(&master)?;
        pty::unlockpt(&master)?;
        let theirs = fcntl::open(other_side(&master)?.as_str(), flags, Mode::empty())?;

        // Without this, a backspace erases one byte of a character.
        let mut settings = termios::tcgetattr(&theirs)?;
        settings.input_flags |= InputFlags::IUTF8;
        // macOS would echo the end-of-file key as `^D` and two backspaces: `1` would read `1D`.
        if cfg!(target_os = "macos") {
            settings.local_flags -= LocalFlags::ECHOCTL;
        }
        termios::tcsetattr(&theirs, SetArg::TCSANOW, &settings)?;

        let terminal = Self(register(master.into(), Interest::READABLE | Interest::WRITABLE)?);
        terminal.resize(size)?;
        Ok((terminal, theirs))
    }

    /// Whether the host's side of a terminal ends when the other side is closed. Under gVisor it
    /// does not.
    pub fn reports_hangups() -> bool {
        static REPORTS: LazyLock<bool> = LazyLock::new(|| {
            let closed = Terminal::open(TerminalSize { cols: 1, rows: 1 }).map(|(ours, _)| ours);
            !closed.is_ok_and(|it| unistd::read(&it.0, &mut [0]) == Err(Errno::EAGAIN))
        });
        *REPORTS
    }

    pub fn master(&self) -> End {
        self.0.clone()
    }

    pub fn resize(&self, size: TerminalSize) -> io::Result<()> {
        let size = Winsize { ws_row: size.rows, ws_col: size.cols, ws_xpixel: 0, ws_ypixel: 0 };
        // SAFETY: this request reads one `winsize`, which outlives the call.
        Errno::result(unsafe {
            libc::ioctl(self.0.as_raw_fd(), libc::TIOCSWINSZ, &raw const size)
        })?;
        Ok(())
    }

    /// On macOS a process cannot exit while its terminal holds output, as one does after Ctrl-S.
    pub fn unblock_exits(&self) {
        if cfg!(target_os = "macos") {
            let _ = termios::tcflush(&self.0, FlushArg::TCOFLUSH);
        }
    }

    /// The settings, if the terminal collects input a line at a time.
    fn line_mode(&self) -> Option<Termios> {
        termios::tcgetattr(&self.0).ok().filter(|it| it.local_flags.contains(LocalFlags::ICANON))
    }
}

/// Types into a terminal.
pub struct Keyboard {
    terminal: Terminal,
    last_typed: Option<u8>,
    /// Typed since a line was last handed to the program.
    line_bytes: usize,
}

impl Keyboard {
    pub fn new(terminal: Terminal) -> Self {
        Self { terminal, last_typed: None, line_bytes: 0 }
    }

    /// Types as many of `bytes` as the terminal takes now.
    ///
    /// In line mode it silently drops what a line has no room for. So a long line is handed over in
    /// parts, by the end-of-file key. That key always follows a character of the line in the same
    /// write, because on an empty line it would end the input.
    pub fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let Some(&first) = bytes.first() else { return Ok(0) };
        if self.line_bytes >= LINE_BYTES {
            match self.terminal.line_mode() {
                Some(settings) => {
                    return match submit_key(&settings, first) {
                        Some(key) => self.send(&[first, key], key).map(|count| count.min(1)),
                        None => self.send(&[first], CTRL_D),
                    };
                }
                None => self.line_bytes = 0,
            }
        }
        self.send(&bytes[..bytes.len().min(LINE_BYTES - self.line_bytes)], CTRL_D)
    }

    pub fn echo(&self) -> Option<Echo> {
        let flags = termios::tcgetattr(&self.terminal.0).ok()?.local_flags;
        if flags.contains(LocalFlags::ECHO) {
            Some(Echo::Terminal)
        } else {
            (!flags.contains(LocalFlags::ICANON)).then_some(Echo::Program)
        }
    }

    fn send(&mut self, bytes: &[u8], submit_key: u8) -> io::Result<usize> {
        let typed = &bytes[..unistd::write(&self.terminal.0, bytes)?];
        self.line_bytes = match memchr::memrchr3(b'\n', b'\r', submit_key, typed) {
            Some(line_end) => typed.len() - line_end - 1,
            None => self.line_bytes + typed.len(),
        };
        self.last_typed = typed.last().copied().or(self.last_typed);
        Ok(typed.len())
    }

    /// The keys that give end-of-file. After an unfinished line that takes two, since the first
    /// Ctrl-D only submits the line.
    pub fn end_of_file_keys(&self) -> Vec<u8> {
        let Some(settings) = self.terminal.line_mode() else { return vec![CTRL_D] };
        let key = settings.control_chars[SpecialCharacterIndices::VEOF as usize];
        let return_ends_line = settings.input_flags.contains(InputFlags::ICRNL);
        let is_at_line_start = (self.last_typed)
            .is_none_or(|last| last == b'\n' || last == key || (last == b'\r' && return_ends_line));
        vec![key; if is_at_line_start { 1 } else { 2 }]
    }
}

/// The key that hands over a line that ends in `last`. `None` if there is no such key, or if `last`
/// is itself a key that edits or ends the line.
fn submit_key(settings: &Termios, last: u8) -> Option<u8> {
    let key = settings.control_chars[SpecialCharacterIndices::VEOF as usize];
    let is_special = matches!(last, b'\n' | b'\r')
        || (last != libc::_POSIX_VDISABLE && settings.control_chars.contains(&last));
    (key != libc::_POSIX_VDISABLE && !is_special).then_some(key)
}

#[cfg(target_os = "linux")]
fn other_side(master: &PtyMaster) -> io::Result<String> {
    Ok(pty::ptsname_r(master)?)
}

/// This is what `ptsname_r` does, which the `libc` crate does not declare here.
#[cfg(target_os = "macos")]
fn other_side(master: &PtyMaster) -> io::Result<String> {
    let mut name = [0u8; 128];
    // SAFETY: this request writes at most 128 bytes.
    Errno::result(unsafe {
        libc::ioctl(master.as_raw_fd(), libc::TIOCPTYGNAME.into(), name.as_mut_ptr())
    })?;
    let name = std::ffi::CStr::from_bytes_until_nul(&name).map_err(io::Error::other)?;
    Ok(name.to_string_lossy().into_owned())
}
