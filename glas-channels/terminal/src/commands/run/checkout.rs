//! The checkout that a person at a terminal stands in.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use glas_core::text::path_label;

/// Where a run works when no flag says so.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Surroundings {
    NoCheckout,
    /// It is the home folder or holds it, and so all that the person owns.
    HoldsHome(PathBuf),
    Checkout {
        top: PathBuf,
        /// From the top to the current folder.
        below: PathBuf,
        /// Whether the agent's copy will have that folder.
        is_copied: bool,
    },
}

/// The top of the git checkout or linked worktree around `folder`.
pub(super) fn top_of(folder: &Path) -> Option<&Path> {
    folder.ancestors().find(|top| top.join(".git").is_file() || top.join(".git/HEAD").exists())
}

/// Whether the checkout at `top`, a real path, is the home folder or above it.
pub(super) fn holds_home(top: &Path, home: Option<&Path>) -> bool {
    let is_above = |home: &Path| home.starts_with(top) || real(home).starts_with(top);
    top.parent().is_none() || home.is_some_and(is_above)
}

fn real(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

impl Surroundings {
    pub(super) fn of(folder: &Path, home: Option<&Path>) -> Self {
        let folder = real(folder);
        let Some(top) = top_of(&folder).map(Path::to_owned) else { return Self::NoCheckout };
        if holds_home(&top, home) {
            return Self::HoldsHome(top);
        }
        let below = folder.strip_prefix(&top).map(Path::to_owned).unwrap_or_default();
        let is_copied = below.as_os_str().is_empty() || holds_files(&top, &below);
        Self::Checkout { top, below, is_copied }
    }

    /// What was chosen, in one line.
    pub(super) fn note(&self) -> Option<String> {
        let (top, start) = match self {
            Self::NoCheckout => return None,
            Self::HoldsHome(top) => {
                let top = path_label(top);
                return Some(format!(
                    "the checkout {top} holds your home and is not used, so the agent starts with no files"
                ));
            }
            Self::Checkout { top, below, .. } if below.as_os_str().is_empty() => {
                (top, String::new())
            }
            Self::Checkout { top, below, is_copied: true } => {
                (top, format!(", starting in {}", path_label(below)))
            }
            Self::Checkout { top, below, .. } => (
                top,
                format!(", starting at its top, since git sees no file in {}", path_label(below)),
            ),
        };
        Some(format!("working on a copy of {}{start} (--no-repo for none)", path_label(top)))
    }
}

/// Whether git sees a file in `below`, tracked or not. The copy has no ignored or empty folder.
fn holds_files(top: &Path, below: &Path) -> bool {
    let mut git = Command::new("git");
    // A checkout's settings may name a program as its monitor.
    git.args(["--literal-pathspecs", "-c", "core.fsmonitor=false", "ls-files"])
        .args(["--cached", "--others", "--exclude-standard", "--"])
        .arg(below)
        .current_dir(top)
        .stdin(Stdio::null());
    for name in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"] {
        git.env_remove(name);
    }
    git.output().is_ok_and(|listed| !listed.stdout.is_empty())
}

#[cfg(test)]
mod tests {
    use glas_testbed::World;

    use super::*;

    #[test]
    fn the_folder_is_kept_where_the_copy_has_it() {
        let world = World::new([]);
        world.write("repo/.gitignore", "build/\n");
        world.write("repo/build/out", "");
        world.write("repo/[new]/file", "");
        std::fs::create_dir(world.path("repo/empty")).unwrap();
        world.git(&["worktree", "add", "--quiet", "../linked"]);
        for (top, below, is_copied) in [
            ("repo", "", true),
            ("repo", "src", true),
            ("repo", "[new]", true),
            ("repo", "build", false),
            ("repo", "empty", false),
            ("repo", ".git/refs", false),
            ("linked", "src", true),
        ] {
            let (top, below) = (world.path(top), PathBuf::from(below));
            let found = Surroundings::of(&top.join(&below), Some(&world.path("home")));
            assert_eq!(found, Surroundings::Checkout { top, below, is_copied });
        }
    }

    #[test]
    fn a_checkout_that_holds_the_home_is_not_taken() {
        let world = World::new([]);
        std::os::unix::fs::symlink("repo", world.path("link")).unwrap();
        for (folder, home) in
            [("repo/src", "repo"), ("repo", "repo/src"), ("repo", "link"), ("link/src", "repo")]
        {
            let found = Surroundings::of(&world.path(folder), Some(&world.path(home)));
            assert_eq!(found, Surroundings::HoldsHome(world.path("repo")), "{folder} {home}");
        }
    }
}
