//! Which rules keep a path out of the sandbox.

use std::path::Path;

use glas_core::sandbox::PathFilter as _;
use glas_policy::{ToolProfile, UnreadablePaths};
use serde_json::{Value, json};

/// What a rule that denies `key`, with `fields` laid over it, withholds from `adm:alice`.
/// A field that is null is left out.
fn withheld(fields: &Value) -> UnreadablePaths {
    let mut rule = json!({ "id": "rule", "decision": "deny", "paths": ["key"] });
    rule.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    rule.as_object_mut().unwrap().retain(|_, value| !value.is_null());
    let profile: ToolProfile = serde_json::from_value(json!({
        "contract_version": "1.0", "id": "tools.test", "version": "1.0.0",
        "tools": ["read_file"], "default": "deny", "require_undo": true, "rules": [rule],
    }))
    .unwrap();
    UnreadablePaths::of([&profile], &"adm:alice".parse().unwrap())
}

#[test]
fn only_a_denial_of_reading_that_holds_for_every_call_withholds() {
    for (fields, expected) in [
        (json!({}), true),
        (json!({ "effects": ["write", "read"] }), true),
        (json!({ "effects": ["read"], "paths": null }), true),
        (json!({ "actors": ["adm"] }), true),
        (json!({ "tools": ["*"] }), true),
        (json!({ "tools": ["read_file", "run_*"] }), true),
        (json!({ "effects": ["write"] }), false),
        (json!({ "decision": "ask" }), false),
        (json!({ "decision": "allow" }), false),
        (json!({ "actors": ["atm"] }), false),
        (json!({ "tools": ["read_file", "grep"] }), false),
        (json!({ "tools": ["run_terminal_cmd"], "paths": null }), false),
        (json!({ "arguments": { "required": ["path"] } }), false),
        (json!({ "commands": ["cat *"], "paths": null }), false),
        (json!({ "hosts": ["*"], "paths": null }), false),
    ] {
        let paths = withheld(&fields);
        assert_eq!(
            (paths.matches(Path::new("key")), !paths.is_empty()),
            (expected, expected),
            "{fields}"
        );
    }
}

#[test]
fn a_folder_is_left_out_whole_only_if_all_in_it_is_denied() {
    let paths = withheld(&json!({ "paths": ["a/", "**/b/**", "c", "d/*", "e/**/*.pem"] }));
    let stored: UnreadablePaths = serde_json::from_value(json!(paths)).unwrap();
    let folders = ["a", "a/x", "x/b", "c", "d", "e", "x"];
    let whole = folders.into_iter().filter(|folder| stored.matches_all_below(Path::new(folder)));
    assert_eq!(whole.collect::<Vec<_>>(), ["a", "a/x", "x/b"]);
    assert!(serde_json::from_value::<UnreadablePaths>(json!(["/a"])).is_err());
}
