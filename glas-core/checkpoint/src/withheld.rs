//! The files that a rule denies for reading, and that a workspace therefore lacks.

use std::collections::BTreeSet;

use glas_core::sandbox::PathFilter as _;
use glas_core::text::path_label;
use glas_core::{Code, Error, Result};
use glas_policy::UnreadablePaths;
use serde::{Deserialize, Serialize};

use crate::entry::{FileStep, FileVersion, same_content};
use crate::git::packs::Packs;
use crate::git::stand_ins;
use crate::git::withheld::WithheldHistory;
use crate::history::below;
use crate::history::note::LogNote;
use crate::text::Text;
use crate::tree::{FileTree, PathContent, listed};
use crate::{Name, SessionFiles, as_path, in_git, parents};

/// A larger file is not taken for a stand-in that the agent has added to.
const MAX_STAND_IN: u64 = 1 << 20;

/// What the copy, or the newest sync, left out of the checkout's files.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct WithheldFiles {
    pub(crate) rules: UnreadablePaths,
    /// A folder that is left out whole ends in a slash.
    pub(crate) paths: BTreeSet<Text>,
}

impl WithheldFiles {
    pub(crate) fn is_empty(&self) -> bool {
        self.rules.is_empty()
    }

    pub(crate) fn denies(&self, path: &[u8]) -> bool {
        self.rules.matches(as_path(path))
    }
}

/// What a workspace lacks because of the rules.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Withheld {
    /// The rules that the workspace was last made to fit.
    pub rules: UnreadablePaths,
    /// In the checkout or in its history, in order. A folder that is left out whole ends in a slash.
    pub paths: Vec<String>,
}

impl SessionFiles {
    pub fn withheld(&self) -> Withheld {
        let files = &self.history().origin.withheld;
        if files.is_empty() {
            return Withheld::default();
        }
        let in_history = WithheldHistory::of(self.dir()).paths;
        let paths = files.paths.union(&in_history).map(|path| path_label(as_path(&path.0)));
        Withheld { rules: files.rules.clone(), paths: paths.collect() }
    }

    /// The paths that `rules` deny and that the workspace or its history holds, or has held.
    pub fn readable_despite(&self, rules: &UnreadablePaths) -> Result<Vec<String>> {
        let origin = &self.history().origin;
        let mut known = origin.withheld.rules.clone();
        if origin.repo.is_some() && !known.is_empty() {
            // A sync that failed may have brought history under looser rules.
            known = known.shared_with(&WithheldHistory::of(self.dir()).rules);
        }
        if rules.globs().is_subset(known.globs()) {
            return Ok(Vec::new());
        }
        let is_new = |path: &[u8]| {
            !in_git(path) && rules.matches(as_path(path)) && !known.matches(as_path(path))
        };
        let mut held: BTreeSet<_> =
            self.history().tracks.keys().filter(|path| is_new(path)).cloned().collect();
        self.each_untracked(&mut |_, path, _| {
            held.extend(is_new(path).then(|| path.to_vec()));
            Ok(())
        })?;
        if origin.repo.is_some() {
            held.extend(self.readable_in_history(rules)?.into_iter().filter(|path| is_new(path)));
        }
        Ok(held.iter().map(|path| path_label(as_path(path))).collect())
    }

    /// Takes a later run's rules. It fails if they deny something that the session has had: the
    /// agent may have copied that anywhere, so removing the file would not make it absent.
    pub fn deny_reading(&mut self, rules: &UnreadablePaths) -> Result<()> {
        let held = self.readable_despite(rules)?;
        if !held.is_empty() {
            let cause = format!(
                "a rule now denies reading what this session's workspace or its history already holds: {}",
                listed(&held)
            );
            return Err(Error::new(Code::PROFILE_INCOMPATIBLE, cause).hint(
                "if the rule came with `/model`, `/model` with the earlier profile lets the session go on; to work under the rule, take its work with `glas-harness apply RUN`, naming the run before this one, and start a new session, which leaves those files out; a rule that is only to guard changes takes `effects: [write]`",
            ));
        }
        let old = &self.history().origin.withheld;
        if rules.globs().is_subset(old.rules.globs()) {
            return Ok(());
        }
        let files = WithheldFiles { rules: old.rules.and(rules), paths: old.paths.clone() };
        if self.history().origin.repo.is_some() {
            WithheldHistory::adopt(self.dir(), &files.rules)?;
        }
        self.note_withheld(&files)
    }

    pub(crate) fn note_withheld(&mut self, files: &WithheldFiles) -> Result<()> {
        if self.history().origin.withheld == *files {
            return Ok(());
        }
        self.record(LogNote::Withheld(files.clone()).into())
    }

    /// Whether delivering `step` would change a file of the user's that the agent never saw.
    pub(crate) fn would_replace_withheld(
        &self,
        checkout: &FileTree,
        step: &FileStep,
    ) -> Result<bool> {
        if !self.history().origin.withheld.denies(&step.path) {
            return Ok(false);
        }
        let PathContent::File(there) = checkout.look(step, None)? else { return Ok(false) };
        let is_agents = [step.old, step.new].iter().any(|own| same_content(Some(there), *own));
        Ok(step.new.is_none() || !is_agents)
    }

    /// Tells whether a file is a stand-in, which the agent's git writes where history has a
    /// withheld blob under a name that no rule denies.
    pub(crate) fn stand_in_test(&self) -> impl Fn(Option<FileVersion>) -> Result<bool> {
        let any = Packs::of(self.dir()).withheld().next().is_some();
        move |version| match version.filter(|it| any && it.is_file() && it.size <= MAX_STAND_IN) {
            Some(entry) => Ok(stand_ins::is_one(&self.contents().load(b"a file", &entry)?)),
            None => Ok(false),
        }
    }

    /// What to tell the user if withheld files are in a folder that the agent has moved or removed
    /// by checkpoint `at`. `deleted` are the files that the user is about to lose.
    pub(crate) fn stranded_note<'a>(
        &self,
        deleted: impl Iterator<Item = &'a Name>,
        at: u64,
    ) -> Option<String> {
        let history = self.history();
        let paths = Some(&history.origin.withheld.paths).filter(|paths| !paths.is_empty())?;
        let mut gone: BTreeSet<_> = deleted.flat_map(|path| parents(path)).collect();
        gone.retain(|folder| below(&history.tracks, folder).all(|(_, it)| it.at(at).is_none()));
        let stranded = paths.iter().map(|path| &path.0);
        let stranded: Vec<_> =
            stranded.filter(|path| parents(path).any(|folder| gone.contains(folder))).collect();
        (!stranded.is_empty()).then(|| {
            format!(
                "The agent moved or removed the folder of files that were withheld from it. They stay where they are: {}.",
                listed(&stranded)
            )
        })
    }
}
