//! One rule, checked and ready to match.

use glas_core::plan::{Decision, Effect, Part};
use glas_core::registry::ConfigFault;
use jsonschema::Validator;
use serde_json::Value;

use crate::command::{CommandPattern, SpelledWords};
use crate::glob::PatternError;
use crate::patterns::{HostPattern, NamePattern};
use crate::{PathSet, Rule, Ruling};

/// A matcher that the rule leaves out is empty.
#[derive(Debug)]
pub(crate) struct CompiledRule {
    pub(crate) ruling: Ruling,
    pub(crate) paths: Vec<PathSet>,
    tools: Vec<NamePattern>,
    effects: Vec<Effect>,
    commands: Vec<CommandPattern>,
    hosts: Vec<HostPattern>,
    actors: Vec<NamePattern>,
    arguments: Option<Validator>,
}

impl CompiledRule {
    /// `at` is the rule's place in its file.
    pub(crate) fn new(rule: &Rule, at: &str) -> Result<Self, ConfigFault> {
        let Rule { id, decision, reason, .. } = rule.clone();
        let compiled = Self {
            ruling: Ruling { decision, rule: id, reason },
            tools: entries(at, "tools", rule.tools.as_ref(), |tool| NamePattern::parse(tool))?,
            effects: entries(at, "effects", rule.effects.as_ref(), |effect| Ok(*effect))?,
            paths: entries(at, "paths", rule.paths.as_ref(), |path| PathSet::parse(path))?,
            commands: entries(at, "commands", rule.commands.as_ref(), |command| {
                CommandPattern::parse(command, decision)
            })?,
            hosts: entries(at, "hosts", rule.hosts.as_ref(), |host| HostPattern::parse(host))?,
            actors: entries(at, "actors", rule.actors.as_ref(), |actor| NamePattern::actor(actor))?,
            arguments: rule.arguments.as_ref().map(|schema| validator(at, schema)).transpose()?,
        };
        let lists = [&rule.tools, &rule.paths, &rule.commands, &rule.hosts, &rule.actors];
        let matches_everything = lists.iter().all(|list| list.is_none())
            && rule.effects.is_none()
            && rule.arguments.is_none();
        if decision == Decision::Allow && matches_everything {
            let cause = "an allow rule needs a matcher, such as `effects` or `tools`";
            return Err(ConfigFault::at(at, cause));
        }
        Ok(compiled)
    }

    /// Whether `actors`, `tools` and `arguments` match. With no call, the last two do.
    pub(crate) fn matches_call(&self, actor: &str, call: Option<(&str, &Value)>) -> bool {
        any(&self.actors, |own| own.matches(actor))
            && call.is_none_or(|(tool, arguments)| {
                any(&self.tools, |own| own.matches(tool))
                    && self.arguments.as_ref().is_none_or(|schema| schema.is_valid(arguments))
            })
    }

    /// Whether `effects`, `paths`, `commands` and `hosts` match.
    pub(crate) fn matches_part(&self, planned: &Part) -> bool {
        let Part { effect, path, command, host, .. } = planned;
        any(&self.effects, |own| own == effect)
            && any(&self.paths, |own| path.as_ref().is_some_and(|path| own.matches(path)))
            && any(&self.commands, |own| command.as_ref().is_some_and(|words| own.matches(words)))
            && any(&self.hosts, |own| host.as_ref().is_some_and(|host| own.matches(host)))
    }

    /// Whether it matches a part without knowing its path, command or host.
    pub(crate) fn names_no_target(&self) -> bool {
        self.paths.is_empty() && self.commands.is_empty() && self.hosts.is_empty()
    }

    /// Whether it denies, or asks about, a command that the `unclear` part could be.
    pub(crate) fn could_fit(&self, unclear: &Part) -> bool {
        let fits = |words: &Vec<_>| self.commands.iter().any(|own| own.could_fit(words));
        self.applies_to(unclear.effect) && unclear.command.as_ref().is_some_and(fits)
    }

    /// Whether it denies, or asks about, what `part` is if its unknown arguments are `spelled` words.
    pub(crate) fn fits_spelled(&self, part: &Part, spelled: &SpelledWords<'_>) -> bool {
        let fits = |words: &Vec<_>| self.commands.iter().any(|it| it.fits_spelled(words, spelled));
        self.applies_to(part.effect) && part.command.as_ref().is_some_and(fits)
    }

    /// Whether it denies, or asks about, writes to paths that it names.
    pub(crate) fn guards_writes(&self) -> bool {
        self.ruling.decision != Decision::Allow
            && !self.paths.is_empty()
            && self.applies_to(Effect::Write)
    }

    /// Whether it matches every call of `tool` that has `effect`, whatever its arguments.
    pub(crate) fn covers(&self, actor: &str, tool: &str, effect: Effect) -> bool {
        self.could_match(actor, tool, effect) && self.names_no_target() && self.arguments.is_none()
    }

    /// Whether it could match some call of `tool` that has `effect`.
    pub(crate) fn could_match(&self, actor: &str, tool: &str, effect: Effect) -> bool {
        self.matches_call(actor, None)
            && any(&self.tools, |own| own.matches(tool))
            && self.applies_to(effect)
    }

    fn applies_to(&self, effect: Effect) -> bool {
        any(&self.effects, |own| *own == effect)
            && (self.paths.is_empty() || matches!(effect, Effect::Read | Effect::Write))
            && (self.commands.is_empty() || effect == Effect::Execute)
            && (self.hosts.is_empty() || effect == Effect::Network)
    }

    /// What its author may not have meant, in a profile that lists `tools`.
    pub(crate) fn warnings(&self, tools: &[String]) -> Vec<String> {
        use Effect::{Execute, External, Network, Read, Session, Write};
        let mut warnings = Vec::new();
        let mut warn = |text: &str| warnings.push(format!("rule `{}` {text}", self.ruling.rule));
        if ![Read, Write, Execute, Network, Session, External].iter().any(|e| self.applies_to(*e)) {
            warn("can never match: no part has all that it asks for; split it into several rules");
        }
        if !any(&self.tools, |own| {
            tools.iter().any(|tool| tool.ends_with(".*") || own.matches(tool))
        }) {
            warn("can never match: the profile's `tools` lists none of its tools");
        }
        if self.ruling.decision == Decision::Allow {
            for program in self.commands.iter().filter_map(|own| own.open_runner.as_ref()) {
                warn(&format!(
                    "allows `{program}`, which can run other programs; \
                     name its arguments, or rely on the sandbox alone"
                ));
            }
        }
        warnings
    }
}

fn any<T>(list: &[T], matches: impl FnMut(&T) -> bool) -> bool {
    list.is_empty() || list.iter().any(matches)
}

/// Parses the list at `at.field`, which may be left out but not empty.
pub(crate) fn entries<T, U>(
    at: &str,
    field: &str,
    list: Option<&Vec<T>>,
    parse: impl Fn(&T) -> Result<U, PatternError>,
) -> Result<Vec<U>, ConfigFault> {
    if list.is_some_and(Vec::is_empty) {
        let cause = "an empty list would match nothing; give it an entry";
        return Err(ConfigFault::at(&format!("{at}.{field}"), cause));
    }
    let parse = |(index, entry)| {
        parse(entry).map_err(|cause| ConfigFault::at(&format!("{at}.{field}.{index}"), cause))
    };
    list.into_iter().flatten().enumerate().map(parse).collect()
}

fn validator(at: &str, schema: &Value) -> Result<Validator, ConfigFault> {
    // The library's own message would quote the schema.
    jsonschema::options().offline().build(schema).map_err(|_| {
        let cause = "this is not a valid JSON Schema, or it has a `$ref` that leads outside itself";
        ConfigFault::at(&format!("{at}.arguments"), cause)
    })
}
