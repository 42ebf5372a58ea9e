//! A cgroup v2 of the sandbox's own, with which the kernel holds what outruns the watch.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::Confinement;

const PREFIX: &str = "glas-sandbox-";

#[derive(Debug)]
pub(super) struct Cgroup {
    folder: PathBuf,
    executor: i32,
    limits: Vec<(&'static str, u64)>,
}

impl Cgroup {
    /// Its limits are above the watch's, which spares the agent and says why it stops a command.
    pub(super) fn plan(confinement: &Confinement, executor: i32) -> Option<Self> {
        let folder = confinement.cgroup_parent.as_ref()?.join(format!("{PREFIX}{executor}"));
        let memory = confinement.memory.map(|bytes| ("memory.max", bytes + bytes / 8));
        let tasks = confinement.processes.map(|count| ("pids.max", count + count / 2));
        let limits: Vec<_> = memory.into_iter().chain(tasks).collect();
        (!limits.is_empty()).then(|| Self { folder, executor, limits })
    }

    /// Makes it, and moves the executor and its descendants there.
    pub(super) fn join(&self) -> io::Result<()> {
        self.folder.parent().into_iter().for_each(remove_abandoned);
        fs::create_dir(&self.folder)?;
        for (file, limit) in &self.limits {
            fs::write(self.folder.join(file), limit.to_string())?;
        }
        let mut members =
            File::options().append(true).create(true).open(self.folder.join("cgroup.procs"))?;
        let mut add = |pid: i32| members.write_all(format!("{pid}\n").as_bytes());
        add(self.executor)?;
        // A child that starts after its parent has moved is born inside. The second round finds
        // those whose parent ended during the first.
        let mut moved = BTreeSet::new();
        for _ in 0..2 {
            let mut pending = children(self.executor);
            while let Some(pid) = pending.pop() {
                if moved.insert(pid) && add(pid).is_ok() {
                    pending.extend(children(pid));
                }
            }
        }
        Ok(())
    }

    pub(super) fn remove(&self) {
        let _ = fs::remove_dir(&self.folder);
    }
}

impl Drop for Cgroup {
    fn drop(&mut self) {
        self.remove();
    }
}

fn children(pid: i32) -> Vec<i32> {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    let lists =
        threads.filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok());
    lists
        .collect::<Vec<_>>()
        .join(" ")
        .split_whitespace()
        .filter_map(|pid| pid.parse().ok())
        .collect()
}

/// Removes the cgroups that a killed gateway left. The kernel refuses one that is in use.
fn remove_abandoned(parent: &Path) {
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        let name = entry.file_name();
        if let Some(pid) = name.to_str().and_then(|name| name.strip_prefix(PREFIX))
            && !Path::new("/proc").join(pid).exists()
        {
            let _ = fs::remove_dir(entry.path());
        }
    }
}
