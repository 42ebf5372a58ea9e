//! Finding an agent's program on the host, without running it.

use std::io::Read as _;
use std::path::{Path, PathBuf};

use glas_core::registry::ConfigFault;
use glas_core::{Code, Error, Result};

/// A program on the host, and what a sandbox needs to run it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Program {
    /// Absolute, with no link in it.
    pub path: PathBuf,
}

/// Checks a rein entry's `program` when the catalog loads.
pub fn check_program(program: Option<&Path>) -> Result<(), ConfigFault> {
    match program {
        Some(path)
            if !path.is_absolute() && !path.starts_with("~") && path.components().count() != 1 =>
        {
            Err(ConfigFault::at(
                "program",
                "must be an absolute path, start with `~/`, or be a name on the PATH",
            ))
        }
        _ => Ok(()),
    }
}

impl Program {
    /// The `configured` program, or else `name` on the `PATH`. `install` says how to get it.
    pub fn find(name: &str, configured: Option<&Path>, install: &str) -> Result<Self> {
        let wanted = configured.unwrap_or(Path::new(name));
        let in_home = wanted
            .strip_prefix("~")
            .ok()
            .zip(std::env::home_dir())
            .map(|(rest, home)| home.join(rest));
        // A relative entry of the PATH would lead into the current folder, which may be the repo.
        let found = which::which_all_global(in_home.as_deref().unwrap_or(wanted))
            .into_iter()
            .flatten()
            .filter(|path| path.is_absolute())
            .find_map(|path| Self::at(&path));
        found.ok_or_else(|| {
            Error::new(
                Code::PROFILE_INCOMPATIBLE,
                format!("the agent's program `{}` was not found", wanted.display()),
            )
            .hint(format!("{install}, or give its path as `config.program` in a rein entry"))
        })
    }

    /// The file at `inside` in the npm package `package`, as Node would find it from here. Agents
    /// ship their real program in this way, behind a launcher that may need an install script or Node.
    pub fn in_package(&self, package: &str, inside: &str) -> Option<Self> {
        self.package()?;
        let candidate =
            |folder: &Path| Self::at(&folder.join("node_modules").join(package).join(inside));
        self.path.ancestors().skip(1).find_map(candidate)
    }

    /// The version of the npm package that it came in.
    pub fn package_version(&self) -> Option<String> {
        let manifest = std::fs::read(self.package()?.join("package.json")).ok()?;
        let manifest: serde_json::Value = serde_json::from_slice(&manifest).ok()?;
        Some(manifest.get("version")?.as_str()?.to_owned())
    }

    /// The start of its command line: its interpreter, if it is a script that looks for one on the
    /// `PATH`, and itself.
    pub fn argv(&self) -> Vec<String> {
        let interpreter = self.interpreter().map(|program| program.path);
        interpreter
            .iter()
            .chain([&self.path])
            .map(|path| path.to_string_lossy().into_owned())
            .collect()
    }

    /// What a sandbox must mount to run it: the file, or its package, or for a script all the
    /// packages that were installed with it and its interpreter.
    pub fn read_only(&self) -> Vec<PathBuf> {
        let Some(interpreter) = self.interpreter() else {
            return vec![self.package().unwrap_or(&self.path).to_owned()];
        };
        let packages =
            self.path.ancestors().filter(|folder| folder.ends_with("node_modules")).last();
        // An interpreter outside the system keeps its libraries beside its `bin`.
        let libraries =
            interpreter.path.parent().and_then(Path::parent).map(|prefix| prefix.join("lib"));
        let libraries = libraries.filter(|folder| folder.is_dir() && !folder.starts_with("/usr"));
        [packages.unwrap_or(&self.path).to_owned(), interpreter.path]
            .into_iter()
            .chain(libraries)
            .collect()
    }

    fn at(path: &Path) -> Option<Self> {
        path.canonicalize()
            .ok()
            .filter(|path| path.is_file() && path.to_str().is_some())
            .map(|path| Self { path })
    }

    fn package(&self) -> Option<&Path> {
        let in_modules = |folder: &&Path| {
            folder.ancestors().skip(1).take(2).any(|above| above.ends_with("node_modules"))
        };
        self.path
            .ancestors()
            .skip(1)
            .filter(in_modules)
            .find(|folder| folder.join("package.json").is_file())
    }

    fn interpreter(&self) -> Option<Self> {
        let mut start = Vec::new();
        std::fs::File::open(&self.path).ok()?.take(128).read_to_end(&mut start).ok()?;
        let line = start.strip_prefix(b"#!/usr/bin/env ")?.split(|byte| *byte == b'\n').next()?;
        let name =
            str::from_utf8(line).ok()?.split_whitespace().find(|word| !word.starts_with('-'))?;
        Self::find(name, None, "").ok()
    }
}
