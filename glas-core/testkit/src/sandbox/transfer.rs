//! Keeping a sandbox and the session's files in step.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use glas_core::sandbox::SandboxProvider;
use glas_core::workspace::Depth;

use super::{SandboxFixture, output, run};

const ODD_NAMES: [&[u8]; 10] = [
    b" two  spaces ",
    b"--help",
    b"-",
    b"*",
    b"$(touch planted) `touch planted`",
    b"a'b\"c",
    b"back\\nslash\\",
    b"line\nbreak\n",
    b"tab\t%s",
    b"\xff\xfe not UTF-8",
];

/// Names that a shell, an option parser or a decoder could trip over pass in both directions.
pub async fn odd_names_stay_data(provider: &dyn SandboxProvider) {
    let fixture = SandboxFixture::default();
    let mut names: Vec<PathBuf> = ODD_NAMES.map(|name| OsStr::from_bytes(name).into()).into();
    names.sort();
    let local = |name: &Path| fixture.request.files.join(name);
    for name in &names {
        fs::write(local(name), "seeded").unwrap();
    }
    let workspace = &*fixture.open(provider).await;
    output(workspace, "for name in ./*; do printf ', changed' >>\"$name\"; done").await;
    workspace.pull().await.unwrap();
    let listed = workspace.list(Path::new(""), Depth::Children).await.unwrap();
    assert_eq!(listed.into_iter().map(|entry| entry.path).collect::<Vec<_>>(), names);
    for name in &names {
        assert_eq!(fs::read(local(name)).unwrap(), b"seeded, changed", "{}", name.display());
        fs::write(local(name), "restored").unwrap();
    }

    workspace.push(Some(&names)).await.unwrap();
    for name in &names {
        assert_eq!(workspace.read(name, 100).await.unwrap().unwrap(), b"restored");
    }
    output(workspace, "rm ./*").await;
    workspace.pull().await.unwrap();
    assert_eq!(fs::read_dir(&fixture.request.files).unwrap().count(), 0);
}

/// A pull brings every kind of change, and leaves alone what changed outside the sandbox.
pub async fn a_pull_brings_the_sandboxs_changes_alone(provider: &dyn SandboxProvider) {
    let fixture = SandboxFixture::default();
    for name in ["same-size", "gone", "script", "file", "folder/inner", "others", ".git/HEAD"] {
        fixture.put(&format!("files/{name}"), "old");
    }
    let (workspace, outside) =
        (&*fixture.open(provider).await, fixture.put("outside/inner", "mine"));
    let changes = format!(
        "printf new >same-size; printf new >.git/HEAD; rm -r gone file folder; chmod +x script
        mkdir -p file/deep; printf new >file/deep/inner; ln -s '{}' folder",
        fixture.path("outside").display()
    );
    output(workspace, &changes).await;
    fixture.put("files/others", "a subagent's");
    fixture.put("files/added", "a subagent's");
    workspace.pull().await.unwrap();

    let read = |name: &str| fs::read_to_string(fixture.request.files.join(name)).unwrap();
    assert_eq!(["same-size", ".git/HEAD", "file/deep/inner"].map(read), ["new"; 3]);
    assert_eq!(["others", "added"].map(read), ["a subagent's"; 2]);
    assert!(!fixture.path("files/gone").exists());
    assert_eq!(
        fixture.path("files/script").metadata().unwrap().permissions().mode() & 0o100,
        0o100
    );
    assert_eq!(fixture.path("files/folder").read_link().unwrap(), fixture.path("outside"));

    // This pull must not write through the link that the last one brought.
    output(workspace, "rm folder; mkdir folder; printf new >folder/inner").await;
    workspace.pull().await.unwrap();
    assert_eq!(read("folder/inner"), "new");
    assert_eq!(fs::read_to_string(outside).unwrap(), "mine");
}

/// A push makes the sandbox match at the named paths, and without names everywhere.
pub async fn a_push_makes_the_sandbox_match(provider: &dyn SandboxProvider) {
    let fixture = SandboxFixture::default();
    for name in ["guarded", "deleted/inner", "gone", "script", ".git/HEAD"] {
        fixture.put(&format!("files/{name}"), "old");
    }
    let workspace = &*fixture.open(provider).await;
    output(workspace, "printf bad >guarded; printf bad >planted; rm -r deleted").await;
    workspace.pull().await.unwrap();
    fixture.put("files/guarded", "old");
    fixture.put("files/deleted/inner", "old");
    fs::remove_file(fixture.path("files/planted")).unwrap();
    let rolled_back = ["guarded", "deleted/inner", "planted"].map(PathBuf::from);
    workspace.push(Some(&rolled_back)).await.unwrap();
    let shown = output(workspace, "cat guarded deleted/inner; test ! -e planted").await;
    assert_eq!(shown, "oldold");

    fixture.put("files/.git/HEAD", "new");
    fixture.put("files/added/inner", "new");
    fs::remove_file(fixture.path("files/gone")).unwrap();
    fs::set_permissions(fixture.path("files/script"), fs::Permissions::from_mode(0o755)).unwrap();
    symlink("added/inner", fixture.path("files/link")).unwrap();
    workspace.push(None).await.unwrap();
    let look = "cat .git/HEAD link; test ! -e gone && test -x script && test -L link";
    assert_eq!(output(workspace, look).await, "newnew");
}

/// In a workspace that is not writable a change fails, or else shows, so that it can be rolled back.
pub async fn no_change_to_a_read_only_workspace_is_hidden(provider: &dyn SandboxProvider) {
    let mut fixture = SandboxFixture::default();
    fixture.request.writable = false;
    let file = fixture.put("files/file", "old");
    let workspace = &*fixture.open(provider).await;
    assert_eq!(output(workspace, "cat file; touch ~/own \"$(mktemp)\"").await, "old");
    run(workspace, "printf new >file").await;
    let inside = output(workspace, "cat file").await;
    workspace.pull().await.unwrap();
    assert_eq!(fs::read_to_string(&file).unwrap(), inside);

    fs::write(&file, "old").unwrap();
    workspace.push(Some(&["file".into()])).await.unwrap();
    assert_eq!(output(workspace, "cat file").await, "old");
}
