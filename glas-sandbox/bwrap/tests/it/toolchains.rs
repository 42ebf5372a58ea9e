//! A project whose tests pass outside the sandbox passes them inside.

use std::path::{Path, PathBuf};

use glas_testkit::sandbox::{SandboxFixture, output};
use serde_json::json;

use crate::{bwrap, bwrap_at, fixture_with_source, outside, put_script};

#[tokio::test]
async fn cargo_test_builds_a_cached_dependency() {
    let fixture = fixture_with_source(&["target"]);
    // The cache has this crate because the workspace uses it.
    fixture.put(
        "source/Cargo.toml",
        "[package]\nname = 'demo'\nedition = '2021'\n[dependencies]\nitoa = '1'\n[workspace]",
    );
    fixture.put(
        "source/src/lib.rs",
        "#[test] fn formats() { assert_eq!(itoa::Buffer::new().format(7), \"7\"); }",
    );
    outside(&fixture.path("source"), "cargo test --offline --lib; cp -r Cargo.* src ../files");
    let workspace = &*fixture.open(&bwrap(json!({ "toolchains": ["rust"] }))).await;
    assert!(output(workspace, "cargo test").await.contains("test formats ... ok"));
}

#[tokio::test]
async fn pytest_runs_in_the_lent_venv_on_the_agents_code() {
    let fixture = fixture_with_source(&[".venv"]);
    let tools = std::env::var_os("GLAS_TEST_TOOLS").map_or_else(
        || std::env::home_dir().unwrap().join(".cache/glas-harness-dev"),
        PathBuf::from,
    );
    let tools = tools.join("venv");
    assert!(tools.join("bin/pytest").exists(), "`cargo xtask test` installs pytest");
    fixture.put("source/src/demo.py", "ANSWER = 1");
    fixture.put("source/test_demo.py", "import demo\ndef test_it(): print('answer', demo.ANSWER)");
    // What pip leaves after installing pytest, and the project as editable.
    let install = format!(
        "'{0}/bin/python' -m venv --without-pip .venv; packages=$(echo .venv/lib/*/site-packages)
        cp -r '{0}'/lib/*/site-packages/*{{pytest,pluggy,iniconfig,packaging,pygments,py.py}}* $packages
        echo $PWD/src >$packages/demo.pth
        printf '#!%s\\nimport pytest\\nexit(pytest.main())' $PWD/.venv/bin/python >.venv/bin/pytest
        chmod +x .venv/bin/pytest; .venv/bin/pytest; cp test_demo.py ../files",
        tools.display()
    );
    outside(&fixture.path("source"), &install);
    fixture.put("files/src/demo.py", "ANSWER = 42");
    let workspace = &*fixture.open(&bwrap(json!({ "toolchains": ["python"] }))).await;
    let report = output(workspace, "pytest -s && rm .venv/bin/pytest").await;
    assert!(report.contains("answer 42") && report.contains("1 passed"), "{report}");
    assert!(fixture.path("source/.venv/bin/pytest").exists());
    assert!(
        !fixture.path("files/.pytest_cache").exists()
            && !fixture.path("files/__pycache__").exists()
    );
}

#[tokio::test]
async fn npm_test_uses_the_lent_modules() {
    let fixture = fixture_with_source(&["node_modules"]);
    fixture.put("source/package.json", r#"{ "scripts": { "test": "node test.js" } }"#);
    fixture.put("source/test.js", "console.log('answer', require('answer'))");
    let module = fixture.put("source/node_modules/answer/index.js", "module.exports = 1");
    outside(
        &fixture.path("source"),
        "npm test --offline --no-update-notifier; cp package.json test.js ../files",
    );
    let workspace = &*fixture.open(&bwrap(json!({ "toolchains": ["node"] }))).await;
    assert!(output(workspace, "npm test").await.contains("answer 1"));

    let lent = Path::new("node_modules/answer/index.js");
    assert_eq!(workspace.read(lent, 100).await.unwrap().unwrap(), b"module.exports = 1");
    workspace.write(lent, b"module.exports = 2").await.unwrap();
    assert!(output(workspace, "npm test").await.contains("answer 2"));
    assert_eq!(std::fs::read(module).unwrap(), b"module.exports = 1");
    assert_eq!(fixture.path("files/node_modules").read_dir().unwrap().count(), 0);
}

#[tokio::test]
async fn toolchains_under_the_home_come_without_credentials() {
    let fixture = fixture_with_source(&[".venv"]);
    put_script(&fixture, "home/.nvm/versions/node/v22.1.0/bin/node", "echo node");
    fixture.put("home/.nvm/versions/node/v22.1.0/lib/node_modules/npm", "");
    put_script(&fixture, "home/pythons/3.12.1/bin/python3", "echo python");
    fixture.put("home/pythons/3.12.1/lib/python3.12/os.py", "");
    fixture.put("source/.venv/pyvenv.cfg", "");
    let links = "ln -s 3.12.1 home/pythons/3.12; mkdir source/.venv/bin
        ln -s $PWD/home/pythons/3.12/bin/python3 source/.venv/bin/python";
    outside(&fixture.path(""), links);
    fixture.put("home/go/pkg/mod/module", "go\n");
    fixture.put("home/.cargo/registry/crate", "crate\n");
    let config =
        "[registry]\ntoken = 'secret'\n[env]\nKEY = 'secret'\n[registries.own]\ntoken = 'secret'
        index = 'sparse+https://me:secret@example.test/'";
    fixture.put("home/.cargo/config.toml", config);
    for file in [
        ".cargo/credentials.toml",
        ".npmrc",
        ".nvm/versions/node/v22.1.0/etc/npmrc",
        "go/pkg/mod/cache/vcs/a",
    ] {
        fixture.put(&format!("home/{file}"), "secret");
    }
    let all = json!({ "toolchains": ["rust", "node", "python", "go"] });
    let workspace =
        &*fixture.open(&bwrap_at(&fixture, "home/.nvm/versions/node/v22.1.0/bin", all)).await;
    let line = "node; python; cat $GOMODCACHE/module ~/.cargo/{registry/crate,config.toml}
        rm ~/.cargo/registry/crate; ! grep -rl secret ~ .";
    let expected =
        "node\npython\ngo\ncrate\n[registries.own]\nindex = \"sparse+https://example.test/\"\n";
    assert_eq!(output(workspace, line).await, expected);
    assert!(fixture.path("home/.cargo/registry/crate").exists());
}

#[tokio::test]
async fn rustups_proxies_are_offered_from_outside_cargos_home() {
    let fixture = SandboxFixture::default();
    put_script(&fixture, "home/proxies/rustup", "echo ${0##*/}");
    outside(&fixture.path("home/proxies"), "ln -s rustup cargo; ln rustup rustc; touch private");
    let rust = json!({ "toolchains": ["rust"] });
    let workspace = &*fixture.open(&bwrap_at(&fixture, "home/proxies", rust)).await;
    let shown = output(workspace, "cargo; rustc; ls ~/proxies").await;
    assert_eq!(shown, "cargo\nrustc\ncargo\nrustc\n");
}

#[tokio::test]
async fn no_toolchain_is_offered_unless_listed() {
    let fixture = SandboxFixture::default();
    fixture.put("home/.cargo/bin/cargo", "");
    let workspace = &*fixture.open(&bwrap_at(&fixture, "bin", json!({}))).await;
    assert_eq!(output(workspace, "ls -A ~").await, "");
}
