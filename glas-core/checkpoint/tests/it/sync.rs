//! A workspace follows its checkout, and the agent's work stays the agent's.

use glas_checkpoint::{ScanMode, SessionFiles};
use glas_core::review::ApplyOptions;

use crate::{Fixture, SNAPSHOT, apply, names, on_branch, unapply};

fn long() -> Fixture {
    Fixture::repo("seq 60 >long; git add long; git commit -qm long")
}

#[test]
fn with_no_work_of_the_agents_the_workspace_equals_the_checkout() {
    let fixture = long();
    let mut files = fixture.start();
    let state =
        format!("git status; git log --all --format=%H; git diff; git diff --cached; {SNAPSHOT}");
    for script in [
        "echo 2 >a; git commit -qam second; git tag v1; git branch side",
        "echo 3 >a; git add a; echo 4 >a; echo n >new; rm -r d; echo f >d; chmod 600 long",
        "git add -A; git commit -q --amend -m again; git branch -qD side; git reflog expire --expire=now --all; git gc -q --prune=now",
        "git reset -q --hard HEAD^",
    ] {
        fixture.user(script);
        assert!(fixture.sync(&mut files).unwrap().is_some(), "{script}");
        assert_eq!(files.checkpoint(ScanMode::Full).unwrap(), None, "{script}");
        assert_eq!(fixture.agent(&state), fixture.user(&state), "{script}");
        assert_eq!(fixture.review(&ApplyOptions::default()).files, []);
        assert!(fixture.sync(&mut files).unwrap().is_none());
    }
    assert_eq!(files.only_copy().unwrap(), None);
}

#[test]
fn commits_are_rebased_and_edits_are_merged() {
    let fixture = long();
    let mut files = fixture.start();
    let first = fixture.call(
        &mut files,
        "sed -i 's/^10$/committed/' long; git commit -qam agent; sed -i 's/^20$/loose/' long",
    );
    fixture.user("sed -i 's/^40$/pulled/' long; git commit -qam user; echo pending >>long");
    let synced = fixture.sync(&mut files).unwrap().unwrap();
    assert_eq!((names(&synced.files), synced.rebased), ("Modified long".into(), true));
    assert_eq!(files.past_rewrites(first), synced.checkpoint);
    assert_eq!(fixture.agent("git log --format=%s -2; git fsck --no-dangling; git diff --cached; git diff | grep '^+[a-z]'"), "agent\nuser\n+loose\n+pending");

    let at = fixture.call(&mut files, "echo 2 >a");
    files.branch(at, &on_branch("work"), "rest").unwrap();
    assert_eq!(
        fixture.user("git log --format=%s -3 work; git show work:long | grep '[a-z]'"),
        "rest\nagent\nuser\ncommitted\nloose\npulled"
    );
    assert_eq!(apply(&mut files, synced.checkpoint).unwrap(), "Modified long");
    assert_eq!(apply(&mut files, at).unwrap(), "Modified a");
    fixture.user("git commit -qam all");
    fixture.sync(&mut files).unwrap();
    assert_eq!(
        fixture.agent("git status --porcelain; git rev-parse HEAD"),
        fixture.user("git rev-parse HEAD")
    );
}

#[test]
fn a_path_in_conflict_keeps_the_agents_version_and_its_baseline() {
    let fixture = long();
    let mut files = fixture.start();
    fixture.call(&mut files, "echo agent >a; git commit -qam agent");
    fixture.user("echo user >a; echo 2 >d/b; git commit -qam user");
    let synced = fixture.sync(&mut files).unwrap().unwrap();
    assert_eq!((names(&synced.files), synced.conflicts), ("Modified d/b".into(), vec!["a".into()]));
    assert_eq!(fixture.agent("cat a; git show HEAD:a"), "agent\nuser");
    assert_eq!(fixture.review(&ApplyOptions::default()).remarks.conflicts, ["a"]);
    assert!(files.branch(synced.checkpoint, &on_branch("work"), "rest").is_err());
}

#[test]
fn an_earlier_run_is_applied_and_undone_across_later_syncs() {
    let fixture = long();
    let mut files = fixture.start();
    let first = fixture.call(&mut files, "sed -i 's/^10$/first/' long");
    fixture.call(&mut files, "sed -i 's/^20$/second/' long");
    fixture.user("sed -i 's/^40$/user/' long");
    fixture.sync(&mut files).unwrap();
    apply(&mut files, first).unwrap();
    assert_eq!(fixture.user("sed -i 's/^50$/more/' long; grep '[a-z]' long"), "first\nuser\nmore");
    fixture.sync(&mut files).unwrap();
    unapply(&mut files, first).unwrap();
    assert!(fixture.sync(&mut files).unwrap().is_none());
    let at = files.latest();
    apply(&mut files, at).unwrap();
    assert_eq!(fixture.user("grep '[a-z]' long"), "first\nsecond\nuser\nmore");
    assert_eq!(apply(&mut files, first).unwrap(), "");
}

#[test]
fn what_cannot_be_followed_changes_nothing() {
    for (agent, user, cause) in [
        ("true", "git checkout -qb other; echo 2 >a", "switched from the branch main"),
        ("git commit -q --amend -m mine", "echo 2 >a; git commit -qam user", "no longer builds"),
        (
            "true",
            "git checkout -qb o; echo o >a; git commit -qam o; git checkout -q main; git merge -q --no-ff --no-commit o",
            "under way",
        ),
    ] {
        let fixture = long();
        let mut files = fixture.start();
        let before = fixture.agent(&format!("{agent}; git rev-parse HEAD; {SNAPSHOT}"));
        fixture.user(user);
        assert!(fixture.sync(&mut files).unwrap_err().message.contains(cause), "{cause}");
        assert_eq!(fixture.agent(&format!("git rev-parse HEAD; {SNAPSHOT}")), before);
    }
}

#[test]
fn a_sync_that_a_crash_cut_is_finished_and_is_not_the_agents() {
    let fixture = long();
    let mut files = fixture.start();
    fixture.user("echo 2 >a; echo 2 >d/b");
    let at = fixture.sync(&mut files).unwrap().unwrap().checkpoint;
    fixture.agent("echo b >d/b; truncate -s -1 ../checkpoints");
    let mut files = SessionFiles::open(&fixture.path("session")).unwrap();
    files.occupy(None).unwrap();
    assert_eq!(
        (fixture.agent("cat d/b"), files.checkpoint(ScanMode::Full).unwrap()),
        ("2".into(), None)
    );
    assert_eq!(files.past_rewrites(0), at);
}
