//! `claude` for `glas.claude`, wherever a person names a profile.

use glas_testbed::World;
use glas_testkit::Reply;
use serde_json::{Value, json};

#[test]
fn a_plain_name_is_recorded_in_full_and_found_again() {
    let world = World::new([]);
    let ran = world.glas(&["run", "-p", "anthropic", "--json", "Go"]).exits(3);
    assert_eq!(
        ran.says("export ANTHROPIC_API_KEY").evidence().profile.reference,
        "glas.anthropic@1.0.0"
    );
    for (name, count) in [("anthropic", 1), ("glas.anthropic", 1), ("openai", 0)] {
        let runs = world.glas(&["runs", "-p", name, "--json"]).ok().json();
        assert_eq!(runs.as_array().unwrap().len(), count, "{name}");
    }
    world.glas(&["prove", "anthropic@1.0.0"]).exits(3).says("ANTHROPIC_API_KEY");
    world.glas(&["policy", "explain", "-p", "codex", "git push"]).ok().says("no-push");
    world.glas(&["run", "-p", "antropic", "Go"]).exits(3).says("`glas.anthropic`");
    let token = world
        .glas(&["token", "create", "--actor=atm:ci", "--harness-profile=claude", "--json"])
        .ok();
    assert_eq!(token.json()["grant"]["profiles"], json!(["glas.claude"]));
}

#[test]
fn a_profile_with_that_very_id_wins_and_its_session_never_moves_to_the_built_in_one() {
    let world = World::new([Reply::text("Done.")]);
    world.set("profiles", "id", "anthropic");
    let first = world.glas(&["run", "-p", "anthropic", "--json", "Go"]).ok().evidence();
    assert_eq!(first.profile.reference, "anthropic@1.0.0");
    world.glas(&["profiles"]).ok().says("  glas.anthropic ");
    world.set("profiles", "id", "another");
    let again = ["run", "-p", "anthropic", "--session", &first.session_id.unwrap(), "Go on"];
    world.glas(&again).exits(3).says("no profile `anthropic@1.0.0`");
}

#[test]
fn a_missing_key_names_the_way_with_a_subscription() {
    let world = World::new([]);
    let mut doctor = world.command(&["doctor", "-p", "claude"]);
    let ran = world.finish(doctor.env("PATH", world.path("cwd"))).exits(1);
    let ran = ran.says("npm install -g @anthropic-ai/claude-code").says("export ANTHROPIC_API_KEY");
    ran.says("the profile `claude-subscription`").says("claude setup-token");
    assert!(!world.glas(&["doctor", "-p", "anthropic"]).exits(1).stdout.contains("subscription"));
}

#[test]
fn the_spending_cap_is_met_before_the_token_limit() {
    let world = World::new([]);
    let listed = world.glas(&["profiles", "--json"]).ok().json();
    for name in ["claude", "codex", "opencode", "anthropic", "openai", "openrouter"] {
        let is_it = |it: &&Value| it["ref"] == format!("glas.{name}@1.0.0");
        let prices = &listed.as_array().unwrap().iter().find(is_it).unwrap()["prices"];
        let cheapest = prices["cache_read"].as_f64().or(prices["input"].as_f64()).unwrap();
        world.glas(&["profiles", "new", &format!("my.{name}"), "--from", name]).ok();
        let written = world.read(&format!("glas/catalog/profiles/my.{name}.yaml"));
        let limit = |key: &str| -> f64 {
            written.lines().find_map(|line| line.trim().strip_prefix(key)).unwrap().parse().unwrap()
        };
        assert!(limit("max_tokens: ") * cheapest / 1e6 > limit("max_cost_usd: "), "{name}");
    }
}
