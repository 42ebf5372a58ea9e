//! A branch holds the agent's work, and making it runs nothing that a repository names.

use glas_core::Code;

use crate::{Fixture, SNAPSHOT, apply, apply_with, names, on_branch, options, patch};

#[test]
fn a_branch_has_the_commits_and_the_leftovers() {
    let fixture = Fixture::repo("echo mine >pending");
    let (mut files, before) = (fixture.start(), fixture.user(SNAPSHOT));
    let at = fixture.call(&mut files, "echo 2 >a; git commit -qam one; git gc -q; git rm -q a; git commit -qm two; rm -r d; touch d");
    assert_eq!(
        files.commits(0, at).unwrap().join("\n"),
        fixture.agent("git rev-list --reverse -2 HEAD")
    );
    let branched = files.branch(at, &on_branch("glas/work"), "rest").unwrap();
    assert_eq!(names(&branched.files), "Deleted a, Added d, Deleted d/b");
    assert_eq!(fixture.user("git fsck; git rev-parse glas/work"), branched.commit);
    let log = fixture.user("git log --format=%s glas/work");
    assert_eq!(log, "rest\ntwo\none\nfirst");
    assert_eq!(fixture.user(SNAPSHOT), before);
    assert!(files.only_copy().unwrap().is_none());
    for (name, code) in
        [("glas/work", Code::CONFLICT), ("a..b", Code::BAD_REQUEST), ("-f", Code::BAD_REQUEST)]
    {
        assert_eq!(files.branch(at, &on_branch(name), "rest").unwrap_err().code, code);
    }
}

#[test]
fn no_hook_runs_and_no_program_that_the_agent_names() {
    let plant = |keys: &str| {
        format!(
            "mkdir -p .git/hooks; hook=$PWD/.git/hooks/reference-transaction
            printf '#!/bin/sh\ntouch %s/marker\n' $PWD >$hook; chmod +x $hook
            for key in core.fsmonitor diff.external {keys}; do git config $key $hook; done
            echo '* filter=x' >.gitattributes"
        )
    };
    let fixture = Fixture::repo(&format!("{}; git config filter.x.clean cat", plant("")));
    let mut files = fixture.start();
    let script = format!("echo 2 >a; git commit -qam x; echo 3 >a; {}", plant("filter.x.clean"));
    let at = fixture.call(&mut files, &script);
    assert_eq!(files.commits(0, at).unwrap().len(), 1);
    assert_eq!(patch(&files, 0, at).0, "Modified a");
    files.branch(at, &on_branch("work"), "rest").unwrap();
    assert_eq!(fixture.user("find .. -name marker"), "");
}

#[test]
fn the_users_pending_edit_stays_off_even_in_a_file_that_the_agent_changed_and_applied() {
    let fixture =
        Fixture::repo("seq 60 >long; git add long; git commit -qm long; echo mine >>long");
    let mut files = fixture.start();
    let at = fixture.call(&mut files, "sed -i 's/^10$/first/' long; echo n >new");
    apply(&mut files, at).unwrap();
    fixture.user("sed -i 's/^30$/also mine/' long");
    fixture.sync(&mut files).unwrap();
    let at = fixture.call(&mut files, "sed -i 's/^first$/agent/' long");
    assert_eq!(
        names(&files.branch(at, &on_branch("work"), "rest").unwrap().files),
        "Modified long, Added new"
    );
    assert_eq!(fixture.user("git show work:long | grep '[a-z]'"), "agent");

    let at = fixture.call(&mut files, "git commit -qam all");
    let error = files.branch(at, &on_branch("all"), "rest").unwrap_err();
    assert!(error.message.ends_with("uncommitted changes to: long"), "{error}");
    let mut with = on_branch("all");
    with.with_uncommitted = true;
    files.branch(at, &with, "rest").unwrap();
    assert_eq!(fixture.user("git show all:long | grep '[a-z]'"), "agent\nalso mine\nmine");
}

#[test]
fn other_branches_and_stashes_are_reported_and_pass_the_rules() {
    let fixture = Fixture::repo("echo mine >d/b");
    let mut files = fixture.start_in("src", &["ci.yml"]);
    let side = |name: &str, file: &str| {
        format!(
            "git checkout -qb {name}; echo x >{file}; git add {file}; git commit -qm {name}; git checkout -q main"
        )
    };
    let script =
        format!("{}; {}; echo s >a; git stash -q", side("fix", "fixed"), side("sly", "ci.yml"));
    let at = fixture.call(&mut files, &script);
    let others = |files: &glas_checkpoint::SessionFiles| {
        files.other_refs(at).unwrap().into_iter().map(|it| it.name).collect::<Vec<_>>()
    };
    assert_eq!(others(&files), ["fix", "sly", "stash@{0}"]);
    let from = |name: &str| options(|it| it.from = Some(name.into()));
    assert_eq!(apply_with(&mut files, at, &from("fix")).unwrap(), "Added fixed");
    assert!(apply_with(&mut files, at, &from("sly")).unwrap_err().message.ends_with(": ci.yml"));
    let mut stash = from("stash@{0}");
    stash.branch = Some("stashed".into());
    assert_eq!(names(&files.branch(at, &stash, "rest").unwrap().files), "Modified a");
    assert_eq!(others(&files), ["sly"]);
}

#[test]
fn a_commit_that_the_user_has_amended_away_does_not_come_back() {
    let fixture = Fixture::repo("echo secret >key; git add key; git commit -qm oops");
    let mut files = fixture.start();
    let at = fixture.call(&mut files, "echo 2 >a; git commit -qam agent");
    fixture.user("git rm -q key; git commit -q --amend --allow-empty -m fine; git reflog expire --expire=now --all; git gc -q --prune=now");
    assert_eq!(names(&files.branch(at, &on_branch("work"), "rest").unwrap().files), "Modified a");
    assert_eq!(fixture.user("git fsck; git log --format=%s work"), "agent\nfine\nfirst");
}

#[test]
fn unfit_commits_are_refused_before_the_source_is_written() {
    let tree = "t=$(printf '100644 blob %s\t.GIT\n' $(git rev-parse :a) | git mktree)
        git update-ref HEAD $(git commit-tree -p HEAD -m x $t)";
    let forged =
        "echo 2 >a; git commit -qam x; o() { git rev-parse $1 | sed 's,^..,.git/objects/&/,'; }
        cp -f $(o HEAD) $(o :a); echo 3 >a";
    for script in ["echo 2 >d/b; git commit -qam x; git revert --no-edit HEAD", tree, forged] {
        let fixture = Fixture::repo("");
        let (mut files, before) = (fixture.start(), fixture.user("find .git | sort"));
        fixture.call(&mut files, script);
        let at = files.roll_back(&["d/b".into()], 0).unwrap();
        assert!(files.branch(at, &on_branch("work"), "rest").is_err(), "{script}");
        assert_eq!(fixture.user("find .git | sort"), before);
    }
    let fixture = Fixture::plain("");
    assert_eq!(
        fixture.start().branch(0, &on_branch("work"), "rest").unwrap_err().code,
        Code::BAD_REQUEST
    );
}

#[test]
fn a_few_trees_that_stand_for_millions_of_files_are_refused() {
    let fixture = Fixture::repo("");
    let mut files = fixture.start();
    let at = fixture.call(
        &mut files,
        "t=$(git rev-parse HEAD^{tree}); name=$(printf %0200d 0)
        for _ in $(seq 9); do t=$(seq 10 | sed \"s/^/040000 tree $t\t$name/\" | git mktree); done
        git update-ref HEAD $(git commit-tree $t -p HEAD -m many)",
    );
    let error = files.branch(at, &on_branch("work"), "rest").unwrap_err();
    assert_eq!(error.code, Code::LIMIT_EXCEEDED, "{error}");
}
