//! What the built-in sandbox shows of this machine, where no rule on paths binds.

use std::path::{Path, PathBuf};

use super::host_pattern::{HostPattern, real};

/// Every sandbox has these.
const SYSTEM: &str = "/usr /bin /sbin /lib /lib32 /lib64 /nix/store /etc/alternatives \
    /etc/ca-certificates/extracted /etc/crypto-policies /etc/pki/ca-trust/extracted \
    /etc/pki/tls/certs /etc/ssl/certs /etc/os-release";
/// Each toolchain, with its usual places from the home on, and the variables that move them.
const TOOLCHAINS: [(&str, &str, &str); 6] = [
    (
        "rust",
        ".cargo/bin .cargo/config .cargo/config.toml .cargo/git .cargo/registry .rustup",
        "CARGO_HOME RUSTUP_HOME",
    ),
    (
        "node",
        ".npm .npmrc .nvm .volta .yarn .yarnrc .yarnrc.yml .cache/node .cache/pnpm .cache/yarn \
         .config/pnpm .local/share/pnpm .local/share/yarn /etc/npmrc",
        "COREPACK_HOME NPM_CONFIG_CACHE NPM_CONFIG_USERCONFIG NVM_DIR PNPM_HOME VOLTA_HOME \
         YARN_CACHE_FOLDER YARN_GLOBAL_FOLDER",
    ),
    (
        "python",
        ".pip .pyenv .conda .condarc .mambarc anaconda3 miniconda3 miniforge3 micromamba .cache/pip \
         .cache/pypoetry .cache/uv .config/pip .config/pypoetry/config.toml .config/uv .local/lib \
         .local/share/uv /etc/pip.conf /etc/uv",
        "CONDARC CONDA_PREFIX PIP_CACHE_DIR PIP_CONFIG_FILE POETRY_CACHE_DIR \
         POETRY_VIRTUALENVS_PATH PYENV_ROOT UV_CACHE_DIR UV_PYTHON_INSTALL_DIR VIRTUAL_ENV",
    ),
    ("go", "go/pkg/mod .cache/go-build .config/go", "GOCACHE GOENV GOMODCACHE GOPATH GOROOT"),
    ("java", ".gradle .m2 .sdkman /etc/maven", "GRADLE_USER_HOME JAVA_HOME MAVEN_REPOSITORY"),
    ("c", ".cache/ccache", "CCACHE_DIR"),
];
/// Any toolchain may come from these, as from a folder on the `PATH`.
const SHARED: (&str, &str) = (".asdf .local/share/mise", "ASDF_DATA_DIR MISE_DATA_DIR");
const BASE_FOLDERS: [(&str, &str); 3] = [
    (".cache/", "XDG_CACHE_HOME"),
    (".config/", "XDG_CONFIG_HOME"),
    (".local/share/", "XDG_DATA_HOME"),
];

pub(super) fn is_always_shown(pattern: &HostPattern<'_>) -> bool {
    SYSTEM.split_whitespace().any(|place| pattern.reaches(Path::new(place)))
}

/// The toolchains that would show something that `pattern` matches.
pub(super) fn toolchains(pattern: &HostPattern<'_>, home: &Path) -> Vec<&'static str> {
    let reaches = |places: Vec<PathBuf>| {
        places.iter().any(|place| place.is_absolute() && pattern.reaches(&real(place)))
    };
    let path = std::env::var_os("PATH").unwrap_or_default();
    let programs = std::env::split_paths(&path).flat_map(|bin| [bin.with_file_name("lib"), bin]);
    let is_shared = reaches(programs.collect()) || reaches(places(home, SHARED.0, SHARED.1));
    let lent = TOOLCHAINS.iter().filter(|it| is_shared || reaches(places(home, it.1, it.2)));
    lent.map(|it| it.0).collect()
}

fn places(home: &Path, usual: &str, variables: &str) -> Vec<PathBuf> {
    let variable = |name: &str| std::env::var_os(name).map(PathBuf::from);
    let mut places: Vec<_> = variables.split_whitespace().filter_map(variable).collect();
    for place in usual.split_whitespace() {
        let moved = BASE_FOLDERS
            .iter()
            .find_map(|(base, name)| Some(variable(name)?.join(place.strip_prefix(base)?)));
        places.push(moved.unwrap_or_else(|| home.join(place)));
    }
    places
}
