//! Node.js and its package managers.

use super::{Cache, Content, Ecosystem, Format, Output, Program, Settings, Toolchain};

/// pnpm and Yarn 1 read npm's files too.
const NPM_KEYS: &[&str] = &[
    "*:registry",
    "auto-install-peers",
    "before",
    "cache",
    "ignore-scripts",
    "legacy-peer-deps",
    "min*-release-age",
    "node-linker",
    "omit-lockfile-registry-resolved",
    "package-lock",
    "registry",
    "save-exact",
    "save-prefix",
    "store-dir",
];

pub(super) const NPM: Ecosystem = Ecosystem {
    markers: &["package.json"],
    programs: &[
        Program {
            secrets: &[
                "lib/node_modules/*/*npmrc",
                "lib/node_modules/*/.env",
                "lib/node_modules/@*/*/.npmrc",
                "lib/node_modules/@*/*/.env",
            ],
            ..Program::with("node", &["lib/node_modules", "include/node", "lib/libnode*"])
        },
        Program::named("npm"),
        Program::named("npx"),
        Program::named("corepack"),
    ],
    checks: &["node --version"],
    settings: &[Settings {
        places: &["/etc/npmrc", "/usr/etc/npmrc", "/usr/local/etc/npmrc", "$NPM_CONFIG_USERCONFIG"],
        format: Format::Lines,
        keys: NPM_KEYS,
    }],
    caches: &[
        Cache { index: &["index-v*/*/*/*"], ..Cache::at("$NPM_CONFIG_CACHE/_cacache") },
        Cache::readable("$COREPACK_HOME"),
    ],
    outputs: &[Output::new("node_modules", "", Content::Packages)],
    install: Some("npm install"),
    env: &[
        ("COREPACK_DEFAULT_TO_LATEST", "0"),
        ("NPM_CONFIG_AUDIT", "false"),
        ("NPM_CONFIG_FUND", "false"),
        ("NPM_CONFIG_PREFER_OFFLINE", "true"),
        ("NPM_CONFIG_PREFIX", "~/.local"),
        ("NPM_CONFIG_UPDATE_NOTIFIER", "false"),
    ],
    offline: &[("NPM_CONFIG_OFFLINE", "true")],
    pass_on: &["COREPACK_NPM_REGISTRY", "NPM_CONFIG_REGISTRY", "npm_config_registry"],
    ..Ecosystem::new("npm", Toolchain::Node)
};

pub(super) const PNPM: Ecosystem = Ecosystem {
    markers: &["pnpm-lock.yaml", "pnpm-workspace.yaml"],
    programs: &[Program::named("pnpm"), Program::named("pnpx")],
    checks: &["pnpm --version"],
    read_only: &["$PNPM_HOME/global"],
    settings: &[
        Settings { places: &["$NPM_CONFIG_USERCONFIG"], format: Format::Lines, keys: NPM_KEYS },
        Settings { places: &["$XDG_CONFIG_HOME/pnpm/rc"], format: Format::Lines, keys: NPM_KEYS },
    ],
    caches: &[
        Cache { hidden: &["*/projects"], ..Cache::at("$pnpm_config_store_dir") },
        Cache { hidden: &["dlx"], ..Cache::at("$XDG_CACHE_HOME/pnpm") },
        Cache::readable("$PNPM_HOME/.tools"),
    ],
    install: Some("pnpm install"),
    // Left to itself, pnpm would make a new store in the workspace, which is another file system.
    env: &[
        ("npm_config_store_dir", "$pnpm_config_store_dir"),
        ("npm_config_frozen_lockfile", "false"),
        ("pnpm_config_store_dir", "$pnpm_config_store_dir"),
        ("pnpm_config_frozen_lockfile", "false"),
        ("pnpm_config_prefer_offline", "true"),
        ("pnpm_config_update_notifier", "false"),
    ],
    env_only_if_used: true,
    offline: &[("pnpm_config_offline", "true")],
    ..Ecosystem::new("pnpm", Toolchain::Node)
};

pub(super) const YARN: Ecosystem = Ecosystem {
    markers: &["yarn.lock"],
    programs: &[Program::unpacked("yarn", &["lib/cli.js"])],
    checks: &["yarn --version"],
    settings: &[
        Settings {
            places: &["~/.yarnrc"],
            format: Format::Lines,
            keys: &["*:registry", "cache-folder", "ignore-scripts", "registry"],
        },
        Settings {
            places: &["~/.yarnrc.yml"],
            format: Format::Yaml,
            keys: &[
                "enableGlobalCache",
                "enableScripts",
                "globalFolder",
                "nodeLinker",
                "npmRegistryServer",
                "npmScopes.*.npmRegistryServer",
                "unsafeHttpWhitelist",
            ],
        },
    ],
    caches: &[
        Cache {
            index: &[
                "v*/*/node_modules/*/.yarn-metadata.json",
                "v*/*/node_modules/@*/*/.yarn-metadata.json",
            ],
            ..Cache::at("$YARN_CACHE_FOLDER")
        },
        Cache::readable("$YARN_GLOBAL_FOLDER/cache"),
        Cache::readable("$XDG_DATA_HOME/yarn/berry/cache"),
    ],
    outputs: &[
        Output::new(".pnp.*", "", Content::Generated),
        Output::new(".yarn", "", Content::Packages),
        Output::new(".yarn/install-state.gz", "", Content::Generated),
        Output::new(".yarn/cache", "", Content::Packages),
        Output::new(".yarn/releases", "", Content::Packages),
        Output::new(".yarn/unplugged", "", Content::Packages),
    ],
    install: Some("yarn install"),
    env: &[("YARN_ENABLE_IMMUTABLE_INSTALLS", "false"), ("YARN_ENABLE_TELEMETRY", "0")],
    offline: &[("YARN_ENABLE_NETWORK", "0")],
    pass_on: &["YARN_NPM_REGISTRY_SERVER", "YARN_REGISTRY"],
    ..Ecosystem::new("Yarn", Toolchain::Node)
};
