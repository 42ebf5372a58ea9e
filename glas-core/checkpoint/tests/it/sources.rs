//! Every shape of source gives a faithful workspace.

use std::path::PathBuf;
use std::sync::Arc;

use glas_checkpoint::{ScanMode, SessionFiles, Source, WantedFiles};
use glas_core::Code;

use crate::{Endings, Fixture, apply, on_branch, shell};

#[test]
fn each_kind_of_repository_is_copied_as_git_sees_it_and_is_not_written() {
    let second = "echo 2 >a; git commit -qam second";
    let submodule =
        "git clone -q . ../lib; git -c protocol.file.allow=always submodule -q add ../lib";
    let sha256 =
        "rm -rf .git; git init -q --object-format=sha256; git add -A; git commit -qm first";
    for (script, source) in [
        (String::new(), "src"),
        (
            "ln -s a l; chmod +x a; touch d.x \"$(printf 'n\\377')\"; git add -A; git commit -qm x"
                .into(),
            "src",
        ),
        ("echo 2 >a; rm d/b; echo n >new; echo s >staged; git add staged".into(), "src"),
        ("mkdir out; echo k >out/k; git add -f out; git commit -qm x".into(), "src"),
        ("git checkout -q --detach; git gc -q".into(), "src"),
        ("rm -rf .git; git init -q".into(), "src"),
        ("git worktree add -q ../linked".into(), "linked"),
        (format!("{second}; git clone -q --depth 1 file://$PWD ../shallow"), "shallow"),
        ("git clone -qs . ../borrower".into(), "borrower"),
        (format!("{submodule}; git commit -qm x"), "src"),
        ("git clone -q . inner".into(), "src"),
        (sha256.into(), "src"),
        (format!("{sha256}; echo 2 >a"), "src"),
        ("git config core.autocrlf true; rm a; git checkout -q a".into(), "src"),
        ("git sparse-checkout set elsewhere".into(), "src"),
        ("git sparse-checkout set --sparse-index elsewhere".into(), "src"),
        (
            format!(
                "git config uploadpack.allowfilter true; {second}; git clone -q --filter=blob:none --sparse file://$PWD ../partial"
            ),
            "partial",
        ),
        ("git update-index --index-version 4; echo 2 >a".into(), "src"),
        ("git update-index --split-index; echo 2 >a; git add a".into(), "src"),
        (
            "echo n >new; git add -N new; git update-index --assume-unchanged a; echo 2 >a".into(),
            "src",
        ),
        (format!("git clone -q . ../clone; cd ../clone; {second}"), "clone"),
        ("mkdir cache; echo '*' >cache/.gitignore; touch cache/x".into(), "src"),
    ] {
        let fixture = Fixture::repo(&script);
        // Git itself touches a split index's other half whenever it reads it.
        let everything = "find . ! -name 'sharedindex.*' -printf '%p %s %C@\\n' | sort";
        let before = fixture.user(everything);
        let mut files = fixture.start_in(source, &[]);
        assert_eq!(files.checkpoint(ScanMode::Incremental).unwrap(), None, "{script}");
        assert_eq!(fixture.user(everything), before, "{script}");
        let state = "git status 2>&1; git diff; git diff --cached; git ls-files -sv; git log --all --format=%H 2>&1
            git ls-files -z --exclude-standard -co | xargs -0 stat -c '%n %a %y' 2>/dev/null | grep -v '^lib\\|^inner' || true";
        assert_eq!(fixture.agent(state), shell(&fixture.path(source), state), "{script}");
        let after = fixture.call(&mut files, "echo x >x; git add x; git commit -qm x x; git fsck");
        assert_eq!(files.commits(0, after).unwrap(), [fixture.agent("git rev-parse HEAD")]);
        assert_eq!(
            files.branch(after, &on_branch("work"), "rest").unwrap().files.len(),
            1,
            "{script}"
        );
        shell(&fixture.path(source), "git fsck; git cat-file -e work:x");
    }
}

#[test]
fn an_operation_under_way_can_be_finished() {
    let diverge =
        "git checkout -qb other; echo other >a; echo o >o; git add o; git commit -qam other
        git checkout -q main; echo main >a; git commit -qam main";
    for (start, finish, parents) in [
        ("merge other", "git commit -qam merged", 2),
        ("merge other", "true", 2),
        ("cherry-pick other", "git add a; git cherry-pick --continue", 1),
        ("rebase other", "git add a; git rebase --continue", 1),
    ] {
        let fixture = Fixture::repo(&format!("{diverge}; git {start} || true; echo mine >pending"));
        let mut files = fixture.start();
        assert_eq!(fixture.agent("git status"), fixture.user("git status"), "{start}");
        let at =
            fixture.call(&mut files, &format!("echo both >a; export GIT_EDITOR=true; {finish}"));
        files.branch(at, &on_branch("work"), "rest").unwrap();
        assert_eq!(fixture.user("git rev-parse work^@").lines().count(), parents, "{start}");
        assert_eq!(
            fixture.user("git show work:a work:o; git ls-tree --name-only work pending"),
            "both\no"
        );
    }
}

#[test]
fn only_what_the_refs_reach_can_be_read() {
    let fixture = Fixture::repo(
        "echo secret-1 >.env; git stash -qa; echo secret-2 >a; git commit -qam dropped; git reset -q --hard HEAD^; git gc -q",
    );
    fixture.start();
    assert_eq!(
        fixture.agent("git cat-file --batch-all-objects --batch | grep -ac secret || true"),
        "0"
    );
    SessionFiles::remove(&fixture.path("session")).unwrap();
    let files = fixture.start_in("src/d", &[]);
    assert_eq!((fixture.agent("ls -A"), files.layout().read_only), ("b".into(), vec![]));
    assert_eq!(
        files.source_state().unwrap(),
        (Some(fixture.user("git rev-parse HEAD")), Some(false))
    );
}

#[test]
fn ignored_and_hidden_files_stay_behind_unless_included() {
    let fixture = Fixture::repo(
        "mkdir out data; touch .env out/x out/y data/key d/z d/kept; printf '\\357\\273\\277z\\r\\n' >d/.gitignore",
    );
    let source = Source::inspect(WantedFiles {
        repo: Some(fixture.path("src")),
        include_ignored: vec!["out/x".into()],
        hidden: vec![fixture.path("src/data")],
        ..WantedFiles::default()
    })
    .unwrap();
    let layout = source.layout(&fixture.path("session")).unwrap();
    assert_eq!(layout.left_behind, [".env", "d/z", "out/y"].map(PathBuf::from));
    assert!(layout.read_only.iter().all(|path| path.is_dir()));
    let mut files =
        SessionFiles::create(&fixture.path("session"), source, None, Arc::new(Endings(&[])))
            .unwrap();
    assert_eq!(SessionFiles::open(&fixture.path("session")).unwrap().layout(), layout);
    assert_eq!(fixture.agent("echo * */*; echo 1 >out/x"), "a d out d/b d/kept out/x");
    let at = files.checkpoint(ScanMode::Incremental).unwrap().unwrap();
    assert_eq!(files.left_behind(at).unwrap()[0].path, "out/");
    assert_eq!(
        (fixture.agent("git ls-files out"), apply(&mut files, at).unwrap()),
        Default::default()
    );
}

#[test]
fn plain_empty_and_missing_sources() {
    let fixture = Fixture::plain("echo o >.gitignore; touch o a");
    fixture.start();
    assert_eq!(fixture.agent("ls -A"), ".gitignore\na");
    let error =
        Source::inspect(WantedFiles { repo: Some(fixture.path("none")), ..WantedFiles::default() })
            .err()
            .unwrap();
    assert!(error.code == Code::BAD_REQUEST && error.hint.is_some());

    SessionFiles::remove(&fixture.path("session")).unwrap();
    let empty = Source::inspect(WantedFiles::default()).unwrap();
    let mut files =
        SessionFiles::create(&fixture.path("session"), empty, None, Arc::new(Endings(&[])))
            .unwrap();
    let after = fixture.call(&mut files, "touch a");
    assert_eq!(apply(&mut files, after).unwrap_err().code, Code::BAD_REQUEST);
}
