//! A session follows what the user does in the checkout between its runs.

use super::*;

/// A colleague's commit, `Pulled`, which adds `pulled.txt`, arrives by `git pull`.
const PULL: &str = "git clone -q . ../colleague; cd ../colleague; echo pulled > pulled.txt
    git add .; git commit -qm Pulled; cd ../repo; git pull -q --ff-only ../colleague";

/// The newest run's records of a sync.
fn syncs(project: &Project) -> Vec<Value> {
    let records = project.world.journal("last").into_iter();
    records.filter(|record| record.kind == "workspace.synced").map(|record| json!(record)).collect()
}

#[test]
fn a_further_run_sees_the_users_changes_and_gets_no_credit_for_them() {
    let project = Project::new("");
    project.start("echo agent > agent.txt");
    project.sh(&format!("git rm -q src/main.py; git commit -qm Own; {PULL}; echo 1 >> README.md"));
    project.go_on("git log --format=%s; git status --short; ls; echo later > later.txt");
    let seen = "Pulled\nOwn\nStart\n M README.md\n?? agent.txt\nREADME.md\nagent.txt\npulled.txt";
    assert_eq!(project.seen(), seen);
    assert_has(&project.told(), "pulled.txt");

    let synced = syncs(&project).remove(0);
    assert_eq!(paths(&synced), ["README.md", "pulled.txt", "src/main.py"]);
    assert_eq!(synced["commit"], project.sh("git rev-parse HEAD"));
    let changes = &project.json("show last")["changes"];
    assert_eq!((paths(changes), &changes["commits"]), (vec!["later.txt"], &json!([])));
    assert_eq!(paths(&project.apply("")), ["agent.txt", "later.txt"]);
}

#[test]
fn an_untouched_checkout_gives_no_sync() {
    let project = Project::new("echo pending >> README.md");
    project.start("echo agent >> README.md");
    project.go_on("cat README.md");
    assert_eq!(project.seen(), "# Sample\npending\nagent");
    assert!(syncs(&project).is_empty());
}

#[test]
fn the_agents_commits_are_rebased_onto_the_checkouts() {
    let project = Project::new("");
    project.start("echo agent > agent.txt; git add .; git commit -qm Agent");
    project.sh(PULL);
    project.go_on("git log --format=%s; git status --short");
    assert_eq!(project.seen(), "Agent\nPulled\nStart");
    assert_eq!(paths(&project.branch("")), ["agent.txt"]);
    assert_eq!(project.sh("git log --format=%s work"), "Agent\nPulled\nStart");
}

#[test]
fn work_that_the_user_applied_and_committed_is_not_offered_again() {
    let project = Project::new("");
    project.start("echo agent >> README.md");
    project.glas("apply last").ok();
    project.sh("git commit -qam Taken");
    project.go_on("git status --short; git log --format=%s; echo new > new");
    assert_eq!(project.seen(), "Taken\nStart");
    assert_eq!(paths(&project.apply("")), ["new"]);
}

#[test]
fn a_path_in_conflict_keeps_the_agents_version_and_both_are_told() {
    let project = Project::new("");
    project.start("echo agent > README.md");
    project.sh("echo user | tee README.md > other.txt");
    let ran = project.go_on("cat README.md other.txt");
    assert_eq!(project.seen(), "agent\nuser");
    ran.says("README.md").says("conflict");
    assert_has(&project.told(), "README.md");
    assert_eq!(syncs(&project)[0]["conflicts"], json!(["README.md"]));
    project.refused("apply last").says("README.md");
}

#[test]
fn a_switch_of_branch_stops_the_sync_with_a_notice() {
    let project = Project::new("");
    project.start("true");
    project.sh(&format!("git switch -qc elsewhere; {LINES}"));
    project.go_on("git branch --show-current; test ! -e lines.txt").says("elsewhere");
    assert_eq!(project.seen(), "main");

    project.sh(&format!("git switch -q main; {PULL}"));
    project.go_on("test -e pulled.txt");
}

#[test]
fn a_sync_can_be_turned_off() {
    let project = Project::new("");
    project.start("true");
    let source = project.json("show last")["source"].clone();
    project.sh(PULL);
    project.go_on_with("--no-sync", "test ! -e pulled.txt");
    assert_eq!(project.json("show last")["source"], source);
    project.chat(&format!("--session {} --no-sync", project.newest("session_id")), "Hi\n").ok();
    assert!(syncs(&project).is_empty());
    project.go_on("test -e pulled.txt");
}

#[test]
fn a_session_outlives_the_commit_that_it_began_on() {
    let project = Project::new(LINES);
    project.start("echo agent > agent.txt; git add .; git commit -qm Agent");
    project.sh("git commit -q --amend -m Amended; git reflog expire --expire=now --all
        git gc -q --prune=now");
    let history = "git log --format=%s; git fsck --no-dangling --no-progress";
    project.go_on_with("--no-sync", history);
    assert_eq!(project.seen(), "Agent\nLines\nStart");
    project.go_on(history);
    assert_eq!(project.seen(), "Agent\nAmended\nStart");
    assert_eq!(paths(&project.branch("")), ["agent.txt"]);
    project.sh("git fsck --strict");
}

#[test]
fn a_session_goes_on_when_its_checkout_has_moved() {
    let project = Project::new("");
    project.start("true");
    project.sh(&format!("{LINES}; mv ../repo ../moved"));
    project.go_on("git log --format=%s").says("--repo");
    assert_eq!(project.seen(), "Start");
    project.go_on_with("--repo ../moved", "git log --format=%s");
    assert_eq!(project.seen(), "Lines\nStart");
}

#[test]
fn through_a_days_work_what_is_shown_is_what_happens() {
    let project = Project::new(&format!("{LINES}; echo pending >> README.md; echo mine > notes"));
    project.start("sed -i 's/^10$/agent/' lines.txt; git commit -qm Agent lines.txt");
    project.sh(&format!("sed -i 's/^190$/user/' lines.txt; {PULL}"));
    project.go_on("grep '[a-z]' lines.txt; cp pulled.txt copy.txt");
    assert_eq!(project.seen(), "agent\nuser");

    let before = project.state();
    assert_eq!(paths(&project.apply("lines.txt")), ["lines.txt"]);
    assert_eq!(project.sh("grep '[a-z]' lines.txt"), "agent\nuser");
    assert_eq!(paths(&project.branch("")), ["copy.txt", "lines.txt"]);
    assert_eq!(project.sh("git show work:lines.txt | grep '[a-z]'"), "agent");
    project.glas("undo last").ok();
    project.sh("git branch -D work");
    assert_eq!(project.state(), before);
}
