//! A run's evidence: at the end of the run, and in full.

use glas_core::evidence::{
    ExecutionEvidence, Outcome, SandboxEvidence, SourceEvidence, ToolCallCounts, UsageEvidence,
};
use glas_core::journal::PersonCommand;
use glas_core::series::PublishedPort;

use super::foot::{self, ContextUse};
use super::{BOLD, CYAN, DIM, GREEN, PLAIN, RED, YELLOW};
use super::{approval, block, command, count, error, files, paint, remarks, span};

const FILES_AT_THE_END: usize = 15;
const OTHERS_AT_THE_END: usize = 3;

pub(crate) fn outcome(outcome: Option<Outcome>) -> String {
    match outcome {
        None => paint(CYAN.bold(), "running"),
        Some(outcome @ Outcome::Completed) => paint(GREEN.bold(), outcome),
        Some(outcome @ Outcome::Cancelled) => paint(YELLOW.bold(), outcome),
        Some(outcome) => paint(RED.bold(), outcome),
    }
}

/// What a person wants to know as a run ends.
pub(crate) fn ending(run: &ExecutionEvidence, context: Option<ContextUse>) -> String {
    closing(run, FILES_AT_THE_END, |used| {
        let turns = vec![paint(DIM, count(used.turns, "turn"))];
        foot::line(&[turns, foot::parts(used, context)].concat())
    })
}

/// As [`ending`], with every file and the exact counts, for the end of a transcript.
pub(crate) fn at_the_end(run: &ExecutionEvidence) -> String {
    closing(run, usize::MAX, |used| paint(DIM, usage(used)))
}

fn closing(
    run: &ExecutionEvidence,
    max_files: usize,
    show_usage: impl FnOnce(&UsageEvidence) -> String,
) -> String {
    let mut out = headline(run) + &run.error.as_ref().map(error).unwrap_or_default();
    out += &(by_person(run, max_files) + &changed(run, max_files) + &other_work_in_brief(run));
    let counted = [
        run.tool_calls
            .filter(|counts| counts.total > 0)
            .map(|counts| paint(DIM, calls(counts, run))),
        run.usage.as_ref().filter(|used| used.turns > 0).map(show_usage),
    ];
    let grants = run.granted_hosts.iter().map(|grant| paint(DIM, approval::grant(grant)));
    for line in counted.into_iter().flatten().chain(grants) {
        put!(out, "{line}");
    }
    out + &unasked(run)
}

/// The work that the run's patch does not hold, in a few lines.
pub(crate) fn other_work_in_brief(run: &ExecutionEvidence) -> String {
    other_work(run, OTHERS_AT_THE_END)
}

fn other_work(run: &ExecutionEvidence, max: usize) -> String {
    remarks::not_in_patch(&run.not_in_patch, max)
        + &remarks::left_behind(&run.left_behind, max)
        + &remarks::other_refs(&run.other_refs, max)
}

/// The warning about an observed agent's calls, if it is due.
pub(crate) fn unasked(run: &ExecutionEvidence) -> String {
    let Some(unasked @ 1..) = run.tool_calls.and_then(|counts| counts.unasked) else {
        return String::new();
    };
    let warning = format!("{} ran unasked; `audit` lists them", count(unasked, "call"));
    paint(RED.bold(), warning) + "\n"
}

/// Everything but what the run never reached.
pub(crate) fn full(run: &ExecutionEvidence) -> String {
    let (profile, refs) = (&run.profile, &run.refs);
    let list = |items: &[String]| (!items.is_empty()).then(|| items.join(", "));
    let readiness = profile.readiness.map(|state| format!(" ({state})")).unwrap_or_default();
    let rein = run.rein.as_ref().map(|rein| {
        let version = rein.version.as_ref().map(|text| format!(" {text}")).unwrap_or_default();
        let handed = list(&rein.credentials).map(|ids| format!(", was handed {ids}"));
        format!("{}{version}, {}{}", rein.id, rein.enforcement, handed.unwrap_or_default())
    });
    let model = run.model.as_ref().map(|model| {
        let other = model.reported_id.as_ref().filter(|id| **id != model.id);
        let other = other.map(|id| format!(", answered as {id}")).unwrap_or_default();
        format!("{} through {}{other}", model.id, model.route)
    });
    let journal = run.journal.as_ref();
    let fields = [
        ("title", Some(run.title.clone())),
        ("actor", Some(run.actor.to_string())),
        ("started", Some(format!("{:.0}", run.started_at))),
        ("session", run.session_id.clone()),
        ("parent", run.parent_run_id.clone()),
        ("source", run.source.as_ref().map(source)),
        (
            "fetched",
            run.remote.as_ref().filter(|_| run.source.is_none()).map(|remote| {
                format!("{} at {}", remote.url, remote.commit.as_deref().unwrap_or("no commit"))
            }),
        ),
        ("assignment", refs.assignment_ref.clone()),
        ("role", refs.role_ref.clone()),
        ("duty", refs.duty_ref.clone()),
        ("goals", list(&refs.goal_refs)),
        ("envelopes", list(&refs.resource_envelope_refs)),
        ("profile", Some(format!("{}{readiness}", profile.reference))),
        ("rein", rein),
        ("model", model),
        ("sandbox", run.sandbox.as_ref().map(sandbox)),
        ("published", list(&run.published_ports.iter().copied().map(port).collect::<Vec<_>>())),
        ("background", list(&run.left_running)),
        ("tools", run.tool_calls.map(|counts| calls(counts, run))),
        ("usage", run.usage.as_ref().map(usage)),
        (
            "journal",
            journal.map(|seal| format!("{}, {}", count(seal.records, "record"), seal.head)),
        ),
    ];
    let mut out = headline(run) + &run.error.as_ref().map(error).unwrap_or_default() + "\n";
    for (name, value) in fields {
        if let Some(value) = value {
            put!(out, "{}  {}", paint(DIM, format!("{name:<10}")), paint(PLAIN, value));
        }
    }
    for grant in &run.granted_hosts {
        put!(out, "{}  {}", paint(DIM, "host      "), paint(PLAIN, approval::grant(grant)));
    }
    for missing in &run.unavailable_tools {
        put!(out, "{}", paint(YELLOW, missing));
    }
    let work =
        by_person(run, usize::MAX) + &changed(run, usize::MAX) + &other_work(run, usize::MAX);
    if !work.is_empty() {
        out = out + "\n" + &work;
    }
    if let Some(summary) = &run.summary {
        out = out + "\n" + &block(&paint(DIM, "│ "), summary.trim());
    }
    if run.tool_calls.is_some_and(|counts| counts.total > 0) {
        put!(out, "\nEach call's output and edit: {}", command(&["transcript", &run.run_id]));
    }
    out
}

fn headline(run: &ExecutionEvidence) -> String {
    let took = run.finished_at.map(|end| format!(" after {}", span(run.started_at, end)));
    let id = paint(DIM, &run.run_id);
    format!("{}{}  {id}\n", outcome(run.outcome), took.unwrap_or_default())
}

/// What the person did in the sandbox, which no rule has decided.
fn by_person(run: &ExecutionEvidence, max: usize) -> String {
    let mut out = String::new();
    for acted in &run.by_person {
        put!(out, "{}", paint(BOLD, "By the user, not the agent"));
        for PersonCommand { command, exit_status } in &acted.commands {
            let status = exit_status.map(|status| format!("  exit {status}")).unwrap_or_default();
            put!(out, "  ! {}{}", paint(PLAIN, command), paint(DIM, status));
        }
        out += &files(&acted.files, max);
        if !acted.beside.is_empty() {
            let beside = format!("or by what ran in the background: {}", acted.beside.join(", "));
            put!(out, "  {}", paint(DIM, beside));
        }
    }
    out
}

fn changed(run: &ExecutionEvidence, max: usize) -> String {
    let Some(changes) = &run.changes else { return String::new() };
    let commits = match changes.commits.len() {
        0 => String::new(),
        commits => format!(", {}", count(commits, "commit")),
    };
    let heading = match changes.files.len() {
        0 if !run.by_person.is_empty() => format!("The agent changed no files{commits}"),
        0 if other_work(run, 0).is_empty() => format!("No files changed{commits}"),
        0 => format!("Work outside the patch{commits}"),
        files => format!("{} changed{commits}", count(files, "file")),
    };
    format!("{}\n{}", paint(BOLD, heading), files(&changes.files, max))
}

fn source(source: &SourceEvidence) -> String {
    let commit = source.commit.as_ref().map(|id| format!(" at {id}")).unwrap_or_default();
    let dirty = if source.dirty == Some(true) { ", with uncommitted changes" } else { "" };
    format!("{}{commit}{dirty}", source.repo)
}

pub(super) fn port(published: PublishedPort) -> String {
    format!("port {} at {}", published.port, published.host_address())
}

fn sandbox(sandbox: &SandboxEvidence) -> String {
    let isolated = if sandbox.isolated { "isolated" } else { "NOT isolated" };
    let destroyed = if sandbox.destroyed { "destroyed" } else { "not known to be destroyed" };
    format!("{} ({}), {isolated}, {destroyed}", sandbox.profile, sandbox.provider)
}

fn calls(counts: ToolCallCounts, run: &ExecutionEvidence) -> String {
    // The count includes a call that still waits for its answer.
    let may_wait =
        matches!(run.outcome, None | Some(Outcome::LimitExceeded | Outcome::Interrupted));
    let kinds = [
        (counts.allowed, "allowed"),
        (counts.approved, "approved"),
        (counts.denied, if may_wait { "not run" } else { "denied" }),
        (counts.failed, "failed"),
        (counts.elevated, "elevated"),
        (counts.unasked.unwrap_or(0), "unasked"),
        (counts.invalid.unwrap_or(0), "more with invalid arguments"),
    ];
    let seen = kinds.into_iter().filter(|(number, _)| *number > 0);
    let mut parts = vec![count(counts.total, "call")];
    parts.extend(seen.map(|(number, kind)| format!("{number} {kind}")));
    parts.join(" · ")
}

pub(crate) fn usage(usage: &UsageEvidence) -> String {
    let mut parts = vec![count(usage.turns, "turn"), count(usage.input_tokens, "input token")];
    if usage.cached_tokens > 0 {
        parts.push(count(usage.cached_tokens, "cached token"));
    }
    parts.push(count(usage.output_tokens, "output token"));
    parts.extend(usage.cost_usd.map(|cost| format!("${cost:.4}")));
    if usage.estimated_turns > 0 {
        parts.push(format!("{} estimated", count(usage.estimated_turns, "turn")));
    }
    parts.join(" · ")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::{changes, evidence, plain, refused, with_other_work_only};

    #[test]
    fn in_full() {
        insta::assert_snapshot!(plain(&(full(&evidence()) + "\n" + &full(&refused()))));
    }

    #[test]
    fn unasked_calls_are_told_even_when_no_call_was_decided() {
        let tool_calls = Some(ToolCallCounts { unasked: Some(2), ..ToolCallCounts::default() });
        let mut run = evidence();
        run.tool_calls = tool_calls;
        assert!(plain(&ending(&run, None)).contains("2 calls ran unasked"));
    }

    #[test]
    fn work_outside_the_patch_is_told() {
        let run = with_other_work_only();
        insta::assert_snapshot!(plain(&ending(&run, None)));
        let shown = plain(&full(&run));
        assert!(shown.contains("/repo at 4b825dc, with uncommitted changes"), "{shown}");
        assert!(shown.contains("mine.txt") && !shown.contains("No files changed"), "{shown}");
    }

    #[test]
    fn endings() {
        let mut many = evidence();
        many.changes = Some(changes(17));
        insta::assert_snapshot!(plain(&(ending(&many, None) + "\n" + &ending(&refused(), None))));
    }
}
