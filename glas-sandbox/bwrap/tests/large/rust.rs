//! A Cargo workspace that is built in the checkout, with a dependency in the registry's cache.

use std::path::PathBuf;

use crate::project::Project;

const CODE: &str = r#"#[test]
fn answer() {
    let answer = base::double(21);
    assert!(answer == 42, "answer was {answer}");
}
"#;
const PUBLISH: &str = r#"
    mkdir -p ../double-1.0.0/src "$SERVED/do/ub"; cd ..
    printf '[package]\nname = "double"\nversion = "1.0.0"\nedition = "2021"\n' >double-1.0.0/Cargo.toml
    echo 'pub fn double(n: u32) -> u32 { 2 * n }' >double-1.0.0/src/lib.rs
    tar -czf "$SERVED/double.crate" double-1.0.0; cd "$SERVED"
    jq -n '{ dl: (env.REGISTRY + "/{crate}.crate") }' >config.json
    jq -nc --arg cksum "$(sha256sum <double.crate | cut -c-64)" \
        '{ name: "double", vers: "1.0.0", deps: [], features: {}, $cksum }' >do/ub/double
"#;
/// Puts rustup's proxies where its installer does.
const PROXIES: &str = r#"
    rustup=$(command -v rustup) || exit 0
    install -D "$rustup" ~/.cargo/bin/rustup
    for name in cargo rustc rustdoc; do ln -s rustup ~/.cargo/bin/$name; done
"#;

fn only_the_edited_crate_is_compiled(project: &mut Project) {
    let package = |name: &str, more: &str| {
        format!("[package]\nname = '{name}'\nversion = '1.0.0'\nedition = '2021'\n{more}\n")
    };
    // A toolchain is too large to copy into the scratch home.
    let default = || std::env::home_dir().unwrap().join(".rustup");
    let rustup = std::env::var_os("RUSTUP_HOME").map_or_else(default, PathBuf::from);
    project.profile(&format!("export RUSTUP_HOME='{}' PATH=~/.cargo/bin:$PATH", rustup.display()));
    if let Ok(toolchain) = std::env::var("RUSTUP_TOOLCHAIN") {
        project.profile(&format!("export RUSTUP_TOOLCHAIN='{toolchain}'"));
    }
    let mirror = "[source.crates-io]\nreplace-with = 'own'\n\
                  [source.own]\nregistry = 'sparse+$REGISTRY/'\n";
    let outputs = project
        .file("~/.cargo/config.toml", mirror)
        .file("Cargo.toml", &package("sample", "[workspace]\n[dependencies]\nbase.path = 'base'"))
        .file("src/lib.rs", CODE)
        .file("base/Cargo.toml", &package("base", "[dependencies]\ndouble = '1'"))
        .file("base/src/lib.rs", "pub use double::double;\n")
        .file(".gitignore", "/target\n")
        .install(PUBLISH)
        .install(PROXIES)
        .install("cargo fetch")
        .passes("cargo test", "1 passed", "src/lib.rs");
    let compiled = outputs.each_ref().map(|output| {
        let lines = output.lines().filter_map(|line| line.trim().strip_prefix("Compiling "));
        lines.filter_map(|line| line.split(' ').next()).collect::<Vec<_>>()
    });
    assert_eq!(compiled, [vec![], vec!["sample"]], "{}", outputs.join("\n"));
}

#[test]
fn cargo() {
    only_the_edited_crate_is_compiled(&mut Project::new());
}

#[test]
fn cargo_on_old_bubblewrap() {
    only_the_edited_crate_is_compiled(Project::new().old_bubblewrap());
}
