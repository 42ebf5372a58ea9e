//! What the tests of sandbox settings share, for local and remote sandboxes.

use glas_core::evidence::ExecutionEvidence;
use glas_testbed::World;
use glas_testkit::{Reply, ScriptedModel};
use serde_json::json;

/// A world whose model runs the line that a task has between `<<` and `>>`, and ends with its output.
pub(crate) fn obedient() -> World {
    World::with_model(ScriptedModel::answering(|request| {
        let last = request.body()["messages"].as_array().unwrap().last().unwrap();
        if last["role"] == "tool" {
            return Reply::text(request.tool_results().pop().unwrap());
        }
        let task = request.user_messages().pop().unwrap();
        Reply::shell(task.rsplit_once("<<").unwrap().1.split_once(">>").unwrap().0)
    }))
}

pub(crate) fn said(evidence: &ExecutionEvidence) -> &str {
    evidence.summary.as_deref().unwrap().trim()
}

pub(crate) fn allow_subagents(world: &World) {
    world.edit("tools", |tools| tools["tools"].as_array_mut().unwrap().push("task".into()));
    world.rule(json!({ "id": "delegate", "decision": "allow", "effects": ["session"] }));
}

/// What `prepare` returns is kept until the run has ended.
pub(crate) fn a_read_only_workspace_stays_as_it_was<T>(
    provider: &str,
    prepare: impl FnOnce(&World) -> T,
) {
    let world = World::new([
        Reply::call("write_file", json!({ "path": "new.txt", "content": "" })),
        Reply::shell("echo changed >README.md"),
        Reply::shell("touch sneaked; rm README.md"),
        Reply::shell("touch ~/own && ls"),
        Reply::text("Done."),
    ]);
    world.set("profiles", "sandbox.workspace_access", "ro").set("sandboxes", "provider", provider);
    let _prepared = prepare(&world);
    let evidence = world.run(&["--json"]).ok().evidence();
    assert_eq!(evidence.changes.unwrap().files, [], "{provider}");
    let results = world.model.requests().pop().unwrap().tool_results();
    assert!(results[..2].iter().all(|result| result.contains("glas.read-only")), "{results:?}");
    let stopped = if provider == "bwrap" { "Read-only file system" } else { "Rolled back" };
    assert!(results[2].contains(stopped), "{provider}: {results:?}");
    assert_eq!(results[3].trim(), "README.md\nsrc", "{provider}");
}
