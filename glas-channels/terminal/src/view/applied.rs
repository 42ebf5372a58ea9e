//! What an apply did.

use glas_core::harness::Applied;
use glas_core::review::ApplyOptions;
use glas_core::text;

use super::suggestions::Suggestions;
use super::{BOLD, PLAIN, count, files, paint, remarks};

/// All that was written.
pub(crate) fn report(applied: &Applied, asked: &ApplyOptions) -> String {
    let repo = paint(PLAIN, text::path_label(&applied.repo));
    let changed = count(applied.files.len(), "file");
    let list = files(&applied.files, usize::MAX);
    if let Some(branch) = &applied.branch {
        let tip = applied.commit.as_ref().map(|id| paint(PLAIN, format!(" at {id:.12}")));
        let (branch, tip) = (paint(BOLD, branch), tip.unwrap_or_default());
        let mut out =
            format!("Made branch {branch}{tip} in {repo}, with {changed} changed\n{list}");
        let commits = &applied.remarks.commits;
        if !commits.is_empty() {
            put!(out, "It holds {}", count(commits.len(), "commit"));
        }
        return out + &remarks::commits(commits);
    }
    let is_partial = asked.automatic || asked.picks.is_some() || !asked.paths.is_empty();
    let mut out = match applied.files.len() {
        0 if is_partial => format!("Nothing was written to {repo}\n"),
        0 => format!("Nothing is left to apply to {repo}\n"),
        _ => format!("Applied {changed} to {repo}\n{list}"),
    };
    let refused = asked.picks.iter().flatten().filter(|pick| !pick.accepted).count();
    if refused > 0 {
        put!(out, "Took {} out of the agent's workspace", count(refused, "refused change"));
    }
    out
}

/// What was not written, and what can be done now.
pub(crate) fn follow_up(applied: &Applied, suggestions: &Suggestions) -> String {
    let mut out = remarks::left_out(&applied.remarks, suggestions);
    out +=
        &remarks::titled("In conflict, for you to resolve", &applied.remarks.conflicts, usize::MAX);
    if applied.branch.is_none() && !applied.files.is_empty() {
        put!(out, "To take it back: {}", suggestions.to_undo());
    }
    out
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::{changes, plain, review, suggestions};

    #[test]
    fn an_apply_and_a_branch_list_all_that_they_wrote() {
        let mut applied = Applied::new("run_1".into(), "/repo".into(), changes(1).files);
        let mut options = ApplyOptions::default();
        let shown = |applied: &Applied, options: &ApplyOptions| {
            plain(&(report(applied, options) + &follow_up(applied, &suggestions(options))))
        };
        applied.remarks.conflicts = review().remarks.conflicts;
        let merged = shown(&applied, &options);
        applied.remarks.conflicts.clear();
        applied.remarks.commits = review().remarks.commits;
        (applied.branch, applied.commit) = (Some("work".into()), Some("c".repeat(40)));
        options.branch.clone_from(&applied.branch);
        insta::assert_snapshot!(merged + "\n" + &shown(&applied, &options));
    }
}
