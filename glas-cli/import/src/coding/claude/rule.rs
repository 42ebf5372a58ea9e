//! One of Claude Code's rules, `Tool` or `Tool(specifier)`, as rules of Glas.
//!
//! An allow rule may come to match less or be dropped, and a deny or ask rule may come to match more.

use glas_core::Result;
use glas_core::plan::Decision;
use serde_json::{Value, json};

use super::{LEAVES_THE_PROJECT, READING_COMMANDS, Scope, commands, paths};
use crate::agent::{READ, SHELLS};
use crate::coding::AgentFolders;
use crate::coding::permissions::{
    EDITORS, MAX_PATTERN_BYTES, Permissions, command_may_hold_secret, every_command, hosts,
    may_hold_secret,
};
use crate::coding::settings_file::SettingsFile;
use crate::glob;
use crate::source::ForeignSetup;

/// Its tools, each with those of Glas that a deny or ask rule on it binds.
const TOOLS: [(&str, &[&str]); 14] = [
    ("Bash", &SHELLS),
    ("Read", READ),
    ("Grep", &["grep"]),
    ("Glob", &["list_dir"]),
    ("Edit", &EDITORS),
    ("MultiEdit", &EDITORS),
    ("Write", &["write_file"]),
    ("WebFetch", &["web_fetch"]),
    ("Agent", &["task"]),
    ("Task", &["task"]),
    ("TodoWrite", &["todo_write"]),
    ("Skill", &["skill"]),
    ("AskUserQuestion", &["ask_user_question"]),
    ("ExitPlanMode", &["exit_plan_mode"]),
];

const NOT_OFFERED: &str = "no such tool is offered under Glas";
const DROPPED: &str = "Glas has no allow rule that is as narrow, so the rule is dropped";
const WIDENED: &str = "Glas has no exact match, so the rule now restricts more";

/// Why a rule is not carried over as it was, if it is not.
type Difference = Option<&'static str>;

pub(super) struct RuleReader<'a> {
    source: &'a ForeignSetup,
    folders: &'a AgentFolders,
    permissions: &'a mut Permissions,
    allowed_commands: Vec<String>,
    /// Whether a rule guards reading without taking the file out of the sandbox, where `cat` has it.
    guards_reads: bool,
}

impl<'a> RuleReader<'a> {
    pub(super) fn new(
        source: &'a ForeignSetup,
        folders: &'a AgentFolders,
        permissions: &'a mut Permissions,
    ) -> Self {
        Self { source, folders, permissions, allowed_commands: Vec::new(), guards_reads: false }
    }

    /// `place` names the rule in the report.
    pub(super) fn read(&mut self, decision: Decision, rule: &str, scope: Scope, place: &str) {
        let rule = rule.trim();
        let parts = rule.strip_suffix(')').and_then(|rest| rest.split_once('('));
        let (tool, specifier) = parts.unwrap_or((rule, ""));
        let specifier = Some(specifier.trim()).filter(|text| !["", "*"].contains(text));
        let is_suspect = if tool == "Bash" { command_may_hold_secret } else { may_hold_secret };
        if rule.len() > MAX_PATTERN_BYTES || is_suspect(self.source, specifier.unwrap_or("")) {
            if decision != Decision::Allow {
                self.restrict_unseen(decision, tool, specifier.unwrap_or_default());
            }
            let reason = "the rule is very long or may hold a secret: an allow rule is dropped, \
                and another binds its whole program or tool";
            return self.source.leave(place, reason);
        }
        let origin = format!("Claude Code's settings have `{rule}` under `{decision}`.");
        let difference = match decision {
            Decision::Allow => self.allow(tool, specifier, scope, &origin),
            _ => self.restrict(decision, tool, specifier, &origin),
        };
        if let Some(reason) = difference {
            self.source.leave(format!("{place}, {rule}"), reason);
        }
    }

    fn allow(
        &mut self,
        tool: &str,
        specifier: Option<&str>,
        scope: Scope,
        origin: &str,
    ) -> Difference {
        let mut difference = None;
        let matchers = match (tool, specifier) {
            ("Bash", None) => Some(every_command()),
            ("Bash", Some(pattern)) => {
                let Some(glob) = commands::allowed(pattern) else { return Some(DROPPED) };
                self.allowed_commands.push(glob);
                return None;
            }
            ("Edit", None) => Some(json!({ "tools": EDITORS })),
            ("Write", None) => Some(json!({ "tools": ["write_file"] })),
            ("Edit", Some(pattern)) => paths::allowed(pattern, scope).map(|glob| {
                difference = (!pattern.starts_with('/'))
                    .then_some("the path now counts from the top of the repo, and only from there");
                json!({ "tools": EDITORS, "paths": [glob] })
            }),
            ("WebFetch", _) => {
                let domain = specifier.map_or(Some("*"), |text| text.strip_prefix("domain:"));
                let hosts = domain.and_then(|domain| hosts(domain, Decision::Allow));
                self.permissions.fetches |= hosts.is_some();
                hosts.map(|hosts| json!({ "tools": ["web_fetch"], "hosts": hosts }))
            }
            ("Read" | "Grep" | "Glob", Some(path)) if path.starts_with(['/', '~']) => {
                return Some("a file tool reads the whole workspace, and nothing outside it");
            }
            ("Write" | "MultiEdit", _) => None,
            _ if TOOLS.iter().any(|(name, _)| *name == tool) => return None,
            (_, None) => match self.allowed_server_tools(tool) {
                tools if tools.is_empty() => return Some(NOT_OFFERED),
                tools => Some(json!({ "tools": tools })),
            },
            _ => return Some(NOT_OFFERED),
        };
        let Some(matchers) = matchers else { return Some(DROPPED) };
        self.permissions.add(Decision::Allow, matchers, origin);
        difference
    }

    fn allowed_server_tools(&self, rule: &str) -> Vec<String> {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-*".contains(c);
        let of_server = |name: &String| {
            let tool = match rule.strip_prefix("mcp__")?.strip_prefix(name)? {
                "" => "*",
                rest => rest.strip_prefix("__")?,
            };
            tool.chars().all(is_plain).then(|| format!("{name}.{tool}"))
        };
        self.permissions.servers.iter().filter_map(|server| of_server(&server.name)).collect()
    }

    fn restrict(
        &mut self,
        decision: Decision,
        tool: &str,
        specifier: Option<&str>,
        origin: &str,
    ) -> Difference {
        let Some(specifier) = specifier else {
            return (!self.restrict_tools(decision, tool, origin)).then_some(NOT_OFFERED);
        };
        let (matchers, difference) = match tool {
            "Bash" => (commands::restricted(specifier), None),
            "Read" | "Grep" | "Glob" | "Edit" | "MultiEdit" | "Write" | "NotebookEdit" => {
                let reads = ["Read", "Grep", "Glob"].contains(&tool);
                let (globs, difference) =
                    paths::restricted(specifier, reads, self.folders, self.permissions);
                self.guards_reads |= reads && decision == Decision::Ask;
                let effects: &[_] = if reads { &["read", "write"] } else { &["write"] };
                let matchers = json!({ "effects": effects, "paths": globs });
                (if globs.is_empty() { Vec::new() } else { vec![matchers] }, difference)
            }
            _ => {
                let domain = specifier.strip_prefix("domain:").filter(|_| tool == "WebFetch");
                let Some(hosts) = domain.and_then(|domain| hosts(domain, decision)) else {
                    let is_offered = self.restrict_tools(decision, tool, origin);
                    return Some(if is_offered { WIDENED } else { NOT_OFFERED });
                };
                (vec![json!({ "hosts": hosts })], None)
            }
        };
        for matchers in matchers {
            self.permissions.add(decision, matchers, origin);
        }
        difference
    }

    /// Binds every call of the tools whose names fit `pattern`, and says whether there are any.
    fn restrict_tools(&mut self, decision: Decision, pattern: &str, origin: &str) -> bool {
        let own = TOOLS.iter().filter(|(name, _)| glob::matches(pattern, name));
        let mut tools: Vec<String> =
            own.flat_map(|(_, tools)| *tools).map(|tool| (*tool).to_owned()).collect();
        self.guards_reads |= tools.iter().any(|tool| tool == "read_file");
        for server in &self.permissions.servers {
            let whole = format!("mcp__{}", server.name);
            let mut rests = glob::rests(pattern, &format!("{whole}__"));
            rests.extend(glob::matches(pattern, &whole).then_some("*"));
            // Claude Code puts `_` for any character that a tool's name may not have.
            let globs = rests.iter().filter(|rest| !rest.is_empty()).map(|rest| {
                let kept =
                    |c: char| if c.is_ascii_alphanumeric() || "*-".contains(c) { c } else { '?' };
                format!("{}.{}", server.name, rest.chars().map(kept).collect::<String>())
            });
            tools.extend(globs);
        }
        tools.sort();
        tools.dedup();
        if !tools.is_empty() {
            self.permissions.add(decision, json!({ "tools": tools }), origin);
        }
        !tools.is_empty()
    }

    /// For a rule whose text must not be copied.
    fn restrict_unseen(&mut self, decision: Decision, tool: &str, specifier: &str) {
        const ORIGIN: &str = "A rule in Claude Code's settings, which was not copied, names this.";
        if ["Read", "Edit"].contains(&tool) {
            // Commands could still reach the path.
            let cause =
                "a rule on a path was not copied; write it by hand, and then change this state";
            self.permissions.unread_limits = Some(cause.into());
        }
        let program = specifier.split(' ').next().filter(|word| {
            (1..16).contains(&word.len()) && word.chars().all(|c| c.is_ascii_lowercase())
        });
        if let Some(program) = program.filter(|_| tool == "Bash") {
            self.permissions.add(decision, json!({ "commands": [format!("{program} *")] }), ORIGIN);
        } else {
            self.restrict_tools(decision, glas_core::text::head(tool, MAX_PATTERN_BYTES), ORIGIN);
        }
    }

    /// The deny lists of Claude Code's own sandbox. In them, `/` starts an absolute path.
    pub(super) fn read_sandbox(&mut self, file: &SettingsFile, scope: Scope) -> Result<()> {
        for (key, start) in [
            ("sandbox.filesystem.denyRead", "Read("),
            ("sandbox.filesystem.denyWrite", "Edit("),
            ("sandbox.network.deniedDomains", "WebFetch(domain:"),
        ] {
            for (place, entry) in file.texts(key)?.into_iter().enumerate() {
                let root = if entry.starts_with('/') { "/" } else { "" };
                let (rule, place) = (format!("{start}{root}{entry})"), format!("{key}.{place}"));
                self.read(Decision::Deny, &rule, scope, &file.name(&place));
            }
        }
        self.permissions.is_offline |= file.is("sandbox.network.allowManagedDomainsOnly", true);
        Ok(())
    }

    /// A hook may refuse any call that it sees, and is not run. So a person sees those calls.
    pub(super) fn read_hooks(&mut self, file: &SettingsFile) {
        const ORIGIN: &str = "In Claude Code a hook checked this call, and hooks do not run here.";
        const KEY: &str = "hooks.PreToolUse";
        self.permissions.had_hooks |= file.at("hooks.PermissionRequest").is_some();
        for hook in file.at(KEY).and_then(Value::as_array).into_iter().flatten() {
            self.permissions.had_hooks = true;
            let matcher = hook.get("matcher").and_then(Value::as_str).unwrap_or_default();
            let matcher = matcher.replace(".*", "*");
            let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-*|, ".contains(c);
            let is_list = matcher.len() <= MAX_PATTERN_BYTES && matcher.chars().all(is_plain);
            for name in if is_list { matcher.as_str() } else { "" }.split(['|', ',']).map(str::trim)
            {
                // An expression may match anywhere in a name.
                let is_open = name.is_empty() || matcher.contains('*');
                let pattern = if is_open { format!("*{name}*") } else { name.to_owned() };
                self.restrict_tools(Decision::Ask, &pattern, ORIGIN);
            }
            self.source.leave(file.name(KEY), "hooks do not run, so each call that one saw asks");
        }
    }

    pub(super) fn finish(self) {
        let origin = "Claude Code's settings allow this command.";
        self.permissions.allow_commands(&self.allowed_commands, None, origin);
        if !self.guards_reads {
            let (commands, origin) = (READING_COMMANDS.map(String::from), "It only reads.");
            self.permissions.allow_commands(&commands, Some(LEAVES_THE_PROJECT), origin);
        }
    }
}
