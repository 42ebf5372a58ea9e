//! Checkpoints see every change, survive crashes and can be undone.

use std::fs;
use std::sync::Arc;

use glas_checkpoint::{ScanMode, SessionFiles};
use glas_core::Code;
use glas_core::review::ApplyOptions;

use crate::{Endings, Fixture, SNAPSHOT, apply, names, patch};

#[test]
fn no_trick_hides_a_change() {
    let fixture = Fixture::repo("");
    let mut files = fixture.start();
    for (script, expected) in [
        ("cp -p a ../t; echo z >a; touch -r ../t a", "Modified a"),
        ("echo hidden >>.gitignore; touch hidden .env", "Modified .gitignore, Added hidden"),
        ("echo z >d/b; chmod 0 d/b d", "Modified d/b"),
        ("rm a; mkfifo a", "Deleted a"),
        ("ln -s ../../src link", "Added link"),
        ("truncate -s 1T sparse", "Added sparse"),
    ] {
        let at = fixture.call(&mut files, script);
        assert_eq!(names(&files.changes(at - 1, at).unwrap()), expected);
        assert_eq!(files.checkpoint(ScanMode::Incremental).unwrap(), None, "{script}");
    }
    assert_eq!(fixture.agent("stat -c %a d"), "0");
    let left = files.left_behind(files.latest()).unwrap();
    assert_eq!(left.iter().map(|it| &*it.path).collect::<Vec<_>>(), [".env", "hidden", "sparse"]);
    let deep = fixture.call(&mut files, &format!("mkdir -p {}", "x/".repeat(1500)));
    assert_eq!(files.changes(deep - 1, deep).unwrap().len(), 1);

    let all: Vec<_> = files.changes(0, deep).unwrap().into_iter().map(|c| c.path).collect();
    let after = files.roll_back(&all, 0).unwrap();
    assert_eq!(files.changes(0, after).unwrap(), []);
    assert!(SessionFiles::disk_usage(&fixture.path("session")) > 0);
    SessionFiles::remove(&fixture.path("session")).unwrap();
    assert!(!fixture.path("session").exists());
}

#[test]
fn edits_within_one_clock_tick_are_seen() {
    let fixture = Fixture::plain("");
    let mut files = fixture.start();
    for round in 1..200 {
        fs::write(fixture.path("session/files/a"), format!("{round:03}")).unwrap();
        assert_eq!(files.checkpoint(ScanMode::Incremental).unwrap(), Some(round));
    }
}

#[test]
fn guarded_paths_are_tracked_and_rolled_back_without_following_links() {
    let fixture = Fixture::repo("mkdir ../outside");
    let mut files = fixture.start_in("src", &[".env", ".git/config"]);
    let at = fixture.call(
        &mut files,
        "mkdir out; touch out/.env out/key; git config a.b c; rm -r d; ln -s ../../outside d",
    );
    let changes = files.changes(0, at).unwrap();
    assert_eq!(names(&changes), "Modified .git/config, Added d, Deleted d/b, Added out/.env");
    assert_eq!(patch(&files, 0, at).0, "Added d, Deleted d/b");
    assert!(files.diff_of(0, at, &[".git/config".into()]).unwrap().contains("+\tb = c"));
    let after =
        files.roll_back(&["d/b".into(), "out/.env".into(), ".git/config".into()], 0).unwrap();
    assert_eq!(files.changes(0, after).unwrap(), []);
    assert_eq!(fixture.user("ls ../outside"), "");

    let mut files = SessionFiles::open(&fixture.path("session")).unwrap();
    files.guard(Arc::new(Endings(&["key"]))).unwrap();
    assert_eq!(files.checkpoint(ScanMode::Incremental).unwrap(), None);
    let at = fixture.call(&mut files, "echo k >out/key");
    assert_eq!(names(&files.changes(0, at).unwrap()), "Modified out/key");
}

#[test]
fn undo_restores_files_head_and_index() {
    let fixture = Fixture::repo("");
    let mut files = fixture.start();
    let state = format!("git rev-parse HEAD; git status --porcelain; {SNAPSHOT}");
    let before = fixture.agent(&state);
    files.checkpoint(ScanMode::Incremental).unwrap();
    for script in ["echo 2 >a; rm -r d; echo f >d; git add -A; git commit -qm x", "rm -rf .git a"] {
        let at = fixture.call(&mut files, script);
        fixture.agent("touch -d 2001-01-01 .gitignore; git status || true");
        let plan = files.plan_revert(at).unwrap();
        files.revert(plan).unwrap();
        assert_eq!(fixture.agent(&state), before);
    }
}

#[test]
fn undo_never_overwrites_a_later_change() {
    let fixture = Fixture::repo("");
    let mut files = fixture.start();
    let at = fixture.call(&mut files, "echo 2 >a");
    fixture.agent("echo 3 >a; touch b");
    let error = files.plan_revert(at).unwrap_err();
    assert!(error.code == Code::CONFLICT && error.message.ends_with(": a"), "{error}");
    assert_eq!(fixture.agent("cat a b"), "3");
}

#[test]
fn a_torn_tail_is_set_aside_and_other_damage_reported() {
    let fixture = Fixture::plain("echo a >a");
    let (dir, log) = (fixture.path("session"), fixture.path("session/checkpoints"));
    let mut files = fixture.start();
    let start = fs::read(&log).unwrap().len();
    fixture.call(&mut files, "echo 2 >a");
    let whole = fs::read(&log).unwrap();
    for cut in start + 1..whole.len() {
        fs::write(&log, &whole[..cut]).unwrap();
        assert_eq!(
            SessionFiles::open(&dir).unwrap().checkpoint(ScanMode::Incremental).unwrap(),
            Some(1)
        );
        assert_eq!(SessionFiles::open(&dir).unwrap().latest(), 1);
        assert!(fs::read(dir.join("checkpoints.torn")).unwrap().ends_with(&whole[start..cut]));
    }
    for at in 0..start - 16 {
        let mut damaged = whole.clone();
        damaged[at..at + 16].fill(0);
        fs::write(&log, &damaged).unwrap();
        let code = SessionFiles::open(&dir).err().map(|error| error.code);
        assert_eq!(code, (damaged != whole).then_some(Code::VERIFICATION_FAILED));
    }
    fs::write(&log, "").unwrap();
    assert_eq!(SessionFiles::open(&dir).err().unwrap().code, Code::NOT_FOUND);
    fs::write(dir.join("contents"), "wrong").unwrap();
    assert_eq!(apply(&mut files, 1).unwrap_err().code, Code::VERIFICATION_FAILED);
}

#[test]
fn a_file_that_grows_or_changes_in_place_costs_its_new_bytes() {
    let fixture = Fixture::plain("");
    let mut files = fixture.start();
    for _ in 0..20 {
        fixture.call(&mut files, "head -c 50001 /dev/urandom >>log");
    }
    let at =
        fixture.call(&mut files, "printf x | dd of=log bs=1 seek=500000 conv=notrunc 2>/dev/null");
    assert!(fs::metadata(fixture.path("session/contents")).unwrap().len() < 1_100_000);
    for at in [7, at] {
        apply(&mut files, at).unwrap();
        let size = fs::metadata(fixture.path("src/log")).unwrap().len();
        fixture.user(&format!("cmp -n {size} log ../session/files/log"));
        assert_eq!(size, at.min(20) * 50_001);
    }
}

#[test]
fn ignored_files_are_delivered_if_the_agent_meant_to_keep_them() {
    let fixture = Fixture::repo("echo mine >.env; echo 'lock' >>.gitignore; git commit -qam lock");
    let mut files = fixture.start();
    files.keep(&["out/tool".into(), ".env".into()]).unwrap();
    fixture.call(&mut files, "mkdir out; echo t >out/tool; echo theirs >.env; echo r >out/report");
    fixture.call(
        &mut files,
        "mv a out/moved; echo s >out/staged; git add -f out/staged; echo l >lock",
    );
    let at = fixture.call(
        &mut files,
        "sed -i /lock/d .gitignore; echo site >>.gitignore; mkdir site; touch site/1 site/2",
    );
    let left = fixture.review(&ApplyOptions::default()).remarks.left_behind;
    let left: Vec<_> =
        left.iter().map(|it| format!("{} {:?} {}", it.path, it.reason, it.files)).collect();
    assert_eq!(left, [".env NotCopied 1", "out/ Ignored 1", "site/ Ignored 2"]);
    assert_eq!(
        apply(&mut files, at).unwrap(),
        "Modified .gitignore, Deleted a, Added lock, Added out/moved, Added out/staged, Added out/tool"
    );
    let include = crate::options(|it| it.include = vec!["out".into(), "site/1".into()]);
    assert_eq!(fixture.review(&include).files.len(), 2);
    assert_eq!(
        crate::apply_with(&mut files, at, &include).unwrap(),
        "Added out/report, Added site/1"
    );
    assert_eq!(fixture.user("cat .env out/report"), "mine\nr");
}
