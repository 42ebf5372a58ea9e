//! The memory of a process, alone or with all its descendants.

use std::fs::{read_dir, read_to_string};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Result, ensure};

/// Samples the tree below `root` until `wait` returns, and gives the peak in MiB.
pub(crate) fn watch<T>(root: u32, wait: impl FnOnce() -> T) -> Result<(T, f64)> {
    peak_of(|| tree_kib(root), wait)
}

/// As [`watch`], for the kernel's high-water mark of that process alone.
pub(crate) fn watch_alone<T>(process: u32, wait: impl FnOnce() -> T) -> Result<(T, f64)> {
    peak_of(|| field(process, "status", "VmHWM:").unwrap_or(0), wait)
}

fn peak_of<T>(kib: impl Fn() -> u32 + Sync, wait: impl FnOnce() -> T) -> Result<(T, f64)> {
    let (over, mut peak) = (AtomicBool::new(false), 0);
    let result = std::thread::scope(|scope| {
        scope.spawn(|| {
            let mut previous = 0;
            while !over.load(Ordering::Relaxed) {
                let now = kib();
                // Between vfork and exec a child reports its parent's memory as its own, so a
                // level counts once two samples in a row reach it.
                peak = peak.max(now.min(previous));
                previous = now;
                std::thread::sleep(Duration::from_millis(2));
            }
        });
        let result = wait();
        over.store(true, Ordering::Relaxed);
        result
    });
    ensure!(peak > 0, "/proc gave no memory figures");
    Ok((result, f64::from(peak) / 1024.0))
}

/// The sum of the proportional set sizes. A process that has just ended counts for nothing.
fn tree_kib(root: u32) -> u32 {
    let processes = read_dir("/proc").into_iter().flatten().flatten();
    let parents: Vec<(u32, u32)> = processes
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
        .filter_map(|process| Some((process, field(process, "status", "PPid:")?)))
        .collect();
    let (mut waiting, mut total) = (vec![root], 0);
    while let Some(process) = waiting.pop() {
        total += field(process, "smaps_rollup", "Pss:").unwrap_or(0);
        let children = parents.iter().filter(|(_, parent)| *parent == process);
        waiting.extend(children.map(|(child, _)| child));
    }
    total
}

pub(crate) fn field(process: u32, file: &str, name: &str) -> Option<u32> {
    let text = read_to_string(format!("/proc/{process}/{file}")).ok()?;
    text.lines().find_map(|line| line.strip_prefix(name))?.split_whitespace().next()?.parse().ok()
}
