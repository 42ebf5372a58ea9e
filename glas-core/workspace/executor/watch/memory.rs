//! The limit on all memory together. It counts pages in use, so address space that is only
//! reserved costs nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use super::commands::{Command, Role, heaviest};
use super::processes::{Process, bytes, number, read};
use super::{mebibytes, members};
use crate::confine::Settings;
use crate::protocol::setting;
use crate::sys::limits;

/// How long the machine may take to get a killed program's memory back.
const RELEASE_TIME: Duration = Duration::from_secs(2);

pub(super) struct MemoryLimit {
    limit: u64,
    /// What must stay available on the machine.
    reserve: u64,
    room: u64,
    last_stop: Option<Instant>,
}

/// The bytes that each process holds, with every page counted once.
#[derive(Default)]
pub(super) struct Holdings {
    by_process: BTreeMap<i32, u64>,
    /// Those whose creator has ended.
    orphans: Vec<Segment>,
}

/// System V shared memory, which outlives its processes.
struct Segment {
    id: i32,
    creator: i32,
    is_attached: bool,
    bytes: u64,
}

impl MemoryLimit {
    pub(super) fn new(settings: &Settings) -> Option<Self> {
        let limit = settings.number(setting::MEMORY)?;
        let reserve = settings.number(setting::MEMORY_RESERVE).unwrap_or(0);
        Some(Self { limit, reserve, room: limit, last_stop: None })
    }

    pub(super) fn room(&self) -> u64 {
        self.room
    }

    /// The commands to stop and why, if they hold too much beside the bytes in `folders`.
    pub(super) fn judge<'a>(
        &mut self,
        commands: &'a [Command<'a>],
        folders: u64,
    ) -> Option<(Vec<&'a Command<'a>>, String)> {
        let machine = read("/proc/meminfo");
        let available = bytes(&machine, &["MemAvailable:", "SwapFree:"]);
        let spare =
            if machine.is_empty() { u64::MAX } else { available.saturating_sub(self.reserve) };
        // Stopping a command frees no file, so files must leave room for the one that removes them.
        let folders = folders.min(self.limit / 2);
        let private: u64 = members(commands).map(|process| process.private).sum();
        // An exact count walks page tables, so it is made only if this cheap one is too high.
        let at_most = private + bytes(&machine, &["Shmem:"]).max(folders);
        self.room = self.limit.saturating_sub(at_most).min(spare);
        if self.room > 0 {
            return None;
        }
        // A child that is about to exec shows its parent's pages as its own, and one that ends
        // during the count leaves its share to be counted again. So an excess must show twice.
        let mut holdings = Holdings::default();
        for _ in 0..2 {
            holdings = Holdings::of(commands);
            self.room = self.limit.saturating_sub(folders + holdings.total()).min(spare);
            if self.room > 0 {
                return None;
            }
        }
        holdings.remove_abandoned();
        let total = folders + holdings.total();
        let weight = |command: &Command<'_>| command.sum(|process| holdings.of_process(process));
        let (chosen, why) = if total > self.limit {
            let limit = mebibytes(self.limit);
            let why = format!(
                "the sandbox reached its limit of {limit} of memory (`limits.total_memory_mib`)"
            );
            (heaviest(commands, weight, total, self.limit), why)
        } else if spare == 0 && self.last_stop.is_none_or(|stop| stop.elapsed() > RELEASE_TIME) {
            let largest = (commands.iter().filter(|command| command.role == Role::Command))
                .max_by_key(|command| weight(command))
                .filter(|command| weight(command) > self.limit / 8)?;
            let held = mebibytes(weight(largest));
            (vec![largest], format!("the machine was running out of memory, and it held {held}"))
        } else {
            return None;
        };
        self.last_stop = Some(Instant::now());
        Some((chosen, why))
    }
}

impl Holdings {
    fn of(commands: &[Command<'_>]) -> Self {
        let (mut held, mut memfds) = (BTreeMap::new(), BTreeSet::new());
        // Commands come first, so a file that an agent also has open counts as its command's.
        let mut ordered: Vec<_> = commands.iter().collect();
        ordered.sort_by_key(|command| command.role);
        for process in ordered.iter().flat_map(|command| &command.processes) {
            let files =
                process.open_files().filter(|file| file.is_memfd && memfds.insert(file.inode));
            held.insert(process.pid, files.map(|file| file.bytes).sum::<u64>());
        }
        for process in members(commands) {
            *held.entry(process.pid).or_default() += mapped(process, &memfds);
        }
        let mut orphans = Vec::new();
        for segment in segments() {
            match held.get_mut(&segment.creator) {
                Some(held) => *held += segment.bytes,
                None => orphans.push(segment),
            }
        }
        Self { by_process: held, orphans }
    }

    fn total(&self) -> u64 {
        self.by_process.values().chain(self.orphans.iter().map(|segment| &segment.bytes)).sum()
    }

    fn remove_abandoned(&mut self) {
        for segment in self.orphans.extract_if(.., |segment| !segment.is_attached) {
            limits::remove_segment(segment.id);
        }
    }

    fn of_process(&self, process: &Process) -> u64 {
        self.by_process.get(&process.pid).copied().unwrap_or(0)
    }

    pub(super) fn remove_segments_of(commands: &[&Command<'_>]) {
        let processes = commands.iter().flat_map(|command| &command.processes);
        let pids: BTreeSet<_> = processes.map(|process| process.pid).collect();
        for segment in segments().iter().filter(|segment| pids.contains(&segment.creator)) {
            limits::remove_segment(segment.id);
        }
    }
}

/// A process's share of the pages that it has mapped, but for those of files that are counted whole.
fn mapped(process: &Process, counted_memfds: &BTreeSet<u64>) -> u64 {
    let summary = read(&format!("/proc/{}/smaps_rollup", process.pid));
    if !summary.contains("Pss_Anon:") {
        // It has ended, or hides its mappings, or the kernel is too old to tell them apart.
        let status = read(&format!("/proc/{}/status", process.pid));
        return bytes(&status, &["RssAnon:", "RssShmem:", "VmSwap:"]);
    }
    let mut total = bytes(&summary, &["Pss_Anon:", "SwapPss:"]);
    if process.shared == 0 {
        return total;
    }
    let mut counts = false;
    for line in read(&format!("/proc/{}/smaps", process.pid)).lines() {
        let mut words = line.split_whitespace();
        match words.next() {
            Some("Pss:") if counts => total += bytes(line, &["Pss:"]),
            Some(range) if !range.ends_with(':') => {
                let is_shared = words.next().is_some_and(|mode| mode.ends_with('s'));
                let inode = words.nth(2).and_then(|inode| inode.parse().ok()).unwrap_or(0);
                let path = words.next().unwrap_or_default();
                counts = is_shared
                    && (path == "/dev/zero"
                        || path.starts_with("[anon_shmem:")
                        || (path.starts_with("/memfd:") && !counted_memfds.contains(&inode)));
            }
            _ => {}
        }
    }
    total
}

fn segments() -> Vec<Segment> {
    let segment = |line: &str| {
        let columns: Vec<_> = line.split_whitespace().collect();
        let column = |index: usize| columns.get(index)?.parse::<u64>().ok();
        Some(Segment {
            id: column(1)?.try_into().ok()?,
            creator: column(4)?.try_into().ok()?,
            is_attached: column(6)? > 0,
            bytes: column(14)? + column(15)?,
        })
    };
    read("/proc/sysvipc/shm").lines().filter_map(segment).collect()
}

/// How many programs the kernel has killed for lack of memory, on the whole machine.
pub(super) fn oom_kills() -> u64 {
    number(&read("/proc/vmstat"), "oom_kill ")
}
