//! No apply and no branch changes a file that was withheld.

use glas_core::review::{ApplyOptions, LeftBecause, OnConflict, Remarks};

use super::{HISTORY, RULES};
use crate::{Fixture, apply, apply_with, names, on_branch, options};

const USERS: &str = "cksum d/key vault/* *.pem";

fn withheld(remarks: &Remarks) -> Vec<&str> {
    let left = remarks.left_behind.iter().filter(|left| left.reason == LeftBecause::Withheld);
    left.map(|left| &*left.path).collect()
}

#[test]
fn a_file_in_the_place_of_the_users_is_left_behind_and_a_new_one_is_delivered() {
    let fixture = Fixture::repo(&format!("{HISTORY}; echo pending >>d/key; echo loose >loose.pem"));
    let (before, mut files) = (fixture.user(USERS), fixture.start_denying(RULES));
    let script =
        "echo 2 >a; git commit -qam agent; : >d/key; echo x | tee empty.pem loose.pem d/own.pem";
    let at = fixture.call(&mut files, script);
    let review = fixture.review(&ApplyOptions::default());
    assert_eq!(withheld(&review.remarks), ["d/key", "empty.pem", "loose.pem"]);
    assert!(!String::from_utf8_lossy(&review.patch).contains("PLANTED"));

    for (name, with_uncommitted) in [("work", false), ("all", true)] {
        let mut wanted = on_branch(name);
        wanted.with_uncommitted = with_uncommitted;
        let branch = files.branch(at, &wanted, "rest").unwrap();
        assert_eq!(names(&branch.files), "Modified a, Added d/own.pem");
        assert_eq!(withheld(&branch.remarks), withheld(&review.remarks));
    }
    let markers = options(|it| it.conflicts = OnConflict::Markers);
    assert_eq!(apply_with(&mut files, at, &markers).unwrap(), "Modified a, Added d/own.pem");
    assert_eq!(fixture.user(&format!("git fsck --no-dangling; {USERS}")), before);

    fixture.user("echo PLANTED >d/own.pem");
    fixture.sync_denying(&mut files, RULES);
    fixture.assert_nothing_planted();
    let at = fixture.call(&mut files, "rm d/own.pem");
    assert_eq!(apply(&mut files, at).unwrap(), "");
}

#[test]
fn they_stay_when_their_folder_is_moved_and_the_user_is_told() {
    let fixture = Fixture::repo(HISTORY);
    let (before, mut files) = (fixture.user(USERS), fixture.start_denying(RULES));
    let at = fixture.call(&mut files, "mv d e; git add -A; git commit -qm moved");
    for wanted in [ApplyOptions::default(), on_branch("work")] {
        let notes = fixture.review(&wanted).remarks.notes;
        assert!(
            notes.iter().any(|note| note.ends_with("stay where they are: d/key.")),
            "{notes:?}"
        );
    }
    let expected = "Deleted d/b, Added e/b";
    assert_eq!(names(&files.branch(at, &on_branch("work"), "rest").unwrap().files), expected);
    assert_eq!(apply(&mut files, at).unwrap(), expected);
    assert_eq!(fixture.user(USERS), before);
}

#[test]
fn a_branch_that_would_change_one_is_refused() {
    for (script, path) in [
        ("git rm -q --sparse --cached d/key; git commit -qm x", "d/key"),
        ("git cherry-pick -X theirs side", "d/key"),
        ("git checkout early -- plain; git commit -qm x", "plain"),
        ("git show early:plain >copy; git add copy; git commit -qm x", "copy"),
        ("git merge -q -X theirs --no-commit side", "d/key"),
        ("rm -r d; echo file >d", "d/key"),
    ] {
        let fixture = Fixture::repo(HISTORY);
        let (before, mut files) = (fixture.user(USERS), fixture.start_denying(RULES));
        let at = fixture.call(&mut files, script);
        let error = files.branch(at, &on_branch("work"), "rest").unwrap_err();
        assert!(
            error.message.contains("withheld") && error.message.ends_with(path),
            "{script}: {error}"
        );
        // The last is a conflict, and the others deliver the rest.
        assert_eq!(apply(&mut files, at).is_err(), script.starts_with("rm"), "{script}");
        assert_eq!(fixture.user(&format!("test ! -e plain; test ! -e copy; {USERS}")), before);
    }
}

#[test]
fn a_merge_of_the_users_branch_keeps_its_change_to_one() {
    let fixture = Fixture::repo(&format!("{HISTORY}; git reset -q --hard HEAD^"));
    let mut files = fixture.start_denying(RULES);
    fixture.call(&mut files, "echo 2 >a; git commit -qam agent; git merge -q side -m merged");
    fixture.user("echo 2 >d/b; git commit -qam user");
    fixture.sync_denying(&mut files, RULES);
    assert_eq!(fixture.agent("git status --short"), "");
    files.branch(files.latest(), &on_branch("work"), "rest").unwrap();
    assert_eq!(fixture.user("git fsck --no-dangling; git show work:d/key | tail -1"), "PLANTED 3");
}

#[test]
fn a_change_does_not_follow_a_file_to_a_denied_name() {
    let fixture = Fixture::repo("seq 60 >long; git add .; git commit -qm long");
    let mut files = fixture.start_denying(RULES);
    let at = fixture.call(&mut files, "echo agent >>long");
    fixture.user("git mv long d/key");
    assert!(apply(&mut files, at).is_err());
    assert_eq!(fixture.user("tail -1 d/key"), "60");
}
