//! What a list of changed files does not tell, each with what can be done about it.

use std::fmt::Display;

use glas_core::review::{
    Commit, LeftBecause, LeftBehind, OnConflict, OtherRef, Remarks, Review, ReviewKind,
};

use super::suggestions::Suggestions;
use super::{BOLD, DIM, PLAIN, RED, YELLOW, count, files, list, paint};

const COMMITS_LEFT_OUT: usize = 10;

/// What goes with a review's patch.
pub(crate) fn of_review(review: &Review, suggestions: &Suggestions) -> String {
    let remarks = &review.remarks;
    let mut out = not_in_patch(&review.not_in_patch, usize::MAX);
    if review.kind == ReviewKind::Sealed {
        // There is nothing to apply to, so no command takes any of it.
        out += &left_behind(&remarks.left_behind, usize::MAX);
        return out + &other_refs(&remarks.other_refs, usize::MAX) + &notes(remarks);
    }
    if review.kind == ReviewKind::Branch && !remarks.commits.is_empty() {
        let heading = format!("The branch would hold {}", count(remarks.commits.len(), "commit"));
        put!(out, "{}", paint(BOLD, heading));
        out += &commits(&remarks.commits);
    }
    out + &left_out(remarks, suggestions) + &conflicts(&remarks.conflicts, suggestions)
}

/// All that does not land, and the notes.
pub(crate) fn left_out(remarks: &Remarks, suggestions: &Suggestions) -> String {
    let (held, left): (Vec<_>, Vec<_>) =
        remarks.left_behind.iter().cloned().partition(|left| {
            matches!(left.reason, LeftBecause::RunsOnHost | LeftBecause::Unignores)
        });
    let mut out = left_behind(&left, usize::MAX);
    if let Some(first) = left.iter().find(|left| left.reason.can_be_included()) {
        out += &way(
            "To take one",
            &suggestions.to("apply", &["--include", &suggestions.path(&first.path)]),
        );
    }
    if left.iter().any(|left| left.reason == LeftBecause::Uncommitted) {
        out += &way(
            "To put yours on a branch too",
            &suggestions.to_apply(&["--branch", "--with-uncommitted"]),
        );
    }
    if !held.is_empty() {
        out += &titled("Held back", &held, usize::MAX);
        out += &(way("To review", &suggestions.to("diff", &[]))
            + &way("To apply", &suggestions.to("apply", &[])));
    }
    if suggestions.options.branch.is_none() && !remarks.commits.is_empty() {
        let commits = count(remarks.commits.len(), "commit");
        let heading = format!("An apply makes no commits, and leaves out {commits} of the agent's");
        out += &titled(&heading, &remarks.commits, COMMITS_LEFT_OUT);
        out += &way("To keep commits", &suggestions.to_apply(&["--branch"]));
    }
    out += &other_refs(&remarks.other_refs, usize::MAX);
    for other in &remarks.other_refs {
        let purpose = format!("To take {}", other.name);
        out += &way(&purpose, &suggestions.to("apply", &["--from", &other.name]));
    }
    out + &notes(remarks)
}

/// The files in conflict before an apply, with the commands that get past them.
pub(crate) fn conflicts(paths: &[String], suggestions: &Suggestions) -> String {
    if paths.is_empty() {
        return String::new();
    }
    let stops = suggestions.options.conflicts == OnConflict::Refuse;
    let fate = if stops { "which stops an apply" } else { "where text gets conflict markers" };
    let heading = format!(
        "You and the agent changed the same place in {}, {fate}",
        count(paths.len(), "file")
    );
    let mut out = format!("{}\n{}", paint(RED.bold(), heading), list(paths, usize::MAX));
    if stops && suggestions.options.branch.is_none() {
        out += &way(
            "To write conflict markers",
            &suggestions.to_apply_the_same(&["--conflicts", "markers"]),
        );
        out += &way("To apply other files only", &suggestions.to_apply(&["PATH"]));
        out += &way("To make a branch instead", &suggestions.to_apply(&["--branch"]));
    }
    out
}

/// Each commit with its files.
pub(crate) fn commits(commits: &[Commit]) -> String {
    let mut out = String::new();
    for commit in commits {
        put!(out, "  {}", paint(PLAIN, commit));
        for line in files(&commit.files, usize::MAX).lines() {
            put!(out, "  {line}");
        }
    }
    out
}

pub(crate) fn not_in_patch(paths: &[String], max: usize) -> String {
    titled("Too large for the patch, though an apply writes them", paths, max)
}

pub(crate) fn left_behind(left: &[LeftBehind], max: usize) -> String {
    titled("Left behind", left, max)
}

pub(crate) fn other_refs(others: &[OtherRef], max: usize) -> String {
    titled("The agent's other branches and stashes", others, max)
}

/// Nothing, when there are no `items`.
pub(crate) fn titled(heading: &str, items: &[impl Display], max: usize) -> String {
    if items.is_empty() {
        return String::new();
    }
    format!("{}\n{}", paint(YELLOW.bold(), heading), list(items, max))
}

fn notes(remarks: &Remarks) -> String {
    remarks.notes.iter().map(|note| glas_print::message(YELLOW, "note", note)).collect()
}

fn way(purpose: &str, command: &str) -> String {
    format!("  {} {command}\n", paint(DIM, format!("{purpose}:")))
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use glas_core::review::ApplyOptions;

    use super::*;
    use crate::fixtures::{plain, review, suggestions};

    #[test]
    fn each_remark_has_its_way_on() {
        let options = ApplyOptions::default();
        insta::assert_snapshot!(plain(&of_review(&review(), &suggestions(&options))));
    }

    #[test]
    fn a_way_on_means_the_same_work_from_where_it_is_typed() {
        let mut options = ApplyOptions::default();
        (options.paths, options.from) = (vec!["a b".into()], Some("fix".into()));
        let suggestions =
            Suggestions { in_chat: true, top: Some(Path::new("/repo")), ..suggestions(&options) };
        let shown = plain(&of_review(&review(), &suggestions));
        assert!(shown.contains(": /apply last 'a b' --conflicts markers --from fix\n"), "{shown}");
        assert!(shown.contains(": /apply --include /repo/-dist/\n"), "{shown}");
    }

    #[test]
    fn nothing_is_offered_where_there_is_nothing_to_apply_to() {
        let (mut review, options) = (review(), ApplyOptions::default());
        review.kind = ReviewKind::Sealed;
        let shown = plain(&of_review(&review, &suggestions(&options)));
        assert!(shown.contains("Left behind") && !shown.contains("glas-harness"), "{shown}");
    }
}
