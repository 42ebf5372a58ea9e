//! `key` and `verify`, on bundles of real runs.

use glas_testbed::{Ran, World};
use glas_testkit::Reply;
use serde_json::{Value, json};

/// A finished run, with `run.json`, `run.patch` and `glas.pem` in the current folder.
fn exported() -> World {
    let world = World::new([Reply::shell("echo made > made.txt"), Reply::text("Done.")]);
    world.run(&[]).ok();
    world.glas(&["export", "last", "--output", "run.json"]).ok();
    world.write("cwd/run.patch", world.glas(&["diff", "last", "--sealed"]).ok().stdout);
    world.write("cwd/glas.pem", world.glas(&["key"]).ok().stdout);
    world
}

/// `verify` as a stranger runs it, with folders that do not exist.
fn verify(world: &World, flags: &[&str]) -> Ran {
    let mut command = world.command(&["verify", "run.json", "--key", "glas.pem"]);
    let ran =
        world.finish(command.args(flags).env_remove("GLAS_HOME").env("HOME", world.path("none")));
    assert!(!world.path("none").exists());
    ran
}

#[test]
fn a_stranger_can_check_a_run_and_its_patch() {
    let world = exported();
    verify(&world, &[]).ok().says("not checked");
    let verified = verify(&world, &["--patch", "run.patch", "--json"]).ok().json();
    assert_eq!(verified["evidence"], json!(world.evidence("last")));
    assert_eq!(verified["key_id"], world.glas(&["key", "--json"]).ok().json()["id"]);
    verify(&world, &["--patch", "glas.pem"]).exits(1).says("the patch is not the run's");
    verify(&world, &["--key", "run.patch"]).exits(2).says("run.patch: there is no public key");

    let mut bundle: Value = serde_json::from_str(&world.read("cwd/run.json")).unwrap();
    assert_eq!(bundle["records"].as_array().unwrap().len(), world.journal("last").len());
    bundle["records"].as_array_mut().unwrap().remove(1);
    world.write("cwd/run.json", bundle.to_string());
    assert_eq!(verify(&world, &[]).exits(1).says("record 2 was dropped").stdout, "");
}

#[test]
fn the_documented_openssl_check_works() {
    let page = include_str!("../../../docs/evidence.md");
    let block = page.split("```").find(|block| block.contains("openssl pkeyutl")).unwrap();
    let world = exported();
    let check =
        || world.finish(world.program("sh").args(["-ec", block.strip_prefix("sh").unwrap()]));
    check().ok().says("Signature Verified Successfully").says("run.patch: OK");
    world.write("cwd/glas.pem", world.glas(&["key", "--rotate"]).ok().stdout);
    check().exits(1);
}

#[test]
fn old_bundles_verify_after_a_rotation() {
    let world = exported();
    world.write("cwd/glas.pem", world.glas(&["key", "--rotate"]).ok().stdout);
    verify(&world, &[]).exits(1).says("key --all");
    world.write("cwd/all.pem", world.glas(&["key", "--all"]).ok().stdout);
    verify(&world, &["--key", "all.pem"]).ok();
    assert_eq!(world.glas(&["key", "--all", "--json"]).ok().json().as_array().unwrap().len(), 2);
}

#[test]
fn evidence_that_was_changed_in_the_store_is_not_exported() {
    let world = World::new([Reply::call("unknown", json!({})), Reply::text("Done.")]);
    world.run(&[]).ok();
    let change = "UPDATE runs SET doc = json_set(doc, '$.evidence.actor.id', 'other', '$.evidence.tool_calls.denied', 0)";
    rusqlite::Connection::open(world.path("glas/store.db")).unwrap().execute(change, ()).unwrap();
    let refused = world.glas(&["export", "last", "--output", "run.json"]).exits(1);
    refused.says("they differ in `actor.id`, `tool_calls.denied`");
    assert!(!world.path("cwd/run.json").exists());
}

#[test]
fn nor_is_evidence_with_a_changed_field_that_no_record_repeats() {
    let world = exported();
    let store = rusqlite::Connection::open(world.path("glas/store.db")).unwrap();
    let original: String = store.query_row("SELECT doc FROM runs", (), |row| row.get(0)).unwrap();
    for (field, value) in [
        ("changes.files", json!([])),
        ("source.repo", json!("/elsewhere")),
        ("started_at", json!("2020-01-01T00:00:00Z")),
        ("session_id", json!("ses_other")),
        ("rein.enforcement", json!("gated")),
        ("model.id", json!("other")),
        ("summary", Value::from("All tests pass.")),
    ] {
        let change = "UPDATE runs SET doc = json_set(?1, '$.evidence.' || ?2, json(?3))";
        store.execute(change, (&original, field, value.to_string())).unwrap();
        world
            .glas(&["export", "last", "--output", "again.json"])
            .exits(1)
            .says("whose digest is in `run.finished`");
    }
}

#[test]
fn a_secret_that_is_part_of_a_name_does_not_keep_a_run_from_being_exported() {
    let world = World::new([Reply::text("Done.")]);
    let with_key = |mut command: std::process::Command| {
        world.finish(command.env("TEST_MODEL_KEY", "harness.test")).ok()
    };
    with_key(world.run_command());
    world.glas(&["audit", "last", "--json"]).says("[glas:masked:credential.test]@1.0.0");
    with_key(world.command(&["export", "last", "--output", "again.json"]));
}

#[test]
fn a_refusal_is_signed_too() {
    let world = World::new([]);
    world.set("profiles", "enabled", false).run(&[]).exits(3);
    world.glas(&["export", "last", "--output", "run.json"]).ok();
    world.write("cwd/glas.pem", world.glas(&["key"]).ok().stdout);
    verify(&world, &[]).ok().says("refused");
    verify(&world, &["--patch", "glas.pem"]).exits(1).says("the run has no patch");
}
