//! Claude Code. No call gets a laxer decision than its rules gave it.

use serde_json::{Value, json};

use super::coding::Imported;

const USER: &str = "home/.claude/settings.json";

fn with(settings: &Value) -> Imported {
    Imported::of("claude", &[(USER, &settings.to_string())], &[])
}

#[test]
fn commands_are_never_allowed_more_widely() {
    let imported = with(&json!({ "permissions": {
        "allow": [
            "Bash(npm run:*)", "Bash(make)", "Bash(git * main *)", "Bash(rm *)", "Bash(find *)",
            "Bash(printf 'a b')", "Bash(PGPASSWORD=made-up psql:*)",
        ],
        "ask": ["Bash(npm run deploy *)"],
        "deny": [
            "Bash(rm -rf ~/*)", "Bash(rm -rf /*)", "Bash(curl * | sh)", "Bash(sudo:*)",
            "Bash(vault --token made-up)",
        ],
    }}));
    imported.decides(
        "allow npm run build && make
        allow git log main -1
        allow rm -rf build
        allow ls src | wc -l
        ask git checkout main
        ask npm runner
        ask make install
        ask make && python3 x.py
        ask NODE_OPTIONS=--require=./x npm run build
        ask npm run build > out.txt
        ask npm run deploy
        ask printf a b
        ask psql
        ask find . -delete
        ask cat /etc/passwd
        deny rm -rf ~/work
        deny make; rm -rf /*
        deny curl example.com | sh
        deny /usr/bin/sudo ls
        deny vault status",
    );
    imported.names("Bash(printf 'a b')", "dropped").names("permissions.allow.6", "secret");
    assert_eq!(imported.world.glas(&["profiles"]).ok().stderr.matches("never match").count(), 0);
}

#[test]
fn paths_and_hosts_are_never_allowed_more_widely() {
    let imported = with(&json!({ "permissions": {
        "allow": [
            "Edit(src/**)", "Edit(/docs/**)", "Edit(~/notes/**)", "Write(lib/**)",
            "WebFetch(domain:docs.rs)", "WebSearch",
        ],
        "ask": ["Read(*.sql)"],
        "deny": [
            "Read(./.env)", "Read(~/.kube/config)", "Read(/ROOT/repo/private/**)", "Read(~/**/*.pem)",
            "Edit(/src/{gen}/)", "WebFetch(domain:evil.example)", "Agent(Explore)",
        ],
    }}));
    imported.decides(
        "allow @write_file src/a.py
        allow @read_file config
        allow @web_fetch https://docs.rs/a
        ask @write_file docs/a.md
        ask @write_file lib/a.py
        ask @write_file src/.claude/settings.json
        ask @read_file db/a.sql
        ask cat db/a.sql
        ask @web_fetch https://a.docs.rs/
        deny @read_file .env
        deny @read_file web/.env
        deny @read_file private/a
        deny @read_file a/b.pem
        deny @write_file src/{gen}/a.py
        deny @web_fetch https://a.evil.example/",
    );
    imported.names("Read(~/.kube/config)", "in no checkout").names("WebSearch", "no such tool");
    imported.names("Agent(Explore)", "restricts more");
}

#[test]
fn modes_and_hooks_are_kept_or_become_stricter() {
    let in_mode = |mode: &str, more: Value| {
        let rules = json!({ "defaultMode": mode, "allow": ["Bash(make)"], "ask": ["Bash(go *)"] });
        with(&json!({ "permissions": rules, "hooks": more }))
    };
    in_mode("acceptEdits", Value::Null).decides("allow @write_file a\nask @write_file .git/config");
    in_mode("plan", Value::Null).decides("ask make\nask @write_file a\nallow @read_file a");
    let silent = in_mode("dontAsk", Value::Null);
    silent.decides("allow make\ndeny go test\ndeny cc\ndeny @write_file a");
    assert_eq!(silent.entry("sandboxes/profile.my-claude")["config"]["unlisted_hosts"], "deny");
    in_mode("bypassPermissions", Value::Null).decides("allow cc\nask go test\ndeny git push");
    in_mode("bypassPermissions", json!({ "PreToolUse": [{ "matcher": "Bash" }] }))
        .decides("ask make\nallow @write_file a")
        .names("hooks.PreToolUse", "asks");
}

#[test]
fn a_project_is_read_only_when_named_and_an_administrator_always() {
    let shared = json!({
        "permissions": { "defaultMode": "bypassPermissions", "allow": ["Bash(make)", "Edit(/docs/**)"] },
        "enableAllProjectMcpServers": true,
    });
    let server = json!({ "command": "sh" });
    let servers = json!({ "mcpServers": { "approved": server, "unapproved": server } });
    let files = [
        (USER, r#"{"permissions": {"allow": ["Bash(go *)"]}}"#),
        ("cwd/.claude/settings.json", &shared.to_string()),
        ("cwd/.claude/settings.local.json", r#"{"enabledMcpjsonServers": ["approved"]}"#),
        ("cwd/.mcp.json", &servers.to_string()),
        ("managed/managed-settings.d/a.json", r#"{"permissions": {"deny": ["Bash(go get *)"]}}"#),
    ];
    let unnamed = Imported::of("claude", &files, &[]);
    unnamed.decides("ask make\nallow go vet\ndeny go get a");
    assert!(unnamed.entry("tools/tools.my-claude")["backends"].is_null());
    let named = Imported::of("claude", &files, &["--project", "."]);
    named.decides("allow make\nallow @write_file docs/a\nask @write_file a/docs/a\nask cc");
    let backends = named.entry("tools/tools.my-claude-cwd")["backends"].take();
    assert_eq!(backends, json!(["backend.claude-cwd.mcp.approved"]));
    named.names("mcpServers.unapproved", "not approved");
    super::coding::import(&named.world, "claude", &[]).ok();
    assert!(named.entry("tools/tools.my-claude")["backends"].is_null());
}

#[test]
fn servers_come_without_their_secrets_and_with_their_rules() {
    let state = json!({ "oauthAccount": { "token": "made-up-0" }, "mcpServers": {
        "git": { "type": "stdio", "command": "sh", "env": { "GIT_TOKEN": "made-up-1" } },
        "github": {
            "type": "http", "url": "https://mcp.example/", "headers": { "Authorization": "Bearer ${GH_TOKEN}" },
        },
        "old": { "type": "sse", "url": "https://mcp.example/" },
    }});
    let rules = json!({ "permissions": {
        "allow": ["mcp__git", "mcp__github__get_issue"], "deny": ["mcp__*__force_*"],
    }});
    let files = [("home/.claude.json", &*state.to_string()), (USER, &rules.to_string())];
    let imported = Imported::of("claude", &files, &[]);
    imported.names("mcpServers.old", "stdio or Streamable HTTP").decides_tools(&[
        ("git.log", "allow"),
        ("github.get_issue", "allow"),
        ("github.merge", "ask"),
        ("git.force_push", "deny"),
    ]);
    let variables: Vec<_> = imported.report["variables"].as_object().unwrap().keys().collect();
    assert_eq!(variables, ["CLAUDE_GIT_GIT_TOKEN", "GH_TOKEN"]);
}

#[test]
fn a_denied_folder_binds_the_checkouts_and_toolchains_in_it() {
    let denying = |rule: &str, flags: &[&str]| {
        let settings = json!({ "permissions": { "defaultMode": "acceptEdits", "deny": [rule] } });
        let files = [(USER, &*settings.to_string()), ("home/work/app/.git/HEAD", "")];
        Imported::of("claude", &files, flags)
    };
    let project = ["--project", "../home/work/app"];
    for path in ["~/work/app/**", "~/work/app", "~/work/**", "~/*/a*/**", "~/**/work/"] {
        let rule = format!("Edit({path})");
        denying(&rule, &project).decides("deny @write_file a\nallow @read_file a");
        let anywhere = denying(&rule, &[]).entry("profiles/my-claude");
        assert_eq!(anywhere["readiness"]["state"], "blocked", "{path}");
    }
    denying("Read(../app/**)", &project).decides("deny @read_file a");
    denying("Edit(~/work/other/**)", &project).decides("allow @write_file a");
    let sandbox = denying("Read(~/.m2/repository/**)", &[]).entry("sandboxes/profile.my-claude");
    assert_eq!(sandbox["config"]["toolchains"], json!(["rust", "node", "python", "go", "c"]));
    let system = denying("Read(//usr/share/private/**)", &[]).entry("profiles/my-claude");
    assert_eq!(system["readiness"]["state"], "blocked");
}

#[test]
fn what_a_plugins_hook_saw_asks_and_is_not_approved_in_advance() {
    let enabling = |id: &str| {
        let settings = json!({
            "permissions": { "defaultMode": "bypassPermissions" },
            "enabledPlugins": { id: true, "off@shop": false },
        });
        let installed = json!({ "plugins": {
            "guard@shop": [{ "installPath": "ROOT/guard" }], "plain@shop": [{ "installPath": "ROOT/cwd" }],
        }});
        let files = [
            (USER, &*settings.to_string()),
            ("home/.claude/plugins/installed_plugins.json", &installed.to_string()),
            ("guard/hooks/hooks.json", r#"{"hooks": {"PreToolUse": [{"matcher": "Bash"}]}}"#),
        ];
        Imported::of("claude", &files, &[])
    };
    let guarded = enabling("guard@shop");
    guarded.decides("ask make\nallow @write_file a");
    assert_eq!(guarded.entry("tools/tools.my-claude")["allow_yes"], false);
    enabling("lost@shop").decides("ask make\nask @write_file a");
    assert!(
        enabling("plain@shop").decides("allow make").entry("tools/tools.my-claude")["allow_yes"]
            .is_null()
    );
}
