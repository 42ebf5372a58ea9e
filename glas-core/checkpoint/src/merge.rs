//! The three-way merge that an apply, its undo and a sync all make.

use std::collections::HashSet;
use std::io::Write as _;

use glas_core::{Code, Error, Result};

use crate::Name;
use crate::contents::ContentStore;
use crate::entry::{FileStep, FileVersion, VersionKind, same_content};
use crate::git::Git;
use crate::lines::{self, MAX_TEXT};
use crate::renames::Renames;
use crate::tree::{FileTree, PathContent, leaving};

/// Merges `incoming` changes into a target.
pub(crate) struct Merge<'a> {
    pub(crate) contents: &'a ContentStore,
    pub(crate) target: &'a FileTree,
    /// What the target has at a step's path, with its content kept.
    pub(crate) look: &'a dyn Fn(&FileStep) -> Result<PathContent>,
    /// The files that the target has gained, one of which may be a renamed one.
    pub(crate) gained: &'a dyn Fn() -> Result<Vec<FileStep>>,
    /// The permissions of a step's result, given the target's version.
    pub(crate) permissions: fn(&FileStep, Option<FileVersion>) -> u32,
    pub(crate) markers: bool,
}

#[derive(Default)]
pub(crate) struct Merged {
    /// From what the target has to what it gets, in path order.
    pub(crate) writes: Vec<FileStep>,
    /// The incoming steps that the target holds after the writes.
    pub(crate) settled: Vec<FileStep>,
    /// The incoming steps that could not be merged.
    pub(crate) conflicts: Vec<FileStep>,
    /// The written paths that hold conflict markers.
    pub(crate) marked: Vec<Name>,
}

/// The result for one file.
pub(crate) enum FileOutcome {
    Clean(Option<FileVersion>),
    Marked(FileVersion),
    Conflict,
}

impl Merge<'_> {
    /// Merges each step with what the target has at its path. A new file that has a folder in its
    /// place, or a file on its way, is decided last, since the merge's own deletions may make room
    /// for it.
    pub(crate) fn run(&self, incoming: Vec<FileStep>) -> Result<Merged> {
        let (mut merged, mut obstructed) = (Merged::default(), Vec::new());
        for step in incoming {
            let found = (self.look)(&step)?;
            let ours = found.entry();
            let outcome = match found {
                PathContent::Special => FileOutcome::Conflict,
                PathContent::Folder | PathContent::Behind(_) if step.old.is_none() => {
                    obstructed.push((step, found));
                    continue;
                }
                _ => self.file(&step, ours)?,
            };
            merged.take(step, ours, &outcome);
        }
        self.follow_renames(&mut merged)?;
        let deletions = merged.writes.clone();
        let leaving = leaving(&deletions);
        for (step, found) in obstructed {
            let fits = self.target.has_room(&step.path, &found, &leaving)?;
            let outcome = if fits { self.file(&step, None)? } else { FileOutcome::Conflict };
            merged.take(step, None, &outcome);
        }
        for steps in [&mut merged.writes, &mut merged.settled, &mut merged.conflicts] {
            steps.sort_by(|a, b| a.path.cmp(&b.path));
        }
        Ok(merged)
    }

    fn file(&self, step: &FileStep, ours: Option<FileVersion>) -> Result<FileOutcome> {
        let with_mode = |entry: FileVersion| entry.with_permissions((self.permissions)(step, ours));
        Ok(match content(self.contents, step, ours)? {
            FileOutcome::Clean(entry) => FileOutcome::Clean(entry.map(with_mode)),
            FileOutcome::Marked(entry) if self.markers => FileOutcome::Marked(with_mode(entry)),
            _ => FileOutcome::Conflict,
        })
    }

    /// Where one side changed a file that the other renamed, the change goes to the new name.
    fn follow_renames(&self, merged: &mut Merged) -> Result<()> {
        let (mut gained, mut taken) = (None, HashSet::new());
        let mut finder = Renames::new(self.contents);
        for step in std::mem::take(&mut merged.conflicts) {
            let ours = (self.look)(&step)?.entry();
            let Some(base) = step.old.filter(|_| step.new.is_none() != ours.is_none()) else {
                merged.conflicts.push(step);
                continue;
            };
            let candidates = match (step.new, &mut gained) {
                (None, _) => &merged.writes,
                (Some(_), Some(gained)) => gained,
                (Some(_), gained) => gained.insert((self.gained)()?),
            };
            let free =
                candidates.iter().filter(|new| new.old.is_none() && !taken.contains(&new.path));
            let Some(renamed) = finder.most_alike(&base, &free.collect::<Vec<_>>())? else {
                merged.conflicts.push(step);
                continue;
            };
            taken.insert(renamed.path.clone());
            let (moved, there) = match step.new {
                None => (FileStep { old: step.old, ..renamed }, ours),
                new => (FileStep { path: renamed.path, old: step.old, new }, renamed.new),
            };
            let result = match self.file(&moved, there)? {
                FileOutcome::Clean(entry) => entry,
                FileOutcome::Marked(entry) => {
                    merged.marked.push(moved.path.clone());
                    Some(entry)
                }
                FileOutcome::Conflict => {
                    merged.conflicts.push(step);
                    continue;
                }
            };
            merged.writes.retain(|write| write.path != moved.path);
            let old = there.filter(|_| step.new.is_some());
            merged.writes.extend((old != result).then_some(FileStep {
                path: moved.path,
                old,
                new: result,
            }));
            merged.take(step, ours, &FileOutcome::Clean(None));
        }
        Ok(())
    }
}

impl Merged {
    fn take(&mut self, step: FileStep, ours: Option<FileVersion>, outcome: &FileOutcome) {
        let new = match *outcome {
            FileOutcome::Clean(entry) => entry,
            FileOutcome::Marked(entry) => {
                self.marked.push(step.path.clone());
                Some(entry)
            }
            FileOutcome::Conflict => return self.conflicts.push(step),
        };
        self.writes.extend((new != ours).then(|| FileStep {
            path: step.path.clone(),
            old: ours,
            new,
        }));
        self.settled.push(step);
    }
}

/// The incoming permissions, unless the target has changed them too.
pub(crate) fn incoming_permissions(step: &FileStep, ours: Option<FileVersion>) -> u32 {
    let bits = |entry: Option<FileVersion>| {
        entry.filter(FileVersion::is_file).map(|entry| entry.permissions)
    };
    match bits(ours) {
        Some(own) if Some(own) != bits(step.old) => own,
        own => bits(step.new).or(own).unwrap_or(0o644),
    }
}

/// `onto` with the change that `step` makes, unless the two are in conflict.
#[expect(clippy::option_option, reason = "a version is `None` where there is no file")]
pub(crate) fn replay(
    contents: &ContentStore,
    step: &FileStep,
    onto: Option<FileVersion>,
) -> Result<Option<Option<FileVersion>>> {
    let FileOutcome::Clean(entry) = content(contents, step, onto)? else { return Ok(None) };
    Ok(Some(entry.map(|entry| entry.with_permissions(incoming_permissions(step, onto)))))
}

/// Merges the content alone.
pub(crate) fn content(
    contents: &ContentStore,
    step: &FileStep,
    ours: Option<FileVersion>,
) -> Result<FileOutcome> {
    let FileStep { old: base, new: theirs, .. } = *step;
    if same_content(ours, theirs) || same_content(base, theirs) && ours.is_some() {
        return Ok(FileOutcome::Clean(ours));
    }
    if same_content(ours, base) {
        return Ok(FileOutcome::Clean(theirs));
    }
    let Some(own) = ours.filter(|_| theirs.is_some()) else { return Ok(FileOutcome::Conflict) };
    let mut files = Vec::new();
    for side in [ours, base, theirs] {
        let Some(bytes) = text(contents, side)? else { return Ok(FileOutcome::Conflict) };
        let mut file = tempfile::NamedTempFile::new()?;
        file.write_all(&bytes)?;
        files.push(file);
    }
    let names = ["merge-file", "-p", "-q", "-L", "yours", "-L", "base", "-L", "agent's"];
    let output = Git::alone()
        .args(&names)
        .paths(files.iter().map(tempfile::NamedTempFile::path))
        .output()?;
    let entry = contents.keep_bytes(own.permissions, &output.stdout)?;
    match output.status.code() {
        Some(0) => Ok(FileOutcome::Clean(Some(entry))),
        Some(1..=127) => Ok(FileOutcome::Marked(entry)),
        _ => Err(Error::new(Code::IO, format!("git cannot merge {}", crate::label(&step.path)))
            .hint("check that the temporary folder has room")),
    }
}

/// A side's bytes if it can be merged by lines. No file at all is an empty one.
pub(crate) fn text(contents: &ContentStore, side: Option<FileVersion>) -> Result<Option<Vec<u8>>> {
    let Some(entry) = side else { return Ok(Some(Vec::new())) };
    if matches!(entry.kind, VersionKind::Link | VersionKind::Unkept) || entry.size > MAX_TEXT {
        return Ok(None);
    }
    Ok(Some(contents.load(b"a file", &entry)?).filter(|bytes| lines::is_text(bytes)))
}

/// Whether `version` has any part of the change that `step` makes.
pub(crate) fn holds(
    contents: &ContentStore,
    step: &FileStep,
    version: Option<FileVersion>,
) -> Result<bool> {
    if same_content(step.old, step.new) || same_content(version, step.old) {
        return Ok(false);
    }
    if same_content(version, step.new) || step.old.is_none() {
        return Ok(true);
    }
    let sides = (text(contents, step.old)?, text(contents, step.new)?, text(contents, version)?);
    let (Some(without), Some(with), Some(bytes)) = sides else { return Ok(version.is_some()) };
    let (without, with, bytes) =
        (lines::split(&without), lines::split(&with), lines::split(&bytes));
    // Each edit is looked for by itself: a commit may hold one of them, and not the others.
    let made: HashSet<_> = lines::edits(&without, &bytes)
        .into_iter()
        .map(|(old, new)| (old, bytes.get(new)))
        .collect();
    let (known, present): (HashSet<_>, HashSet<_>) =
        (without.iter().collect(), bytes.iter().collect());
    Ok(lines::edits(&without, &with).into_iter().any(|(old, new)| {
        let added = with.get(new);
        let is_telling =
            |line: &&&[u8]| !known.contains(line) && line.iter().any(u8::is_ascii_alphanumeric);
        made.contains(&(old, added))
            || added
                .unwrap_or_default()
                .iter()
                .filter(is_telling)
                .any(|line| present.contains(line))
    }))
}
