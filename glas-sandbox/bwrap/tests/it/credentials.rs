//! What is lent brings no credential, and nothing of another project's environment.

use std::path::Path;
use std::sync::Arc;

use glas_core::sandbox::PathFilter;
use glas_sandbox_bwrap::Bwrap;
use glas_testkit::sandbox::{SandboxFixture, output};
use serde_json::{Value, json};

use crate::{
    bwrap_at, fixture_with_source, outside, put_bubblewrap_without, put_installation, put_script,
};

fn everything() -> Value {
    json!({ "toolchains": ["rust", "node", "python", "go", "java", "c"] })
}

fn with_markers(left_behind: &[&str]) -> SandboxFixture {
    let fixture = fixture_with_source(left_behind);
    for marker in [
        "Cargo.toml",
        "web/package.json",
        "web/yarn.lock",
        "pyproject.toml",
        "uv.lock",
        "go.mod",
        "pom.xml",
        "build.gradle",
    ] {
        fixture.put(&format!("source/{marker}"), "");
    }
    fixture
}

#[tokio::test]
async fn no_planted_password_can_be_read() {
    for missing in ["--none", "--cap-add|--overlay-src"] {
        let fixture = with_markers(&[".venv", "node_modules"]);
        put_bubblewrap_without(&fixture, missing);
        put_installation(&fixture, "home/.local", "node", "node");
        put_installation(&fixture, "home/.pyenv/versions/3.12.1", "python3", "python");
        fixture.put("home/.pyenv/version", "3.12\n");
        put_script(&fixture, "home/.pyenv/shims/python3", "exit 1");
        for file in [
            "source/.venv/bin/activate",
            "source/.venv/bin/activate.fish",
            "source/.venv/bin/postactivate",
            "source/.venv/pip.conf",
            "source/.venv/src/package/.git/config",
            "source/node_modules/x/.npmrc",
            "source/node_modules/.cache/babel/one",
            "source/node_modules/.pnpm/y@1/node_modules/y/config/.env",
            "home/.pyenv/versions/3.12.1/pip.conf",
            "home/.pyenv/versions/3.12.1/bin/deploy",
            "home/.pyenv/versions/3.12.1/envs/other/lib/settings.py",
            "home/.pyenv/versions/other/lib/settings.py",
            "home/.local/bin/deploy",
            "home/.local/etc/npmrc",
            "home/.local/lib/node_modules/npm/npmrc",
            "home/.local/share/keyrings/login",
            "home/.cargo/bin/deploy",
            "home/.cargo/credentials.toml",
            "home/.cargo/git/db/crate-1/FETCH_HEAD",
            "home/.cargo/git/checkouts/crate-1/abc/.git/FETCH_HEAD",
            "home/.cache/pypoetry/virtualenvs/other-12345678-py3.12/lib/settings.py",
            "home/.cache/uv/environments-v2/other/settings.py",
            "home/.gradle/init.d/login.gradle",
            "home/.gradle/caches/8.0/scripts/one",
            "home/.npm/_logs/one",
            "home/.cache/uv/archive-v0/built/other.py",
            "home/.local/lib/python3.12/site-packages/p/.env",
            "source/.venv/secrets.env",
            "home/go/pkg/mod/cache/vcs/a",
        ] {
            fixture.put(file, "export password=hunter2\n");
        }
        for file in [
            "source/.venv/pyvenv.cfg",
            "source/.venv/lib/python3.12/site-packages/a-1.dist-info/direct_url.json",
            "source/node_modules/.package-lock.json",
            "home/.cargo/git/db/crate-1/config",
            "home/.npm/_cacache/index-v5/aa/bb/cc",
            "home/.cargo/registry/index/own/config.json",
        ] {
            fixture.put(
                file,
                "\"https://me:hunter2@example.test/a\" \"https://example.test/b?token=hunter2\"\n",
            );
        }
        outside(
            &fixture.path(""),
            "ln -s $PWD/home/.pyenv/versions/3.12.1/bin/python3 source/.venv/bin/python; mv bin/* home/.local/bin",
        );
        fixture.put("home/.npmrc", "registry=https://me:hunter2@example.test\n");
        let built =
            "mkdir -p sdists-v9/path/a/b; ln -s $PWD/archive-v0/built sdists-v9/path/a/b/other";
        outside(&fixture.path("home/.cache/uv"), built);
        let path = format!("home/.local/bin:{}", fixture.path("home/.pyenv/shims").display());
        let workspace = &*fixture.open(&bwrap_at(&fixture, &path, everything())).await;
        assert_eq!(
            output(workspace, "grep -rl hunter2 ~ . /etc; env | grep hunter2; true").await,
            "",
            "{missing}"
        );
        let line = "node; python3; . .venv/bin/activate; python; deactivate; cat node_modules/.package-lock.json";
        let expected =
            "node\npython\npython\n\"https://example.test/a\" \"https://example.test/b\"\n";
        assert_eq!(output(workspace, line).await, expected);
    }
}

#[tokio::test]
async fn settings_keep_their_registries_and_lose_their_logins() {
    let cases = [
        (
            ".npmrc",
            "\u{feff}registry = https://me:hun/ter2@npm.test/\r\n\r\n@own:registry=https://own.test:8443/@own/\r\n//npm.test/:_authToken=hunter2\r\n_auth=hunter2\r\n",
            "registry = https://npm.test/\n@own:registry=https://own.test:8443/@own/\n",
        ),
        (
            ".yarnrc",
            "\"@own:registry\" \"https://hunter2@own.test\"\nusername me\n",
            "\"@own:registry\" \"https://own.test\"\n",
        ),
        (
            ".yarnrc.yml",
            "npmAuthToken: hunter2\nnpmScopes:\n  own: { npmAuthToken: hunter2, npmRegistryServer: 'https://own.test' }\n",
            "{\n  \"npmScopes\": {\n    \"own\": {\n      \"npmRegistryServer\": \"https://own.test\"\n    }\n  }\n}\n",
        ),
        (
            ".config/pip/pip.conf",
            "[list]\nformat = json\n[global]\nproxy = http://me:hunter2@proxy.test\nextra-index-url =\n    https://me:hunter2@a.test/simple\n    https://b.test/simple\n",
            "[global]\nextra-index-url =\n    https://a.test/simple\n    https://b.test/simple\n",
        ),
        (
            ".config/uv/uv.toml",
            "publish-url = 'https://hunter2.test'\n[[index]]\nurl = 'https://me:hunter2@a.test/simple'\ndefault = true\n",
            "[[index]]\ndefault = true\nurl = \"https://a.test/simple\"\n",
        ),
        (
            ".condarc",
            "channels: [https://conda.test/t/hunter2/own]\n",
            "{\n  \"channels\": [\n    \"https://conda.test/own\"\n  ]\n}\n",
        ),
        (
            ".cargo/config.toml",
            "[env]\nKEY = 'hunter2'\n[registries.own]\ntoken = 'hunter2'\nindex = 'sparse+https://me:hunter2@a.test/'\n[source.git]\ngit = 'ssh://git@a.test/b'\n",
            "[registries.own]\nindex = \"sparse+https://a.test/\"\n\n[source.git]\ngit = \"ssh://git@a.test/b\"\n",
        ),
        (
            ".config/go/env",
            "GOPROXY=https://me:hunter2@a.test,https://me:hunter2@b.test,direct\nGOAUTH=hunter2\n",
            "GOPROXY=https://a.test,https://b.test,direct\n",
        ),
        (
            ".m2/settings.xml",
            "<settings xmlns='x'><servers><server><password>hunter2</password></server></servers><!-- hunter2 -->\
             <mirrors><mirror><id>a&amp;b</id><url>https://me:hunter2@a.test/</url></mirror></mirrors>\
             <profiles><profile><id>p</id><properties><key>hunter2</key></properties></profile></profiles></settings>",
            "<settings><mirrors><mirror><id>a&amp;b</id><url>https://a.test/</url></mirror></mirrors>\
             <profiles><profile><id>p</id></profile></profiles></settings>\n",
        ),
        (
            ".gradle/gradle.properties",
            "signing.key=hunter2\norg.gradle.parallel=true\n",
            "org.gradle.parallel=true\n",
        ),
    ];
    let fixture = with_markers(&[]);
    for (file, written, _) in cases {
        fixture.put(&format!("home/{file}"), written);
    }
    let workspace = &*fixture.open(&bwrap_at(&fixture, "bin", everything())).await;
    for (file, _, kept) in cases {
        assert_eq!(output(workspace, &format!("cat ~/{file}")).await, kept);
    }
}

#[tokio::test]
async fn a_file_that_the_profile_lists_is_shown_as_it_is() {
    let fixture = with_markers(&[]);
    fixture.put("home/.npmrc", "registry=https://a.test\n_auth=meant\n");
    let config = json!({ "toolchains": ["node"], "read_only": ["~/.npmrc"] });
    let workspace = &*fixture.open(&bwrap_at(&fixture, "bin", config)).await;
    assert!(output(workspace, "cat ~/.npmrc").await.contains("meant"));
}

#[tokio::test]
async fn a_cache_is_lent_only_to_a_project_that_uses_it() {
    let fixture = fixture_with_source(&[".env", "__pycache__"]);
    fixture.put("source/tools/go.mod", "");
    fixture.put("source/pom.xml", "");
    fixture.put("home/go/pkg/mod/module", "");
    fixture.put("home/.cargo/registry/crate", "");
    let workspace =
        &*fixture.open(&bwrap_at(&fixture, "bin", json!({ "toolchains": ["go", "rust"] }))).await;
    assert_eq!(output(workspace, "cd; find . -type f").await, "./go/pkg/mod/module\n");
    let lending = workspace.lending();
    assert_eq!(lending.lent[0], "~/go/pkg/mod");
    assert_eq!(lending.not_lent, ["Maven (`toolchains` lacks `java`)", ".env"]);
}

#[derive(Debug)]
struct Keys;

impl PathFilter for Keys {
    fn matches(&self, path: &Path) -> bool {
        path.extension().is_some_and(|extension| extension == "key")
    }
}

#[tokio::test]
async fn what_the_rules_withhold_is_in_nothing_that_is_lent() {
    let mut fixture = with_markers(&["node_modules", "target", "other/target"]);
    fixture.request.unreadable = Some(Arc::new(Keys));
    for file in [
        "node_modules/a/own.key",
        "node_modules/a/index.js",
        "target/debug/.fingerprint/a/b",
        "other/target/debug/.fingerprint/a/b",
    ] {
        fixture.put(&format!("source/{file}"), "");
    }
    fixture.put(
        "source/target/debug/deps/a.d",
        "target/debug/deps/a: src/lib.rs src/../signing.key\n",
    );
    let workspace = &*fixture.open(&bwrap_at(&fixture, "bin", everything())).await;
    let found = output(workspace, "find . -type f | sort").await;
    assert_eq!(found, "./node_modules/a/index.js\n./other/target/debug/.fingerprint/a/b\n");
    let said = "target (it was built from a file that the rules withhold)".to_owned();
    assert!(workspace.lending().not_lent.contains(&said));
}

#[tokio::test]
async fn an_active_conda_environment_is_not_lent_to_a_project_with_its_own() {
    let fixture = fixture_with_source(&[".venv"]);
    fixture.put("source/.venv/pyvenv.cfg", "");
    put_installation(&fixture, "home/conda/envs/other", "python3", "other");
    fixture.put("home/conda/envs/other/conda-meta/history", "");
    let other = fixture.path("home/conda/envs/other");
    let path = format!("{}/bin:{}", other.display(), std::env::var("PATH").unwrap());
    let variables =
        [("HOME", fixture.path("home")), ("CONDA_PREFIX", other), ("PATH", path.into())];
    let variables = variables.map(|(name, value)| (name.into(), value.into()));
    let provider = Bwrap::with_variables(serde_json::from_value(everything()).unwrap(), variables);
    output(&*fixture.open(&provider.unwrap()).await, "! test -e ~/conda").await;
}
