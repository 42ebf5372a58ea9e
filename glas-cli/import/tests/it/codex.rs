//! Codex. No call gets a laxer decision than its settings and rules gave it.

use super::coding::Imported;

const CONFIG: &str = "home/.codex/config.toml";
const RULES: &str = r#"
# As Codex writes them, and as people do.
prefix_rule(pattern=["cargo", ["test", "build"]], decision="allow")
prefix_rule(pattern=["git", "commit"])
prefix_rule(pattern=["echo", "*"], decision="allow")
prefix_rule(pattern=["/bin/bash", "-lc", "make \"all\""], decision="allow")
prefix_rule(pattern=["deploy", "--token", "made-up"], decision="allow")
prefix_rule(
    pattern = ['cargo', 'build', '--release'],  # slow
    decision = 'prompt',
    match = [["cargo", "build", "--release"], "cargo build --release -v"],
)
prefix_rule(pattern = ["terraform"], decision = "forbidden", justification = """Ask ops.""")
host_executable(name = "git", paths = ["/usr/bin/git"])
"#;

fn with(config: &str) -> Imported {
    Imported::of("codex", &[(CONFIG, config), ("home/.codex/rules/default.rules", RULES)], &[])
}

#[test]
fn rules_match_no_more_than_their_prefixes() {
    let imported = with("approval_policy = 'untrusted'\nsandbox_mode = 'workspace-write'");
    imported.decides(
        "allow cargo test -q && cargo build
        allow git commit -m done
        ask cargo testing
        ask cargo publish
        ask cargo build --release
        ask RUSTC=x cargo test
        ask cargo test > /tmp/log
        ask echo a
        ask make all
        ask deploy
        ask @write_file a
        deny terraform apply",
    );
    imported.names("default.rules:6", "dropped").names("default.rules:7", "secret");
}

#[test]
fn each_mode_allows_no_more_than_it_did() {
    with("sandbox_mode = 'workspace-write'").decides(
        "allow make
        allow @write_file a
        allow git commit -m done
        ask git reset --hard
        ask rm -r -f build
        ask @write_file .codex/config.toml
        deny terraform plan",
    );
    with("").decides("ask make\nask @write_file a\nallow cargo test");
    let never = "approval_policy = 'never'\nsandbox_mode = 'workspace-write'\n";
    let silent = with(never);
    silent.decides("allow make\ndeny cargo build --release\ndeny rm -rf build");
    assert_eq!(silent.entry("sandboxes/profile.my-codex")["config"]["unlisted_hosts"], "deny");
    let chosen = with(&format!("{never}profile = 'a'\n[profiles.a]\nsandbox_mode = 'read-only'"));
    assert_eq!(chosen.entry("profiles/my-codex")["sandbox"]["workspace_access"], "ro");
    let unread = with("default_permissions = 'mine'");
    unread.world.glas(&["run", "-p", "my-codex", "Go"]).exits(3).says("was not read");
}

#[test]
fn a_project_counts_only_if_it_is_named_and_trusted() {
    let import = |level: &str, flags: &[&str]| {
        let config = format!("[projects.'ROOT/cwd']\ntrust_level = '{level}'");
        let rule = "prefix_rule(pattern=['go'], decision='forbidden')";
        Imported::of("codex", &[(CONFIG, &config), ("cwd/.codex/rules/a.rules", rule)], flags)
    };
    import("trusted", &["--project", "."]).decides("allow make\ndeny go vet");
    import("trusted", &[]).decides("ask make\nask go vet");
    import("untrusted", &["--project", "."]).decides("ask make").names(".codex", "trust");
}

#[test]
fn servers_keep_their_filters_and_approvals() {
    let imported = with(
        r#"
        [mcp_servers.docs]
        command = "sh"
        env = { DOCS_KEY = "made-up-1" }
        startup_timeout_sec = 20.0
        disabled_tools = ["drop"]
        default_tools_approval_mode = "approve"
        tools.publish.approval_mode = "prompt"
        [mcp_servers.tracker]
        url = "https://mcp.example/"
        bearer_token_env_var = "TRACKER_TOKEN"
        enabled_tools = ["get"]
        [mcp_servers.off]
        command = "sh"
        enabled = false
        "#,
    );
    imported.names("mcp_servers.off.command", "turned off").decides_tools(&[
        ("docs.search", "allow"),
        ("docs.publish", "ask"),
        ("docs.drop", "deny"),
        ("tracker.get", "ask"),
        ("tracker.close", "deny"),
    ]);
    let config = imported.entry("backends/backend.codex.mcp.tracker")["config"].take();
    assert_eq!(config["bearer"], "credential.codex.tracker-token");
}

#[test]
fn gits_folder_changes_only_with_an_approval_or_a_rule() {
    let imported = with("sandbox_mode = 'workspace-write'");
    imported.decides(
        "ask git branch -D x
        ask git tag v1
        ask git restore .
        ask git config core.hooksPath x
        ask echo x > .git/hooks/pre-commit
        ask @write_file .git/config
        allow git branch --show-current
        allow git config user.name
        allow git status && git log",
    );
    let (policy, actor) = (imported.policy(), "adm:me".parse().unwrap());
    for (line, asks) in [
        ("./script", true),
        ("git commit -m a; cp x .git/hooks", true),
        ("git diff --output=.git/config", true),
        ("git commit -m \"$(./script)\"", true),
        ("git add . && git commit -m 'a; (b)'", false),
    ] {
        let call = ("run_terminal_cmd", &serde_json::json!({ "command": line }));
        let ruling = policy.decide_change(".git/config", &actor, Some(call));
        assert_eq!(ruling.is_some(), asks, "{line}");
    }
}

#[test]
fn what_a_hook_could_refuse_asks_and_is_not_approved_in_advance() {
    let imported = with("sandbox_mode = 'workspace-write'\n[[hooks.PreToolUse]]\nmatcher = 'Bash'");
    assert_eq!(imported.decides("ask make").entry("tools/tools.my-codex")["allow_yes"], false);
}
