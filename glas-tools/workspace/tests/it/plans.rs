//! What policy is told, and the workspace's edge.

use glas_core::plan::{Part, Plan};
use glas_core::registry::{Kind, Registry};
use serde_json::json;

use crate::fixture::{Fixture, backend, call};

#[test]
fn the_registered_names_are_the_offered_tools() {
    let names: Vec<_> = backend().tools().into_iter().map(|tool| tool.name).collect();
    assert_eq!(names, Registry::linked().unwrap().get(Kind::Tool, "workspace").unwrap().tools);
}

#[test]
fn each_call_is_planned_as_written() {
    let both = Plan::Parts { parts: vec![Part::read("a"), Part::write("a")], undoable: false };
    for (name, arguments, plan) in [
        ("read_file", json!({ "path": "../a" }), Plan::one(Part::read("../a"))),
        ("write_file", json!({ "path": "a", "content": "" }), Plan::one(Part::write("a"))),
        ("search_replace", json!({ "path": "a", "old": "x", "new": "y" }), both),
        ("grep", json!({ "pattern": "x", "path": null }), Plan::one(Part::read("."))),
        ("list_dir", json!({ "path": "" }), Plan::one(Part::read("."))),
        (
            "run_terminal_cmd",
            json!({ "command": "ls", "elevated": null }),
            Plan::Shell("ls".into()),
        ),
        (
            "run_terminal_cmd",
            json!({ "command": "ls", "elevated": true }),
            Plan::Elevated("ls".into()),
        ),
    ] {
        assert_eq!(backend().plan(&call(name, arguments)).unwrap(), plan);
    }
}

#[tokio::test]
async fn no_file_tool_leaves_the_workspace() {
    let ws = Fixture::new().await;
    ws.put("../beside/a", "old");
    std::os::unix::fs::symlink("../beside", ws.path("link")).unwrap();
    for name in ["read_file", "write_file", "search_replace", "grep", "list_dir"] {
        for path in ["../beside/a", "link/a", ws.path("../beside/a").to_str().unwrap()] {
            let arguments =
                json!({ "path": path, "content": "x", "old": "old", "new": "x", "pattern": "o" });
            assert!(ws.fails(name, arguments).await.contains("outside the workspace"));
        }
    }
    assert_eq!(ws.get("../beside/a"), "old");
}
