//! Following a path as a program in the sandbox would.

use std::ffi::OsString;
use std::io;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use glas_core::Result;
use glas_core::workspace::Location;

use super::{Layout, Tree, descend, failure};

/// Linux's own limit.
const MAX_LINKS: usize = 40;
/// The most names in a path, with those in the links that it passes.
const MAX_STEPS: usize = 512;

impl Tree {
    /// Where `path` leads for a program that starts in the root, after `~`, `..` and links. It need
    /// not exist. Only links in the tree and its temporary folders can be seen, so a path that turns
    /// back with `..` from somewhere that is neither the tree, above it nor private counts as outside.
    pub fn resolve(&self, path: &Path) -> Result<Location> {
        Ok(match self.layout.resolve(path, |path| self.link_at(path))? {
            Location::Temporary(path) if !self.is_temporary(&path) => Location::Private,
            location => location,
        })
    }

    fn link_at(&self, path: &Path) -> Option<PathBuf> {
        let (start, rest) = self.start_of(path).ok()?;
        let folder = descend(start, rest.parent()?, false, false).ok()?;
        let target = rustix::fs::readlinkat(folder, rest.file_name()?, Vec::new()).ok()?;
        Some(OsString::from_vec(target.into_bytes()).into())
    }
}

impl Layout {
    /// As [`Tree::resolve`], for files that are elsewhere. `link_at` gives the target of the link at
    /// a path from the root, or at an absolute one in a temporary folder, if one is there.
    pub fn resolve(
        &self,
        path: &Path,
        mut link_at: impl FnMut(&Path) -> Option<PathBuf>,
    ) -> Result<Location> {
        let refuse = |cause: &str| Err(failure("follow", path, &io::Error::other(cause)));
        if path.as_os_str().as_encoded_bytes().contains(&0) {
            return refuse("the name is not valid");
        }
        let start = match (path.strip_prefix("~"), &self.home) {
            // `./~` is an ordinary name, and keeps its `.` here.
            (Ok(rest), Some(home)) => home.join(rest),
            (Ok(_), None) => return Ok(Location::Outside),
            (Err(_), _) => path.to_owned(),
        };
        let mut here = self.root.clone();
        let mut ahead: Vec<_> = steps(&start).collect();
        let (mut links, mut taken) = (0, 0);
        // A path that climbs out of the workspace is not meant for `/tmp`, though the repo may be
        // there. One that climbs in the home may have passed a link that cannot be seen.
        let mut has_climbed = false;
        while let Some(step) = ahead.pop() {
            taken += 1;
            if taken > MAX_STEPS {
                return refuse("it has too many parts");
            }
            if step == ".." {
                let location = self.locate(&here);
                if location == Location::Outside && !self.root.starts_with(&here) {
                    return Ok(Location::Outside);
                }
                has_climbed |= here == self.root || location == Location::Private;
                here.pop();
                continue;
            }
            here.push(step);
            let visible = here.strip_prefix(&self.root).ok();
            let visible = visible.or_else(|| self.temporary_folder_of(&here).map(|_| &*here));
            if let Some(target) = visible.and_then(&mut link_at) {
                links += 1;
                if links > MAX_LINKS {
                    return refuse("its symbolic links form a loop");
                }
                here.pop();
                ahead.extend(steps(&target));
            }
        }
        Ok(match self.locate(&here) {
            Location::Temporary(_) if has_climbed => Location::Private,
            location => location,
        })
    }

    /// The one of the `private` folders that holds the absolute `path`.
    pub fn temporary_folder_of(&self, path: &Path) -> Option<&Path> {
        self.private.iter().map(PathBuf::as_path).find(|folder| path.starts_with(folder))
    }

    fn locate(&self, path: &Path) -> Location {
        if let Ok(inside) = path.strip_prefix(&self.root) {
            return Location::Inside(inside.to_owned());
        }
        let home = self.home.as_ref().filter(|home| path.starts_with(home));
        match (self.temporary_folder_of(path), home) {
            // Where one is in the other, the inner one counts.
            (Some(folder), home) if home.is_none_or(|home| folder.starts_with(home)) => {
                Location::Temporary(path.to_owned())
            }
            (_, Some(_)) => Location::Private,
            (_, None) => Location::Outside,
        }
    }
}

/// The names in `path`, last first. An absolute path starts with `/`.
fn steps(path: &Path) -> impl Iterator<Item = OsString> {
    path.iter().rev().filter(|name| *name != ".").map(ToOwned::to_owned)
}
