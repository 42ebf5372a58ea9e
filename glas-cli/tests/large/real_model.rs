//! A real model on a real `llama-server`, in a real sandbox.
//!
//! The model is tiny, so these check that the harness did what it asked, not that it did well.

use glas_core::digest::Digest;
use glas_core::evidence::{ExecutionEvidence, FileChange, FileStatus, Outcome};
use glas_core::journal::{CallStatus, ToolDecided, ToolFinished, bodies};
use glas_core::plan::Decision;
use glas_testbed::installed;
use glas_testbed::{PROFILE, World, wait_for};
use serde_json::json;

const TEMPLATE: &str = include_str!("../../../xtask/test-model.jinja");
const SERVER: &str = "llama/bin/llama-server";
const MODEL: &str = "models/smollm2-135m-instruct-q8_0.gguf";

#[test]
fn what_the_model_writes_is_in_the_patch_and_the_evidence() {
    let world = world();
    let (evidence, call, end) =
        one_call(&world, "Create a file named hello.txt with the content: hello world");
    assert_eq!((call.tool.as_str(), call.decision), ("write_file", Decision::Allow));
    assert_eq!(end.status, CallStatus::Ok);

    let path = call.arguments["path"].as_str().unwrap();
    let added = [FileChange { path: path.into(), status: FileStatus::Added }];
    let changes = evidence.changes.unwrap();
    assert_eq!(end.files, added);
    assert_eq!(changes.files, added);
    assert_eq!(world.git(&["status", "--porcelain"]), "");

    let diff = world.glas(&["diff", "last"]).ok().stdout;
    assert_eq!(changes.patch_digest, Digest::of(&diff));
    world.write("run.patch", diff);
    world.git(&["apply", &world.arg("run.patch")]);
    assert_eq!(world.read(&format!("repo/{path}")), call.arguments["content"]);

    let model_file = std::fs::read(installed(MODEL)).unwrap();
    assert_eq!(evidence.model.unwrap().hash, Some(Digest::of(model_file)));
    let usage = evidence.usage.unwrap();
    assert_eq!((usage.turns, usage.estimated_turns), (2, 0));
    assert!(usage.output_tokens > 0 && usage.cached_tokens > 0, "{usage:?}");
    assert!(usage.input_tokens > usage.cached_tokens, "{usage:?}");
}

#[test]
fn the_models_command_runs_unless_a_rule_denies_it() {
    let world = world();
    let task = "Run the command: touch made.txt";
    let (evidence, call, end) = one_call(&world, task);
    assert_eq!((call.tool.as_str(), end.status), ("run_terminal_cmd", CallStatus::Ok));
    let path = call.arguments["command"].as_str().unwrap().strip_prefix("touch ").unwrap();
    let added = [FileChange { path: path.into(), status: FileStatus::Added }];
    assert_eq!(evidence.changes.unwrap().files, added);

    world.rule(json!({ "id": "no-touch", "decision": "deny", "commands": ["touch *"] }));
    let (evidence, call, end) = one_call(&world, task);
    assert_eq!((call.rule.as_str(), end.status), ("no-touch", CallStatus::Denied));
    assert_eq!(evidence.tool_calls.unwrap().denied, 1);
    assert_eq!(evidence.changes.unwrap().files, []);
}

fn world() -> World {
    let world = World::new([]);
    world.write("template.jinja", TEMPLATE);
    let server = json!({
        "program": installed(SERVER),
        "chat_template_file": world.path("template.jinja"),
        "threads": 1,
        "device": "none",
    });
    world.edit("routes", |route| {
        *route = json!({
            "contract_version": "1.0", "id": "route.test", "protocol": "llama-server",
            "server": server,
        });
    });
    world
        .set("profiles", "model.id", installed(MODEL).to_str().unwrap())
        .set("profiles", "model.temperature", 0)
        .set("profiles", "model.max_output_tokens", 200)
        .set("profiles", "limits.timeout_seconds", 600);
    world
}

/// Runs a task that takes one call, and checks that the server and the sandbox end with the run.
fn one_call(world: &World, task: &str) -> (ExecutionEvidence, ToolDecided, ToolFinished) {
    let arguments = ["run", "-p", PROFILE, "--repo", &world.arg("repo"), "--json", task];
    let running = world.spawn(&mut world.command(&arguments));
    let server = || processes(world).into_iter().find(|line| line.contains("template.jinja"));
    wait_for("llama-server to start", server);
    let evidence = running.wait().ok().evidence();
    assert_eq!(processes(world), [""; 0]);

    assert_eq!(evidence.outcome, Some(Outcome::Completed));
    let sandbox = evidence.sandbox.as_ref().unwrap();
    assert!(sandbox.provider == "bwrap" && sandbox.isolated && sandbox.destroyed, "{sandbox:?}");
    let journal = world.journal(&evidence.run_id);
    let calls: Vec<ToolDecided> = bodies(&journal).unwrap();
    let ends: Vec<ToolFinished> = bodies(&journal).unwrap();
    let ([call], [end]) = (calls.as_slice(), ends.as_slice()) else {
        panic!("not one call: {calls:#?}\nThe model said: {:?}", evidence.summary);
    };
    assert_eq!(call.call_id, end.call_id);
    (evidence, call.clone(), end.clone())
}

/// The command lines on this machine that name the world's folder.
fn processes(world: &World) -> Vec<String> {
    let (all, folder) = (std::fs::read_dir("/proc").unwrap().flatten(), world.arg(""));
    all.filter_map(|process| std::fs::read_to_string(process.path().join("cmdline")).ok())
        .filter(|line| line.contains(&folder))
        .collect()
}
