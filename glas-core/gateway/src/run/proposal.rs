//! A run of one call, which an agent that runs elsewhere has proposed. It has no rein and no model.

mod listing;
mod session;
pub(crate) mod terms;

use std::path::Path;
use std::sync::Arc;

use glas_catalog::{Catalog, Resolved, UsedBackend};
use glas_checkpoint::ScanMode;
use glas_core::actor::Caller;
use glas_core::approval::ApprovalMode;
use glas_core::digest::Digest;
use glas_core::harness::{RunOptions, Started};
use glas_core::id::new_id;
use glas_core::proposal::Proposal;
use glas_core::rein::Installation;
use glas_core::request::ExecutionRequest;
use glas_core::session::SessionState;
use glas_core::tool::ToolCall;
use glas_core::{Code, Error, Result, text};
use tokio::sync::watch;

use super::setup::Site;
use super::{Run, Selection, resume};
use crate::Gateway;
use crate::prove::require_proof;

const MAX_TOOL_BYTES: usize = 256;
const MAX_REASON_BYTES: usize = 500;
const MAX_ARGUMENT_BYTES: usize = 1 << 20;

/// The one call of a run.
#[derive(Clone)]
pub(crate) struct Proposed {
    call: ToolCall,
    /// The proposer's own, unmasked.
    reason: Option<String>,
    /// Whether an earlier run asked for it, and was interrupted.
    resumed: bool,
}

impl Gateway {
    pub(crate) async fn propose_call(
        &self,
        caller: &Caller,
        proposal: Proposal,
    ) -> Result<Started> {
        check_size(&proposal)?;
        let Proposal { harness_profile_ref, repo, session_id, tool, arguments, reason, .. } =
            proposal;
        let reason = reason.as_deref().map(str::trim).filter(|reason| !reason.is_empty());
        // The digest lets an idempotency key tell one call from another.
        let digest = Digest::of_json(&arguments)?;
        let request = ExecutionRequest {
            harness_profile_ref,
            repo,
            session_id,
            title: reason.map_or_else(|| tool.clone(), |reason| format!("{tool}: {reason}")),
            description: format!("A proposed call of `{tool}`, with the arguments {digest}."),
            idempotency_key: proposal.idempotency_key,
            ..ExecutionRequest::default()
        };
        let call = ToolCall { id: new_id("call")?, name: tool, arguments };
        let proposed = Proposed { call, reason: reason.map(str::to_owned), resumed: false };
        self.admit(caller, request, RunOptions::from(ApprovalMode::Wait), Some(&proposed)).await
    }

    /// Of all that the profile names, only the sandbox and the tool's own backend must work.
    pub(super) async fn select_for(
        &self,
        proposed: &Proposed,
        catalog: &Catalog,
        mut resolved: Resolved,
        repo: Option<&Path>,
    ) -> Result<Selection> {
        if self.require_proof {
            require_proof(self.folders.data(), &resolved, &resolved.rein.check().await?)?;
        }
        let (toolset, name) = (&mut resolved.toolset, &proposed.call.name);
        let declared = toolset.tools.iter().find(|tool| tool.spec.name == *name);
        toolset.backends.retain(|used: &UsedBackend| match declared {
            Some(tool) => tool.route == used.route,
            None => used.backend.prefix().is_some_and(|prefix| name.starts_with(prefix)),
        });
        let mut needed = resolved.provider.describe().credentials;
        needed.extend(toolset.backends.iter().flat_map(|used| used.credential_routes.clone()));
        resolved.credentials.retain(|id, _| needed.contains(id));
        self.select_with(catalog, resolved, Installation::default(), repo).await
    }
}

impl Run {
    /// Gives the call's result. No proxy is opened, since what a command sends cannot be undone.
    pub(super) async fn run_proposed(
        &mut self,
        proposed: Proposed,
        selection: Selection,
        site: Site,
        wakes: watch::Receiver<()>,
    ) -> Result<String> {
        let own = Arc::new(self.as_parent(selection, site, wakes, None).await?);
        let mut door = self.door(&own);
        door.vision = false;
        // With no backend for the call, the judge keeps the profile's tools, and names them.
        if !door.judge.toolset.backends.is_empty() {
            self.open_backends(&mut door, own.selection.resolved.protocol).await;
        }
        self.recorder.enter(SessionState::Processing);
        let result = if proposed.resumed {
            resume::settle_calls(&door, &self.session.handover).await?.pop()
        } else {
            Some(door.call(&proposed.call).await?)
        };
        door.workspace.stop_processes().await?;
        door.workspace.pull().await?;
        door.effects.settle_strays(ScanMode::Full, Some((&door.asker, &*door.workspace))).await?;
        let spent = || Error::new(Code::CONFLICT, "the approval was already used");
        result.map(|result| result.text).ok_or_else(spent)
    }
}

fn check_size(Proposal { tool, arguments, reason, .. }: &Proposal) -> Result<()> {
    let is_line = |line: &str, limit| line.len() <= limit && text::visible_line(line) == line;
    let (cause, fix) = if tool.trim().is_empty() || !is_line(tool, MAX_TOOL_BYTES) {
        ("`tool` is not the name of a tool", "name one that the profile lists")
    } else if !reason.as_ref().is_none_or(|reason| is_line(reason.trim(), MAX_REASON_BYTES)) {
        ("`reason` is not one line of at most 500 bytes", "say why in one sentence")
    } else if serde_json::to_vec(arguments)?.len() > MAX_ARGUMENT_BYTES {
        ("the arguments are larger than 1 MiB", "make the change in several calls")
    } else {
        return Ok(());
    };
    Err(Error::new(Code::BAD_REQUEST, cause).hint(fix))
}
