//! A read-only workspace, and a kept home.

use std::path::Path;

use glas_testkit::sandbox::{SandboxFixture, output, run};
use serde_json::json;

use crate::{bwrap, bwrap_at};

#[tokio::test]
async fn a_read_only_workspace_stops_programs_and_file_tools() {
    let mut fixture = SandboxFixture::default();
    fixture.request.writable = false;
    let workspace = &*fixture.open(&bwrap(json!({}))).await;
    assert!(run(workspace, "touch new").await.stdout.contains("Read-only file system"));
    let error = workspace.write(Path::new("new"), b"").await.unwrap_err();
    assert_eq!(error.message, "cannot write `new`: it is read-only");
}

#[tokio::test]
async fn what_a_kept_home_holds_never_diverts_a_mount() {
    let mut fixture = SandboxFixture::default();
    fixture.put("home/tools/sub/tool", "tool\n");
    fixture.put("home/settings", "settings\n");
    fixture.put("home/data/sessions/ses_one/agent/state", "");
    fixture.put("kept/settings/a-folder-now", "");
    fixture.put("kept/note", "note\n");
    std::fs::create_dir(fixture.path("elsewhere")).unwrap();
    std::os::unix::fs::symlink(fixture.path("elsewhere"), fixture.path("kept/tools")).unwrap();
    fixture.request.home = Some(fixture.path("kept"));
    fixture.request.hidden = vec![fixture.path("home/data")];
    fixture.request.agent_state = Some(fixture.path("home/data/sessions/ses_one/agent"));

    let provider = bwrap_at(&fixture, "bin", json!({ "read_only": ["~/tools/sub", "~/settings"] }));
    let workspace = &*fixture.open(&provider).await;
    let shown =
        output(workspace, "cd; cat tools/sub/tool settings note data/*/*/agent/state").await;
    assert_eq!(shown, "tool\nsettings\nnote\n");
    for empty in ["elsewhere", "kept/data"] {
        assert_eq!(fixture.path(empty).read_dir().unwrap().count(), 0, "{empty}");
    }
}

#[tokio::test]
async fn nothing_takes_the_place_of_a_pinned_folder() {
    for is_home_kept in [false, true] {
        let mut fixture = SandboxFixture::default();
        fixture.put("home/share/data/scratch/settings/file", "ours\n");
        fixture.put("kept/share/note", "");
        let settings = fixture.path("home/share/data/scratch/settings");
        fixture.request.home = is_home_kept.then(|| fixture.path("kept"));
        fixture.request.hidden = vec![fixture.path("home/share/data")];
        fixture.request.read_only = vec![settings.clone()];
        fixture.request.pinned = Some(settings);
        let provider = bwrap_at(&fixture, "bin", json!({}));
        let workspace = &*fixture.open(&provider).await;
        let line =
            "cd; for it in share/data/scratch share/data share; do mv $it $it.old; done 2>/dev/null
            touch share/note && cat share/data/scratch/settings/file";
        assert_eq!(output(workspace, line).await, "ours\n");
    }
}
