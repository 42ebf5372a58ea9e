//! Limits on memory, processes and scratch space, and whether this machine enforces them.

use std::process::Command as Launcher;
use std::time::Duration;

use glas_core::registry::ConfigFault;
use glas_core::workspace::{Command, Exit, Workspace};
use glas_core::{Code, Error, Result};
use schemars::JsonSchema;
use serde::Deserialize;

const MIB: u64 = 1 << 20;
const MAX: u64 = 1 << 24;

/// What programs in a sandbox may use. Without a limit they may use all that the user can.
#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct ResourceLimits {
    /// The private memory of each process, in MiB.
    pub(crate) memory_mib: Option<u64>,
    /// Processes and threads, all together.
    pub(crate) processes: Option<u64>,
    /// The size of each folder that is kept in memory, such as `/tmp`, in MiB.
    pub(crate) scratch_mib: Option<u64>,
}

/// A command that oversteps a limit, and so fails where that is enforced.
pub(crate) struct LimitProbe {
    pub(crate) field: &'static str,
    command: &'static str,
    /// Its status when it was stopped by the limit, and not by a missing program.
    stopped: i32,
    needs: &'static str,
}

pub(crate) const MEMORY: LimitProbe = LimitProbe {
    field: "memory_mib",
    command: "prlimit --data=8000000 dd if=/dev/zero of=/dev/null bs=16000000 count=1",
    stopped: 1,
    needs: "`prlimit` from util-linux, and a kernel that enforces RLIMIT_DATA",
};
pub(crate) const PROCESSES: LimitProbe = LimitProbe {
    field: "processes",
    command: "prlimit --nproc=1 timeout 20 true",
    stopped: 125,
    needs: "`prlimit` from util-linux, and a user other than root",
};
/// For a sandbox whose `scratch_mib` is 1.
pub(crate) const SCRATCH: LimitProbe = LimitProbe {
    field: "scratch_mib",
    command: "dd if=/dev/zero of=/tmp/probe bs=1100000 count=1",
    stopped: 1,
    needs: "bubblewrap 0.7 or later, not setuid",
};

impl ResourceLimits {
    pub(crate) fn validate(&self) -> Result<(), ConfigFault> {
        for (LimitProbe { field, .. }, limit, least) in [
            (MEMORY, self.memory_mib, 16),
            (PROCESSES, self.processes, 4),
            (SCRATCH, self.scratch_mib, 1),
        ] {
            if limit.is_some_and(|limit| !(least..=MAX).contains(&limit)) {
                let cause = format!("it must be from {least} to {MAX}");
                return Err(ConfigFault::at(&format!("limits.{field}"), cause));
            }
        }
        Ok(())
    }

    pub(crate) fn scratch_bytes(&self) -> Option<u64> {
        self.scratch_mib.map(|size| size * MIB)
    }

    /// They are set inside the user namespace, where only the sandbox's own processes count.
    pub(crate) fn add_to(&self, bwrap: &mut Launcher) {
        let memory = self.memory_mib.map(|size| format!("--data={}", size * MIB));
        // The executor counts as one of the processes.
        let processes = self.processes.map(|count| format!("--nproc={}", count + 1));
        if memory.is_some() || processes.is_some() {
            bwrap.arg("prlimit").args(memory).args(processes);
        }
    }

    /// The kernel accepts these two limits even where it then ignores them.
    pub(crate) async fn verify(&self, workspace: &dyn Workspace) -> Result<()> {
        for (probe, limit) in [(MEMORY, self.memory_mib), (PROCESSES, self.processes)] {
            if limit.is_some() && !probe.holds(workspace).await {
                return Err(probe.refusal());
            }
        }
        Ok(())
    }

    /// What the model should know.
    pub(crate) fn note(&self) -> Option<String> {
        let limits = [
            self.memory_mib.map(|size| format!("{size} MiB of memory for each process")),
            self.processes.map(|count| format!("{count} processes and threads")),
            self.scratch_mib.map(|size| format!("{size} MiB in /tmp")),
        ];
        let limits: Vec<_> = limits.into_iter().flatten().collect();
        (!limits.is_empty()).then(|| format!("Programs are limited to {}.", limits.join(", ")))
    }
}

impl LimitProbe {
    pub(crate) async fn holds(&self, workspace: &dyn Workspace) -> bool {
        // The profile's own `PATH` may lack the system's programs.
        let env = vec![("PATH".into(), crate::system::PATH.into())];
        let command = Command { env, ..Command::new(self.command.split(' ')) };
        let Ok(process) = workspace.spawn(command).await else { return false };
        let captured = glas_workspace::capture(process, &[], Duration::from_secs(20), 1000).await;
        captured.is_ok_and(|captured| captured.exit == Some(Exit::Code(self.stopped)))
    }

    pub(crate) fn shortfall(&self) -> String {
        format!("`limits.{}` cannot be enforced here: it needs {}", self.field, self.needs)
    }

    fn refusal(&self) -> Error {
        Error::new(Code::SANDBOX_UNAVAILABLE, self.shortfall())
            .hint("provide that, or remove the limit from the sandbox profile")
    }
}
