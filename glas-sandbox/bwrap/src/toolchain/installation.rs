//! Offering a program that is installed in the usual way: `PREFIX/bin` beside `PREFIX/lib`.

use std::path::{Path, PathBuf};

use super::ToolchainAccess;
use crate::mounts::MountSource;
use crate::system;

/// The folders of a prefix that are mounted. The whole prefix is not: it may be `~/.local`, and
/// `etc` may hold a token.
const PARTS: [&str; 4] = ["bin", "include", "lib", "lib64"];

impl ToolchainAccess<'_> {
    /// Offers the first of `programs` that is the system's, or has something named `library…` in
    /// its `lib`. A version manager's shim is neither.
    pub(super) fn first_installation(
        &mut self,
        programs: impl Iterator<Item = PathBuf>,
        library: &str,
    ) {
        for program in programs {
            if let Some(real) = self.installation(&program, library) {
                return self.search_beside(&real);
            }
        }
    }

    /// Offers what a virtual environment's `python` leads to, under the name that it uses.
    pub(crate) fn interpreter_of(&mut self, venv: &Path) {
        let follow = |link: &PathBuf| Some(link.parent()?.join(link.read_link().ok()?));
        let linked = std::iter::successors(Some(venv.join("bin/python")), follow)
            .take(8)
            .find(|step| !step.starts_with(venv));
        let Some(python) = linked.or_else(|| copied_from(venv)) else { return };
        let Some(real) = self.installation(&python, "python") else { return };
        let link = match (prefix(&python), prefix(&real)) {
            (Some(named), Some(real)) if named.canonicalize().is_ok_and(|found| found == real) => {
                (named, real)
            }
            _ => (python.as_path(), real.as_path()),
        };
        if link.0 != link.1 && !self.user.sandbox_home().starts_with(link.0) {
            self.mounts.insert(link.0.to_owned(), MountSource::Link(link.1.to_owned()));
        }
    }

    /// Puts a program's folder on the `PATH`.
    pub(super) fn search_beside(&mut self, program: &Path) {
        let is_new =
            |folder: &&Path| !std::env::split_paths(system::PATH).any(|known| known == *folder);
        self.path.extend(program.parent().filter(is_new).map(Path::to_owned));
    }

    /// The program's real path, once that is on offer.
    fn installation(&mut self, program: &Path, library: &str) -> Option<PathBuf> {
        let real = program.canonicalize().ok()?;
        if system::is_programs(&real) {
            return Some(real);
        }
        let prefix = prefix(&real)?;
        let is_in_source = self.source.is_some_and(|source| prefix.starts_with(source));
        let mut libraries = prefix.join("lib").read_dir().ok()?.flatten();
        if is_in_source
            || !libraries.any(|entry| entry.file_name().to_string_lossy().starts_with(library))
        {
            return None;
        }
        for part in PARTS {
            self.mount(&prefix.join(part), MountSource::ReadOnly);
        }
        Some(real)
    }
}

fn prefix(program: &Path) -> Option<&Path> {
    program.parent().filter(|folder| folder.ends_with("bin"))?.parent()
}

/// The interpreter of an environment that was made with `--copies`.
fn copied_from(venv: &Path) -> Option<PathBuf> {
    let config = std::fs::read_to_string(venv.join("pyvenv.cfg")).ok()?;
    let (_, home) = config
        .lines()
        .filter_map(|line| line.split_once('='))
        .find(|(key, _)| key.trim() == "home")?;
    Some(Path::new(home.trim()).join("python3")).filter(|python| python.is_absolute())
}
