//! Which of a profile's tools could never work in a run, so that its model is not offered them.

use std::collections::BTreeMap;

use glas_catalog::OfferedTool;
use glas_core::Result;
use glas_core::approval::ApprovalMode;
use glas_core::common::CommonTool;
use glas_core::evidence::Enforcement;
use glas_core::journal::ToolsUnavailable;
use glas_core::plan::{Decision, Effect};

use crate::run::accepted::RunKind;
use crate::run::scope::RunScope;

const DENIED: &str = "the rules deny every call";
const NOBODY: &str = "no person is there to ask";
const READ_ONLY: &str = "the workspace is read-only";
const NO_SUBAGENTS: &str = "this run may start no subagent";
const NO_COMMANDS: &str = "no background command can be started";

pub(super) struct UnusableTools<'a> {
    scope: &'a RunScope,
    /// Whether anything could approve a call.
    can_approve: bool,
    /// The names of those that were left out, by cause.
    left_out: BTreeMap<&'static str, Vec<String>>,
}

impl<'a> UnusableTools<'a> {
    pub(super) async fn of(scope: &'a RunScope) -> Result<Self> {
        let run = scope.run();
        let mut can_approve = run.approvals != ApprovalMode::Deny;
        if !can_approve && (run.request.session_id.is_some() || run.parent().is_some()) {
            // A grant for the session answers with nobody there.
            let id = run.recorder.session_id().to_owned();
            let live = run.storage().store().read(move |store| store.live_approvals(Some(&id)));
            can_approve = !live.await?.is_empty();
        }
        Ok(Self { scope, can_approve, left_out: BTreeMap::new() })
    }

    /// Says whether `tool` is left out, and records that if so.
    pub(super) fn leaves_out(&mut self, tool: &OfferedTool) -> Result<bool> {
        // A proof must see a call denied, and an outside agent brings tools of its own.
        let is_filtered = matches!(self.scope.run().kind, RunKind::Top | RunKind::Subagent(_))
            && self.scope.resolved().rein.describe().enforcement == Enforcement::Mediated;
        let name = &tool.spec.name;
        let Some(cause) = self.obstacle(name).filter(|_| is_filtered) else { return Ok(false) };
        self.left_out.entry(cause).or_default().push(name.clone());
        self.scope.recorder().post_record(ToolsUnavailable {
            backend: tool.route.clone(),
            tool: Some(name.clone()),
            cause: cause.into(),
        })?;
        Ok(true)
    }

    /// One notice for them all. A subagent's would repeat its parent's, so only its evidence tells.
    pub(super) fn tell(self) {
        let causes: Vec<_> = (self.left_out.iter())
            .map(|(cause, names)| format!("{} ({cause})", names.join(", ")))
            .collect();
        if !causes.is_empty() && self.scope.run().parent().is_none() {
            self.scope.recorder().notice(&format!("tools left out: {}", causes.join("; ")));
        }
    }

    fn obstacle(&self, name: &str) -> Option<&'static str> {
        use CommonTool::{
            AskUserQuestion, CommandOutput, Delegate, EnterPlanMode, ExitPlanMode, SearchReplace,
            StartCommand, StopCommand, WriteFile,
        };
        let (scope, mode) = (self.scope, self.scope.run().approvals);
        match CommonTool::from_name(name) {
            Some(WriteFile | SearchReplace) if scope.policies().is_read_only() => Some(READ_ONLY),
            // `--yes` accepts a plan, but cannot answer a question.
            Some(AskUserQuestion) if mode != ApprovalMode::Wait => Some(NOBODY),
            Some(EnterPlanMode | ExitPlanMode) if mode == ApprovalMode::Deny => Some(NOBODY),
            Some(Delegate) if scope.quota().is_none() => Some(NO_SUBAGENTS),
            Some(CommandOutput | StopCommand) if self.obstacle(StartCommand.name()).is_some() => {
                Some(NO_COMMANDS)
            }
            _ => match self.mildest(name) {
                Decision::Deny => Some(DENIED),
                Decision::Ask if !self.can_approve => Some(NOBODY),
                Decision::Ask | Decision::Allow => None,
            },
        }
    }

    /// The mildest decision that a call of the tool could get. Where its effects are not known, it
    /// could have any.
    fn mildest(&self, name: &str) -> Decision {
        use Effect::{Execute, External, Network, Read, Session, Write};
        let (policies, actor) = (self.scope.policies(), self.scope.recorder().actor());
        let on = |effect| {
            let decisions = policies.iter().map(|policy| policy.mildest(actor, name, effect));
            decisions.fold(Decision::Allow, Decision::max)
        };
        match CommonTool::from_name(name) {
            Some(CommonTool::ReadFile | CommonTool::Grep | CommonTool::ListDir) => on(Read),
            Some(CommonTool::WriteFile) => on(Write),
            Some(CommonTool::SearchReplace) => on(Read).max(on(Write)),
            Some(
                CommonTool::RunTerminalCmd
                | CommonTool::StartCommand
                | CommonTool::CommandOutput
                | CommonTool::StopCommand,
            ) => on(Execute),
            Some(CommonTool::WebFetch | CommonTool::WebSearch) => on(Network),
            Some(_) => on(Session),
            None => [Read, Write, Execute, Network, Session, External]
                .into_iter()
                .map(on)
                .fold(Decision::Deny, Decision::min),
        }
    }
}
