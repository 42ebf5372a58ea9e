//! A project whose tests pass outside the sandbox passes them inside.

use std::path::{Path, PathBuf};

use glas_testkit::sandbox::{SandboxFixture, output};
use serde_json::json;

use crate::{bwrap, bwrap_at, fixture_with_source, next_run, outside};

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
    outside(&fixture.path("source"), "cargo test --offline --lib; cp -rp Cargo.* src ../files");
    let provider = bwrap(json!({ "toolchains": ["rust"] }));
    let workspace = fixture.open(&provider).await;
    let report = output(&*workspace, "cargo test --lib").await;
    assert!(report.contains("test formats ... ok") && !report.contains("Compiling"), "{report}");

    // The user's build of other code is then newer than the agent's edit.
    output(&*workspace, "sed -i s/formats/agents/ src/lib.rs").await;
    let build =
        "sed -i s/formats/users/ src/lib.rs; cargo test --offline --lib; cargo check --offline";
    outside(&fixture.path("source"), build);
    let report = output(&*workspace, "cargo test --lib && cargo check").await;
    assert!(report.contains("test agents ... ok") && report.contains("Checking demo"), "{report}");
    assert!(!report.contains("Compiling itoa"), "{report}");
    workspace.destroy().await.unwrap();
}

#[tokio::test]
async fn what_the_user_builds_between_runs_never_passes_for_the_sessions_code() {
    let mut fixture = fixture_with_source(&["target"]);
    fixture.put("source/Cargo.toml", "[package]\nname = 'demo'\nedition = '2021'\n[workspace]");
    fixture.put("source/src/main.rs", "fn main() { println!(\"first\") }");
    outside(&fixture.path("source"), "cargo build --offline; cp -rp Cargo.* src ../files");
    let provider = bwrap(json!({ "toolchains": ["rust"] }));
    fixture.open(&provider).await.destroy().await.unwrap();
    outside(&fixture.path("source"), "sed -i s/first/other/ src/main.rs; cargo build --offline");
    assert_eq!(output(&*next_run(&mut fixture, &provider).await, "cargo run -q").await, "first\n");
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
    assert_eq!(std::fs::read(fixture.path("files").join(lent)).unwrap(), b"module.exports = 2");
}

#[tokio::test]
async fn rustups_proxies_are_offered_from_outside_cargos_home() {
    let fixture = SandboxFixture::default();
    fixture.put("home/proxies/private", "");
    outside(
        &fixture.path("home/proxies"),
        "cp /bin/bash rustup; ln -s rustup cargo; ln rustup rustc",
    );
    let rust = json!({ "toolchains": ["rust"] });
    let workspace = &*fixture.open(&bwrap_at(&fixture, "home/proxies", rust)).await;
    let shown = output(workspace, "cargo -c 'echo $0'; rustc -c 'echo $0'; ls ~/proxies").await;
    assert_eq!(shown, "cargo\nrustc\nrustc\nrustup\n");
}

#[tokio::test]
async fn no_toolchain_is_offered_unless_listed() {
    let fixture = SandboxFixture::default();
    fixture.put("home/.cargo/bin/cargo", "");
    let workspace = &*fixture.open(&bwrap_at(&fixture, "bin", json!({}))).await;
    assert_eq!(output(workspace, "ls -A ~").await, "");
}
