//! Whether OpenClaw lets an agent run commands, and for whom outside the sandbox.

use glas_core::Result;

use super::AgentSettings;
use crate::agent::{ImportedSandbox, sender_ids};
use crate::node::Setting;

/// The strictest decision on commands that any of the settings makes, those for the sandbox
/// included.
pub(super) fn decision<'a>(
    places: &[Setting<'a>],
    settings: &AgentSettings<'a>,
    sandbox: &ImportedSandbox,
) -> Result<CommandDecision> {
    let folder = &settings.root.source.folder;
    // These can narrow what the settings allow on the host, and are not read.
    let has_store = ["exec-approvals.json", "state/openclaw.sqlite"]
        .iter()
        .any(|name| folder.join(name).exists());
    let mut strictest = if has_store && sandbox.mode != "all" {
        CommandDecision::Ask
    } else {
        CommandDecision::Allow
    };
    let places = places.iter().flat_map(|place| [place.key("exec"), place.key("bash")]);
    for exec in places.chain([settings.root.at("agent.exec")]) {
        let mode = exec.key("mode").choice(&["deny", "allowlist", "ask", "auto", "full"])?;
        let security = exec.key("security").choice(&["deny", "allowlist", "full"])?;
        let ask = exec.key("ask").choice(&["off", "on-miss", "always"])?;
        let host = exec.key("host").choice(&["auto", "sandbox", "gateway", "node"])?;
        let own = match (mode, security, ask) {
            _ if host == Some("node") || host == Some("sandbox") && sandbox.mode != "all" => {
                exec.key("host")
                    .leave("commands could otherwise run on this host, so none is offered");
                CommandDecision::Deny
            }
            (Some("deny"), ..) | (_, Some("deny"), _) => CommandDecision::Deny,
            (Some("allowlist"), ..) | (_, Some("allowlist"), Some("off")) => {
                exec.key("mode")
                    .or(exec.key("security"))
                    .leave("the allowed commands are not in the settings, so none is offered");
                CommandDecision::Deny
            }
            (Some("ask" | "auto"), ..)
            | (_, Some("allowlist"), _)
            | (.., Some("always"))
            | (None, None, Some("on-miss")) => CommandDecision::Ask,
            _ => CommandDecision::Allow,
        };
        strictest = strictest.max(own);
    }
    Ok(strictest)
}

/// The senders whom every one of the settings allows to run commands outside the sandbox.
pub(super) fn elevated<'a>(places: &[Setting<'a>; 3], root: &Setting<'a>) -> Result<Vec<String>> {
    let [own, shared, _] = places.clone().map(|place| place.key("elevated"));
    let shared = shared.or(root.at("agent.elevated"));
    let mut actors = Vec::new();
    if shared.key("enabled").flag()? != Some(true) || own.key("enabled").is_off()? {
        return Ok(actors);
    }
    for channel in ["slack", "telegram"] {
        let ids = |gate: &Setting<'_>| {
            let listed = gate.key("allowFrom").key(channel);
            listed
                .list()
                .map(|entries| sender_ids(channel, &entries, |reason| listed.leave(reason)))
        };
        let (mut passing, narrower) = (ids(&shared)?, ids(&own)?);
        if own.key("allowFrom").exists() && !narrower.contains(&"*".into()) {
            passing = narrower
                .into_iter()
                .filter(|id| passing.iter().any(|open| open == id || open == "*"))
                .collect();
        }
        actors.extend(passing.iter().map(|id| format!("adm:{channel}:{id}")));
    }
    Ok(actors)
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum CommandDecision {
    Allow,
    Ask,
    Deny,
}
