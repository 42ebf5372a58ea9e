//! Real clients reach a company's registry through its proxy, and trust its CA, with no settings.

use std::path::{Path, PathBuf};

use glas_testbed::company::{Company, REGISTRY_HOST, REGISTRY_URL};
use glas_testbed::{World, installed};
use glas_testkit::Reply;
use serde_json::json;

const FETCH: &str = "class Fetch { public static void main(String[] urls) throws Exception {
    System.out.print(new String(new java.net.URL(urls[0]).openStream().readAllBytes())); } }";

/// Runs `command` in `/tmp`, with `URL` for a folder of the registry, and gives what it printed.
/// The folder has no package, so it is enough that the client asks for one over TLS.
#[track_caller]
fn asks_the_registry(command: &str, programs: &[PathBuf]) -> String {
    let command = format!("cd /tmp && {}", command.replace("URL/", &format!("{REGISTRY_URL}/")));
    let world = World::new([Reply::shell(command), Reply::text("Done.")]);
    let company = Company::start(&world);
    let settings = std::fs::read_dir("/etc").unwrap().flatten().filter(|entry| {
        let name = entry.file_name();
        name == "maven" || name.to_string_lossy().starts_with("java-")
    });
    let lent: Vec<_> = settings.map(|entry| entry.path()).chain(programs.iter().cloned()).collect();
    world.set("sandboxes", "config", json!({ "network": [REGISTRY_HOST], "read_only": lent }));
    world.finish(company.inside(&mut world.run_command())).ok();
    let printed = world.model.requests().pop().unwrap().tool_results().remove(0);
    assert!(!company.served().is_empty(), "{printed}");
    printed
}

/// A provisioned tool's folder and its program.
fn tool(name: &str, program: &str) -> (Vec<PathBuf>, String) {
    (vec![installed(name)], installed(&format!("{name}/bin/{program}")).display().to_string())
}

#[test]
fn java_does_and_prints_nothing_about_it() {
    let fetch = format!("echo '{FETCH}' > Fetch.java && java Fetch.java URL/hello");
    assert_eq!(asks_the_registry(&fetch, &[]).trim(), "Hello");
}

#[test]
fn maven_does() {
    let mirror = "<mirror><id>own</id><mirrorOf>*</mirrorOf><url>URL/maven</url></mirror>";
    let settings = format!("echo '<settings><mirrors>{mirror}</mirrors></settings>' > own.xml");
    let printed = asks_the_registry(&format!("{settings} && mvn -B -s own.xml a:b:1:c"), &[]);
    assert!(!printed.contains("Picked up"), "{printed}");
}

#[test]
fn gradle_does() {
    let (folder, gradle) = tool("gradle", "gradle");
    let build = r#"buildscript { repositories { maven { url = "URL/maven" } }
        dependencies { classpath "a:b:1" } }"#;
    asks_the_registry(
        &format!("echo '{build}' > build.gradle && {gradle} --no-daemon help"),
        &folder,
    );
}

#[test]
fn go_does() {
    let (folder, go) = tool("go", "go");
    asks_the_registry(&format!("GOPROXY=URL/go {go} list -m corp.invalid/a@v1.0.0"), &folder);
}

#[test]
fn micromamba_does() {
    let program = installed("conda-channel/micromamba");
    let search = format!("{} search --override-channels -c URL/conda a", program.display());
    asks_the_registry(&search, &[program]);
}

#[test]
fn pip_and_uv_do() {
    let (mut folders, python) = tool("venv", "python");
    let base = Path::new(&python).canonicalize().unwrap().ancestors().nth(2).unwrap().to_owned();
    folders.extend([base, installed("wheels")]);
    asks_the_registry(&format!("{python} -m pip download --index-url URL/simple a"), &folders);
    let wheels = installed("wheels").display().to_string();
    let uv = format!(
        "{python} -m pip install -q --no-index --find-links {wheels} --target uv uv && \
         echo a | uv/bin/uv pip compile --python {python} --index-url URL/simple -"
    );
    asks_the_registry(&uv, &folders);
}

#[test]
fn yarn_does() {
    let (mut folders, node) = tool("node", "node");
    let yarn = installed("package-managers/node_modules/@yarnpkg/cli-dist/bin/yarn.js");
    let add = format!("YARN_NPM_REGISTRY_SERVER=URL/npm {node} {} add a", yarn.display());
    folders.push(yarn);
    asks_the_registry(
        &format!("mkdir app && cd app && echo {{}} > package.json && {add}"),
        &folders,
    );
}

#[test]
fn cargo_does() {
    let cargo = Path::new(env!("CARGO")).canonicalize().unwrap();
    let toolchain = cargo.ancestors().nth(2).unwrap().to_owned();
    let install = "cargo install --index sparse+URL/cargo/ a";
    asks_the_registry(&format!("PATH={}/bin:$PATH {install}", toolchain.display()), &[toolchain]);
}
