//! Deciding calls, changes and elevation by a tool profile.

use std::cmp::Reverse;
use std::collections::HashSet;

use glas_core::actor::Actor;
use glas_core::plan::{Decision, Effect, Part, Word};
use glas_core::registry::ConfigFault;
use glas_core::text;
use serde::Serialize;
use serde_json::Value;

use crate::command::{CommandPattern, SpelledWords};
use crate::patterns::NamePattern;
use crate::profile::MAX_APPROVAL_TIMEOUT_SECONDS;
use crate::rule::{CompiledRule, entries};
use crate::{Elevated, PathSet, ToolProfile, UnclearParts, shell};

const DEFAULT_RULE: &str = "default";

/// A tool profile, checked and ready to decide.
#[derive(Debug)]
pub struct Policy {
    tools: Vec<String>,
    tells_reads_apart: bool,
    default: Decision,
    unclear: UnclearParts,
    require_undo: bool,
    rules: Vec<CompiledRule>,
    elevation: Option<ElevationRule>,
}

/// A call, and what it would do.
#[derive(Clone, Copy, Debug)]
pub struct PlannedCall<'a> {
    /// The tool's name.
    pub tool: &'a str,
    /// Its arguments, as the model gave them.
    pub arguments: &'a Value,
    /// Whose run it is.
    pub actor: &'a Actor,
    /// Its effects, with paths from the workspace root.
    pub parts: &'a [Part],
    /// Whether all that it mutates, if anything, can be undone.
    pub undoable: bool,
}

/// A decision, and where it comes from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Ruling {
    /// What happens.
    pub decision: Decision,
    /// A rule's id, `default`, or a built-in id that starts with `glas.`.
    pub rule: String,
    /// For the model, and for whoever is asked.
    pub reason: Option<String>,
}

/// The ruling on a call, and on each of its parts.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Verdict {
    /// On the whole call.
    pub ruling: Ruling,
    /// In the order of the call's parts.
    pub parts: Vec<PartVerdict>,
}

/// The ruling on one part.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct PartVerdict {
    /// The ruling that decides this part.
    pub ruling: Ruling,
    /// The ids of all the rules that match it.
    pub matched: Vec<String>,
}

#[derive(Debug)]
struct ElevationRule {
    actors: Vec<NamePattern>,
    commands: Vec<CommandPattern>,
}

impl Policy {
    /// Checks `profile`. A fault quotes no value from it.
    pub fn compile(profile: &ToolProfile) -> Result<Self, ConfigFault> {
        if !(1..=MAX_APPROVAL_TIMEOUT_SECONDS).contains(&profile.approval_timeout_seconds) {
            let cause = format!("it must be from 1 to {MAX_APPROVAL_TIMEOUT_SECONDS} (a year)");
            return Err(ConfigFault::at("approval_timeout_seconds", cause));
        }
        let mut ids = HashSet::new();
        let mut rules = Vec::with_capacity(profile.rules.len());
        for (index, rule) in profile.rules.iter().enumerate() {
            let id = rule.id.to_ascii_lowercase();
            let cause = if id.trim().is_empty() || text::visible_line(&id) != id {
                "a rule needs an id of visible characters"
            } else if id == DEFAULT_RULE || id.starts_with("glas.") {
                "this rule id is reserved for built-in decisions; choose another"
            } else if !ids.insert(id) {
                "an earlier rule has the same id; choose another"
            } else {
                rules.push(CompiledRule::new(rule, &format!("rules.{index}"))?);
                continue;
            };
            return Err(ConfigFault::at(&format!("rules.{index}.id"), cause));
        }
        Ok(Self {
            tools: profile.tools.clone(),
            tells_reads_apart: profile.rules.iter().any(|rule| {
                let reads = |effects: &Vec<_>| effects.contains(&Effect::Read);
                rule.paths.is_some() && rule.effects.as_ref().is_none_or(reads)
            }),
            default: profile.default.into(),
            unclear: profile.unclear,
            require_undo: profile.require_undo,
            rules,
            elevation: profile.elevated.as_ref().map(ElevationRule::new).transpose()?,
        })
    }

    /// Rules that allow more than they seem to, or can never match.
    pub fn warnings(&self) -> Vec<String> {
        let elevated = self.elevation.iter().flat_map(|elevation| &elevation.commands);
        let elevated = elevated.filter_map(|own| own.open_runner.as_ref()).map(|program| {
            format!(
                "`elevated` grants `{program}`, which can run other programs; name its arguments"
            )
        });
        self.rules.iter().flat_map(|rule| rule.warnings(&self.tools)).chain(elevated).collect()
    }

    /// Whether the profile's `tools` has this name, or `SERVER.*` for it.
    pub fn lists(&self, tool: &str) -> bool {
        let covers = |listed: &str| {
            listed
                .strip_suffix('*')
                .is_some_and(|start| start.ends_with('.') && tool.starts_with(start))
        };
        self.tools.iter().any(|listed| listed == tool || covers(listed))
    }

    /// Whether some rule could let a tool read one file and not another.
    pub fn tells_reads_apart(&self) -> bool {
        self.tells_reads_apart
    }

    /// Decides a call by its strictest part. Among equally strict rules the earliest is named, and
    /// `default` last.
    pub fn decide(&self, call: &PlannedCall<'_>) -> Verdict {
        let rules = self.rules_for(call.actor, Some((call.tool, call.arguments)));
        let spelled = SpelledWords::of(call.arguments, call.parts);
        let parts: Vec<_> =
            call.parts.iter().map(|part| self.decide_part(&rules, part, &spelled)).collect();
        let strictest =
            parts.iter().zip(call.parts).min_by_key(|(PartVerdict { ruling, .. }, part)| {
                let place = rules.iter().position(|rule| rule.ruling.rule == ruling.rule);
                (Reverse(ruling.decision), place.unwrap_or(usize::MAX), part.unclear.is_none())
            });
        let ruling = strictest.map_or_else(
            || self.by_default("the call has no effect that a rule could match".into()),
            |(verdict, _)| verdict.ruling.clone(),
        );
        let deny = |rule: &str, reason| Ruling {
            decision: Decision::Deny,
            rule: rule.into(),
            reason: Some(reason),
        };
        let ruling = if ruling.decision == Decision::Deny && ruling.rule != DEFAULT_RULE {
            ruling
        } else if !self.lists(call.tool) {
            deny("glas.tool-not-listed", "the tool profile does not list this tool".into())
        } else if self.require_undo && !call.undoable {
            deny(
                "glas.require-undo",
                "the tool profile requires an undo path, and this call has none".into(),
            )
        } else {
            ruling
        };
        Verdict { ruling, parts }
    }

    /// The mildest decision that any call of `tool` with `effect` could get.
    pub fn mildest(&self, actor: &Actor, tool: &str, effect: Effect) -> Decision {
        let actor = actor.to_string();
        let decision = |rule: &CompiledRule| rule.ruling.decision;
        let certain = self.rules.iter().filter(|rule| rule.covers(&actor, tool, effect));
        let possible = self.rules.iter().filter(|rule| rule.could_match(&actor, tool, effect));
        let floor = certain.map(decision).max();
        floor.unwrap_or_else(|| possible.map(decision).fold(self.default, Decision::min))
    }

    /// The deny or ask rule, if any, that names a path which was found changed afterwards.
    ///
    /// `by` is the tool and arguments of the call that changed it. Where no call can be named,
    /// `tools` and `arguments` count as matching.
    pub fn decide_change(
        &self,
        path: &str,
        actor: &Actor,
        by: Option<(&str, &Value)>,
    ) -> Option<Ruling> {
        let (part, actor) = (Part::write(path), actor.to_string());
        let guards = self.rules.iter().filter(|rule| {
            rule.guards_writes() && rule.matches_part(&part) && rule.matches_call(&actor, by)
        });
        strictest(guards).cloned()
    }

    /// The paths for which [`Self::decide_change`] can have a ruling.
    pub fn guarded_paths(&self) -> PathSet {
        let guards = self.rules.iter().filter(|rule| rule.guards_writes());
        PathSet::union(guards.flat_map(|rule| &rule.paths))
    }

    /// The words of `line`, if `elevated` grants it to `actor`; else the reason, for the model.
    /// The rules still have to decide the call.
    pub fn elevate(&self, actor: &Actor, line: &str) -> Result<Vec<String>, String> {
        let elevation =
            self.elevation.as_ref().ok_or("the tool profile has no elevated commands")?;
        if !elevation.actors.iter().any(|own| own.matches(&actor.to_string())) {
            return Err(format!("the tool profile grants no elevated commands to {actor}"));
        }
        let words = shell::literal_command(line).ok_or(
            "an elevated command runs without a shell: give one program and literal arguments, \
             with no list, pipe, redirection, assignment, expansion, glob or wrapper",
        )?;
        let command: Vec<Word> = words.iter().cloned().map(Some).collect();
        if !elevation.commands.iter().any(|own| own.matches(&command)) {
            return Err("this is not among the tool profile's elevated commands".into());
        }
        Ok(words)
    }

    fn rules_for(&self, actor: &Actor, call: Option<(&str, &Value)>) -> Vec<&CompiledRule> {
        let actor = actor.to_string();
        self.rules.iter().filter(|rule| rule.matches_call(&actor, call)).collect()
    }

    fn decide_part(
        &self,
        rules: &[&CompiledRule],
        part: &Part,
        spelled: &SpelledWords<'_>,
    ) -> PartVerdict {
        let matched: Vec<_> =
            rules.iter().copied().filter(|rule| rule.matches_part(part)).collect();
        let mut ruling = match (strictest(matched.iter().copied()), &part.unclear) {
            (Some(ruling), None) => ruling.clone(),
            (_, Some(why)) => self.decide_unclear(rules, &matched, part, why),
            (None, None) => self.by_default(format!("no rule allows {}", describe(part))),
        };
        let is_stricter = |rule: &&&CompiledRule| rule.ruling.decision > ruling.decision;
        if ruling.decision < self.default
            && let Some(rule) =
                rules.iter().filter(is_stricter).find(|it| it.fits_spelled(part, spelled))
        {
            ruling = self.by_default(format!(
                "an argument is not written out, and other words of the call could make it fit \
                 the rule `{}`; write it out",
                rule.ruling.rule
            ));
        }
        PartVerdict {
            ruling,
            matched: matched.iter().map(|rule| rule.ruling.rule.clone()).collect(),
        }
    }

    fn decide_unclear(
        &self,
        rules: &[&CompiledRule],
        matched: &[&CompiledRule],
        part: &Part,
        why: &str,
    ) -> Ruling {
        let ruling = strictest(matched.iter().copied());
        if let Some(ruling) = ruling.filter(|ruling| ruling.decision >= self.default) {
            return ruling.clone();
        }
        // An `execute` part with no command stands for text that could not be read.
        let has_plain_effect =
            matches!(part.effect, Effect::Read | Effect::Write) || part.command.is_some();
        let mut doubt = String::new();
        if self.unclear == UnclearParts::Effects && has_plain_effect {
            let on_effects = matched.iter().copied().filter(|rule| rule.names_no_target());
            match (rules.iter().find(|rule| rule.could_fit(part)), strictest(on_effects)) {
                (Some(rule), _) => {
                    doubt = format!(", and its words could fit the rule `{}`", rule.ruling.rule);
                }
                (None, Some(ruling)) => return ruling.clone(),
                (None, None) => {}
            }
        }
        self.by_default(format!(
            "what this would do cannot be told beforehand: {why}{doubt}; \
             use plain commands, with programs and paths written out, \
             and redirect only to the workspace or /tmp"
        ))
    }

    fn by_default(&self, reason: String) -> Ruling {
        Ruling { decision: self.default, rule: DEFAULT_RULE.into(), reason: Some(reason) }
    }
}

impl ElevationRule {
    fn new(elevated: &Elevated) -> Result<Self, ConfigFault> {
        let Elevated { actors, commands, env } = elevated;
        let is_valid = |(name, value): (&String, &String)| {
            !name.is_empty() && !name.contains(['=', '\0']) && !value.contains('\0')
        };
        if !env.iter().all(is_valid) {
            let cause = "a variable needs a name with no `=`, and can hold no NUL";
            return Err(ConfigFault::at("elevated.env", cause));
        }
        Ok(Self {
            actors: entries("elevated", "actors", Some(actors), |actor| NamePattern::actor(actor))?,
            commands: entries("elevated", "commands", Some(commands), |command| {
                CommandPattern::parse(command, Decision::Allow)
            })?,
        })
    }
}

fn strictest<'a>(rules: impl Iterator<Item = &'a CompiledRule>) -> Option<&'a Ruling> {
    rules.map(|rule| &rule.ruling).min_by_key(|ruling| Reverse(ruling.decision))
}

fn describe(part: &Part) -> String {
    let command = part.command.as_ref().map(|words| {
        words.iter().map(|word| word.as_deref().unwrap_or("…")).collect::<Vec<_>>().join(" ")
    });
    match command.as_ref().or(part.path.as_ref()).or(part.host.as_ref()) {
        Some(target) => format!("{} `{}`", part.effect, text::preview(target, 120)),
        None => format!("the effect `{}`", part.effect),
    }
}
