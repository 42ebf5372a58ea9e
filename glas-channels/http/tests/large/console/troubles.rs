//! The console when the server restarts, replies are lost and people cross. See `troubles.mjs`.

use glas_testbed::subagents::{copy_entry, scripted_agents};
use glas_testkit::Reply;
use serde_json::json;

use super::{play, scenes};

#[test]
fn the_console_says_what_is_so_when_things_go_wrong() {
    let release = || vec![Reply::shell("touch released")];
    let world =
        scripted_agents([("Release", release()), ("Hang", vec![Reply::hang()]), ("Greet", vec![])]);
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
    play(scenes(&world, "troubles.mjs").env("AUTOMATION", world.token_for("atm:nightly")));
}
