//! A workspace so large that threads walk it, and notifications stand in for the walk.

use std::sync::Arc;

use fastrand::Rng;
use glas_checkpoint::{ScanMode, SessionFiles};

use crate::{Endings, Fixture, SNAPSHOT, names};

fn large() -> Fixture {
    Fixture::repo(
        "for d in $(seq 12); do mkdir m$d; for f in $(seq 100); do echo $d-$f > m$d/$f; done; done",
    )
}

/// Files whose every folder is watched.
fn watched(fixture: &Fixture, guarded: &'static [&'static str]) -> SessionFiles {
    let mut files = fixture.start_in("src", guarded);
    assert_eq!(files.checkpoint(ScanMode::Incremental).unwrap(), None);
    files
}

fn look(files: &mut SessionFiles, look: ScanMode) -> String {
    let before = files.latest();
    files.checkpoint(look).unwrap();
    names(&files.changes(before, files.latest()).unwrap())
}

#[test]
fn a_walk_finds_nothing_that_notifications_did_not() {
    const ACTS: [&str; 16] = [
        "echo $N >> $F",
        "echo $N > $D/new",
        "rm -f $F",
        "mv $F $E/moved",
        "sed -i s/-/+/ $F",
        "chmod +x $F",
        "ln -sf nowhere $F",
        "rm $F && mkdir $F && echo $N > $F/inner",
        "mkdir -p $D/deep/er && echo $N > $D/deep/er/file",
        "mv $D $E/within",
        "rm -r $D && echo $N > $D",
        "mkdir -p out && mv $D out/$N && echo $N > out/$N/1",
        "mv out/* .",
        "ln $F $E/link && echo $N >> $E/link",
        "echo $N >> $D/.env",
        "git add -A && git commit -qm $N",
    ];
    let (fixture, mut rng) = (large(), Rng::with_seed(10));
    let (mut files, before) = (watched(&fixture, &[".env"]), fixture.agent(SNAPSHOT));
    for round in 0..3 * ACTS.len() {
        let (d, e, f) = (rng.u8(1..=12), rng.u8(1..=12), rng.u8(1..=3));
        let act = format!("N={round} D=m{d} E=m{e} F=m{d}/{f}; {}", ACTS[round % ACTS.len()]);
        fixture.agent(&format!("({act}) 2>/dev/null || true"));
        look(&mut files, ScanMode::Incremental);
        // Another reader, which leaves the watch as it is. It writes only if it finds a change.
        fixture.agent(
            "rm -rf ../../twin; mkdir ../../twin; cp -r ../c* ../shared ../../twin; cp -a . ../../twin/files",
        );
        let mut twin = SessionFiles::open(&fixture.path("twin")).unwrap();
        twin.keep_guarding(Arc::new(Endings(&[".env"])));
        assert_eq!(twin.checkpoint(ScanMode::Full).unwrap(), None, "{act}");
    }
    assert!(files.latest() > 2 * ACTS.len() as u64);
    let changed = files.changes(0, files.latest()).unwrap();
    let paths: Vec<_> = changed.into_iter().map(|change| change.path).collect();
    files.roll_back(&paths, 0).unwrap();
    fixture.agent("rm -rf out; find . -name .git -prune -o -type d -empty -print | xargs -r rmdir -p --ignore-fail-on-non-empty");
    assert_eq!(fixture.agent(SNAPSHOT), before);
}

#[test]
fn a_write_through_a_link_that_is_gone_is_found_by_the_next_walk() {
    let fixture = large();
    let mut files = watched(&fixture, &[]);
    fixture.agent("ln a twin; echo more >> twin; rm twin; echo more >> d/b");
    assert_eq!(look(&mut files, ScanMode::Incremental), "Modified d/b");
    assert_eq!(look(&mut files, ScanMode::Full), "Modified a");
}

#[test]
fn more_changes_than_the_kernel_queues_are_all_found() {
    let fixture = large();
    let mut files = watched(&fixture, &[]);
    fixture.agent("for n in $(seq 12000); do echo $n > .env; done; echo more >> m12/100");
    assert_eq!(look(&mut files, ScanMode::Incremental), "Modified m12/100");
}

#[test]
fn what_changed_between_runs_is_not_taken_for_the_baseline() {
    let fixture = large();
    drop(fixture.start());
    fixture.agent("echo secret > .env; echo more >> a; rm d/b; echo new > m1/new");
    let mut files = SessionFiles::open(&fixture.path("session")).unwrap();
    files.guard(Arc::new(Endings(&[".env"]))).unwrap();
    assert_eq!(look(&mut files, ScanMode::Incremental), "Modified a, Deleted d/b, Added m1/new");
    fixture.agent("echo other > .env");
    assert_eq!(look(&mut files, ScanMode::Incremental), "Modified .env");
}
