//! A model that plays a parent and its subagents, each by its own script.

use glas_core::evidence::ExecutionEvidence;
use glas_testkit::{Reply, Request, ScriptedModel};
use serde_json::{Value, json};

use crate::{Running, World, wait_for};

/// The prompt of [`World::run`].
pub const PARENT: &str = "Do the task";

/// Each agent plays the replies under its prompt, and then says `PROMPT: done`.
pub fn scripted_agents<const N: usize>(scripts: [(&'static str, Vec<Reply>); N]) -> World {
    with_agent_tools(World::with_model(ScriptedModel::answering(move |request| {
        let Some((prompt, replies)) = scripts.iter().find(|(prompt, _)| is_of(request, prompt))
        else {
            return Reply::status(400, "no script has this prompt");
        };
        let messages = request.body()["messages"].as_array().unwrap();
        let played = messages.iter().filter(|message| message["role"] == "assistant").count();
        replies.get(played).cloned().unwrap_or_else(|| Reply::text(format!("{prompt}: done")))
    })))
}

pub fn with_agent_tools(world: World) -> World {
    let tools = "todo_write update_goal ask_user_question enter_plan_mode exit_plan_mode task";
    world.edit("tools", |profile| {
        profile["tools"].as_array_mut().unwrap().extend(tools.split(' ').map(Value::from));
    });
    world.rule(json!({ "id": "session", "decision": "allow", "effects": ["session"] }));
    world
}

/// One reply that starts a subagent for each prompt.
pub fn tasks(prompts: &[&str]) -> Reply {
    let add = |reply: Reply, prompt| reply.and_call("task", json!({ "prompt": prompt }));
    prompts.iter().fold(Reply::text(""), add)
}

pub fn write(path: &str) -> Reply {
    Reply::call("write_file", json!({ "path": path, "content": "text\n" }))
}

/// The newest request of the agent with this prompt.
pub fn request_of(world: &World, prompt: &str) -> Request {
    world.model.requests().into_iter().rfind(|request| is_of(request, prompt)).unwrap()
}

/// Asserts that the agent with this prompt got one result for each of `parts`, which it holds.
#[track_caller]
pub fn assert_told(world: &World, prompt: &str, parts: &[&str]) {
    let results = request_of(world, prompt).tool_results();
    let each = results.iter().zip(parts).all(|(result, part)| result.contains(part));
    assert!(each && results.len() == parts.len(), "{parts:?} in {results:#?}");
}

pub fn runs(world: &World) -> Vec<ExecutionEvidence> {
    serde_json::from_value(world.glas(&["runs", "--json"]).ok().json()).unwrap()
}

pub fn run_titled(world: &World, title: &str) -> ExecutionEvidence {
    runs(world).into_iter().find(|run| run.title == title).unwrap()
}

pub fn changed(run: &ExecutionEvidence) -> Vec<&str> {
    run.changes.as_ref().unwrap().files.iter().map(|file| &*file.path).collect()
}

pub fn start_waiting(world: &World) -> Running {
    world.spawn(world.run_command().args(["--approvals", "wait", "--json"]))
}

/// Gives `verb` to the next approval, and returns it as it was asked.
pub fn answer(world: &World, verb: &str, comment: &str) -> Value {
    let pending = || world.glas(&["approvals", "--json"]).ok().json().get(0).cloned();
    let approval = wait_for("an approval", pending);
    world.glas(&[verb, approval["id"].as_str().unwrap(), "--comment", comment]).ok();
    approval
}

pub fn is_of(request: &Request, prompt: &str) -> bool {
    request.user_messages().iter().any(|message| message.contains(prompt))
}

/// Hands `Help` to a profile.
pub fn delegate_to(profile: &str) -> Reply {
    Reply::call("task", json!({ "prompt": "Help", "profile": profile }))
}

/// Lists `harness.other`, a changed copy of the test profile and of its tool profile as they are now.
pub fn add_other_profile(
    world: &World,
    profile: impl FnOnce(&mut Value),
    tools: impl FnOnce(&mut Value),
) {
    copy_entry(world, "tools", "tools.other", tools);
    copy_entry(world, "profiles", "harness.other", |entry| {
        entry["tool_profile"] = json!("tools.other@1.0.0");
        profile(entry);
    });
    world.set("profiles", "subagents.profiles", json!(["harness.other@1.0.0"]));
}

pub fn copy_entry(world: &World, folder: &str, id: &str, change: impl FnOnce(&mut Value)) {
    let original = world.read(&format!("glas/catalog/{folder}/test.yaml"));
    let mut entry: Value = serde_json::from_str(&original).unwrap();
    entry["id"] = json!(id);
    change(&mut entry);
    world.write(&format!("glas/catalog/{folder}/other.yaml"), entry.to_string());
}
