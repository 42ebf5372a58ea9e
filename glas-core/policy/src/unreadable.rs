//! The paths that rules deny for reading, however they would be read.

use std::collections::BTreeSet;
use std::path::Path;

use glas_core::actor::Actor;
use glas_core::common::CommonTool;
use glas_core::plan::{Decision, Effect};
use glas_core::sandbox::PathFilter;
use glas_core::text::path_label;
use serde::{Deserialize, Serialize};

use crate::glob::PatternError;
use crate::patterns::NamePattern;
use crate::{PathSet, Rule, ToolProfile};

/// What a rule without `paths` denies.
const EVERYTHING: &str = "**";

/// The paths that must be absent from a sandbox. It is stored as its globs.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(into = "BTreeSet<String>", try_from = "BTreeSet<String>")]
pub struct UnreadablePaths {
    globs: BTreeSet<String>,
    paths: PathSet,
}

impl UnreadablePaths {
    /// What any of `profiles`, which must have compiled, denies to `actor`.
    pub fn of<'a>(profiles: impl IntoIterator<Item = &'a ToolProfile>, actor: &Actor) -> Self {
        let actor = actor.to_string();
        let rules = profiles.into_iter().flat_map(|profile| &profile.rules);
        let globs = |rule: &Rule| rule.paths.clone().unwrap_or_else(|| vec![EVERYTHING.into()]);
        Self::from_globs(rules.filter(|rule| denies_reading(rule, &actor)).flat_map(globs))
    }

    fn from_globs(globs: impl Iterator<Item = String>) -> Self {
        let globs: BTreeSet<_> = globs.collect();
        let sets: Vec<_> = globs.iter().filter_map(|glob| PathSet::parse(glob).ok()).collect();
        Self { paths: PathSet::union(sets.iter()), globs }
    }

    /// The globs, as the rules spell them.
    pub fn globs(&self) -> &BTreeSet<String> {
        &self.globs
    }

    /// Whether no rule withholds anything.
    pub fn is_empty(&self) -> bool {
        self.globs.is_empty()
    }

    /// These globs and those of `other`.
    pub fn and(&self, other: &Self) -> Self {
        Self::from_globs(self.globs.union(&other.globs).cloned())
    }

    /// The globs that `other` has too.
    pub fn shared_with(&self, other: &Self) -> Self {
        Self::from_globs(self.globs.intersection(&other.globs).cloned())
    }

    /// Whether it could hold anything inside `folder`.
    pub fn may_match_below(&self, folder: &Path) -> bool {
        !self.is_empty() && self.paths.may_match_below(&path_label(folder))
    }

    /// Whether it holds all that could be inside `folder`.
    pub fn matches_all_below(&self, folder: &Path) -> bool {
        !self.is_empty() && self.paths.matches_all_below(&path_label(folder))
    }
}

impl PathFilter for UnreadablePaths {
    fn matches(&self, path: &Path) -> bool {
        !self.is_empty() && self.paths.matches(&path_label(path))
    }
}

impl PartialEq for UnreadablePaths {
    fn eq(&self, other: &Self) -> bool {
        self.globs == other.globs
    }
}

impl From<UnreadablePaths> for BTreeSet<String> {
    fn from(paths: UnreadablePaths) -> Self {
        paths.globs
    }
}

impl TryFrom<BTreeSet<String>> for UnreadablePaths {
    type Error = PatternError;

    fn try_from(globs: BTreeSet<String>) -> Result<Self, PatternError> {
        globs.iter().try_for_each(|glob| PathSet::parse(glob).map(drop))?;
        Ok(Self::from_globs(globs.into_iter()))
    }
}

/// Whether `rule` denies `actor` its paths to the file tools and the shell alike, in every call.
fn denies_reading(rule: &Rule, actor: &str) -> bool {
    let has_tool = |tool: CommonTool| {
        let matches =
            |own: &String| NamePattern::parse(own).is_ok_and(|it| it.matches(tool.name()));
        rule.tools.as_ref().is_none_or(|tools| tools.iter().any(matches))
    };
    let is_actor = |own: &String| NamePattern::actor(own).is_ok_and(|it| it.matches(actor));
    rule.decision == Decision::Deny
        && rule.effects.as_ref().is_none_or(|effects| effects.contains(&Effect::Read))
        && rule.actors.as_ref().is_none_or(|actors| actors.iter().any(is_actor))
        && has_tool(CommonTool::ReadFile)
        && has_tool(CommonTool::RunTerminalCmd)
        && rule.commands.is_none()
        && rule.hosts.is_none()
        && rule.arguments.is_none()
}
