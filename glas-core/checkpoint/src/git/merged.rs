//! Notices that the user has merged one of the session's branches.

use std::collections::BTreeSet;
use std::path::Path;

use glas_core::Result;

use super::Git;
use super::objects::parse_changes;
use crate::history::note::{LogNote, Transfer};
use crate::{Name, SessionFiles};

impl SessionFiles {
    /// Counts work as delivered once the checkout's history has it. Otherwise the user's later edits
    /// of it would be conflicts, and what they have reverted would come back.
    pub(crate) fn settle_merged_branches(&mut self, root: &Path) -> Result<()> {
        for number in 0..self.history().branches.len() {
            let Some(branch) = self.history().branches.get(number) else { break };
            let (Some(commit), Some(to)) = (&branch.commit, branch.files) else { continue };
            let mut work = self.work(to)?.steps;
            work.retain(|step| !branch.without.iter().any(|path| path.0 == step.path));
            if work.is_empty() {
                continue;
            }
            let is_merged = ["merge-base", "--is-ancestor", commit, "HEAD"];
            if !Git::in_source(root).args(&is_merged).succeeds()? {
                // A squash or a rebase makes new commits of the same files.
                let start = self.upstream(to)?.0.commit;
                let seen = versions_since(root, start.as_deref()).unwrap_or_default();
                for step in std::mem::take(&mut work) {
                    let id = step.new.map(|_| self.blob_id(&step.path, step.new)).transpose()?;
                    work.extend(seen.contains(&(step.path.clone(), id)).then_some(step));
                }
            }
            if !work.is_empty() {
                let moves = self.moves(&work, to)?;
                let settled = Transfer { to, work, moves, ..Transfer::default() };
                self.record(LogNote::Settled(Box::new(settled)).into())?;
            }
        }
        Ok(())
    }
}

/// Each path and blob that a commit of the checkout has written since `start`.
fn versions_since(root: &Path, start: Option<&str>) -> Result<BTreeSet<(Name, Option<String>)>> {
    let list = Git::in_source(root).args(&["rev-list", "--ignore-missing", "HEAD"]);
    let commits = list.paths(start.map(|id| format!("^{id}"))).args(&["--"]).run()?;
    let compare = ["diff-tree", "-r", "-z", "--raw", "--root", "--no-commit-id", "--stdin"];
    let changes = parse_changes(&Git::in_source(root).args(&compare).input(&commits)?.listing()?);
    Ok(changes.into_iter().map(|it| (it.path, it.new.map(|blob| blob.id))).collect())
}
