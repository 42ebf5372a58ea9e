//! Making a new crate part of this workspace, and an extension a feature of `glas-cli`.

use std::path::Path;

use anyhow::{Context as _, Result};

use super::NewCrate;

pub(super) fn in_workspace(new_crate: &NewCrate) -> Result<()> {
    let file = |name| new_crate.checkout.join(name);
    let (member, package, feature) = (new_crate.member(), new_crate.package(), new_crate.feature());
    if new_crate.is_binary() {
        return insert(&file("Cargo.toml"), &format!("    \"{member}\","), |line| {
            line == "    \"xtask\","
        });
    }
    let known = format!(
        "{package} = {{ path = \"{member}\", version = \"{}\" }}",
        env!("CARGO_PKG_VERSION")
    );
    insert(&file("Cargo.toml"), &known, |line| line.contains("{ path = "))?;
    let (cli, optional) = (file("glas-cli/Cargo.toml"), "{ workspace = true, optional = true }");
    insert(&cli, &format!("{feature} = [\"dep:{package}\"]"), |line| line.contains("[\"dep:"))?;
    insert(&cli, &format!("{package} = {optional}"), |line| line.ends_with(optional))?;
    let selected =
        format!("#[cfg(feature = \"{feature}\")]\nuse {} as _;", package.replace('-', "_"));
    insert(&file("glas-cli/src/extensions.rs"), &selected, |line| line.starts_with("#[cfg("))
}

/// Puts `new` in its alphabetical place among the lines that `is_peer` picks.
fn insert(file: &Path, new: &str, is_peer: impl Fn(&str) -> bool) -> Result<()> {
    let text = fs_err::read_to_string(file)?;
    let mut lines: Vec<_> = text.lines().collect();
    let after_all =
        lines.iter().rposition(|line| is_peer(line)).map(|last| last + new.lines().count());
    let place = lines.iter().position(|line| is_peer(line) && *line > new).or(after_all);
    lines.insert(
        place.with_context(|| format!("{} has no place for `{new}`", file.display()))?,
        new,
    );
    Ok(fs_err::write(file, lines.join("\n") + "\n")?)
}
