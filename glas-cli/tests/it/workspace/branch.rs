//! A branch holds the agent's work, all of it listed, and none of the user's.

use super::*;

/// An untracked key, a password in a file that git is told to skip, and an edit.
const PRIVATE: &str = "echo empty > settings; git add .; git commit -qm Settings
    git update-index --skip-worktree settings; echo planted-password > settings
    echo planted-key > prod-key.json; echo '# planted-edit' >> src/main.py";

#[track_caller]
fn assert_nothing_private_is_stored(project: &Project) {
    assert_lacks(&project.sh("git cat-file --batch-all-objects --batch"), "planted-");
}

#[test]
fn the_users_pending_files_stay_off_a_branch() {
    let project = Project::new(PRIVATE);
    project.start("echo more >> README.md; git commit -qm Mine README.md; echo new > new");
    let made = project.branch("");
    assert_eq!(paths(&made), ["README.md", "new"]);
    assert_nothing_private_is_stored(&project);

    let commits = &made["commits"];
    assert_eq!(column(commits, "id").join("\n"), project.sh("git rev-list --reverse ..work"));
    assert_eq!([paths(&commits[0]), paths(&commits[1])], [["README.md"], ["new"]]);
    assert_eq!(commits[0]["id"], project.json("show last")["changes"]["commits"][0]);
    project.sh("git fsck --strict");
}

#[test]
fn a_commit_that_swept_up_pending_files_needs_the_users_word() {
    let project = Project::new(PRIVATE);
    project.start("echo more >> README.md; git add -A; git commit -qm All");
    let refusal = project.refused("apply last --branch work");
    refusal.says("prod-key.json").says("src/main.py").says("--with-uncommitted");
    assert_nothing_private_is_stored(&project);

    let made = project.branch("--with-uncommitted");
    for file in ["README.md", "prod-key.json", "src/main.py"] {
        assert!(paths(&made).contains(&file), "{file} in {made}");
    }
}

#[test]
fn a_pending_file_is_found_in_a_commit_though_a_later_one_removes_it() {
    let project = Project::new(PRIVATE);
    project.start(
        "git add prod-key.json; git commit -qm Oops
        git rm -q --cached prod-key.json; echo new > new; git add new; git commit -qm Better",
    );
    project.refused("apply last --branch work").says("prod-key.json");
}

#[test]
fn only_the_agents_edit_of_a_file_with_pending_edits_is_on_the_branch() {
    let project = Project::new(&format!("{LINES}; echo planted-edit >> lines.txt"));
    project.start("sed -i 's/^10$/agent/' lines.txt");
    assert_eq!(paths(&project.branch("")), ["lines.txt"]);
    assert_eq!(project.sh("git show work:lines.txt | grep '[a-z]'"), "agent");
}

#[test]
fn a_merge_that_the_agent_finishes_is_a_merge_commit() {
    let project = Project::new(MERGING);
    project.start("echo both > README.md; git commit -qa --no-edit");
    project.glas("apply last --branch work").ok();
    assert_eq!(project.sh("git rev-parse work^@"), project.sh("git rev-parse main other"));
    assert_eq!(project.sh("git show work:README.md work:merged.txt"), "both\nmerged");
}

#[test]
fn the_agents_other_branch_is_reported_and_can_be_taken() {
    let project = Project::new("git branch users-own");
    let ran = project.start(
        "git switch -qc fix; echo fixed > fixed; git add .; git commit -qm Repair; git switch -q main",
    );
    for listing in ["show last", "diff last"] {
        let refs = &project.json(listing)["other_refs"];
        assert_eq!([column(refs, "name"), column(refs, "title")], [["fix"], ["Repair"]]);
    }
    ran.says("--from");
    let tip = project.json("show last")["other_refs"][0]["commit"].clone();
    let made = project.branch("--from fix");
    assert_eq!((paths(&made), &made["commit"]), (vec!["fixed"], &tip));
    assert_eq!(project.json("diff last")["other_refs"], json!([]));
}

#[test]
fn the_agents_stash_is_reported_and_can_be_taken() {
    let project = Project::new("echo users >> README.md; git stash -q");
    project.start("echo shelved >> README.md; echo new > new; git stash -qu");
    assert_eq!(column(&project.json("show last")["other_refs"], "name"), ["stash@{0}"]);
    assert_eq!(paths(&project.apply("--from stash@{0}")), ["README.md", "new"]);
    assert_eq!(project.sh("tail -1 README.md; git stash list | wc -l"), "shelved\n1");
}
