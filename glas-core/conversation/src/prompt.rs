//! How an approval, a plan or a question reads in a thread.

use glas_core::approval::{Approval, ApprovalStatus};
use glas_core::text;

use crate::Button;

/// More than anyone reads in a chat.
const MAX_SUBJECT_BYTES: usize = 32 << 10;
const MAX_OPTION_BUTTONS: usize = 8;
/// What may follow the code of a yes to a host.
pub(crate) const FOR_SESSION: &str = "session";
pub(crate) const FOR_REPO: &str = "repo";

pub(crate) struct Prompt {
    /// All that is asked about, or that it is too long to show.
    pub subject: String,
    /// Whether `subject` is whole, without which the only answer is no.
    pub is_whole: bool,
    /// How to answer. It holds the code, and comes last so that the code follows the whole call.
    pub instructions: String,
    pub buttons: Vec<Button>,
}

/// A margin keeps the agent's lines from passing for those of Glas.
fn quoted(words: &str) -> String {
    format!("\n│ {}", text::visible(words).replace('\n', "\n│ "))
}

/// What is asked about changes that belong to no call, such as those of a background command.
fn changes_of_no_call(approval: &Approval) -> Option<Vec<String>> {
    let paths = approval.changed_by_no_call()?;
    Some(vec![
        format!("Approval needed: keep changes for {}", approval.actor),
        format!("A command changed these paths:{}", quoted(&paths.join("\n"))),
    ])
}

fn tool_and_arguments(Approval { tool, actor, arguments, .. }: &Approval) -> Vec<String> {
    let mut lines = vec![format!("Approval needed: {} for {actor}", text::visible_line(tool))];
    match arguments.as_object() {
        Some(fields) => lines.extend(fields.iter().map(|(name, value)| {
            let value = value.as_str().map_or_else(|| format!("{value:#}"), str::to_owned);
            format!("{}:{}", text::visible_line(name), quoted(&value))
        })),
        None => lines.push(format!("arguments:{}", quoted(&format!("{arguments:#}")))),
    }
    lines
}

fn call(approval: &Approval) -> String {
    let rule = &approval.rule;
    let mut lines = changes_of_no_call(approval).unwrap_or_else(|| tool_and_arguments(approval));
    let diff = approval.diff.as_deref().filter(|diff| !diff.is_empty());
    lines.extend(diff.map(|diff| format!("The change:{}", quoted(diff.trim_end_matches('\n')))));
    if approval.elevated {
        lines.push("ELEVATED: it would run outside the sandbox, with no undo.".into());
    }
    if approval.after_the_fact {
        lines.push("ALREADY RUN: approving keeps the change, and denying rolls it back.".into());
    }
    let reason =
        approval.reason.as_deref().map(|reason| format!(": {}", text::visible_line(reason)));
    lines.push(format!("Rule {rule}{}", reason.unwrap_or_default()));
    lines.join("\n")
}

fn subject(approval: &Approval) -> String {
    let actor = &approval.actor;
    if let Some(question) = approval.question() {
        let numbered = approval.options().into_iter().zip(1..);
        let options: Vec<_> = numbered
            .map(|(option, number)| format!("\n{number}. {}", text::visible_line(&option)))
            .collect();
        format!("The agent of {actor} asks:{}{}", quoted(&question), options.concat())
    } else if let Some(plan) = approval.plan() {
        format!("The agent of {actor} proposes a plan:{}", quoted(&plan))
    } else if let Some(host) = approval.host() {
        let repo = approval.host_repo().map(|repo| format!("\nrepo:{}", quoted(repo)));
        let (repo, reason) = (repo.unwrap_or_default(), approval.reason.as_deref());
        let (host, reason) =
            (text::visible_line(host), text::visible_line(reason.unwrap_or_default()));
        format!("Approval needed: connect to {host} for {actor}{repo}\n{reason}")
    } else {
        call(approval)
    }
}

impl Prompt {
    pub(crate) fn new(approval: &Approval, code: &str, prefix: char) -> Self {
        let button = |label: &str, command| Button { label: label.into(), command };
        let (approve, deny) = (format!("{prefix}approve {code}"), format!("{prefix}deny {code}"));
        let mut subject = subject(approval);
        let is_whole = subject.len() <= MAX_SUBJECT_BYTES;
        let (instructions, buttons) = if !is_whole {
            subject = format!(
                "{}\nIt is too long to show here. An operator can read and answer it with: \
                 glas-harness approvals",
                text::preview(&subject, 400)
            );
            (format!("To refuse it, reply: {deny}"), vec![button("Deny", deny)])
        } else if approval.rule == Approval::QUESTION {
            let choices = approval.options().into_iter().zip(1..=MAX_OPTION_BUTTONS);
            let choices = choices.map(|(option, number)| {
                let label = text::preview(&text::visible_line(&option), 56);
                button(&format!("{number}. {label}"), format!("{prefix}answer {code} {number}"))
            });
            let how = format!("Reply: {prefix}answer {code} YOUR ANSWER\nor: {deny}");
            (how, choices.chain([button("No answer", deny)]).collect())
        } else if approval.host().is_some() {
            let mut choices = vec![
                button("For this run", approve.clone()),
                button("For the session", format!("{approve} {FOR_SESSION}")),
            ];
            let always = button("Always for this repo", format!("{approve} {FOR_REPO}"));
            choices.extend(approval.host_repo().map(|_| always));
            choices.push(button("Deny", deny));
            let lines: Vec<_> =
                choices.iter().map(|it| format!("{}: {}", it.label, it.command)).collect();
            (format!("Reply with one of these.\n{}", lines.join("\n")), choices)
        } else {
            let how = format!("Reply: {approve}\nor: {deny}");
            (how, vec![button("Approve", approve), button("Deny", deny)])
        };
        let Approval { id, expires_at, .. } = approval;
        let until = expires_at.strftime("%Y-%m-%d %H:%M:%S UTC");
        Self {
            subject: format!("{subject}\nOpen until {until}\n({id})"),
            is_whole,
            instructions,
            buttons,
        }
    }
}

/// What became of it.
pub(crate) fn settled(approval: &Approval) -> String {
    let Approval { id, status, answer, .. } = approval;
    match (status, answer) {
        (ApprovalStatus::Approved, Some(answer)) if approval.rule == Approval::QUESTION => {
            format!("Answered by {} ({id}).", answer.by)
        }
        (ApprovalStatus::Approved, Some(answer)) => {
            let scope = approval.host_grant().map(|grant| format!(" for the {}", grant.scope));
            format!("Approved{} by {} ({id}).", scope.unwrap_or_default(), answer.by)
        }
        (_, Some(answer)) => format!("Denied by {} ({id}).", answer.by),
        (ApprovalStatus::Expired, _) => format!("Nobody answered in time ({id})."),
        _ => format!("No answer is needed any more ({id})."),
    }
}
