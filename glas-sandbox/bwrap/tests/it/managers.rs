//! Finding the program behind a version manager's shim, on imitations of their folders.

use glas_testkit::sandbox::output;
use serde_json::json;

use crate::{bwrap_at, fixture_with_source, outside, put_installation, put_script};

#[tokio::test]
async fn the_version_is_the_one_that_the_project_or_the_user_has_chosen() {
    let asdf = (".asdf/shims", ".asdf/installs/nodejs");
    let mise = (".local/share/mise/shims", ".local/share/mise/installs/node");
    let volta = (".volta/bin", ".volta/tools/image/node");
    for ((shims, installs), file, content, expected) in [
        (
            asdf,
            "source/.tool-versions",
            "\u{feff}# tools\r\n\r\nnodejs 19.0.0 20.9.0\r\n",
            "20.9.0",
        ),
        (asdf, "home/.tool-versions", "nodejs 22.1.0\n", "22.1.0"),
        (mise, "source/mise.toml", "[tools]\nnode = '20'\n", "20.10.0"),
        (mise, "source/.tool-versions", "nodejs 20.9\n", "20.9.0"),
        (mise, "home/.config/mise/config.toml", "tools.node = { version = 'latest' }", "22.1.0"),
        (volta, "source/package.json", r#"{ "volta": { "node": "20.9.0" } }"#, "20.9.0"),
        (
            volta,
            "home/.volta/tools/user/platform.json",
            r#"{ "node": { "runtime": "22.1.0" } }"#,
            "22.1.0",
        ),
    ] {
        let fixture = fixture_with_source(&[]);
        for version in ["20.9.0", "20.10.0", "22.1.0"] {
            put_installation(&fixture, &format!("home/{installs}/{version}"), "node", version);
        }
        put_script(&fixture, &format!("home/{shims}/node"), "exit 1");
        fixture.put(file, content);
        let provider =
            bwrap_at(&fixture, &format!("home/{shims}"), json!({ "toolchains": ["node"] }));
        let shown =
            output(&*fixture.open(&provider).await, &format!("node; ls ~/{installs}")).await;
        assert_eq!(shown, format!("{expected}\n{expected}\n"), "{file}");
    }
}

#[tokio::test]
async fn a_repo_chooses_only_among_what_is_installed() {
    let fixture = fixture_with_source(&[]);
    put_installation(&fixture, "home/.asdf/installs/nodejs/20.9.0", "node", "installed");
    put_installation(&fixture, "home/private", "node", "private");
    put_script(&fixture, "home/.asdf/shims/node", "exit 1");
    fixture.put("source/package.json", "{}");
    fixture.put("source/.tool-versions", "nodejs ../../../private\n../.. private\n");
    let provider = bwrap_at(&fixture, "home/.asdf/shims", json!({ "toolchains": ["node"] }));
    let workspace = &*fixture.open(&provider).await;
    output(workspace, "! test -e ~/private").await;
    assert_eq!(workspace.lending().not_lent, ["node ../../../private (asdf has not installed it)"]);
}

#[tokio::test]
async fn the_pyenv_environment_that_the_project_names_is_lent_and_no_other() {
    let fixture = fixture_with_source(&[]);
    put_installation(&fixture, "home/.pyenv/versions/3.12.1", "python3", "$VIRTUAL_ENV");
    put_script(&fixture, "home/.pyenv/shims/python3", "exit 1");
    let make = "for e in own other; do mkdir -p 3.12.1/envs/$e/bin; touch 3.12.1/envs/$e/pyvenv.cfg
        ln -s $PWD/3.12.1/envs/$e $e; ln -s $PWD/3.12.1/bin/python3 $e/bin/python; ln -s python $e/bin/python3; done";
    outside(&fixture.path("home/.pyenv/versions"), make);
    fixture.put("source/.python-version", "own\n");
    let provider = bwrap_at(&fixture, "home/.pyenv/shims", json!({ "toolchains": ["python"] }));
    let shown =
        output(&*fixture.open(&provider).await, "python3; ls ~/.pyenv/versions/3.12.1/envs").await;
    let own = fixture.path("home/.pyenv/versions/3.12.1/envs/own");
    assert_eq!(shown, format!("{}\nown\n", own.display()));
}
