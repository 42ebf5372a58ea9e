//! Files that git-crypt and Git LFS keep in another form than they have on disk.

use super::*;

/// Each tool's set-up, and how the form that it stores begins.
const FILTERS: [(&str, &str); 2] = [
    ("git-crypt init; echo '*.secret filter=git-crypt' > .gitattributes", "\0GITCRYPT"),
    ("git lfs install --local; git lfs track '*.secret'", "version https://git-lfs"),
];

/// For each filter, a clean checkout with `db.secret` under it, and how the stored form begins.
fn filtered() -> impl Iterator<Item = (Project, &'static str)> {
    FILTERS.into_iter().map(|(set_up, stored)| {
        let installed = "command -v git-crypt && command -v git-lfs ||
            { echo 'git-crypt or git-lfs is missing: run cargo xtask test'; exit 1; }";
        let commit = "echo planted-old > db.secret; git add .; git commit -qm Secret";
        (Project::new(&format!("{installed}; {set_up}; {commit}")), stored)
    })
}

#[track_caller]
fn assert_no_plain_text_is_stored(project: &Project) {
    assert_lacks(&project.sh("git cat-file --batch-all-objects --batch"), "planted-");
}

#[test]
fn git_in_the_workspace_takes_an_unchanged_filtered_file_as_unchanged() {
    for (project, _) in filtered() {
        project.start(
            "git rev-parse HEAD; git status --short; touch db.secret; git status --short
            touch db.secret; git add -A; git status --short
            echo more >> README.md; touch db.secret; git stash -q; cat db.secret; git stash pop -q
            rm db.secret; git checkout -- db.secret; cat db.secret; git status --short",
        );
        let head = project.sh("git rev-parse HEAD");
        assert_eq!(project.seen(), format!("{head}\nplanted-old\nplanted-old\n M README.md"));
        assert_eq!(paths(&project.apply("")), ["README.md"]);
    }
}

#[test]
fn a_branch_keeps_the_stored_form_of_what_the_agent_did_not_change() {
    for (project, _) in filtered() {
        project
            .start("echo a >> README.md; touch db.secret; git add -A; git commit -qm A; touch b");
        assert_eq!(paths(&project.branch("")), ["README.md", "b"]);
        assert_no_plain_text_is_stored(&project);
    }
}

#[test]
fn an_uncommitted_change_reaches_a_branch_through_the_checkouts_filter() {
    for (project, stored) in filtered() {
        project.start("echo planted-new > db.secret; echo planted-made > new.secret");
        assert_eq!(paths(&project.branch("")), ["db.secret", "new.secret"]);
        for file in ["db.secret", "new.secret"] {
            assert!(project.sh(&format!("git cat-file blob work:{file}")).starts_with(stored));
        }
        assert_no_plain_text_is_stored(&project);
        assert_eq!(project.sh("git switch -q work; cat *.secret"), "planted-new\nplanted-made");
    }
}

#[test]
fn a_commit_with_plain_text_makes_no_branch_and_still_applies_to_files() {
    for (project, _) in filtered() {
        project.start("echo planted-new > db.secret; git commit -qam Rotate");
        project.refused("apply last --branch work").says("db.secret");
        assert_no_plain_text_is_stored(&project);
        assert_eq!(paths(&project.apply("")), ["db.secret"]);
        assert_eq!(project.sh("cat db.secret"), "planted-new");
    }
}
