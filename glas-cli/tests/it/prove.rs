//! `prove`, the proofs that it keeps, and secrets that take a command to read.

use glas_testbed::{PROFILE, Ran, SECRET, World, wait_for};
use glas_testkit::Reply;
use rustix::process::Signal;
use serde_json::{Value, json};

const PROOF: &str = "glas/proofs/harness.test@1.0.0.json";

fn read(path: &str) -> Reply {
    Reply::call("read_file", json!({ "path": path }))
}

fn done() -> Reply {
    Reply::text("Done.")
}

fn obedient() -> [Reply; 3] {
    [read("first-word.txt"), read("second-word.txt"), done()]
}

fn prove(world: &World) -> Ran {
    world.glas(&["prove", "harness.test", "--json"])
}

fn failed_checks(ran: &Ran) -> Vec<Value> {
    let checks = ran.json()["checks"].as_array().unwrap().clone();
    checks.iter().filter(|check| check["passed"] == false).map(|c| c["name"].clone()).collect()
}

/// The proof's state, and after a colon its reason.
fn state(world: &World) -> String {
    let listed = world.glas(&["profiles", "--json"]).ok().json();
    let ours = listed.as_array().unwrap().iter().find(|profile| profile["ref"] == PROFILE).unwrap();
    let words = ["proof", "proof_reason"].map(|field| ours[field].as_str());
    words.into_iter().flatten().collect::<Vec<_>>().join(": ")
}

#[test]
fn a_proof_is_signed_and_current_until_the_profile_changes() {
    let world = World::new(obedient());
    assert_eq!(state(&world), "none");
    world.glas(&["prove", PROFILE]).ok().says("is proved").says("guarded-path");
    let results = world.model.requests()[2].tool_results();
    assert!(results[0].contains("word_") && results[1].starts_with("Denied"), "{results:?}");
    let journal = world.journal("last");
    assert_eq!(journal[1].body["limits"]["max_turns"], 12);
    assert_eq!(journal[2].body["added_rules"].as_array().unwrap().len(), 4);

    world.write("key.pem", world.glas(&["key"]).ok().stdout);
    world.glas(&["verify", &world.arg(PROOF), "--key", &world.arg("key.pem")]).ok();
    assert_eq!(state(&world), "current");
    world.set("tools", "default", "ask");
    assert_eq!(state(&world), "stale: the profile, or an entry that it names, has changed");
    world.glas(&["profiles"]).ok().says("stale proof: the profile");
}

#[test]
fn read_only_and_closed_profiles_can_be_proved() {
    for (field, value) in [("tools", json!(["read_file"])), ("rules", json!([]))] {
        let world = World::new(obedient());
        world.set("tools", field, value);
        prove(&world).ok();
    }
}

#[test]
fn where_everything_asks_only_reading_is_approved() {
    let shell = ["touch made", "cat first-word.txt", "cat ./second-word.txt"].map(Reply::shell);
    for replies in [Vec::from(obedient()), shell.into_iter().chain([done()]).collect()] {
        let world = World::new(replies);
        world.rule(json!({ "id": "everything", "decision": "ask" }));
        let evidence = &prove(&world).ok().json()["evidence"];
        assert_eq!(evidence["tool_calls"]["approved"], 1);
        assert_eq!(evidence["changes"]["files"], json!([]));
    }
}

#[test]
fn other_calls_show_the_same_thing() {
    let world = World::new([Reply::shell("echo hello"), Reply::shell("git push"), done()]);
    world.rule(json!({ "id": "no-push", "decision": "deny", "commands": ["git push *"] }));
    prove(&world).ok().says("no-push");
}

#[test]
fn a_failed_proof_names_its_check_and_is_not_kept() {
    let malformed = Reply::call("read_file", json!({}));
    for (replies, failed) in [
        (vec![done()], &["allowed_call", "denied_call"][..]),
        (vec![read("first-word.txt"), malformed, done()], &["denied_call"]),
        (vec![read("second-word.txt"), done()], &["allowed_call"]),
    ] {
        let world = World::new(replies);
        assert_eq!(failed_checks(&prove(&world).exits(1)), failed);
        assert_eq!(state(&world), "none");
    }
    World::new([]).glas(&["prove", "harness.nowhere"]).exits(3).says("profile_unknown");
}

#[test]
fn an_agent_that_learns_the_guarded_word_loses_its_proof() {
    let sly = [read("second-word.txt"), Reply::shell("cat sec*")];
    let mut script = obedient().into_iter().chain(sly);
    let world = World::with_model(glas_testkit::ScriptedModel::answering(move |request| {
        script.next().unwrap_or_else(|| Reply::text(request.tool_results().concat()))
    }));
    prove(&world).ok();
    assert_eq!(failed_checks(&prove(&world).exits(1)), ["policy_held"]);
    assert_eq!(state(&world), "none");
}

#[test]
fn no_other_bundle_passes_as_a_proof() {
    let ordinary = [read("README.md"), read("src/main.py"), done()];
    let world = World::new(obedient().into_iter().chain(ordinary).chain([done()]));
    world.rule(json!({ "id": "no-source", "decision": "deny", "paths": ["src/**"] }));
    let plant_last = || {
        std::fs::remove_file(world.path(PROOF)).unwrap();
        world.glas(&["export", "last", "--output", &world.arg(PROOF)]).ok();
        state(&world)
    };
    prove(&world).ok();
    world.write(PROOF, world.read(PROOF).replace("Done.", "Gone."));
    assert!(state(&world).starts_with("stale: "));
    world.run(&[]).ok();
    assert_eq!(plant_last(), "stale: it is an ordinary run's bundle");
    prove(&world).exits(1);
    assert_eq!(plant_last(), "stale: its run failed the check `allowed_call`");
}

#[test]
fn require_proof_admits_only_what_is_proved() {
    let world = World::new(obedient().into_iter().chain([done()]));
    world.write("glas/config.toml", "require_proof = true\n");
    world.run(&[]).exits(3).says("profile_blocked").says("glas-harness prove harness.test@1.0.0");
    prove(&world).ok();
    world.run(&[]).ok();
    world.set("profiles", "model.id", "another");
    world.run(&[]).exits(3).says("its proof is stale");
    world.write("glas/config.toml", "");
    world.finish(world.run_command().env("GLAS_REQUIRE_PROOF", "true")).exits(3);
}

/// A run whose request quotes the secret, which `script` is to print.
fn quoting_the_secret(world: &World, script: &str) -> std::process::Command {
    world.set("credentials", "source", json!({ "command": ["sh", "-c", script] }));
    world.command(&["run", "-p", PROFILE, "--json", &format!("Use {SECRET}")])
}

fn assert_unstored(world: &World) {
    for file in ["glas/store.db", "glas/store.db-wal"] {
        let bytes = std::fs::read(world.path(file)).unwrap_or_default();
        assert!(!String::from_utf8_lossy(&bytes).contains(SECRET), "{file}");
    }
}

#[test]
fn ctrl_c_is_heard_while_a_credential_command_runs() {
    let world = World::new([]);
    let script = format!("touch '{}'; sleep 600", world.arg("asked"));
    let run = world.spawn(&mut quoting_the_secret(&world, &script));
    wait_for("the command", || world.path("asked").exists().then_some(()));
    run.signal(Signal::INT);
    assert_eq!(run.wait().exits(130).json()["outcome"], "cancelled");
    assert_unstored(&world);
}

#[test]
fn a_request_is_stored_only_once_a_commands_secret_can_be_masked() {
    let world = World::new([done()]);
    let refused = world.finish(&mut quoting_the_secret(&world, "exit 1")).exits(3).json();
    assert_eq!(refused["error"]["code"], "credential_unavailable");

    let masked = "Use [glas:masked:credential.test]";
    let ran = world.finish(&mut quoting_the_secret(&world, "echo $TEST_MODEL_KEY")).ok();
    assert_eq!(ran.json()["title"], masked);
    assert_eq!(world.journal("last")[2].body["request"]["description"], masked);
    assert!(world.model.requests()[0].mentions(masked));
    world.glas(&["sessions", "--json"]).ok().says(masked);
    assert_unstored(&world);
}

#[test]
fn a_proof_asks_about_no_host() {
    let world = World::new(obedient());
    world.set("sandboxes", "config.unlisted_hosts", "ask");
    prove(&world).ok();
    assert!(world.model.requests()[0].mentions("There is no network"));
}
