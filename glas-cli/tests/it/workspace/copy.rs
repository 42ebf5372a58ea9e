//! The workspace is the checkout as git sees it, and holds nothing more.

use super::*;

const LOOK: &str = "git status; git diff --cached; git diff; git ls-files --stage -v
    git for-each-ref; git log --all --format='%H %s'; stat -c '%n %Y' README.md";
const PENDING: &str = "echo staged >> README.md; git add README.md; echo unstaged >> src/main.py";

/// The agent runs `script`, and then the user does. Both must see the same.
#[track_caller]
fn assert_same_inside(project: &Project, script: &str) {
    project.start(script);
    assert_eq!(project.seen(), project.sh(script));
}

#[test]
fn pending_work_and_the_flags_of_the_index_are_as_in_the_checkout() {
    let project = Project::new(&format!(
        "for name in gone skipped assumed; do echo $name > $name; done
        git add .; git commit -qm More; git tag v1; {PENDING}
        rm gone; echo new > untracked; echo soon > intended; git add -N intended
        git update-index --skip-worktree skipped; git update-index --assume-unchanged assumed
        echo local | tee skipped > assumed; touch -d 2020-02-02 README.md"
    ));
    assert_same_inside(&project, &format!("{LOOK}; cat skipped assumed"));
    assert!(paths(&project.json("diff last")).is_empty());
}

#[test]
fn a_revert_leaves_the_users_pending_work_alone() {
    let revert = "git revert --no-edit HEAD > /dev/null 2>&1 || echo refused
        git status --short; git log --format=%s; cat README.md src/main.py";
    for pending in [PENDING, "echo unstaged >> README.md"] {
        assert_same_inside(&Project::new(&format!("{LINES}; {pending}")), revert);
    }
}

#[test]
fn a_merge_that_is_under_way_is_as_in_the_checkout() {
    assert_same_inside(&Project::new(MERGING), LOOK);
}

#[test]
fn a_rebase_that_is_under_way_can_be_finished() {
    let project = Project::new(&format!(
        "{MERGING}; git merge --abort; {LINES}; git rebase other || test -d .git/rebase-merge"
    ));
    let finish = "git status; echo both > README.md; git add README.md
        GIT_EDITOR=true git rebase --continue > /dev/null 2>&1; git status; git log --format='%T %s'";
    assert_same_inside(&project, finish);
}

#[test]
fn a_clone_knows_how_far_it_is_ahead_of_its_upstream() {
    let project =
        Project::new(&format!("mv ../repo ../origin; git clone -q . ../repo; cd ../repo; {LINES}"));
    assert_same_inside(&project, "git status");
}

#[test]
fn a_repo_without_a_commit_gets_none() {
    let project = Project::new("rm -rf .git; git init -qb main; git add README.md");
    assert_same_inside(&project, LOOK);
}

#[test]
fn the_agent_commits_in_a_sparse_partial_clone_whose_remote_is_gone() {
    let project = Project::new(
        "git config uploadpack.allowFilter true; cd ..; mv repo origin
        git clone -q --filter=blob:none --sparse file://$PWD/origin repo; rm -rf origin",
    );
    let look = "git status; git ls-files -t; ls";
    project.start(&format!("{look}; echo more >> README.md; git commit -qam More"));
    assert_eq!(project.seen(), project.sh(look));
    assert_eq!(paths(&project.branch("")), ["README.md"]);
    assert_eq!(project.sh("git ls-tree -r --name-only work"), "README.md\nsrc/main.py");
    assert_eq!(paths(&project.apply("")), ["README.md"]);
}

#[test]
fn stashes_and_dropped_commits_cannot_be_read() {
    let set_up = "echo .env > .gitignore; echo planted-kept > kept; git add .; git commit -qm Kept
        echo planted-dropped > dropped; git add .; git commit -qm Dropped; git reset -q --hard HEAD~
        echo planted-stashed > .env; git stash -qa";
    for storage in [":", "git repack -qad"] {
        let project = Project::new(&format!("{set_up}; {storage}"));
        project
            .start("git cat-file --batch-all-objects --batch | grep -a planted-; git stash list");
        assert_eq!(project.seen(), "planted-kept", "{storage}");
    }
}

#[test]
fn a_subfolder_comes_alone_and_the_other_form_is_mentioned() {
    let project = Project::new("");
    let look =
        "ls -A . ..; git cat-file --batch-all-objects --batch 2> /dev/null || echo no history";
    let ran = project.start_with("--repo ../repo/src", &format!("{look}; echo new > new.py"));
    assert_eq!(project.seen(), ".:\nmain.py\n\n..:\nsrc\nno history");
    ran.says("--workdir");
    assert_eq!(paths(&project.json("apply last")), ["new.py"]);
    assert_eq!(project.sh("git status --short"), "?? src/new.py");
}

#[test]
fn a_copy_waits_for_a_switch_of_branch_to_end() {
    // One of the two files has been switched, and git still holds its lock.
    let project = Project::new(
        "git switch -qc other; echo other | tee README.md > src/main.py; git commit -qam Other
        git switch -q main; touch .git/index.lock; echo other > README.md",
    );
    project.plan([Reply::shell("cat README.md src/main.py; git status --short --branch")]);
    let run = project.world.spawn(&mut project.world.run_command());
    wait_for("the run", || project.json("runs").get(0).cloned());
    project.sh("cp .git/index ../index; GIT_INDEX_FILE=$PWD/../index git checkout -qf other
        mv ../index .git/index; rm .git/index.lock");
    run.wait().ok();
    assert_eq!(project.seen(), "other\nother\n## other");
}

#[test]
fn sessions_that_share_a_working_folder_see_nothing_of_each_other() {
    let project =
        Project::new("echo out/ > .gitignore; touch $(seq 120); git add .; git commit -qm Many");
    let look = "git status --short --ignored; git log --all --format='%H %D'; git stash list
        git config alias.mine || true; cat out/* 2> /dev/null || true; find . -name '*marker' | sort";
    project.start(&format!(
        "echo one > README.md; git commit -qam One; echo two > 2; git stash -q; git branch side
        rm 1; mkdir out empty-marker; echo built > out/built; touch marker .git/marker
        git config alias.mine status; {look}"
    ));
    let (first, its_own) = (project.newest("session_id"), project.seen());

    let objects = "git cat-file --batch-all-objects --batch-check";
    assert_same_inside(&project, &format!("{LOOK}; {look}; {objects}"));
    project.go_on("echo second > second-marker");
    project.run(&format!("--session {first}"), look);
    assert_eq!(project.seen(), its_own);
    assert_eq!(paths(&project.apply("--include out")), ["1", "README.md", "marker", "out/built"]);
}

#[test]
fn every_run_of_a_session_names_its_source() {
    let project = Project::new("");
    let assert_source = |dirty: bool| {
        let (repo, commit) = (project.world.arg("repo"), project.sh("git rev-parse HEAD"));
        let expected = json!({ "repo": repo, "commit": commit, "dirty": dirty });
        assert_eq!(project.json("show last")["source"], expected);
    };
    project.start("echo agent > made");
    assert_source(false);
    project.go_on("true");
    assert_source(false);
    project.sh(&format!("{LINES}; echo pending >> README.md"));
    project.go_on("true");
    assert_source(true);

    project.sh("rm -rf .git");
    project.start("true");
    let plain = json!({ "repo": project.world.arg("repo"), "commit": null, "dirty": null });
    assert_eq!(project.json("show last")["source"], plain);
}
