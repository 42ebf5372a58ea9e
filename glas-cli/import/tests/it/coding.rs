//! Imports a coding agent's settings, and decides calls with the result.

use glas_core::plan::{Effect, Part};
use glas_policy::{PlannedCall, Policy};
use glas_testbed::{Ran, World};
use serde_json::{Value, json};

use super::support::{MARK, assert_no_secret};

pub(crate) fn import(world: &World, product: &str, flags: &[&str]) -> Ran {
    world.write("managed/.keep", "");
    let ran = world.glas(&[&["import", product, "--managed", "../managed"], flags].concat());
    assert!(!ran.to_string().contains(MARK), "{ran}");
    assert_no_secret(&world.path("glas/catalog"));
    ran
}

pub(crate) struct Imported {
    pub world: World,
    profile: String,
    pub report: Value,
}

impl Imported {
    /// `files` are below the world's root.
    pub(crate) fn of(product: &str, files: &[(&str, &str)], flags: &[&str]) -> Self {
        let world = World::new([]);
        for (path, content) in files {
            world.write(path, content.replace("ROOT", &world.arg("")));
        }
        let report = import(&world, product, &[flags, &["--json"]].concat()).ok().json();
        let profile = report["profiles"][0]["ref"].as_str().unwrap().into();
        Self { world, profile, report }
    }

    /// Each line of `table` is a decision and a call: a shell line, or `@TOOL` and its path or URL.
    #[track_caller]
    pub(crate) fn decides(&self, table: &str) -> &Self {
        let mut wrong = Vec::new();
        for (expected, call) in table.lines().filter_map(|line| line.trim().split_once(' ')) {
            let mut explain = self.world.command(&["policy", "explain", "--json", "-p"]);
            explain.arg(&self.profile);
            if let Some(call) = call.strip_prefix('@') {
                let (tool, target) = call.split_once(' ').unwrap_or((call, ""));
                let arguments = match tool {
                    "read_file" => json!({ "path": target }),
                    "write_file" => json!({ "path": target, "content": "" }),
                    _ => json!({ "url": target }),
                };
                explain.args(["--tool", tool, "--arguments", &arguments.to_string()]);
            } else {
                explain.arg(call);
            }
            let found = self.world.finish(&mut explain).ok().json();
            if found["decision"] != expected {
                wrong.push(format!("{call}: {} by {}", found["decision"], found["rule"]));
            }
        }
        assert!(wrong.is_empty(), "{wrong:#?}\n{:#}", self.report);
        self
    }

    /// Each pair is a server's tool and its decision. `policy explain` starts no server, and so
    /// knows none of these tools.
    #[track_caller]
    pub(crate) fn decides_tools(&self, table: &[(&str, &str)]) {
        let policy = self.policy();
        let (actor, arguments) = (&"adm:me".parse().unwrap(), &json!({}));
        for (tool, expected) in table {
            let parts = &[Part::new(Effect::External)];
            let call = PlannedCall { tool, arguments, actor, parts, undoable: false };
            assert_eq!(policy.decide(&call).ruling.decision.to_string(), *expected, "{tool}");
        }
    }

    pub(crate) fn policy(&self) -> Policy {
        let written = self.entry(&format!("tools/tools.{}", self.profile));
        Policy::compile(&serde_json::from_value(written).unwrap()).unwrap()
    }

    /// The report has something that was not carried over, whose name ends in `key`.
    #[track_caller]
    pub(crate) fn names(&self, key: &str, reason: &str) -> &Self {
        let has = |left: &Value| {
            left["key"].as_str().unwrap().ends_with(key)
                && left["reason"].as_str().unwrap().contains(reason)
        };
        let left = self.report["not_carried_over"].as_array().unwrap();
        assert!(left.iter().any(has), "no {key} in {left:#?}");
        self
    }

    pub(crate) fn entry(&self, path: &str) -> Value {
        serde_saphyr::from_str(&self.world.read(&format!("glas/catalog/{path}.yaml"))).unwrap()
    }
}

#[test]
fn what_cannot_be_read_is_named_and_nothing_is_written() {
    let (settings, rules) = ("home/.claude/settings.json", "home/.codex/rules/a.rules");
    let deep = format!("prefix_rule(pattern={}", "[".repeat(100_000));
    let many = format!("prefix_rule(pattern=[{}])", "['a','b'],".repeat(40));
    for (product, file, content, cause) in [
        ("claude", "home/other", "", "launch claude"),
        ("claude", settings, "{\n\"env\": made-up }", "settings.json:2"),
        ("claude", settings, r#"{"permissions": {"deny": "Bash"}}"#, "must be a list"),
        ("claude", settings, r#"{"permissions": {"defaultMode": "strict"}}"#, "must be one of"),
        ("codex", "home/.codex/config.toml", "\nkey = made-up", "config.toml:2"),
        ("codex", "home/.codex/config.toml", "sandbox_mode = 'none'", "must be one of"),
        ("codex", rules, "\nBAD = ['rm']\nprefix_rule(BAD, 'forbidden')", "a.rules:2"),
        ("codex", rules, "prefix_rule(pattern=['rm'], decison='forbidden')", "a.rules:1"),
        ("codex", rules, &deep, "a.rules:1"),
        ("codex", rules, &many, "1,000 alternatives"),
    ] {
        let world = World::new([]);
        world.write(file, content);
        import(&world, product, &[]).exits(2).says(cause);
        assert_eq!(world.path("glas/catalog/tools").read_dir().unwrap().count(), 1);
    }
}

#[test]
fn an_import_is_not_overwritten_and_its_report_says_how_to_remove_it() {
    let imported = Imported::of("claude", &[("home/.claude/settings.json", "\u{feff}{}\r\n")], &[]);
    let world = &imported.world;
    assert_eq!(imported.report["steps"][0]["line"], "glas-harness launch my-claude");
    import(world, "claude", &[]).exits(2).says("imported before");
    let remove = imported.report["steps"][2]["line"].as_str().unwrap();
    world.finish(world.program("sh").args(["-c", remove])).ok();
    import(world, "claude", &[]).ok().says("my-claude-subscription");
}

#[test]
fn only_what_is_plainly_harmless_is_copied() {
    let id = "3f2a9c1e-7b44-4d0e-9a51-0c2f6e8d1b77";
    let kept = [
        "-y @scope/server-files@1.2.0 /srv/docs --port 8080",
        "run -i --rm -e DB_HOST ghcr.io/some/server:latest stdio",
        "mcp-remote https://mcp.example/v1/mcp",
    ];
    let left = [
        "db Server=db;Password=made-up;",
        "db -pmade-up",
        "db -p made-up",
        "db --login=made-up",
        "db root made-up",
        "root:made-up",
        "mcp-remote https://mcp.example/made-up/mcp",
    ];
    let env = json!({
        "DATABASE_URL": "sqlserver://db:1433;user=sa;password=made-up",
        "HOOK_URL": format!("https://hooks.example/{id}"),
        "TOPIC_URL": "https://hooks.example/made-up",
        "SECRET_ENV": "made-up",
        "DB_HOST": "db:5432",
    });
    let mut servers = json!({ "web": { "url": format!("https://mcp.example/{id}/mail") } });
    for (place, line) in kept.iter().chain(&left).enumerate() {
        let args: Vec<_> = line.split(' ').collect();
        servers[format!("s{place}")] = json!({ "command": "/bin/npx", "args": args, "env": env });
    }
    let rules = json!({ "permissions": { "allow": [
        "Bash(db Server=db;Password=made-up)", "Bash(db -a made-upR3d1s)", format!("Bash(db {id})"),
    ]}});
    let files = [
        ("home/.claude.json", &*json!({ "mcpServers": servers }).to_string()),
        ("home/.claude/settings.json", &rules.to_string()),
    ];
    let imported = Imported::of("claude", &files, &[]);
    let tools = imported.entry("tools/tools.my-claude");
    assert_eq!(tools["backends"], json!([0, 1, 2].map(|n| format!("backend.claude.mcp.s{n}"))));
    let config = imported.entry("backends/backend.claude.mcp.s0")["config"].take();
    assert_eq!(config["env"], json!({ "DB_HOST": "db:5432" }));
    assert!(!format!("{tools}{}", imported.report).contains(id));
}
