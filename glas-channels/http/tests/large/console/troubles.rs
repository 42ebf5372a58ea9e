//! The console when the server restarts, replies are lost and people cross. See `troubles.mjs`.

use glas_testbed::subagents::{copy_entry, scripted_agents};
use glas_testkit::Reply;
use serde_json::{Value, json};

use super::{play, scenes};

#[test]
fn the_console_says_what_is_so_when_things_go_wrong() {
    let release = || vec![Reply::shell("touch released")];
    // The first run's reply counts as played in the follow-up.
    let follow_up = vec![Reply::shell("touch released"); 2];
    let world = scripted_agents([
        ("An operator's word", follow_up),
        ("Release", release()),
        ("Hang", vec![Reply::hang()]),
        ("Greet", vec![]),
    ]);
    world
        .set("profiles", "limits.timeout_seconds", 900)
        .rule(json!({ "id": "releases", "decision": "ask", "commands": ["touch released"] }));
    world.write("glas/config.toml", "[serve]\nmax_runs = 2\n");
    let absent = json!({
        "contract_version": "1.0",
        "id": "rein-absent",
        "extension": "acp",
        "capabilities": ["shell_execution"],
        "config": { "program": "an-agent-that-is-not-installed" },
    });
    world.write("glas/catalog/reins/absent.yaml", absent.to_string());
    copy_entry(&world, "profiles", "harness.absent", |profile| {
        profile["rein"] = json!({ "id": "rein-absent", "requires": [], "enforcement": "observed" });
    });
    let mut brief: Value =
        serde_json::from_str(&world.read("glas/catalog/profiles/test.yaml")).unwrap();
    brief["id"] = json!("harness.brief");
    brief["limits"]["timeout_seconds"] = json!(3);
    world.write("glas/catalog/profiles/brief.yaml", brief.to_string());
    play(scenes(&world, "troubles.mjs").env("OWNER", world.token_for("adm:ann")));
}
