//! What each ecosystem needs in a sandbox, as data. A new one is one more entry in [`ALL`].
//!
//! A place starts with `~`, `/` or one of the [`VARIABLES`]. In places and other patterns, `*` stands
//! for any part of one name.

mod compiled;
mod javascript;
mod jvm;
mod python;

use schemars::JsonSchema;
use serde::Deserialize;

/// A language's tools, dependencies and caches.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Toolchain {
    /// rustup and Cargo.
    Rust,
    /// Node.js, with npm, pnpm and Yarn.
    Node,
    /// Python, with pip, uv, Poetry and conda.
    Python,
    /// Go.
    Go,
    /// A JDK, with Maven and Gradle.
    Java,
    /// C and C++ compilers, with make and CMake.
    C,
}

pub(crate) const ALL: &[Ecosystem] = &[
    compiled::CARGO,
    javascript::NPM,
    javascript::PNPM,
    javascript::YARN,
    python::PIP,
    python::UV,
    python::POETRY,
    python::CONDA,
    compiled::GO,
    jvm::MAVEN,
    jvm::GRADLE,
    compiled::MAKE,
    compiled::CMAKE,
];

/// What a project may need that no ecosystem describes: a file that shows it, and its program.
pub(crate) const UNKNOWN: &[(&str, &str)] = &[
    ("*.csproj", "dotnet"),
    ("Gemfile", "bundle"),
    ("MODULE.bazel", "bazel"),
    ("Package.swift", "swift"),
    ("build.sbt", "sbt"),
    ("build.zig", "zig"),
    ("composer.json", "php"),
    ("deno.json", "deno"),
    ("mix.exs", "mix"),
    ("pubspec.yaml", "dart"),
];

/// Each variable that can move a tool's folder, with the folder's usual place. A tool's settings can
/// move it too, under the key that comes last.
pub(crate) const VARIABLES: &[(&str, &str, &str)] = &[
    ("ASDF_DATA_DIR", "~/.asdf", ""),
    ("CARGO_HOME", "~/.cargo", ""),
    ("CCACHE_DIR", "$XDG_CACHE_HOME/ccache", ""),
    ("CONDARC", "~/.condarc", ""),
    ("COREPACK_HOME", "$XDG_CACHE_HOME/node/corepack", ""),
    ("GOCACHE", "$XDG_CACHE_HOME/go-build", "GOCACHE"),
    ("GOENV", "$XDG_CONFIG_HOME/go/env", ""),
    ("GOMODCACHE", "$GOPATH/pkg/mod", "GOMODCACHE"),
    ("GOPATH", "~/go", "GOPATH"),
    ("GRADLE_USER_HOME", "~/.gradle", ""),
    ("MAVEN_REPOSITORY", "~/.m2/repository", "localRepository"),
    ("MISE_DATA_DIR", "$XDG_DATA_HOME/mise", ""),
    ("NPM_CONFIG_CACHE", "~/.npm", "cache"),
    ("NPM_CONFIG_USERCONFIG", "~/.npmrc", ""),
    ("NVM_DIR", "~/.nvm", ""),
    ("PIP_CACHE_DIR", "$XDG_CACHE_HOME/pip", ""),
    ("PIP_CONFIG_FILE", "$XDG_CONFIG_HOME/pip/pip.conf", ""),
    ("PNPM_HOME", "$XDG_DATA_HOME/pnpm", ""),
    ("POETRY_CACHE_DIR", "$XDG_CACHE_HOME/pypoetry", "cache-dir"),
    ("POETRY_VIRTUALENVS_PATH", "$POETRY_CACHE_DIR/virtualenvs", "virtualenvs.path"),
    ("PYENV_ROOT", "~/.pyenv", ""),
    ("RUSTUP_HOME", "~/.rustup", ""),
    ("UV_CACHE_DIR", "$XDG_CACHE_HOME/uv", "cache-dir"),
    ("UV_PYTHON_INSTALL_DIR", "$XDG_DATA_HOME/uv/python", ""),
    ("VOLTA_HOME", "~/.volta", ""),
    ("XDG_CACHE_HOME", "~/.cache", ""),
    ("XDG_CONFIG_HOME", "~/.config", ""),
    ("XDG_DATA_HOME", "~/.local/share", ""),
    ("YARN_CACHE_FOLDER", "$XDG_CACHE_HOME/yarn", "cache-folder"),
    ("YARN_GLOBAL_FOLDER", "~/.yarn/berry", "globalFolder"),
    ("pnpm_config_store_dir", "$PNPM_HOME/store", "store-dir"),
];

type Variables = &'static [(&'static str, &'static str)];

/// A package manager or build tool. Its programs, settings and variables are in every sandbox that
/// lists its toolchain. Its caches are lent only to a project that has one of its markers.
pub(crate) struct Ecosystem {
    pub(crate) name: &'static str,
    pub(crate) toolchain: Toolchain,
    /// Names of the files that show that a project uses it.
    pub(crate) markers: &'static [&'static str],
    pub(crate) programs: &'static [Program],
    /// Commands that show whether it works.
    pub(crate) checks: &'static [&'static str],
    /// Places that are lent read-only.
    pub(crate) read_only: &'static [&'static str],
    /// Places of installed programs, which are lent read-only and go on the `PATH`.
    pub(crate) bins: &'static [&'static str],
    /// Places that may hold a credential, wherever something that is lent shows them.
    pub(crate) secrets: &'static [&'static str],
    pub(crate) settings: &'static [Settings],
    pub(crate) caches: &'static [Cache],
    /// What it makes in a project, and git ignores.
    pub(crate) outputs: &'static [Output],
    /// The command that installs a project's dependencies, if they go into one of `outputs` or an
    /// environment.
    pub(crate) install: Option<&'static str>,
    /// A value may be a place.
    pub(crate) env: Variables,
    /// Whether another tool would complain of `env`, so that only a project with a marker gets it.
    pub(crate) env_only_if_used: bool,
    /// Further variables for a sandbox with no network.
    pub(crate) offline: Variables,
    /// The user's variables that are passed on, without any login in an address.
    pub(crate) pass_on: &'static [&'static str],
}

impl Ecosystem {
    const fn new(name: &'static str, toolchain: Toolchain) -> Self {
        Self {
            name,
            toolchain,
            markers: &[],
            programs: &[],
            checks: &[],
            read_only: &[],
            bins: &[],
            secrets: &[],
            settings: &[],
            caches: &[],
            outputs: &[],
            install: None,
            env: &[],
            env_only_if_used: false,
            offline: &[],
            pass_on: &[],
        }
    }
}

/// A program that is looked for on the user's `PATH`.
pub(crate) struct Program {
    pub(crate) name: &'static str,
    /// What belongs to it in the folder above its `bin`. The first shows that it is installed there.
    pub(crate) parts: &'static [&'static str],
    /// Whether that folder is all its own, as an unpacked archive is.
    pub(crate) owns_prefix: bool,
    /// Files in that folder that may hold a credential.
    pub(crate) secrets: &'static [&'static str],
    /// Its settings in that folder.
    pub(crate) settings: Option<Settings>,
    /// A variable that names that folder, and comes before the `PATH`.
    pub(crate) home: Option<&'static str>,
    /// A script that takes its place in a sandbox with a network, to make it work offline first.
    pub(crate) wrapper: Option<&'static str>,
}

impl Program {
    pub(crate) const fn named(name: &'static str) -> Self {
        Self {
            name,
            parts: &[],
            owns_prefix: false,
            secrets: &[],
            settings: None,
            home: None,
            wrapper: None,
        }
    }

    const fn with(name: &'static str, parts: &'static [&'static str]) -> Self {
        Self { parts, ..Self::named(name) }
    }

    const fn unpacked(name: &'static str, marker: &'static [&'static str]) -> Self {
        Self { owns_prefix: true, ..Self::with(name, marker) }
    }
}

/// Files of a tool's settings. The sandbox gets the `keys` of each, without any login in an address.
pub(crate) struct Settings {
    pub(crate) places: &'static [&'static str],
    pub(crate) format: Format,
    /// In a nested format, the path to a value with dots between its names.
    pub(crate) keys: &'static [&'static str],
}

#[derive(Clone, Copy)]
pub(crate) enum Format {
    /// Lines of `key = value` or `key value`, perhaps in sections.
    Lines,
    Toml,
    Yaml,
    Xml,
}

/// A folder of downloads or compiled code that all of a user's projects share.
pub(crate) struct Cache {
    pub(crate) place: &'static str,
    /// What is left out of it, with whatever else in it that links there lead to.
    pub(crate) hidden: &'static [&'static str],
    /// Its files that may have an address with a login.
    pub(crate) addresses: &'static [&'static str],
    /// Its many files that have the registry's address, and cannot be rewritten. They are looked
    /// through only if the user's settings have a login in an address.
    pub(crate) index: &'static [&'static str],
    /// Whether it is looked through as a project's packages are.
    pub(crate) holds_packages: bool,
    /// Whether its tool can use it where nothing can be written to it.
    pub(crate) works_read_only: bool,
}

impl Cache {
    const fn at(place: &'static str) -> Self {
        Self {
            place,
            hidden: &[],
            addresses: &[],
            index: &[],
            holds_packages: false,
            works_read_only: false,
        }
    }

    const fn readable(place: &'static str) -> Self {
        Self { works_read_only: true, ..Self::at(place) }
    }
}

/// An ignored file or folder of a project.
pub(crate) struct Output {
    /// The end of its path.
    pub(crate) name: &'static str,
    /// Something that it must hold, unless this is empty.
    pub(crate) holds: &'static str,
    pub(crate) kind: Content,
}

/// What a lent folder holds, which decides how it is lent.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Content {
    /// Downloads or compiled code that projects share.
    Cache,
    /// Installed packages, which follow what the user installs.
    Packages,
    /// Small generated files. They are copied, and again when the user's change.
    Generated,
    /// A build that goes by file times. It is copied once: one that the user made later would be
    /// newer than the agent's edits, and pass for having them.
    Build,
    /// A build that keeps those times in the folders that this pattern names. Only they are copied.
    StampedBuild(&'static str),
}

impl Output {
    const fn new(name: &'static str, holds: &'static str, kind: Content) -> Self {
        Self { name, holds, kind }
    }
}

/// Ignored names that are made again when they are needed, and so are not worth a word.
pub(crate) const REMADE: &[&str] = &[
    "*.a",
    "*.class",
    "*.d",
    "*.log",
    "*.o",
    "*.pyc",
    "*.swp",
    "*.tsbuildinfo",
    ".*_cache",
    ".DS_Store",
    ".cache",
    ".coverage",
    ".eslintcache",
    ".gradle",
    ".idea",
    ".vscode",
    "__pycache__",
    "coverage",
];
