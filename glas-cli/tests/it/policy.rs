//! `policy explain` and `policy replay`.

use glas_testbed::{PROFILE, Ran, World};
use glas_testkit::Reply;
use serde_json::json;

fn explain(world: &World, arguments: &[&str]) -> Ran {
    world.finish(
        world.command(&["policy", "explain", "--tool-profile", "tools.test"]).args(arguments),
    )
}

#[test]
fn a_line_is_explained_part_by_part() {
    let world = World::new([]);
    world.rule(json!({ "id": "ci", "decision": "ask", "paths": [".github/**"] }));
    world.rule(json!({ "id": "no-push", "decision": "deny", "commands": ["git push *"], "reason": "A person publishes." }));
    let line = r#"echo "a b" > .github/x && git push "$REMOTE""#;
    insta::assert_snapshot!(explain(&world, &[line]), @r#"
    exit 0
    --- stdout
    decision  deny (no-push)
    reason    A person publishes.
    undo      restores the workspace's files; not ignored paths, or what a command sent over a network

    EFFECT   DECISION        MATCHING RULES  TARGET
    execute  allow (work)    work            echo "a b"
    write    ask (ci)        work, ci        .github/x
    execute  deny (no-push)  work, no-push   git push <unknown>
    --- stderr
    "#);
    let by_profile = world.glas(&["policy", "explain", "-p", PROFILE, line, "--json"]).ok().json();
    assert_eq!(by_profile, explain(&world, &[line, "--json"]).json());
    assert_eq!(by_profile["rule"], "no-push");
}

#[test]
fn the_actor_and_the_repos_links_count() {
    let world = World::new([]);
    world.rule(
        json!({ "id": "source", "decision": "deny", "paths": ["src/**"], "actors": ["atm"] }),
    );
    std::os::unix::fs::symlink("src", world.path("repo/link")).unwrap();
    let rule = |flags: &[&str]| {
        let call = ["--json", "--tool", "read_file", "--arguments", r#"{"path": "link/main.py"}"#];
        explain(&world, &[&call, flags].concat()).ok().json()["rule"].clone()
    };
    assert_eq!(rule(&["--actor", "atm:ci", "--repo", "../repo"]), "source");
    assert_eq!(rule(&["--repo", "../repo"]), "work");
    assert_eq!(rule(&["--actor", "atm:ci"]), "work");
}

#[test]
fn a_call_that_cannot_be_asked_about_is_bad_usage() {
    let world = World::new([]);
    explain(&world, &[]).exits(2);
    explain(&world, &["ls", "--tool", "grep"]).exits(2);
    explain(&world, &["ls", "--repo", "missing"]).exits(2).says("missing");
    explain(&world, &["--tool", "grep", "--arguments", "{pattern}"]).exits(2).says("not JSON");
    world.glas(&["policy", "explain", "ls"]).exits(2).says("--tool-profile");
}

#[test]
fn replay_lists_what_would_change_and_runs_nothing() {
    let world =
        World::new([Reply::shell("ls"), Reply::shell("touch made.txt"), Reply::text("Done.")]);
    world.run(&[]).ok();
    let journal = world.journal("last");
    let replay = ["policy", "replay", "last", "--tool-profile", "tools.test"];
    assert_eq!(world.glas(&replay).ok().stdout, "0 of 2 decisions would change.\n");

    world.rule(json!({ "id": "no-touch", "decision": "deny", "commands": ["touch *"] }));
    world.glas(&replay).ok().says("allow (work)  deny (no-touch)").says("1 of 2 decisions");
    let calls = world.finish(world.command(&replay).arg("--json")).ok().json();
    assert_eq!([&calls[0]["changed"], &calls[1]["changed"]], [false, true]);
    assert_eq!((world.journal("last"), world.model.requests().len()), (journal, 3));
}
