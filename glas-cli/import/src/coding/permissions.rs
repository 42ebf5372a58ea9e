//! What a coding agent may do, gathered as rules of Glas.

use glas_core::plan::Decision;
use glas_core::text;
use serde_json::{Value, json};

use crate::agent::SHELLS;
use crate::mcp::ImportedServer;
use crate::report::code;
use crate::source::ForeignSetup;
use crate::{harmless, secret};

pub(super) const EDITORS: [&str; 2] = ["write_file", "search_replace"];
/// Less than half of what a glob may have, which leaves room for escapes.
pub(super) const MAX_PATTERN_BYTES: usize = 400;

/// Both programs match an allow rule only to a line without variables, while Glas would match its
/// words all the same. Neither lets `find` change files on the strength of such a rule.
const NOT_PLAIN: &str = r"[$`]|(^|[\s;&|(])[A-Za-z_][A-Za-z0-9_]*(\+?=|\[)|\s-(delete|exec|fprint)";

#[derive(Default)]
#[expect(clippy::struct_excessive_bools, reason = "each is a setting of its own")]
pub(super) struct Permissions {
    rules: Vec<Value>,
    pub servers: Vec<ImportedServer>,
    /// What would ask is denied.
    pub never_asks: bool,
    /// Commands reach no host, and nobody is asked about one.
    pub is_offline: bool,
    pub is_read_only: bool,
    pub fetches: bool,
    /// A hook could refuse calls. A person takes its place, so nothing is approved in advance.
    pub had_hooks: bool,
    /// Git must not write to its folder when it only reads.
    pub guards_git: bool,
    /// The toolchains that would show a file that may not be read.
    pub unlent: Vec<&'static str>,
    /// A limit that could not be carried over, with the fix. The profile must not run without it.
    pub unread_limits: Option<String>,
    pub remarks: Vec<String>,
}

impl Permissions {
    /// `matchers` is an object with a rule's matchers. `origin` tells where it comes from.
    pub(super) fn add(&mut self, decision: Decision, mut matchers: Value, origin: &str) {
        let id = format!("{decision}-{}", self.rules.len() + 1);
        if let Some(fields) = matchers.as_object_mut() {
            fields.insert("id".into(), id.into());
            fields.insert("decision".into(), json!(decision));
            fields.insert("reason".into(), text::visible_line(origin).into());
        }
        self.rules.push(matchers);
    }

    /// Allows `commands` in a plain line, in which the expression `unless` finds nothing either.
    pub(super) fn allow_commands(
        &mut self,
        commands: &[String],
        unless: Option<&str>,
        origin: &str,
    ) {
        if commands.is_empty() {
            return;
        }
        let pattern = unless.map_or(NOT_PLAIN.to_owned(), |more| format!("{NOT_PLAIN}|{more}"));
        let plain = argument("command", &json!({ "not": { "pattern": pattern } }));
        self.add(Decision::Allow, json!({ "commands": commands, "arguments": plain }), origin);
    }

    /// Asks before a file tool writes to one of `names`, or below it, at any depth.
    ///
    /// A glob for every depth would have each checkpoint walk the ignored folders. So one rule
    /// follows links to the top ones, and another looks at the path as it is given.
    pub(super) fn protect(&mut self, names: &[&str], origin: &str) {
        let paths: Vec<_> = names.iter().map(|name| format!("{name}/**")).collect();
        let at_the_top = json!({ "tools": EDITORS, "effects": ["write"], "paths": paths });
        self.add(Decision::Ask, at_the_top, origin);
        let pattern = format!("(^|/)({})(/|$)", names.join("|").replace('.', r"\."));
        let by_name = argument("path", &json!({ "pattern": pattern }));
        self.add(Decision::Ask, json!({ "tools": EDITORS, "arguments": by_name }), origin);
    }

    /// All rules, for a tool profile that lists `tools`. `guards` are Glas's own.
    pub(super) fn rules(&self, guards: Vec<Value>, tools: &[String]) -> Vec<Value> {
        let mut rules =
            vec![json!({ "id": "look", "decision": "allow", "effects": ["read", "session"] })];
        rules.extend(self.rules.iter().cloned().chain(guards));
        // A rule for a tool that is not offered would only earn a warning.
        rules.retain(|rule| {
            let Some(named) = rule.get("tools").and_then(Value::as_array) else { return true };
            let is_offered = |name: &str| name.contains('.') || tools.iter().any(|it| it == name);
            named.iter().filter_map(Value::as_str).any(is_offered)
        });
        for decision in rules.iter_mut().filter_map(|rule| rule.get_mut("decision")) {
            if self.never_asks && decision == "ask" {
                *decision = "deny".into();
            }
        }
        rules
    }

    pub(super) fn all_remarks(&self) -> Vec<String> {
        let mut remarks = self.remarks.clone();
        remarks.push("Glas adds its own rules on `git push` and on CI configuration.".into());
        if self.had_hooks {
            remarks.push("You answer in place of your hooks, so `--yes` is refused.".into());
        }
        remarks.push("Rules are copied as written unless they look as if they hold a secret, so read them before you share them.".into());
        for server in &self.servers {
            if let Some(words) = server.config.get("command").and_then(Value::as_array) {
                let words: Vec<_> = words.iter().filter_map(Value::as_str).collect();
                let (name, line) = (code(&server.name), code(&words.join(" ")));
                remarks.push(format!("As before, the server {name} runs on the host: {line}."));
            }
        }
        remarks
    }
}

/// The schema of a call whose argument `name` fits `schema`.
pub(super) fn argument(name: &str, schema: &Value) -> Value {
    json!({ "required": [name], "properties": { name: schema } })
}

pub(super) fn every_command() -> Value {
    json!({ "tools": SHELLS })
}

/// A glob that matches `text` alone.
pub(super) fn escaped(text: &str) -> String {
    let escape = |c: char| r"*?[]{}\".contains(c).then_some('\\').into_iter().chain([c]);
    text.chars().flat_map(escape).collect()
}

/// Whether a rule's text may hold a secret. Both programs save whole commands that a person approved.
pub(super) fn may_hold_secret(source: &ForeignSetup, rule: &str) -> bool {
    let words: Vec<_> = rule
        .split([' ', '"', '\'', '(', ')', ';', '&', ',', '{'])
        .filter(|it| !it.is_empty())
        .collect();
    let is_value = |text: &str| text.contains(char::is_alphanumeric);
    let has_value = |(place, word): (usize, &&str)| {
        let next = words.get(place + 1).copied().unwrap_or_default();
        let (name, joined) = word.split_once(['=', ':']).unwrap_or((word, ""));
        let takes_next = word.starts_with('-') || word.ends_with([':', '=']);
        (secret::is_secret_name(name) && (is_value(joined) || takes_next && is_value(next)))
            || (word.eq_ignore_ascii_case("bearer") && is_value(next))
            || (["-u", "--user"].contains(word) && next.contains(':'))
            || (*word == "-a" && rule.contains("redis"))
            || (word.to_ascii_lowercase().starts_with("-p")
                && ["sqlcmd", "mysql", "maria", "mongo", "sshpass", "login"]
                    .iter()
                    .any(|it| rule.contains(it)))
    };
    secret::may_be_secret(source, rule) || words.iter().enumerate().any(has_value)
}

/// The same for a command, in which all that is not spelled like a word counts as one.
pub(super) fn command_may_hold_secret(source: &ForeignSetup, command: &str) -> bool {
    let is_spelled = |word: &str| {
        // Short options are joined in any order and case.
        (word.starts_with('-') && word.len() <= 5)
            || harmless::has_only_words(word)
            || harmless::is_path(word)
    };
    may_hold_secret(source, command) || !command.split(' ').all(is_spelled)
}

/// The hosts of a rule on `domain`: that alone to allow, and all below it too to restrict.
pub(super) fn hosts(domain: &str, decision: Decision) -> Option<Vec<String>> {
    let is_label = |label: &str| {
        !label.is_empty() && label.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
    };
    let domain = domain.trim().trim_end_matches('.');
    let name = domain.strip_prefix("*.").unwrap_or(domain);
    let is_name = name.split('.').all(is_label);
    match decision {
        Decision::Allow => (is_name || domain == "*").then(|| vec![domain.to_owned()]),
        _ if is_name => Some(vec![name.to_owned(), format!("*.{name}")]),
        _ => None,
    }
}
