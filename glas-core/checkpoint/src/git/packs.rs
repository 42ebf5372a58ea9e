//! A session's history: packs of just what the copied refs reach.
//!
//! Each pack adds to those before it. A new session links the ones of an earlier session that hold
//! nothing that it may not read, so a repo's history is kept once.

mod filtering;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use glas_core::digest::Digest;
use glas_core::{Code, Error, Result};
use serde::{Deserialize, Serialize};

use super::Git;
use super::repo_state::{RepoState, read, text};

/// In a session's folder, a folder of git objects.
pub(crate) const HISTORY: &str = "history";
const LIST: &str = "history.json";
/// Each pack slows git down a little, so a new session joins those beyond this many.
const MAX_INHERITED: usize = 16;
/// The files of an operation under way that name objects. The others hold messages and patches.
const NAMING: [&str; 11] = [
    "_HEAD",
    "AUTO_MERGE",
    "MERGE_AUTOSTASH",
    "/onto",
    "head",
    "/autostash",
    "/stopped-sha",
    "/original-commit",
    "/git-rebase-todo",
    "/rewritten-list",
    "/abort-safety",
];

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Packs(Vec<Pack>);

#[derive(Clone, Serialize, Deserialize)]
struct Pack {
    /// The names of its files, without their endings.
    names: Vec<String>,
    /// It holds what these reach, less what the packs before it do.
    tips: BTreeSet<String>,
    /// A digest of what the source lacked. A shallow or partial clone can gain objects later, and
    /// its packs are then out of date.
    extent: Digest,
    is_partial: bool,
    /// The blobs that it lacks, and has stand-ins for.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    withheld: BTreeSet<String>,
}

impl RepoState {
    /// What the copy's refs, HEAD and operation under way name.
    pub(super) fn tips(&self) -> BTreeSet<String> {
        let naming =
            self.state.iter().filter(|(name, _)| NAMING.iter().any(|end| name.ends_with(end)));
        let texts: Vec<_> = naming.map(|(_, bytes)| text(bytes)).collect();
        let words =
            texts.iter().flat_map(|text| text.lines().flat_map(|line| line.split(' ').take(2)));
        let all = words.chain(self.refs.values().chain(&self.head).map(String::as_str));
        all.filter(|id| self.format.is_id(id)).map(str::to_owned).collect()
    }

    /// Two sets of tips: those of the refs, and the same with the staged objects. Staged objects
    /// are soon dropped, so they get a pack of their own.
    pub(crate) fn tip_sets(&self, status: &super::status::GitStatus) -> [BTreeSet<String>; 2] {
        let committed = self.tips();
        [committed.clone(), committed.into_iter().chain(status.staged.iter().cloned()).collect()]
    }

    /// The tips that are seldom rewritten. They get a pack of their own, so that an amended commit
    /// costs little.
    fn published_tips(&self) -> BTreeSet<String> {
        let is_trunk = |name: &str| name.ends_with("/main") || name.ends_with("/master");
        let is_published = |name: &str| {
            name.starts_with("refs/tags/") || name.starts_with("refs/remotes/") && is_trunk(name)
        };
        let published =
            self.refs.iter().filter(|(name, id)| is_published(name) && self.format.is_id(id));
        published.map(|(_, id)| id.clone()).collect()
    }

    pub(super) fn shallow(&self) -> Vec<u8> {
        read(&self.common.join("shallow"))
    }

    fn is_partial(&self) -> bool {
        self.settings
            .iter()
            .any(|(name, _)| name == "extensions.partialclone" || name.ends_with(".promisor"))
    }

    /// Git in the checkout, which also reads the history of the session in `dir`, and writes there.
    pub(super) fn with_history(&self, dir: &Path) -> Git {
        Git::in_source(&self.top).objects(&dir.join(HISTORY), &[self.common.join("objects")])
    }

    pub(super) fn extent(&self) -> Digest {
        let packs =
            self.is_partial().then(|| std::fs::read_dir(self.common.join("objects/pack")).ok());
        let names: BTreeSet<_> =
            packs.into_iter().flatten().flatten().flatten().map(|it| it.file_name()).collect();
        Digest::of(format!("{names:?}{}", text(&self.shallow())))
    }
}

impl Packs {
    pub(crate) fn of(dir: &Path) -> Self {
        serde_json::from_slice(&read(&dir.join(LIST))).unwrap_or_default()
    }

    pub(crate) fn tips(&self) -> impl Iterator<Item = &String> {
        self.0.iter().flat_map(|pack| &pack.tips)
    }

    /// Whether their files are on this machine.
    pub(crate) fn are_here(&self, dir: &Path) -> bool {
        self.0.iter().flat_map(|pack| pack.files(dir)).all(|file| file.exists())
    }

    /// Links the first packs of the session in `earlier`, for as long as `tips` reach all of theirs
    /// and they lack just what is `withheld`.
    pub(crate) fn inherit(
        dir: &Path,
        earlier: &Path,
        repo_state: &RepoState,
        tips: &BTreeSet<String>,
        withheld: &BTreeSet<String>,
    ) -> Result<Self> {
        let (mut packs, extent) = (Self::default(), repo_state.extent());
        let offered = Self::of(earlier).0;
        let count = if offered.len() > MAX_INHERITED { 2 } else { offered.len() };
        let fits =
            |pack: &Pack| pack.extent == extent && pack.fits(earlier, withheld, repo_state.format);
        for pack in offered.into_iter().take(count).take_while(fits) {
            if !pack.tips.is_subset(tips) {
                let beyond =
                    ["rev-list", "--objects", "--missing=allow-promisor", "-n1", "--stdin"];
                let list = pack
                    .tips
                    .difference(tips)
                    .cloned()
                    .chain(tips.iter().map(|id| format!("^{id}")));
                let found = Git::in_source(&repo_state.top).args(&beyond).list(list, b'\n')?.run();
                if !found.is_ok_and(|objects| objects.is_empty()) {
                    break;
                }
            }
            if pack
                .files(earlier)
                .zip(pack.files(dir))
                .any(|(from, to)| std::fs::hard_link(from, to).is_err())
            {
                pack.files(dir).for_each(|file| drop(std::fs::remove_file(file)));
                break;
            }
            packs.0.push(pack);
        }
        Ok(packs)
    }

    /// Adds a pack for what each of these sets of tips reaches in the source. Afterwards no pack
    /// holds a blob that is `withheld`.
    pub(crate) fn extend(
        &mut self,
        dir: &Path,
        repo_state: &RepoState,
        sets: &[&BTreeSet<String>],
        withheld: &BTreeSet<String>,
    ) -> Result<()> {
        let (extent, is_partial) = (repo_state.extent(), repo_state.is_partial());
        let source = || repo_state.with_history(dir);
        let withheld = self.refilter(dir, repo_state, withheld)?;
        let first = if self.0.is_empty() { repo_state.published_tips() } else { BTreeSet::new() };
        for tips in [&first].into_iter().chain(sets.iter().copied()) {
            let same = self.0.iter().filter(|pack| pack.extent == extent);
            let packed: BTreeSet<_> = same.flat_map(|pack| pack.tips.iter().cloned()).collect();
            if tips.is_subset(&packed) {
                continue;
            }
            // Git itself passes over a ref whose object is gone.
            let tips = BTreeSet::from_iter(source().having(tips.difference(&packed))?);
            let range: Vec<_> =
                tips.iter().cloned().chain(packed.iter().map(|id| format!("^{id}"))).collect();
            let mut pack = Pack::new(tips, extent.clone(), is_partial);
            if withheld.is_empty() {
                pack.names = pack_objects(source(), dir, &["--revs"], range)?;
            } else {
                let list = ["rev-list", "--objects", "--no-object-names", "--missing=allow-any"];
                let objects = source().args(&list).args(&["--stdin"]).list(range, b'\n')?.lines();
                pack.fill(dir, repo_state, objects.map_err(cannot_copy)?, &withheld)?;
            }
            self.add(dir, pack)?;
        }
        self.save(dir)
    }

    /// Packs again, from the source, what another machine's copy of the session had.
    pub(crate) fn rebuild(&self, dir: &Path, repo_state: &RepoState) -> Result<()> {
        let tips: BTreeSet<_> = self.tips().cloned().collect();
        if Git::in_source(&repo_state.top).having(&tips)?.len() < tips.len() {
            return Err(Error::new(Code::CONFLICT, "the checkout no longer has all of it"));
        }
        let withheld: BTreeSet<_> = self.withheld().cloned().collect();
        if !withheld.is_empty() {
            // What an earlier visit left on this machine may hold a blob that is withheld by now.
            Self::default().remove_unlisted(dir)?;
        }
        Self::default().extend(dir, repo_state, &[&tips], &withheld)
    }

    /// Packs what `all` reach through the session's own repository, which borrows from the source.
    pub(super) fn of_borrowed(
        dir: &Path,
        copied: BTreeSet<String>,
        all: &BTreeSet<String>,
    ) -> Result<()> {
        let own = || {
            Git::trusted(dir).objects(&dir.join(HISTORY), &[dir.join(super::OWN).join("objects")])
        };
        let names = pack_objects(own(), dir, &["--revs"], own().having(all)?)?;
        // It holds the agent's objects too, so no other session may inherit it.
        let mut packs = Self::default();
        packs.add(dir, Pack { names, ..Pack::new(copied, Digest::of("borrowed"), false) })?;
        packs.save(dir)
    }

    fn add(&mut self, dir: &Path, pack: Pack) -> Result<()> {
        pack.mark(dir)?;
        self.0.push(pack);
        Ok(())
    }

    fn save(&self, dir: &Path) -> Result<()> {
        let partial = dir.join(LIST).with_extension("partial");
        fs_err::write(&partial, serde_json::to_vec(self)?)?;
        Ok(fs_err::rename(partial, dir.join(LIST))?)
    }
}

impl Pack {
    fn new(tips: BTreeSet<String>, extent: Digest, is_partial: bool) -> Self {
        Self { names: Vec::new(), tips, extent, is_partial, withheld: BTreeSet::new() }
    }

    /// Tells git that what a partial clone's pack lacks is no damage.
    fn mark(&self, dir: &Path) -> Result<()> {
        let mut marks =
            self.files(dir).filter(|file| file.extension().is_some_and(|it| it == "promisor"));
        Ok(marks.try_for_each(|mark| fs_err::write(mark, ""))?)
    }

    fn files(&self, dir: &Path) -> impl Iterator<Item = PathBuf> {
        let endings =
            ["pack", "idx", "promisor"].into_iter().take(2 + usize::from(self.is_partial));
        endings.flat_map(move |ending| {
            self.names
                .iter()
                .map(move |name| dir.join(format!("{HISTORY}/pack/pack-{name}.{ending}")))
        })
    }
}

/// The source's deltas are kept and no new ones are looked for, which makes this little more than a copy.
fn pack_objects(git: Git, dir: &Path, options: &[&str], list: Vec<String>) -> Result<Vec<String>> {
    let settings = [
        "-c",
        "pack.writeReverseIndex=false",
        "-c",
        "pack.useSparse=false",
        "-c",
        "core.fsync=none",
        "-c",
        "pack.indexVersion=2",
    ];
    let pack = ["pack-objects", "-q", "--non-empty", "--delta-base-offset", "--window=0"];
    let git = git.args(&settings).args(&pack).args(&["--compression=1", "--missing=allow-any"]);
    let git = git.args(options).paths([dir.join(HISTORY).join("pack/pack")]);
    git.list(list, b'\n')?.lines().map_err(cannot_copy)
}

fn cannot_copy(error: Error) -> Error {
    error.context("cannot copy the history").hint("make `git fsck` pass in the checkout")
}
