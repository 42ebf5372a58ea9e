//! A remote machine whose `tar` and `awk` say what the test has prepared.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use glas_core::Code;
use glas_testkit::sandbox::{SandboxFixture, output};
use tar::{EntryType, Header};

use crate::support::Remote;

/// Prints the prepared answer in place of the real program's, if there is one.
const STAND_IN: &str = r#"#!/bin/sh
answer=/tmp/${0##*/}.answer
[ -e "$answer" ] || exec "/usr/bin/${0##*/}" "$@"
cat >/dev/null; cat "$answer""#;

fn archive(entries: &[(EntryType, &str, &str)]) -> Vec<u8> {
    let mut builder = tar::Builder::new(Vec::new());
    for (kind, name, text) in entries {
        let mut header = Header::new_gnu();
        header.as_old_mut().name.iter_mut().zip(name.bytes()).for_each(|(to, byte)| *to = byte);
        let (content, target) = if kind.is_file() { (*text, "") } else { ("", *text) };
        header.set_link_name_literal(target).unwrap();
        header.set_entry_type(*kind);
        header.set_mode(0o6755);
        header.set_size(content.len() as u64);
        header.set_cksum();
        builder.append(&header, content.as_bytes()).unwrap();
    }
    builder.into_inner().unwrap()
}

#[tokio::test]
async fn nothing_that_comes_back_leaves_the_sessions_files() {
    let (remote, fixture) = (Remote::with(|_| {}), SandboxFixture::default());
    let sshd = remote.sshd();
    for name in ["/tmp/tar", "/tmp/awk"] {
        fs::write(sshd.local(name), STAND_IN).unwrap();
        fs::set_permissions(sshd.local(name), fs::Permissions::from_mode(0o755)).unwrap();
    }
    sshd.configure("SetEnv PATH=/tmp:/usr/bin:/bin");
    let (kept, key) =
        (fixture.put("files/kept", "checkpointed"), fixture.put("outside/key", "mine"));
    let [outside, key_path] =
        [fixture.path("outside"), key.clone()].map(|path| path.display().to_string());
    let workspace = &*fixture.open(&remote).await;
    let answer = |name: &str, bytes: &[u8]| {
        fs::write(sshd.local(format!("/tmp/{name}.answer")), bytes).unwrap();
    };

    // An archive that breaks off changes nothing, not even what was to be removed.
    output(
        workspace,
        "rm kept; mkdir door; touch door/key hard device plain; mv door door2; touch door",
    )
    .await;
    let long = "x".repeat(2000);
    let whole =
        archive(&[(EntryType::Regular, "./hard", "first"), (EntryType::Regular, "./plain", &long)]);
    answer("tar", &whole[..2048]);
    workspace.pull().await.unwrap_err();
    assert_eq!(fs::read_to_string(&kept).unwrap(), "checkpointed");
    assert_eq!(fs::read_dir(&fixture.request.files).unwrap().count(), 1);

    answer("awk", b"+f 644 1 1 1.0 door/key\n");
    output(workspace, "touch changed").await;
    let entries = [
        (EntryType::Regular, "./../outside/key", "theirs"),
        (EntryType::Regular, &key_path, "theirs"),
        (EntryType::Regular, "./unasked", "theirs"),
        (EntryType::Link, "./hard", &key_path),
        (EntryType::Fifo, "./device", ""),
        (EntryType::Symlink, "./door", &outside),
        (EntryType::Regular, "./door/key", "theirs"),
        (EntryType::Regular, "./plain", "theirs"),
    ];
    answer("tar", &archive(&entries));
    let error = workspace.pull().await.unwrap_err();
    assert_eq!(error.message, "cannot read `device` on the remote machine");
    let here = |name: &str| fixture.request.files.join(name).symlink_metadata();
    assert_eq!(here("plain").unwrap().permissions().mode() & 0o7777, 0o755);
    assert!(here("door").unwrap().is_dir());
    assert!(["unasked", "hard", "device"].iter().all(|name| here(name).is_err()));

    for (round, name) in ["../outside/key", "door/../../outside/key", &key_path].iter().enumerate()
    {
        answer("awk", format!("+f 644 1 1 1.0 {name}\n").as_bytes());
        output(workspace, &format!("touch {round}")).await;
        assert_eq!(workspace.pull().await.unwrap_err().code, Code::SANDBOX_LOST);
    }
    assert_eq!(fs::read_to_string(key).unwrap(), "mine");
    assert_eq!(fs::read_dir(outside).unwrap().count(), 1);
}
