//! Copies the source into a new session. What an earlier session has already read, kept or written
//! is not read, kept or written again.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write as _};
use std::path::Path;

use glas_core::{Code, Error, Result};
use rayon::prelude::*;
use rustix::fs;

use crate::cache::Earlier;
use crate::cache::inventory::{Inventory, InventoryFile};
use crate::contents::{ContentStore, SHARED};
use crate::entry::{FileVersion, Meta, modified_at, now};
use crate::folder::{OpenFolder, Unlock};
use crate::git::packs::Packs;
use crate::git::repo_state::RepoState;
use crate::git::status::GitStatus;
use crate::git::withheld::WithheldHistory;
use crate::git::{filters, index, seed};
use crate::history::note::Upstream;
use crate::history::record::ScanResult;
use crate::source::listing::SourceFile;
use crate::source::{Origin, unreadable};
use crate::tree::{FileTree, REFS, create_file};
use crate::{SessionFiles, Source};

/// How many files a thread takes at a time.
const BATCH: usize = 256;
/// The contents of a batch's files up to this size are kept with one write.
const SMALL: u64 = 16 << 10;
/// How often the copy is brought up to date with a checkout that git keeps changing.
const MAX_ATTEMPTS: usize = 8;
/// Each of an earlier session's segments costs a link, so the smaller ones beyond these are kept anew.
const MAX_INHERITED: usize = 16;

/// One of the listed files, in the copy.
struct Copied {
    entry: FileVersion,
    meta: Meta,
    /// The source's file as it was read.
    source: Meta,
}

/// Fills the workspace from the source, and returns its baseline.
///
/// The files are copied while another thread packs the history. If a git command changed the
/// checkout meanwhile, the copy may mix two states. So the source is listed again and the copy is
/// brought up to date, until one pass is undisturbed.
pub(crate) fn run(
    dir: &Path,
    mut source: Source,
    mut earlier: Earlier,
) -> Result<(Origin, Vec<ScanResult>, Upstream)> {
    let Some(root) = source.root().map(Path::to_owned) else { return Ok(Default::default()) };
    let (contents, tree) = (ContentStore::shared(dir), FileTree::workspace(&dir.join("files"))?);
    let (mut inventory, inherited) =
        (std::mem::take(&mut earlier.inventory), inherit(dir, &earlier));
    for _ in 0..MAX_ATTEMPTS {
        let from = OpenFolder::root(&root, Unlock::Nothing)?;
        let job = Copier {
            from,
            to: &tree.root,
            contents: &contents,
            earlier: &earlier,
            inherited: &inherited,
            held: &inventory,
            started: now(),
        };
        let (copied, status) = std::thread::scope(|threads| {
            let git = source
                .repo_state
                .as_ref()
                .map(|repo_state| threads.spawn(|| job.history(dir, &source, repo_state)));
            let copied = job.files(&source);
            let panicked = |_| Err(Error::new(Code::INTERNAL, "copying the history failed"));
            (copied, git.map(|git| git.join().unwrap_or_else(panicked)).transpose())
        });
        let copied = copied?;
        if source.repo_state.as_ref().is_none_or(RepoState::still_holds) {
            let mut baseline = job.git_files(
                dir,
                &source,
                &copied,
                status.as_ref().map_err(Clone::clone)?.as_ref(),
            )?;
            // Nobody else has written to the copy yet, so a stamp can be trusted unless a later
            // write could produce the same one.
            let (started, now) = (job.started, now());
            baseline.reserve_exact(copied.len());
            baseline.extend(source.listing.files.drain(..).zip(copied).filter_map(
                |(file, copied)| {
                    let Copied { entry, meta, source } = copied?;
                    let (stamp, source, SourceFile { path, extra, .. }) =
                        (meta.settled_stamp(now), source.settled_stamp(started), file);
                    Some(ScanResult {
                        path,
                        entry: Some(entry),
                        stamp,
                        modified: meta.modified,
                        source,
                        named: false,
                        extra,
                    })
                },
            ));
            if source.is_disposable() {
                SessionFiles::remove(&root)?;
                source.origin.root = None;
            }
            return Ok((
                source.origin,
                baseline,
                status?.map(|status| status.upstream).unwrap_or_default(),
            ));
        }
        let held = source.listing.files.drain(..).zip(copied);
        let held = held.filter_map(|(file, copied)| {
            copied.map(|it| InventoryFile { path: file.path, entry: it.entry, meta: it.meta })
        });
        inventory = Inventory {
            files: held.collect(),
            folders: std::mem::take(&mut source.listing.folders),
        };
        source = source.again()?;
    }
    Err(Error::new(Code::CONFLICT, "git kept changing the checkout while it was being copied")
        .hint("wait until git has finished there"))
}

/// Links the earlier session's shared segments that are still mostly in use, and gives their numbers.
fn inherit(dir: &Path, earlier: &Earlier) -> BTreeSet<u64> {
    let Some(files) = &earlier.files else { return BTreeSet::new() };
    let (history, mut used) = (files.history(), BTreeMap::<u64, u64>::new());
    for (path, track) in &history.tracks {
        if let Some(entry) =
            history.base_of(path, track, history.latest()).filter(|it| it.place.segment != 0)
        {
            *used.entry(entry.place.segment).or_default() += entry.size;
        }
    }
    let mut used: Vec<_> = used.into_iter().collect();
    used.sort_by_key(|(_, bytes)| std::cmp::Reverse(*bytes));
    let _ = std::fs::create_dir(dir.join(SHARED));
    let link = |(segment, bytes): &(u64, u64)| {
        let from = ContentStore::path(files.dir(), *segment);
        from.metadata().is_ok_and(|file| *bytes >= file.len() / 4)
            && std::fs::hard_link(from, ContentStore::path(dir, *segment)).is_ok()
    };
    used.into_iter().take(MAX_INHERITED).filter(link).map(|(segment, _)| segment).collect()
}

struct Copier<'a> {
    from: OpenFolder,
    to: &'a OpenFolder,
    contents: &'a ContentStore,
    earlier: &'a Earlier,
    inherited: &'a BTreeSet<u64>,
    /// What the folder has already.
    held: &'a Inventory,
    started: i64,
}

impl Copier<'_> {
    /// Packs the history, and finds the user's uncommitted changes.
    fn history(&self, dir: &Path, source: &Source, repo_state: &RepoState) -> Result<GitStatus> {
        let status = repo_state.status(source.root().unwrap_or(dir), &source.listing.files)?;
        if source.origin.repo.is_some() {
            let ([committed, tips], mut packs) = (repo_state.tip_sets(&status), Packs::of(dir));
            let (earlier, files) =
                (self.earlier.files.as_ref().map(SessionFiles::dir), &source.origin.withheld);
            let withheld = WithheldHistory::survey((dir, earlier), repo_state, &status, files)?;
            if let (Some(earlier), None) = (earlier, Packs::of(dir).tips().next()) {
                packs = Packs::inherit(dir, earlier, repo_state, &tips, &withheld)?;
            }
            packs.extend(dir, repo_state, &[&committed, &tips], &withheld)?;
            repo_state.write_own_repo(dir)?;
        }
        Ok(status)
    }

    /// One result for each listed file; none for one that has gone since.
    fn files(&self, source: &Source) -> Result<Vec<Option<Copied>>> {
        let (files, folders) = (&source.listing.files, &source.listing.folders);
        self.held.reshape(self.to, files.iter().map(|file| &file.path), folders)?;
        if files.len() <= BATCH {
            return self.batch(files);
        }
        let batches =
            files.par_chunks(BATCH).map(|batch| self.batch(batch)).collect::<Result<Vec<_>>>()?;
        Ok(batches.into_iter().flatten().collect())
    }

    fn batch(&self, files: &[SourceFile]) -> Result<Vec<Option<Copied>>> {
        let (mut copied, mut small) = (Vec::with_capacity(files.len()), Vec::new());
        let mut held =
            self.held.from(files.first().map_or(&[], |file| &file.path)).iter().peekable();
        for file in files {
            while held.next_if(|held| held.path < file.path).is_some() {}
            let held = held.next_if(|held| held.path == file.path);
            copied.push(self.one(file, held, &mut small).map_err(unreadable(&file.path))?);
        }
        let start = self.contents.append(&small)?;
        let placed = |(mut file, is_small): (Copied, bool)| {
            if is_small {
                (file.entry.place.segment, file.entry.place.offset) =
                    (start.segment, start.offset + file.entry.place.offset);
            }
            file
        };
        Ok(copied.into_iter().map(|file| file.map(placed)).collect())
    }

    /// What an earlier session kept of the file, if the file still has that content.
    fn known(&self, file: &SourceFile) -> io::Result<Option<FileVersion>> {
        let Some(history) = self.earlier.files.as_ref().map(SessionFiles::history) else {
            return Ok(None);
        };
        let Some(track) = history.tracks.get(&file.path) else { return Ok(None) };
        let base = history.base_of(&file.path, track, history.latest());
        match base.filter(|base| {
            base.size == file.meta.size && self.inherited.contains(&base.place.segment)
        }) {
            Some(base) if track.source == file.meta.stamp() => Ok(Some(base)),
            Some(base) => {
                let now =
                    self.from.hash(&file.path, &file.meta)?.filter(|now| now.hash == base.hash);
                Ok(now.map(|now| FileVersion {
                    place: base.place,
                    permissions: readable(now),
                    ..now
                }))
            }
            None => Ok(None),
        }
    }

    /// Copies one file. A small one's content is added to `small`, from whose start its offset counts.
    fn one(
        &self,
        file: &SourceFile,
        held: Option<&InventoryFile>,
        small: &mut Vec<u8>,
    ) -> io::Result<Option<(Copied, bool)>> {
        let (path, known) = (&*file.path, self.known(file)?);
        if let Some((entry, held)) = known.zip(held).filter(|(known, held)| *known == held.entry) {
            let meta = held.with_time(self.to, file.meta.modified)?;
            return Ok(Some((Copied { entry, meta, source: file.meta }, false)));
        }
        if held.is_some() {
            self.to.remove_all(path)?;
        }
        let Some((mut from, stat)) = self.from.file(path)? else {
            let Some(target) = self.from.link(path)? else { return Ok(None) };
            fs::symlinkat(&*target, &self.to.fd, path)?;
            let (entry, meta) =
                (self.contents.keep_bytes(0o120_000, &target)?, self.to.meta(path)?);
            let link = InventoryFile {
                path: path.to_vec(),
                entry,
                meta: meta.ok_or(rustix::io::Errno::NOENT)?,
            };
            let meta = link.with_time(self.to, file.meta.modified)?;
            return Ok(Some((Copied { entry, meta, source: file.meta }, false)));
        };
        let source = Meta::from(&stat);
        let (mode, size, mut is_small) = (source.mode | 0o400, source.size, false);
        let mut to = create_file(self.to, path, mode & 0o777)?;
        let entry = if let Some(known) = known.filter(|_| source == file.meta) {
            io::copy(&mut from, &mut to).map(|_| known)?
        } else if size <= SMALL {
            let (offset, both) = (small.len() as u64, |block: &[u8], _| {
                small.write_all(block).and_then(|()| to.write_all(block))
            });
            let mut entry = FileVersion::read(mode, size, &mut from, both)?;
            (entry.place.offset, is_small) = (offset, true);
            entry
        } else {
            self.contents.keep((mode, size), &mut from, |block| to.write_all(block))?
        };
        fs::futimens(&to, &modified_at(source.modified))?;
        Ok(Some((Copied { entry, meta: Meta::from(&fs::fstat(&to)?), source }, is_small)))
    }

    /// Writes the workspace's `.git`, and gives its baseline.
    fn git_files(
        &self,
        dir: &Path,
        source: &Source,
        copied: &[Option<Copied>],
        status: Option<&GitStatus>,
    ) -> Result<Vec<ScanResult>> {
        let (Some(repo_state), Some(status), Some(_)) =
            (&source.repo_state, status, &source.origin.repo)
        else {
            return Ok(Vec::new());
        };
        // Git's status says nothing about a file that changed after it was listed.
        let unchanged = |at: usize| {
            copied.get(at)?.as_ref().filter(|it| {
                source.listing.files.get(at).is_some_and(|file| file.meta == it.source)
            })
        };
        let filtered =
            status.filtered.iter().filter_map(|file| Some((file, unchanged(file.file)?.entry)));
        let earlier = self.earlier.files.as_ref();
        filters::add_to_table((dir, earlier.map(SessionFiles::dir)), self.contents, filtered)?;
        let mut files = repo_state.git_files(dir);
        let index = repo_state.copied_index(status, |at| unchanged(at).map(|file| file.meta));
        files.extend([
            (index::PATH.to_vec(), index.bytes(repo_state.format)),
            (seed::ALTERNATES.to_vec(), seed::alternates(dir)),
        ]);
        let (tree, mut baseline) = (FileTree::workspace(&dir.join("files"))?, Vec::new());
        tree.make_folder(REFS)?;
        let write = |path: &[u8], bytes: &[u8]| -> Result<_> {
            let (folder, name) = crate::split(path);
            Ok(create_file(&tree.make_folder(folder)?, name, 0o644)?.write_all(bytes)?)
        };
        repo_state.detachment()?.map_or(Ok(()), |log| write(b".git/logs/HEAD", &log))?;
        for (path, bytes) in files {
            write(&path, &bytes)?;
            let known = earlier.and_then(|files| files.history().at(&path, 0));
            let known = known.filter(|it| {
                it.size == bytes.len() as u64 && self.inherited.contains(&it.place.segment)
            });
            let same = |known: &FileVersion| {
                FileVersion::read(0o644, known.size, &*bytes, |_, _| Ok(()))
                    .is_ok_and(|it| it == *known)
            };
            let entry =
                known.filter(same).map_or_else(|| self.contents.keep_bytes(0o644, &bytes), Ok)?;
            baseline.push(ScanResult::of(&path, Some(entry)));
        }
        Ok(baseline)
    }
}

/// The copy of a file can always be read by its owner.
pub(crate) fn readable(entry: FileVersion) -> u32 {
    entry.with_permissions(entry.permissions | 0o400).permissions
}
