//! Reading, writing, listing and resolving.

use std::path::Path;

use glas_core::sandbox::SandboxProvider;
use glas_core::workspace::{Depth, EntryKind, Location, Workspace};

use super::{SandboxFixture, output};

/// What the file methods write, programs read, and the other way round.
pub async fn files_are_shared_with_programs(provider: &dyn SandboxProvider) {
    let fixture = SandboxFixture::default();
    let workspace = &*fixture.open(provider).await;
    workspace.write(Path::new("new/-odd name\n"), b"one").await.unwrap();
    assert_eq!(output(workspace, "cat new/*; echo true >run; chmod 750 run").await, "one");
    assert_eq!(workspace.read(Path::new("run"), 5).await.unwrap().unwrap(), b"true\n");
    assert_eq!(workspace.read(Path::new("no/such"), 5).await.unwrap(), None);
    assert_eq!(
        unreadable(workspace, "run").await,
        "cannot read `run`: it has 5 bytes, and the limit is 4"
    );
    assert_eq!(unreadable(workspace, "").await, "cannot read `.`: it is a folder");

    workspace.write(Path::new("run"), b"false").await.unwrap();
    assert_eq!(output(workspace, "stat -c %a run").await, "750\n");
    let entries = workspace.list(Path::new(""), Depth::Children).await.unwrap();
    let found: Vec<_> = entries
        .iter()
        .map(|entry| (entry.path.to_str().unwrap(), entry.kind, entry.size))
        .collect();
    assert_eq!(found, [("new", EntryKind::Folder, 0), ("run", EntryKind::File, 5)]);
    workspace.pull().await.unwrap();
    assert_eq!(std::fs::read(fixture.path("files/run")).unwrap(), b"false");
}

/// Links, `..` and `~` lead where they would for a program.
pub async fn paths_resolve_as_programs_see_them(provider: &dyn SandboxProvider) {
    let fixture = SandboxFixture::default();
    let workspace = &*fixture.open(provider).await;
    let links = "mkdir -p a/b; ln -s a/b deep; ln -s \"$PWD/a\" absolute; ln -s a/new dangling
        ln -s /etc out; ln -s loop loop; ln -s .. up";
    output(workspace, links).await;
    let root = workspace.info().root.display();
    let inside = |path: &str| Location::Inside(path.into());
    for (path, expected) in [
        (".", inside("")),
        ("deep/x", inside("a/b/x")),
        ("deep/../x", inside("a/x")),
        ("missing/../deep", inside("a/b")),
        ("absolute/b", inside("a/b")),
        ("dangling", inside("a/new")),
        ("./~/x", inside("~/x")),
        (&format!("{root}/deep"), inside("a/b")),
        ("~/notes", Location::Private),
        ("out/passwd", Location::Outside),
        ("up/beside", Location::Outside),
        ("/proc/self/cwd/a", Location::Outside),
        (&format!("/proc/self/cwd/../../..{root}/a"), Location::Outside),
    ] {
        assert_eq!(workspace.resolve(Path::new(path)).await.unwrap(), expected, "{path}");
    }
    let error = workspace.resolve(Path::new("loop")).await.unwrap_err();
    assert_eq!(error.message, "cannot follow `loop`: its symbolic links form a loop");
}

/// Nothing that a program leaves in the workspace leads a file method out of it, or blocks one.
pub async fn planted_links_and_pipes_are_refused(provider: &dyn SandboxProvider) {
    let fixture = SandboxFixture::default();
    let secret = fixture.put("out/key", "key");
    std::fs::hard_link(&secret, fixture.path("files/hard")).unwrap();
    let workspace = &*fixture.open(provider).await;
    let out = fixture.path("out");
    output(workspace, &format!("ln -s {0} folder; ln -s {0}/key file; mkfifo pipe", out.display()))
        .await;
    for (path, cause) in [
        ("file", "it is a symbolic link"),
        ("folder/key", "a part of the path is not a folder"),
        ("pipe", "it is not a regular file"),
        ("../out/key", "it is outside the workspace"),
    ] {
        assert_eq!(unreadable(workspace, path).await, format!("cannot read `{path}`: {cause}"));
        let error = workspace.write(Path::new(path), b"changed").await.unwrap_err();
        assert_eq!(error.message, format!("cannot write `{path}`: {cause}"));
    }
    workspace.write(Path::new("hard"), b"changed").await.unwrap();
    assert_eq!(std::fs::read(secret).unwrap(), b"key");
    assert_eq!(listed(workspace, "").await, ["hard"]);
}

/// `.gitignore` files count at every level, however they were saved.
pub async fn source_files_leave_out_what_is_ignored(provider: &dyn SandboxProvider) {
    let fixture = SandboxFixture::default();
    fixture.put("files/.gitignore", "\u{feff}*.log\r\n/build/\r\n");
    fixture.put("files/src/.gitignore", "!keep.log\n/local\n");
    for file in
        [".git/HEAD", "build/a", "local", "src/build/b", "src/keep.log", "src/local", "src/x.log"]
    {
        fixture.put(&format!("files/{file}"), "");
    }
    let workspace = &*fixture.open(provider).await;
    let below = ["src/.gitignore", "src/build/b", "src/keep.log"];
    assert_eq!(listed(workspace, "src").await, below);
    assert_eq!(listed(workspace, "").await, [&[".gitignore", "local"], &below[..]].concat());
    assert_eq!(listed(workspace, "build").await, ["build/a"]);
    assert_eq!(listed(workspace, "src/x.log").await, ["src/x.log"]);
}

/// The file methods see the temporary folder as programs do, and no link there leads them out of it.
/// A provider need not offer this, so [`sandbox_tests!`](crate::sandbox_tests) leaves it out.
pub async fn the_temporary_folder_is_shared_with_programs(provider: &dyn SandboxProvider) {
    let fixture = SandboxFixture::default();
    let workspace = &*fixture.open(provider).await;
    let plant = "work=$PWD; cd \"$(mktemp -d)\"; echo out >log; mkfifo pipe
        ln -s log near; ln -s /etc out; ln -s \"$work\" work; ln -s \"$PWD\" \"$work/tmp\"; pwd -P";
    let folder = output(workspace, plant).await;
    let at = |name: &str| Path::new(folder.trim_end()).join(name);
    for (path, expected) in [
        (at("near"), Location::Temporary(at("log"))),
        (at("new/../new/a"), Location::Temporary(at("new/a"))),
        ("tmp/log".into(), Location::Temporary(at("log"))),
        (at("work/a"), Location::Inside("a".into())),
        (at("out/passwd"), Location::Outside),
    ] {
        assert_eq!(workspace.resolve(&path).await.unwrap(), expected, "{}", path.display());
    }
    assert_eq!(workspace.read(&at("log"), 9).await.unwrap().unwrap(), b"out\n");
    workspace.write(&at("new/a"), b"in").await.unwrap();
    assert_eq!(output(workspace, "cat tmp/new/a").await, "in");
    let found = listed(workspace, folder.trim_end()).await;
    assert_eq!(found, ["log", "new/a"].map(|name| at(name).display().to_string()));
    for path in [at("near"), at("out/passwd"), at("work/a"), at("pipe"), at("../../a")] {
        assert!(workspace.read(&path, 9999).await.is_err(), "{}", path.display());
    }
    for path in [at("near"), at("work/a"), at("pipe")] {
        assert!(workspace.write(&path, b"").await.is_err(), "{}", path.display());
    }
    let on_the_host = fixture.put("beside", "host");
    assert_eq!(workspace.read(&on_the_host, 9).await.unwrap_or_default(), None);
    drop(workspace.write(&on_the_host, b"changed").await);
    assert_eq!(std::fs::read(on_the_host).unwrap(), b"host");
}

async fn unreadable(workspace: &dyn Workspace, path: &str) -> String {
    workspace.read(Path::new(path), 4).await.unwrap_err().message
}

async fn listed(workspace: &dyn Workspace, path: &str) -> Vec<String> {
    let entries = workspace.list(Path::new(path), Depth::SourceFiles).await.unwrap();
    entries.iter().map(|entry| entry.path.display().to_string()).collect()
}
