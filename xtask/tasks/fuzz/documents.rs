//! Targets that read a line or a file.

use std::path::Path;
use std::sync::LazyLock;

use glas_bundle::{Keys, PublicKey};
use glas_catalog::{Catalog, Sources};
use glas_core::journal::Record;
use glas_core::registry::Registry;
use glas_import::Report;
use serde_json::{Value, json};

use crate::Target;

static REGISTRY: LazyLock<Registry> = LazyLock::new(|| {
    // Naming the command line links its extensions.
    glas_cli::Cli::new().command().unwrap();
    Registry::linked().unwrap()
});

pub(crate) const SHELL: Target = Target {
    name: "shell",
    run: |line| {
        let parts = glas_policy::plan_shell(&String::from_utf8_lossy(line));
        assert!(!parts.is_empty(), "a line with no part would meet no rule");
        parts.iter().all(|part| part.unclear.is_none())
    },
    seeds: || include_str!("seeds/shell.txt").split("\n\n").map(Into::into).collect(),
};

/// The input is a file's place in a catalog, a line feed and its text.
pub(crate) const CATALOG: Target = Target {
    name: "catalog",
    run: |input| {
        let mut parts = input.splitn(2, |byte| *byte == b'\n');
        let (place, text) = (parts.next().unwrap_or_default(), parts.next().unwrap_or_default());
        let Ok(place) = str::from_utf8(place) else { return false };
        let (root, place) = (tempfile::tempdir().unwrap(), place.replace(['/', '.'], ""));
        let folder = root.path().join(place);
        if fs_err::create_dir(&folder).is_err() {
            return false;
        }
        fs_err::write(folder.join("entry.yaml"), text).unwrap();
        let sources = Sources { extra: vec![root.path().into()], ..Sources::default() };
        let Ok(catalog) = Catalog::load(&sources, &REGISTRY) else { return false };
        let own = text.windows(8).any(|word| word == b"harness.");
        !own || !catalog.profiles().is_empty()
    },
    seeds: || {
        let entries = [
            ("profiles", include_str!("../../../catalog/profiles/harness.agent-dev-local.yaml")),
            ("tools", include_str!("../../../catalog/tools/tools.agent-dev.yaml")),
            ("sandboxes", include_str!("../../../catalog/sandboxes/profile.agent-dev-local.yaml")),
        ];
        // Under an id that the built-in entry does not have.
        let own = |(folder, text): (_, &str)| {
            format!("{folder}\n{text}").replacen("agent-dev", "mine", 1)
        };
        entries.into_iter().map(|entry| own(entry).into_bytes()).collect()
    },
};

/// A bundle, and the key that signed it.
static SIGNED: LazyLock<(Value, Vec<PublicKey>)> = LazyLock::new(|| {
    let (actor, time) = (json!({ "type": "adm", "id": "tester" }), "2026-01-01T00:00:00Z");
    let mut records: Vec<Record> = Vec::new();
    let request = json!({ "contract_version": "1.0", "title": "A run", "description": "Work" });
    let bodies = [
        json!({ "type": "run.started", "request": request, "caller": actor, "channel": "test", "approvals": "deny" }),
        json!({ "type": "a.later.kind", "arguments": { "text": "é\n", "n": [1, 0.5] } }),
        json!({ "type": "run.finished", "outcome": "completed" }),
    ];
    for (mut record, seq) in bodies.into_iter().zip(1..) {
        let prev = records.last().map(|record| &record.hash);
        let link =
            json!({ "seq": seq, "time": time, "run_id": "run_1", "actor": actor, "prev": prev });
        record.as_object_mut().unwrap().extend(link.as_object().unwrap().clone());
        let hash = json!(Record::hash_json(record.clone()).unwrap());
        record.as_object_mut().unwrap().insert("hash".into(), hash);
        records.push(serde_json::from_value(record).unwrap());
    }
    let evidence = json!({
        "contract_version": "1.0", "run_id": "run_1", "title": "A run", "outcome": "completed",
        "actor": actor, "refs": { "goal_refs": [], "resource_envelope_refs": [] },
        "profile": { "ref": "harness.test@1.0.0" }, "started_at": time, "finished_at": time,
        "journal": { "records": records.len(), "head": records.last().unwrap().hash },
    });
    let folder = tempfile::tempdir().unwrap();
    let keys = Keys::at(&folder.path().join("keys"));
    (keys.sign(&serde_json::from_value(evidence).unwrap(), &records).unwrap(), keys.all().unwrap())
});

pub(crate) const BUNDLES: Target = Target {
    name: "bundles",
    run: |bundle| {
        let (signed, keys) = &*SIGNED;
        let is_accepted = glas_bundle::verify(bundle, keys).is_ok();
        if is_accepted {
            let text = glas_core::text::without_bom(str::from_utf8(bundle).unwrap());
            let digest =
                |bundle: &Value| glas_core::digest::Digest::of_json(&bundle.get("records"));
            let read = serde_json::from_str(text).unwrap();
            assert_eq!(digest(&read), digest(signed), "changed records were accepted");
        }
        is_accepted
    },
    seeds: || vec![SIGNED.0.to_string().into()],
};

/// The input is the settings file and, after a NUL each, `.env` and `cron/jobs.json`.
pub(crate) const OPENCLAW: Target = Target {
    name: "openclaw",
    run: |input| import(glas_import::openclaw, "openclaw.json", input),
    seeds: || vec![with_companions(include_str!("seeds/openclaw.json5"))],
};

pub(crate) const HERMES: Target = Target {
    name: "hermes",
    run: |input| import(glas_import::hermes, "config.yaml", input),
    seeds: || vec![with_companions(include_str!("seeds/hermes.yaml"))],
};

/// The input is `settings.json` and, after a NUL, `.claude.json`.
pub(crate) const CLAUDE: Target = Target {
    name: "claude",
    run: |input| import_agent(glas_import::claude, ["settings.json", ".claude.json"], input),
    seeds: || {
        let settings = json!({
            "permissions": {
                "defaultMode": "acceptEdits",
                "allow": ["Bash(npm run:*)", "Edit(src/**)", "WebFetch(domain:a.example)", "mcp__a"],
                "deny": ["Bash(rm -rf ~/*)", "Read(~/**/[a].pem)", "Read(./.env)", "mcp__*__b"],
            },
            "hooks": { "PreToolUse": [{ "matcher": "Edit|mcp__.*" }] },
        });
        let state = json!({ "mcpServers": { "a": { "command": "/bin/a", "env": { "A": "b" } } } });
        vec![format!("{settings}\0{state}").into()]
    },
};

/// The input is `config.toml` and, after a NUL, a file of rules.
pub(crate) const CODEX: Target = Target {
    name: "codex",
    run: |input| import_agent(glas_import::codex, ["config.toml", "rules/a.rules"], input),
    seeds: || {
        let config = "approval_policy = 'never'\n[mcp_servers.a]\nurl = 'https://a.example/'\n\
            bearer_token_env_var = 'A_TOKEN'\ntools.b.approval_mode = 'approve'";
        let rules = "prefix_rule(pattern = ['a', [\"b\", 'c']], decision = 'prompt') # d\n\
            network_rule(host = 'a.example', protocol = 'https', decision = 'deny')";
        vec![format!("{config}\0{rules}").into()]
    },
};

fn import_agent(
    importer: fn(&glas_import::AgentFolders, &glas_import::Target<'_>) -> glas_core::Result<Report>,
    files: [&str; 2],
    input: &[u8],
) -> bool {
    let root = tempfile::tempdir().unwrap();
    let [home, managed, folder, settings] =
        ["from", "managed", "to", "config.toml"].map(|name| root.path().join(name));
    fs_err::create_dir_all(home.join("rules")).unwrap();
    for (name, text) in files.iter().zip(input.split(|byte| *byte == 0)) {
        fs_err::write(home.join(name), text).unwrap();
    }
    let from =
        glas_import::AgentFolders { moved: Some(home.clone()), home, managed, project: None };
    let target = glas_import::Target { folder: &folder, settings: &settings, registry: &REGISTRY };
    importer(&from, &target).is_ok()
}

fn with_companions(settings: &str) -> Vec<u8> {
    let jobs = json!({ "jobs": [
        { "name": "Daily", "schedule": { "expr": "0 9 * * 1-5" }, "payload": { "message": "Look" } },
        { "prompt": "Look", "schedule": { "minutes": 120 } },
    ]});
    format!("{settings}\0export LAB_KEY='made-up'\nTELEGRAM_ALLOWED_USERS=1, 2\n\0{jobs}").into()
}

type Importer = fn(&Path, &glas_import::Target<'_>) -> glas_core::Result<Report>;

fn import(importer: Importer, settings: &str, input: &[u8]) -> bool {
    let root = tempfile::tempdir().unwrap();
    let (from, folder) = (root.path().join("from"), &root.path().join("to"));
    fs_err::create_dir_all(from.join("cron")).unwrap();
    for (name, text) in
        [settings, ".env", "cron/jobs.json"].iter().zip(input.split(|byte| *byte == 0))
    {
        fs_err::write(from.join(name), text).unwrap();
    }
    let target = glas_import::Target {
        folder,
        settings: &root.path().join("config.toml"),
        registry: &REGISTRY,
    };
    importer(&from.join(settings), &target).is_ok()
}
