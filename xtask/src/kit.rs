//! Tests the extension kit as an outsider would use it: from a git URL, in a folder of their own.

use std::io::Write as _;
use std::path::Path;
use std::process::Command;

use anyhow::{Context as _, Result, ensure};
use serde_json::Value;

use crate::cargo::{cargo, metadata};
use crate::new::NewCrate;
use crate::{clear, output, project_files, root, run};

const EXTENSIONS: [(&str, &str); 5] = [
    ("channel", "spool"),
    ("memory", "my-notes"),
    ("rein", "my-agent"),
    ("sandbox", "my-box"),
    ("tool", "my-words"),
];

/// Makes a crate of each kind inside a copy of the checkout and outside it, and runs the tests of
/// those outside. Their binary has a channel from outside and a tool from inside.
pub(crate) fn test() -> Result<()> {
    let metadata = metadata()?;
    let target =
        metadata.get("target_directory").and_then(Value::as_str).context("no target folder")?;
    // At a fixed place, so that cargo keeps one clone of it.
    let (copy, folder) = (Path::new(target).join("kit"), tempfile::tempdir()?);
    publish(&copy)?;

    let outside = |kind, name: &str| {
        let mut new_crate = NewCrate::new(kind, name)?;
        (new_crate.checkout, new_crate.path) = (copy.clone(), Some(folder.path().join(name)));
        new_crate.git = Some(format!("file://{}", copy.display()));
        anyhow::Ok(new_crate)
    };
    for (kind, name) in EXTENSIONS {
        outside(kind, name)?.write()?;
    }
    let mut binary = outside("binary", "my-glas")?;
    (binary.with, binary.features) = (vec![folder.path().join("spool")], vec!["tool-inner".into()]);
    let tests = binary.write()?.join("tests/it/main.rs");
    fs_err::OpenOptions::new()
        .append(true)
        .open(tests)?
        .write_all(include_bytes!("kit/with_a_channel.rs"))?;

    // One workspace, so that Glas is built once.
    let members = EXTENSIONS.map(|(_, name)| name).join("\", \"");
    let manifest = format!(
        "[workspace]\nresolver = \"3\"\nmembers = [\"my-glas\", \"{members}\"]\n[profile.dev]\ndebug = false\n"
    );
    fs_err::write(folder.path().join("Cargo.toml"), manifest)?;
    fs_err::copy(copy.join("Cargo.lock"), folder.path().join("Cargo.lock"))?;
    let mut test = cargo("test");
    test.args(["--quiet", "--workspace", "--test", "it", "--no-fail-fast", "--target-dir", target]);
    run(test.current_dir(folder.path()))
}

/// Commits the checkout's files as they are now, with a new crate of each kind, to a fresh repo.
fn publish(copy: &Path) -> Result<()> {
    clear(copy)?;
    for file in project_files("*")? {
        let target = copy.join(file.strip_prefix(root())?);
        target.parent().map(fs_err::create_dir_all).transpose()?;
        match fs_err::read_link(&file) {
            Ok(link) => fs_err::os::unix::fs::symlink(link, target)?,
            Err(_) => fs_err::copy(file, target).map(drop)?,
        }
    }
    let kinds = EXTENSIONS.map(|(kind, _)| kind);
    for kind in kinds.into_iter().chain(["binary"]) {
        let mut new_crate = NewCrate::new(kind, "inner")?;
        new_crate.checkout = copy.into();
        new_crate.write()?;
    }
    let members = output(
        cargo("tree").args(["--workspace", "--all-features", "--depth=0"]).current_dir(copy),
    )?;
    ensure!(
        members.matches("inner v").count() == kinds.len() + 1,
        "a new crate is not in the workspace:\n{members}"
    );
    for arguments in
        [&["init", "--quiet"][..], &["add", "."], &["commit", "--quiet", "--message=Kit"]]
    {
        let mut git = Command::new("git");
        git.current_dir(copy).env("GIT_CONFIG_GLOBAL", "/dev/null");
        // The same files then give the same commit, which is not built again.
        git.envs(
            ["GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"].map(|name| (name, "2000-01-01T00:00:00Z")),
        );
        run(git
            .args(["-c", "user.name=kit", "-c", "user.email=kit@example.invalid"])
            .args(arguments))?;
    }
    Ok(())
}
