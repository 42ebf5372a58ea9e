//! Sessions of one repo share their content and history, and pass the working folder around.

use std::sync::Arc;

use glas_checkpoint::{Cache, ScanMode, SessionFiles};

use crate::{Endings, Fixture, SNAPSHOT, apply, on_branch, shell};

fn cache(fixture: &Fixture) -> Cache {
    let claim = Box::new(|_: &str| Some(Box::new(()) as Box<dyn Send>));
    Cache { folder: fixture.path("cache"), sessions: fixture.path(""), claim }
}

fn start(fixture: &Fixture, name: &str) -> SessionFiles {
    let (cache, dir) = (cache(fixture), fixture.path(name));
    let earlier = Some((&cache, cache.take(&dir)));
    SessionFiles::create(&dir, fixture.source("src"), earlier, Arc::new(Endings(&[]))).unwrap()
}

fn large() -> Fixture {
    Fixture::repo("head -c 2000000 /dev/urandom >big; git add big; git commit -qm big; mkdir empty")
}

/// With git's own files, and the files' times.
const EVERYTHING: &str = "git status; git stash list; git cat-file --batch-all-objects --batch-check
    find . -printf '%p %y %m %n %l\\n' | sort; find . -name .git -prune -o -type f -printf '%p %T@\\n' | sort";

#[test]
fn a_folder_that_is_handed_on_equals_a_fresh_copy_and_comes_back_whole() {
    let fixture = large();
    let mut first = start(&fixture, "session");
    let script = "echo 2 >a; git commit -qam x; echo s >d/b; git stash -q; ln big twin; chmod 700 d; touch .gitignore
        mkdir -p out/deep new; echo installed >out/deep/x; echo n >new/file; echo hook >.git/hook";
    let at = fixture.call(&mut first, script);
    let own = "git log --format=%H; git stash list; git status; git fsck; cat out/deep/x; stat -c '%n %y' a big new/file out/deep/x";
    let (before, inode) = (fixture.agent(own), fixture.agent("stat -c %i .gitignore"));
    // `git status` may have refreshed the index.
    first.checkpoint(ScanMode::Full).unwrap();
    first.offer(&cache(&fixture));
    fixture.user("echo pending >d/b; rm a");

    let mut second = start(&fixture, "second");
    let fresh = fixture.source("src");
    SessionFiles::create(&fixture.path("fresh"), fresh, None, Arc::new(Endings(&[]))).unwrap();
    let look =
        |name: &str| shell(&fixture.path(name).join("files"), &format!("{EVERYTHING}; {SNAPSHOT}"));
    assert_eq!(second.checkpoint(ScanMode::Full).unwrap(), None);
    assert_eq!(look("second"), look("fresh"));
    assert_eq!(shell(&fixture.path("second/files"), "stat -c %i .gitignore"), inode);
    assert!(!fixture.path("session/files").exists());

    let mut first = SessionFiles::open(&fixture.path("session")).unwrap();
    assert_eq!(first.left_behind(at).unwrap()[0].path, "out/");
    assert_eq!(first.branch(at, &on_branch("work"), "rest").unwrap().remarks.commits.len(), 2);
    second.checkpoint(ScanMode::Full).unwrap();
    second.offer(&cache(&fixture));
    first.occupy(Some(&cache(&fixture))).unwrap();
    assert_eq!(first.checkpoint(ScanMode::Full).unwrap(), None);
    assert_eq!(fixture.agent(own), before);
    assert!(!fixture.path("second/files").exists());
}

#[test]
fn content_and_history_are_kept_once_and_outlive_their_first_session() {
    let fixture = large();
    for number in 0..6 {
        fixture.user(&format!("echo {number} >a; git commit -qam {number}"));
        start(&fixture, &format!("s{number}")).offer(&cache(&fixture));
    }
    let mut files = start(&fixture, "session");
    let used: u64 = fixture.user("cd ..; du -skc s? session | tail -1 | cut -f1").parse().unwrap();
    assert!(used < 4 * 2000, "{used} KiB");
    fixture.user("rm -rf ../s?");
    let at = fixture.call(&mut files, "git fsck; rm big");
    apply(&mut files, at).unwrap();
    crate::unapply(&mut files, at).unwrap();
    assert_eq!(fixture.user("git status --porcelain"), "");
}

#[test]
fn a_new_session_inherits_no_history_that_its_refs_do_not_reach() {
    let fixture = Fixture::repo(
        "git tag v1; echo secret >a; git commit -qam oops; echo staged-secret >d/b; git add d",
    );
    start(&fixture, "first");
    fixture.user("git reset -q --hard HEAD^");
    start(&fixture, "session");
    assert_eq!(
        fixture
            .agent("git fsck; git cat-file --batch-all-objects --batch | grep -ac secret || true"),
        "0"
    );
}

#[test]
fn a_folder_with_changes_that_no_checkpoint_holds_is_never_given_up() {
    let fixture = large();
    let files = start(&fixture, "session");
    files.offer(&cache(&fixture));
    fixture.agent("echo unrecorded >a");
    start(&fixture, "second");
    files.drop_folder().unwrap();
    assert_eq!(fixture.agent("cat a"), "unrecorded");
    assert!(files.only_copy().unwrap().is_some());
}

#[test]
fn a_folder_with_a_path_too_long_to_write_again_is_never_given_up() {
    let fixture = large();
    let mut files = start(&fixture, "session");
    let name = "n".repeat(200);
    fixture.call(&mut files, &format!("mkdir top; echo x >top/file; for _ in $(seq 22); do mkdir new; mv top new/{name}; mv new top; done"));
    files.offer(&cache(&fixture));
    start(&fixture, "second");
    files.occupy(Some(&cache(&fixture))).unwrap();
    assert_eq!(files.checkpoint(ScanMode::Full).unwrap(), None);
}
