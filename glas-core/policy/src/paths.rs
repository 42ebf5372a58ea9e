//! Globs over paths from the workspace root.

use crate::glob::{Glob, PatternError, alternatives};

/// The paths that any of some globs match.
#[derive(Clone, Debug, Default)]
pub struct PathSet(Vec<Vec<Segment>>);

#[derive(Clone, Debug)]
enum Segment {
    /// `**`: any number of names, or none.
    Deep,
    Name(Glob),
}

impl PathSet {
    /// Whether it has no globs.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether it holds `path`, given from the workspace root. It holds nothing outside that.
    pub fn matches(&self, path: &str) -> bool {
        let outside = path.starts_with('/') || path.split('/').next() == Some("..");
        !outside && self.0.iter().any(|glob| reached(glob, path).contains(&glob.len()))
    }

    /// Whether it could hold anything inside `folder`.
    pub fn may_match_below(&self, folder: &str) -> bool {
        self.0.iter().any(|glob| reached(glob, folder).iter().any(|at| *at < glob.len()))
    }

    /// Whether one glob holds all that could be inside `folder`.
    pub(crate) fn matches_all_below(&self, folder: &str) -> bool {
        self.0.iter().any(|glob| {
            matches!(glob.last(), Some(Segment::Deep))
                && reached(glob, folder).contains(&(glob.len() - 1))
        })
    }

    pub(crate) fn parse(pattern: &str) -> Result<Self, PatternError> {
        alternatives(pattern)?.iter().map(|glob| segments(glob)).collect::<Result<_, _>>().map(Self)
    }

    pub(crate) fn union<'a>(sets: impl Iterator<Item = &'a Self>) -> Self {
        Self(sets.flat_map(|set| set.0.iter().cloned()).collect())
    }
}

fn segments(glob: &str) -> Result<Vec<Segment>, PatternError> {
    if glob.starts_with('/') || glob.starts_with("~/") || names(glob).any(|name| name == "..") {
        return Err("a path starts at the workspace root and stays inside it; \
                    write it with no leading `/` or `~/`, and no `..`");
    }
    if glob.starts_with('!') {
        return Err("a path cannot be negated; make the exception with a stricter rule");
    }
    let segment = |name: &str| match name {
        "**" => Ok(Segment::Deep),
        _ if name.contains("**") => Err("`**` stands alone between slashes, as in `**/*.ext`"),
        _ => Glob::balanced(name).map(Segment::Name),
    };
    names(glob).chain(glob.ends_with('/').then_some("**")).map(segment).collect()
}

fn names(path: &str) -> impl Iterator<Item = &str> {
    path.split('/').filter(|name| !matches!(*name, "" | "."))
}

/// The positions in `glob` at which a match of all of `path` can stand.
fn reached(glob: &[Segment], path: &str) -> Vec<usize> {
    let enter = |positions: &mut Vec<usize>, mut at: usize| {
        while !positions.contains(&at) {
            positions.push(at);
            at += usize::from(matches!(glob.get(at), Some(Segment::Deep)));
        }
    };
    let mut positions = Vec::new();
    enter(&mut positions, 0);
    for name in names(path) {
        for at in std::mem::take(&mut positions) {
            match glob.get(at) {
                Some(Segment::Deep) => enter(&mut positions, at),
                Some(Segment::Name(own)) if own.matches(name) => enter(&mut positions, at + 1),
                _ => {}
            }
        }
    }
    positions
}
