//! The built-in entries, which a run parses only when it needs them.

use std::fs;
use std::path::Path;

use crate::fixture::Folder;

#[test]
fn every_file_is_valid_and_named_after_its_id() {
    let mut copy = Folder::empty();
    for folder in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../catalog")).unwrap()
    {
        let folder = folder.unwrap();
        let is_generated = ["registry", "schemas"].iter().any(|name| folder.file_name() == *name);
        if is_generated || !folder.path().is_dir() {
            continue;
        }
        for file in fs::read_dir(folder.path()).unwrap() {
            let path = file.unwrap().path();
            let (id, text) =
                (path.file_stem().unwrap().display(), fs::read_to_string(&path).unwrap());
            assert!(
                text.contains(&format!("\nid: {id}\n")) && path.extension().unwrap() == "yaml",
                "{id}"
            );
            // Only a built-in entry may have the reserved prefix.
            let text = text.replace("\nid: glas.", "\nid: copy.");
            copy = copy.with(&format!("{}/{id}.yaml", folder.file_name().display()), text);
        }
    }
    let catalog = copy.load().unwrap();
    assert_eq!(catalog.warnings(), [""; 0]);
    assert_eq!(catalog.profiles().len(), 2 * Folder::empty().load().unwrap().profiles().len());
}

#[test]
fn what_is_billed_by_the_token_has_dated_prices_and_under_a_plain_name_a_cap() {
    let catalog = Folder::empty().load().unwrap();
    let unbilled = ["route.claude-subscription", "route.llama-server", "route.ollama"];
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../catalog/profiles");
    for profile in catalog.profiles() {
        let (id, _) = profile.reference.split_once('@').unwrap();
        let text = fs::read_to_string(folder.join(format!("{id}.yaml"))).unwrap();
        let prices = catalog.prices(&profile.reference);
        assert_eq!(prices.is_none(), unbilled.iter().any(|route| text.contains(route)), "{id}");
        let Some(prices) = prices else { continue };
        assert!(prices.input > 0.0 && prices.output > prices.input, "{id}");
        assert!(prices.source.as_ref().unwrap().starts_with("LiteLLM "), "{id}");
        assert!(prices.as_of.is_some(), "{id}");
        assert_eq!(text.contains("max_cost_usd"), id.starts_with("glas."), "{id}");
    }
}

#[test]
fn the_careful_entries_are_careful() {
    let catalog = Folder::empty().load().unwrap();
    assert_eq!(catalog.tool_profile("tools.read-only").unwrap().tools.len(), 3);
    let operator = catalog.resolve("harness.safety-operator@1.0.0").unwrap();
    assert!(operator.toolset.profile.require_undo && !operator.toolset.profile.allow_yes);
    assert_eq!(operator.instructions[0].reference(), "instructions.safety-operator@1.0.0");
}

#[test]
fn the_manual_s_examples_load() {
    let manual = include_str!("../../../../docs/execution-profiles.md");
    let examples = manual.split("```yaml\n").skip(1).map(|rest| rest.split_once("```").unwrap().0);
    let files = ["profiles/a.yaml", "instructions/a.yaml"].into_iter().zip(examples);
    let folder = files.fold(Folder::empty(), |folder, (name, text)| folder.with(name, text));
    let resolved = folder.load().unwrap().resolve("harness.review").unwrap();
    assert_eq!(resolved.profile.limits.max_cost_usd, Some(1.5));
}

#[test]
fn every_schema_forbids_unknown_fields() {
    for (name, schema) in glas_catalog::schemas() {
        assert_eq!(schema.get("additionalProperties"), Some(&false.into()), "{name}");
    }
}
