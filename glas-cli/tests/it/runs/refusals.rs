//! What cannot run as written is refused, or is an error that makes no run.

use std::os::unix::fs::PermissionsExt as _;

use glas_testbed::{PROFILE, Ran, World};
use serde_json::json;

use super::{files, journal, recorded};

#[track_caller]
fn assert_refused(world: &World, ran: Ran, code: &str) {
    let evidence = ran.exits(3).json();
    assert_eq!([&evidence["outcome"], &evidence["error"]["code"]], ["refused", code]);
    assert!(evidence["sandbox"].is_null() && evidence["changes"].is_null(), "{evidence}");
    assert_eq!(world.glas(&["runs", "--json"]).ok().json()[0], evidence);
    assert_eq!(journal(world).last().unwrap()["error"]["code"], code);
    assert!(recorded(world, "sandbox.created", "sandbox_id").is_empty());
    assert!(world.model.requests().is_empty());
    let copies = files(&world.path("glas")).into_keys().filter(|file| file.ends_with("main.py"));
    assert_eq!(copies.count(), 0);
}

#[test]
fn each_refusal_is_recorded_and_leaves_nothing() {
    for (folder, field, value, code) in [
        ("profiles", "id", json!("harness.other"), "profile_unknown"),
        ("profiles", "enabled", json!(false), "profile_disabled"),
        (
            "profiles",
            "readiness",
            json!({ "state": "blocked", "reason": "No." }),
            "profile_blocked",
        ),
        ("profiles", "credential_routes", json!([]), "profile_incompatible"),
        ("profiles", "limits.max_cost_usd", json!(1), "profile_incompatible"),
        ("sandboxes", "provider", json!("elsewhere"), "profile_incompatible"),
        ("credentials", "source", json!({ "env": "UNSET" }), "credential_unavailable"),
        ("credentials", "source", json!({ "file": "missing" }), "credential_unavailable"),
        ("credentials", "source", json!({ "command": ["false"] }), "credential_unavailable"),
        ("sandboxes", "config.read_only", json!(["~/missing"]), "sandbox_unavailable"),
    ] {
        let world = World::new([]);
        world.set(folder, field, value);
        assert_refused(&world, world.run(&["--json"]), code);
    }
    let world = World::new([]);
    world.write("glas/catalog/profiles/twin.yml", world.read("glas/catalog/profiles/test.yaml"));
    assert_refused(&world, world.run(&["--json"]), "profile_ambiguous");
}

#[test]
fn a_missing_or_failing_bubblewrap_never_falls_back_to_the_host() {
    let world = World::new([]);
    let git = world.finish(world.program("sh").args(["-c", "command -v git"])).ok().stdout;
    std::os::unix::fs::symlink(git.trim(), world.path("home/git")).unwrap();
    let run = || world.finish(world.run_command().arg("--json").env("PATH", world.path("home")));
    assert_refused(&world, run().says("bubblewrap"), "sandbox_unavailable");

    // Written by another process, so that no fork of this one holds it open when it is run.
    world.write("cwd/stub", "#!/bin/sh\necho 'cannot nest' >&2\nexit 1\n");
    world.finish(world.program("cp").args(["stub", "../home/bwrap"])).ok();
    std::fs::set_permissions(world.path("home/bwrap"), std::fs::Permissions::from_mode(0o755))
        .unwrap();
    assert_refused(&world, run().says("cannot nest"), "sandbox_unavailable");
}

#[test]
fn a_bad_request_or_catalog_exits_with_2_and_makes_no_run() {
    let world = World::new([]);
    for (repo, cause) in [("../missing", "missing"), ("../repo/README.md", "README.md")] {
        world.glas(&["run", "-p", PROFILE, "--repo", repo, "Go"]).exits(2).says(cause);
    }
    world.glas(&["run", "--repo", "../repo", "Go"]).exits(2).says("profile");
    world.run(&["--actor", "nobody"]).exits(2).says("adm");
    for (field, value) in [("surprise", "x"), ("contract_version", "2.0"), ("repo", "relative")] {
        let mut request = json!({ "contract_version": "1.0", "harness_profile_ref": PROFILE,
                                  "title": "T", "description": "D" });
        request[field] = value.into();
        world.write("cwd/request.json", request.to_string());
        world.glas(&["run", "--request", "request.json"]).exits(2).says(field);
    }
    world.write("cwd/broken/routes/a.yaml", "id: hunter2\nid: hunter2\n");
    let ran = world.run(&["--json", "--catalog", "broken"]).exits(2).says("a.yaml:2");
    assert!(ran.stdout.is_empty() && !ran.stderr.contains("hunter2"), "{ran}");
    assert_eq!(world.glas(&["runs", "--json"]).ok().json(), json!([]));
}
