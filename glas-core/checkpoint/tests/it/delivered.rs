//! A session goes on after its work has reached the checkout, and after the user has changed their mind.

use glas_checkpoint::SessionFiles;
use glas_core::review::{ApplyOptions, LeftBecause, OnConflict, Pick};

use crate::{Fixture, apply, apply_with, names, on_branch, options};

fn long(script: &str) -> Fixture {
    Fixture::repo(&format!("seq 60 >long; git add long; git commit -qm long; {script}"))
}

/// The files of a new branch, or why there is none.
fn branch(files: &mut SessionFiles, options: &ApplyOptions) -> Result<String, String> {
    let made = files.branch(files.latest(), options, "rest");
    made.map(|it| names(&it.files)).map_err(|error| error.message)
}

fn with_uncommitted(name: &str) -> ApplyOptions {
    let mut options = on_branch(name);
    options.with_uncommitted = true;
    options
}

#[test]
fn work_that_was_merged_and_then_changed_stays_changed() {
    for merge in [
        "git merge -q fix",
        "git merge -q --no-ff -m m fix",
        "git merge -q --squash fix; git commit -qm m; git branch -qD fix",
    ] {
        let fixture = long("");
        let mut files = fixture.start();
        fixture
            .call(&mut files, "echo bad >bad; echo agent >>long; git add -A; git commit -qm agent");
        branch(&mut files, &on_branch("fix")).unwrap();
        fixture.user(&format!(
            "{merge}; git rm -q bad; sed -i s/agent/reviewed/ long; git commit -qam review"
        ));
        let review = fixture.review(&ApplyOptions::default());
        assert_eq!((review.files, review.remarks.conflicts), (vec![], vec![]), "{merge}");

        assert_eq!(fixture.sync(&mut files).unwrap().unwrap().conflicts, [""; 0], "{merge}");
        let state = "git rev-parse HEAD; git status --porcelain; ls; tail -1 long";
        assert_eq!(fixture.agent(state), fixture.user(state), "{merge}");
        let at = fixture.call(&mut files, "echo 2 >a");
        assert_eq!(branch(&mut files, &on_branch("next")).unwrap(), "Modified a");
        assert_eq!(apply(&mut files, at).unwrap(), "Modified a");
    }
}

#[test]
fn a_second_branch_lists_the_commits_of_the_first_too() {
    let fixture = long("");
    let mut files = fixture.start();
    fixture.call(&mut files, "echo 2 >a; git commit -qam one; echo n >new");
    branch(&mut files, &on_branch("first")).unwrap();
    fixture.sync(&mut files).unwrap();
    let at = fixture.call(&mut files, "echo 3 >a; git commit -qam two");
    fixture.user("git checkout -q first");
    assert_eq!(apply(&mut files, 1).unwrap(), "");
    let made = files.branch(at, &on_branch("second"), "rest").unwrap();
    let titles: Vec<_> = made.remarks.commits.iter().map(|commit| &*commit.title).collect();
    assert_eq!(
        (titles, &*names(&made.files)),
        (vec!["one", "two", "rest"], "Modified a, Added new")
    );
}

#[test]
fn no_flag_lets_a_branch_take_back_what_a_sync_could_not_merge() {
    for commit in ["git commit -qam user", "true"] {
        let fixture = long("");
        let mut files = fixture.start();
        fixture.call(&mut files, "sed -i 's/^5$/agent/' long");
        fixture.user(&format!("sed -i 's/^5$/user/; s/^50$/fix/' long; {commit}"));
        fixture.sync(&mut files).unwrap();
        let error = branch(&mut files, &with_uncommitted("all")).unwrap_err();
        assert!(error.ends_with("take back your newer changes to: long"), "{error}");
        assert_eq!(branch(&mut files, &on_branch("work")).is_ok(), commit == "true");
    }
}

#[test]
fn what_the_user_never_committed_stays_off_after_they_have_given_it_up() {
    let (swept, ignored) = (
        "git add -A; git commit -qm all",
        "echo key >>.gitignore; git commit -qm ignore .gitignore",
    );
    for (agent, user, path) in [
        (swept, "rm key; git commit -qam long", "key"),
        (swept, &format!("{ignored} long"), "key"),
        (swept, "git checkout -q long; git add key; git commit -qm key", "long"),
        ("cp key copy", "rm key", "key"),
    ] {
        let fixture = long("echo secret >key; echo mine >>long");
        let mut files = fixture.start();
        fixture.call(&mut files, &format!("echo 2 >a; {agent}"));
        fixture.user(user);
        fixture.sync(&mut files).unwrap();
        let error = branch(&mut files, &on_branch("work")).unwrap_err();
        assert!(error.ends_with(&format!("uncommitted changes to: {path}")), "{user}: {error}");
    }
    let fixture = long("echo secret >key; echo mine >>long");
    let mut files = fixture.start();
    fixture.user(&format!("{ignored} long"));
    fixture.sync(&mut files).unwrap();
    fixture.call(&mut files, "echo other >.gitignore; sed -i 1d long; git commit -qm agent long");
    assert_eq!(
        branch(&mut files, &on_branch("work")).unwrap(),
        "Modified .gitignore, Modified long"
    );
}

#[test]
fn applied_work_that_the_user_has_edited_is_not_dropped_from_a_branch() {
    let fixture = long("");
    let mut files = fixture.start();
    let at = fixture.call(&mut files, "seq 50 >helper; echo 2 >a");
    apply(&mut files, at).unwrap();
    fixture.user("sed -i 's/^5$/five/' helper");
    fixture.sync(&mut files).unwrap();
    assert!(branch(&mut files, &on_branch("work")).unwrap_err().ends_with("changes to: helper"));
    assert_eq!(branch(&mut files, &with_uncommitted("all")).unwrap(), "Modified a, Added helper");

    fixture.user("echo rewritten >helper; git add helper; git commit -qm helper");
    fixture.sync(&mut files).unwrap();
    fixture.user("echo more >>helper");
    fixture.sync(&mut files).unwrap();
    assert_eq!(branch(&mut files, &on_branch("work")).unwrap(), "Modified a");
}

#[test]
fn picking_hunks_puts_no_edit_of_the_users_on_a_branch() {
    let fixture = long("");
    let mut files = fixture.start();
    let at = fixture.call(&mut files, "echo 2 >a; sed -i 's/^5$/agent/' long");
    fixture.user("sed -i 's/^25$/user/' long");
    let digest = fixture.review(&ApplyOptions::default()).digest;
    let picks = vec![Pick { file: 0, hunk: None, accepted: true }];
    let picked = options(|it| (it.picks, it.reviewed) = (Some(picks), Some(digest)));
    assert_eq!(apply_with(&mut files, at, &picked).unwrap(), "Modified a");
    assert_eq!(branch(&mut files, &on_branch("work")).unwrap(), "Modified a, Modified long");
    assert_eq!(fixture.user("git show work:long | grep '[a-z]'"), "agent");
}

#[test]
fn another_ref_brings_back_no_dropped_commit_and_no_old_version_of_a_guarded_file() {
    let fixture = long(
        "echo 1 >ci.yml; git add -A; git commit -qm one; echo 2 >ci.yml; git commit -qam two; echo secret >key; git add key; git commit -qm oops",
    );
    let mut files = fixture.start_in("src", &["ci.yml"]);
    fixture.call(&mut files, "git branch sly $(git commit-tree HEAD~2^{tree} -p HEAD~1 -p HEAD~2 -m m); git checkout -qb keep; echo 2 >a; git commit -qam agent; git checkout -q main");
    fixture.user("git reset -q --hard HEAD^");
    fixture.sync(&mut files).unwrap();
    let from =
        |name: &str| options(|it| (it.from, it.branch) = (Some(name.into()), Some(name.into())));
    assert_eq!(branch(&mut files, &from("keep")).unwrap(), "Modified a");
    assert_eq!(fixture.user("git log --format=%s -2 keep"), "agent\ntwo");
    assert!(branch(&mut files, &from("sly")).unwrap_err().ends_with(": ci.yml"));
}

#[test]
fn a_ref_that_was_taken_only_in_part_is_still_an_only_copy() {
    let fixture = long("");
    let mut files = fixture.start();
    let at = fixture.call(&mut files, "git checkout -qb fix; printf '\\0agent' >a; echo 2 >d/b; git commit -qam agent; git checkout -q main");
    fixture.user("printf '\\0user' >a");
    let from = options(|it| (it.from, it.conflicts) = (Some("fix".into()), OnConflict::Markers));
    assert_eq!(apply_with(&mut files, at, &from).unwrap(), "Modified d/b");
    assert!(files.only_copy().unwrap().is_some());
}

#[test]
fn a_sync_never_reads_a_file_that_the_checkout_ignores() {
    let fixture = long("echo old >key");
    let mut files = fixture.start();
    let at = fixture.call(&mut files, "echo example >.env; git add -f .env");
    assert_eq!(apply(&mut files, at).unwrap(), "Added .env");
    fixture.user("echo real >.env; echo real >key; echo key >>.gitignore");
    fixture.sync(&mut files).unwrap();
    assert_eq!(fixture.agent("cat .env key"), "example\nold");
}

#[test]
fn an_automatic_apply_opens_no_way_to_the_host() {
    let fixture = long("echo secret >.env; mkdir cfg; echo x >cfg/env; ln -s cfg/env .envrc");
    let mut files = fixture.start();
    let at = fixture.call(&mut files, "echo out/ >.gitignore; echo '*.o' >d/.gitignore; echo run >>.envrc; echo 'ref: refs/heads/x' >d/HEAD");
    let plan = files.plan_apply(at, &options(|it| it.automatic = true)).unwrap();
    assert_eq!(names(&plan.files()), "Added d/.gitignore");
    let held: Vec<_> = plan.remarks().left_behind.iter().map(|it| (&*it.path, it.reason)).collect();
    let runs = LeftBecause::RunsOnHost;
    assert_eq!(held, [(".gitignore", LeftBecause::Unignores), ("cfg/env", runs), ("d/HEAD", runs)]);
}

#[test]
fn files_that_look_like_a_repository_are_not_taken_for_one() {
    let fixture = long("");
    let mut files = fixture.start_in("src/d", &[]);
    let config = format!(
        "[core]\nrepositoryformatversion=0\nbare=false\nworktree={}\n[filter \"x\"]\nclean=\"touch {}; cat\"",
        fixture.path("src").display(),
        fixture.path("ran").display()
    );
    let at = fixture.call(&mut files, &format!("echo 2 >b; mkdir objects refs info; touch objects/x refs/x; echo 'ref: refs/heads/x' >HEAD; echo '* filter=x' >info/attributes; echo '{config}' >config"));
    apply(&mut files, at).unwrap();
    fixture.user("git add d/HEAD");
    files.sync(fixture.source("src/d"), None).unwrap();
    assert!(!fixture.path("ran").exists());
}

#[test]
fn a_repository_that_the_agent_made_is_named_and_kept() {
    let fixture = Fixture::plain("echo a >a");
    let mut files = fixture.start();
    let at = fixture.call(&mut files, "git init -q; git add a; git -c user.name=a -c user.email=a@example.com commit -qm a; git init -q tool");
    let left = files.left_behind(at).unwrap();
    let left: Vec<_> = left.iter().map(|it| (&*it.path, it.reason)).collect();
    assert_eq!(left, [(".git/", LeftBecause::Repository), ("tool/.git/", LeftBecause::Repository)]);
    assert!(files.only_copy().unwrap().is_some());
}

const CRYPT: &str = "echo PLAIN >db.secret; git add -A; git commit -qm plain; git-crypt init
    echo '*.secret filter=git-crypt' >.gitattributes; git add -A --renormalize; git add -A; git commit -qm crypt";

#[test]
fn a_file_that_was_once_committed_in_plain_text_is_still_filtered() {
    let fixture = long(CRYPT);
    let mut files = fixture.start();
    fixture.user("touch db.secret");
    fixture.sync(&mut files).unwrap();
    let at = fixture.call(&mut files, "echo 2 >a");
    assert_eq!(branch(&mut files, &on_branch("work")).unwrap(), "Modified a");
    apply(&mut files, at).unwrap();
    let at = fixture.call(&mut files, "echo MORE >>db.secret");
    apply(&mut files, at).unwrap();
    assert_eq!(branch(&mut files, &on_branch("more")).unwrap(), "Modified a, Modified db.secret");
    assert_eq!(
        fixture.user("git cat-file blob more:db.secret | head -c 9 | tail -c 8"),
        "GITCRYPT"
    );
    let at = fixture.call(&mut files, "echo PLAIN >db.secret");
    apply(&mut files, at).unwrap();
    assert_eq!(fixture.user("cat db.secret"), "PLAIN");
}

#[test]
fn a_filter_that_is_not_set_up_lets_no_plain_text_through() {
    let fixture = long(CRYPT);
    let mut files = fixture.start();
    fixture.call(&mut files, "echo MORE >>db.secret; echo NEW >api.secret");
    fixture.user("git-crypt lock");
    let error = branch(&mut files, &on_branch("work")).unwrap_err();
    assert!(error.ends_with("not set up there, for: api.secret, db.secret"), "{error}");
}

#[test]
fn naming_a_file_in_a_new_folder_removes_the_file_that_stood_there() {
    let fixture = long("");
    let mut files = fixture.start();
    let at = fixture.call(&mut files, "rm a; mkdir a; echo 1 >a/one; echo 2 >a/two");
    let part = options(|it| it.paths = vec!["a/one".into()]);
    assert_eq!(apply_with(&mut files, at, &part).unwrap(), "Deleted a, Added a/one");
}

#[test]
fn installed_dependencies_and_the_users_own_changes_are_named_as_left_behind() {
    let fixture =
        long("echo node_modules/ >>.git/info/exclude; mkdir node_modules; echo mine >d/b");
    let mut files = fixture.start();
    let at = fixture.call(&mut files, "mkdir node_modules; mv long node_modules/x; echo 2 >a");
    let left = |options: &ApplyOptions| {
        let left = fixture.review(options).remarks.left_behind;
        left.into_iter().map(|it| (it.path, it.reason)).collect::<Vec<_>>()
    };
    let dependency = ("node_modules/x".into(), LeftBecause::Dependencies);
    assert_eq!(left(&ApplyOptions::default()), [dependency]);
    assert!(left(&on_branch("work")).contains(&("d/b".into(), LeftBecause::Uncommitted)));
    assert_eq!(apply(&mut files, at).unwrap(), "Modified a, Deleted long");
}
