//! Codex's hooks, which may refuse any call and do not run here.

use std::path::PathBuf;

use glas_core::Result;
use glas_core::plan::Decision;
use serde_json::json;

use crate::coding::permissions::Permissions;
use crate::coding::settings_file::SettingsFile;
use crate::source::ForeignSetup;

/// Has a person see each call that a hook in `places`, in `layers` or in a plugin could have refused.
pub(super) fn read(
    source: &ForeignSetup,
    places: &[PathBuf],
    layers: &[SettingsFile],
    permissions: &mut Permissions,
) -> Result<()> {
    let (mut files, mut found) = (Vec::new(), Vec::new());
    for place in places {
        files.extend(SettingsFile::json(&place.join("hooks.json"))?);
    }
    for file in files.iter().chain(layers) {
        let keys = ["hooks.PreToolUse", "hooks.PermissionRequest"].into_iter();
        found.extend(keys.filter(|key| file.at(key).is_some()).map(|key| file.name(key)));
        for (id, plugin) in file.entries("plugins")? {
            if plugin.get("enabled") != Some(&false.into()) && may_have_hooks(places, id) {
                found.push(file.name(&format!("plugins.{id}")));
            }
        }
    }
    if !found.is_empty() {
        let origin = "In Codex a hook could check this call, and hooks do not run here.";
        let effects = json!({ "effects": ["write", "execute", "external"] });
        permissions.add(Decision::Ask, effects, origin);
        permissions.had_hooks = true;
    }
    for name in found {
        source.leave(name, "hooks do not run, so each change and command asks");
    }
    Ok(())
}

/// A plugin that is not found may have any.
fn may_have_hooks(places: &[PathBuf], id: &str) -> bool {
    let (name, market) = id.split_once('@').unwrap_or((id, ""));
    let caches = places.iter().map(|place| place.join("plugins/cache").join(market).join(name));
    let versions = caches.filter_map(|cache| cache.read_dir().ok()).flatten().flatten();
    let versions: Vec<_> = versions.map(|entry| entry.path()).collect();
    versions.is_empty()
        || versions.iter().any(|folder| {
            let manifest = SettingsFile::json(&folder.join(".codex-plugin/plugin.json"));
            ["hooks", "hooks.json"].iter().any(|name| folder.join(name).exists())
                || manifest.ok().flatten().is_none_or(|file| file.at("hooks").is_some())
        })
}
