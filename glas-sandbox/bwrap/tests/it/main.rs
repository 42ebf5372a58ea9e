//! The bubblewrap provider, against the real bubblewrap and real toolchains.

#![cfg(test)]

mod credentials;
mod filter;
mod isolation;
mod lasting;
mod limits;
mod managers;
mod shell;
mod temporary;
mod terms;
mod toolchains;
mod unavailable;

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use glas_core::workspace::Workspace;
use glas_sandbox_bwrap::Bwrap;
use glas_testkit::sandbox::SandboxFixture;
use serde_json::{Value, json};

glas_testkit::sandbox_tests!(bwrap(json!({})));

fn bwrap(config: Value) -> Bwrap {
    Bwrap::new(serde_json::from_value(config).unwrap()).unwrap()
}

/// A provider for a user whose home is the fixture's `home`, and whose `PATH` starts with `bin`.
fn bwrap_at(fixture: &SandboxFixture, bin: &str, config: Value) -> Bwrap {
    let path = format!("{}:{}", fixture.path(bin).display(), std::env::var("PATH").unwrap());
    let variables = [("HOME".into(), fixture.path("home").into()), ("PATH".into(), path.into())];
    Bwrap::with_variables(serde_json::from_value(config).unwrap(), variables).unwrap()
}

/// A fixture with a source that left these paths behind.
fn fixture_with_source(left_behind: &[&str]) -> SandboxFixture {
    let mut fixture = SandboxFixture::default();
    fixture.put("source/.env", "secret");
    fixture.request.source = Some(fixture.path("source"));
    fixture.request.session_cache = Some(fixture.path("session"));
    fixture.request.left_behind = left_behind.iter().map(PathBuf::from).collect();
    fixture
}

/// The session's next sandbox, with a scratch folder of its own.
async fn next_run(fixture: &mut SandboxFixture, provider: &Bwrap) -> Arc<dyn Workspace> {
    fixture.request.session_cache.iter().for_each(|it| std::fs::create_dir_all(it).unwrap());
    fixture.request.scratch = tempfile::tempdir_in(fixture.path("")).unwrap().keep();
    fixture.open(provider).await
}

/// Installs a Node.js or a Python at `prefix`, which prints `says`.
fn put_installation(fixture: &SandboxFixture, prefix: &str, program: &str, says: &str) {
    put_script(fixture, &format!("{prefix}/bin/{program}"), &format!("echo {says}"));
    let library = if program == "node" { "node_modules/npm/index.js" } else { "python3.12/os.py" };
    fixture.put(&format!("{prefix}/lib/{library}"), "");
}

/// Puts a bubblewrap into `bin` that refuses these options, given as a shell's pattern.
fn put_bubblewrap_without(fixture: &SandboxFixture, options: &str) {
    let real = outside(&fixture.path(""), "command -v bwrap");
    let refuse = format!("case $a in {options}) echo \"Unknown option $a\" >&2; exit 1;; esac");
    put_script(fixture, "bin/bwrap", &format!("for a; do {refuse}; done; exec {real} \"$@\""));
}

/// Copied by another process: a file that this one writes is busy while another test forks.
fn put_script(fixture: &SandboxFixture, path: &str, body: &str) {
    let draft = fixture.put(&format!("{path}.draft"), &format!("#!/bin/bash\n{body}\n"));
    std::fs::set_permissions(&draft, std::fs::Permissions::from_mode(0o755)).unwrap();
    outside(&fixture.path(""), &format!("cp -p {path}.draft {path}"));
}

/// Runs a line on the host, where it must succeed.
fn outside(folder: &Path, line: &str) -> String {
    let mut bash = std::process::Command::new("bash");
    let output = bash
        .args(["-ec", line])
        .env_remove("CARGO_TARGET_DIR")
        .current_dir(folder)
        .output()
        .unwrap();
    assert!(output.status.success(), "{line}: {output:?}");
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}
