//! Finding the user's toolchains, and the parts of them that are safe to offer.

mod cargo_config;
mod installation;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use glas_core::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::mounts::MountSource;
use crate::system;
use crate::user::HostUser;

/// A language's tools and package caches.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Toolchain {
    /// rustup, Cargo and its caches.
    Rust,
    /// Node.js, and the project's `node_modules`.
    Node,
    /// pyenv's and uv's interpreters, and the project's `.venv` or `venv`.
    Python,
    /// Go and its module cache.
    Go,
}

impl Toolchain {
    /// A command that shows whether it works.
    pub(crate) fn version_command(self) -> [&'static str; 2] {
        match self {
            Self::Rust => ["cargo", "--version"],
            Self::Node => ["node", "--version"],
            Self::Python => ["python3", "--version"],
            Self::Go => ["go", "version"],
        }
    }
}

/// What toolchains add to a sandbox.
pub(crate) struct ToolchainAccess<'a> {
    pub(crate) mounts: BTreeMap<PathBuf, MountSource>,
    /// Folders for the front of `PATH`.
    pub(crate) path: Vec<PathBuf>,
    pub(crate) env: BTreeMap<String, String>,
    /// Further variables for a sandbox with no network.
    pub(crate) offline: Vec<(&'static str, &'static str)>,
    /// Paths inside those mounts that may hold credentials.
    pub(crate) secrets: Vec<PathBuf>,
    user: &'a HostUser,
    scratch: &'a Path,
    source: Option<&'a Path>,
}

impl<'a> ToolchainAccess<'a> {
    pub(crate) fn new(user: &'a HostUser, scratch: &'a Path, source: Option<&'a Path>) -> Self {
        let (mounts, path, env, offline, secrets) = Default::default();
        Self { mounts, path, env, offline, secrets, user, scratch, source }
    }

    pub(crate) fn add(&mut self, toolchain: Toolchain) -> Result<()> {
        match toolchain {
            Toolchain::Rust => self.rust()?,
            Toolchain::Node => self.node(),
            Toolchain::Python => self.python(),
            Toolchain::Go => self.go(),
        }
        Ok(())
    }

    fn rust(&mut self) -> Result<()> {
        self.offline.push(("CARGO_NET_OFFLINE", "true"));
        if let Some(rustup) = self.user.folder("RUSTUP_HOME", ".rustup") {
            self.mount(&rustup, MountSource::ReadOnly);
            self.set("RUSTUP_HOME", &rustup);
            self.pass_on("RUSTUP_TOOLCHAIN");
        }
        if let Some(cargo) = self.user.folder("CARGO_HOME", ".cargo") {
            // Only parts of Cargo's folder are mounted, since it also holds the registry tokens.
            if !cargo.starts_with(self.user.sandbox_home()) {
                self.mounts.insert(cargo.clone(), MountSource::Empty);
            }
            self.mount(&cargo.join("bin"), MountSource::ReadOnly);
            self.mount(&cargo.join("registry"), MountSource::Overlay);
            self.mount(&cargo.join("git"), MountSource::Overlay);
            if let Some(config) = cargo_config::without_credentials(&cargo) {
                let copy = self.scratch.join("cargo-config.toml");
                fs_err::write(&copy, config)?;
                self.mounts.insert(cargo.join("config.toml"), MountSource::Generated(copy));
            }
            self.path.push(cargo.join("bin"));
            self.set("CARGO_HOME", &cargo);
        }
        self.rustup_proxies();
        self.first_installation(self.user.programs("cargo"), "rustlib");
        Ok(())
    }

    /// Offers rustup's proxies, which stay where rustup put them when `CARGO_HOME` is moved, as it
    /// is for a CI cache.
    fn rustup_proxies(&mut self) {
        const PROXIES: &str = "cargo cargo-clippy cargo-fmt clippy-driver rustc rustdoc rustfmt";
        let Some(cargo) = self.user.programs("cargo").next() else { return };
        let is_offered = cargo.parent().is_some_and(|folder| self.mounts.contains_key(folder));
        if !is_offered && !system::is_programs(&cargo) && cargo.with_file_name("rustup").exists() {
            for name in PROXIES.split(' ') {
                self.mount(&cargo.with_file_name(name), MountSource::ReadOnly);
            }
            self.search_beside(&cargo);
        }
    }

    fn node(&mut self) {
        self.offline.push(("NPM_CONFIG_OFFLINE", "true"));
        self.set("NPM_CONFIG_UPDATE_NOTIFIER", "false");
        let user = self.user;
        // A service's PATH lacks nvm, which only a shell sets up.
        let from_nvm = std::iter::once_with(|| newest_nvm_node(user)).flatten();
        self.first_installation(user.programs("node").chain(from_nvm), "node_modules");
    }

    fn python(&mut self) {
        self.first_installation(self.user.programs("python3").take(1), "python3");
        if let Some(pyenv) = self.user.folder("PYENV_ROOT", ".pyenv") {
            self.mount(&pyenv, MountSource::ReadOnly);
            // Otherwise pyenv itself is installed elsewhere, and its shims cannot run.
            if pyenv.join("libexec/pyenv").exists() {
                self.path.extend([pyenv.join("shims"), pyenv.join("bin")]);
            }
            self.set("PYENV_ROOT", &pyenv);
            self.pass_on("PYENV_VERSION");
        }
        if let Some(pythons) = self.user.folder("UV_PYTHON_INSTALL_DIR", ".local/share/uv/python") {
            self.mount(&pythons, MountSource::ReadOnly);
            self.set("UV_PYTHON_INSTALL_DIR", &pythons);
        }
        if let Some(uv) = self.user.programs("uv").next() {
            self.mount(&uv, MountSource::ReadOnly);
            self.search_beside(&uv);
            self.offline.push(("UV_OFFLINE", "1"));
        }
    }

    fn go(&mut self) {
        self.offline.push(("GOPROXY", "off"));
        let on_path = self.user.programs("go").filter_map(|go| go.canonicalize().ok());
        let root = (self.user.path("GOROOT").into_iter())
            .chain(on_path.filter_map(|go| Some(go.parent()?.parent()?.to_owned())))
            .chain([PathBuf::from("/usr/local/go")])
            .find(|root| root.join("pkg/tool").is_dir());
        if let Some(root) = root {
            self.mount(&root, MountSource::ReadOnly);
            self.path.push(root.join("bin"));
        }
        let in_go_path =
            || Some(std::env::split_paths(self.user.variable("GOPATH")?).next()?.join("pkg/mod"));
        let cache = (self.user.path("GOMODCACHE").or_else(in_go_path))
            .or_else(|| self.user.folder("GOMODCACHE", "go/pkg/mod"));
        if let Some(cache) = cache.filter(|cache| cache.is_absolute() && cache.is_dir()) {
            self.mount(&cache, MountSource::Overlay);
            self.secrets.push(cache.join("cache/vcs"));
            self.set("GOMODCACHE", &cache);
        }
    }

    /// Offers `path` if it exists, unless that would show the whole home.
    fn mount(&mut self, path: &Path, kind: fn(PathBuf) -> MountSource) {
        let home = self.user.sandbox_home();
        if let Ok(real) = path.canonicalize()
            && !home.starts_with(path)
            && !home.starts_with(&real)
        {
            self.mounts.insert(path.to_owned(), kind(real));
        }
    }

    fn set(&mut self, name: &str, value: impl AsRef<Path>) {
        self.env.insert(name.to_owned(), value.as_ref().display().to_string());
    }

    fn pass_on(&mut self, name: &str) {
        if let Some(value) = self.user.variable(name) {
            self.set(name, value);
        }
    }
}

fn newest_nvm_node(user: &HostUser) -> Option<PathBuf> {
    let versions = user.folder("NVM_DIR", ".nvm")?.join("versions/node").read_dir().ok()?;
    let newest = versions.flatten().max_by_key(|version| {
        let name = version.file_name().to_string_lossy().into_owned();
        name.split(['v', '.']).filter_map(|number| number.parse().ok()).collect::<Vec<u32>>()
    })?;
    Some(newest.path().join("bin/node"))
}
