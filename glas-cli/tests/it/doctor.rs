//! `doctor`.

use glas_testbed::{PROFILE, Ran, SECRET, World};
use serde_json::json;

#[track_caller]
fn status(ran: &Ran, subject: &str) -> String {
    let findings = ran.json();
    let about =
        |found: &&serde_json::Value| found["subject"].as_str().unwrap().starts_with(subject);
    let found = findings.as_array().unwrap().iter().find(about);
    found.unwrap_or_else(|| panic!("no {subject} in {ran}"))["status"].as_str().unwrap().to_owned()
}

#[test]
fn a_working_machine_passes_without_showing_or_sending_a_secret() {
    let world = World::new([]);
    let ran = world.glas(&["doctor", "--json"]).ok();
    for subject in ["data folder", "git", "profile.test", "rein-openweights", "credential.test"] {
        assert_eq!(status(&ran, subject), "ok", "{ran}");
    }
    let one = world.glas(&["doctor", "-p", PROFILE]).ok().says("not contacted");
    assert!(!one.stdout.contains("credential.openai"), "{one}");
    assert!(!format!("{ran}{one}").contains(SECRET));
    assert!(world.model.requests().is_empty());
}

#[test]
fn a_missing_key_fails_only_the_profile_that_needs_it() {
    let world = World::new([]);
    let doctor = |flags: &[&str]| {
        world.finish(world.command(&["doctor", "--json"]).args(flags).env_remove("TEST_MODEL_KEY"))
    };
    assert_eq!(status(&doctor(&[]).ok(), "credential.test"), "warning");
    assert_eq!(
        status(&doctor(&["-p", PROFILE]).exits(1).says("export TEST_MODEL_KEY"), "credential.test"),
        "failed"
    );
}

#[test]
fn a_credential_command_runs_only_for_its_profile() {
    let world = World::new([]);
    let script = format!("touch '{}'; echo {SECRET}", world.arg("asked"));
    world.set("credentials", "source", json!({ "command": ["sh", "-c", script] }));
    world.glas(&["doctor"]).ok();
    assert!(!world.path("asked").exists());
    assert!(!world.glas(&["doctor", "-p", PROFILE]).ok().stdout.contains(SECRET));
    assert!(world.path("asked").exists());
}

#[test]
fn missing_programs_are_named_with_a_fix() {
    let world = World::new([]);
    let ran =
        world.finish(world.command(&["doctor", "--json"]).env("PATH", world.path("cwd"))).exits(1);
    assert_eq!(status(&ran, "git"), "failed");
    assert_eq!(status(&ran, "profile.test"), "failed");
    for unused in ["rein-codex", "credential.openai", "offline", "profile.compose-e2e"] {
        assert!(!ran.stdout.contains(unused), "{ran}");
    }
    ran.says("install git");
}

#[test]
fn a_broken_store_catalog_or_profile_is_a_failure() {
    let world = World::new([]);
    world.set("profiles", "enabled", false);
    assert_eq!(
        status(&world.glas(&["doctor", "--json", "-p", PROFILE]).exits(1), PROFILE),
        "failed"
    );
    world.set("profiles", "surprise", 1);
    assert_eq!(status(&world.glas(&["doctor", "--json"]).exits(1), "catalog"), "failed");
    world.write("other/store.db", "This is no database. ".repeat(100));
    let ran =
        world.finish(world.command(&["doctor", "--json"]).env("GLAS_HOME", world.path("other")));
    assert_eq!(status(&ran.exits(1), "data folder"), "failed");
}
