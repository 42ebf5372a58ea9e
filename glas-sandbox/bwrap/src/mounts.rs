//! The sandbox's file system, as a table from a place to what is there.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use glas_core::Result;

/// What is at a place. Host paths here have no link in them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum MountSource {
    ReadOnly(PathBuf),
    /// A lent folder, by its number among the sandbox's overlays.
    Overlay(usize),
    /// The session's files, its agent's state, or a kept home.
    Writable(PathBuf),
    /// The session's files, where they may not be changed.
    Frozen(PathBuf),
    /// Something that we wrote into the scratch folder; read-only.
    Generated(PathBuf),
    /// An empty, writable folder in memory.
    Empty,
    /// A file that cannot be opened.
    Blank,
    Link(PathBuf),
}

/// Sorted, so that a folder comes before what is mounted in it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Mounts(BTreeMap<PathBuf, MountSource>);

impl MountSource {
    pub(crate) fn host_path(&self) -> Option<&Path> {
        match self {
            Self::ReadOnly(path) => Some(path),
            _ => None,
        }
    }

    pub(crate) fn is_folder(&self) -> bool {
        match self {
            Self::ReadOnly(path) | Self::Generated(path) => path.is_dir(),
            Self::Overlay(_) | Self::Writable(_) | Self::Frozen(_) | Self::Empty => true,
            Self::Blank | Self::Link(_) => false,
        }
    }
}

impl Mounts {
    pub(crate) fn put(&mut self, at: impl Into<PathBuf>, mount: MountSource) {
        self.0.insert(at.into(), mount);
    }

    /// Adds a mount for the host's path `at`, unless an earlier one already shows that path. Call
    /// it for folders before what is in them.
    pub(crate) fn offer(&mut self, at: &Path, mount: MountSource) {
        if !self.shows_host(at) {
            return self.put(at, mount);
        }
        // Nothing can be mounted on a link, but what it leads to can be put in place.
        match (&mount, at.canonicalize()) {
            (MountSource::ReadOnly(real), _) if !self.shows_host(real) => {
                self.put(real.clone(), mount);
            }
            (MountSource::Generated(_), Ok(real)) if !crate::system::is_own(&real) => {
                self.put(real, mount);
            }
            _ => {}
        }
    }

    /// Adds the mount of a lent folder, which shows all that was mounted in it.
    pub(crate) fn replace(&mut self, at: &Path, mount: MountSource) {
        // A mount point would have to be made in a folder that is read-only.
        if at.exists() || !self.shows_host(at) {
            let at = at.canonicalize().ok().filter(|_| self.shows_host(at)).unwrap_or(at.into());
            self.0.retain(|inner, _| !inner.starts_with(&at));
            self.put(at, mount);
        }
    }

    /// Makes a mount point of each folder above `place` that programs could otherwise rename, and
    /// so put something else at its path. The way there must have no link.
    pub(crate) fn pin(&mut self, place: &Path) -> Result<()> {
        for folder in place.ancestors().skip(1) {
            match self.holder(folder).map(|(at, mount)| (folder.strip_prefix(at), mount)) {
                Some((_, MountSource::Empty)) => self.put(folder, MountSource::Empty),
                Some((Ok(rest), MountSource::Writable(host))) => {
                    let same = host.join(rest);
                    fs_err::create_dir_all(&same)?;
                    self.put(folder, MountSource::Writable(same));
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Whether a mount at `place` would cover another.
    pub(crate) fn any_within(&self, place: &Path) -> bool {
        self.0.keys().any(|at| at.starts_with(place))
    }

    /// Covers the host's `secrets` wherever a mounted folder holds them: a file with `blank`.
    pub(crate) fn hide(&mut self, secrets: &[PathBuf], blank: &MountSource) {
        for secret in secrets {
            self.cover(secret, blank);
        }
    }

    fn cover(&mut self, secret: &Path, blank: &MountSource) {
        let places: Vec<_> = (self.0.iter())
            .filter_map(|(at, mount)| {
                let rest = secret.strip_prefix(mount.host_path()?).ok()?;
                let place = at.join(rest);
                (place != *at && self.holder(&place)?.0 == at).then_some(place)
            })
            .collect();
        for place in places {
            self.put(place, if secret.is_dir() { MountSource::Empty } else { blank.clone() });
        }
    }

    /// Makes the mount points that bubblewrap could not, in a folder that is read-only by then.
    pub(crate) fn make_mount_points(&self) -> Result<()> {
        for (at, mount) in &self.0 {
            if let Some((above, MountSource::Generated(folder))) =
                at.parent().and_then(|up| self.holder(up))
                && let Ok(rest) = at.strip_prefix(above)
            {
                let point = folder.join(rest);
                if mount.host_path().is_some_and(|path| !path.is_dir()) {
                    fs_err::create_dir_all(point.parent().unwrap_or(folder))?;
                    fs_err::write(point, "")?;
                } else {
                    fs_err::create_dir_all(point)?;
                }
            }
        }
        Ok(())
    }

    /// The mounts whose mount points are in the one at `place`, by their paths from there.
    pub(crate) fn directly_in(&self, place: &Path) -> impl Iterator<Item = (&Path, &MountSource)> {
        self.0.iter().filter_map(move |(at, mount)| {
            let (holder, _) = self.holder(at.parent()?)?;
            Some((at.strip_prefix(place).ok().filter(|_| holder == place)?, mount))
        })
    }

    /// The places whose files are kept in memory.
    pub(crate) fn in_memory(&self) -> Vec<PathBuf> {
        let empty = self.0.iter().filter(|(_, mount)| **mount == MountSource::Empty);
        empty.map(|(at, _)| at.clone()).collect()
    }

    /// The host's folders that programs can write to. `layers` holds the writes to those lent
    /// folders that are in no other.
    pub(crate) fn on_disk(&self, layers: &Path) -> Vec<PathBuf> {
        let written = self.0.values().filter_map(|mount| match mount {
            MountSource::Writable(path) if !path.starts_with(layers) => Some(path.clone()),
            _ => None,
        });
        let mut folders: Vec<_> = written.collect();
        // A pinned folder is a part of the one before it.
        folders.dedup_by(|inner, outer| inner.starts_with(outer));
        folders.extend(layers.exists().then(|| layers.to_owned()));
        folders
    }

    /// `overlay` adds the source of the overlay with a number. `size` is in bytes, for each folder in
    /// memory.
    pub(crate) fn add_to(
        &self,
        bwrap: &mut Command,
        overlay: impl Fn(usize, &mut Command),
        size: Option<u64>,
    ) {
        let size: Vec<_> =
            size.iter().flat_map(|size| ["--size".into(), size.to_string()]).collect();
        for (at, mount) in &self.0 {
            match mount {
                MountSource::Overlay(number) => {
                    overlay(*number, bwrap);
                    &mut *bwrap
                }
                MountSource::ReadOnly(path)
                | MountSource::Generated(path)
                | MountSource::Frozen(path) => bwrap.arg("--ro-bind").arg(path),
                MountSource::Writable(path) => bwrap.arg("--bind").arg(path),
                MountSource::Empty => bwrap.args(&size).arg("--tmpfs"),
                MountSource::Blank => bwrap.args(["--ro-bind", "/dev/null"]),
                MountSource::Link(target) => bwrap.arg("--symlink").arg(target),
            }
            .arg(at);
        }
    }

    fn shows_host(&self, place: &Path) -> bool {
        matches!(self.holder(place), Some((_, MountSource::ReadOnly(_) | MountSource::Link(_))))
    }

    /// The mount through which `place` is seen.
    fn holder(&self, place: &Path) -> Option<(&PathBuf, &MountSource)> {
        place.ancestors().find_map(|above| self.0.get_key_value(above))
    }
}
