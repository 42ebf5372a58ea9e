//! The console's list of runs and its Usage page, in Chromium. The person's side is in `console/usage.mjs`.

use glas_testbed::subagents::{add_other_profile, scripted_agents};
use glas_testbed::{PROFILE, installed};
use glas_testkit::Reply;
use serde_json::json;

use crate::writes::write;

#[test]
fn a_person_finds_runs_and_sees_what_they_cost() {
    let world = scripted_agents([
        ("Fix the LOGIN", vec![Reply::text("Done").usage(2000, 0)]),
        ("Écrire", vec![Reply::text("Done").usage(500, 0)]),
        ("For free", vec![Reply::text("Done").usage(9000, 0)]),
        ("Ask first", vec![write("new").usage(250, 0)]),
    ]);
    add_other_profile(&world, |profile| profile["model"]["id"] = json!("<b>local</b>"), |_| {});
    world.set("profiles", "model.prices", json!({ "input": 1000, "output": 0 })).set(
        "profiles",
        "limits.timeout_seconds",
        900,
    );
    crate::writes::ask_before_writes(&world);
    world.write("other/file", "");
    world.write("cwd/browser.mjs", include_str!("console/browser.mjs"));
    world.write("cwd/usage.mjs", include_str!("console/usage.mjs"));
    let server = world.serve();

    let played = world
        .program("node")
        .arg("usage.mjs")
        .env("PLAYWRIGHT", installed("browser/node_modules/playwright-core"))
        .env("GLAS", glas_testbed::binary())
        .env("SERVER", server.url(""))
        .env("TOKEN", world.token(&["--operator"]))
        .env("PROFILE", PROFILE)
        .env("REPO", world.path("repo"))
        .env("OTHER_REPO", world.path("other"))
        .output()
        .unwrap();
    let [stdout, stderr] =
        [&played.stdout, &played.stderr].map(|text| String::from_utf8_lossy(text));
    assert!(played.status.success(), "{stdout}{stderr}");
}
