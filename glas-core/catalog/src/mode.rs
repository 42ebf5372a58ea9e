//! Which of a profile's two sandbox profiles a run gets.

use std::sync::Arc;

use glas_core::Result;
use glas_core::sandbox::SandboxProvider;

use crate::collection::CatalogEntry;
use crate::resolve::incompatible;
use crate::{Catalog, Profile, Resolved, SandboxEntry, SandboxMode};

/// A sandbox profile whose provider is compiled in.
pub(crate) struct SandboxWithProvider<'a> {
    pub(crate) entry: &'a CatalogEntry<SandboxEntry>,
    pub(crate) provider: Arc<dyn SandboxProvider>,
}

impl Catalog {
    /// The sandbox profile that runs get, and with `mode: non-main` also the one that main runs get
    /// instead.
    pub(crate) fn sandboxes_of(
        &self,
        profile: &CatalogEntry<Profile>,
    ) -> Result<(SandboxWithProvider<'_>, Option<SandboxWithProvider<'_>>)> {
        let (choice, file) = (&profile.document.sandbox, &profile.file);
        let named = |id: &str| {
            let entry = self.sandboxes.follow(id)?;
            entry.built.clone().map(|provider| SandboxWithProvider { entry, provider })
        };
        let host = match (choice.mode, &choice.host_profile) {
            (SandboxMode::All, None) => return Ok((named(&choice.profile)?, None)),
            (SandboxMode::All, Some(_)) => {
                return Err(incompatible(
                    "`sandbox.mode` is `all`, so no run would use `sandbox.host_profile`",
                    format!("remove it, or set `mode: non-main`, in {file}"),
                ));
            }
            (_, None) => {
                return Err(incompatible(
                    "`sandbox.mode` lets runs go without a sandbox, and the profile does not say where",
                    format!(
                        "add `host_profile: profile.host-local`, or set `mode: all`, in {file}"
                    ),
                ));
            }
            (_, Some(id)) => named(id)?,
        };
        if host.provider.describe().isolated {
            return Err(incompatible(
                format!(
                    "`sandbox.host_profile` names `{}`, which isolates",
                    host.entry.document.id
                ),
                format!("name one such as `profile.host-local`, or set `mode: all`, in {file}"),
            ));
        }
        if choice.mode == SandboxMode::Off {
            self.sandboxes.follow(&choice.profile)?;
            return Ok((host, None));
        }
        Ok((named(&choice.profile)?, Some(host)))
    }
}

impl Resolved {
    /// Makes this the resolution for a main run, which `mode: non-main` puts on the host.
    pub fn exempt_as_main(&mut self) {
        if let Some(host) = self.host.take() {
            (self.sandbox, self.provider) = host;
        }
    }
}
