//! The limits of a sandbox: those of its profile, and for the rest defaults from the machine's size.

mod config;
mod findings;
mod machine;

use std::path::Path;

use glas_core::sandbox::SandboxRequest;
use glas_core::{Code, Error, Result};
use glas_workspace::{Confinement, Enforced, LocalWorkspace};

use self::config::Limit;
pub(crate) use self::config::ResourceLimits;
use self::machine::Machine;
use crate::mounts::Mounts;

const MIB: u64 = 1 << 20;
const MOST_DEFAULT_PROCESSES: u64 = 32_768;
const LARGEST_DISK_RESERVE: u64 = 4096 * MIB;

pub(crate) struct SandboxLimits {
    asked: ResourceLimits,
    confinement: Confinement,
}

impl SandboxLimits {
    /// `machine` is the folder with `proc` and `sys` in it.
    pub(crate) fn new(
        asked: ResourceLimits,
        machine: &Path,
        mounts: &Mounts,
        request: &SandboxRequest,
    ) -> Self {
        let machine = Machine::read(machine);
        let whole_mib = |bytes: u64| (bytes / MIB).max(1) * MIB;
        let process_memory = Limit::bytes(asked.memory_mib, None);
        let default_memory = machine.memory.map(|bytes| whole_mib(bytes / 4 * 3));
        // The default for the total never takes back what the profile grants each process.
        let room_for_one = process_memory.map_or(0, |bytes| whole_mib(bytes + bytes / 4));
        let default_total = (default_memory.map(|bytes| bytes.max(room_for_one)))
            .filter(|_| !matches!(asked.memory_mib, Some(Limit::Lifted(_))));
        let default_processes = machine.spare_tasks.clamp(4, MOST_DEFAULT_PROCESSES);
        let processes = Limit::count(asked.processes, Some(default_processes));
        let kernel_processes = match asked.processes {
            // Linux does not hold root to it.
            _ if rustix::process::getuid().is_root() => None,
            Some(_) => processes,
            // This lies above the watch's limit, so the agent can still start threads meanwhile.
            None => processes.filter(|_| machine::counts_tasks_by_namespace()).map(|n| n + n / 2),
        };
        let disk = rustix::fs::statvfs(&request.files).ok().filter(|disk| disk.f_blocks > 0);
        let bytes = |blocks: u64| blocks.saturating_mul(disk.as_ref().map_or(0, |it| it.f_frsize));
        // A checkpoint may copy all that was added, so that must fit twice.
        let default_disk = disk.as_ref().map(|disk| whole_mib(bytes(disk.f_bavail) / 5 * 2));
        let disk_size = disk.as_ref().map_or(0, |disk| bytes(disk.f_blocks));
        let confinement = Confinement {
            filter: true,
            memory: Limit::bytes(asked.total_memory_mib, default_total),
            memory_reserve: machine.memory.unwrap_or(0) / 32,
            process_memory,
            processes,
            kernel_processes,
            memory_folders: mounts.in_memory(),
            scratch: default_memory
                .filter(|_| asked.scratch_mib.is_none())
                .map(|all| whole_mib(all / 2)),
            disk_folders: mounts
                .on_disk(request.session_cache.as_ref().unwrap_or(&request.scratch)),
            disk: Limit::bytes(asked.disk_mib, default_disk),
            disk_reserve: (disk_size / 10).min(LARGEST_DISK_RESERVE),
            cgroup_parent: machine.delegated_cgroup,
        };
        Self { asked, confinement }
    }

    /// The size of each folder in memory. By default the watch acts first, which leaves an agent
    /// room for its own files.
    pub(crate) fn folder_bytes(&self) -> Option<u64> {
        Limit::bytes(self.asked.scratch_mib, self.confinement.scratch.map(|all| all + all / 4))
    }

    /// Whether the profile itself sets that size, so that a sandbox without it is refused.
    pub(crate) fn needs_sized_folders(&self) -> bool {
        matches!(self.asked.scratch_mib, Some(Limit::At(_)))
    }

    /// Puts a new sandbox under these limits and the system call filter.
    pub(crate) async fn apply(
        &self,
        workspace: &LocalWorkspace,
        request: &SandboxRequest,
    ) -> Result<Enforced> {
        let enforced = workspace.confine(self.confinement.clone(), request.context.clone()).await?;
        if self.confinement.process_memory.is_some() && !enforced.process_memory {
            return Err(unenforceable("memory_mib", "a kernel that enforces RLIMIT_DATA"));
        }
        Ok(enforced)
    }

    /// What the model should know. Defaults are left out: builds do not meet them, a command that
    /// does is told, and a figure that changes from run to run would spoil the prompt's cache.
    pub(crate) fn note(&self) -> Option<String> {
        let asked = &self.asked;
        let limits = [
            (asked.total_memory_mib, "MiB of memory in all"),
            (asked.memory_mib, "MiB of memory for each process"),
            (asked.processes, "processes and threads"),
            (asked.scratch_mib, "MiB in /tmp"),
            (asked.disk_mib, "MiB of new files"),
        ];
        let describe = |(limit, what)| Some(format!("{} {what}", Limit::count(limit, None)?));
        let limits: Vec<_> = limits.into_iter().filter_map(describe).collect();
        (!limits.is_empty()).then(|| format!("Programs are limited to {}.", limits.join(", ")))
    }
}

pub(crate) fn unenforceable(field: &str, needs: &str) -> Error {
    let cause = format!("`limits.{field}` cannot be enforced here: it needs {needs}");
    Error::new(Code::SANDBOX_UNAVAILABLE, cause)
        .hint("provide that, or remove the limit from the sandbox profile")
}
