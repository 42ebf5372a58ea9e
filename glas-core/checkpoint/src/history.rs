//! The state that the log's records add up to: each path's versions and baseline, and what has been
//! delivered.

mod first_format;
pub(crate) mod note;
pub(crate) mod record;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;
use std::sync::atomic::AtomicU64;

use glas_core::{Code, Error, Result};

use self::note::{Branched, LogNote, Move, Rewrite, Transfer, Upstream};
use self::record::{LogRecord, ScanResult};
use crate::entry::{FileStep, FileVersion};
use crate::source::Origin;
use crate::{Change, Name, in_git};

type Versions = Vec<(u64, Option<FileVersion>)>;

#[derive(Default)]
pub(crate) struct FileHistory {
    /// Whether the log has the record that ends a copy.
    pub(crate) is_complete: bool,
    /// The last checkpoint that format 1 wrote.
    pub(crate) first_format_until: u64,
    pub(crate) origin: Origin,
    pub(crate) tracks: BTreeMap<Name, TrackedFile>,
    /// The paths that each checkpoint after the first changed.
    touched: Vec<Vec<Name>>,
    /// The checkpoints that are not the agent's doing.
    rewrites: BTreeSet<u64>,
    /// The baselines that are no longer those of checkpoint 0.
    bases: BTreeMap<Name, Versions>,
    /// The checkout's state at the copy and at each sync, oldest first.
    pub(crate) upstreams: Vec<Upstream>,
    /// The paths that the agent plainly meant to keep, and from which checkpoint on.
    pub(crate) kept: BTreeMap<Name, u64>,
    pub(crate) rolled_back: BTreeSet<Name>,
    /// One step for each file with hunks that a person refused, from the version with them to the
    /// one without.
    pub(crate) refused: Vec<FileStep>,
    /// What the newest rewrite has yet to do to the workspace's files.
    pub(crate) unwritten: Vec<FileStep>,
    /// The applies that have not been undone, oldest first.
    pub(crate) applied: Vec<Transfer>,
    /// The work that the checkout had already, so that there is nothing to take back.
    pub(crate) settled: Vec<Transfer>,
    pub(crate) unfinished: Option<Transfer>,
    pub(crate) branches: Vec<Branched>,
}

#[derive(Default)]
pub(crate) struct TrackedFile {
    versions: Versions,
    /// The file's metadata when it was last read, or 0 if that cannot be trusted.
    pub(crate) stamp: u64,
    pub(crate) modified: i64,
    /// The stamp of the checkout's file when it equalled the baseline, or 0.
    pub(crate) source: u64,
    /// Whether a rule names this path under `.git`.
    pub(crate) named: bool,
    /// Whether it is ignored, and was copied all the same.
    pub(crate) extra: bool,
    /// The last walk that found the file.
    pub(crate) seen: AtomicU64,
}

fn version_at(versions: &Versions, checkpoint: u64) -> Option<&Option<FileVersion>> {
    versions.iter().rfind(|(id, _)| *id <= checkpoint).map(|(_, entry)| entry)
}

impl TrackedFile {
    pub(crate) fn at(&self, checkpoint: u64) -> Option<FileVersion> {
        *version_at(&self.versions, checkpoint)?
    }

    pub(crate) fn now(&self) -> Option<FileVersion> {
        self.versions.last()?.1
    }

    /// Takes in the result of a scan, and returns whether that is a new version.
    fn take_in(&mut self, checkpoint: u64, seen: &ScanResult) -> bool {
        (self.stamp, self.modified) = (seen.stamp, seen.modified);
        (self.named, self.extra) = (self.named || seen.named, self.extra || seen.extra);
        if seen.source != 0 {
            self.source = seen.source;
        }
        let is_new = self.now() != seen.entry;
        if is_new {
            self.versions.reserve_exact(usize::from(self.versions.is_empty()));
            self.versions.push((checkpoint, seen.entry));
        }
        is_new
    }
}

impl FileHistory {
    pub(crate) fn latest(&self) -> u64 {
        self.touched.len() as u64
    }

    pub(crate) fn at(&self, path: &[u8], checkpoint: u64) -> Option<FileVersion> {
        self.tracks.get(path)?.at(checkpoint)
    }

    pub(crate) fn now(&self, path: &[u8]) -> Option<FileVersion> {
        self.tracks.get(path)?.now()
    }

    /// The path's baseline at `checkpoint`: the version that the workspace and the checkout last
    /// had in common.
    pub(crate) fn base(&self, path: &[u8], checkpoint: u64) -> Option<FileVersion> {
        self.tracks.get(path).and_then(|track| self.base_of(path, track, checkpoint))
    }

    /// As [`base`](Self::base), for a caller that has the track.
    pub(crate) fn base_of(
        &self,
        path: &[u8],
        track: &TrackedFile,
        checkpoint: u64,
    ) -> Option<FileVersion> {
        let moved = self.bases.get(path).and_then(|versions| version_at(versions, checkpoint));
        moved.copied().unwrap_or_else(|| track.at(0))
    }

    /// The baselines that a path has had since `checkpoint`.
    pub(crate) fn later_bases(&self, path: &[u8], checkpoint: u64) -> Versions {
        let all = self.bases.get(path).into_iter().flatten();
        all.filter(|(id, _)| *id > checkpoint).copied().collect()
    }

    pub(crate) fn upstream(&self, checkpoint: u64) -> Option<&Upstream> {
        self.upstreams.iter().rfind(|upstream| upstream.at <= checkpoint)
    }

    /// `checkpoint`, or the last of the rewrites that directly follow it.
    pub(crate) fn past_rewrites(&self, mut checkpoint: u64) -> u64 {
        while self.rewrites.contains(&(checkpoint + 1)) {
            checkpoint += 1;
        }
        checkpoint
    }

    pub(crate) fn require(&self, checkpoint: u64) -> Result<()> {
        if checkpoint <= self.latest() {
            return Ok(());
        }
        Err(Error::new(Code::NOT_FOUND, format!("the session has no checkpoint {checkpoint}"))
            .hint("if a power cut lost it, `glas-harness diff --sealed` still prints each run's patch"))
    }

    /// Every path that changed between two checkpoints, even if it changed back.
    pub(crate) fn touched(&self, from: u64, to: u64) -> Result<BTreeSet<&Name>> {
        self.require(from.max(to))?;
        let between = from.min(to)..from.max(to);
        let lists = (0..).zip(&self.touched).filter(|(before, _)| between.contains(before));
        Ok(lists.flat_map(|(_, paths)| paths).collect())
    }

    /// Every path outside `.git` that may differ from its baseline, or from checkpoint 0.
    pub(crate) fn in_play(&self, checkpoint: u64) -> Result<BTreeSet<&Name>> {
        let mut paths = self.touched(0, checkpoint)?;
        paths.extend(self.bases.keys());
        paths.retain(|path| !in_git(path));
        Ok(paths)
    }

    /// The net difference, in path order. `from` may be the later one.
    pub(crate) fn steps(&self, from: u64, to: u64) -> Result<Vec<FileStep>> {
        let step = |path: &Name| FileStep {
            path: path.clone(),
            old: self.at(path, from),
            new: self.at(path, to),
        };
        Ok(self.touched(from, to)?.into_iter().map(step).filter(|s| s.old != s.new).collect())
    }

    pub(crate) fn reported(&self, steps: &[FileStep]) -> Vec<Change> {
        let named = |path| self.tracks.get(path).is_some_and(|track: &TrackedFile| track.named);
        steps.iter().filter(|s| !in_git(&s.path) || named(&s.path)).map(FileStep::change).collect()
    }

    /// Takes in one record of the log. `None` if it does not fit what came before.
    pub(crate) fn replay(&mut self, record: LogRecord) -> Option<()> {
        match record {
            LogRecord::Files(checkpoint, sightings) => self.take_in(checkpoint, sightings),
            LogRecord::FirstFiles(checkpoint, sightings) => {
                self.take_in(checkpoint, sightings);
                self.first_format_until = self.latest();
            }
            LogRecord::Note(note) => return self.take_note(*note),
        }
        Some(())
    }

    fn take_note(&mut self, note: LogNote) -> Option<()> {
        match note {
            LogNote::Created(origin) => {
                (self.origin, self.is_complete) = (*origin, true);
            }
            LogNote::Surveyed(upstream) => self.take_upstream(upstream),
            LogNote::Moved { root, identity } => {
                (self.origin.root, self.origin.identity) = (Some(root), identity);
            }
            LogNote::Kept { from, paths } => {
                for path in paths {
                    self.kept.entry(path.0).or_insert(from);
                }
            }
            LogNote::RolledBack(paths) => self.rolled_back.extend(paths),
            LogNote::Rewritten(rewrite) => self.rewrite(*rewrite),
            LogNote::Written => self.unwritten.clear(),
            LogNote::Intent(intent) => self.unfinished = Some(self.transfer_of(&intent)?),
            LogNote::Begun(transfer) => self.unfinished = Some(*transfer),
            LogNote::Staged(marks) => self.unfinished.as_mut()?.marks = Some(marks),
            LogNote::Reversed => self.unfinished = None,
            LogNote::Done => {
                let transfer = self.unfinished.take()?;
                self.take_transfer(transfer);
            }
            LogNote::Settled(transfer) => self.take_transfer(*transfer),
            LogNote::Branched(branched) => self.branches.push(branched),
            LogNote::Withheld(files) => self.origin.withheld = files,
        }
        Some(())
    }

    fn take_transfer(&mut self, mut transfer: Transfer) {
        self.move_bases(std::mem::take(&mut transfer.moves));
        if let Some(rewrite) = transfer.then.take() {
            self.rewrite(rewrite);
        }
        transfer.upstreams = self.upstreams.len();
        if transfer.undoes {
            self.applied.pop();
        } else if transfer.writes.is_empty() {
            self.settled.push(transfer);
        } else {
            self.applied.push(transfer);
        }
    }

    fn take_upstream(&mut self, mut upstream: Upstream) {
        if let Some(rules) = upstream.rules.take() {
            self.origin.rules = rules;
        }
        self.upstreams.push(upstream);
    }

    fn rewrite(&mut self, rewrite: Rewrite) {
        let Rewrite { steps, moves, refused, upstream, time } = rewrite;
        let checkpoint = self.latest() + 1;
        let seen =
            |step: &FileStep| ScanResult { modified: time, ..ScanResult::of(&step.path, step.new) };
        self.take_in(checkpoint, steps.iter().map(seen).collect());
        self.rewrites.insert(checkpoint);
        self.unwritten.extend(steps);
        self.refused.extend(refused);
        self.move_bases(moves);
        if let Some(upstream) = upstream {
            self.take_upstream(upstream);
        }
    }

    fn move_bases(&mut self, moves: Vec<Move>) {
        for Move { path, at, entry, source, extra } in moves {
            let track = self.tracks.entry(path.clone()).or_default();
            (track.source, track.extra) = (source, extra.unwrap_or(track.extra));
            let versions = self.bases.entry(path).or_default();
            versions.retain(|(id, _)| *id != at);
            versions.insert(versions.partition_point(|(id, _)| *id < at), (at, entry));
        }
    }

    fn take_in(&mut self, checkpoint: u64, sightings: Vec<ScanResult>) {
        if checkpoint == 0 && self.tracks.is_empty() && !self.is_complete {
            // A map is built much faster from all its entries than grown by each.
            let first = |seen: ScanResult| {
                let mut track = TrackedFile::default();
                track.take_in(checkpoint, &seen);
                (seen.path, track)
            };
            self.tracks = sightings.into_iter().map(first).collect();
            return;
        }
        let mut changed = Vec::new();
        for seen in sightings {
            let is_unknown = !self.tracks.contains_key(&seen.path);
            if !self.tracks.entry(seen.path.clone()).or_default().take_in(checkpoint, &seen) {
                continue;
            }
            if checkpoint > 0 {
                changed.push(seen.path);
            } else if is_unknown && self.is_complete {
                // A later run's rules brought it into view. It did not come from the checkout.
                self.bases.insert(seen.path, vec![(0, None)]);
            }
        }
        if checkpoint > self.latest() {
            self.touched.push(changed);
        } else if let Some(last) = self.touched.last_mut() {
            last.extend(changed);
        }
    }
}

/// The entries of `map` inside `folder`.
pub(crate) fn below<'a, T>(
    map: &'a BTreeMap<Name, T>,
    folder: &[u8],
) -> impl Iterator<Item = (&'a Name, &'a T)> + use<'a, T> {
    let start = [folder, b"/"].concat();
    let after = map.range::<[u8], _>((Bound::Included(&*start), Bound::Unbounded));
    after.take_while(move |(path, _)| path.starts_with(&start))
}

pub(crate) fn has_below<T>(map: &BTreeMap<Name, T>, folder: &[u8]) -> bool {
    below(map, folder).next().is_some()
}
