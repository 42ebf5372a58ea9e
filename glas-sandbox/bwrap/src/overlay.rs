//! Lending a folder so that programs can write to it, and no write reaches the original.
//!
//! The original is the lowest layer of an overlay. Above it, a layer of masks hides what may be a
//! credential. The writes go to the top layer, which lasts for the session. For a folder in the
//! workspace that layer is the session's own folder at that path, so checkpoints, rules and the list of
//! what is left behind see the agent's changes like any others.

mod catch_up;
mod copy;
mod layers;
mod leftovers;
mod stage;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use glas_core::Result;
use glas_core::digest::Digest;
use glas_core::sandbox::SandboxRequest;

pub(crate) use self::stage::{Overlay, mount_first};
use crate::ecosystem::Content;
use crate::mounts::MountSource;

/// Where there are no overlays, a larger folder is not copied.
pub(crate) const MAX_COPY_MIB: u64 = 1024;

/// A file or folder of the user's that a sandbox gets.
pub(crate) struct LentFolder {
    /// From the workspace root, unless it is absolute.
    pub(crate) place: PathBuf,
    /// With no link in its path. A cache that the user lacks has none.
    pub(crate) original: Option<PathBuf>,
    pub(crate) label: String,
    pub(crate) content: Content,
    /// By their paths in the original.
    pub(crate) masks: Vec<(PathBuf, Mask)>,
    pub(crate) works_read_only: bool,
}

/// What the sandbox sees in place of a path of the original.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Mask {
    Hidden,
    Replaced(String),
}

/// How one folder was lent.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Outcome {
    Writable,
    /// Packages that the user has installed since took the place of the agent's.
    Updated,
    ReadOnly,
    TooLarge,
    /// The agent has put a file or a link at its place, or has moved the folder that it was in.
    Taken,
    /// A build that is newer than the session, and so would pass for one of the agent's edits.
    Late,
    /// There was nothing to lend.
    Empty,
}

/// The mounts that lend some folders.
#[derive(Default)]
pub(crate) struct Arrangement {
    pub(crate) mounts: BTreeMap<PathBuf, MountSource>,
    pub(crate) overlays: Vec<Overlay>,
    /// One for each folder.
    pub(crate) outcomes: Vec<Outcome>,
    /// Files that were written before each folder was read, with the names under which they then say
    /// when it was last lent.
    stamps: Vec<(PathBuf, PathBuf)>,
}

impl Arrangement {
    /// Notes that a sandbox has got all this.
    pub(crate) fn settle(&self) -> Result<()> {
        Ok(self.stamps.iter().try_for_each(|(now, stamp)| fs_err::rename(now, stamp))?)
    }
}

/// Where the sandbox has the workspace and the home.
pub(crate) struct Site<'a> {
    pub(crate) request: &'a SandboxRequest,
    pub(crate) root: &'a Path,
    pub(crate) home: &'a Path,
    /// Whether overlays may be used.
    pub(crate) overlays: bool,
    /// Whether this is the session's first sandbox, so that no file has been edited yet.
    pub(crate) is_first: bool,
}

impl LentFolder {
    pub(crate) fn new(
        place: PathBuf,
        original: Option<PathBuf>,
        label: String,
        content: Content,
    ) -> Self {
        Self { place, original, label, content, masks: Vec::new(), works_read_only: false }
    }
}

impl Site<'_> {
    /// Readies the layers or copies. They hold whatever an earlier program left, so no link in them
    /// is followed. Beside another sandbox of the session, nothing of the session's is written.
    pub(crate) fn arrange(&self, folders: &[LentFolder]) -> Result<Arrangement> {
        let mut arranged = Arrangement::default();
        if let Some(session_cache) = &self.request.session_cache {
            leftovers::clear_ended(&self.request.files, session_cache, folders)?;
        }
        for folder in folders {
            let outcome = self.lend(folder, &mut arranged);
            let outcome =
                outcome.map_err(|it| it.context(format!("cannot lend {}", folder.label)))?;
            arranged.outcomes.push(outcome);
        }
        Ok(arranged)
    }

    fn lend(&self, folder: &LentFolder, arranged: &mut Arrangement) -> Result<Outcome> {
        let SandboxRequest { files, scratch, session_cache, read_only, .. } = self.request;
        let name = Digest::of(folder.place.as_os_str().as_encoded_bytes());
        let state =
            session_cache.as_ref().unwrap_or(scratch).join(format!("lent-{:.24}", name.hex()));
        fs_err::create_dir_all(&state)?;
        let is_copied = matches!(folder.content, Content::Generated | Content::Build);
        let stamp = state.join(if is_copied || !self.overlays { "copied" } else { "overlaid" });
        let time = |stamp: &Path| stamp.metadata().and_then(|it| it.modified()).ok();
        // Overlays are tried first in each run, and must not take an earlier copy for the agent's.
        let since = time(&stamp).or_else(|| time(&state.join("copied")));
        let (at, is_beside) = (self.root.join(&folder.place), session_cache.is_none());
        let is_build = matches!(folder.content, Content::Build | Content::StampedBuild(_));
        if folder.place.is_relative() {
            let is_there = files.join(&folder.place).symlink_metadata().is_ok();
            let parent = folder.place.parent().unwrap_or(Path::new(""));
            // A subagent has the copies that its parent was given, and a build is copied only once.
            if is_beside && (is_copied || !self.overlays)
                || folder.content == Content::Build && since.is_some()
            {
                return Ok(if is_there { Outcome::Writable } else { Outcome::Empty });
            } else if is_build && since.is_none() && !self.is_first && !is_beside {
                return Ok(Outcome::Late);
            } else if (since.is_some() || is_beside) && !is_plain_folder(files, parent) {
                return Ok(Outcome::Taken);
            }
            let _ = std::os::unix::fs::symlink(&folder.place, state.join(leftovers::PLACE));
        }
        let Some(top) = self.top_layer(folder, &state, is_copied)? else {
            return Ok(Outcome::Taken);
        };
        let Some(original) = &folder.original else {
            arranged.mounts.insert(at, MountSource::Writable(top));
            return Ok(Outcome::Empty);
        };
        let (is_copied, is_in_place) = (is_copied || !self.overlays, top.starts_with(files));
        // The agent's own program must stay as it is.
        if read_only.iter().any(|program| program.starts_with(original)) {
            return self.read_only(folder, original, arranged);
        }
        if is_copied && since.is_none() && !copy::fits(original, MAX_COPY_MIB << 20) {
            let can = folder.works_read_only && folder.content != Content::Generated;
            return if can {
                self.read_only(folder, original, arranged)
            } else {
                Ok(Outcome::TooLarge)
            };
        }
        // The kernel's clock for files lags a little, so the time is taken from a file.
        fs_err::write(state.join("now"), "")?;
        arranged.stamps.push((state.join("now"), stamp));
        if !is_copied {
            return self.overlay(folder, original, top, (&state, since), arranged);
        }
        // A build that the user made later must not arrive.
        if since.is_none() || !matches!(folder.content, Content::StampedBuild(_)) {
            copy::changed(original, &top, since, &folder.masks, &self.held(folder))?;
        }
        arranged.mounts.extend((!is_in_place).then_some((at, MountSource::Writable(top))));
        Ok(Outcome::Writable)
    }

    fn overlay(
        &self,
        folder: &LentFolder,
        original: &Path,
        top: PathBuf,
        (state, since): (&Path, Option<SystemTime>),
        arranged: &mut Arrangement,
    ) -> Result<Outcome> {
        let scratch = tempfile::tempdir_in(&self.request.scratch)?.keep();
        let mut lower = Vec::new();
        // The writes of the session's other sandbox, or of its earlier ones. The other's programs
        // could put a link on the way to any but a folder at the top, which is their mount point.
        let own = self.request.files.join(&folder.place);
        let is_pinned = self.request.session_cache.is_some() || folder.place.iter().count() == 1;
        if folder.place.is_relative() && top != own && is_pinned {
            lower.push(own);
        }
        lower.extend(layers::masks(original, &folder.masks, &scratch.join("masks"))?);
        if let Content::StampedBuild(stamps) = folder.content {
            // Only the session's first sandbox can trust what the user has built.
            let since = since.or((!self.is_first).then_some(SystemTime::UNIX_EPOCH));
            lower.push(layers::stamps(original, stamps, &state.join("stamps"), since)?);
        }
        lower.push(original.to_owned());
        let since = since.unwrap_or(SystemTime::UNIX_EPOCH);
        let mut replaced = false;
        if folder.content == Content::Packages {
            leftovers::restore_if_emptied(&top);
            replaced = catch_up::with(original, &top, since, &self.held(folder));
        }
        let place = self.root.join(&folder.place);
        arranged.mounts.insert(place, MountSource::Overlay(arranged.overlays.len()));
        arranged.overlays.push(Overlay::new(lower, top, scratch)?);
        Ok(if replaced { Outcome::Updated } else { Outcome::Writable })
    }

    fn read_only(
        &self,
        folder: &LentFolder,
        original: &Path,
        arranged: &mut Arrangement,
    ) -> Result<Outcome> {
        let at = self.root.join(&folder.place);
        for (path, mask) in &folder.masks {
            let file = self.request.scratch.join(format!("mask-{}", arranged.mounts.len()));
            let mount = match (mask, original.join(path).symlink_metadata()) {
                (_, Ok(found)) if found.is_dir() => MountSource::Empty,
                (Mask::Hidden, Ok(found)) if found.is_file() => {
                    fs_err::write(&file, "").map(|()| MountSource::Generated(file))?
                }
                (Mask::Replaced(text), Ok(found)) if found.is_file() => {
                    fs_err::write(&file, text).map(|()| MountSource::Generated(file))?
                }
                _ => continue,
            };
            arranged.mounts.insert(at.join(path), mount);
        }
        arranged.mounts.insert(at, MountSource::ReadOnly(original.to_owned()));
        Ok(Outcome::ReadOnly)
    }

    /// Where the sandbox's writes go. `None` if the way to its place is taken.
    fn top_layer(
        &self,
        folder: &LentFolder,
        state: &Path,
        is_copied: bool,
    ) -> Result<Option<PathBuf>> {
        let SandboxRequest { files, home, writable, session_cache, .. } = self.request;
        if folder.place.is_relative() {
            let way = if is_copied { folder.place.parent() } else { Some(&*folder.place) };
            if !make_folders(files, way.unwrap_or(Path::new(""))) {
                return Ok(None);
            }
            if is_copied || !self.overlays && *writable || *writable && session_cache.is_some() {
                return Ok(Some(files.join(&folder.place)));
            }
        } else if let Some((home, inner)) =
            home.as_ref().zip(folder.place.strip_prefix(self.home).ok())
            && folder.content == Content::Cache
            && session_cache.is_some()
            && make_folders(home, inner)
        {
            // What the agent downloaded before the cache was lent is there already.
            return Ok(Some(home.join(inner)));
        }
        fs_err::create_dir_all(state.join("top"))?;
        Ok(Some(state.join("top")))
    }

    /// The files in the folder that checkpoints hold, which only the gateway may change.
    fn held(&self, folder: &LentFolder) -> Vec<&Path> {
        self.request.tracked.iter().filter_map(|it| it.strip_prefix(&folder.place).ok()).collect()
    }
}

/// Whether each name of `path` in `base` is a folder, and no link.
fn is_plain_folder(base: &Path, path: &Path) -> bool {
    path.ancestors().all(|it| base.join(it).symlink_metadata().is_ok_and(|found| found.is_dir()))
}

/// Makes the folders of `path` in `base`, and says whether each is one, and no link.
fn make_folders(base: &Path, path: &Path) -> bool {
    let mut folder = base.to_owned();
    path.iter().all(|name| {
        folder.push(name);
        let _ = std::fs::create_dir(&folder);
        folder.symlink_metadata().is_ok_and(|found| found.is_dir())
    })
}
