//! A pattern over this machine's paths, and what it matches there.

use std::collections::{BTreeSet, VecDeque};
use std::path::{Path, PathBuf};

use crate::glob;

/// A search that has seen this many files gives up, and counts as having found one.
const MAX_ENTRIES: usize = 1_000_000;

/// The places in a pattern at which a match of a path can stand.
type Positions = BTreeSet<usize>;

pub(super) struct HostPattern<'a> {
    /// Its start, up to the first wildcard.
    pub folder: PathBuf,
    /// The rest, without closing stars: a folder whose files all match counts as matched.
    pub names: Vec<&'a str>,
}

impl<'a> HostPattern<'a> {
    pub(super) fn new(root: &Path, names: &[&'a str]) -> Self {
        let is_fixed = |name: &&&str| !name.contains(['*', '?', '[']);
        let fixed: Vec<_> = names.iter().take_while(is_fixed).collect();
        let mut names: Vec<_> = names.iter().skip(fixed.len()).copied().collect();
        while names.pop_if(|name| name.trim_matches('*').is_empty()).is_some() {}
        let mut folder = root.to_owned();
        folder.extend(fixed.iter().map(|name| name.replace('\\', "")));
        Self { folder, names }
    }

    /// The same with the links in its start followed.
    pub(super) fn real(&self) -> Self {
        Self { folder: real(&self.folder), names: self.names.clone() }
    }

    /// Whether it matches all of `path`.
    pub(super) fn covers(&self, path: &Path) -> bool {
        self.at(path).contains(&self.names.len())
    }

    /// Whether it matches all of a checkout.
    pub(super) fn covers_a_checkout(&self) -> bool {
        self.finds(&self.folder, |path| path.join(".git").exists())
    }

    /// Whether it names `place` or something in it, or matches a file that is there now.
    pub(super) fn reaches(&self, place: &Path) -> bool {
        self.folder.starts_with(place) || self.covers(place) || self.finds(place, |_| true)
    }

    fn at(&self, path: &Path) -> Positions {
        let Ok(below) = path.strip_prefix(&self.folder) else { return Positions::new() };
        let start = self.entered(0).collect();
        below.iter().fold(start, |at, name| self.step(&at, &name.to_string_lossy()))
    }

    fn entered(&self, at: usize) -> impl Iterator<Item = usize> {
        at..=at + self.names.iter().skip(at).take_while(|name| **name == "**").count()
    }

    fn step(&self, positions: &Positions, name: &str) -> Positions {
        let next = |at: &usize| match self.names.get(*at) {
            None | Some(&"**") => Some(*at),
            Some(own) => {
                let own = own.split_once('[').map_or((*own).to_owned(), |it| format!("{}*", it.0));
                glob::matches(&own.replace('?', "*").replace('\\', ""), name).then_some(at + 1)
            }
        };
        positions.iter().filter_map(next).flat_map(|at| self.entered(at)).collect()
    }

    fn finds(&self, start: &Path, is_wanted: impl Fn(&Path) -> bool) -> bool {
        let (mut open, mut seen) = (VecDeque::from([(start.to_owned(), self.at(start))]), 0);
        while let Some((path, at)) = open.pop_front() {
            if seen > MAX_ENTRIES || at.contains(&self.names.len()) && is_wanted(&path) {
                return true;
            }
            if at.is_empty() || path == Path::new("/proc") || path == Path::new("/sys") {
                continue;
            }
            for entry in path.read_dir().into_iter().flatten().flatten() {
                seen += 1;
                let next = self.step(&at, &entry.file_name().to_string_lossy());
                if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                    open.push_back((entry.path(), next));
                } else if next.contains(&self.names.len()) && is_wanted(&entry.path()) {
                    return true;
                }
            }
        }
        false
    }
}

/// `path` with its links followed, as far as it exists.
pub(super) fn real(path: &Path) -> PathBuf {
    let resolved = |start: &Path| {
        Some(start.canonicalize().ok()?.join(path.strip_prefix(start).ok()?).components().collect())
    };
    path.ancestors().find_map(resolved).unwrap_or_else(|| path.to_owned())
}
