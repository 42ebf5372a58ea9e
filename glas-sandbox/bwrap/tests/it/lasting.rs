//! What the agent installs lasts for its session, what the user installs arrives, and neither
//! reaches the other's files.

use std::path::PathBuf;

use glas_testkit::sandbox::{SandboxFixture, output};
use serde_json::json;

use crate::{bwrap_at, fixture_with_source, next_run, outside, put_bubblewrap_without};

const LIST: &str = "grep -r '' node_modules ~/.npm | sed \"s|$HOME|~|\" | LC_ALL=C sort";

fn project() -> SandboxFixture {
    let fixture = fixture_with_source(&["node_modules"]);
    fixture.put("source/package.json", "{}");
    for name in ["kept", "removed", "upgraded", "@scope/old"] {
        fixture.put(&format!("source/node_modules/{name}/package.json"), "1\n");
    }
    fixture.put("source/node_modules/kept/.npmrc", "password\n");
    fixture.put("home/.npm/_cacache/users", "1\n");
    fixture
}

/// The ways to lend: overlays that are mounted beforehand, as with bubblewrap 0.9, and copies.
#[tokio::test]
async fn both_sides_installs_are_there_in_the_next_run() {
    for missing in ["--overlay-src", "--cap-add|--overlay-src"] {
        let mut fixture = project();
        put_bubblewrap_without(&fixture, missing);
        let provider = bwrap_at(&fixture, "bin", json!({ "toolchains": ["node"] }));
        let originals = || outside(&fixture.path(""), "grep -r '' source home | sort");
        let before = originals();
        let first = fixture.open(&provider).await;
        assert_eq!(first.lending().lent[..2], ["node_modules", "~/.npm/_cacache"]);
        let install =
            "cd node_modules; rm -r removed upgraded @scope; mkdir -p added upgraded @scope/own
            for p in added upgraded @scope/own; do echo agent >$p/package.json; done
            echo agent >~/.npm/_cacache/agents";
        output(&*first, install).await;
        first.destroy().await.unwrap();
        assert_eq!(originals(), before);

        let install = "cd source/node_modules; rm -r upgraded; mkdir new upgraded @scope/new
            for p in new upgraded @scope/new; do echo user >$p/package.json; done";
        outside(&fixture.path(""), install);
        let expected = "node_modules/@scope/new/package.json:user\nnode_modules/@scope/own/package.json:agent\n\
            node_modules/added/package.json:agent\nnode_modules/kept/package.json:1\n\
            node_modules/new/package.json:user\nnode_modules/upgraded/package.json:user\n\
            ~/.npm/_cacache/agents:agent\n~/.npm/_cacache/users:1\n";
        for _ in 0..2 {
            let next = next_run(&mut fixture, &provider).await;
            assert_eq!(output(&*next, LIST).await, expected, "{missing}");
            next.destroy().await.unwrap();
        }
    }
}

/// Where a security profile lets only bubblewrap mount, it does so if it can, and else there is a copy.
#[tokio::test]
async fn writes_last_without_a_namespace_around_the_sandbox() {
    let mut fixture = project();
    put_bubblewrap_without(&fixture, "--cap-add");
    let provider = bwrap_at(&fixture, "bin", json!({ "toolchains": ["node"] }));
    let first = fixture.open(&provider).await;
    output(&*first, "echo 2 >node_modules/kept/package.json").await;
    first.destroy().await.unwrap();
    let next = next_run(&mut fixture, &provider).await;
    assert_eq!(output(&*next, "grep -rh '' node_modules/{kept,upgraded}").await, "2\n1\n");
    assert_eq!(outside(&fixture.path("source"), "cat node_modules/kept/package.json"), "1");
}

#[tokio::test]
async fn only_an_install_outdates_a_running_sandbox() {
    let fixture = project();
    fixture.put("source/web/package.json", "{}");
    let workspace =
        fixture.open(&bwrap_at(&fixture, "bin", json!({ "toolchains": ["node"] }))).await;
    fixture.put("source/node_modules/.vite/results.json", "");
    assert!(!workspace.is_outdated());
    fixture.put("source/web/node_modules/.package-lock.json", "");
    assert!(workspace.is_outdated());
}

#[tokio::test]
async fn a_file_that_checkpoints_hold_is_never_replaced() {
    let mut fixture = project();
    let provider = bwrap_at(&fixture, "bin", json!({ "toolchains": ["node"] }));
    let first = fixture.open(&provider).await;
    output(&*first, "for p in kept upgraded; do echo fix >node_modules/$p/package.json; done")
        .await;
    first.destroy().await.unwrap();
    outside(
        &fixture.path("source"),
        "for p in kept upgraded; do echo 2 >node_modules/$p/package.json; done",
    );
    fixture.request.tracked = vec![PathBuf::from("node_modules/kept/package.json")];
    let next = next_run(&mut fixture, &provider).await;
    assert_eq!(output(&*next, "cat node_modules/{kept,upgraded}/package.json").await, "fix\n2\n");
    assert!(next.lending().lent[0].contains("replaces some of the agent's"));
}

#[tokio::test]
async fn a_sandbox_beside_another_sees_its_installs_and_keeps_its_own_apart() {
    let mut fixture = project();
    let provider = bwrap_at(&fixture, "bin", json!({ "toolchains": ["node"] }));
    let parent = fixture.open(&provider).await;
    output(&*parent, "echo parent >node_modules/parents").await;
    fixture.request.session_cache = None;
    let child = next_run(&mut fixture, &provider).await;
    assert_eq!(
        output(&*child, "touch node_modules/childs; cat node_modules/parents").await,
        "parent\n"
    );
    output(&*parent, "! test -e node_modules/childs").await;
}

#[tokio::test]
async fn a_link_that_the_agent_left_diverts_no_copy() {
    let mut fixture = fixture_with_source(&["a.egg-info", "_version.py", "build"]);
    for file in ["a.egg-info/sub/info", "_version.py", "build/CMakeCache.txt"] {
        fixture.put(&format!("source/{file}"), "1\n");
    }
    let elsewhere = fixture.put("elsewhere/info", "mine\n");
    let provider = bwrap_at(&fixture, "bin", json!({ "toolchains": ["python", "c"] }));
    let first = fixture.open(&provider).await;
    let plant = format!(
        "cat build/CMakeCache.txt; rm -r build a.egg-info/sub; ln -s {0} a.egg-info/sub; ln -sf {0}/info _version.py",
        fixture.path("elsewhere").display()
    );
    assert_eq!(output(&*first, &plant).await, "1\n");
    first.destroy().await.unwrap();
    outside(
        &fixture.path("source"),
        "echo 2 | tee a.egg-info/sub/info _version.py build/CMakeCache.txt",
    );
    let next = next_run(&mut fixture, &provider).await;
    assert_eq!(output(&*next, "cat _version.py; ! test -e build").await, "2\n");
    assert_eq!(std::fs::read_to_string(elsewhere).unwrap(), "mine\n");
}

#[tokio::test]
async fn a_folder_that_the_agent_removes_is_empty_and_then_the_users_again() {
    let mut fixture = project();
    fixture.put("source/node_modules/.package-lock.json", "");
    let provider = bwrap_at(&fixture, "bin", json!({ "toolchains": ["node"] }));
    let first = fixture.open(&provider).await;
    let line = "rm -rf node_modules && ls -A node_modules && ! rm -r missing";
    assert_eq!(
        output(&*first, line).await,
        "rm: cannot remove 'missing': No such file or directory\n"
    );
    first.destroy().await.unwrap();
    output(&*next_run(&mut fixture, &provider).await, "test -e node_modules/kept/package.json")
        .await;
}

#[tokio::test]
async fn a_folder_that_is_no_longer_lent_is_an_ordinary_one() {
    let mut fixture = project();
    let provider = bwrap_at(&fixture, "bin", json!({ "toolchains": ["node"] }));
    let first = fixture.open(&provider).await;
    output(&*first, "rm node_modules/kept/package.json").await;
    first.destroy().await.unwrap();
    fixture.request.left_behind.clear();
    output(&*next_run(&mut fixture, &provider).await, "echo 2 >node_modules/kept/package.json")
        .await;
}

#[tokio::test]
async fn a_build_that_the_user_makes_during_the_session_is_not_lent() {
    let mut fixture = fixture_with_source(&[]);
    let provider = bwrap_at(&fixture, "bin", json!({ "toolchains": ["rust", "c"] }));
    fixture.open(&provider).await.destroy().await.unwrap();
    fixture.put("source/build/CMakeCache.txt", "");
    fixture.put("source/target/debug/.fingerprint/a/stamp", "");
    fixture.request.left_behind = vec!["build".into(), "target".into()];
    let next = next_run(&mut fixture, &provider).await;
    assert_eq!(output(&*next, "find . -type f").await, "");
    assert_eq!(next.lending().not_lent[0], "build (it was built after the session began)");

    fixture.request.session_cache = None;
    assert_eq!(output(&*next_run(&mut fixture, &provider).await, "find . -type f").await, "");
}
