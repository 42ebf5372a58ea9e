//! The files of a workspace's `.git`, and of our own repository beside it.

use std::collections::BTreeMap;
use std::fmt::Write as _;
use std::path::Path;

use glas_core::Result;

use super::index::Index;
use super::object::ObjectFormat;
use super::packs::HISTORY;
use super::repo_state::{RepoState, read, text};
use super::status::GitStatus;
use super::withheld::WithheldHistory;
use super::{Git, OWN, filters, refs};
use crate::entry::Meta;
use crate::{Name, as_name};

pub(crate) const ALTERNATES: &[u8] = b".git/objects/info/alternates";
/// The settings that change what git shows or stores. None names a program, a path or an address.
const COPIED: [&str; 17] = [
    "core.autocrlf",
    "core.eol",
    "core.filemode",
    "core.ignorecase",
    "core.quotepath",
    "core.sparsecheckout",
    "core.sparsecheckoutcone",
    "core.symlinks",
    "diff.renames",
    "index.sparse",
    "merge.conflictstyle",
    "status.branch",
    "status.renames",
    "status.short",
    "status.showuntrackedfiles",
    "user.email",
    "user.name",
];

impl RepoState {
    /// Every tracked file of the copy's `.git` but its index, as the checkout has it now.
    pub(crate) fn git_files(&self, dir: &Path) -> BTreeMap<Name, Vec<u8>> {
        let head = self.branch.as_ref().map(|name| format!("ref: {name}")).or(self.head.clone());
        let stand_ins = filters::config(dir);
        let mut files = self.state.clone();
        let symbolic = self.refs.iter().filter(|(_, value)| value.starts_with("ref:"));
        files.extend(
            symbolic.map(|(name, value)| (name.clone(), format!("{value}\n").into_bytes())),
        );
        let optional = [
            ("info/attributes", self.attributes()),
            ("shallow", self.shallow()),
            (
                filters::SCRIPT.0,
                if stand_ins.is_empty() { Vec::new() } else { filters::SCRIPT.1.into() },
            ),
        ];
        let optional = optional.into_iter().filter(|(_, bytes)| !bytes.trim_ascii().is_empty());
        let always = [
            ("HEAD", format!("{}\n", head.unwrap_or_default()).into_bytes()),
            ("config", (self.config() + &stand_ins).into_bytes()),
            ("info/exclude", self.excludes()),
            (refs::PACKED, refs::packed(&self.refs)),
        ];
        files.extend(optional.chain(always).map(|(name, bytes)| (name.to_owned(), bytes)));
        if !self.unreadable.is_empty() {
            WithheldHistory::of(dir).amend(self, &mut files);
        }
        files
            .into_iter()
            .map(|(name, bytes)| (format!(".git/{name}").into_bytes(), bytes))
            .collect()
    }

    /// The checkout's index for a copy whose files have the metadata that `copied` gives.
    pub(crate) fn copied_index(
        &self,
        status: &GitStatus,
        copied: impl Fn(usize) -> Option<Meta>,
    ) -> Index {
        let mut index = self.index.clone();
        for (row, clean) in index.entries.iter_mut().zip(&status.clean) {
            match clean.and_then(&copied) {
                Some(meta) => row.describe(&meta),
                None => row.forget_file(),
            }
        }
        // The trees of an index with staged changes may not be in the history.
        index.trees = index
            .trees
            .filter(|_| self.index.tree(self.format) == self.head_tree && self.head.is_some());
        index
    }

    /// A log in which `git status` finds where a detached HEAD came from.
    pub(crate) fn detachment(&self) -> Result<Option<Vec<u8>>> {
        let (None, Some(head)) = (&self.branch, &self.head) else { return Ok(None) };
        let log = text(&read(&self.own.join("logs/HEAD")));
        let line = log.lines().rfind(|line| line.contains("\tcheckout: moving from "));
        let Some((_, rest)) = line.and_then(|line| line.split_once(' ')) else { return Ok(None) };
        let id = rest.split(' ').next().filter(|id| self.format.is_id(id)).unwrap_or("HEAD^{tree}");
        let is_copied = Git::in_source(&self.top)
            .args(&["merge-base", "--is-ancestor", id, head])
            .succeeds()?;
        Ok(is_copied.then(|| format!("{id} {rest}\n").into_bytes()))
    }

    /// Makes the session's own repository, or brings it up to date.
    pub(crate) fn write_own_repo(&self, dir: &Path) -> Result<()> {
        let own = dir.join(OWN);
        fs_err::create_dir_all(own.join("refs"))?;
        fs_err::write(own.join("HEAD"), "ref: refs/glas-harness/none\n")?;
        fs_err::write(own.join("config"), self.config())?;
        fs_err::write(own.join("objects/info/alternates"), line(&dir.join(HISTORY)))?;
        let shallow = self.shallow();
        if !shallow.is_empty() {
            fs_err::write(own.join("shallow"), shallow)?;
        } else if own.join("shallow").exists() {
            fs_err::remove_file(own.join("shallow"))?;
        }
        Ok(())
    }

    /// Remotes keep their branches, so that `git status` compares with them, but have no address.
    fn config(&self) -> String {
        let is_remote = |name: &str| self.setting(&format!("remote.{name}.url")).is_some();
        let is_copied =
            |(name, value): &&(String, String)| match (name.split_once('.'), name.rsplit_once('.'))
            {
                (
                    Some(("remote", _)),
                    Some((section, "fetch" | "promisor" | "partialclonefilter")),
                ) => section.strip_prefix("remote.").is_some_and(is_remote),
                (Some(("branch", _)), Some((_, "merge"))) => true,
                (Some(("branch", _)), Some((_, "remote")))
                | (Some(("extensions", "partialclone")), _) => value == "." || is_remote(value),
                _ => COPIED.contains(&&**name) && !value.trim().is_empty(),
            };
        let mut config = format!(
            "[core]\n\trepositoryformatversion = {}\n\tsafecrlf = false\n\
             [user]\n\tname = glas-harness\n\temail = glas-harness@localhost\n\
             [gc]\n\tauto = 0\n[maintenance]\n\tauto = false\n",
            u8::from(self.format == ObjectFormat::Sha256),
        );
        if self.format == ObjectFormat::Sha256 {
            config += "[extensions]\n\tobjectformat = sha256\n";
        }
        for (name, value) in self.settings.iter().filter(is_copied) {
            let (section, key) = name.rsplit_once('.').unwrap_or_default();
            let _ = match section.split_once('.') {
                Some((section, inner)) => writeln!(config, "[{section} \"{}\"]", escaped(inner)),
                None => writeln!(config, "[{section}]"),
            };
            let _ = writeln!(config, "\t{key} = \"{}\"", escaped(value));
        }
        config
    }
}

/// Where a workspace's git finds the history, and the commits that a sync has rebased.
pub(crate) fn alternates(dir: &Path) -> Vec<u8> {
    [line(&dir.join(HISTORY)), line(&dir.join(OWN).join("objects"))].concat()
}

fn line(path: &Path) -> Vec<u8> {
    [as_name(path), vec![b'\n']].concat()
}

/// `text` between the quotes of a setting.
pub(super) fn escaped(text: &str) -> String {
    text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', " ")
}
