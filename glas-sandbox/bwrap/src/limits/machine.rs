//! The size of this machine, or of the cgroup that Glas is in where that is smaller.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::process::Resource;

/// The memory to allow for each task. It gives a quarter of the kernel's own limit on threads.
const BYTES_PER_TASK: u64 = 512 << 10;

pub(super) struct Machine {
    /// In bytes.
    pub(super) memory: Option<u64>,
    /// The processes and threads that a sandbox can take and leave plenty for others.
    pub(super) spare_tasks: u64,
    /// A cgroup v2 in which this user may make others, with limits on memory and processes.
    pub(super) delegated_cgroup: Option<PathBuf>,
}

impl Machine {
    pub(super) fn read(root: &Path) -> Self {
        let total = text(&root.join("proc/meminfo")).lines().find_map(|line| {
            let kib: u64 =
                line.strip_prefix("MemTotal:")?.split_whitespace().next()?.parse().ok()?;
            kib.checked_mul(1024)
        });
        let (mut memory, mut tasks, mut delegated_cgroup) = (Vec::from_iter(total), vec![], None);
        let mount = root.join("sys/fs/cgroup");
        for line in text(&root.join("proc/self/cgroup")).lines() {
            let mut fields = line.splitn(3, ':').skip(1);
            let (Some(controller), Some(path)) = (fields.next(), fields.next()) else { continue };
            let (top, path) = (mount.join(controller), Path::new(path.trim_start_matches('/')));
            // A container may see only its own part of the tree, which is then the top.
            let limits =
                |file| path.ancestors().filter_map(|up| number(&top.join(up).join(file))).min();
            match controller {
                "" => {
                    memory.extend(limits("memory.max").into_iter().chain(limits("memory.high")));
                    tasks.extend(limits("pids.max"));
                    delegated_cgroup = delegated(&top, path);
                }
                "memory" => memory.extend(limits("memory.limit_in_bytes")),
                "pids" => tasks.extend(limits("pids.max")),
                _ => {}
            }
        }
        let memory = memory.into_iter().min();
        tasks.extend(rustix::process::getrlimit(Resource::Nproc).current);
        let spare_tasks = (tasks.into_iter().map(|count| count / 2))
            .chain(number(&root.join("proc/sys/kernel/pid_max")).map(|count| count / 4))
            .chain(memory.map(|bytes| bytes / BYTES_PER_TASK));
        Self { memory, spare_tasks: spare_tasks.min().unwrap_or(u64::MAX), delegated_cgroup }
    }
}

/// A cgroup with processes in it cannot give its children limits, so a sandbox's goes beside ours.
fn delegated(top: &Path, own: &Path) -> Option<PathBuf> {
    let parent = top.join(own.parent().filter(|_| !own.starts_with(".."))?);
    let user = rustix::process::geteuid();
    // Root may write anywhere, so it takes only what systemd has marked as handed over.
    let is_ours = if user.is_root() {
        rustix::fs::getxattr(&parent, "user.delegate", &mut [0_u8; 8]).is_ok()
    } else {
        parent.metadata().is_ok_and(|folder| folder.uid() == user.as_raw())
    };
    let has = |controller| {
        text(&parent.join("cgroup.subtree_control")).split_whitespace().any(|it| it == controller)
    };
    // Beside our cgroup, a sandbox would escape what the user has set on it.
    let is_limited = |file: &&str| number(&top.join(own).join(file)).is_some();
    let is_usable = is_ours
        && has("memory")
        && has("pids")
        && !["memory.max", "memory.high", "cpu.max"].iter().any(is_limited);
    is_usable.then_some(parent)
}

/// Before Linux 5.14, `RLIMIT_NPROC` counts the user's processes outside the sandbox too.
pub(super) fn counts_tasks_by_namespace() -> bool {
    let system = rustix::system::uname();
    let release = system.release().to_string_lossy();
    let mut numbers = release.split(['.', '-']).map(|number| number.parse::<u32>().ok());
    (numbers.next().flatten(), numbers.next().flatten()) >= (Some(5), Some(14))
}

fn text(file: &Path) -> String {
    fs::read_to_string(file).unwrap_or_default()
}

/// A file's first word, unless that is `max`.
fn number(file: &Path) -> Option<u64> {
    text(file).split_whitespace().next()?.parse().ok()
}
