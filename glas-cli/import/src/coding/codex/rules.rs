//! Codex's `prefix_rule` and `network_rule`, as rules of Glas.

use std::path::PathBuf;

use glas_core::plan::Decision;
use glas_core::{Result, text};
use serde_json::{Value, json};

use super::calls::{self, Call};
use crate::coding::permissions::{
    MAX_PATTERN_BYTES, Permissions, command_may_hold_secret, escaped, every_command, hosts,
};
use crate::source::{ForeignSetup, bad, read_text};

const MAX_ALTERNATIVES: usize = 1000;
/// Codex matches no rule to a line with a redirection, a wildcard or a construct of the shell.
const NOT_SPLIT: &str = r"[<>*?(){}~]";

/// Adds the rules of `files`, and gives the globs of the commands that they allow.
///
/// What is not understood is an error, since it may be what forbids a command.
pub(super) fn read(
    source: &ForeignSetup,
    files: &[PathBuf],
    permissions: &mut Permissions,
) -> Result<Vec<String>> {
    let mut reader = RuleReader { source, permissions, allowed: Vec::new() };
    for file in files {
        let place = |line: usize| format!("{}:{line}", text::path_label(file));
        let unclear = |line: usize| {
            bad(
                format!("{}: this is not a rule that can be imported", place(line)),
                "write it as `prefix_rule(pattern = [\"…\"], decision = \"…\")`, with no variables \
                 and at most 1,000 alternatives",
            )
        };
        for call in calls::parse(&read_text(file)?).map_err(unclear)? {
            reader.call(&call, &place(call.line)).ok_or_else(|| unclear(call.line))?;
        }
    }
    let origin = "Codex's rules allow this command.";
    reader.permissions.allow_commands(&reader.allowed, Some(NOT_SPLIT), origin);
    Ok(reader.allowed)
}

struct RuleReader<'a> {
    source: &'a ForeignSetup,
    permissions: &'a mut Permissions,
    allowed: Vec<String>,
}

impl RuleReader<'_> {
    fn call(&mut self, Call { name, arguments, .. }: &Call, place: &str) -> Option<()> {
        let given = |key: &str, position: &str| arguments.get(key).or(arguments.get(position));
        let decision = |position| match given("decision", position).map(Value::as_str) {
            None | Some(Some("allow")) => Some(Decision::Allow),
            Some(Some("prompt")) => Some(Decision::Ask),
            Some(Some("forbidden" | "deny")) => Some(Decision::Deny),
            Some(_) => None,
        };
        let reason = arguments.get("justification").and_then(Value::as_str);
        let reason = reason.filter(|reason| !command_may_hold_secret(self.source, reason));
        let origin =
            reason.map_or_else(|| format!("A rule of Codex names this: {place}"), Into::into);
        match name.as_str() {
            "prefix_rule" => {
                let known =
                    ["pattern", "0", "decision", "1", "justification", "match", "not_match"];
                arguments.keys().all(|key| known.contains(&key.as_str())).then_some(())?;
                self.prefixes(
                    &spelled_out(given("pattern", "0")?)?,
                    decision("1")?,
                    place,
                    &origin,
                );
            }
            "network_rule" if decision("2")? == Decision::Deny => {
                let hosts = hosts(given("host", "0")?.as_str()?, Decision::Deny)?;
                self.permissions.add(Decision::Deny, json!({ "hosts": hosts }), &origin);
            }
            "network_rule" => self.source.leave(place, "Glas asks about each host by itself"),
            // It only limits which paths of a program match the rules, and none matches an allow rule.
            "host_executable" => {}
            _ => return None,
        }
        Some(())
    }

    fn prefixes(&mut self, prefixes: &[Vec<&str>], decision: Decision, place: &str, origin: &str) {
        let mut globs = Vec::new();
        for words in prefixes {
            let line = words.join(" ");
            let is_kept =
                line.len() <= MAX_PATTERN_BYTES && !command_may_hold_secret(self.source, &line);
            let is_split = |word: &&str| word.is_empty() || word.contains(char::is_whitespace);
            if is_kept && !words.iter().any(is_split) {
                globs.push(format!("{} *", escaped(&line)));
                continue;
            }
            let reason = "the rule has a word with a space, is very long or may hold a secret: \
                an allow rule is dropped, and another binds its whole program";
            self.source.leave(place, reason);
            let is_name = |word: &&&str| {
                word.len() <= 64 && !is_split(word) && !command_may_hold_secret(self.source, word)
            };
            match words.first().filter(is_name) {
                _ if decision == Decision::Allow => {}
                Some(program) => globs.push(format!("{} *", escaped(program))),
                None => self.permissions.add(decision, every_command(), origin),
            }
        }
        if decision == Decision::Allow {
            self.allowed.extend(globs);
        } else if !globs.is_empty() {
            self.permissions.add(decision, json!({ "commands": globs }), origin);
        }
    }
}

/// Each run of words that `pattern` stands for. A list in it has the alternatives for one word.
fn spelled_out(pattern: &Value) -> Option<Vec<Vec<&str>>> {
    let mut prefixes = vec![Vec::new()];
    for item in pattern.as_array().filter(|items| (1..=MAX_ALTERNATIVES).contains(&items.len()))? {
        let words = item.as_array().map_or(std::slice::from_ref(item), Vec::as_slice);
        let words: Vec<_> = words.iter().map(Value::as_str).collect::<Option<_>>()?;
        (1..=MAX_ALTERNATIVES).contains(&(words.len() * prefixes.len())).then_some(())?;
        let mut longer = Vec::new();
        for start in &prefixes {
            longer.extend(words.iter().map(|word| [start.as_slice(), &[*word]].concat()));
        }
        prefixes = longer;
    }
    Some(prefixes)
}
