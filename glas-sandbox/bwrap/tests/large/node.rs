//! Workspaces of npm, pnpm and Yarn: `app` tests `lib`, which has a dependency from the registry.

use serde_json::{Value, json};

use crate::project::{Project, tool};

pub(crate) const SOURCE: &str = "packages/lib/index.js";
pub(crate) const PASSED: &str = "the answer is right";
const TEST: &str = "const answer = require('lib');
require('node:assert').equal(answer, 42, `answer was ${answer}`);
console.log('the answer is right');
";
const PUBLISH: &str = r#"
    mkdir -p ../package "$SERVED/double/-"; cd ..
    echo '{ "name": "double", "version": "1.0.0" }' >package/package.json
    echo 'module.exports = (n) => 2 * n;' >package/index.js
    file=double/-/double-1.0.0.tgz; tar -czf "$SERVED/$file" package
    jq --arg url "$REGISTRY/$file" --arg sum "$(sha1sum <"$SERVED/$file" | cut -c-40)" '{
        name, "dist-tags": { latest: .version }, time: { (.version): "2020-01-01T00:00:00Z" },
        versions: { (.version): (. + { dist: { tarball: $url, shasum: $sum } }) }
    }' package/package.json >"$SERVED/double/index.html"
"#;

/// `link` is how `app` asks for `lib`, and `root` has further fields for the top `package.json`.
pub(crate) fn project(link: &str, mut root: Value) -> Project {
    root["name"] = json!("sample");
    root["private"] = json!(true);
    let package = |name: &str, needs: Value, test: &str| {
        json!({ "name": name, "version": "1.0.0", "dependencies": needs, "scripts": { "test": test } })
            .to_string()
    };
    let mut project = Project::new();
    project
        .file("package.json", &format!("{root:#}\n"))
        .file(
            "packages/lib/package.json",
            &package("lib", json!({ "double": "^1" }), "node index.js"),
        )
        .file("packages/app/package.json", &package("app", json!({ "lib": link }), "node test.js"))
        .file(SOURCE, "module.exports = require('double')(21);\n")
        .file("packages/app/test.js", TEST)
        .file(".gitignore", "node_modules/\n.pnp.*\n.yarn/\n")
        .file("~/.npmrc", "registry=$REGISTRY/\n")
        .install(PUBLISH);
    project
}

/// Lays a package out as `npm install --global` does under a prefix in the home.
fn install_globally(project: &mut Project, from: &str, package: &str, program: &str) {
    let from = tool(&format!("package-managers/node_modules/{from}"));
    project.profile("PATH=~/.npm-global/bin:$PATH").install(&format!(
        r"echo prefix=$HOME/.npm-global >>~/.npmrc
        mkdir -p ~/.npm-global/bin $(dirname ~/.npm-global/lib/node_modules/{package})
        cd ~/.npm-global/bin; folder=../lib/node_modules/{package}
        cp -r {from} $folder
        ln -s $folder/$(jq -r .bin.{program} $folder/package.json) {program}"
    ));
}

#[test]
fn npm() {
    project("*", json!({ "workspaces": ["packages/*"] })).install("npm install").passes(
        "npm test --workspaces",
        PASSED,
        SOURCE,
    );
}

fn pnpm_project(from: &str) -> Project {
    let mut project = project("workspace:*", json!({}));
    project.file("pnpm-workspace.yaml", "packages: ['packages/*']\n");
    install_globally(&mut project, from, "pnpm", "pnpm");
    project
}

#[test]
fn pnpm_10() {
    pnpm_project("pnpm-10").install("pnpm install").passes("pnpm -r test", PASSED, SOURCE);
}

#[test]
fn pnpm_10_on_old_bubblewrap() {
    let mut project = pnpm_project("pnpm-10");
    project.old_bubblewrap().install("pnpm install").passes("pnpm -r test", PASSED, SOURCE);
}

#[test]
fn pnpm_12() {
    // Its install script puts the native program in this place.
    let native = tool("package-managers/node_modules/@pnpm");
    pnpm_project("pnpm")
        .install(&format!("cp {native}/exe.linux-*64/pnpm ~/.npm-global/lib/node_modules/pnpm/"))
        .install("pnpm install")
        .passes("pnpm -r test", PASSED, SOURCE);
}

#[test]
fn yarn_1() {
    let mut project = project("1.0.0", json!({ "workspaces": ["packages/*"] }));
    install_globally(&mut project, "yarn", "yarn", "yarn");
    project.file("~/.yarnrc", "registry \"$REGISTRY\"\n").install("yarn install");
    project.passes("yarn workspaces run test", PASSED, SOURCE);
}

#[test]
fn yarn_4_with_plug_n_play_and_the_global_cache() {
    let mut project = project("workspace:*", json!({ "workspaces": ["packages/*"] }));
    install_globally(&mut project, "@yarnpkg/cli-dist", "@yarnpkg/cli-dist", "yarn");
    project
        .file(
            "~/.yarnrc.yml",
            "npmRegistryServer: $REGISTRY\nunsafeHttpWhitelist: [registry.test]\n",
        )
        .install("yarn install; test -f .pnp.cjs; ls ~/.yarn/berry/cache/double-*.zip")
        .passes("yarn workspaces foreach --all run test", PASSED, SOURCE);
}
