//! Python and its package managers. `lending/environments.rs` finds a project's environment.

use super::{Cache, Content, Ecosystem, Format, Output, Program, Settings, Toolchain};

pub(super) const PIP: Ecosystem = Ecosystem {
    markers: &["pyproject.toml", "requirements*.txt", "setup.py", "setup.cfg", "Pipfile"],
    programs: &[
        Program::python("python3"),
        Program::python("python"),
        Program::named("pip"),
        Program::named("pytest"),
        Program::named("ruff"),
    ],
    checks: &["python3 --version"],
    settings: &[Settings {
        places: &["/etc/pip.conf", "/usr/pip.conf", "~/.pip/pip.conf", "$PIP_CONFIG_FILE"],
        format: Format::Lines,
        keys: &["*index?url", "find?links", "no?index", "trusted?host"],
    }],
    caches: &[
        Cache { hidden: &["wheels"], ..Cache::at("$PIP_CACHE_DIR") },
        Cache { holds_packages: true, ..Cache::readable("~/.local/lib/python3*/site-packages") },
    ],
    // An editable install leaves these among the sources.
    outputs: &[
        Output::new("*.egg-info", "", Content::Generated),
        Output::new("*.cpython-*.so", "", Content::Build),
        Output::new("*.abi3.so", "", Content::Build),
        Output::new("_version.py", "", Content::Generated),
    ],
    install: Some("python3 -m venv .venv && .venv/bin/pip install …"),
    env: &[("PIP_DISABLE_PIP_VERSION_CHECK", "1")],
    offline: &[("PIP_RETRIES", "0")],
    pass_on: &["PIP_*INDEX_URL", "PIP_FIND_LINKS", "PIP_NO_INDEX", "PIP_TRUSTED_HOST"],
    ..Ecosystem::new("Python", Toolchain::Python)
};

pub(super) const UV: Ecosystem = Ecosystem {
    markers: &["uv.lock", "uv.toml"],
    programs: &[
        Program { wrapper: Some(include_str!("uv.sh")), ..Program::named("uv") },
        Program::named("uvx"),
    ],
    checks: &["uv --version"],
    read_only: &["$UV_PYTHON_INSTALL_DIR"],
    settings: &[Settings {
        places: &["/etc/uv/uv.toml", "$XDG_CONFIG_HOME/uv/uv.toml"],
        format: Format::Toml,
        keys: &[
            "*index-url",
            "cache-dir",
            "exclude-newer",
            "find-links",
            "index",
            "index-strategy",
            "no-index",
            "pip.*index-url",
            "python-preference",
        ],
    }],
    caches: &[Cache {
        hidden: &[
            "environments-v*",
            "git-v*/db/*/.git/FETCH_HEAD",
            "git-v*/checkouts/*/*/.git/FETCH_HEAD",
            "sdists-v*/editable",
            "sdists-v*/path",
            "wheels-v*/path",
        ],
        addresses: &["git-v*/db/*/.git/config", "git-v*/checkouts/*/*/.git/config"],
        ..Cache::at("$UV_CACHE_DIR")
    }],
    install: Some("uv sync"),
    env: &[("UV_LINK_MODE", "copy")],
    offline: &[("UV_OFFLINE", "1")],
    pass_on: &[
        "UV_*INDEX",
        "UV_*INDEX_URL",
        "UV_EXCLUDE_NEWER",
        "UV_FIND_LINKS",
        "UV_INDEX_STRATEGY",
        "UV_PYTHON",
        "UV_PYTHON_PREFERENCE",
    ],
    ..Ecosystem::new("uv", Toolchain::Python)
};

pub(super) const POETRY: Ecosystem = Ecosystem {
    markers: &["poetry.lock"],
    programs: &[Program::named("poetry")],
    checks: &["poetry --version"],
    settings: &[Settings {
        places: &["$XDG_CONFIG_HOME/pypoetry/config.toml"],
        format: Format::Toml,
        keys: &["cache-dir", "installer", "repositories.*.url", "virtualenvs"],
    }],
    caches: &[Cache::at("$POETRY_CACHE_DIR/artifacts"), Cache::at("$POETRY_CACHE_DIR/cache")],
    install: Some("poetry install"),
    env: &[("POETRY_KEYRING_ENABLED", "false")],
    pass_on: &["POETRY_REPOSITORIES_*_URL", "POETRY_VIRTUALENVS_IN_PROJECT"],
    ..Ecosystem::new("Poetry", Toolchain::Python)
};

pub(super) const CONDA: Ecosystem = Ecosystem {
    markers: &["environment.yml", "environment.yaml"],
    programs: &[Program::named("conda"), Program::named("mamba"), Program::named("micromamba")],
    settings: &[Settings {
        places: &["$CONDARC", "~/.mambarc"],
        format: Format::Yaml,
        keys: &["*channels", "channel_alias", "channel_priority", "envs_dirs"],
    }],
    install: Some("conda env create"),
    offline: &[("CONDA_OFFLINE", "true"), ("MAMBA_OFFLINE", "true")],
    pass_on: &["MAMBA_ROOT_PREFIX"],
    ..Ecosystem::new("conda", Toolchain::Python)
};

impl Program {
    pub(crate) const fn python(name: &'static str) -> Self {
        Self::with(name, &["lib/python3*", "lib/libpython3*", "include/python3*"])
    }
}
