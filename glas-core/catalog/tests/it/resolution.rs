//! What a profile resolves to, and each refusal.

use std::collections::HashSet;

use crate::fixture::{CREDENTIAL, Folder, PROFILE, REIN, ROUTE, SIX, TOOLS};

const BACKEND: &str = "backends/booking.yaml";
const NOTE: &str = "instructions/note.yaml";

/// The examples, with a profile that uses an entry of every kind.
fn full() -> Folder {
    Folder::examples()
        .with(BACKEND, "{ contract_version: '1.0', id: booking, extension: named, credential_routes: [credential.openai], config: [book] }")
        .with(NOTE, "{ contract_version: '1.0', id: note, version: 1.0.0, text: Be brief. }")
        .edit(TOOLS, "run_terminal_cmd]", "run_terminal_cmd, book]\nbackends: [booking]")
        .edit(PROFILE, "example]", "example, credential.openai, credential.anthropic]\ninstructions: [note]")
        .edit(PROFILE, "rein-openweights", "rein-example")
        .edit(PROFILE, "mediated", "gated")
        .edit(REIN, "claude-code", "gated")
}

#[test]
fn a_profile_resolves_to_what_it_names() {
    let resolved = full().resolve();
    let tools = &resolved.toolset.tools;
    assert_eq!(
        tools.iter().map(|tool| &tool.spec.name).collect::<Vec<_>>(),
        [SIX, &["book"]].concat()
    );
    assert_eq!([&tools[0].route, &tools[6].route], ["workspace", "booking"]);
    assert_eq!(tools[6].credential_routes, ["credential.openai"]);
    assert_eq!(
        resolved.credentials.keys().collect::<Vec<_>>(),
        ["credential.example", "credential.openai"]
    );
    assert_eq!(
        resolved.provider.describe().include_ignored,
        ["rust", "node", "python", "go", "java", "c"]
    );
    assert_eq!(resolved.instructions[0].digest(), glas_core::digest::Digest::of("Be brief."));
}

#[test]
fn the_digest_covers_every_entry() {
    let mut digests = HashSet::from([full().resolve().digest]);
    for (file, old, new) in [
        (PROFILE, "turns: 200", "turns: 201"),
        (REIN, "/opt", "/usr"),
        (ROUTE, "v1", "v2"),
        (CREDENTIAL, "_KEY", "_TOKEN"),
        (TOOLS, "git push", "git tag"),
        (BACKEND, "[book]", "[book, cancel]"),
        (NOTE, "brief", "kind"),
    ] {
        assert!(digests.insert(full().edit(file, old, new).resolve().digest), "{file}");
    }
}

#[test]
fn what_cannot_run_as_written_is_refused() {
    for (file, old, new, code, cause) in [
        (PROFILE, "enabled: true", "enabled: false", "disabled", "enabled: true"),
        (PROFILE, "unverified", "blocked", "blocked", "Not yet run."),
        (PROFILE, "mode: all", "mode: non-main", "incompatible", "sandbox.mode"),
        (PROFILE, "mode: all", "mode: off", "incompatible", "sandbox.mode"),
        (PROFILE, "mode: all", "mode: all, host_profile: x", "incompatible", "no run would use"),
        (PROFILE, "mode: all", "mode: off, host_profile: x", "incompatible", "`x`"),
        (PROFILE, "3600", "3600, max_cost_usd: 2", "incompatible", "without prices"),
        (PROFILE, "gated", "mediated", "incompatible", "gives only `gated`"),
        (PROFILE, "file_editing", "streaming", "incompatible", "requires `streaming`"),
        (PROFILE, "credential.example, ", "", "incompatible", "`route.example` uses"),
        (PROFILE, "credential.openai, ", "", "incompatible", "`booking` uses"),
        (PROFILE, "route.example", "route.exampel", "incompatible", "did you mean `route.example`"),
        (
            PROFILE,
            "example@1.0.0",
            "example@2.0.0",
            "incompatible",
            "there is `tools.example@1.0.0`",
        ),
        (PROFILE, "[note]", "[gone]", "incompatible", "no instruction document"),
        (PROFILE, "route.example", "route.llama-server", "incompatible", "relative path"),
        (REIN, "interrupt", "mcp", "incompatible", "claims `mcp`"),
        (REIN, "gated", "claude-code", "incompatible", "not compiled in"),
        (ROUTE, "openai-chat", "llm-connect", "incompatible", "llm-connect"),
        (ROUTE, "credential.example", "sk-SECRET", "incompatible", "no catalog defines"),
        (BACKEND, "[book]", "[book, grep]", "ambiguous", "`booking` and `workspace`"),
    ] {
        let refusal = full().edit(file, old, new).refusal("harness.example");
        assert!(
            refusal.starts_with(&format!("profile_{code}: ")) && refusal.contains(cause),
            "{refusal}"
        );
        assert!(!refusal.contains("SECRET"));
    }
}

#[test]
fn a_tool_without_a_backend_can_only_be_an_outside_agents_own() {
    let folder = full().edit(BACKEND, "[book]", "[]");
    assert!(folder.load().unwrap().resolve("harness.example").is_ok());
    let refusal = folder
        .edit(REIN, "gated", "native")
        .edit(REIN, "config:", "# config:")
        .refusal("harness.example");
    assert!(refusal.contains("no backend offers the tool `book`"), "{refusal}");
}

#[test]
fn the_digest_follows_an_instruction_s_file() {
    let digest = |text: &str| {
        let entry = "contract_version: \"1.0\"\nid: soul\nversion: \"1\"\nfile: ../SOUL.md\n";
        let folder = Folder::examples().with("SOUL.md", text).with("instructions/soul.yaml", entry);
        let folder = folder.edit(PROFILE, "tool_profile:", "identity: [soul]\ntool_profile:");
        folder.load().unwrap().resolve("harness.example").unwrap().digest
    };
    assert_eq!(digest("Be kind.\n"), digest("\u{feff}Be kind.\r\n"));
    assert_ne!(digest("Be kind.\n"), digest("Be brief.\n"));
}

#[test]
fn a_reference_means_exactly_one_profile() {
    let folder = Folder::examples();
    insta::assert_snapshot!(folder.refusal("harnes.example"), @"profile_unknown: there is no profile `harnes.example` (did you mean `harness.example`?)");
    let second = folder.text(PROFILE).replace("version: 1.0.0", "version: 1.1.0");
    let folder = folder.with("profiles/b.yaml", &second);
    assert!(folder.refusal("harness.example").starts_with("profile_ambiguous"));
    let folder = folder.with("profiles/c.yaml", &second);
    assert!(
        folder.refusal("harness.example@1.1.0").contains("in profiles/b.yaml and profiles/c.yaml")
    );
    assert!(folder.load().unwrap().resolve("harness.example@1.0.0").is_ok());
}

#[test]
fn a_second_definition_refuses_only_its_users() {
    let folder = Folder::examples().edit(ROUTE, "route.example", "route.ollama");
    assert!(
        folder
            .refusal("harness.agent-dev-ollama")
            .contains("<built-in>/routes/route.ollama.yaml and routes/example.yaml")
    );
    let catalog = folder.load().unwrap();
    assert!(catalog.resolve("harness.agent-dev-offline").is_ok());
    let listed = catalog.profiles().into_iter().find(|profile| profile.model == "qwen3.5:4b");
    let listed = serde_json::to_value(listed).unwrap();
    assert_eq!(listed["ref"], "glas.ollama@1.0.0");
    assert_eq!(listed["refusal"]["code"], "profile_ambiguous");
}
