//! Finds descendants that are outside their task's job.
//!
//! A job that forbids breakaway still loses the children of a packaged (Microsoft Store) program,
//! such as `pwsh` or `python` from WindowsApps. All that ties them to the task is their parent's pid.

use std::collections::BTreeMap;
use std::io;
use std::os::windows::io::AsRawHandle;
use std::sync::LazyLock;

use windows_sys::Win32::System::Diagnostics::ToolHelp::{
    CreateToolhelp32Snapshot, PROCESSENTRY32W, Process32FirstW, Process32NextW, TH32CS_SNAPPROCESS,
};

use super::background::Background;
use super::notifier;
use super::process::Process;
use crate::runtime::Pool;
use crate::win32::own;

static POOL: LazyLock<Pool> = LazyLock::new(|| Pool::new("taskwarden-search", 4));

/// Searches the system's list of processes, which takes milliseconds, off the control thread.
pub struct EscapeeSearch {
    key: notifier::Key,
    running: Option<Background<Vec<Process>>>,
    /// The parents for the next search. Holding them keeps their pids from being used again.
    queued: BTreeMap<u32, Process>,
}

impl EscapeeSearch {
    /// Sets a thread aside, so that no search fails for want of one.
    pub fn new(key: notifier::Key) -> io::Result<Self> {
        POOL.reserve()?;
        Ok(Self { key, running: None, queued: BTreeMap::new() })
    }

    /// Has a search begin after this call, for the descendants of these.
    pub fn request<'a>(&mut self, parents: impl Iterator<Item = &'a Process>) {
        self.queued.extend(parents.map(|parent| (parent.pid, parent.clone())));
        self.start_queued();
    }

    pub fn is_running(&self) -> bool {
        self.running.is_some()
    }

    /// What a search that has just ended found. Some may be inside the job.
    pub fn take_found(&mut self) -> Vec<Process> {
        let Some(found) = self.running.as_mut().and_then(Background::result) else {
            return Vec::new();
        };
        self.running = None;
        self.start_queued();
        found
    }

    fn start_queued(&mut self) {
        if self.running.is_none() && !self.queued.is_empty() {
            let parents = std::mem::take(&mut self.queued);
            self.running = Some(Background::start(&POOL, self.key, move || descendants(&parents)));
        }
    }
}

/// The descendants of `parents` that are not among them.
fn descendants(parents: &BTreeMap<u32, Process>) -> Vec<Process> {
    let mut children = children_by_parent().unwrap_or_default();
    let mut unvisited: Vec<Process> = parents.values().cloned().collect();
    let mut found = Vec::new();
    while let Some(parent) = unvisited.pop() {
        let pids = children.remove(&parent.pid).unwrap_or_default();
        let strangers = pids.into_iter().filter(|pid| !parents.contains_key(pid));
        for child in strangers.filter_map(|pid| Process::open(pid).ok()) {
            if parent.is_parent_of(&child) && !child.is_console_host() {
                unvisited.push(child.clone());
                found.push(child);
            }
        }
    }
    found
}

fn children_by_parent() -> io::Result<BTreeMap<u32, Vec<u32>>> {
    // SAFETY: the handle is new.
    let snapshot = unsafe { own(CreateToolhelp32Snapshot(TH32CS_SNAPPROCESS, 0)) }?;
    let mut entry =
        PROCESSENTRY32W { dwSize: size_of::<PROCESSENTRY32W>() as u32, ..<_>::default() };
    let mut children = BTreeMap::<u32, Vec<u32>>::new();
    // SAFETY: the snapshot is open, and the entry states its own size.
    let mut has_entry = unsafe { Process32FirstW(snapshot.as_raw_handle(), &mut entry) };
    while has_entry != 0 {
        children.entry(entry.th32ParentProcessID).or_default().push(entry.th32ProcessID);
        // SAFETY: as above.
        has_entry = unsafe { Process32NextW(snapshot.as_raw_handle(), &mut entry) };
    }
    Ok(children)
}
