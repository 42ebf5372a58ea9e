//! `diff` shows what `apply` writes, and both find the run that was meant.

use glas_testbed::subagents::{scripted_agents, tasks};

use super::*;

/// A session whose first run made `a` and `b`, and whose second made `c`.
fn two_runs() -> Project {
    let project = Project::new("");
    project.start("echo in-a > a; echo in-b > b");
    project.go_on("echo in-c > c");
    project
}

#[test]
fn a_review_covers_all_of_a_sessions_unapplied_runs() {
    let project = two_runs();
    assert_eq!(project.json("diff last")["kind"], "pending");
    let summary = project.glas("diff last --stat").ok().says("3 files");
    assert_lacks(&summary.stdout, "in-a");
    assert_eq!(paths(&project.apply("")), ["a", "b", "c"]);
}

#[test]
fn after_an_apply_the_review_shows_what_was_written() {
    let project = two_runs();
    let before = project.glas("diff last").ok().says("+in-a").stdout;
    project.glas("apply last").ok();
    assert_eq!(project.json("diff last")["kind"], "applied");
    assert_eq!(project.glas("diff last").ok().stdout, before);
    assert!(paths(&project.json("apply last")).is_empty());
    project.glas("undo last").ok();
    assert_eq!(project.json("diff last")["kind"], "pending");
}

#[test]
fn the_chat_shows_the_same_review() {
    let project = two_runs();
    project.glas("apply last a").ok();
    let session = format!("--session {}", project.newest("session_id"));
    let shown = project.chat(&session, "/diff\n").ok();
    assert_has(&shown.stdout, project.glas("diff last").ok().says("+in-b").stdout.trim_end());
    assert_lacks(&shown.stdout, "+in-a");
}

#[test]
fn the_sealed_patch_is_the_runs_own_and_verifies() {
    let project = two_runs();
    let sealed = project.glas("diff last --sealed").ok().says("+in-c").stdout;
    assert_lacks(&sealed, "+in-a");
    project.world.write("cwd/patch", sealed);
    project.world.write("cwd/key.pem", project.glas("key").ok().stdout);
    project.glas("export last --output run.json").ok();
    project.glas("verify run.json --key key.pem --patch patch").ok();
}

/// Asserts that the review of `run` is its sealed patch, and returns that.
#[track_caller]
fn sealed_review(world: &World, run: &str) -> String {
    let review = world.glas(&["diff", run, "--json"]).ok().json();
    assert_eq!((&review["kind"], &review["repo"]), (&json!("sealed"), &Value::Null));
    let patch = world.glas(&["diff", run]).ok().stdout;
    assert_eq!(patch, world.glas(&["diff", run, "--sealed"]).ok().stdout);
    patch
}

#[test]
fn with_nothing_to_apply_to_the_review_is_the_sealed_patch() {
    let project = two_runs();
    project.glas(&format!("{GC} --unapplied")).ok();
    assert_has(&sealed_review(&project.world, "last"), "+in-c");

    project.start_with(&format!("--repo-url file://{}", project.world.arg("repo")), "echo d > d");
    assert_has(&sealed_review(&project.world, "last"), "+d");

    project.world.set("profiles", "sandbox.workspace_access", "none");
    project.start_with("", "echo e > e");
    assert_has(&sealed_review(&project.world, "last"), "+e");
}

#[test]
fn a_subagents_review_is_its_sealed_patch() {
    let world =
        scripted_agents([("Do the task", vec![tasks(&["Help"])]), ("Help", vec![write_file("a")])]);
    world.run(&[]).ok();
    let runs = world.glas(&["runs", "--json"]).ok().json();
    let child = runs.as_array().unwrap().iter().find(|run| run["parent_run_id"].is_string());
    assert_has(&sealed_review(&world, child.unwrap()["run_id"].as_str().unwrap()), "+written");
}

#[test]
fn inside_a_checkout_the_default_run_is_that_checkouts_newest() {
    let project = Project::new("git clone -q . ../other");
    project.start("echo mine > mine");
    project.start_with("--repo ../other", "echo theirs > theirs");
    let status = || project.sh("git status --short; git -C ../other status --short");

    project.glas_in("repo", "apply last").ok();
    assert_eq!(status(), "?? mine");
    project.glas_in("repo/src", "undo").ok();
    assert_eq!(status(), "");
    for (folder, file) in [("repo/src", "mine"), ("other", "theirs"), ("cwd", "theirs")] {
        assert_eq!(paths(&project.glas_in(folder, "diff --json").ok().json()), [file], "{folder}");
    }
    project.glas_in("repo", "apply").ok();
    assert_eq!(status(), "?? mine");
}

#[test]
fn a_checkout_with_no_run_of_its_own_changes_no_other() {
    let project = Project::new("git clone -q . ../other");
    project.start_with("--repo ../other", "echo theirs > theirs");
    for line in ["apply", "apply last --branch work", "undo last", "chat --session last"] {
        project.glas_in("repo", line).exits(2).says("works on");
    }
    assert_eq!(project.sh("git -C ../other status --short"), "");
}

#[test]
fn a_run_that_came_through_the_api_is_not_a_checkouts_last() {
    let project = Project::new("");
    project.start("echo typed > typed");
    project.plan([write_file("served")]);
    let world = &project.world;
    let token = world.token(&["--operator"]);
    let server = world.serve_with(&mut project.command("serve --listen 127.0.0.1:0"));
    let api = server.client(&token);
    api.finished(&api.start(&world.request()));
    project.glas_in("repo", "apply last").ok();
    assert_eq!(project.sh("git status --short"), "?? typed");
}

#[test]
fn a_sessions_id_can_be_shortened() {
    let project = two_runs();
    let id = project.newest("session_id");
    let short = id.get(..12).unwrap();
    project.run(&format!("--session {short}"), "test -e c");
    assert_eq!(project.newest("session_id"), id);
    project.glas(&format!("sessions end {short}")).ok();
    assert_eq!(project.json("sessions")[0]["state"], "dead");
}

#[test]
fn a_file_too_large_for_checkpoints_is_named_and_hides_no_edit() {
    let project = Project::new("");
    let ran = project.start("echo edit >> README.md; truncate -s 257M run.log");
    let evidence = project.json("show last");
    assert_eq!(paths(&evidence["changes"]), ["README.md"]);
    assert_eq!(left_behind(&evidence), ["run.log too_large"]);
    ran.says("run.log");
    project.glas("diff last").ok().says("+edit").says("run.log");
    let applied = project.apply("");
    assert_eq!(
        (paths(&applied), left_behind(&applied)),
        (vec!["README.md"], left_behind(&evidence))
    );

    assert_eq!(paths(&project.json("apply last --include run.log")), ["run.log"]);
    assert_eq!(project.sh("stat -c %s run.log"), (257 << 20).to_string());
}

#[test]
fn a_file_too_large_for_the_patch_is_named_and_applied() {
    let project = Project::new("");
    project.start("echo edit >> README.md; truncate -s 33M build.bin");
    for listing in ["show last", "diff last"] {
        assert_eq!(project.json(listing)["not_in_patch"], json!(["build.bin"]), "{listing}");
    }
    let shown = project.glas("diff last").ok().says("+edit").says("build.bin");
    project.world.write("patch", shown.stdout);
    project.sh("git apply --check ../patch");
    assert_eq!(paths(&project.json("diff last")), ["README.md", "build.bin"]);
    assert_eq!(paths(&project.json("apply last")), ["README.md", "build.bin"]);
    assert_eq!(project.sh("stat -c %s build.bin"), (33 << 20).to_string());
}
