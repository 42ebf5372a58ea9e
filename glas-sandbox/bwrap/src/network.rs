//! What a sandbox that is online needs besides the proxy, and what its model is told of the network.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use glas_core::Result;
use glas_core::sandbox::SandboxRequest;

use crate::certificates::{self, Trust};
use crate::mounts::{MountSource, Mounts};
use crate::user::HostUser;
use crate::{Config, java_trust};

/// In the scratch folder.
const FOLDER: &str = "network";
const NET_PROPERTIES: &str = "net.properties";
/// Where programs see the certificates.
const BUNDLE: &str = "/etc/glas-ca-bundle.pem";

pub(crate) fn note(config: &Config, request: &SandboxRequest) -> String {
    const HOW: &str = "through the HTTP proxy that the environment names; \
        there is no DNS, and git needs HTTP or HTTPS addresses, not SSH";
    const ASKED: &str = "waits until a person allows it, so use what is installed where you can, \
        and give a command that downloads a long time limit. Do not work around a refusal.";
    let hosts = config.endpoints().chain(request.granted_hosts.iter().cloned());
    let hosts = hosts.map(|host| host.to_string()).collect::<Vec<_>>().join(", ");
    match (request.online, request.asks_about_hosts) {
        (false, _) => "There is no network, so nothing can be downloaded or installed.".to_owned(),
        (true, false) => format!("The network reaches only {hosts}, {HOW}."),
        (true, true) if hosts.is_empty() => {
            format!("The network is reached {HOW}. The first connection to a host {ASKED}")
        }
        (true, true) => format!(
            "The network reaches {hosts}, {HOW}. The first connection to any other host {ASKED}"
        ),
    }
}

/// Has programs trust what the host trusts, and Java use the proxy. It comes last, since it finds
/// the JDK by the finished `env`, whose variables it leaves as they are.
pub(crate) fn prepare(
    user: &HostUser,
    request: &SandboxRequest,
    root: &Path,
    mounts: &mut Mounts,
    env: &mut BTreeMap<String, String>,
) -> Result<()> {
    if !request.online {
        return Ok(());
    }
    let folder = request.scratch.join(FOLDER);
    fs_err::create_dir_all(&folder)?;
    let mut show = |at: &Path, name: &str, content: &[u8]| {
        mounts.put(at, MountSource::ReadOnly(folder.join(name)));
        fs_err::write(folder.join(name), content)
    };
    let trust = Trust::of(user);
    if let Some(trust) = &trust {
        // A setting such as npm's `cafile` may name the system's file, and outranks the variables.
        let pem = trust.pem();
        for at in certificates::system_bundle().into_iter().chain([BUNDLE.into()]) {
            show(&at, "bundle.pem", pem.as_bytes())?;
        }
        for name in certificates::VARIABLES {
            env.entry(name.to_owned()).or_insert_with(|| BUNDLE.to_owned());
        }
    }
    // A mount point in the workspace would end up in the patch.
    let source = request.source.as_deref().unwrap_or(root);
    let of_jdk = |jdk: &Path, file: &str| {
        let real = jdk.join(file).canonicalize().ok()?;
        let content = std::fs::read(&real).ok()?;
        (!real.starts_with(root) && !real.starts_with(source)).then_some((real, content))
    };
    for (number, jdk) in jdks(env).iter().enumerate() {
        // The second pair of places is Java 8's.
        let places = |file: &str, old: &str| of_jdk(jdk, file).or_else(|| of_jdk(jdk, old));
        if let Some((at, content)) = places("conf/net.properties", "jre/lib/net.properties") {
            show(&at, NET_PROPERTIES, &content)?;
        }
        if let Some(trust) = &trust
            && let Some((at, content)) = places("lib/security/cacerts", "jre/lib/security/cacerts")
            && let Some(store) = java_trust::extended(&content, trust.certificates())
        {
            show(&at, &format!("cacerts-{number}"), &store)?;
        }
    }
    mounts.make_mount_points()
}

/// The file that the JDKs read as their `net.properties`, if any was found.
pub(crate) fn net_properties(request: &SandboxRequest) -> Option<PathBuf> {
    let file = request.scratch.join(FOLDER).join(NET_PROPERTIES);
    (request.online && file.exists()).then_some(file)
}

/// The homes of the JDK that Maven and Gradle use, and of the one that `java` starts.
fn jdks(env: &BTreeMap<String, String>) -> Vec<PathBuf> {
    let mut folders = env.get("PATH").into_iter().flat_map(std::env::split_paths);
    let java = folders.find_map(|folder| {
        folder.join("java").canonicalize().ok().filter(|_| folder.is_absolute())
    });
    let started = java.as_deref().and_then(|java| java.parent()?.parent());
    // Java 8 starts from the `jre` in its JDK.
    let started =
        started.and_then(|home| if home.ends_with("jre") { home.parent() } else { Some(home) });
    let named = env.get("JAVA_HOME").and_then(|home| Path::new(home).canonicalize().ok());
    let mut homes: Vec<_> = named.into_iter().chain(started.map(Path::to_owned)).collect();
    homes.dedup();
    homes
}
