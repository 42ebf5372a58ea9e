//! Lending a program with what it needs to run, and nothing that merely lies beside it.

use std::io::Read as _;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use glas_core::Result;

use super::managers::Shim;
use super::{Lender, environments};
use crate::ecosystem::{Content, Program};
use crate::mounts::MountSource;
use crate::overlay::LentFolder;
use crate::{pattern, system};

/// Links to the programs that the rest of the sandbox's `PATH` would not lead to.
const LINKS: &str = "/etc/glas/bin";
/// Links to the programs that a wrapper takes the place of.
const WRAPPED: &str = "/etc/glas/wrapped";
/// The folders of a prefix that are lent. Its `etc`, and the files at its top, may hold a token.
const PARTS: [&str; 5] = ["include", "lib", "lib64", "libexec", "share"];
/// Scripts that come with Python, Node.js and Rust.
const SHIPPED_SCRIPTS: &[&str] =
    &["2to3*", "corepack", "idle3*", "np?", "pydoc3*", "python3*", "rust-*", "rustup"];

pub(super) struct Found {
    real: PathBuf,
    wrapper: Option<&'static str>,
}

impl Lender<'_> {
    /// Lends the first `program` on the user's `PATH` that can be.
    pub(super) fn program(&mut self, program: &'static Program, is_needed: bool) -> Result<()> {
        let user = self.user;
        let home = program.home.and_then(|name| user.path(name));
        let in_home = home.iter().map(|home| home.join("bin").join(program.name));
        let mut candidates: Vec<_> = in_home.chain(user.programs(program.name)).collect();
        if candidates.is_empty() && program.name == "node" {
            candidates.extend(self.nvm_node());
        }
        let mut checks = self.lent.used.iter().flat_map(|it| it.checks);
        let is_main = is_needed && checks.any(|it| it.split(' ').next() == Some(program.name));
        for candidate in candidates {
            let candidate = match self.behind_shim(&candidate, is_main) {
                Shim::No => candidate,
                Shim::For(program) => program,
                Shim::Unused => continue,
            };
            self.note_environment_of(&candidate);
            let Ok(real) = candidate.canonicalize() else { continue };
            if self.source.is_some_and(|source| {
                real.starts_with(source) || self.is_in_active_environment(&real)
            }) {
                continue;
            }
            if !self.installation(program, &real) {
                if is_main {
                    let fix = "put the program itself on your PATH, or list what it needs under `read_only`";
                    let why = "it is a script of your own, or part of another environment";
                    self.refuse(&self.label(&candidate), why, fix);
                }
                continue;
            }
            if let Some((name, prefix)) = program.home.zip(prefix(&real)).filter(|_| home.is_some())
            {
                self.set(name, prefix);
            }
            if let Some((settings, prefix)) = program.settings.as_ref().zip(prefix(&real)) {
                self.settings_in(prefix, settings)?;
            }
            if is_main && !system::is_programs(&real) {
                self.lent.tools.push(program.name.to_owned());
            }
            self.programs.insert(program.name, Found { real, wrapper: program.wrapper });
            break;
        }
        Ok(())
    }

    /// Lends the installation that `real` is in, and says whether it can run in the sandbox.
    pub(super) fn installation(&mut self, program: &Program, real: &Path) -> bool {
        let above = || real.ancestors().skip(1).take(8);
        let marked = prefix(real)
            .filter(|it| program.parts.first().is_some_and(|part| pattern::exists(it, part)));
        if let Some(prefix) = marked {
            let secrets = program.secrets.iter().flat_map(|it| pattern::find(prefix, it));
            self.lent
                .secrets
                .extend(secrets.filter(|it| it.metadata().is_ok_and(|it| it.len() > 0)));
        }
        if system::is_programs(real) {
            self.search(marked.filter(|_| program.owns_prefix).map(|it| it.join("bin")));
            true
        } else if self.seen.iter().any(|bin| real.parent() == Some(bin)) && !is_foreign(real) {
            true
        } else if let Some(conda) = above().find(|folder| environments::is_conda(folder)) {
            self.search(marked.map(|prefix| prefix.join("bin")));
            self.conda_installation(conda)
        } else if let Some(brew) = above().find(|it| it.ends_with("Cellar")).and_then(Path::parent)
        {
            self.search(marked.map(|prefix| prefix.join("bin")));
            ["Cellar", "lib", "opt"].map(|part| self.read_only(&brew.join(part))).contains(&true)
        } else if let Some(package) = npm_package(real) {
            self.lent
                .secrets
                .extend(["*npmrc", ".env"].iter().flat_map(|it| pattern::find(package, it)));
            self.read_only(package)
        } else if let Some(venv) = above().take(2).find(|it| it.join("pyvenv.cfg").is_file()) {
            self.tool_environment(venv, program.name, real)
        } else if let Some(prefix) = marked {
            self.prefix(program, prefix, real)
        } else {
            self.single_file(real)
        }
    }

    fn prefix(&mut self, program: &Program, prefix: &Path, real: &Path) -> bool {
        let (home, bin) = (self.user.sandbox_home(), prefix.join("bin"));
        if home.starts_with(prefix) || prefix.ends_with(".local") {
            return self.shared_prefix(program, prefix, real);
        }
        if program.owns_prefix {
            self.search(Some(bin));
            return self.read_only(prefix);
        }
        for part in PARTS {
            self.read_only(&prefix.join(part));
        }
        self.bin(&bin, Some(real));
        true
    }

    /// Of a prefix that holds all sorts, only the program's own parts are lent.
    fn shared_prefix(&mut self, program: &Program, prefix: &Path, real: &Path) -> bool {
        let parts: Vec<_> = program.parts.iter().flat_map(|it| pattern::find(prefix, it)).collect();
        for part in &parts {
            self.read_only(part);
        }
        let links = self.links_folder(LINKS);
        for link in pattern::find(prefix, "bin/*").into_iter().filter(|it| it.is_symlink()) {
            let is_its = |it: &PathBuf| it == real || parts.iter().any(|part| it.starts_with(part));
            if let Some((target, name)) =
                link.canonicalize().ok().filter(is_its).zip(link.file_name())
            {
                let _ = links.as_ref().map(|links| symlink(target, links.join(name)));
            }
        }
        self.read_only(real)
    }

    /// Lends a folder of programs, without the scripts that the user has put there.
    pub(super) fn bin(&mut self, bin: &Path, wanted: Option<&Path>) {
        let Some(real) = self.lendable(bin) else { return };
        self.search(Some(bin.to_owned()));
        if self.seen.insert(real.clone()) {
            self.read_only(bin);
            let files = real.read_dir().into_iter().flatten().flatten();
            let files = files.filter(|it| it.file_type().is_ok_and(|kind| !kind.is_symlink()));
            let foreign = |file: &PathBuf| Some(&**file) != wanted && is_foreign(file);
            self.lent.secrets.extend(files.map(|it| it.path()).filter(foreign));
        }
    }

    /// A script is lent only if an installer wrote it, since a user's own may hold a password.
    fn single_file(&mut self, real: &Path) -> bool {
        let start = start_of(real);
        if start.contains("basedir=$(dirname") {
            // It finds the rest by its own folder, so a link to it would not work.
            self.search(real.parent().map(Path::to_owned));
        } else if !start.starts_with("\x7fELF") && !is_entry_point(&start) {
            return false;
        }
        self.read_only(real)
    }

    /// Lends what a virtual environment's `python` leads to, under the name that it uses.
    pub(super) fn interpreter_of(&mut self, venv: &Path) {
        let follow = |link: &PathBuf| Some(link.parent()?.join(link.read_link().ok()?));
        let linked = std::iter::successors(Some(venv.join("bin/python")), follow)
            .take(8)
            .find(|step| !step.starts_with(venv));
        let Some(python) = linked.or_else(|| environments::copied_from(venv)) else { return };
        let Ok(real) = python.canonicalize() else { return };
        let (program, path) = (Program::python("python3"), self.lent.path.clone());
        let is_python = prefix(&real).is_some_and(|it| pattern::exists(it, "lib/python3*"));
        let is_lent = is_python && self.installation(&program, &real);
        self.lent.path = path;
        let link = match (prefix(&python), prefix(&real)) {
            (Some(named), Some(real))
                if named != real && named.canonicalize().is_ok_and(|it| it == real) =>
            {
                (named, real)
            }
            _ => (python.as_path(), real.as_path()),
        };
        if is_lent && link.0 != link.1 && self.lendable(link.0).is_some() {
            self.lent.mounts.insert(link.0.to_owned(), MountSource::Link(link.1.to_owned()));
        }
    }

    /// Makes each program's name lead to the one that it leads to for the user.
    pub(super) fn link_programs(&mut self) -> Result<()> {
        let folders = self.lent.path.iter().cloned().chain(std::env::split_paths(system::PATH));
        let folders: Vec<_> = folders.collect();
        for (name, Found { real, wrapper }) in std::mem::take(&mut self.programs) {
            // A link that is found may lead through others, which the sandbox need not have.
            let first = folders.iter().map(|folder| folder.join(name)).find(|it| it.exists());
            let is_direct = |first: PathBuf| {
                let target = first.read_link().unwrap_or_default();
                (target.is_relative() || system::is_reserved(&target))
                    && first.canonicalize().is_ok_and(|it| it == real)
            };
            let wrapper = wrapper.filter(|_| self.request.online);
            if first.is_some_and(is_direct) && wrapper.is_none() {
                continue;
            }
            let link = self.links_folder(LINKS)?.join(name);
            let _ = std::fs::remove_file(&link);
            if let Some(script) = wrapper {
                symlink(real, self.links_folder(WRAPPED)?.join(name))?;
                write_script(&link, script)?;
            } else {
                symlink(real, link)?;
            }
        }
        let is_mounted = |it: &LentFolder| {
            it.place.is_relative()
                && matches!(it.content, Content::Packages | Content::StampedBuild(_))
        };
        if self.lent.folders.iter().any(is_mounted) && Path::new("/bin/rm").exists() {
            write_script(&self.links_folder(LINKS)?.join("rm"), include_str!("rm.sh"))?;
        }
        if system::in_scratch(&self.request.scratch, Path::new(LINKS)).exists() {
            self.lent.path.insert(0, LINKS.into());
        }
        Ok(())
    }

    fn links_folder(&self, place: &str) -> std::io::Result<PathBuf> {
        let folder = system::in_scratch(&self.request.scratch, Path::new(place));
        fs_err::create_dir_all(&folder).map(|()| folder)
    }

    /// Puts a folder on the `PATH`.
    fn search(&mut self, folder: Option<PathBuf>) {
        let is_new = |folder: &PathBuf| {
            !self.lent.path.contains(folder)
                && !std::env::split_paths(system::PATH).any(|it| it == *folder)
        };
        self.lent.path.extend(folder.filter(is_new));
    }
}

fn write_script(file: &Path, script: &str) -> std::io::Result<()> {
    fs_err::write(file, script)?;
    fs_err::set_permissions(file, std::fs::Permissions::from_mode(0o755))
}

fn prefix(program: &Path) -> Option<&Path> {
    program.parent().filter(|folder| folder.ends_with("bin"))?.parent()
}

/// The package that npm installed globally, which holds its own dependencies. pnpm keeps those beside it.
fn npm_package(program: &Path) -> Option<&Path> {
    let modules = program.ancestors().filter(|it| it.ends_with("node_modules")).last()?;
    let name = program.strip_prefix(modules).ok()?.iter().next()?;
    if name == ".pnpm" || !modules.parent()?.ends_with("lib") {
        return Some(modules);
    }
    let depth = modules.iter().count() + if pattern::fits("@*", name) { 2 } else { 1 };
    program.ancestors().find(|folder| folder.iter().count() == depth)
}

/// Whether a file among programs is neither compiled nor the work of an installer.
fn is_foreign(file: &Path) -> bool {
    let start = start_of(file);
    let is_shipped = pattern::fits_any(SHIPPED_SCRIPTS, file.file_name().unwrap_or_default());
    !start.starts_with("\x7fELF") && !is_entry_point(&start) && !is_shipped
}

/// Whether it is a script that pip or its like writes to start a package's command.
fn is_entry_point(start: &str) -> bool {
    start.starts_with("#!")
        && start.contains("import sys")
        && start.contains("sys.exit(")
        && start.lines().count() < 20
}

fn start_of(file: &Path) -> String {
    let mut start = Vec::new();
    if file.is_file() {
        let _ = std::fs::File::open(file).and_then(|it| it.take(1024).read_to_end(&mut start));
    }
    String::from_utf8_lossy(&start).into_owned()
}
