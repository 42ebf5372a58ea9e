//! The hooks of the plugins that are turned on.

use std::collections::BTreeMap;
use std::path::Path;

use glas_core::Result;
use serde_json::{Value, json};

use super::Layer;
use crate::coding::settings_file::SettingsFile;

/// Each as settings with `hooks`. A plugin whose hooks cannot be told gets one that sees every call.
pub(super) fn hooks(own: &Path, layers: &[Layer]) -> Result<Vec<SettingsFile>> {
    let mut plugins = BTreeMap::new();
    for (_, file) in layers {
        plugins.extend(file.entries("enabledPlugins")?);
    }
    let mut files = Vec::new();
    for (id, _) in plugins.into_iter().filter(|(_, is_on)| **is_on != false) {
        files.extend(of_plugin(&own.join("plugins"), id).unwrap_or_else(|| {
            let label = format!("the plugin {id}, whose hooks could not be read");
            vec![SettingsFile { label, root: json!({ "hooks": { "PreToolUse": [{}] } }) }]
        }));
    }
    Ok(files)
}

fn of_plugin(plugins: &Path, id: &str) -> Option<Vec<SettingsFile>> {
    let read = |path: &Path| SettingsFile::json(path).ok();
    let (name, market) = id.split_once('@')?;
    let known = read(&plugins.join("known_marketplaces.json"))?;
    let moved = known.as_ref().and_then(|it| it.root.get(market)?.get("installLocation")?.as_str());
    let market = moved.map_or_else(|| plugins.join("marketplaces").join(market), Into::into);
    let market = read(&market.join(".claude-plugin/marketplace.json"))?;
    let entries = market.iter().flat_map(|file| each(file.at("plugins")));
    let listed = entries.filter(|entry| entry.get("name").is_some_and(|own| own == name));
    let listed: Vec<_> = listed.flat_map(|entry| each(entry.get("hooks"))).collect();
    let installed = read(&plugins.join("installed_plugins.json"))??.part(&["plugins", id]);
    let mut files = Vec::new();
    for copy in each(Some(&installed.root)) {
        let folder =
            Some(Path::new(copy.get("installPath")?.as_str()?)).filter(|it| it.is_dir())?;
        files.extend(read(&folder.join("hooks/hooks.json"))?);
        let manifest = read(&folder.join(".claude-plugin/plugin.json"))?;
        let declared = manifest.iter().flat_map(|file| each(file.at("hooks")));
        for hooks in declared.chain(listed.iter().copied()) {
            files.push(if let Some(path) = hooks.as_str() {
                read(&folder.join(path))??
            } else {
                let root = json!({ "hooks": hooks.get("hooks").unwrap_or(hooks) });
                SettingsFile { label: format!("the plugin {id}"), root }
            });
        }
    }
    Some(files)
}

/// A single value counts as a list of one.
fn each(value: Option<&Value>) -> &[Value] {
    value.map_or(&[], |one| one.as_array().map_or(std::slice::from_ref(one), Vec::as_slice))
}
