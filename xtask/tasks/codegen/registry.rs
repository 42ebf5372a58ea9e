//! `catalog/registry/`: what Glas can do, from the extensions' own descriptors.

use anyhow::{Context as _, Result};
use glas_core::registry::{Extension, Instance, Registry};
use glas_core::subcommand::Subcommand;
use serde_json::{Value, json};

/// Each file's name, and its content.
pub(crate) fn files() -> Result<Vec<(String, Value)>> {
    let (features, mut files, mut index) = (xtask::features::all()?, Vec::new(), Vec::new());
    for extension in Registry::linked()?.iter() {
        let name = format!("{}-{}", extension.kind(), extension.id);
        let feature =
            features.iter().find(|(feature, _)| extension.package == format!("glas-{feature}"));
        let (feature, is_default) = feature.with_context(|| format!("no feature brings {name}"))?;
        let commands = extension.subcommands();
        let entry = json!({
            "kind": extension.kind(),
            "id": extension.id,
            "version": extension.version,
            "summary": extension.summary,
            "feature": feature,
            "default": is_default,
            "commands": commands.iter().map(Subcommand::name).collect::<Vec<_>>(),
            "tools": extension.tools,
            "config_schema": format!("../schemas/extensions/{name}.json"),
            "traits": traits(extension),
        });
        index.push(
            json!({ "kind": extension.kind(), "id": extension.id, "file": format!("{name}.json") }),
        );
        files.push((name, entry));
    }
    files.push(("index".into(), json!({ "contract_version": "1.0", "extensions": index })));
    Ok(files)
}

/// What it says of itself with no config; null where that is nothing, or it needs one.
fn traits(extension: &Extension) -> Value {
    match extension.build(None) {
        Ok(Instance::Rein(rein)) => {
            let traits = rein.describe();
            json!({ "enforcement": traits.enforcement, "capabilities": traits.capabilities, "protocols": traits.protocols })
        }
        Ok(Instance::Sandbox(provider)) => {
            let traits = provider.describe();
            json!({ "isolated": traits.isolated, "open_network": traits.open_network })
        }
        _ => Value::Null,
    }
}
