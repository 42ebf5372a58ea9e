//! Merging the agent's work into files that the user has gone on editing.

use super::*;

#[test]
fn edits_in_different_places_of_a_file_are_merged_and_taken_back() {
    let project = Project::new(LINES);
    project.start("sed -i 's/^134$/agent/' lines.txt");
    project.sh("echo user >> lines.txt");
    let before = project.state();
    assert_eq!(paths(&project.apply("")), ["lines.txt"]);
    assert_eq!(project.sh("grep -n '[a-z]' lines.txt"), "134:agent\n201:user");
    project.glas("undo last").ok();
    assert_eq!(project.state(), before);
}

#[test]
fn a_change_that_the_user_made_too_is_no_conflict() {
    let project = Project::new("");
    let same = "echo same >> README.md; rm src/main.py";
    project.start(&format!("{same}; echo new > new"));
    project.sh(same);
    assert_eq!(paths(&project.apply("")), ["new"]);
}

/// Both sides have changed the same line of `README.md`, and `data.bin`. The agent also made `new`.
fn in_conflict() -> Project {
    let project = Project::new(r"printf '\0' > data.bin; git add .; git commit -qm Data");
    project.start("echo agent | tee README.md >> data.bin; echo new > new");
    project.sh("echo user | tee README.md >> data.bin");
    project
}

#[test]
fn a_conflict_changes_nothing_and_names_the_ways_on() {
    let project = in_conflict();
    project.refused("apply last").says("README.md").says("--conflicts markers").says("--branch");
    assert_eq!(project.json("diff last")["conflicts"], json!(["README.md", "data.bin"]));
    assert_eq!(paths(&project.apply("new")), ["new"]);
}

#[test]
fn markers_go_into_text_files_on_request_and_can_be_taken_back() {
    let project = in_conflict();
    let before = project.state();
    let applied = project.apply("--conflicts markers");
    assert_eq!(paths(&applied), ["README.md", "new"]);
    assert_eq!(left_behind(&applied), ["data.bin conflict"]);
    assert_eq!(project.sh("cut -c1-7 README.md"), "<<<<<<<\nuser\n=======\nagent\n>>>>>>>");
    project.glas("undo last").ok();
    assert_eq!(project.state(), before);
}

#[test]
fn an_edit_conflicts_with_a_deletion_and_a_new_file_with_another() {
    for (agent, user) in [
        ("echo more >> README.md", "rm README.md"),
        ("rm README.md", "echo more >> README.md"),
        ("echo agent > NOTES.md", "echo user > NOTES.md"),
    ] {
        let project = Project::new("");
        project.start(agent);
        project.sh(user);
        project.refused("apply last").says(".md");
    }
}

#[test]
fn paths_that_were_not_named_stay_unapplied() {
    let project = Project::new("");
    project.start("mkdir docs; touch a b src/a src/b docs/a docs/b");
    assert_eq!(paths(&project.apply("a docs")), ["a", "docs/a", "docs/b"]);
    let inside = project.glas_in("repo/src", "apply last a --json").ok().json();
    assert_eq!(paths(&inside), ["src/a"]);
    let mistaken = project.glas("apply last nowhere").says("nowhere");
    assert_ne!(mistaken.code, Some(0));

    project.go_on("test -e b; test -e src/b");
    assert_eq!(paths(&project.apply("")), ["b", "src/b"]);
}

#[test]
fn private_modes_are_delivered_and_taken_back() {
    let project = Project::new("echo 1 > key; echo 2 > kept; chmod 600 key kept");
    let before = project.state();
    project.start(
        "mv key moved; (umask 077; echo 3 > made); chmod 600 README.md; echo more >> kept
        chmod 700 src/main.py",
    );
    project.apply("");
    let modes = project.sh("stat -c %a moved made README.md kept src/main.py");
    assert_eq!(modes, "600\n600\n600\n600\n700");
    project.glas("undo last").ok();
    assert_eq!(project.state(), before);
}

#[test]
fn an_apply_to_files_says_that_a_branch_keeps_the_commits() {
    let project = Project::new("");
    project.start("echo more >> README.md; git commit -qam Explain");
    assert_eq!(column(&project.json("diff last")["commits"], "title"), ["Explain"]);
    project.glas("apply last").ok().says("commit").says("--branch");
    assert_eq!(project.sh("git log --format=%s; git status --short"), "Start\n M README.md");
}

#[test]
fn all_that_is_written_belongs_to_the_checkouts_owner() {
    let project = Project::new("git config --global safe.directory '*'");
    project.start("echo more >> README.md; mkdir docs; echo new > docs/new; ln -s new docs/link");
    // Only root can write to another user's checkout. Anyone else applies to their own.
    project.sh("test $(id -u) != 0 || chown -R 65534:65534 .");
    for line in ["apply last", "undo last", "apply last --branch work"] {
        project.glas(line).ok();
        assert_eq!(project.sh(r"find . -printf '%U:%G\n' | sort -u | wc -l"), "1", "{line}");
    }
}

#[test]
fn another_repo_at_the_same_path_gets_nothing() {
    let project = Project::new("");
    project.start("echo new > new");
    project.sh("rm -rf .git; git init -qb main; git add .; git commit -qm Unrelated");
    for line in ["apply last", "apply last --branch work"] {
        project.refused(line).says("--repo");
    }
}

#[test]
fn a_checkout_that_has_moved_is_found_by_naming_its_new_place() {
    let project = Project::new("");
    project.start("echo new > new; git add new; git commit -qm New");
    project
        .sh("cd ..; mv repo moved; git init -q other; git -C other commit -qm Other --allow-empty");
    for line in ["apply last", "apply last --branch work"] {
        project.glas(line).exits(1).says(&project.world.arg("repo")).says("--repo");
    }
    project.glas("apply last --repo ../other").exits(1);
    assert!(!project.world.path("other/new").exists());

    project.glas("apply last --repo ../moved").ok();
    assert_eq!(project.world.read("moved/new"), "new\n");
    project.go_on("git log --format=%s");
    assert_eq!(project.seen(), "New\nStart");

    std::fs::rename(project.world.path("moved"), project.world.path("repo")).unwrap();
    let runs = project.json("runs");
    project.glas(&format!("undo {} --repo ../repo", column(&runs, "run_id")[1])).ok();
    assert_eq!(project.sh("git status --short"), "");
}
