//! What a pull sees, and what it leaves there.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Arc;

use glas_core::Code;
use glas_core::workspace::Depth;
use glas_testkit::sandbox::{SandboxFixture, output};

use crate::support::{Remote, TestContext};

#[tokio::test]
async fn no_change_can_be_disguised() {
    let (remote, fixture) = (Remote::with(|_| {}), SandboxFixture::default());
    for name in ["forged", "a/same", "b/same", "closed/inner", "untouched"] {
        fixture.put(&format!("files/{name}"), &name.chars().take(1).collect::<String>());
    }
    let workspace = &*fixture.open(&remote).await;
    let read = |name: &str| fs::read_to_string(fixture.request.files.join(name)).unwrap();
    let inode = || fixture.path("files/untouched").metadata().unwrap().ino();
    let before = inode();
    for digit in 0..10 {
        output(
            workspace,
            &format!("cp -p forged ~/old; printf {digit} >forged; touch -r ~/old forged"),
        )
        .await;
        workspace.pull().await.unwrap();
        assert_eq!(read("forged"), digit.to_string());
    }
    let tricks = "mv a c; mv b a; mv c b; ln forged twin; touch untouched; mkfifo pipe
        printf x >closed/inner; printf y >closed/new; chmod 0 closed/inner; chmod 0 closed";
    output(workspace, tricks).await;
    workspace.pull().await.unwrap();
    assert_eq!(["a/same", "b/same", "twin", "closed/inner"].map(read), ["b", "a", "9", "x"]);
    assert_eq!((inode(), fixture.path("files/pipe").exists()), (before, false));

    // A folder that was made read-only does not stop a rollback.
    fs::remove_file(fixture.path("files/closed/inner")).unwrap();
    fixture.put("files/closed/inner", "c");
    fs::remove_file(fixture.path("files/closed/new")).unwrap();
    workspace.push(Some(&["closed/inner".into(), "closed/new".into()])).await.unwrap();
    assert_eq!(output(workspace, "cat closed/*").await, "c");

    output(workspace, "truncate -s 5G huge; printf lost >forged").await;
    let error = workspace.pull().await.unwrap_err();
    assert_eq!((&error.code, read("forged")), (&Code::LIMIT_EXCEEDED, "9".into()));
    assert!(error.message.ends_with("the largest is `huge`"), "{error}");
    output(workspace, "rm huge; chmod 0 .").await;
    workspace.pull().await.unwrap();
    assert_eq!(read("forged"), "lost");
}

#[tokio::test]
async fn any_bytes_and_any_link_pass_unchanged() {
    let (remote, fixture) = (Remote::with(|_| {}), SandboxFixture::default());
    let long = format!("{0}/{0}", "n".repeat(200));
    let targets = [("short", "./a//b/".to_owned()), ("long", format!("..//{long}/."))];
    for (name, target) in &targets {
        std::os::unix::fs::symlink(target, fixture.request.files.join(name)).unwrap();
    }
    fixture.put(&format!("files/{long}"), "deep");
    let workspace = &*fixture.open(&remote).await;
    let bytes: Vec<u8> = (0..=255).flat_map(|a| (0..=255).flat_map(move |b| [a, b])).collect();
    workspace.write(Path::new("bytes"), &bytes).await.unwrap();
    assert!(workspace.read(Path::new("bytes"), 1 << 20).await.unwrap().unwrap() == bytes);
    output(workspace, "mkdir copy; cp -a short long bytes n* copy").await;
    workspace.pull().await.unwrap();
    let copy = fixture.path("files/copy");
    assert!(fs::read(copy.join("bytes")).unwrap() == bytes);
    assert_eq!(fs::read(copy.join(long)).unwrap(), b"deep");
    for (name, target) in targets {
        assert_eq!(copy.join(name).read_link().unwrap().into_os_string(), *target);
    }
}

#[tokio::test]
async fn build_output_stays_there_until_a_rule_guards_it() {
    let (remote, mut fixture, gateway) =
        (Remote::with(|_| {}), SandboxFixture::default(), Arc::new(TestContext::default()));
    fixture.request.context = gateway.clone();
    fixture.put("files/build/included", "here");
    let workspace = &*fixture.open(&remote).await;
    let build = "mkdir -p build/{guarded,out}; touch build/out/{1..30} build/guarded/key source";
    output(workspace, build).await;
    for _ in 0..2 {
        workspace.pull().await.unwrap();
        workspace.push(None).await.unwrap();
    }
    let here = |name: &str| fixture.request.files.join(name).exists();
    assert_eq!(
        ["source", "build/included", "build/out", "build/guarded"].map(here),
        [true, true, false, false]
    );
    assert_eq!(workspace.list(Path::new("build/out"), Depth::SourceFiles).await.unwrap().len(), 30);

    *gateway.guarding.lock().unwrap() = true;
    workspace.pull().await.unwrap();
    assert_eq!(["build/guarded/key", "build/out"].map(here), [true, false]);
}
