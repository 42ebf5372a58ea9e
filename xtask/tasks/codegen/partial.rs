//! What the generated files should be for the quick build, which lacks one extension.

use std::path::Path;

use anyhow::{Context as _, Result};
use serde_json::Value;
use xtask::cargo::SLOW_FEATURE;
use xtask::root;

/// The committed `text` of `file` without that extension's part, or `None` if it is all of it.
pub(crate) fn without_slow_feature(file: &Path, text: String) -> Result<Option<String>> {
    let entry = format!("{SLOW_FEATURE}.json");
    if file.ends_with(&entry) {
        Ok(None)
    } else if file.ends_with("registry/index.json") {
        let mut index: Value = serde_json::from_str(&text)?;
        let listed = index.get_mut("extensions").and_then(Value::as_array_mut);
        listed.context("the index lists nothing")?.retain(|listed| listed["file"] != *entry);
        Ok(Some(format!("{index:#}\n")))
    } else if file.ends_with("docs/commands.md") {
        let entry = fs_err::read(root().join("catalog/registry").join(entry))?;
        let commands =
            serde_json::from_slice::<Value>(&entry)?.get_mut("commands").map(Value::take);
        let commands: Vec<String> = serde_json::from_value(commands.unwrap_or_default())?;
        Ok(Some(without_commands(&text, &commands)))
    } else {
        Ok(Some(text))
    }
}

/// Takes the row and the section of each of `commands` out of the command reference.
fn without_commands(page: &str, commands: &[String]) -> String {
    let names_one = |text: &str| {
        let name = text.split([' ', '\n', '`']).next();
        commands.iter().any(|command| Some(command.as_str()) == name)
    };
    let sections: Vec<_> = page.split("\n## ").filter(|section| !names_one(section)).collect();
    let page = sections.join("\n## ");
    page.split_inclusive('\n')
        .filter(|line| !line.strip_prefix("| [`").is_some_and(names_one))
        .collect()
}
