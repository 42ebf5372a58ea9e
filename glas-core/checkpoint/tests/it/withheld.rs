//! What a rule denies for reading is in no file and no object of the workspace.

mod delivery;

use std::sync::Arc;

use glas_checkpoint::{Cache, ScanMode, SessionFiles, Source, WantedFiles};
use glas_policy::UnreadablePaths;

use crate::{Endings, Fixture, SNAPSHOT, shell};

const RULES: &[&str] = &["d/key", "vault/**", "**/*.pem"];
/// `d/key` has two versions, of which the first was once `plain`, and `side` has a third. Each is
/// long, and much like `notes`, so that git stores some as deltas of others.
const HISTORY: &str = "git branch before; seq 300 >notes; (seq 300; echo PLANTED 1) >plain
    git add .; git commit -qm plain; git tag early
    git mv plain d/key; mkdir vault; echo PLANTED >'vault/a b'; echo PLANTED odd >'[x] *.pem'; : >empty.pem
    git add .; git commit -qm key
    git switch -qc side; echo PLANTED 3 >>d/key; echo side >side; git add .; git commit -qm side
    git switch -q main; echo PLANTED 2 >>d/key; git commit -qam again; git gc -q --aggressive";
/// All that the sandbox can read, as text.
const EVERYTHING: &str = "git cat-file --batch-all-objects --batch
    find . ../history ../git/objects -type f -exec cat {} +";

fn rules(globs: &[&str]) -> UnreadablePaths {
    serde_json::from_value(serde_json::json!(globs)).unwrap()
}

impl Fixture {
    fn denying(&self, globs: &[&str]) -> Source {
        Source::inspect(WantedFiles {
            repo: Some(self.path("src")),
            include_ignored: vec!["out/".into()],
            unreadable: rules(globs),
            ..WantedFiles::default()
        })
        .unwrap()
    }

    fn start_denying(&self, globs: &[&str]) -> SessionFiles {
        let (dir, guarded) = (self.path("session"), Arc::new(Endings(&[])));
        SessionFiles::create(&dir, self.denying(globs), None, guarded).unwrap()
    }

    fn sync_denying(&self, files: &mut SessionFiles, globs: &[&str]) {
        files.checkpoint(ScanMode::Full).unwrap();
        files.deny_reading(&rules(globs)).unwrap();
        files.sync(self.denying(globs), None).unwrap();
    }

    #[track_caller]
    fn assert_nothing_planted(&self) {
        assert!(!self.agent(EVERYTHING).contains("PLANTED"));
    }
}

#[test]
fn no_version_is_there_and_commits_keep_their_ids() {
    let pending = "echo PLANTED stash >d/key; git stash -q; echo PLANTED staged >d/key; git add d/key
        git rm -q 'vault/a b'; mkdir -p out vault; echo PLANTED >out/x.pem; echo kept >out/y; echo PLANTED >vault/new
        echo PLANTED added >new.pem; git add new.pem; echo PLANTED >loose.pem";
    let fixture = Fixture::repo(&format!("{HISTORY}; {pending}"));
    let files = fixture.start_denying(RULES);
    fixture.assert_nothing_planted();
    let log = "git log --branches --tags --format='%H %T'; git rev-parse main side early";
    assert_eq!(fixture.agent(log), fixture.user(log));
    assert_eq!(
        fixture.agent("git status --short; git diff HEAD; cat out/y; git show HEAD:notes | wc -l"),
        "kept\n300"
    );
    assert!(fixture.agent("git show early:plain").contains("a rule withholds"));
    let expected =
        ["[x] *.pem", "d/key", "empty.pem", "loose.pem", "new.pem", "out/x.pem", "vault/"];
    assert_eq!(files.withheld().paths, expected);
}

#[test]
fn git_works_and_shows_no_deletion() {
    for init in ["sha1", "sha256"] {
        let fixture = Fixture::plain(&format!(
            "git init -qb main --object-format={init}; mkdir d; echo a >a; echo b >d/b; git add .; git commit -qm first; {HISTORY}"
        ));
        fixture.start_denying(RULES);
        let entries = "git ls-tree -r HEAD | grep -e key -e vault -e pem";
        let script = format!(
            "(git log -p --all; git show side; git grep b HEAD; git blame notes; git blame HEAD -- d/key) >/dev/null
            for to in side before main; do git checkout -q $to; git status --short; done
            git checkout -qb mine; echo 2 >a; git stash -q; git stash pop -q; git add -A; git commit -qm one
            echo 3 >a; git commit -qam two; echo 4 >a; git reset -q --hard; git gc -q; git status --short
            test ! -e d/key; test ! -e vault; test ! -e '[x] *.pem'; {entries}"
        );
        assert_eq!(fixture.agent(&script), fixture.user(entries), "{init}");
        fixture.assert_nothing_planted();
    }
}

#[test]
fn a_blob_that_an_allowed_file_has_stays() {
    let fixture = Fixture::repo(
        ": >none; : >a.pem; echo sample >sample; cp sample d/key; git add .; git commit -qm same
        git rm -q none; git commit -qm gone",
    );
    fixture.start_denying(RULES);
    assert_eq!(
        fixture
            .agent("rm sample; git checkout -q sample; cat sample; git show HEAD^:none; git fsck"),
        "sample"
    );
}

#[test]
fn a_file_that_was_moved_without_git_is_withheld_under_its_earlier_name() {
    for to in ["d/key", "vault/key"] {
        let fixture = Fixture::repo(&format!(
            "echo PLANTED >plain; git add .; git commit -qm plain; mkdir vault; mv plain {to}; echo other >plain"
        ));
        fixture.start_denying(RULES);
        fixture.assert_nothing_planted();
    }
}

#[test]
fn no_operation_under_way_brings_a_version() {
    for operation in [
        "git merge side",
        "git cherry-pick side",
        "git rebase side",
        "git rebase --apply side",
        "git format-patch -1 --stdout side | git am",
    ] {
        let fixture = Fixture::repo(&format!("{HISTORY}; ! {operation}"));
        fixture.start_denying(RULES);
        fixture.assert_nothing_planted();
        assert_eq!(
            fixture.agent("git status --short"),
            fixture.user("git status --short"),
            "{operation}"
        );
    }
}

#[test]
fn every_kind_of_checkout_withholds() {
    let served = "git config uploadpack.allowFilter true; cd ..; mv src origin";
    for clone in [
        "git clone -q --depth 2 file://$PWD/origin src",
        "git clone -q --filter=blob:none file://$PWD/origin src",
        "git clone -q --filter=tree:0 file://$PWD/origin src",
        "git clone -q --shared origin src",
        "git -C origin worktree add -q --detach ../src",
        "git clone -q origin src; cd src; git sparse-checkout set --sparse-index d",
        "git clone -q origin src; cd src; git update-index --skip-worktree a; echo mine >a",
        "git init -q src; cd src; git -c protocol.file.allow=always submodule -q add ../origin sub; git commit -qm sub",
    ] {
        let fixture = Fixture::repo(&format!("{HISTORY}; {served}; {clone}"));
        fixture.start_denying(&["**/key", "**/vault/**", "**/*.pem"]);
        fixture.assert_nothing_planted();
        let script = "git status --short; git reset -q --hard; git checkout -qb x; git add -A; git status --short; find . -name key";
        assert_eq!(fixture.agent(script), "", "{clone}");
    }
}

#[test]
fn the_stand_in_filter_knows_no_withheld_file() {
    let fixture = Fixture::repo(
        "for way in clean smudge; do git config filter.rot.$way 'tr A-Z N-ZA-M'; done
        echo '*.rot filter=rot' >.gitattributes; echo PLANTED >key.rot; echo LATER >open.rot; git add .; git commit -qm rot",
    );
    let mut files = fixture.start_denying(&["key*"]);
    let has = |words: [&str; 2]| words.map(|word| fixture.agent(EVERYTHING).contains(word));
    assert_eq!((has(["PLANTED", "CYNAGRQ"]), has(["LATER", "YNGRE"])), ([false; 2], [true; 2]));
    fixture.user("git mv open.rot key2.rot; git commit -qm moved");
    fixture.sync_denying(&mut files, &["key*"]);
    assert_eq!(has(["LATER", "YNGRE"]), [false; 2]);
}

#[test]
fn a_sync_keeps_new_versions_out_and_rebases_the_agents_commits() {
    for start in [HISTORY, "true"] {
        let fixture = Fixture::repo(start);
        let mut files = fixture.start_denying(RULES);
        fixture.call(&mut files, "echo 2 >a; git commit -qam agent");
        fixture.user("echo PLANTED 4 >d/key; echo PLANTED >d/new.pem; echo 2 >d/b; git add .; git commit -qm user
            echo PLANTED 5 >d/key; git add d/key; echo PLANTED >loose.pem");
        fixture.sync_denying(&mut files, RULES);
        fixture.assert_nothing_planted();
        let script = "git status --short; git reset -q --hard; ls d; git diff --name-only HEAD^; git rev-parse HEAD^";
        assert_eq!(fixture.agent(script), format!("b\na\n{}", fixture.user("git rev-parse HEAD")));
        assert!(files.withheld().paths.contains(&"loose.pem".into()));
    }
}

#[test]
fn a_blob_leaves_and_comes_back_as_it_is_renamed() {
    let fixture = Fixture::repo("echo PLANTED >plain; git add .; git commit -qm plain");
    let mut files = fixture.start_denying(RULES);
    fixture.user("git mv plain d/key; git commit -qm hide");
    fixture.sync_denying(&mut files, RULES);
    fixture.assert_nothing_planted();
    fixture.user("git mv d/key open; git commit -qm show");
    fixture.sync_denying(&mut files, RULES);
    assert_eq!(fixture.agent("git status --short; git fsck; git show HEAD:open"), "PLANTED");
}

#[test]
fn under_looser_rules_the_files_arrive() {
    let fixture = Fixture::repo(HISTORY);
    let mut files = fixture.start_denying(RULES);
    fixture.sync_denying(&mut files, &["d/key"]);
    assert_eq!(
        fixture.agent("git status --short; cat vault/*; git show 'HEAD:vault/a b'; ls d"),
        "PLANTED\nPLANTED\nb"
    );
    fixture.sync_denying(&mut files, &[]);
    let state = format!("git status; git fsck; git log -p --all; git ls-files -t; {SNAPSHOT}");
    assert_eq!(fixture.agent(&state), fixture.user(&state));
    assert_eq!(SessionFiles::open(&fixture.path("session")).unwrap().withheld().paths, [""; 0]);
}

#[test]
fn stricter_rules_are_refused_only_for_what_the_session_has_had() {
    let fixture = Fixture::repo(
        "echo old >old; git add .; git commit -qm old; git rm -q old; git commit -qm gone",
    );
    let mut files = fixture.start_denying(&[]);
    fixture.call(&mut files, "mkdir out; touch out/made; echo more >>a");
    for held in ["a", "old", "out/made"] {
        let error = files.deny_reading(&rules(&[held, "d/key"])).unwrap_err();
        assert!(error.message.ends_with(&format!("holds: {held}")), "{error}");
    }
    fixture.user("echo PLANTED >d/key; git add .; git commit -qm key");
    fixture.sync_denying(&mut files, RULES);
    fixture.assert_nothing_planted();
    assert_eq!(fixture.agent("git status --short"), "M a");
}

#[test]
fn a_folder_and_history_from_a_session_with_other_rules_equal_a_fresh_copy() {
    let fixture =
        Fixture::repo(&format!("seq 100 | xargs touch; git add .; git commit -qm many; {HISTORY}"));
    let claim = Box::new(|_: &str| Some(Box::new(()) as Box<dyn Send>));
    let cache = Cache { folder: fixture.path("cache"), sessions: fixture.path(""), claim };
    let look = |name: &str| {
        let objects = "git status; git cat-file --batch-all-objects --batch | cksum; cat .git/config; ls -R .git";
        shell(&fixture.path(name).join("files"), &format!("{objects}; {SNAPSHOT}"))
    };
    for (number, globs) in [&[], RULES, RULES, &["d/key"], &[]].into_iter().enumerate() {
        let (name, fresh) = (format!("session-{number}"), format!("fresh-{number}"));
        let create = |name: &str, earlier| {
            let guarded = Arc::new(Endings(&[]));
            SessionFiles::create(&fixture.path(name), fixture.denying(globs), earlier, guarded)
                .unwrap()
        };
        let mut files = create(&name, Some((&cache, cache.take(&fixture.path(&name)))));
        create(&fresh, None);
        assert_eq!(look(&name), look(&fresh), "{number}");
        if number > 0 {
            assert!(!fixture.path(&format!("session-{}/files", number - 1)).exists());
        }
        if number == 2 {
            assert_eq!(shell(&fixture.path(&name), "find history/pack -type f -links 1"), "");
        }
        files.checkpoint(ScanMode::Full).unwrap();
        files.offer(&cache);
    }
}

#[test]
fn history_that_is_packed_again_on_another_machine_withholds_the_same() {
    let fixture = Fixture::repo(HISTORY);
    let mut files = fixture.start_denying(RULES);
    fixture.agent("rm -r ../history/pack");
    files.require_history().unwrap();
    fixture.assert_nothing_planted();
    assert!(fixture.agent("git log -p --all").contains("a rule withholds"));
}
