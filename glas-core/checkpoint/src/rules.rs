//! Ignore rules: the checkout's, and those that the workspace has at a checkpoint.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, OnceLock};

use glas_core::text::without_bom;
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use serde::{Deserialize, Serialize};

use crate::{Name, SessionFiles, as_path, join, lock, parents};

pub(crate) const FILE: &[u8] = b".gitignore";
pub(crate) const EXCLUDE: &[u8] = b".git/info/exclude";
const MAX_FILE: u64 = 1 << 20;

/// The workspace's ignore files that have been compiled, by their hash.
pub(crate) type IgnoreFileCache = Mutex<HashMap<[u8; 32], Arc<Patterns>>>;

impl SessionFiles {
    /// The topmost of `path` and its folders that git ignores, by the files of `checkpoint`.
    pub(crate) fn ignored<'a>(
        &self,
        path: &'a [u8],
        is_folder: bool,
        checkpoint: u64,
    ) -> Option<&'a [u8]> {
        let mut way: Vec<_> = parents(path).map(|folder| (folder, true)).collect();
        way.reverse();
        let is_ignored = |(path, is_folder): &(&[u8], bool)| {
            let files = parents(path).chain([&[][..]]).map(|folder| (folder, join(folder, FILE)));
            let verdict = files.chain([(&[][..], EXCLUDE.to_vec())]).find_map(|(folder, file)| {
                let inner = inside(path, folder)?;
                match self.patterns(&file, checkpoint) {
                    Some(patterns) => patterns.verdict(inner, *is_folder),
                    None => self.left_with_folder(folder, &file)?.verdict(inner, *is_folder),
                }
            });
            verdict.unwrap_or_else(|| self.history().origin.outer.ignore(path, *is_folder))
        };
        way.into_iter().chain([(path, is_folder)]).find(is_ignored).map(|(path, _)| path)
    }

    /// The rules of a folder that ignores all of itself, such as uv's `.venv`. They were not copied.
    fn left_with_folder(&self, folder: &[u8], file: &[u8]) -> Option<&Patterns> {
        let (history, rules) = (self.history(), &self.history().origin.rules);
        let is_left = !folder.is_empty() && !history.tracks.contains_key(file);
        rules.folders.get(&join(&rules.prefix, folder)).filter(|_| is_left)
    }

    fn patterns(&self, file: &[u8], checkpoint: u64) -> Option<Arc<Patterns>> {
        let entry = self.history().at(file, checkpoint);
        let entry = entry.filter(|entry| entry.is_file() && entry.size <= MAX_FILE)?;
        let mut compiled = lock(self.ignore_files());
        let patterns = compiled.entry(entry.hash).or_insert_with(|| {
            // Rules that cannot be read must not let a secret through.
            let bytes = self.contents().load(file, &entry).unwrap_or_else(|_| b"*".to_vec());
            Arc::new(Patterns::new(without_bom(&String::from_utf8_lossy(&bytes)).to_owned()))
        });
        Some(Arc::clone(patterns))
    }
}

/// `path` from `folder`, which is above it.
fn inside<'a>(path: &'a [u8], folder: &[u8]) -> Option<&'a [u8]> {
    path.get(folder.len() + usize::from(!folder.is_empty())..)
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "Stored")]
pub(crate) struct IgnoreRules {
    /// Where the workspace's root is in its repository.
    pub(crate) prefix: Name,
    #[serde(serialize_with = "as_pairs")]
    folders: BTreeMap<Name, Patterns>,
}

#[derive(Deserialize)]
struct Stored {
    prefix: Name,
    folders: Vec<(Name, Patterns)>,
}

impl From<Stored> for IgnoreRules {
    fn from(stored: Stored) -> Self {
        Self { prefix: stored.prefix, folders: stored.folders.into_iter().collect() }
    }
}

fn as_pairs<S: serde::Serializer>(
    folders: &BTreeMap<Name, Patterns>,
    to: S,
) -> Result<S::Ok, S::Error> {
    to.collect_seq(folders)
}

impl IgnoreRules {
    /// Adds an ignore file of `folder`, named from the repository's top. Later ones win.
    pub(crate) fn add(&mut self, folder: &[u8], file: &[u8]) {
        let patterns = self.folders.entry(folder.to_vec()).or_default();
        let text = String::from_utf8_lossy(file);
        *patterns = Patterns::new(format!("{}\n{}", patterns.text, without_bom(&text)));
    }

    pub(crate) fn forget(&mut self, folder: &[u8]) {
        self.folders.remove(folder);
    }

    /// Whether a rule ignores `path` itself; the caller knows about its parents.
    pub(crate) fn ignore(&self, path: &[u8], is_folder: bool) -> bool {
        let path = join(&self.prefix, path);
        let verdict = parents(&path).chain([&[][..]]).find_map(|folder| {
            self.folders.get(folder)?.verdict(inside(&path, folder)?, is_folder)
        });
        verdict == Some(true)
    }
}

/// Lines in `.gitignore` syntax, compiled when first asked.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct Patterns {
    text: String,
    #[serde(skip)]
    compiled: OnceLock<Option<Gitignore>>,
}

impl PartialEq for Patterns {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl Patterns {
    pub(crate) fn new(text: String) -> Self {
        Self { text, compiled: OnceLock::new() }
    }

    /// `Some(false)` if a `!` line has the last word.
    pub(crate) fn verdict(&self, path: &[u8], is_folder: bool) -> Option<bool> {
        if self.text.trim().is_empty() {
            return None;
        }
        let compiled = self.compiled.get_or_init(|| {
            let mut builder = GitignoreBuilder::new(".");
            for line in self.text.lines() {
                // To git, braces are plain characters and a malformed line matches nothing.
                let _ = builder.add_line(None, &line.replace('{', "\\{").replace('}', "\\}"));
            }
            builder.build().ok()
        });
        // Rules too large to compile must not let a secret through.
        let Some(compiled) = compiled else { return Some(true) };
        let found = compiled.matched(as_path(path), is_folder);
        (!found.is_none()).then(|| found.is_ignore())
    }
}
