//! Finding and reading set-up files in the workspace, the checkout and the person's folders.

use std::collections::HashMap;
use std::io::Read as _;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use glas_core::digest::Digest;
use glas_core::journal::{SetupFile, SetupKind, SetupLoaded, SetupSkipped};
use glas_core::text::{self, path_label};
use glas_core::workspace::{Depth, Entry, EntryKind, Location};
use glas_core::{Code, Error, Result};
use glas_workspace::Tree;

use crate::Sources;
use crate::instructions::is_instruction_file;

const MAX_FILE_BYTES: u64 = 1 << 20;
/// For one folder of rules or commands, with those below it.
const MAX_FILES: usize = 500;
const MAX_FOLDERS: usize = 100;

/// A file or folder, which may not exist.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct SetupPath {
    pub origin: Origin,
    /// From the top of the repo, or absolute for the person's folders.
    pub path: PathBuf,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Origin {
    /// It is in the workspace.
    Repo,
    /// It is only in the checkout, as a file that git ignores is.
    Local,
    /// It is in one of the person's folders.
    Home,
}

#[derive(Clone)]
pub(crate) struct Child {
    pub at: SetupPath,
    pub kind: EntryKind,
}

/// A file's masked text, with plain line ends.
#[derive(Clone)]
pub(crate) struct Document {
    /// Where it really is, for a link in the repo.
    pub at: SetupPath,
    pub text: String,
}

pub(crate) struct Files {
    pub sources: Sources,
    pub record: SetupLoaded,
    /// Set once the sandbox is gone.
    pub lost: Option<Error>,
    checkout: Option<Arc<Tree>>,
    listings: HashMap<SetupPath, Arc<[Child]>>,
}

impl SetupPath {
    pub(crate) fn repo(path: impl Into<PathBuf>) -> Self {
        Self { origin: Origin::Repo, path: path.into() }
    }

    pub(crate) fn home(path: impl Into<PathBuf>) -> Self {
        Self { origin: Origin::Home, path: path.into() }
    }

    pub(crate) fn name(&self) -> &str {
        self.path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
    }

    pub(crate) fn is_markdown(&self) -> bool {
        self.path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("md"))
    }
}

impl Files {
    pub(crate) fn new(sources: Sources) -> Self {
        let checkout = sources.checkout.as_ref().and_then(|top| Tree::at(top).ok()).map(Arc::new);
        let (record, listings) = Default::default();
        Self { sources, record, lost: None, checkout, listings }
    }

    /// As people and the model know it.
    pub(crate) fn label(&self, at: &SetupPath) -> String {
        let home = self.sources.personal.as_ref().map(|folders| &folders.home);
        match home.and_then(|home| at.path.strip_prefix(home).ok()) {
            Some(below) => format!("~/{}", path_label(below)),
            None => path_label(&at.path),
        }
    }

    pub(crate) fn loaded(&mut self, at: &SetupPath, kind: SetupKind, text: &str) {
        self.record.files.push(SetupFile { path: self.label(at), kind, digest: Digest::of(text) });
    }

    pub(crate) fn skip(&mut self, at: &SetupPath, reason: impl Into<String>) {
        let skipped = SetupSkipped { path: self.label(at), reason: reason.into() };
        if !self.record.skipped.contains(&skipped) {
            self.record.skipped.push(skipped);
        }
    }

    fn fail(&mut self, at: &SetupPath, error: Error) {
        if error.code == Code::SANDBOX_LOST {
            self.lost = Some(error);
        } else {
            self.skip(at, error.message);
        }
    }

    /// What a folder holds, by name. Each folder is listed once.
    pub(crate) async fn children(&mut self, folder: &SetupPath) -> Arc<[Child]> {
        if let Some(known) = self.listings.get(folder) {
            return Arc::clone(known);
        }
        let mut children = self.list(folder).await.unwrap_or_else(|error| {
            self.fail(folder, error);
            Vec::new()
        });
        // The workspace's entries come first, so they are the ones that stay.
        children.sort_by(|a, b| a.at.path.cmp(&b.at.path));
        children.dedup_by(|a, b| a.at.path == b.at.path);
        Arc::clone(self.listings.entry(folder.clone()).or_insert(children.into()))
    }

    /// What is at `path` below `folder`, if anything.
    pub(crate) async fn find(&mut self, folder: &SetupPath, path: &str) -> Option<SetupPath> {
        let mut at = folder.clone();
        for name in path.split('/') {
            at = self.child(&at, Path::new(name)).await?.at;
        }
        Some(at)
    }

    pub(crate) async fn child(&mut self, folder: &SetupPath, name: &Path) -> Option<Child> {
        let (children, path) = (self.children(folder).await, folder.path.join(name));
        let index = children.binary_search_by(|child| child.at.path.cmp(&path)).ok()?;
        children.get(index).cloned()
    }

    /// The Markdown files in and below `folder`, by path.
    pub(crate) async fn markdown_below(&mut self, folder: &SetupPath) -> Vec<SetupPath> {
        let (mut found, mut pending) = (Vec::new(), vec![folder.clone()]);
        for _ in 0..MAX_FOLDERS {
            let Some(next) = pending.pop() else { break };
            for Child { at, kind } in self.children(&next).await.iter() {
                if at.name().starts_with('.') {
                    continue;
                }
                if at.is_markdown() && *kind != EntryKind::Folder {
                    found.push(at.clone());
                } else if matches!(kind, EntryKind::Folder | EntryKind::Link) {
                    pending.push(at.clone());
                }
            }
        }
        if !pending.is_empty() || found.len() > MAX_FILES {
            self.skip(folder, format!("all past {MAX_FILES} files or {MAX_FOLDERS} folders"));
        }
        found.sort_by(|a, b| a.path.cmp(&b.path));
        found.truncate(MAX_FILES);
        found
    }

    /// A file that is known to be there. If it cannot be used, it is recorded as skipped.
    pub(crate) async fn document(&mut self, at: &SetupPath) -> Option<Document> {
        let read = self.read(at, false).await;
        let read = read.and_then(|found| found.ok_or_else(|| refusal("a link to nothing")));
        read.map_err(|error| self.fail(at, error)).ok()
    }

    /// `None` when nothing is there.
    pub(crate) async fn read(&self, at: &SetupPath, is_import: bool) -> Result<Option<Document>> {
        let (guard, mut real) = (&self.sources.guard, at.clone());
        let content = match at.origin {
            Origin::Home => {
                let path = at.path.clone();
                blocking(move || read_on_host(&path)).await
            }
            Origin::Local => self.read_checkout(&at.path).await,
            Origin::Repo => {
                real.path = self.resolve(&at.path).await?;
                match &self.sources.workspace {
                    Some(workspace) => workspace.read(&real.path, MAX_FILE_BYTES).await,
                    None => self.read_checkout(&real.path).await,
                }
            }
        };
        if content == Ok(None) {
            return Ok(None);
        }
        let (label, in_repo) = (self.label(&real), at.origin != Origin::Home);
        if (in_repo || is_import) && guard.withholds(&label) {
            return Err(refusal("a rule withholds it"));
        }
        // An import or a link can name any file, so it must be one that the agent could ask for.
        let is_indirect = in_repo && (is_import || real != *at);
        if is_indirect && !is_instruction_file(real.name()) && !guard.allows_reading(&label) {
            return Err(refusal("the agent may not read it"));
        }
        let mut text = text::decode(&content?.unwrap_or_default()).into_owned();
        if text.contains('\0') {
            return Err(refusal("it is not text; save it as UTF-8"));
        }
        // A secret of several lines may be written with either line end.
        guard.mask(&mut text);
        let mut text = text.replace("\r\n", "\n").trim().to_owned();
        guard.mask(&mut text);
        Ok(Some(Document { at: real, text }))
    }

    async fn resolve(&self, path: &Path) -> Result<PathBuf> {
        let location = match (&self.sources.workspace, &self.checkout) {
            (Some(workspace), _) => workspace.resolve(&workspace.info().root.join(path)).await?,
            (None, Some(tree)) => tree.resolve(&tree.root().join(path))?,
            (None, None) => Location::Outside,
        };
        match location {
            Location::Inside(real) => Ok(real),
            _ => Err(refusal("it leads out of the workspace")),
        }
    }

    /// It follows no link, since one could lead to any file that git ignores.
    async fn read_checkout(&self, path: &Path) -> Result<Option<Vec<u8>>> {
        let (Some(tree), path) = (self.checkout.clone(), path.to_owned()) else { return Ok(None) };
        blocking(move || tree.read(&path, MAX_FILE_BYTES)).await
    }

    async fn list_checkout(&self, path: &Path) -> Result<Vec<Entry>> {
        let (Some(tree), path) = (self.checkout.clone(), path.to_owned()) else {
            return Ok(Vec::new());
        };
        blocking(move || tree.list(&path, Depth::Children)).await
    }

    async fn list(&self, folder: &SetupPath) -> Result<Vec<Child>> {
        let children = |entries: Vec<Entry>, listed: &Path, origin| {
            let below = entries.into_iter().filter(|entry| entry.path != listed);
            let child = |entry: Entry| {
                let path = folder.path.join(entry.path.file_name()?);
                Some(Child { at: SetupPath { origin, path }, kind: entry.kind })
            };
            below.filter_map(child).collect::<Vec<_>>()
        };
        let path = folder.path.clone();
        let mut found = match folder.origin {
            Origin::Home => return blocking(move || list_on_host(&path)).await,
            Origin::Local => {
                let entries = self.list_checkout(&path).await?;
                if entries.iter().any(|it| it.path == path && it.kind == EntryKind::Link) {
                    return Err(refusal("a link that git ignores is not followed"));
                }
                return Ok(children(entries, &path, Origin::Local));
            }
            Origin::Repo => {
                let real = self.resolve(&path).await?;
                let entries = match &self.sources.workspace {
                    Some(workspace) => workspace.list(&real, Depth::Children).await?,
                    None => self.list_checkout(&real).await?,
                };
                children(entries, &real, Origin::Repo)
            }
        };
        if self.sources.workspace.is_some() {
            // The checkout need not have a folder that the workspace has.
            let entries = self.list_checkout(&path).await.unwrap_or_default();
            found.extend(children(entries, &path, Origin::Local));
        }
        Ok(found)
    }
}

/// Links are followed, since that is how people share their own files between machines and agents.
fn list_on_host(folder: &Path) -> Result<Vec<Child>> {
    if !folder.is_dir() {
        return Ok(Vec::new());
    }
    let mut children = Vec::new();
    for entry in std::fs::read_dir(folder)? {
        let path = entry?.path();
        let kind = if path.is_dir() { EntryKind::Folder } else { EntryKind::File };
        children.push(Child { at: SetupPath::home(path), kind });
    }
    Ok(children)
}

fn read_on_host(path: &Path) -> Result<Option<Vec<u8>>> {
    if !path.try_exists()? {
        return Ok(None);
    }
    if !path.is_file() {
        return Err(refusal("it is not a regular file"));
    }
    let mut bytes = Vec::new();
    std::fs::File::open(path)?.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(refusal("it is larger than 1 MiB"));
    }
    Ok(Some(bytes))
}

pub(crate) fn refusal(cause: &str) -> Error {
    Error::new(Code::FORBIDDEN, cause)
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let done = tokio::task::spawn_blocking(work).await;
    done.map_err(|error| Error::new(Code::INTERNAL, error.to_string()))?
}
