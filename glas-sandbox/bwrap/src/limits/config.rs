//! The `limits` of a sandbox profile.

use glas_core::registry::ConfigFault;
use schemars::JsonSchema;
use serde::Deserialize;

use super::MIB;

const MAX: u64 = 1 << 24;

/// What programs in a sandbox may use. What is left out has a default from the machine's size.
#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct ResourceLimits {
    /// The memory that all programs use together, in MiB.
    pub(super) total_memory_mib: Option<Limit>,
    /// The private memory of each process, in MiB. It has no default.
    pub(super) memory_mib: Option<Limit>,
    /// Processes and threads, all together.
    pub(super) processes: Option<Limit>,
    /// The size of each folder that is kept in memory, such as `/tmp`, in MiB.
    pub(super) scratch_mib: Option<Limit>,
    /// What programs may add to the host's disk, in MiB.
    pub(super) disk_mib: Option<Limit>,
}

/// A number, or `unlimited` to lift the default.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "write a whole number, or `unlimited`")]
pub(super) enum Limit {
    At(u64),
    Lifted(Unlimited),
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(super) enum Unlimited {
    Unlimited,
}

impl Limit {
    pub(super) fn count(asked: Option<Self>, default: Option<u64>) -> Option<u64> {
        match asked {
            Some(Self::At(count)) => Some(count),
            Some(Self::Lifted(Unlimited::Unlimited)) => None,
            None => default,
        }
    }

    /// `asked` is in MiB, and `default` in bytes.
    pub(super) fn bytes(asked: Option<Self>, default: Option<u64>) -> Option<u64> {
        asked.map_or(default, |_| Self::count(asked, None).map(|size| size * MIB))
    }
}

impl ResourceLimits {
    pub(crate) fn validate(&self) -> Result<(), ConfigFault> {
        for (field, limit, least) in [
            ("total_memory_mib", self.total_memory_mib, 16),
            ("memory_mib", self.memory_mib, 16),
            ("processes", self.processes, 4),
            ("scratch_mib", self.scratch_mib, 1),
            ("disk_mib", self.disk_mib, 1),
        ] {
            if Limit::count(limit, None).is_some_and(|limit| !(least..=MAX).contains(&limit)) {
                let cause = format!("it must be from {least} to {MAX}, or `unlimited`");
                return Err(ConfigFault::at(&format!("limits.{field}"), cause));
            }
        }
        Ok(())
    }
}
