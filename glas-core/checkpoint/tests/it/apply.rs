//! Apply changes the source wholly or not at all, and never over someone's edit.

use std::fs;
use std::process::{Command, Stdio};

use glas_checkpoint::SessionFiles;
use glas_core::Code;
use glas_core::review::{ApplyOptions, OnConflict, Pick};

use crate::{Fixture, SNAPSHOT, apply, apply_with, on_branch, options, unapply};

#[test]
fn runs_apply_in_turn_and_keep_permissions() {
    let fixture = Fixture::repo("chmod 640 a; chmod 600 d/b");
    let (mut files, before) = (fixture.start(), fixture.user(SNAPSHOT));
    let first = fixture.call(&mut files, "echo 2 >a; chmod 777 a; rm d/b");
    let second = fixture.call(&mut files, "echo 3 >a");
    for at in [first, second] {
        assert!(files.only_copy().unwrap().is_some());
        apply(&mut files, at).unwrap();
        assert_eq!(apply(&mut files, at).unwrap(), "");
    }
    assert!(files.only_copy().unwrap().is_none());
    assert_eq!(fixture.user("cat a; stat -c %a a"), "3\n750");
    assert_eq!(unapply(&mut files, first).unwrap_err().code, Code::CONFLICT);
    for at in [second, first] {
        unapply(&mut files, at).unwrap();
    }
    assert_eq!(fixture.user(SNAPSHOT), before);
    assert_eq!(unapply(&mut files, first).unwrap_err().code, Code::BAD_REQUEST);
    assert_eq!(apply(&mut files, second).unwrap(), "Modified a, Deleted d/b");
}

#[test]
fn the_users_changes_are_conflicts() {
    for (user, path) in [
        ("echo mine >a", "a"),
        ("echo other >new", "new"),
        ("mkdir new; touch new/mine", "new"),
        ("mv d ../moved; ln -s ../moved d", "d/b"),
    ] {
        let fixture = Fixture::repo("");
        let mut files = fixture.start();
        let at = fixture.call(&mut files, "echo 2 >a; echo 2 >d/b; echo n >new");
        let early = files.plan_apply(at, &ApplyOptions::default()).unwrap();
        let before = fixture.user(&format!("{user}; {SNAPSHOT}"));
        for error in [files.transfer(early).unwrap_err(), apply(&mut files, at).unwrap_err()] {
            assert!(
                error.code == Code::CONFLICT && error.message.contains(&format!(": {path}")),
                "{error}"
            );
        }
        assert_eq!(fixture.user(SNAPSHOT), before);
    }
}

#[test]
fn unapply_spares_later_work() {
    let fixture = Fixture::repo("");
    let mut files = fixture.start();
    let at = fixture.call(&mut files, "echo 2 >a");
    apply(&mut files, at).unwrap();
    fixture.user("echo mine >b; echo 3 >a; git commit -qam mine");
    assert_eq!(unapply(&mut files, at).unwrap_err().code, Code::CONFLICT);
    fixture.user("echo 2 >a");
    unapply(&mut files, at).unwrap();
    assert_eq!(fixture.user("cat a b; git log -1 --format=%s"), "a\nmine\nmine");
}

const SESSION: &str = "GLAS_TEST_SESSION";

/// The test starts itself again as the process that applies and unapplies until it is killed.
#[test]
fn a_kill_at_any_point_leaves_the_source_old_or_new() {
    if let Some(dir) = std::env::var_os(SESSION) {
        let mut files = SessionFiles::open(dir.as_ref()).unwrap();
        loop {
            unapply(&mut files, 1).or_else(|_| apply(&mut files, 1).map(drop)).unwrap();
        }
    }
    let fixture = Fixture::plain("mkdir d; for n in 1 2 3 4; do echo $n >f$n; echo $n >d/$n; done");
    let script =
        "rm -r d f1; echo d >d; mkdir -p f1/x; touch f1/x/y; chmod +x f2; ln -sf d f3; echo >f4";
    fixture.call(&mut fixture.start(), script);
    let (old, new) = (fixture.user(SNAPSHOT), fixture.agent(SNAPSHOT));
    let length = || fs::metadata(fixture.path("session/checkpoints")).unwrap().len();
    let (mut rng, mut reversed) = (fastrand::Rng::with_seed(1), 0);
    while reversed < 30 {
        let start = length();
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.arg("a_kill_at_any_point").env(SESSION, fixture.path("session"));
        let mut child = command.stdout(Stdio::null()).spawn().unwrap();
        while length() == start {
            assert!(child.try_wait().unwrap().is_none());
            std::thread::yield_now();
        }
        std::thread::sleep(std::time::Duration::from_micros(rng.u64(..20_000)));
        child.kill().unwrap();
        child.wait().unwrap();
        let mut files = SessionFiles::open(&fixture.path("session")).unwrap();
        reversed += usize::from(files.has_cut_transfer());
        files.recover_transfer().unwrap();
        // An apply with nothing to write still clears the staging folder of one that was killed at its end.
        apply(&mut files, 0).unwrap();
        assert_eq!(
            &fixture.user(SNAPSHOT),
            if files.only_copy().unwrap().is_some() { &old } else { &new }
        );
    }
}

#[test]
fn recovery_spares_whatever_was_written_since() {
    let fixture = Fixture::repo("");
    let mut files = fixture.start();
    let at = fixture.call(&mut files, "echo 2 >a; echo 2 >d/b; echo 2 >c");
    apply(&mut files, at).unwrap();
    fixture.user("truncate -s -1 ../session/checkpoints; echo mine >a; cp c same; mv same c");
    let reversed =
        SessionFiles::open(&fixture.path("session")).unwrap().recover_transfer().unwrap();
    assert_eq!(crate::names(&reversed), "Modified d/b");
    assert_eq!(fixture.user("cat a c d/b"), "mine\n2\nb");
}

fn long() -> Fixture {
    Fixture::repo("seq 60 >long; git add long; git commit -qm long")
}

#[test]
fn edits_in_other_places_merge_and_so_does_the_undo() {
    let fixture = long();
    let mut files = fixture.start();
    let at = fixture.call(&mut files, "sed -i 's/^30$/agent/' long");
    fixture.user("echo user >>long");
    apply(&mut files, at).unwrap();
    assert_eq!(fixture.user("sed -i '1s/.*/later/' long; grep '[a-z]' long"), "later\nagent\nuser");
    unapply(&mut files, at).unwrap();
    assert_eq!(fixture.user("grep '[a-z]' long"), "later\nuser");
}

#[test]
fn a_change_follows_a_rename_by_either_side() {
    let (edit, rename) = ("sed -i 's/^30$/edit/' long", "mv long d/new; echo more >>d/new");
    for (agent, user) in [(edit, rename), (rename, edit)] {
        let fixture = long();
        let mut files = fixture.start();
        let at = fixture.call(&mut files, agent);
        let before = fixture.user(&format!("{user}; {SNAPSHOT}"));
        apply(&mut files, at).unwrap();
        assert_eq!(fixture.user("test ! -e long; grep '[a-z]' d/new"), "edit\nmore");
        unapply(&mut files, at).unwrap();
        assert_eq!(fixture.user(SNAPSHOT), before);
    }
}

#[test]
fn markers_are_written_only_when_asked_for() {
    let fixture = Fixture::repo("printf '\\0' >bin");
    let mut files = fixture.start();
    let at = fixture.call(&mut files, "echo agent >a; echo agent >>bin; echo 2 >d/b");
    fixture.user("echo user >a; echo user >>bin");
    assert_eq!(fixture.review(&ApplyOptions::default()).remarks.conflicts, ["a", "bin"]);
    let markers = options(|it| it.conflicts = OnConflict::Markers);
    assert_eq!(apply_with(&mut files, at, &markers).unwrap(), "Modified a, Modified d/b");
    assert_eq!(fixture.user("cat a"), "<<<<<<< yours\nuser\n=======\nagent\n>>>>>>> agent's");
    assert_eq!(fixture.review(&ApplyOptions::default()).remarks.conflicts, ["bin"]);
}

#[test]
fn hunks_are_accepted_refused_or_left_for_later() {
    let fixture = long();
    let mut files = fixture.start();
    let at = fixture.call(
        &mut files,
        "sed -i 's/^10$/yes/; s/^30$/no/; s/^50$/later/' long; git commit -qam x",
    );
    let reviewed = fixture.review(&ApplyOptions::default()).digest;
    let pick = |hunk, accepted| Pick { file: 0, hunk: Some(hunk), accepted };
    let picks = options(|it| {
        (it.picks, it.reviewed) = (Some(vec![pick(0, true), pick(1, false)]), Some(reviewed));
    });
    fixture.user("echo user >>long");
    assert!(apply_with(&mut files, at, &picks).unwrap_err().message.contains("since the review"));
    let picks = options(|it| {
        (it.picks, it.reviewed) =
            (picks.picks, Some(fixture.review(&ApplyOptions::default()).digest));
    });
    apply_with(&mut files, at, &picks).unwrap();
    assert_eq!(fixture.user("grep '[a-z]' long"), "yes\nuser");
    assert_eq!(fixture.agent("grep '[a-z]' long"), "yes\nlater\nuser");
    let at = files.latest();
    assert!(files.branch(at, &on_branch("work"), "rest").unwrap_err().message.contains("refused"));
    apply(&mut files, at).unwrap();
    assert_eq!(fixture.user("grep '[a-z]' long"), "yes\nlater\nuser");
    (0..2).for_each(|_| unapply(&mut files, at).unwrap());
    assert_eq!(fixture.user("grep '[a-z]' long"), "user");
}

#[test]
fn an_automatic_apply_holds_back_what_runs_by_itself_and_its_undo_is_for_good() {
    let fixture = Fixture::repo("mkdir -p .git/hooks; ln -s ../../d/b .git/hooks/pre-commit");
    let mut files = fixture.start();
    let at = fixture
        .call(&mut files, "mkdir .VSCode; touch .VSCode/tasks.json .envrc; echo 2 >a; echo 2 >d/b");
    let automatic = options(|it| it.automatic = true);
    assert_eq!(apply_with(&mut files, at, &automatic).unwrap(), "Modified a");
    unapply(&mut files, at).unwrap();
    assert_eq!((fixture.user("cat a"), fixture.agent("cat a")), ("a".into(), "a".into()));
    let at = files.latest();
    assert_eq!(
        apply(&mut files, at).unwrap(),
        "Added .VSCode/tasks.json, Added .envrc, Modified d/b"
    );
}

#[test]
fn only_the_same_repo_is_written_and_it_may_move() {
    let fixture = Fixture::repo("");
    let mut files = fixture.start();
    let at = fixture.call(&mut files, "echo 2 >a");
    fixture.user("cd ..; mv src moved; mkdir src; cd src; git init -q; echo z >z; git add z; git commit -qm other");
    assert!(apply(&mut files, at).unwrap_err().message.contains("another repo"));
    assert!(files.relocate(&fixture.path("src")).is_err());
    files.relocate(&fixture.path("moved")).unwrap();
    apply(&mut files, at).unwrap();
    assert_eq!(fixture.user("cat ../moved/a"), "2");
}
