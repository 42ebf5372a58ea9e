//! Questions that policy puts to a person, and their answers.

mod host;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::host::{GrantScope, HostGrant};
use crate::Timestamp;
use crate::actor::Actor;
use crate::common::{CommonCall, CommonTool};
use crate::digest::Digest;
use crate::evidence::FileChange;

/// A stored `ask`. It is bound to its session, call, arguments and policy, and works once.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Approval {
    /// Its id.
    pub id: String,
    /// Where it stands.
    pub status: ApprovalStatus,
    /// The session.
    pub session_id: String,
    /// The run that asked.
    pub run_id: String,
    /// On whose behalf that run acts.
    pub actor: Actor,
    /// The call.
    pub call_id: String,
    /// Its tool.
    pub tool: String,
    /// Its arguments, whole, with secrets masked.
    pub arguments: Value,
    /// The digest of the original arguments.
    pub arguments_digest: Digest,
    /// The digest of the tool profile that asked.
    pub policy_digest: Digest,
    /// The rule that asked.
    pub rule: String,
    /// That rule's reason, and why it is asked again if an earlier approval no longer covers the call.
    pub reason: Option<String>,
    /// Whether the call would run outside the sandbox, with no undo.
    pub elevated: bool,
    /// Whether the call has already run, and the question is whether its changes may stay.
    pub after_the_fact: bool,
    /// The change in question, as a unified diff.
    pub diff: Option<String>,
    /// When it was asked.
    #[schemars(with = "String")]
    pub requested_at: Timestamp,
    /// When it lapses unanswered. One that cannot outlast its run lapses by that run's time limit.
    #[schemars(with = "String")]
    pub expires_at: Timestamp,
    /// Who answered, and how.
    pub answer: Option<Answered>,
}

impl Approval {
    /// The rule of a question from the agent. Its arguments are the `question` and any `options`,
    /// and the answer is the comment of an approval.
    pub const QUESTION: &str = "glas.question";
    /// The rule under which plan mode denies a call, and under which a `plan` is put to a person.
    pub const PLAN: &str = "glas.plan-mode";

    /// What the agent asks, if this is a question. Any tool may put one, so the rule tells.
    pub fn question(&self) -> Option<String> {
        match self.arguments_under(Self::QUESTION, CommonTool::AskUserQuestion)? {
            CommonCall::AskUserQuestion(asked) => Some(asked.question),
            _ => None,
        }
    }

    /// The answers that the agent offers with its question.
    pub fn options(&self) -> Vec<String> {
        match self.arguments_under(Self::QUESTION, CommonTool::AskUserQuestion) {
            Some(CommonCall::AskUserQuestion(asked)) => asked.options.unwrap_or_default(),
            _ => Vec::new(),
        }
    }

    /// The plan that the agent proposes, if this is one.
    pub fn plan(&self) -> Option<String> {
        match self.arguments_under(Self::PLAN, CommonTool::ExitPlanMode)? {
            CommonCall::ExitPlanMode(proposed) => Some(proposed.plan),
            _ => None,
        }
    }

    /// Whether asking is all that its call does, as with a question or a plan. Such a call can be
    /// made again, so it waits like one that has not started.
    pub fn is_whole_call(&self) -> bool {
        matches!(
            (self.rule.as_str(), CommonTool::from_name(&self.tool)),
            (Self::QUESTION, Some(CommonTool::AskUserQuestion))
                | (Self::PLAN, Some(CommonTool::ExitPlanMode))
        )
    }

    /// The paths, if it asks about changes that belong to no call, such as those of a person's command.
    pub fn changed_by_no_call(&self) -> Option<Vec<String>> {
        let is_no_call = self.after_the_fact
            && self.tool == "background"
            && self.call_id.starts_with("checkpoint-");
        let files = self.arguments.get("files").filter(|_| is_no_call)?;
        let files = Vec::<FileChange>::deserialize(files).ok()?;
        Some(files.into_iter().map(|file| file.path).collect())
    }

    /// The shell line, if the call is one of `run_terminal_cmd`.
    pub fn command(&self) -> Option<String> {
        match CommonCall::parse(&self.tool, &self.arguments)? {
            CommonCall::RunTerminalCmd(call) => Some(call.command),
            _ => None,
        }
    }

    /// What is left to show of the arguments, for a channel that shows [`command`](Self::command) and
    /// [`diff`](Self::diff). It keeps every argument that those do not stand for, known or not.
    pub fn other_arguments(&self) -> Value {
        let has_diff = self.diff.as_ref().is_some_and(|diff| !diff.is_empty());
        let shown: &[&str] = match CommonCall::parse(&self.tool, &self.arguments) {
            Some(CommonCall::RunTerminalCmd(_)) => &["command"],
            Some(CommonCall::WriteFile(_)) if has_diff => &["content"],
            Some(CommonCall::SearchReplace(_)) if has_diff => &["old", "new"],
            _ => &[],
        };
        let mut others = self.arguments.clone();
        if let Some(fields) = others.as_object_mut() {
            fields.retain(|name, _| !shown.contains(&name.as_str()));
        }
        others
    }

    fn arguments_under(&self, rule: &str, tool: CommonTool) -> Option<CommonCall> {
        CommonCall::parse(tool.name(), &self.arguments).filter(|_| self.rule == rule)
    }
}

/// Where an [`Approval`] stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ApprovalStatus {
    /// It waits for a person.
    Pending,
    /// A person said yes.
    Approved,
    /// A person said no.
    Denied,
    /// Nobody answered in time.
    Expired,
    /// The run had nobody to ask.
    Unattended,
    /// Its run or session ended first.
    Withdrawn,
}

/// A person's answer, as it is stored.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Answered {
    /// Who answered.
    pub by: Actor,
    /// Through which channel.
    pub channel: String,
    /// When.
    #[schemars(with = "String")]
    pub at: Timestamp,
    /// What they added. The model is told it.
    pub comment: Option<String>,
    /// Whether the same call is granted for the rest of the session.
    pub for_session: bool,
    /// Whether the host in question is granted to this actor in this repo, until that is taken back.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub for_repo: bool,
    /// Whether they answered every ask beforehand, with `--yes`, and never saw this one.
    pub in_advance: bool,
}

/// An answer to give. Only an `adm` actor can.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Answer {
    /// What the person says.
    pub choice: Choice,
    /// What they add.
    #[serde(default)]
    pub comment: Option<String>,
}

/// What a person can say to an [`Approval`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Choice {
    /// Run this call once. A host is granted for the rest of the run.
    Approve,
    /// Run it, and the same tool with the same arguments again in this session.
    ApproveForSession,
    /// Grant the host in question to this actor in this repo, until that is taken back. It answers
    /// only a question about a host, from a run that has a repo.
    ApproveForRepo,
    /// Do not run it.
    Deny,
}

/// What a run does with an `ask`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum ApprovalMode {
    /// Nobody is there: the call is denied.
    #[default]
    Deny,
    /// The run waits for an answer from any channel, until the approval expires.
    Wait,
    /// The caller, a person, approves in advance. It never lifts a deny.
    Yes,
}

display_as_serialized!(ApprovalStatus, ApprovalMode);
