//! Reads refs from their files: the source's, and the workspace's at a checkpoint.

use std::collections::BTreeMap;
use std::fmt::Write as _;
use std::path::Path;

use glas_core::Result;

use super::Git;
use super::object::ObjectFormat;
use super::repo_state::{read, text};
use crate::SessionFiles;
use crate::entry::FileVersion;
use crate::history::below;
use crate::session::view::STASHES;

/// The kinds that a copy has. Stashes, notes and the like stay behind.
const COPIED: [&str; 3] = ["refs/heads/", "refs/tags/", "refs/remotes/"];
/// As many as git follows.
const MAX_SYMBOLIC: usize = 5;
pub(super) const PACKED: &str = "packed-refs";
/// Far above any real file of refs.
const MAX_FILE: u64 = 64 << 20;

/// Each whole name, with an id or with `ref: ` and another name.
pub(super) type RefMap = BTreeMap<String, String>;

pub(super) fn unpacked(packed: &str) -> RefMap {
    let pairs = packed.lines().filter_map(|line| line.split_once(' ')).filter(|(id, _)| *id != "#");
    pairs.map(|(id, name)| (name.to_owned(), id.to_owned())).collect()
}

pub(super) fn packed(refs: &RefMap) -> Vec<u8> {
    let mut packed = String::new();
    for (name, id) in refs.iter().filter(|(_, id)| !id.starts_with("ref:")) {
        let _ = writeln!(packed, "{id} {name}");
    }
    packed.into_bytes()
}

/// The refs that a copy has, and the one that HEAD names.
pub(super) fn of_source(
    top: &Path,
    own: &Path,
    common: &Path,
    format: ObjectFormat,
) -> Result<(RefMap, Option<String>)> {
    if common.join("reftable").exists() {
        let list = ["for-each-ref", "--format=%(objectname) %(refname)"];
        let refs = unpacked(&Git::in_source(top).args(&list).args(&COPIED).text()?);
        return Ok((refs, Git::in_source(top).args(&["symbolic-ref", "-q", "HEAD"]).text().ok()));
    }
    // Files are quicker to read than git is to start.
    let mut refs = unpacked(&text(&read(&common.join(PACKED))));
    let mut folders = COPIED.map(str::to_owned).to_vec();
    while let Some(folder) = folders.pop() {
        for entry in std::fs::read_dir(common.join(&folder)).into_iter().flatten().flatten() {
            let name = format!("{folder}{}", entry.file_name().display());
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                folders.push(name + "/");
            } else if entry.path().extension().is_none_or(|ending| ending != "lock") {
                refs.insert(name, text(&read(&entry.path())).trim().to_owned());
            }
        }
    }
    refs.retain(|name, value| {
        (format.is_id(value) || value.starts_with("ref: refs/"))
            && COPIED.iter().any(|kind| name.starts_with(kind))
    });
    Ok((refs, text(&read(&own.join("HEAD"))).trim().strip_prefix("ref: ").map(str::to_owned)))
}

impl SessionFiles {
    fn git_text(&self, path: &[u8], entry: Option<FileVersion>) -> Result<Option<String>> {
        let entry = entry.filter(|entry| entry.is_file() && entry.size <= MAX_FILE);
        let bytes = entry.map(|entry| self.contents().load(path, &entry)).transpose()?;
        Ok(bytes.map(|bytes| text(&bytes).trim().to_owned()))
    }

    /// A file of the workspace's git folder.
    pub(super) fn git_file(&self, name: &str, at: u64) -> Result<Option<String>> {
        let path = format!(".git/{name}").into_bytes();
        self.git_text(&path, self.history().at(&path, at))
    }

    /// The refs that the checkout had, when the workspace last followed it.
    pub(super) fn copied_refs(&self, at: u64) -> Result<RefMap> {
        let path = format!(".git/{PACKED}").into_bytes();
        Ok(unpacked(&self.git_text(&path, self.history().base(&path, at))?.unwrap_or_default()))
    }

    /// The workspace's refs that are not symbolic.
    pub(super) fn refs(&self, at: u64) -> Result<RefMap> {
        let mut refs = unpacked(&self.git_file(PACKED, at)?.unwrap_or_default());
        for (path, track) in below(&self.history().tracks, b".git/refs") {
            let name = text(path.strip_prefix(b".git/").unwrap_or_default());
            refs.extend(self.git_text(path, track.at(at))?.map(|value| (name, value)));
        }
        refs.retain(|_, id| self.history().origin.format.is_id(id));
        Ok(refs)
    }

    /// The ref that the workspace's HEAD names.
    pub(super) fn head_ref(&self, at: u64) -> Result<Option<String>> {
        let head = self.git_file("HEAD", at)?.unwrap_or_default();
        Ok(head.strip_prefix("ref:").map(|name| name.trim().to_owned()))
    }

    /// The commit at the workspace's HEAD.
    pub(crate) fn head(&self, at: u64) -> Result<Option<String>> {
        self.history().require(at)?;
        let mut name = "HEAD".to_owned();
        for _ in 0..MAX_SYMBOLIC {
            let value = if let Some(value) = self.git_file(&name, at)? {
                value
            } else {
                let packed = self.git_file(PACKED, at)?.unwrap_or_default();
                let found = packed.lines().find_map(|l| l.strip_suffix(&*name)?.strip_suffix(' '));
                found.unwrap_or_default().to_owned()
            };
            match value.strip_prefix("ref:") {
                Some(target) => target.trim().clone_into(&mut name),
                None => return Ok(self.history().origin.format.is_id(&value).then_some(value)),
            }
        }
        Ok(None)
    }

    /// The short names and ids of the branches, tags and stashes that the agent has made or moved.
    pub(super) fn own_refs(&self, at: u64) -> Result<Vec<(String, String)>> {
        let is_ref =
            |path: &&Vec<u8>| path.starts_with(b".git/refs/") || path.ends_with(PACKED.as_bytes());
        if !self.history().touched(0, at)?.iter().any(is_ref) {
            return Ok(Vec::new());
        }
        let (copied, head, mut own) = (self.copied_refs(at)?, self.head_ref(at)?, Vec::new());
        for (name, id) in self.refs(at)? {
            let short = name
                .strip_prefix("refs/heads/")
                .or_else(|| name.strip_prefix("refs/").filter(|it| it.starts_with("tags/")));
            if copied.get(&name) != Some(&id) && head.as_ref() != Some(&name) {
                own.extend(short.map(|short| (short.to_owned(), id)));
            }
        }
        let log = self.git_text(STASHES, self.history().at(STASHES, at))?.unwrap_or_default();
        let stashes = log.lines().rev().filter_map(|line| line.split(' ').nth(1)).enumerate();
        let stashes = stashes.filter(|(_, id)| self.history().origin.format.is_id(id));
        own.extend(stashes.map(|(number, id)| (format!("stash@{{{number}}}"), id.to_owned())));
        Ok(own)
    }
}
