//! `profiles` and `profiles new`.

use glas_testbed::{PROFILE, World};
use glas_testkit::{Reply, ScriptedModel};
use serde_json::json;

#[test]
fn the_list_has_the_contracts_fields_and_needs_no_store() {
    let world = World::new([]);
    let listed = world.glas(&["profiles", "--json"]).ok().json();
    let ours = listed.as_array().unwrap().iter().find(|profile| profile["ref"] == PROFILE).unwrap();
    let fields =
        ["rein", "model", "sandbox", "readiness"].map(|field| ours[field].as_str().unwrap());
    assert_eq!(fields, ["rein-openweights", "test-model", "profile.test", "ready"]);
    let priced = listed.as_array().unwrap().iter().find(|it| it["model"] == "gpt-5.5").unwrap();
    let as_of = priced["prices"]["as_of"].as_str().unwrap();
    assert!(ours["prices"].is_null(), "{ours}");
    world.glas(&["profiles", "--all"]).ok().says(as_of);
    assert_eq!(world.path("glas").read_dir().unwrap().count(), 1);
}

#[test]
fn the_list_leads_with_what_can_run_here() {
    let world = World::new([]);
    let mut command = world.command(&["profiles"]);
    let ran =
        world.finish(command.env("PATH", world.path("cwd")).env("OPENAI_API_KEY", "a-key")).ok();
    let (ready, others) = ran.stdout.split_once("These need something first:").unwrap();
    let names: Vec<_> =
        ready.lines().skip(1).filter_map(|line| line.split_whitespace().next()).collect();
    assert_eq!(names, ["harness.test", "openai"]);
    assert!(ready.contains("The native agent, with an OpenAI model."), "{ran}");
    for need in ["export ANTHROPIC_API_KEY", "npm install -g @openai/codex", "if a server answers"]
    {
        assert!(others.contains(need), "{ran}");
    }
    assert!(!ran.stdout.contains("harness.agent-dev"), "{ran}");
}

#[test]
fn a_refusal_is_shown_and_a_warning_stays_off_stdout() {
    let world = World::new([]);
    world.set("sandboxes", "provider", "elsewhere");
    world
        .glas(&["profiles"])
        .ok()
        .says("profile_incompatible")
        .says("`elsewhere` is not compiled in");
    world.write("glas/catalog/stray.yaml", "");
    let ran = world.glas(&["profiles", "--json"]).ok();
    assert!(ran.json().is_array() && ran.stderr.starts_with("warning: "), "{ran}");
}

#[test]
fn a_broken_or_missing_catalog_exits_with_2() {
    let world = World::new([]);
    world.glas(&["profiles", "--catalog", "missing"]).exits(2).says("does not exist");
    world.set("routes", "surprise", 1);
    assert_eq!(world.glas(&["profiles", "--json"]).exits(2).says("routes/test.yaml:").stdout, "");
}

#[test]
fn a_variant_runs_on_its_own_model_and_is_never_overwritten() {
    let world = World::new([]);
    let other = ScriptedModel::start([Reply::text("Done.")]);
    let new = ["profiles", "new", "harness.mine", "--from", PROFILE, "--json"];
    let made = world.finish(world.command(&new).args([
        "--model",
        "other",
        "--base-url",
        &other.base_url(),
    ]));
    let made = made.ok().says("sends no key, because `credential.test`").json();
    assert_eq!(made["files"][0], json!(world.path("glas/catalog/profiles/harness.mine.yaml")));
    world.glas(&new).exits(2).says("already exists");

    world.glas(&["run", "-p", made["ref"].as_str().unwrap(), "--repo", "../repo", "Say done"]).ok();
    let request = other.requests().remove(0);
    assert_eq!(request.body()["model"], "other");
    assert_eq!(request.header("authorization"), None);
}

#[test]
fn every_built_in_profile_resolves_and_is_unverified() {
    let listed = World::new([]).glas(&["profiles", "--json"]).ok().json();
    let built_in: Vec<_> =
        listed.as_array().unwrap().iter().filter(|profile| profile["ref"] != PROFILE).collect();
    assert_eq!(built_in.len(), 25);
    for profile in built_in {
        assert_eq!(
            (&profile["refusal"], &profile["readiness"]),
            (&json!(null), &json!("unverified"))
        );
    }
}
