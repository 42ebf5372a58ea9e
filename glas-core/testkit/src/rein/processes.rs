//! A fixture's sandbox and files, as the host sees them.

use std::path::{Path, PathBuf};

use rustix::process::{Pid, Signal, kill_process};

/// The processes that have something of `folder` mounted, by their id in the sandbox and on the
/// host, oldest first.
pub(super) fn sandboxed(folder: &Path) -> Vec<(u32, Pid)> {
    // A mount shows its path within its file system, so only the unique last name is sure to be there.
    let name = folder.file_name().unwrap().to_str().unwrap();
    let inside = |entry: std::fs::DirEntry| {
        let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
        let read = |file| std::fs::read_to_string(entry.path().join(file)).ok();
        read("mountinfo")?.contains(name).then_some(())?;
        let status = read("status")?;
        let ids = status.lines().find(|line| line.starts_with("NSpid:"))?;
        Some((ids.split_whitespace().last()?.parse().ok()?, pid))
    };
    let mut found: Vec<_> =
        std::fs::read_dir("/proc").unwrap().flatten().filter_map(inside).collect();
    found.sort_by_key(|(inner, _)| *inner);
    found
}

/// Kills those of them whose id in the sandbox is `first` or more, parents before their children.
pub(super) fn kill_from(folder: &Path, first: u32) {
    for (_, pid) in sandboxed(folder).into_iter().filter(|(inner, _)| *inner >= first) {
        let _ = kill_process(pid, Signal::KILL);
    }
}

/// Every regular file below `folder`.
pub(super) fn files(folder: &Path) -> Vec<PathBuf> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let below = |entry: std::fs::DirEntry| match entry.file_type() {
        Ok(kind) if kind.is_dir() => files(&entry.path()),
        Ok(kind) if kind.is_file() => vec![entry.path()],
        _ => Vec::new(),
    };
    entries.flat_map(below).collect()
}
