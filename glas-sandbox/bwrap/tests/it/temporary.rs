//! The private `/tmp`, as the file methods reach it.

use std::path::Path;

use glas_core::workspace::{Depth, Location};
use glas_testkit::sandbox::{SandboxFixture, files, output};
use serde_json::json;

use crate::bwrap;

#[tokio::test]
async fn the_temporary_folder_is_shared_with_programs() {
    files::the_temporary_folder_is_shared_with_programs(&bwrap(json!({}))).await;
}

#[tokio::test]
async fn what_is_mounted_below_it_is_no_part_of_it_even_when_moved() {
    let mut fixture = SandboxFixture::within(Path::new("/tmp"));
    fixture.put("source/a", "");
    fixture.put("files/a", "workspace");
    fixture.request.source = Some(fixture.path("source"));
    let lent = [fixture.put("lent/a", "host"), fixture.put("file", "host")];
    let config = json!({ "read_only": [fixture.path("lent"), lent[1]] });
    let workspace = &*fixture.open(&bwrap(config)).await;
    let inside = workspace.resolve(&fixture.path("source/a")).await.unwrap();
    assert_eq!(inside, Location::Inside("a".into()));
    assert_eq!(workspace.resolve(Path::new("../beside")).await.unwrap(), Location::Private);

    let moving = format!("mv {} /tmp/moved; touch /tmp/moved/own", fixture.path("").display());
    output(workspace, &moving).await;
    for name in ["source", "source/a", "source/new/a", "lent/a", "file"] {
        let path = Path::new("/tmp/moved").join(name);
        assert_eq!(workspace.resolve(&path).await.unwrap(), Location::Private, "{name}");
        let error = workspace.read(&path, 99).await.unwrap_err();
        assert!(error.message.ends_with("it is outside the workspace"), "{error}");
        assert!(workspace.write(&path, b"").await.is_err(), "{name}");
        assert!(workspace.list(&path, Depth::Children).await.is_err(), "{name}");
    }
    let found = workspace.list(Path::new("/tmp"), Depth::SourceFiles).await.unwrap();
    let found: Vec<_> = found.iter().map(|entry| entry.path.to_str().unwrap()).collect();
    assert_eq!(found, ["/tmp/moved/own"]);
}
