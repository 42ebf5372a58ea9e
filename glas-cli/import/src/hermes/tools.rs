//! Hermes Agent's toolsets and approvals.

use glas_core::Result;
use serde_json::{Value, json};

use crate::agent::{BACKGROUND, ImportedPolicy, READ, SHELLS};
use crate::glob;
use crate::mcp::ImportedServer;
use crate::node::Setting;

/// Pairs of the toolsets and tools of Hermes, and the tools of Glas that any of them stands for.
const COUNTERPARTS: [(&[&str], &[&str]); 11] = [
    (&["terminal", "debugging"], &["run_terminal_cmd"]),
    (&["terminal", "debugging"], BACKGROUND),
    (&["file", "debugging", "read_file"], READ),
    (&["file", "debugging", "write_file"], &["write_file"]),
    (&["file", "debugging", "patch"], &["search_replace"]),
    (&["web", "debugging", "safe", "web_extract"], &["web_fetch"]),
    (&["skills"], &["skill"]),
    (&["todo"], &["todo_write"]),
    (&["memory"], &["memory_search", "memory_get", "memory_put", "memory_delete"]),
    (&["delegation", "delegate_task"], &["task"]),
    (&["clarify"], &["ask_user_question"]),
];
const WHOLE_SETS: [&str; 6] =
    ["all", "*", "hermes-cli", "hermes-cron", "hermes-slack", "hermes-telegram"];
/// What Hermes refuses even with approvals off.
const NEVER: [&str; 7] =
    ["rm -rf /", r"rm -rf /\*", "mkfs*", "dd *of=/dev/*", "shutdown *", "reboot *", "poweroff *"];
const INSTRUCTION_FILES: &str = "**/{AGENTS.md,CLAUDE.md,SOUL.md,.hermes.md,.cursorrules}";

/// In lower case. `hermes config set` leaves a list as one text.
fn names(node: &Setting<'_>) -> Result<Vec<String>> {
    let joined = node.list()?.join(",").to_ascii_lowercase();
    let names = joined.split([',', '[', ']', '"', '\'', ' ']).filter(|name| !name.is_empty());
    Ok(names.map(str::to_owned).collect())
}

pub(super) fn policy(root: &Setting<'_>, platform: &str) -> Result<ImportedPolicy> {
    let (listed, older) = (root.key("platform_toolsets").key(platform), root.key("toolsets"));
    older.leave("Hermes itself ignores it");
    let enabled = if listed.exists() { names(&listed)? } else { vec!["all".into()] };
    let disabled = names(&root.at("agent.disabled_toolsets"))?;
    let among = |list: &[String], own: &[&str]| {
        list.iter().any(|name| own.contains(&&**name) || WHOLE_SETS.contains(&&**name))
    };
    let is_on = |own: &[&str]| among(&enabled, own) && !among(&disabled, own);
    let offered = COUNTERPARTS.iter().filter(|(own, _)| is_on(own));
    let mut policy = ImportedPolicy {
        tools: offered.flat_map(|(_, tools)| tools.iter().copied()).collect(),
        ..ImportedPolicy::default()
    };
    if is_on(&["web", "search", "debugging", "safe"]) {
        root.source.leave("the tool web_search", "it needs a backend entry for Brave or SearXNG");
    }
    if root.at("memory.memory_enabled").is_off()? {
        policy.tools.retain(|tool| !tool.starts_with("memory_"));
    }
    let servers = root.key("mcp_servers").entries();
    let spellings =
        |name: &str| [name.to_ascii_lowercase(), format!("mcp-{}", name.to_ascii_lowercase())];
    let is_named =
        |list: &[String], name: &str| spellings(name).iter().any(|name| list.contains(name));
    let takes_all = among(&enabled, &[])
        && !enabled.contains(&"no_mcp".into())
        && !servers.iter().any(|(name, _)| is_named(&enabled, name));
    for (name, node) in &servers {
        if (takes_all || is_named(&enabled, name))
            && !is_named(&disabled, name)
            && !among(&disabled, &[])
        {
            policy.servers.extend(ImportedServer::read(name, node, "tools")?);
        } else {
            root.source.leave(
                format!("the MCP server {name}, for {platform}"),
                "the platform's toolsets do not name it",
            );
        }
    }
    let has_counterpart = |name: &String| {
        WHOLE_SETS.contains(&&**name)
            || COUNTERPARTS.iter().any(|(own, _)| own.contains(&&**name))
            || servers.iter().any(|(server, _)| spellings(server).contains(name))
    };
    if !enabled.iter().all(has_counterpart) {
        listed.leave("Glas has no counterpart for some of these toolsets");
    }
    restrict(root, &mut policy)?;
    Ok(policy)
}

fn restrict(root: &Setting<'_>, policy: &mut ImportedPolicy) -> Result<()> {
    let (approvals, mut rules) = (root.key("approvals"), Vec::<Value>::new());
    policy.commands_ask = approvals.key("mode").choice(&["smart", "manual", "off"])? != Some("off");
    if policy.commands_ask {
        approvals
            .key("mode")
            .leave("Glas has no list of dangerous commands, so every command asks");
    }
    policy.approval_timeout_seconds = approvals.key("timeout").count()?.or(Some(300));
    let denied = approvals.key("deny").list()?;
    if policy.tools.contains("run_terminal_cmd") {
        let globs =
            denied.iter().map(|pattern| glob::widened(pattern)).chain(NEVER.map(String::from));
        rules.push(json!({ "id": "denied-commands", "decision": "deny", "commands": globs.collect::<Vec<_>>() }));
        // Hermes matches these patterns against a whole line, pipes included.
        let lines: Vec<_> =
            denied.iter().map(|pattern| json!({ "pattern": glob::expression(pattern) })).collect();
        let arguments =
            json!({ "required": ["command"], "properties": { "command": { "anyOf": lines } } });
        rules.extend((!denied.is_empty()).then(|| json!({ "id": "denied-lines", "decision": "deny", "tools": SHELLS, "arguments": arguments })));
    }
    if !root.at("security.protected_instruction_files").is_off()? {
        rules.push(json!({ "id": "instruction-files", "decision": "ask", "effects": ["write"], "paths": [INSTRUCTION_FILES] }));
    }
    let blocklist = root.at("security.website_blocklist");
    if !blocklist.key("enabled").is_off()? {
        let domains = blocklist.key("domains").list()?;
        let hosts = domains.iter().map(|domain| domain.trim_start_matches("*."));
        let hosts: Vec<_> =
            hosts.flat_map(|domain| [domain.to_owned(), format!("*.{domain}")]).collect();
        rules.extend(
            (!hosts.is_empty())
                .then(|| json!({ "id": "blocked-sites", "decision": "deny", "hosts": hosts })),
        );
        if !blocklist.key("shared_files").list()?.is_empty() {
            blocklist
                .key("shared_files")
                .leave("these lists are not read, so web_fetch is not offered");
            policy.tools.remove("web_fetch");
        }
    }
    policy.restrictions = rules;
    Ok(())
}
