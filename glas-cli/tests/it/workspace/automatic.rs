//! With `--apply`, each completed run's changes go straight into the checkout.

use super::*;

const APPLYING: &str = "--repo ../repo --apply";

#[test]
fn a_runs_changes_land_and_an_undo_takes_them_back_for_good() {
    let project = Project::new("echo pending >> README.md");
    let before = project.state();
    project.start_with(APPLYING, "echo agent >> README.md; echo 1 > first.txt").says("first.txt");
    assert_eq!(project.sh("cat README.md first.txt"), "# Sample\npending\nagent\n1");
    project.glas("undo").ok();
    assert_eq!(project.state(), before);

    project.go_on_with("--apply", "test ! -e first.txt; echo 2 > second.txt");
    assert_eq!(project.sh("tail -1 README.md; ls *.txt"), "pending\nsecond.txt");
}

#[test]
fn a_bare_undo_takes_back_the_sessions_newest_apply() {
    let project = Project::new("");
    project.start_with(APPLYING, "echo 1 > first.txt");
    project.go_on_with("--apply", "echo 2 > second.txt");
    project.glas("undo").ok().says("second.txt");
    project.glas("undo").ok().says("first.txt");
    assert_eq!(project.sh("git status --short"), "");
    project.refused("undo").says("no apply to take back");
}

#[test]
fn each_message_of_a_chat_is_applied_before_the_next() {
    let project = Project::new("");
    project.plan([write_file("a"), Reply::text("One."), write_file("b")]);
    project.chat(&format!("-p {PROFILE} {APPLYING}"), "one\ntwo\n/undo\n").ok();
    assert_eq!(project.sh("git status --short"), "?? a");
}

#[test]
fn a_conflict_changes_nothing() {
    let project = Project::new("");
    project.start("echo agent > README.md");
    project.sh("echo user > README.md");
    let before = project.state();
    let flags = format!("--session {} --apply", project.newest("session_id"));
    project.attempt(&flags, "echo new > new").says("README.md").says("--conflicts markers");
    assert_eq!(project.state(), before);
    assert_eq!(project.newest("outcome"), "completed");
}

#[test]
fn a_run_that_fails_is_not_applied() {
    let project = Project::new("");
    project.plan([write_file("half"), Reply::status(400, "{}")]);
    project.refused(&format!("run Work -p {PROFILE} {APPLYING}"));
    assert_eq!(paths(&project.apply("")), ["half"]);
}

#[test]
fn files_that_would_run_on_the_host_wait_for_a_person() {
    let held = [
        ".claude/settings.json",
        ".envrc",
        ".husky/pre-commit",
        ".mcp.json",
        ".vscode/tasks.json",
        "scripts/git/pre-push",
    ];
    let project = Project::new("git config core.hooksPath scripts/git");
    let ran = project.plan(held.map(write_file)).start_with(APPLYING, "echo new > new");
    held.into_iter().fold(ran, Ran::says);
    project.go_on_with("--apply", "true");
    assert_eq!(project.sh("git status --short"), "?? new");
    assert_eq!(paths(&project.apply("")), held);
}
