//! Runs the tests once more as an ordinary user, since root gets past checks that users meet.

use std::collections::BTreeMap;
use std::os::unix::fs::{PermissionsExt as _, chown};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context as _, Result};

use crate::provision::Tools;
use crate::suite::Suite;
use crate::{is_root, root};

const NOBODY: u32 = 65534;
/// Programs that the tests start, and that may be installed under root's home.
const PROGRAMS: [&str; 5] = ["cargo", "git", "node", "npm", "python3"];
const KEPT_VARIABLES: [&str; 5] = ["CI", "LANG", "PATH", "RUST_BACKTRACE", "RUSTUP_TOOLCHAIN"];

/// What a mount namespace has in place of a path.
#[derive(Debug, PartialEq)]
enum Mount {
    /// An empty folder that anyone may enter.
    Cover,
    /// The path itself, read-only.
    Show,
}

/// Runs the quick tests and then the large ones. Documentation tests are not among them.
pub(crate) fn run_tests(tools: &Tools) -> Result<()> {
    if !is_root()? {
        eprintln!("This is an ordinary user already, so the other steps cover it.");
        return Ok(());
    }
    let quick = run_suite(&Suite::quick()?, tools);
    let large = run_suite(&Suite::large()?, tools);
    quick.and(large)
}

fn run_suite(suite: &Suite, tools: &Tools) -> Result<()> {
    eprintln!("Testing as uid {NOBODY}");
    let roots_home = std::env::home_dir().context("root has no home folder")?;
    let rust_homes =
        [("CARGO_HOME", ".cargo"), ("RUSTUP_HOME", ".rustup")].map(|(name, folder)| {
            (name, std::env::var_os(name).map_or_else(|| roots_home.join(folder), PathBuf::from))
        });

    let mut needed = vec![root().to_owned(), tools.folder().to_owned()];
    needed.extend(rust_homes.iter().map(|(_, folder)| folder.clone()));
    needed.extend(suite.programs().map(Path::to_owned));
    let programs = PROGRAMS.iter().filter_map(|program| which::which(program).ok());
    for program in programs.chain([tools.python(), tools.llama_server()]) {
        let spellings = [fs_err::canonicalize(&program)?, program];
        needed.extend(spellings.iter().filter_map(|path| installation(path, &roots_home)));
    }
    let home = tempfile::tempdir()?;
    chown(home.path(), Some(NOBODY), Some(NOBODY))?;
    let mounts = mounts(&needed)?;

    suite.run(tools, |program| {
        let mut command = as_nobody(&mounts);
        command.arg(program).envs(rust_homes.clone());
        command.env("HOME", home.path()).env("INSTA_UPDATE", "no");
        command
    })
}

/// The start of a command line that runs a program as [`NOBODY`], in a mount namespace of its own.
fn as_nobody(mounts: &BTreeMap<PathBuf, Mount>) -> Command {
    let mut command = Command::new("bwrap");
    command.args(["--die-with-parent", "--dev-bind", "/", "/"]);
    for (path, mount) in mounts {
        match mount {
            Mount::Cover => command.arg("--tmpfs").arg(path),
            // Folders that bubblewrap makes for a bind by itself are closed to others.
            Mount::Show => {
                command.arg("--dir").args(path.parent()).arg("--ro-bind").args([path, path])
            }
        };
    }
    let (user, group) = (format!("--reuid={NOBODY}"), format!("--regid={NOBODY}"));
    command.args(["setpriv", &user, &group, "--clear-groups", "--inh-caps=-all"]).env_clear();
    command.envs(KEPT_VARIABLES.iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
    command
}

/// The folder above a program's `bin`, but never the whole of `home`.
fn installation(program: &Path, home: &Path) -> Option<PathBuf> {
    let bin = program.parent()?;
    Some(bin.parent().filter(|prefix| *prefix != home).unwrap_or(bin).to_owned())
}

/// The mounts, parents first, that let anyone reach `needed` with no change to any permission.
fn mounts(needed: &[PathBuf]) -> Result<BTreeMap<PathBuf, Mount>> {
    let is_closed = |path: &&Path| {
        path.metadata().is_ok_and(|found| found.is_dir() && found.permissions().mode() & 1 == 0)
    };
    let mut mounts = BTreeMap::new();
    for path in needed.iter().filter_map(|path| path.canonicalize().ok()) {
        let closed: Vec<_> = path.ancestors().filter(is_closed).collect();
        if closed.contains(&path.as_path()) {
            for entry in fs_err::read_dir(&path)? {
                mounts.entry(entry?.path()).or_insert(Mount::Show);
            }
        } else if !closed.is_empty() {
            mounts.insert(path.clone(), Mount::Show);
        }
        mounts.extend(closed.into_iter().map(|folder| (folder.to_owned(), Mount::Cover)));
    }
    Ok(mounts)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_closed_folder_shows_only_what_is_needed() {
        let top = tempfile::tempdir().unwrap();
        let top = top.path().canonicalize().unwrap();
        for (folder, mode) in [
            ("home", 0o700),
            ("home/tools", 0o755),
            ("home/other", 0o755),
            ("clone", 0o700),
            ("clone/src", 0o755),
        ] {
            std::fs::create_dir(top.join(folder)).unwrap();
            std::fs::set_permissions(top.join(folder), std::fs::Permissions::from_mode(mode))
                .unwrap();
        }
        let mounts = mounts(&["home/tools", "home/absent", "clone"].map(|path| top.join(path)));
        let mounts = mounts.unwrap();
        let inside: Vec<_> = mounts
            .iter()
            .filter_map(|(path, mount)| Some((path.strip_prefix(&top).ok()?.to_str()?, mount)))
            .filter(|(path, _)| !path.is_empty())
            .collect();
        let (cover, show) = (&Mount::Cover, &Mount::Show);
        assert_eq!(
            inside,
            [("clone", cover), ("clone/src", show), ("home", cover), ("home/tools", show)]
        );
    }
}
