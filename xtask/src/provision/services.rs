//! Keeps Debian from running the servers that it installs. The tests start their own.

use std::path::Path;
use std::process::Command;

use anyhow::Result;

use crate::{run, succeeds};

/// Debian asks this program, if it exists, before a package may start a service.
const POLICY: &str = "/usr/sbin/policy-rc.d";
const SIGNATURE: &str = "# Written by glas-harness's `cargo xtask`, and safe to delete.";

/// Runs `install`, and leaves those of `services` stopped and disabled that the machine did not have.
pub(super) fn keep_off(
    services: &[&str],
    sudo: Option<&str>,
    install: impl FnOnce() -> Result<()>,
) -> Result<()> {
    // A server may be in use although the part of it that the tests need is missing.
    let exists = |service: &str| {
        [format!("/etc/init.d/{service}"), format!("/lib/systemd/system/{service}.service")]
            .iter()
            .any(|definition| Path::new(definition).exists())
    };
    let services: Vec<_> = services.iter().copied().filter(|service| !exists(service)).collect();
    if services.is_empty() {
        return install();
    }
    let as_root = |words: &[&str]| {
        let mut command = Command::new(sudo.unwrap_or("env"));
        command.args(words);
        command
    };
    // An administrator's own policy stays. If it lets the services start, they are stopped below.
    let is_ours = fs_err::read_to_string(POLICY).is_ok_and(|policy| policy.contains(SIGNATURE));
    let may_write = is_ours || Path::new(POLICY).symlink_metadata().is_err();
    if may_write {
        let draft = tempfile::NamedTempFile::new()?;
        fs_err::write(draft.path(), policy(std::process::id()))?;
        run(as_root(&["install", "--mode=755"]).arg(draft.path()).arg(POLICY))?;
    }
    let installed = install();
    if may_write {
        run(&mut as_root(&["rm", POLICY]))?;
    }
    for service in services {
        let is_off = if Path::new("/run/systemd/system").exists() {
            // Only some systems have a socket that would start the service on demand.
            succeeds(&mut as_root(&[
                "systemctl",
                "disable",
                "--now",
                &format!("{service}.socket"),
            ]));
            succeeds(&mut as_root(&["systemctl", "disable", "--now", service]))
        } else {
            succeeds(&mut as_root(&["update-rc.d", service, "disable"]))
                && (may_write || succeeds(&mut as_root(&["service", service, "stop"])))
        };
        if !is_off && installed.is_ok() {
            eprintln!("warning: cannot turn off the new service {service}; no test needs it");
        }
    }
    installed
}

/// Forbids every start while the process `owner` lives, so one that a kill leaves does no harm.
fn policy(owner: u32) -> String {
    format!("#!/bin/sh\n{SIGNATURE}\ntest -d /proc/{owner} && exit 101\nexit 0\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_policy_forbids_a_start_only_while_its_owner_lives() {
        let answer = |owner| Command::new("sh").arg("-c").arg(policy(owner)).status().unwrap();
        assert_eq!(answer(std::process::id()).code(), Some(101));
        assert_eq!(answer(u32::MAX).code(), Some(0));
    }
}
