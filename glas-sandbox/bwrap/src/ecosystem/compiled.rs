//! Rust, Go and C.

use super::{Cache, Content, Ecosystem, Format, Output, Program, Settings, Toolchain};

pub(super) const CARGO: Ecosystem = Ecosystem {
    markers: &["Cargo.toml"],
    programs: &[
        Program::with("cargo", &["lib/rustlib", "lib/librustc*", "lib/libLLVM*"]),
        Program::with("rustc", &["lib/rustlib"]),
        Program::named("rustdoc"),
        Program::named("rustfmt"),
        Program::named("cargo-fmt"),
        Program::named("cargo-clippy"),
        Program::named("clippy-driver"),
    ],
    checks: &["cargo --version"],
    read_only: &["$RUSTUP_HOME"],
    bins: &["$CARGO_HOME/bin"],
    settings: &[Settings {
        places: &["$CARGO_HOME/config", "$CARGO_HOME/config.toml"],
        format: Format::Toml,
        keys: &[
            "alias",
            "build.incremental",
            "build.jobs",
            "build.rustdocflags",
            "build.rustflags",
            "build.target",
            "profile",
            "registries.*.index",
            "registry.default",
            "resolver",
            "source",
            "target",
        ],
    }],
    caches: &[
        Cache { addresses: &["index/*/config.json"], ..Cache::readable("$CARGO_HOME/registry") },
        Cache {
            hidden: &["db/*/FETCH_HEAD", "db/*/logs", "checkouts/*/*/.git/FETCH_HEAD"],
            addresses: &["db/*/config", "checkouts/*/*/.git/config"],
            ..Cache::readable("$CARGO_HOME/git")
        },
    ],
    outputs: &[Output::new("target", "*/.fingerprint", Content::StampedBuild("*/.fingerprint"))],
    env: &[("CARGO_INSTALL_ROOT", "~/.local")],
    offline: &[("CARGO_NET_OFFLINE", "true")],
    // A build is reused only under the same flags.
    pass_on: &[
        "CARGO_BUILD_RUSTFLAGS",
        "CARGO_BUILD_TARGET",
        "CARGO_ENCODED_RUSTFLAGS",
        "CARGO_INCREMENTAL",
        "CARGO_PROFILE_*",
        "CARGO_REGISTRIES_*_INDEX",
        "RUSTDOCFLAGS",
        "RUSTFLAGS",
        "RUSTUP_TOOLCHAIN",
    ],
    ..Ecosystem::new("Cargo", Toolchain::Rust)
};

const GO_SETTINGS: &[&str] = &[
    "CGO_ENABLED",
    "GOEXPERIMENT",
    "GOFLAGS",
    "GOINSECURE",
    "GONOPROXY",
    "GONOSUMDB",
    "GOPRIVATE",
    "GOPROXY",
    "GOSUMDB",
    "GOTOOLCHAIN",
];

pub(super) const GO: Ecosystem = Ecosystem {
    markers: &["go.mod", "go.work"],
    programs: &[Program { home: Some("GOROOT"), ..Program::unpacked("go", &["pkg/tool"]) }],
    checks: &["go version"],
    bins: &["$GOPATH/bin"],
    settings: &[Settings { places: &["$GOENV"], format: Format::Lines, keys: GO_SETTINGS }],
    caches: &[
        Cache { hidden: &["cache/vcs"], ..Cache::readable("$GOMODCACHE") },
        Cache::at("$GOCACHE"),
    ],
    outputs: &[Output::new("vendor", "modules.txt", Content::Packages)],
    env: &[("GOBIN", "~/.local/bin"), ("GOMODCACHE", "$GOMODCACHE")],
    offline: &[("GOPROXY", "off")],
    pass_on: GO_SETTINGS,
    ..Ecosystem::new("Go", Toolchain::Go)
};

const GCC: &[&str] = &["lib/gcc", "libexec/gcc"];
const CLANG: &[&str] = &["lib/clang", "lib/libclang*", "lib/libLLVM*"];

pub(super) const MAKE: Ecosystem = Ecosystem {
    markers: &["*.c", "*.cc", "*.cpp"],
    programs: &[
        Program::named("make"),
        Program::with("cc", GCC),
        Program::with("gcc", GCC),
        Program::with("g++", GCC),
        Program::with("clang", CLANG),
        Program::with("clang++", CLANG),
        Program::named("ccache"),
    ],
    checks: &["cc --version", "make --version"],
    caches: &[Cache::at("$CCACHE_DIR")],
    pass_on: &["CFLAGS", "CPPFLAGS", "CXXFLAGS", "LDFLAGS"],
    ..Ecosystem::new("C", Toolchain::C)
};

pub(super) const CMAKE: Ecosystem = Ecosystem {
    markers: &["CMakeLists.txt"],
    programs: &[
        Program::with("cmake", &["share/cmake*"]),
        Program::with("ctest", &["share/cmake*"]),
        Program::named("ninja"),
    ],
    checks: &["cmake --version"],
    outputs: &[
        Output::new("*", "CMakeCache.txt", Content::Build),
        Output::new("build", "*/CMakeCache.txt", Content::Build),
    ],
    pass_on: &["CMAKE_BUILD_PARALLEL_LEVEL", "CMAKE_GENERATOR"],
    ..Ecosystem::new("CMake", Toolchain::C)
};
