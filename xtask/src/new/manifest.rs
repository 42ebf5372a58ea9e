//! A new crate's `Cargo.toml`.

use std::path::Path;

use anyhow::{Context as _, Result};
use serde_json::json;

use super::NewCrate;

/// The least that a run needs, and so the conformance suites.
const FOR_A_RUN: [&str; 3] = ["rein-native", "sandbox-bwrap", "tool-workspace"];
const INHERITED: [&str; 3] = ["version", "edition", "rust-version"];

/// What follows `KEY = ` on the first line that starts so.
fn value<'a>(manifest: &'a str, key: &str) -> Result<&'a str> {
    let found = manifest.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(" = "));
    found.with_context(|| format!("Cargo.toml has no `{key}`"))
}

pub(super) fn package_in(folder: &Path) -> Result<String> {
    Ok(value(&fs_err::read_to_string(folder.join("Cargo.toml"))?, "name")?.trim_matches('"').into())
}

pub(super) fn of(new_crate: &NewCrate) -> Result<String> {
    let workspace = fs_err::read_to_string(new_crate.checkout.join("Cargo.toml"))?;
    let line = |key: &&str| match (&new_crate.path, *key) {
        (_, "glas-cli") => Ok(command_line(new_crate)),
        (None, _) => Ok(format!("{key}.workspace = true\n")),
        (Some(_), _) => Ok(match value(&workspace, key)?.strip_prefix("{ path = \"") {
            Some(rest) => format!(
                "{key} = {{ {} }}\n",
                source(new_crate, rest.split('"').next().unwrap_or_default())
            ),
            None => format!("{key} = {}\n", value(&workspace, key)?),
        }),
    };
    let lines = |keys: &[&str]| keys.iter().map(line).collect::<Result<String>>();
    let own = new_crate.with.iter().map(|folder| {
        let is_beside = folder.parent() == new_crate.path.as_deref().and_then(Path::parent);
        let beside =
            folder.file_name().filter(|_| is_beside).map(|name| Path::new("..").join(name));
        Ok(format!(
            "{} = {{ path = {} }}\n",
            package_in(folder)?,
            json!(beside.as_ref().unwrap_or(folder))
        ))
    });
    let ending = match new_crate.path {
        Some(_) => format!(
            "[lints.rust]\n# For `register_extension!`.\nunexpected_cfgs = {}\n\n[profile.dev]\ndebug = false",
            value(&workspace, "unexpected_cfgs")?
        ),
        None => "[lints]\nworkspace = true".into(),
    };
    Ok(format!(
        "[package]\nname = \"{}\"\n{}\n[dependencies]\n{}{}\n[dev-dependencies]\n{}\n{ending}\n",
        new_crate.package(),
        lines(&INHERITED)?,
        lines(new_crate.kind.needs)?,
        own.collect::<Result<String>>()?,
        lines(new_crate.kind.tests_need)?,
    ))
}

/// Where the crate finds the one of ours in `folder`. A JSON string is a TOML string too.
fn source(new_crate: &NewCrate, folder: &str) -> String {
    match (&new_crate.git, &new_crate.path) {
        (Some(url), _) => format!("git = {}", json!(url)),
        (None, Some(_)) => {
            format!("path = {}", json!(new_crate.checkout.join(folder).to_string_lossy()))
        }
        (None, None) => format!("path = \"../../{folder}\""),
    }
}

fn command_line(new_crate: &NewCrate) -> String {
    let terminal = new_crate.is_binary().then_some("channel-terminal");
    let features =
        terminal.into_iter().chain(FOR_A_RUN).chain(new_crate.features.iter().map(String::as_str));
    let features =
        features.map(|feature| format!("    \"{feature}\",\n")).collect::<Vec<_>>().concat();
    let source = source(new_crate, "glas-cli");
    format!("glas-cli = {{ {source}, default-features = false, features = [\n{features}] }}\n")
}
