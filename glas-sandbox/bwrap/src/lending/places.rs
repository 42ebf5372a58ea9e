//! Where a tool's folders are for this user.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::ecosystem::VARIABLES;
use crate::pattern;
use crate::user::HostUser;

pub(super) struct Places<'a> {
    user: &'a HostUser,
    /// The settings of the ecosystem at hand.
    settings: BTreeMap<String, String>,
    /// The variables that were asked for, and are not as usual.
    moved: BTreeMap<&'static str, PathBuf>,
}

impl<'a> Places<'a> {
    pub(super) fn new(user: &'a HostUser) -> Self {
        Self { user, settings: BTreeMap::new(), moved: BTreeMap::new() }
    }

    /// The path that `place` stands for, whether or not it exists.
    pub(super) fn resolve(&mut self, place: &str) -> PathBuf {
        let (start, rest) = self.split(place);
        if rest.is_empty() { start } else { start.join(rest) }
    }

    /// What there is at `place`, which may be a pattern after its first name.
    pub(super) fn find(&mut self, place: &str) -> Vec<PathBuf> {
        let (start, rest) = self.split(place);
        pattern::find(&start, rest)
    }

    /// Takes note of a setting, which may move a folder.
    pub(super) fn learn(&mut self, key: String, value: String) {
        self.settings.insert(key, value);
    }

    /// Tools use the same keys for different folders.
    pub(super) fn forget_settings(&mut self) {
        self.settings.clear();
    }

    /// The variables that the sandbox needs too, to find the folders that were lent.
    pub(super) fn moved(&mut self) -> BTreeMap<&'static str, PathBuf> {
        std::mem::take(&mut self.moved)
    }

    fn split<'p>(&mut self, place: &'p str) -> (PathBuf, &'p str) {
        let (first, rest) = place.split_once('/').unwrap_or((place, ""));
        let variable = VARIABLES.iter().find(|(name, ..)| first.strip_prefix('$') == Some(name));
        let start = match variable {
            Some((name, usual, key)) => self.variable(name, usual, key),
            None if first == "~" => self.user.sandbox_home(),
            None => "/".into(),
        };
        (start, rest)
    }

    fn variable(&mut self, name: &'static str, usual: &str, key: &str) -> PathBuf {
        let home = self.user.sandbox_home();
        let named = (self.user.variable(name))
            .or_else(|| self.user.variable(&name.to_lowercase()).filter(|_| name.contains("NPM")))
            .or_else(|| self.settings.get(key).map(String::as_str))
            // `GOPATH` is a list, whose first folder has the caches.
            .and_then(|value| std::env::split_paths(value).next())
            .map(|path| in_home(&path, &home))
            .filter(|path| path.is_absolute());
        match named {
            Some(path) => self.moved.entry(name).insert_entry(path).get().clone(),
            None => self.moved.get(name).cloned().unwrap_or_else(|| self.resolve(usual)),
        }
    }
}

/// `path`, with the ways in which settings spell the home written out.
pub(super) fn in_home(path: &Path, home: &Path) -> PathBuf {
    let rest = ["~", "${HOME}", "${user.home}"].iter().find_map(|it| path.strip_prefix(it).ok());
    rest.map_or_else(|| path.to_owned(), |rest| home.join(rest))
}
