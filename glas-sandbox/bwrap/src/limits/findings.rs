//! What `doctor` says of the limits: which hold here, at what values, and by what means.

use glas_core::check::{Finding, Health};
use glas_core::{Code, Error};
use glas_workspace::Enforced;

use super::{MIB, SandboxLimits};
use crate::launch::Features;

const WATCH: &str = "the watch";

impl SandboxLimits {
    /// `first_to_die` says whether a real sandbox's programs had the highest `oom_score_adj`.
    pub(crate) fn findings(
        &self,
        features: Features,
        enforced: Enforced,
        first_to_die: bool,
    ) -> Vec<Finding> {
        let held = &self.confinement;
        let size = |bytes: u64| format!("{} MiB", bytes / MIB);
        let cgroup = held.cgroup_parent.as_ref().map(|at| format!("a cgroup in {}", at.display()));
        let by = |others: &[Option<&str>]| {
            let others = others.iter().flatten().copied();
            [WATCH].into_iter().chain(others).collect::<Vec<_>>().join(" and ")
        };
        let rlimit = held.kernel_processes.map(|_| "RLIMIT_NPROC");
        let memory = [
            held.memory.map(|all| format!("{} in all, by {}", size(all), by(&[cgroup.as_deref()]))),
            held.process_memory
                .map(|each| format!("{} for each process, by RLIMIT_DATA", size(each))),
            first_to_die.then(|| "killed before other programs, by oom_score_adj".to_owned()),
        ];
        let processes =
            held.processes.map(|count| format!("{count}, by {}", by(&[rlimit, cgroup.as_deref()])));
        let scratch = [
            held.scratch.map(|all| format!("{} together, by {WATCH}", size(all))),
            (self.folder_bytes().filter(|_| features.sized_folders))
                .map(|each| format!("{} each, by the size of its tmpfs", size(each))),
        ];
        // The trial sandbox is on another disk than a run's, so its default would mislead.
        let disk = held.disk.map(|added| match self.asked.disk_mib {
            Some(_) => format!("{} of new files, by {WATCH}", size(added)),
            None => format!("two fifths of what is free in the data folder, by {WATCH}"),
        });
        let limit = |what: &str, parts: &[Option<String>]| {
            let parts: Vec<_> = parts.iter().flatten().cloned().collect();
            let detail = if parts.is_empty() { "unlimited".to_owned() } else { parts.join("; ") };
            Finding::ok(format!("limit on {what}"), detail)
        };
        let subject = "system call filter";
        let filter = if enforced.filter {
            Finding::ok(subject, "in force, by seccomp")
        } else {
            let error = Error::new(Code::SANDBOX_UNAVAILABLE, "no system call is filtered here")
                .hint("it needs x86-64 or 64-bit Arm, and Linux 4.17 or later with seccomp");
            Finding::problem(subject, Health::Warning, error)
        };
        vec![
            limit("memory", &memory),
            limit("processes", &[processes]),
            limit("folders in memory", &scratch),
            limit("the disk", &[disk]),
            filter,
        ]
    }
}
