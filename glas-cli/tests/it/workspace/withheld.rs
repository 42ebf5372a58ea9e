//! A path that a rule denies for reading is absent from the sandbox.

use glas_core::journal::{WorkspaceWithheld, bodies};

use super::archives::unpacked;
use super::*;

const SECRET: &str = "echo PLANTED 1 > secrets.txt; git add .; git commit -qm Secret
    echo PLANTED 2 > secrets.txt; git commit -qam Again";
const NOTICE: &str = "since a rule denies reading: secrets.txt";

fn deny(project: &Project, path: &str) {
    let rule = json!({ "id": "private", "decision": "deny", "effects": ["read"], "paths": [path] });
    project.world.rule(rule);
}

#[test]
fn no_command_finds_the_content_and_everyone_is_told() {
    let project = Project::new(SECRET);
    deny(&project, "secrets.txt");
    let script = "cat secrets.txt || true; git show HEAD:secrets.txt; git log -p
        git cat-file --batch-all-objects --batch | grep -a -e PLANT -e withholds
        echo more >> README.md; git add -A; git commit -qm Mine";
    project.start(script).says(NOTICE);
    assert_has(&project.seen(), "a rule withholds the content");
    let request = project.world.model.requests().pop().unwrap();
    assert!(!request.mentions("PLANTED"));
    assert_has(&request.system(), "deny reading these paths: secrets.txt");
    let records: Vec<WorkspaceWithheld> = bodies(&project.world.journal("last")).unwrap();
    assert_eq!((records[0].paths.join(" "), records[0].count), ("secrets.txt".into(), 1));

    project.sh("echo PLANTED 3 > secrets.txt; git commit -qam Third");
    project.go_on("git log -p; git status --short; echo mine > secrets.txt");
    assert_lacks(&project.seen(), "PLANTED");
    assert_eq!(paths(&project.branch("")), ["README.md"]);
    let applied = project.apply("");
    assert_eq!(
        (paths(&applied), left_behind(&applied)),
        (vec!["README.md"], vec!["secrets.txt withheld".into()])
    );
    assert_eq!(project.sh("cat secrets.txt"), "PLANTED 3");
}

#[test]
fn a_session_that_has_had_the_file_is_refused_and_its_work_still_applies() {
    let project = Project::new(SECRET);
    project.start("touch made");
    deny(&project, "secrets.txt");
    let (session, run) = (project.newest("session_id"), project.newest("run_id"));
    let refused = project.glas(&format!("run Work --session {session}")).exits(3);
    refused.says("already holds: secrets.txt").says("start a new session").says("`/model`");
    assert_eq!(paths(&project.json(&format!("apply {run}"))), ["made"]);
    project.start("test ! -e secrets.txt");
}

#[test]
fn a_session_of_the_first_release_goes_on_unless_it_has_had_the_file() {
    let project = unpacked("checkout");
    deny(&project, "secrets.txt");
    project.sh("echo PLANTED > secrets.txt; git add secrets.txt; git commit -qm Secret");
    project.go_on("test ! -e secrets.txt; git log -p; git status --short").says(NOTICE);
    assert_lacks(&project.seen(), "PLANTED");

    let project = unpacked("checkout");
    deny(&project, "untracked.txt");
    let go_on = format!("run Work --session {}", project.newest("session_id"));
    project.glas(&go_on).exits(3).says("already holds: untracked.txt");
}

#[test]
fn under_looser_rules_the_file_arrives_or_the_user_is_told() {
    let project = Project::new(SECRET);
    deny(&project, "secrets.txt");
    project.start("true");
    project.world.edit("tools", |tools| drop(tools["rules"].as_array_mut().unwrap().pop()));
    project
        .go_on_with("--no-sync", "test ! -e secrets.txt")
        .says("under earlier rules: secrets.txt");
    project.go_on("git status --short; cat secrets.txt; git show HEAD^:secrets.txt");
    assert_eq!(project.seen(), "PLANTED 2\nPLANTED 1");
}
