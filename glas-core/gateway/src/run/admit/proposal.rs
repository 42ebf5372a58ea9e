//! Turning a proposal into the request and the call of a run.

use glas_core::digest::Digest;
use glas_core::id::new_id;
use glas_core::proposal::Proposal;
use glas_core::request::ExecutionRequest;
use glas_core::tool::ToolCall;
use glas_core::{Code, Error, Result, text};

use crate::run::accepted::ProposedCall;

const MAX_TOOL_BYTES: usize = 256;
const MAX_REASON_BYTES: usize = 500;
const MAX_ARGUMENT_BYTES: usize = 1 << 20;

pub(in crate::run) fn read(proposal: Proposal) -> Result<(ExecutionRequest, ProposedCall)> {
    check_size(&proposal)?;
    let Proposal { harness_profile_ref, repo, session_id, tool, arguments, reason, .. } = proposal;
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
    Ok((request, ProposedCall { call, reason: reason.map(str::to_owned), resumed: false }))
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
