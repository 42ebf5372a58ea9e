//! Programs from the system's package manager.

use std::process::Command;

use anyhow::{Context as _, Result, ensure};

use super::{Install, services};
use crate::{is_root, run, succeeds};

pub(super) const FOR_SANDBOX: [Package; 2] = [BUBBLEWRAP, GIT];
pub(super) const FOR_PACKAGES: [Package; 3] = [BUBBLEWRAP, GIT, DPKG];
pub(super) const FOR_CONVERTER: [Package; 3] = [BUBBLEWRAP, GIT, PYTHON];
pub(super) const FOR_AGENTS: [Package; 11] =
    [BUBBLEWRAP, GIT, NODE, NPM, RIPGREP, PYTHON, SSH, SSHD, CURL, OPENSSL, POSTGRES];
pub(super) const FOR_QUICK_CHECKS: [Package; 11] =
    [BUBBLEWRAP, GIT, PYTHON, NODE, NPM, RIPGREP, CURL, JQ, OPENSSL, GIT_CRYPT, GIT_LFS];
pub(super) const FOR_ALL_CHECKS: [Package; 29] = [
    BUBBLEWRAP,
    GIT,
    PYTHON,
    NODE,
    NPM,
    RIPGREP,
    CURL,
    JQ,
    OPENSSL,
    SSH,
    SSHD,
    CHROMIUM,
    NGINX,
    DOVECOT,
    POSTGRES,
    DPKG,
    GIT_CRYPT,
    GIT_LFS,
    CC,
    MAKE,
    CMAKE,
    ZLIB,
    JDK,
    MAVEN,
    MAVEN_COMPILER,
    MAVEN_RESOURCES,
    MAVEN_SUREFIRE,
    JUNIT,
    GDB,
];

const BUBBLEWRAP: Package = Package::new("bubblewrap", &["bwrap", "--version"]);
const CC: Package = Package::new("gcc", &["cc", "--version"]);
const CHROMIUM: Package =
    Package::new("chromium", &["sh", "-c", "command -v chromium || command -v chromium-browser"]);
const CMAKE: Package = Package::new("cmake", &["ctest", "--version"]);
const CURL: Package = Package::new("curl", &["curl", "--version"]);
const DOVECOT: Package = Package::new("dovecot", &["sh", "-c", "ls /usr/lib*/dovecot/imap"]);
const DPKG: Package = Package::new("dpkg-dev", &["dpkg-shlibdeps", "--version"]);
const GDB: Package = Package::new("gdb", &["gdb", "--version"]);
const GIT: Package = Package::new("git", &["git", "--version"]);
const GIT_CRYPT: Package = Package::new("git-crypt", &["git-crypt", "--version"]);
const GIT_LFS: Package = Package::new("git-lfs", &["git-lfs", "version"]);
const JDK: Package = Package::new("default-jdk-headless", &["javac", "-version"]);
const JQ: Package = Package::new("jq", &["jq", "--version"]);
const JUNIT: Package = Package::new("junit4", &["test", "-d", "/usr/share/maven-repo/junit/junit"]);
const MAKE: Package = Package::new("make", &["make", "--version"]);
const MAVEN: Package = Package::new("maven", &["mvn", "--version"]);
const MAVEN_COMPILER: Package = Package::new(
    "libmaven-compiler-plugin-java",
    &["test", "-d", "/usr/share/maven-repo/org/apache/maven/plugins/maven-compiler-plugin"],
);
const MAVEN_RESOURCES: Package = Package::new(
    "libmaven-resources-plugin-java",
    &["test", "-d", "/usr/share/maven-repo/org/apache/maven/plugins/maven-resources-plugin"],
);
const MAVEN_SUREFIRE: Package = Package::new(
    "libsurefire-java",
    &["test", "-d", "/usr/share/maven-repo/org/apache/maven/plugins/maven-surefire-plugin"],
);
const NGINX: Package = Package::new("nginx", &["test", "-x", "/usr/sbin/nginx"]);
const NODE: Package = Package::new("nodejs", &["node", "--version"]);
const NPM: Package = Package::new("npm", &["npm", "--version"]);
const OPENSSL: Package = Package::new("openssl", &["openssl", "version"]);
const POSTGRES: Package = Package::new(
    "postgresql",
    &["sh", "-c", "ls /usr/lib/postgresql/*/bin/initdb || command -v initdb"],
);
const PYTHON: Package = Package::new("python3", &["python3", "-c", "import ensurepip"]);
const RIPGREP: Package = Package::new("ripgrep", &["rg", "--version"]);
pub(super) const SHELLCHECK: Package = Package::new("shellcheck", &["shellcheck", "--version"]);
const SSH: Package = Package::new("openssh-client", &["ssh", "-V"]);
const SSHD: Package = Package::new("openssh-server", &["test", "-x", "/usr/sbin/sshd"]);
const ZLIB: Package = Package::new("zlib1g-dev", &["test", "-f", "/usr/include/zlib.h"]);

/// The services that Debian's packages of these servers would start.
const SERVICES: [(&str, &str); 4] = [
    (DOVECOT.name, "dovecot"),
    (NGINX.name, "nginx"),
    (POSTGRES.name, "postgresql"),
    (SSHD.name, "ssh"),
];

const MANAGERS: [Manager; 3] = [
    Manager {
        program: "apt-get",
        starts_services: true,
        refresh: Some("update"),
        install: &["install", "--yes", "--no-install-recommends"],
        renames: &[(DOVECOT.name, "dovecot-imapd"), (PYTHON.name, "python3-venv")],
    },
    Manager {
        program: "dnf",
        starts_services: false,
        refresh: None,
        install: &["install", "-y"],
        renames: &[(POSTGRES.name, "postgresql-server"), (SSH.name, "openssh-clients")],
    },
    Manager {
        program: "pacman",
        starts_services: false,
        refresh: None,
        install: &["--sync", "--needed", "--noconfirm"],
        renames: &[
            (DPKG.name, "dpkg"),
            (PYTHON.name, "python"),
            (SSH.name, "openssh"),
            (SSHD.name, "openssh"),
        ],
    },
];

pub(super) struct Package {
    name: &'static str,
    /// A command that succeeds once it is installed.
    probe: &'static [&'static str],
}

impl Package {
    const fn new(name: &'static str, probe: &'static [&'static str]) -> Self {
        Self { name, probe }
    }

    fn is_missing(&self) -> bool {
        !succeeds(Command::new("env").args(self.probe))
    }
}

struct Manager {
    program: &'static str,
    /// Whether a server starts as soon as its package is installed.
    starts_services: bool,
    refresh: Option<&'static str>,
    install: &'static [&'static str],
    /// Its own names for packages. Python must be one that can make virtual environments.
    renames: &'static [(&'static str, &'static str)],
}

pub(super) fn plan(packages: &[Package]) -> Result<Option<Install<'_>>> {
    let missing: Vec<_> = packages.iter().filter(|package| package.is_missing()).collect();
    if missing.is_empty() {
        return Ok(None);
    }
    let manager = MANAGERS.iter().find(|manager| which::which(manager.program).is_ok());
    let names: Vec<_> = missing
        .iter()
        .map(|package| {
            let mut renames = manager.iter().flat_map(|manager| manager.renames);
            renames.find(|(ours, _)| *ours == package.name).map_or(package.name, |(_, its)| its)
        })
        .collect();
    let list = names.join(", ");
    let manager = manager.with_context(|| {
        format!("found none of apt-get, dnf and pacman; install these yourself: {list}")
    })?;
    let sudo = (!is_root()?).then_some("sudo");
    ensure!(
        sudo.is_none_or(|sudo| which::which(sudo).is_ok()),
        "there is no sudo; install these as root: {list}"
    );
    let with: Vec<_> = sudo.into_iter().chain([manager.program]).collect();
    Ok(Some(Install::new(format!("{list}, with `{}`", with.join(" ")), move || {
        let command = || {
            let mut command = Command::new(sudo.unwrap_or(manager.program));
            command.args(with.iter().skip(1)).env("DEBIAN_FRONTEND", "noninteractive");
            command
        };
        // One unreachable source fails a refresh, though the others may have what we need.
        if let Some(Err(error)) = manager.refresh.map(|refresh| run(command().arg(refresh))) {
            eprintln!("{error:#}; trying the install all the same");
        }
        let is_new = |name| manager.starts_services && missing.iter().any(|new| new.name == name);
        let new = SERVICES.iter().filter(|(name, _)| is_new(*name)).map(|(_, service)| *service);
        services::keep_off(&new.collect::<Vec<_>>(), sudo, || {
            run(command().args(manager.install).args(names))
        })?;
        for package in missing {
            ensure!(!package.is_missing(), "`{}` still fails", package.probe.join(" "));
        }
        Ok(())
    })))
}
