//! Which crate may know of which.

use std::path::Path;

use anyhow::{Context as _, Result};
use serde_json::Value;

use crate::cargo::metadata;
use crate::{BUILDS_ON, files_below, root};

const EXTENSION_FOLDERS: [&str; 4] = ["glas-channels", "glas-reins", "glas-sandbox", "glas-tools"];
/// What an extension from outside can depend on too.
const PUBLIC: [&str; 6] =
    ["glas-conversation", "glas-core", "glas-http", "glas-print", "glas-report", "glas-workspace"];
const SELECTS_EXTENSIONS: &str = "glas-cli";
const GATEWAY: &str = "glas-gateway";
/// These must be built and tested without a gateway.
const BELOW_THE_GATEWAY: [&str; 2] = ["glas-enforce", "glas-journal"];

struct Crate {
    name: String,
    is_extension: bool,
    /// The workspace's crates that it needs outside its tests.
    dependencies: Vec<String>,
    /// Those that its tests need as well.
    dev_dependencies: Vec<String>,
}

pub(super) fn faults() -> Result<Vec<String>> {
    let crates = crates(&metadata()?).context("cannot read cargo's metadata")?;
    let mut faults = [dependency_faults(&crates), gateway_faults(&crates)].concat();
    for file in files_below(&root().join("glas-core/gateway/src"))? {
        let source = fs_err::read_to_string(&file)?;
        let file = file.strip_prefix(root())?.display();
        faults.extend(named(&crates, &source).map(|name| format!("{file} names {name}")));
    }
    Ok(faults)
}

fn crates(metadata: &Value) -> Option<Vec<Crate>> {
    let name = |entry: &Value| entry["name"].as_str().map(str::to_owned);
    let packages = metadata["packages"].as_array()?.iter().map(|package| {
        let manifest = Path::new(package["manifest_path"].as_str()?).strip_prefix(root()).ok()?;
        let dependencies = package["dependencies"].as_array()?.iter();
        let ours = dependencies.filter(|entry| entry["path"].is_string());
        let (dev, normal): (Vec<_>, Vec<_>) = ours.partition(|entry| entry["kind"] == "dev");
        Some(Crate {
            name: name(package)?,
            is_extension: EXTENSION_FOLDERS.iter().any(|folder| manifest.starts_with(folder)),
            dependencies: normal.into_iter().map(name).collect::<Option<_>>()?,
            dev_dependencies: dev.into_iter().map(name).collect::<Option<_>>()?,
        })
    });
    packages.collect()
}

fn dependency_faults(crates: &[Crate]) -> Vec<String> {
    let is_extension = |name| crates.iter().any(|found| found.is_extension && found.name == name);
    let mut faults = Vec::new();
    for user in crates {
        for used in user.dependencies.iter().map(String::as_str) {
            let rule = if (user.name.as_str(), used) == BUILDS_ON {
                continue;
            } else if user.is_extension && !PUBLIC.contains(&used) {
                format!("an extension uses only {}", PUBLIC.join(", "))
            } else if is_extension(used) && user.name != SELECTS_EXTENSIONS {
                format!("only {SELECTS_EXTENSIONS} selects extensions")
            } else {
                continue;
            };
            faults.push(format!("{} depends on {used}, but {rule}", user.name));
        }
    }
    faults
}

/// The crates below the gateway that reach it, in their code or their tests, by any path.
fn gateway_faults(crates: &[Crate]) -> Vec<String> {
    let below = crates.iter().filter(|found| BELOW_THE_GATEWAY.contains(&found.name.as_str()));
    let faults = below.flat_map(|user| {
        let direct = user.dependencies.iter().chain(&user.dev_dependencies);
        direct.filter(|used| brings_gateway(crates, used)).map(|used| {
            format!("{} depends on {used}, but must be built without {GATEWAY}", user.name)
        })
    });
    faults.collect()
}

/// The recursion ends because cargo allows no cycle outside of tests.
fn brings_gateway(crates: &[Crate], name: &str) -> bool {
    let found = crates.iter().filter(|found| found.name == name);
    name == GATEWAY
        || found.flat_map(|found| &found.dependencies).any(|used| brings_gateway(crates, used))
}

/// The extensions that `source` names by crate or, for reins and sandboxes, by quoted id. The ids
/// of tools and channels are everyday words.
fn named<'a>(crates: &'a [Crate], source: &'a str) -> impl Iterator<Item = &'a String> {
    crates.iter().filter(|found| found.is_extension).map(|found| &found.name).filter(|name| {
        let id = name.strip_prefix("glas-rein-").or_else(|| name.strip_prefix("glas-sandbox-"));
        source.contains(*name) || id.is_some_and(|id| source.contains(&format!("\"{id}\"")))
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn workspace() -> Vec<Crate> {
        let package = |name: &str, folder: &str, uses: &[(&str, Option<&str>)]| {
            let uses =
                uses.iter().map(|(name, kind)| json!({"name": name, "kind": kind, "path": ""}));
            let manifest = root().join(folder).join("Cargo.toml");
            json!({ "name": name, "manifest_path": manifest, "dependencies": uses.collect::<Vec<_>>() })
        };
        let tool = [("glas-core", None), ("glas-store", None), ("glas-sandbox-ssh", Some("dev"))];
        let packages = [
            package("glas-cli", "glas-cli", &[("glas-sandbox-ssh", None), ("glas-gateway", None)]),
            package(
                "glas-enforce",
                "glas-core/enforce",
                &[("glas-cli", Some("dev")), ("glas-core", None)],
            ),
            package("glas-journal", "glas-core/journal", &[("glas-gateway", None)]),
            package("glas-gateway", "glas-core/gateway", &[("glas-tool-web", None)]),
            package("glas-sandbox-ssh", "glas-sandbox/ssh", &[("glas-workspace", None)]),
            package("glas-tool-web", "glas-tools/web", &tool),
        ];
        crates(&json!({ "packages": packages })).unwrap()
    }

    #[test]
    fn dependencies_point_one_way() {
        assert_eq!(
            dependency_faults(&workspace()),
            [
                "glas-gateway depends on glas-tool-web, but only glas-cli selects extensions",
                "glas-tool-web depends on glas-store, but an extension uses only glas-conversation, glas-core, glas-http, glas-print, glas-report, glas-workspace",
            ]
        );
    }

    #[test]
    fn nothing_below_the_gateway_reaches_it() {
        assert_eq!(
            gateway_faults(&workspace()),
            [
                "glas-enforce depends on glas-cli, but must be built without glas-gateway",
                "glas-journal depends on glas-gateway, but must be built without glas-gateway",
            ]
        );
    }

    #[test]
    fn a_provider_is_found_by_its_id() {
        let crates = workspace();
        assert!(named(&crates, r#"provider == "ssh" || tag == "web""#).eq(["glas-sandbox-ssh"]));
    }
}
