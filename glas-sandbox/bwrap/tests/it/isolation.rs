//! What programs in a sandbox can and cannot reach.

use std::path::Path;

use glas_core::sandbox::SandboxProvider;
use glas_testkit::sandbox::{SandboxFixture, output, run};
use serde_json::json;

use crate::{bwrap, bwrap_at, fixture_with_source};

#[tokio::test]
async fn the_system_is_read_only_and_programs_have_no_privilege() {
    let fixture = SandboxFixture::default();
    let workspace = &*fixture.open(&bwrap(json!({}))).await;
    let writable = "for p in / /usr /etc /etc/passwd /proc/sys/kernel/core_pattern /tmp /dev/shm .
        do test -w $p && echo $p; done";
    assert_eq!(output(workspace, writable).await, "/tmp\n/dev/shm\n.\n");
    let state = "grep -E 'CapEff|NoNewPrivs' /proc/self/status; whoami >/dev/null && find /etc -name '*shadow*'";
    assert_eq!(output(workspace, state).await, "CapEff:\t0000000000000000\nNoNewPrivs:\t1\n");
    assert!(run(workspace, "unshare --user true").await.stdout.contains("unshare failed"));
    assert!(run(workspace, "ls /proc/1/fd/0").await.stdout.contains("Permission denied"));
    output(workspace, "kill -TERM 1; kill -STOP 1; kill -KILL 1").await;
    assert_eq!(output(workspace, "echo alive").await, "alive\n");
}

#[tokio::test]
async fn a_list_opens_no_way_but_the_gateways() {
    let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = server.local_addr().unwrap().port();
    let mut fixture = SandboxFixture::default();
    fixture.request.online = true;
    let workspace =
        &*fixture.open(&bwrap(json!({ "network": [format!("127.0.0.1:{port}")] }))).await;
    assert!(
        run(workspace, &format!("echo >/dev/tcp/127.0.0.1/{port}"))
            .await
            .stdout
            .contains("refused")
    );
    assert!(workspace.connect(port).await.is_err());
    assert!(workspace.info().notes[0].contains(&format!("reaches only 127.0.0.1:{port},")));
}

#[tokio::test]
async fn programs_are_pointed_at_the_proxy_and_are_no_longer_offline() {
    let line =
        "echo $CARGO_NET_OFFLINE,$NPM_CONFIG_OFFLINE,$GOPROXY,$https_proxy,$HTTP_PROXY,$NO_PROXY";
    let mut config = json!({ "toolchains": ["rust", "node", "go"], "env": { "NO_PROXY": "own" } });
    let fixture = SandboxFixture::default();
    assert_eq!(
        output(&*fixture.open(&bwrap(config.clone())).await, line).await,
        "true,true,off,,,own\n"
    );

    config["network"] = json!(["example.test:443"]);
    let mut fixture = SandboxFixture::default();
    fixture.request.online = true;
    let workspace = &*fixture.open(&bwrap(config)).await;
    let proxy = format!("http://127.0.0.1:{}", workspace.listen_as_proxy().await.unwrap().port());
    assert_eq!(output(workspace, line).await, format!(",,,{proxy},{proxy},own\n"));
    let privileged = workspace.listen_at(([127, 0, 0, 1], 80).into()).await.unwrap();
    output(workspace, "echo >/dev/tcp/127.0.0.1/80").await;
    privileged.accept().await.unwrap();
}

#[tokio::test]
async fn the_files_take_the_place_of_the_source() {
    let fixture = fixture_with_source(&[".env"]);
    let workspace = &*fixture.open(&bwrap(json!({}))).await;
    assert_eq!(
        output(workspace, "pwd; ls -A; touch made").await,
        format!("{}\n", fixture.path("source").display())
    );
    assert!(fixture.path("files/made").exists() && !fixture.path("source/made").exists());
}

#[tokio::test]
async fn the_files_move_aside_for_what_is_needed_under_the_source() {
    let mut fixture = fixture_with_source(&[]);
    let history = fixture.put("source/.git/objects/one", "history");
    fixture.request.read_only = vec![fixture.path("source/.git/objects")];
    let workspace = &*fixture.open(&bwrap(json!({}))).await;
    assert_eq!(workspace.info().root, Path::new("/workspace"));
    assert_eq!(
        output(workspace, &format!("cat {0}; ! test -w {0}", history.display())).await,
        "history"
    );
}

#[tokio::test]
async fn hidden_paths_stay_out_of_a_listed_folder() {
    let mut fixture = SandboxFixture::default();
    for file in ["open", "key", "data/store", "data/history/one"] {
        fixture.put(&format!("home/shared/{file}"), &format!("{file}\n"));
    }
    fixture.request.hidden =
        vec![fixture.path("home/shared/key"), fixture.path("home/shared/data")];
    fixture.request.read_only = vec![fixture.path("home/shared/data/history")];
    let workspace =
        &*fixture.open(&bwrap_at(&fixture, "bin", json!({ "read_only": ["~/shared"] }))).await;
    let read = "cd ~/shared; cat open key data/store data/history/one 2>/dev/null; ! test -w open";
    assert_eq!(output(workspace, read).await, "open\ndata/history/one\n");

    for (path, cause) in
        [("~/shared/data", "no sandbox may see"), ("~/missing", "cannot be opened")]
    {
        let provider = bwrap_at(&fixture, "bin", json!({ "read_only": [path] }));
        let error = provider.create(fixture.request.clone()).await.err().unwrap();
        assert!(error.code.is_refusal() && error.message.contains(cause), "{error}");
    }
}

#[tokio::test]
async fn nothing_is_lent_through_a_link_or_onto_one() {
    let fixture = fixture_with_source(&["node_modules", "a/node_modules", "b/node_modules"]);
    for file in ["out/private", "source/a/node_modules/one", "source/b/node_modules/two"] {
        fixture.put(file, "");
    }
    std::os::unix::fs::symlink(fixture.path("out"), fixture.path("source/node_modules")).unwrap();
    std::os::unix::fs::symlink(fixture.path("out"), fixture.path("files/a")).unwrap();
    let workspace = &*fixture.open(&bwrap(json!({ "toolchains": ["node"] }))).await;
    assert_eq!(output(workspace, "find . -type f").await, "./b/node_modules/two\n");
    assert!(!fixture.path("out/node_modules").exists());
}
