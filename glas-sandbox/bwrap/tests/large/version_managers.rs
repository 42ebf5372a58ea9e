//! Node.js behind the shims of mise, asdf and Volta, at the version that the project pins.
//!
//! mise is the real program. asdf and Volta are in no package registry, so a short script stands
//! in for each, among the folders and version files that the real one keeps.

use serde_json::{Value, json};

use crate::node::{self, PASSED, SOURCE};
use crate::project::{Project, tool};

const COMMAND: &str = "npm test --workspaces";

/// A project whose test passes only on the Node.js in `versions/20.1.0`. That is a copy of the
/// machine's, whatever its real version. The user's default, 99.0.0, runs nothing.
fn project(versions: &str, mut root: Value) -> Project {
    root["workspaces"] = json!(["packages/*"]);
    let mut project = node::project("*", root);
    project.install(&format!(
        r#"echo "require('node:assert').match(process.execPath, /20.1.0.bin.node$/);" >>packages/app/test.js
        mkdir -p {versions}/{{20.1.0,99.0.0}}/{{bin,lib/node_modules}}; cd {versions}
        cp "$(node -p process.execPath)" 20.1.0/bin/node
        cp -rL "$(dirname "$(readlink -f "$(command -v npm)")")/.." 20.1.0/lib/node_modules/npm
        ln -s ../lib/node_modules/npm/bin/npm-cli.js 20.1.0/bin/npm
        printf '#!/bin/sh\necho not the pinned version; exit 1\n' | tee 99.0.0/bin/{{node,npm}}
        chmod +x 99.0.0/bin/*"#
    ));
    project
}

#[test]
fn mise() {
    project("~/.local/share/mise/installs/node", json!({}))
        .file("mise.toml", "[tools]\nnode = '20'\n")
        .file("~/.config/mise/config.toml", "[tools]\nnode = '99.0.0'\n")
        // This build finds its libraries in `../lib`.
        .install(&format!(
            "cp {0}/bin/mise ~/.local/bin/; mkdir ~/.local/lib; cp -P {0}/lib/*.so* ~/.local/lib/
            mise trust; mise reshim",
            tool("mise")
        ))
        .profile("PATH=~/.local/share/mise/shims:$PATH")
        .install("npm install")
        .passes(COMMAND, PASSED, SOURCE);
}

const ASDF: &str = r#"#!/usr/bin/env bash
folder=$PWD
until [ -z "$folder" ] || [ -f "$folder/.tool-versions" ]; do folder=${folder%/*}; done
version=$(sed -n 's/^nodejs //p' "${folder:-$HOME}/.tool-versions")
bin=${ASDF_DATA_DIR:-$HOME/.asdf}/installs/nodejs/$version/bin
PATH=$bin:$PATH exec "$bin/$2" "${@:3}"
"#;

#[test]
fn asdf() {
    let mut project = project("~/.asdf/installs/nodejs", json!({}));
    for name in ["node", "npm"] {
        let shim = format!(
            "#!/usr/bin/env bash\n# asdf-plugin: nodejs 20.1.0\n# asdf-plugin: nodejs 99.0.0\n\
             exec asdf exec \"{name}\" \"$@\"\n"
        );
        project.file(&format!("~/.asdf/shims/{name}"), &shim);
    }
    project
        .file(".tool-versions", "nodejs 20.1.0\n")
        .file("~/.tool-versions", "nodejs 99.0.0\n")
        .file("~/.local/bin/asdf", ASDF)
        .install("mkdir -p ~/.asdf/plugins/nodejs; chmod +x ~/.local/bin/asdf ~/.asdf/shims/*")
        .profile("PATH=~/.asdf/shims:$PATH")
        .install("npm install")
        .passes(COMMAND, PASSED, SOURCE);
}

const VOLTA_SHIM: &str = r#"#!/usr/bin/env bash
home=${VOLTA_HOME:-$HOME/.volta}
version=$(jq -r '.volta.node // empty' package.json)
bin=$home/tools/image/node/${version:-$(jq -r .node.runtime "$home/tools/user/platform.json")}/bin
PATH=$bin:$PATH exec "$bin/${0##*/}" "$@"
"#;

#[test]
fn volta() {
    let default =
        json!({ "node": { "runtime": "99.0.0", "npm": null }, "pnpm": null, "yarn": null });
    project("~/.volta/tools/image/node", json!({ "volta": { "node": "20.1.0" } }))
        .file("~/.volta/layout.v4", "")
        .file("~/.volta/tools/user/platform.json", &default.to_string())
        .file("~/.volta/tools/inventory/node/node-v20.1.0-npm", "9.6.4")
        .file("~/.volta/bin/volta-shim", VOLTA_SHIM)
        .install(
            "cd ~/.volta/bin; chmod +x volta-shim
            for name in node npm npx pnpm yarn; do ln -s $PWD/volta-shim $name; done",
        )
        .profile("export VOLTA_HOME=~/.volta PATH=~/.volta/bin:$PATH")
        .install("npm install")
        .passes(COMMAND, PASSED, SOURCE);
}
