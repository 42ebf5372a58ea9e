//! What the list of profiles says of those that cannot run on the server.

use glas_testbed::subagents::copy_entry;
use glas_testbed::{PROFILE, SECRET, World};
use serde_json::{Value, json};

fn refusal(world: &World, query: &str, has_key: bool) -> Value {
    let (token, mut serve) = (world.token_for("atm:ci"), world.serve_command());
    if !has_key {
        serve.env_remove("TEST_MODEL_KEY");
    }
    let server = world.serve_with(&mut serve);
    let listed = server.client(&token).get(&format!("/v1/profiles{query}")).is(200);
    assert!(!listed.body.contains(SECRET));
    let items = listed.json()["items"].take();
    assert_eq!((&items[0]["ref"], items.get(1)), (&json!(PROFILE), None));
    items[0]["refusal"].clone()
}

#[test]
fn a_check_finds_what_the_server_lacks_and_runs_no_command() {
    let world = World::new([]);
    assert_eq!(refusal(&world, "?check=true", true), Value::Null);
    assert_eq!(refusal(&world, "", false), Value::Null);
    let unset = refusal(&world, "?check=true", false);
    assert_eq!(unset["code"], "credential_unavailable");
    assert!(unset["message"].as_str().unwrap().contains("TEST_MODEL_KEY is not set"), "{unset}");

    world.set("credentials", "source", json!({ "file": world.path("missing") }));
    assert_eq!(refusal(&world, "?check=true", true)["code"], "credential_unavailable");

    world.set("credentials", "source", json!({ "command": ["touch", world.path("ran")] }));
    copy_entry(&world, "credentials", "credential.unused", |entry| {
        entry["source"] = json!({ "env": "UNSET" });
    });
    assert_eq!(refusal(&world, "?check=true", false), Value::Null);
    assert!(!world.path("ran").exists());

    world.write("glas/config.toml", "require_proof = true\n");
    assert!(refusal(&world, "?check=true", true)["hint"].as_str().unwrap().contains("prove"));
}
