//! Limits on files. Stopping a command removes none, so only one that goes on adding is stopped,
//! and one that reads or removes runs as ever.

use std::collections::BTreeMap;
use std::fs::File;
use std::os::fd::AsFd;

use super::commands::{Command, Role};
use super::processes::{OpenFile, Process};
use super::{mebibytes, members};
use crate::confine::Settings;
use crate::protocol::setting;
use crate::sys::limits::free_bytes;

pub(super) const ADVICE: &str = "Remove files there before writing more.";
/// The suspicion at which a command is stopped. Plain evidence gives it at once.
const CERTAIN: u8 = 6;

pub(super) enum Verdict<'a> {
    Fine,
    /// A limit has just been reached, and no running command is to blame.
    Reached(String),
    Stop(&'a Command<'a>, String),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Medium {
    Memory,
    Disk,
}

/// Finds the command that makes some folders grow beyond a limit.
#[derive(Default)]
pub(super) struct Quota {
    used: u64,
    /// Beyond the limit, a little more may be written before the next command is stopped.
    tolerated: u64,
    /// Each command's at the last look, by its leader.
    earlier: BTreeMap<i32, Traffic>,
    suspicion: BTreeMap<i32, u8>,
}

/// The bytes that a command has moved so far.
#[derive(Clone, Copy, Default)]
struct Traffic {
    read: u64,
    /// To anything, through a mapping of shared memory too.
    written: u64,
    to_disk: u64,
}

impl Traffic {
    fn of(command: &Command<'_>) -> Self {
        Self {
            read: command.sum(|process| process.io.read),
            written: command.sum(|process| process.io.written + process.shared),
            to_disk: command.sum(|process| process.io.written_to_disk),
        }
    }
}

impl Quota {
    pub(super) fn writer<'a>(
        &mut self,
        used: u64,
        limit: u64,
        commands: &'a [Command<'a>],
        medium: Medium,
        is_here: impl Fn(&OpenFile) -> bool,
    ) -> Option<&'a Command<'a>> {
        let growth = used.saturating_sub(std::mem::replace(&mut self.used, used));
        let slack = (limit / 64).clamp(1 << 20, 16 << 20);
        let mut writer = None;
        if used <= limit {
            self.tolerated = 0;
            self.suspicion.clear();
        } else if used > self.tolerated {
            self.tolerated = used + slack;
            writer = self.blame(growth, commands, medium, is_here);
        } else {
            self.tolerated = self.tolerated.min(used + slack);
        }
        self.earlier = commands.iter().map(|it| (it.leader, Traffic::of(it))).collect();
        writer
    }

    /// The real writer may have ended, and the kernel counts writes to pipes with those to files.
    /// So weak evidence must recur before it stops a command.
    fn blame<'a>(
        &mut self,
        growth: u64,
        commands: &'a [Command<'a>],
        medium: Medium,
        is_here: impl Fn(&OpenFile) -> bool,
    ) -> Option<&'a Command<'a>> {
        let share = (growth / 4).max(1);
        let mut suspects = Vec::new();
        for command in commands {
            let now = Traffic::of(command);
            let earlier = self.earlier.get(&command.leader).copied().unwrap_or_default();
            let to_disk = now.to_disk.saturating_sub(earlier.to_disk);
            let elsewhere = now.written.saturating_sub(earlier.written).saturating_sub(to_disk);
            let written = if medium == Medium::Disk { to_disk + elsewhere } else { elsewhere };
            let has_file = || {
                let mut files = command.processes.iter().flat_map(|process| process.open_files());
                files.any(|file| is_here(&file) && file.bytes >= share)
            };
            let points = match command.role {
                // An agent's counters hold the writes of all its past commands.
                Role::Agent | Role::Helper => u8::from(written >= share && has_file()),
                Role::Command if medium == Medium::Disk && to_disk >= share => CERTAIN,
                Role::Command if written >= share && has_file() => CERTAIN,
                Role::Command if written >= share => CERTAIN / 2,
                Role::Command => u8::from(written > 0 || now.read > earlier.read),
            };
            if points > 0 {
                let suspicion = self.suspicion.entry(command.leader).or_default();
                *suspicion = suspicion.saturating_add(points);
                suspects.push((
                    (command.role == Role::Command, points, written),
                    *suspicion,
                    command,
                ));
            }
        }
        let (_, suspicion, likeliest) = suspects.into_iter().max_by_key(|(rank, ..)| *rank)?;
        (suspicion >= CERTAIN).then(|| {
            self.suspicion.clear();
            likeliest
        })
    }
}

/// What the sandbox may add to the host's disk. The gateway measures it, since the folders are not
/// all to be seen from here.
pub(super) struct DiskLimit {
    limit: u64,
    /// With less than this free, the sandbox gets half of what is left.
    reserve: u64,
    /// The lower limit that holds meanwhile.
    when_short: Option<u64>,
    quota: Quota,
    /// While the limit is passed: the free space at which enough would have been removed.
    full_below: Option<u64>,
}

impl DiskLimit {
    pub(super) fn new(limit: u64, settings: &Settings) -> Self {
        let reserve = settings.number(setting::DISK_RESERVE).unwrap_or(0);
        Self { limit, reserve, when_short: None, quota: Quota::default(), full_below: None }
    }

    pub(super) fn fullness(&self) -> Option<String> {
        // The last measure may be from before a command that made room.
        let enough = self.full_below?;
        (free_bytes(File::open(".").ok()?.as_fd()) < enough).then(|| self.why())
    }

    /// Also gives the bytes that may be written before the next measure is due.
    pub(super) fn judge<'a>(
        &mut self,
        [size, at_start, free]: [u64; 3],
        commands: &'a [Command<'a>],
        memory_devices: &[u64],
    ) -> (Verdict<'a>, u64) {
        let is_here = |file: &OpenFile| !file.is_memfd && !memory_devices.contains(&file.device);
        let open = members(commands).flat_map(Process::open_files);
        let removed = open.filter(|file| !file.has_name && is_here(file));
        let removed: BTreeMap<_, _> = removed.map(|it| ((it.device, it.inode), it.bytes)).collect();
        let used = (size + removed.values().sum::<u64>()).saturating_sub(at_start);
        let half_way = (used + free / 2).min(self.when_short.unwrap_or(u64::MAX));
        self.when_short = (free < self.reserve).then_some(half_way);
        let limit = self.limit.min(self.when_short.unwrap_or(u64::MAX));
        let was_full = self.full_below.is_some();
        self.full_below = (used > limit).then(|| free + (used - limit));
        let verdict = match self.quota.writer(used, limit, commands, Medium::Disk, is_here) {
            Some(writer) => Verdict::Stop(writer, self.why()),
            None if used > limit && !was_full => Verdict::Reached(self.why()),
            None => Verdict::Fine,
        };
        let to_limit = limit.max(self.quota.tolerated).saturating_sub(used);
        (verdict, to_limit.min(free.saturating_sub(self.reserve).max(free / 4)))
    }

    fn why(&self) -> String {
        if self.when_short.is_some_and(|lower| lower < self.limit) {
            return "the workspace's disk is nearly full".to_owned();
        }
        format!(
            "the sandbox has added more than its limit of {} to the workspace's disk (`limits.disk_mib`)",
            mebibytes(self.limit)
        )
    }
}
