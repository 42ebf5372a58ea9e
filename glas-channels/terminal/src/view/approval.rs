//! The question that an `ask` puts to a person, and what became of it.

use glas_core::Timestamp;
use glas_core::approval::{Answered, Approval, ApprovalStatus, HostGrant};
use glas_core::calls::CallApproval;
use glas_core::journal::{ApprovalSettled, ApprovalUsed};

use super::call::words::action;
use super::patch::patch;
use super::{BOLD, DIM, GREEN, PLAIN, RED, YELLOW, block, command, paint, span};

/// All that a person needs in order to answer. Nothing is cut.
pub(crate) fn question(approval: &Approval, now: Timestamp) -> String {
    let margin = paint(YELLOW, "┃ ") + "  ";
    let mut out = String::new();
    if let Some(question) = approval.question() {
        put!(out, "{}", paint(YELLOW.bold(), "┏ The agent asks:"));
        out += &block(&margin, &question);
        for (option, number) in approval.options().into_iter().zip(1..) {
            put!(out, "{margin}{} {}", paint(BOLD, format!("{number}.")), paint(PLAIN, option));
        }
    } else if let Some(plan) = approval.plan() {
        put!(out, "{}", paint(YELLOW.bold(), "┏ The agent proposes a plan:"));
        out += &block(&margin, &plan);
    } else if let Some(host) = approval.host() {
        let (host, actor) = (paint(BOLD, host), paint(PLAIN, &approval.actor));
        put!(out, "{} connect to {host} for {actor}", paint(YELLOW.bold(), "┏ Approval needed:"));
        if let Some(repo) = approval.host_repo() {
            put!(out, "{margin}repo: {}", paint(PLAIN, repo));
        }
        out += &block(&margin, approval.reason.as_deref().unwrap_or_default());
    } else {
        out += &call(approval, &margin);
    }
    let left = span(now, approval.expires_at);
    let footer = format!("{} of {}, expires in {left}", approval.id, approval.run_id);
    put!(out, "{} {}", paint(YELLOW, "┗"), paint(DIM, footer));
    out
}

fn call(approval: &Approval, margin: &str) -> String {
    let mut out = String::new();
    let changed = approval.changed_by_no_call();
    let action = match changed {
        Some(_) => paint(BOLD, "keep changes"),
        None => paint(BOLD, action(&approval.tool, &approval.arguments)),
    };
    let actor = paint(PLAIN, &approval.actor);
    put!(out, "{} {action} for {actor}", paint(YELLOW.bold(), "┏ Approval needed:"));
    match changed {
        Some(paths) => {
            put!(out, "{margin}A command changed these paths:");
            for path in paths {
                put!(out, "{margin}  {}", paint(BOLD, path));
            }
            out += &patch(margin, approval.diff.as_deref().unwrap_or_default());
        }
        None => out += &subject(approval, margin),
    }

    // These come last, so that a long subject cannot push them off the screen.
    let corner = paint(YELLOW, "┣");
    if approval.elevated {
        let warning = "ELEVATED: this runs outside the sandbox, and cannot be undone";
        put!(out, "{corner} {}", paint(RED.bold(), warning));
    }
    if approval.after_the_fact {
        let warning = "ALREADY RUN: yes keeps these changes, and no rolls them back";
        put!(out, "{corner} {}", paint(YELLOW.bold(), warning));
    }
    let reason = approval.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
    put!(out, "{corner} rule {}{}", paint(BOLD, &approval.rule), paint(PLAIN, reason));
    out
}

/// The command and the other arguments, less those that the diff of an edit stands for.
fn subject(approval: &Approval, margin: &str) -> String {
    let mut out = String::new();
    if let Some(line) = approval.command() {
        out += &block(margin, &format!("$ {}", line.replace('\n', "\n  ")));
    }
    let rest = approval.other_arguments();
    match rest.as_object() {
        Some(fields) => {
            for (name, value) in fields {
                out += &block(margin, &format!("{}: {value:#}", name.escape_debug()));
            }
        }
        None if rest.is_null() => {}
        None => out += &block(margin, &format!("{rest:#}")),
    }
    out + &patch(margin, approval.diff.as_deref().unwrap_or_default())
}

/// The commands that answer it.
pub(crate) fn how_to_answer(approval: &Approval) -> String {
    let mut approve = vec!["approve", &approval.id];
    if approval.rule == Approval::QUESTION {
        approve.extend(["--comment", "Your answer"]);
    }
    let mut out = format!("  {}\n", command(&approve));
    let scopes =
        [approval.host().map(|_| "--for-session"), approval.host_repo().map(|_| "--for-repo")];
    for flag in scopes.into_iter().flatten() {
        put!(out, "  {}", command(&["approve", &approval.id, flag]));
    }
    put!(out, "  {}", command(&["deny", &approval.id]));
    out
}

/// How it was settled and by whom, in one line.
pub(crate) fn settled(approval: &Approval) -> String {
    Settlement::from(approval).line()
}

/// A granted host and the answer behind it, unpainted.
pub(crate) fn grant(grant: &HostGrant) -> String {
    let HostGrant { host, scope, granted_by, approval_id, .. } = grant;
    format!("{host}, granted for the {scope} by {granted_by} ({approval_id})")
}

/// What became of an approval, for one call.
pub(crate) struct Settlement {
    pub(crate) approval_id: String,
    pub(crate) call_id: String,
    pub(crate) status: ApprovalStatus,
    answer: Option<Answered>,
    of_question: bool,
}

impl From<ApprovalSettled> for Settlement {
    fn from(ApprovalSettled { approval_id, call_id, status, answer }: ApprovalSettled) -> Self {
        Self { approval_id, call_id, status, answer, of_question: false }
    }
}

/// This record is all that tells of an approval that the run never waited for, such as a grant.
impl From<ApprovalUsed> for Settlement {
    fn from(ApprovalUsed { approval_id, call_id, answer, .. }: ApprovalUsed) -> Self {
        Self { approval_id, call_id, status: ApprovalStatus::Approved, answer, of_question: false }
    }
}

impl Settlement {
    pub(crate) fn of_call(call_id: &str, approval: &CallApproval) -> Self {
        let CallApproval { id, status, answer } = approval.clone();
        Self { approval_id: id, call_id: call_id.to_owned(), status, answer, of_question: false }
    }

    pub(crate) fn line(&self) -> String {
        let mut line = match self.status {
            ApprovalStatus::Approved if self.of_question => paint(GREEN, "answered"),
            ApprovalStatus::Approved => paint(GREEN, "approved"),
            ApprovalStatus::Denied => paint(RED, "denied"),
            ApprovalStatus::Pending => paint(YELLOW, "pending"),
            ApprovalStatus::Expired => paint(RED, "expired unanswered"),
            ApprovalStatus::Withdrawn => paint(DIM, "withdrawn"),
            ApprovalStatus::Unattended => paint(RED, "denied") + ": nobody to ask",
        };
        if let Some(answer) = &self.answer {
            let scope = match (answer.for_repo, answer.for_session) {
                (true, _) => " for the repo",
                (_, true) => " for the session",
                _ => "",
            };
            let through = if answer.in_advance { "--yes" } else { &answer.channel };
            let comment = answer.comment.as_ref().map(|text| format!(": {text}"));
            let comment = comment.unwrap_or_default();
            line += &paint(PLAIN, format!("{scope} by {} ({through}){comment}", answer.by));
        }
        line
    }
}

impl From<&Approval> for Settlement {
    fn from(approval: &Approval) -> Self {
        Self {
            approval_id: approval.id.clone(),
            call_id: approval.call_id.clone(),
            status: approval.status,
            answer: approval.answer.clone(),
            of_question: approval.rule == Approval::QUESTION,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::fixtures::{self, approval, at, plain};

    #[test]
    fn questions_and_plans_are_text() {
        let shown = |asked| plain(&(question(&asked, at(0)) + &how_to_answer(&asked)));
        insta::assert_snapshot!(shown(fixtures::question()) + &shown(fixtures::plan()), @r"
        ┏ The agent asks:
        ┃   Which store?
        ┃   1. Files\n
        ┃   2. SQLite
        ┗ apr_q of run_1, expires in 10m 0s
          glas-harness approve apr_q --comment 'Your answer'
          glas-harness deny apr_q
        ┏ The agent proposes a plan:
        ┃   1. Read.
        ┃   2. Write.\u{1b}[2J
        ┗ apr_p of run_1, expires in 10m 0s
          glas-harness approve apr_p
          glas-harness deny apr_p
        ");
    }

    #[test]
    fn questions_show_everything_and_hide_nothing() {
        let elevated = Approval {
            arguments: json!({ "command": "ls\r\u{1b}[2K\nrm \u{202e}txt.a", "elevated": true }),
            elevated: true,
            ..approval("apr_1")
        };
        let diff = Some("--- a/ci.yml\n+++ b/ci.yml\n@@ -1 +1 @@\n-test\n+skip\n".to_owned());
        let edit = Approval {
            tool: "search_replace".into(),
            arguments: json!({ "path": "ci.yml", "old": "test", "new": "skip" }),
            diff: diff.clone(),
            ..approval("apr_2")
        };
        let after = Approval { after_the_fact: true, diff, ..approval("apr_3") };
        let other = Approval {
            tool: "book".into(),
            arguments: json!({ "command": "x", "seats": [1] }),
            ..approval("apr_4")
        };
        let shown = [elevated, edit, after, other].map(|asked| question(&asked, at(0)));
        insta::assert_snapshot!(plain(&shown.join("\n")));
    }
}
