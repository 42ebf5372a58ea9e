//! A read-only workspace, a kept home, and limits.

use std::path::Path;

use glas_core::Code;
use glas_core::sandbox::SandboxProvider;
use glas_sandbox_bwrap::Bwrap;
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
async fn memory_and_scratch_space_are_limited() {
    let (fixture, limits) =
        (SandboxFixture::default(), json!({ "memory_mib": 32, "scratch_mib": 2 }));
    let workspace = &*fixture.open(&bwrap(json!({ "limits": limits }))).await;
    let take = |size: &str| format!("dd if=/dev/zero of=/dev/null bs={size} count=1");
    output(workspace, &take("16M")).await;
    let refused = run(workspace, &format!("ulimit -d unlimited; {}", take("33M"))).await;
    assert!(refused.stdout.contains("memory exhausted"), "{}", refused.stdout);
    for folder in ["/tmp", "~", "/dev/shm"] {
        output(workspace, &format!("head -c 1500000 /dev/zero >{folder}/one")).await;
        let full = run(workspace, &format!("head -c 1500000 /dev/zero >{folder}/two")).await;
        assert!(full.stdout.contains("No space left"), "{folder}: {}", full.stdout);
    }
    assert!(run(workspace, "touch /dev/more").await.stdout.contains("Read-only"));
}

/// Linux does not hold root to this limit.
#[tokio::test]
async fn a_limit_on_processes_holds_or_refuses_the_sandbox_as_doctor_says() {
    let findings = bwrap(json!({})).check().await;
    let said = &findings.last().unwrap().detail;
    assert!(
        said.contains("`limits.memory_mib` can be") && said.contains("`limits.scratch_mib` can be")
    );

    let fixture = SandboxFixture::default();
    let created =
        bwrap(json!({ "limits": { "processes": 4 } })).create(fixture.request.clone()).await;
    if said.contains("`limits.processes` can be") {
        let workspace = &*created.unwrap();
        let nest = |depth: usize| format!("exec {}true", "timeout 60 ".repeat(depth - 1));
        output(workspace, &nest(4)).await;
        assert!(run(workspace, &nest(5)).await.stdout.contains("fork"));
    } else {
        assert!(rustix::process::getuid().is_root(), "{said}");
        let error = created.err().unwrap();
        assert_eq!(error.code, Code::SANDBOX_UNAVAILABLE);
        assert!(said.contains(&error.message) && error.message.contains("other than root"));
    }
}

#[test]
fn a_limit_that_nothing_could_run_under_is_a_fault() {
    for limits in
        [json!({ "memory_mib": 1 }), json!({ "scratch_mib": 0 }), json!({ "processes": u64::MAX })]
    {
        assert!(Bwrap::new(serde_json::from_value(json!({ "limits": limits })).unwrap()).is_err());
    }
}
