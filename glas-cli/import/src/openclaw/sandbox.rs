//! OpenClaw's sandbox settings. Bubblewrap takes a container's place.

use glas_core::Result;
use serde_json::{Value, json};

use super::AgentSettings;
use crate::agent::ImportedSandbox;
use crate::node::Setting;

pub(super) fn read(settings: &AgentSettings<'_>) -> Result<ImportedSandbox> {
    let get = |key: &str| settings.get(&format!("sandbox.{key}"));
    let mode = get("mode").choice(&["off", "non-main", "all"])?.unwrap_or("off");
    if mode == "off" {
        return Ok(ImportedSandbox::off());
    }
    let older_scope = get("perSession").flag()?.map(|own| if own { "session" } else { "shared" });
    let scope =
        get("scope").choice(&["session", "agent", "shared"])?.or(older_scope).unwrap_or("agent");
    let workspace_access = get("workspaceAccess").choice(&["none", "ro", "rw"])?.unwrap_or("none");
    // A shared sandbox takes no agent's own settings.
    let backend = |key: &str| {
        let path = format!("sandbox.{key}");
        if scope == "shared" { settings.shared(&path) } else { settings.get(&path) }
    };
    let (provider, config) =
        match get("backend").choice(&["docker", "podman", "ssh", "openshell"])? {
            Some("ssh") => ("ssh", remote(&backend)?),
            kind => {
                if kind == Some("openshell") {
                    get("backend").leave("bubblewrap takes its place");
                }
                ("bwrap", container(&backend)?)
            }
        };
    Ok(ImportedSandbox { mode, scope, workspace_access, provider, config })
}

fn remote<'a>(get: &impl Fn(&str) -> Setting<'a>) -> Result<Value> {
    let target = get("ssh.target").text()?.ok_or_else(|| get("ssh.target").wrong("set"))?;
    get("ssh.strictHostKeyChecking").leave("Glas always checks the host's key");
    Ok(json!({
        "destination": if target.contains(':') { format!("ssh://{}", target.trim_start_matches("ssh://")) } else { target },
        "root": get("ssh.workspaceRoot").text()?.unwrap_or_else(|| "~/glas".into()),
        "options": {
            "IdentityFile": get("ssh.identityFile").path()?,
            "CertificateFile": get("ssh.certificateFile").path()?,
            "UserKnownHostsFile": get("ssh.knownHostsFile").path()?,
        },
    }))
}

fn container<'a>(get: &impl Fn(&str) -> Setting<'a>) -> Result<Value> {
    get("docker.image").leave("bubblewrap shows the host's own programs, read-only");
    get("docker.env").leave("it may hold secrets, and none enters a sandbox");
    if get("docker.network").text()?.is_some_and(|network| network != "none") {
        get("docker.network").leave("a sandbox reaches only the hosts that its `network` lists");
    }
    let (binds, mut read_only) = (get("docker.binds"), Vec::new());
    for bind in binds.list()? {
        binds.leave("each folder is shown read-only, under its path on the host");
        read_only.extend(
            bind.split(':').next().map(|host| binds.resolve(host)).filter(|host| host.is_dir()),
        );
    }
    let memory = get("docker.memory");
    let mebibytes = memory
        .text()?
        .map(|size| mebibytes(&size).ok_or_else(|| memory.wrong("a size such as 512m")));
    Ok(json!({
        "read_only": Some(read_only).filter(|paths| !paths.is_empty()),
        "limits": { "memory_mib": mebibytes.transpose()?, "processes": get("docker.pidsLimit").count()? },
    }))
}

/// A size as Docker writes it.
fn mebibytes(size: &str) -> Option<u64> {
    let size = size.to_ascii_lowercase();
    let digits = size.trim_end_matches(char::is_alphabetic);
    let power = ["", "k", "m", "g"]
        .iter()
        .position(|unit| *unit == size.trim_start_matches(digits).trim_end_matches('b'))?;
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let scaled =
        format!("{whole}{fraction}").parse::<u64>().ok()?.checked_mul(1 << (10 * power))?;
    Some((scaled / 10_u64.checked_pow(fraction.len().try_into().ok()?)?) >> 20)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_are_read_as_docker_reads_them() {
        let sizes = ["1.5G", "512mb", "2097152", "g", "1t"].map(mebibytes);
        assert_eq!(sizes, [Some(1536), Some(512), Some(2), None, None]);
    }
}
