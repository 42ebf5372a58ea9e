//! All the policies that bind a run: its own and, for a subagent, each of its ancestors'.

use std::sync::Arc;

use glas_checkpoint::Guarded;
use glas_core::actor::Actor;
use glas_core::common::CommonTool;
use glas_core::plan::{Decision, Effect, Part};
use glas_core::{Code, Error, Result};
use glas_policy::{PathSet, PlannedCall, Policy, Ruling, Verdict};
use glas_store::StoredRun;
use serde_json::{Value, json};

use crate::rules::READ_ONLY;

/// The strictest of them decides, so a subagent can never do more than its parent.
#[derive(Clone)]
pub struct PolicyStack {
    own: Arc<Policy>,
    others: Vec<Arc<Policy>>,
    /// Whether the workspace may not be changed, whatever the rules say.
    read_only: bool,
}

impl PolicyStack {
    pub fn new(own: &Arc<Policy>) -> Self {
        Self { own: Arc::clone(own), others: Vec::new(), read_only: false }
    }

    pub fn read_only(self, read_only: bool) -> Self {
        Self { read_only, ..self }
    }

    pub fn is_read_only(&self) -> bool {
        self.read_only
    }

    /// The policies that were frozen at the start of `run` and of each of `others`.
    pub fn frozen_for_all<'a>(
        run: &StoredRun,
        others: impl IntoIterator<Item = &'a StoredRun>,
    ) -> Result<Self> {
        others
            .into_iter()
            .try_fold(Self::frozen(run)?, |all, other| Ok(all.within(&Self::frozen(other)?)))
    }

    /// The policy that was frozen at a run's start.
    pub fn frozen(run: &StoredRun) -> Result<Self> {
        let profile = serde_json::from_value(run.tool_profile.clone().unwrap_or_default())?;
        let policy = Policy::compile(&profile)
            .map_err(|_| Error::new(Code::INTERNAL, "the run's tool profile no longer compiles"))?;
        Ok(Self::new(&Arc::new(policy)))
    }

    /// These policies, bound by `other` too.
    pub fn within(mut self, other: &Self) -> Self {
        self.read_only |= other.read_only;
        for policy in other.iter() {
            if !self.iter().any(|known| Arc::ptr_eq(known, policy)) {
                self.others.push(Arc::clone(policy));
            }
        }
        self
    }

    pub fn iter(&self) -> impl Iterator<Item = &Arc<Policy>> {
        std::iter::once(&self.own).chain(&self.others)
    }

    pub fn lists(&self, tool: &str) -> bool {
        self.iter().all(|policy| policy.lists(tool))
    }

    /// The strictest verdict. Among equals, the run's own policy's is given.
    pub fn decide(&self, call: &PlannedCall<'_>) -> Verdict {
        let stricter = |kept: Verdict, next: Verdict| {
            if next.ruling.decision > kept.ruling.decision { next } else { kept }
        };
        let others = self.others.iter().map(|policy| policy.decide(call));
        let mut verdict = others.fold(self.own.decide(call), stricter);
        if self.read_only
            && call.parts.iter().any(|part| part.effect == Effect::Write && part.path.is_some())
        {
            verdict.ruling = read_only_ruling();
        }
        verdict
    }

    /// Whether a rule of any of them keeps the file at `path` out of the agent's instructions. A
    /// default does not, so that a profile with no file tools still gets the repo's instructions.
    pub fn withholds(&self, path: &str, actor: &Actor) -> bool {
        let (arguments, parts) = (&json!({ "path": path }), &[Part::read(path)]);
        let tool = CommonTool::ReadFile.name();
        let read = PlannedCall { tool, arguments, actor, parts, undoable: true };
        let mut verdicts = self.iter().flat_map(|policy| policy.decide(&read).parts);
        verdicts.any(|part| part.ruling.decision != Decision::Allow && !part.matched.is_empty())
    }

    /// Whether the agent could read the file at `path` with nobody asked.
    pub fn allows_reading(&self, path: &str, actor: &Actor) -> bool {
        let (arguments, parts) = (&json!({ "path": path }), &[Part::read(path)]);
        let tool = CommonTool::ReadFile.name();
        let read = PlannedCall { tool, arguments, actor, parts, undoable: true };
        self.decide(&read).ruling.decision == Decision::Allow
    }

    /// Whether `call`, which reads many files, may show the one at `path`.
    ///
    /// If a person `approved` the call, they lifted the one rule by which each policy asked about
    /// it. Any other `ask` rule that names the file still withholds it.
    pub fn lets_read(&self, call: &PlannedCall<'_>, approved: bool, path: &str) -> bool {
        let read = PlannedCall { parts: &[Part::read(path)], undoable: true, ..*call };
        self.iter().all(|policy| match policy.decide(&read).ruling {
            Ruling { decision: Decision::Allow, .. } => true,
            Ruling { decision: Decision::Ask, rule, .. } => {
                approved && policy.decide(call).ruling.rule == rule
            }
            Ruling { decision: Decision::Deny, .. } => false,
        })
    }

    /// Whether some rule could let a tool read one file and not another.
    pub fn tells_reads_apart(&self) -> bool {
        self.iter().any(|policy| policy.tells_reads_apart())
    }

    /// The paths that checkpoints track even if git ignores them, because a rule names them.
    pub fn guarded_paths(&self) -> Arc<dyn Guarded> {
        Arc::new(NamedByRules(self.iter().map(|policy| policy.guarded_paths()).collect()))
    }

    /// The strictest `ask` or `deny` rule that names a path which was found changed. `by` is the tool
    /// and the arguments of the call that changed it, if that is known.
    pub fn decide_change(
        &self,
        path: &str,
        actor: &Actor,
        by: Option<(&str, &Value)>,
    ) -> Option<Ruling> {
        let rulings = self.iter().filter_map(|policy| policy.decide_change(path, actor, by));
        rulings.chain(self.read_only.then(read_only_ruling)).max_by_key(|ruling| ruling.decision)
    }

    /// The words of a command that every one of them lets leave the sandbox.
    pub fn elevate(&self, actor: &Actor, line: &str) -> Result<Vec<String>, String> {
        self.others.iter().try_for_each(|policy| policy.elevate(actor, line).map(drop))?;
        self.own.elevate(actor, line)
    }
}

fn read_only_ruling() -> Ruling {
    let reason =
        "The workspace is read-only. Only commands can write, in $TMPDIR and the home folder.";
    Ruling { decision: Decision::Deny, rule: READ_ONLY.into(), reason: Some(reason.into()) }
}

struct NamedByRules(Vec<PathSet>);

impl Guarded for NamedByRules {
    fn matches(&self, path: &str) -> bool {
        self.0.iter().any(|paths| paths.matches(path))
    }

    fn may_match_below(&self, folder: &str) -> bool {
        self.0.iter().any(|paths| paths.may_match_below(folder))
    }
}
