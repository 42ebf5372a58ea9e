//! Asks the source's repository what a copy needs to know.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read as _;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use glas_core::{Code, Error, Result};
use glas_policy::UnreadablePaths;

use super::index::Index;
use super::object::ObjectFormat;
use super::refs::{self, RefMap};
use super::{Git, SAFE, finish, items};
use crate::entry::Meta;
use crate::{Name, as_name, as_path};

/// How long a git command may take to finish changing the checkout's files.
const LOCK_TIMEOUT: Duration = Duration::from_secs(20);
/// What shows that a merge, a rebase or the like is under way.
pub(super) const OPERATIONS: [&str; 6] =
    ["MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply", "sequencer"];
/// What else such an operation keeps. Git leaves some of these behind afterwards.
const OPERATION_FILES: [&str; 5] =
    ["MERGE_MSG", "MERGE_MODE", "MERGE_AUTOSTASH", "AUTO_MERGE", "REBASE_HEAD"];
const OTHER_STATE: [&str; 7] = [
    "SQUASH_MSG",
    "BISECT_LOG",
    "BISECT_START",
    "BISECT_TERMS",
    "BISECT_NAMES",
    "BISECT_EXPECTED_REV",
    "info/sparse-checkout",
];

/// A repository as it is now.
pub(crate) struct RepoState {
    pub(crate) top: PathBuf,
    /// The source's place in it; empty at the top.
    pub(crate) prefix: Name,
    /// This worktree's git folder, and the one that all worktrees share.
    pub(super) own: PathBuf,
    pub(crate) common: PathBuf,
    pub(crate) format: ObjectFormat,
    /// Later ones win.
    pub(crate) settings: Vec<(String, String)>,
    pub(crate) head: Option<String>,
    pub(super) head_tree: Option<String>,
    /// The ref that HEAD names.
    pub(crate) branch: Option<String>,
    pub(super) refs: RefMap,
    /// With paths from the source's root.
    pub(crate) index: Index,
    pub(super) index_written: i64,
    /// Files of the git folder that a copy has as they are, by their names in it.
    pub(super) state: BTreeMap<String, Vec<u8>>,
    /// The paths that a copy lacks. The index and the state have been made to fit that.
    pub(super) unreadable: UnreadablePaths,
    /// The blobs that the checkout's own index has at those paths.
    pub(super) denied_in_index: BTreeSet<String>,
    seen: GitStamps,
}

/// What every git command that changes the checkout's files also changes.
#[derive(PartialEq)]
struct GitStamps {
    index: u64,
    head: Vec<u8>,
}

/// The top of the repository that holds `root`.
pub(crate) fn top_of(root: &Path) -> Option<&Path> {
    root.ancestors().find(|top| is_git_top(top))
}

/// Whether `folder` is the top of a git checkout. A linked worktree and a submodule have a file
/// in place of the `.git` folder.
pub fn is_git_top(folder: &Path) -> bool {
    let git = folder.join(".git");
    git.is_file() || git.join("HEAD").exists()
}

/// `None` for a plain folder, and for a subfolder in which git tracks nothing.
pub(crate) fn run(root: &Path) -> Result<Option<RepoState>> {
    let Some(top) = top_of(root) else { return Ok(None) };
    let repo_state = loop {
        if let Some(repo_state) = ask(root, top).map_err(|error| match error.hint {
            Some(_) => error,
            None => error
                .recode(Code::BAD_REQUEST)
                .context(top.display())
                .hint("make `git status` work in that folder"),
        })? {
            break repo_state;
        }
    };
    Ok(Some(repo_state).filter(|repo_state| top == root || !repo_state.index.entries.is_empty()))
}

/// Queries the repository. Returns `None` if it had to wait for another git command, since its
/// answers are then stale.
fn ask(root: &Path, top: &Path) -> Result<Option<RepoState>> {
    let facts = ["--git-dir", "--git-common-dir", "--show-object-format", "--revs-only"];
    let facts = [&["rev-parse"], &facts[..], &["HEAD", "HEAD^{tree}"]].concat();
    let started = [&facts[..], &["config", "-z", "--list"]]
        .map(|args| Git::in_source(top).args(args).start());
    let [facts, settings] = started.map(|child| finish(child?));
    let (facts, settings) = (facts?, settings?);
    let mut facts = facts.split(|byte| *byte == b'\n');
    let mut folder = || fs_err::canonicalize(top.join(as_path(facts.next().unwrap_or_default())));
    let (own, common) = (folder()?, folder()?);
    if wait_for_lock(&own)? {
        return Ok(None);
    }
    let format =
        if facts.next() == Some(b"sha256") { ObjectFormat::Sha256 } else { ObjectFormat::Sha1 };
    let mut ids =
        facts.map(|id| String::from_utf8_lossy(id).into_owned()).filter(|id| !id.is_empty());
    let setting = |item: &[u8]| {
        let item = String::from_utf8_lossy(item);
        let (name, value) = item.split_once('\n').unwrap_or((&item, "true"));
        (name.to_owned(), value.to_owned())
    };
    let (prefix, seen) =
        (as_name(root.strip_prefix(top).unwrap_or(Path::new(""))), GitStamps::in_folder(&own));
    let (mut index, index_written) = read_index(top, &own, format)?;
    if !prefix.is_empty() {
        let start = [&*prefix, b"/"].concat();
        index.entries.retain_mut(|row| {
            row.path.starts_with(&start) && { row.path.drain(..start.len()).count() > 0 }
        });
    }
    let (refs, branch) = refs::of_source(top, &own, &common, format)?;
    let (head, head_tree) = (ids.next(), ids.next());
    let mut repo_state = RepoState {
        top: top.to_owned(),
        prefix,
        own,
        common,
        format,
        settings: items(&settings)
            .map(setting)
            .filter(|(name, value)| !SAFE.contains(&(name, value)))
            .collect(),
        head,
        head_tree,
        branch,
        refs,
        index,
        index_written,
        state: BTreeMap::new(),
        unreadable: UnreadablePaths::default(),
        denied_in_index: BTreeSet::new(),
        seen,
    };
    repo_state.read_state()?;
    Ok(Some(repo_state))
}

/// Waits while git holds the index's lock, and returns whether it had to. A lock file with content
/// belongs to a commit whose editor is open, and is not waited for: git writes a new index only
/// when it is done with the files.
fn wait_for_lock(own: &Path) -> Result<bool> {
    let (began, mut waited) = (Instant::now(), false);
    while is_locked(own) {
        if began.elapsed() > LOCK_TIMEOUT {
            let cause = format!(
                "a git command is changing the checkout, and holds {}",
                own.join("index.lock").display()
            );
            return Err(Error::new(Code::CONFLICT, cause)
                .hint("wait for it to end; if none is running, remove that file"));
        }
        waited = true;
        std::thread::sleep(Duration::from_millis(10));
    }
    Ok(waited)
}

fn is_locked(own: &Path) -> bool {
    own.join("index.lock").metadata().is_ok_and(|lock| lock.len() == 0)
}

/// Reads the index, and the time at which it was written.
fn read_index(top: &Path, own: &Path, format: ObjectFormat) -> Result<(Index, i64)> {
    let mut file = match fs_err::File::open(own.join("index")) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(Default::default()),
        opened => opened?,
    };
    let (meta, mut bytes) =
        (Meta::from(&rustix::fs::fstat(&file).map_err(std::io::Error::from)?), Vec::new());
    file.read_to_end(&mut bytes)?;
    let mut index = Index::parse(&bytes, format);
    if index.as_ref().is_some_and(|index| index.is_split) {
        let scratch = tempfile::tempdir()?;
        let whole = scratch.path().join("index");
        fs_err::write(&whole, bytes)?;
        let join = ["-c", "core.splitIndex=false", "update-index", "--no-split-index"];
        Git::in_source(top).env("GIT_INDEX_FILE", &whole).args(&join).run()?;
        index = Index::parse(&fs_err::read(whole)?, format);
    }
    let index = index.ok_or_else(|| Error::new(Code::IO, "git's index cannot be read"))?;
    Ok((index, meta.modified))
}

impl GitStamps {
    fn in_folder(own: &Path) -> Self {
        let index = rustix::fs::stat(own.join("index")).map_or(0, |stat| Meta::from(&stat).stamp());
        Self { index, head: read(&own.join("HEAD")) }
    }
}

impl RepoState {
    /// Whether no git command has changed the checkout's files since, or is doing so.
    pub(crate) fn still_holds(&self) -> bool {
        !is_locked(&self.own) && GitStamps::in_folder(&self.own) == self.seen
    }

    pub(crate) fn index_stamp(&self) -> u64 {
        self.seen.index
    }

    pub(crate) fn setting(&self, name: &str) -> Option<&str> {
        self.settings.iter().rfind(|(known, _)| known == name).map(|(_, value)| &**value)
    }

    /// One of the user's files that holds for every repository, such as `ignore`.
    pub(crate) fn global_file(&self, setting: &str, name: &str) -> Vec<u8> {
        let home = std::env::home_dir().unwrap_or_default();
        let config = std::env::var_os("XDG_CONFIG_HOME").filter(|folder| !folder.is_empty());
        read(&match self.setting(setting) {
            Some(path) => {
                path.strip_prefix("~/").map_or(self.top.join(path), |path| home.join(path))
            }
            None => config.map_or(home.join(".config"), PathBuf::from).join("git").join(name),
        })
    }

    /// The ignore rules that are in no file of the checkout.
    pub(crate) fn excludes(&self) -> Vec<u8> {
        let files = [
            self.global_file("core.excludesfile", "ignore"),
            read(&self.common.join("info/exclude")),
        ];
        files.map(|file| text(&file) + "\n").concat().into_bytes()
    }

    /// The folders with its objects: its own, and those that it borrows from.
    pub(crate) fn stores(&self) -> Result<Vec<PathBuf>> {
        let (mut stores, mut next) = (vec![fs_err::canonicalize(self.common.join("objects"))?], 0);
        while let Some(store) = stores.get(next).cloned() {
            for line in read(&store.join("info/alternates")).split(|byte| *byte == b'\n') {
                let borrowed = store.join(as_path(line)).canonicalize().ok();
                let borrowed = borrowed.filter(|borrowed| !stores.contains(borrowed));
                stores.extend(borrowed);
            }
            next += 1;
        }
        Ok(stores)
    }

    pub(super) fn has_operation(&self) -> bool {
        self.state.keys().any(|name| is_operation(name))
    }

    fn read_state(&mut self) -> Result<()> {
        let under_way = OPERATIONS.iter().any(|name| self.own.join(name).exists());
        let more =
            if under_way { [&OPERATIONS[..], &OPERATION_FILES].concat() } else { Vec::new() };
        let mut names: Vec<_> =
            OTHER_STATE.iter().chain(&more).map(|name| (*name).to_owned()).collect();
        while let Some(name) = names.pop() {
            match std::fs::symlink_metadata(self.own.join(&name)) {
                Ok(meta) if meta.is_dir() => {
                    for entry in fs_err::read_dir(self.own.join(&name))? {
                        names.push(format!("{name}/{}", entry?.file_name().display()));
                    }
                }
                Ok(meta) if meta.is_file() => {
                    drop(self.state.insert(name.clone(), read(&self.own.join(name))));
                }
                _ => {}
            }
        }
        Ok(())
    }
}

/// Whether a file of the git folder belongs to a merge, a rebase or the like.
pub(super) fn is_operation(name: &str) -> bool {
    OPERATIONS.contains(&name.split('/').next().unwrap_or_default())
}

/// What an inner repository tracks and excludes. One that git cannot read is a plain folder.
pub(crate) fn inner(root: &Path) -> (BTreeSet<Name>, Vec<u8>) {
    let ask = |args: &[&str]| Git::in_source(root).args(args).run().unwrap_or_default();
    let exclude = ask(&["rev-parse", "--git-path", "info/exclude"]);
    let tracked = items(&ask(&["ls-files", "-z"])).map(<[u8]>::to_vec).collect();
    (tracked, read(&root.join(as_path(exclude.trim_ascii_end()))))
}

/// Reads a file that git can do without. One that cannot be read counts as empty.
pub(crate) fn read(path: &Path) -> Vec<u8> {
    std::fs::read(path).unwrap_or_default()
}

pub(super) fn text(bytes: &[u8]) -> String {
    glas_core::text::without_bom(&String::from_utf8_lossy(bytes)).to_owned()
}
