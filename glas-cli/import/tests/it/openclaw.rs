//! OpenClaw.

use serde_json::json;

use super::support::Imported;

#[test]
fn a_tool_must_pass_every_layer() {
    let read = "grep list_dir read_file";
    let server = "mcp: { servers: { db: { url: 'https://db.test/mcp', toolFilter: { exclude: ['drop'] } } } }";
    for (settings, tools) in [
        ("tools: { profile: 'minimal' }", ""),
        ("tools: { profile: 'minimal', alsoAllow: ['READ'] }", read),
        ("tools: { profile: 'messaging', deny: 'group:sessions' }", "ask_user_question db.*"),
        ("tools: { allow: ['read', 'bash'], Deny: ['EX*'] }", read),
        ("tools: { allow: ['read', 'exec'], exec: { security: 'deny' } }", read),
        ("tools: { allow: ['read', 'exec'], exec: { mode: 'allowlist' } }", read),
        (
            "tools: { allow: ['group:fs'], byProvider: { 'openai/gpt': { deny: ['write', 'edit'] } } }",
            read,
        ),
        (
            "tools: { allow: ['read'] }, agents: { list: [{ id: 'main', tools: { allow: ['group:fs'] } }] }",
            read,
        ),
        ("tools: { allow: ['db__Query', 'db__drop', 'db__get*'] }", "db.Query"),
        (
            "agents: { defaults: { sandbox: { mode: 'all' } } }, tools: { sandbox: { tools: { allow: ['write', 'memory_get'] } } }",
            "memory_get write_file",
        ),
        ("tools: { allow: ['group:plugins'], deny: ['db__*'] }", ""),
        ("tools: { allow: ['group:web'], web: { fetch: { enabled: false } } }", ""),
        (
            "agents: { defaults: { sandbox: { mode: 'non-main', workspaceAccess: 'ro' } } }, tools: { deny: ['process'] }",
            "grep list_dir read_file run_terminal_cmd task",
        ),
    ] {
        assert_eq!(
            Imported::openclaw(&format!("{settings}, {server}")).tools("main"),
            tools,
            "{settings}"
        );
    }
    for (exec, decision) in
        [("", "allow"), ("mode: 'auto'", "ask"), ("security: 'full', ask: 'always'", "ask")]
    {
        let imported = Imported::openclaw(&format!("tools: {{ exec: {{ {exec} }} }}"));
        assert_eq!(
            [imported.decision(&["ls"]), imported.decision(&["> file"])],
            [decision; 2],
            "{exec}"
        );
    }
}

#[test]
fn elevation_and_subagents_keep_their_limits() {
    let imported = Imported::openclaw(
        "agents: {
           defaults: { sandbox: { mode: 'all', perSession: true }, subagents: { maxChildrenPerAgent: 3 } },
           entries: { main: {}, 'Help Desk': { tools: { elevated: { allowFrom: { telegram: [2, 3] } } } } },
         },
         tools: {
           elevated: { enabled: true, allowFrom: { telegram: [1, 'id:2', 'username:eve'], signal: ['+1'] } },
           subagents: { tools: { deny: ['group:runtime'] } },
         }",
    );
    let actors = |agent| imported.entry("tools", "tools", agent)["elevated"]["actors"].take();
    assert_eq!(
        [actors("main"), actors("help-desk")],
        [json!(["adm:telegram:1", "adm:telegram:2"]), json!(["adm:telegram:2"])]
    );
    assert!(imported.reason("tools.elevated.allowFrom.telegram").unwrap().contains("only ids"));
    let call = |tool, arguments: &str, actor| {
        imported.decision(&["--tool", tool, "--arguments", arguments, "--actor", actor])
    };
    let elevated = r#"{ "command": "/bin/id", "elevated": true }"#;
    assert_eq!(
        ["adm:telegram:1", "adm:telegram:9"].map(|actor| call("run_terminal_cmd", elevated, actor)),
        ["ask", "deny"]
    );

    let profile = imported.entry("profiles", "harness", "main");
    let child = "harness.openclaw.main.subagent@1.0.0";
    assert_eq!(
        profile["subagents"],
        json!({ "max_depth": 1, "max_count": 3, "profiles": [child] })
    );
    assert_eq!(
        [&profile["sandbox"]["scope"], &profile["sandbox"]["workspace_access"]],
        ["session", "none"]
    );
    assert!(!imported.tools("main.subagent").contains("run_terminal_cmd"));
    let tasks = [json!({ "prompt": "Go" }), json!({ "prompt": "Go", "profile": child })];
    assert_eq!(tasks.map(|task| call("task", &task.to_string(), "adm:ann")), ["deny", "allow"]);
}

#[test]
fn channels_let_in_nobody_new() {
    let imported = Imported::openclaw(
        "accessGroups: { team: { members: { telegram: ['tg:3'] } } },
         tools: { toolsBySender: { '*': { deny: ['exec'] } } },
         channels: {
           discord: { token: 'made-up-discord' },
           telegram: {
             botToken: '1:made-up-bot', dmPolicy: 'allowlist', allowFrom: [1, '@ann', 'accessGroup:team'],
             execApprovals: { approvers: [1] },
             groups: { '*': { requireMention: false }, '-5': {}, '-6': { tools: { deny: ['*'] } }, '-7': { enabled: false } },
           },
           slack: {
             accounts: { work: { botToken: '${WORK_BOT}', dm: { enabled: false } } },
             channels: { '#general': { allow: true }, C012AB3CD: { users: ['U012AB3CD'] } },
           },
         }",
    );
    insta::assert_snapshot!(imported.file("channels.toml"));
    assert!(
        imported.tools("main").contains("run_terminal_cmd")
            && !imported.tools("main.chat").contains("run_terminal_cmd")
    );
    assert_eq!(imported.reason("channels.discord.token"), Some("Glas has no such channel"));
    assert!(imported.reason("channels.telegram.groups.-6.tools.deny").is_some());
    imported.follow(imported.step("channels.toml"), &[]).ok();
    imported.world.glas(&["telegram", "pairing", "list"]).ok();
    imported.world.glas(&["slack", "pairing", "list"]).ok();

    let split = Imported::openclaw(
        "agents: { list: [{ id: 'main' }, { id: 'guest' }] }, channels: { telegram: { allowFrom: [1, 2] } },
         bindings: [{ agentId: 'guest', match: { channel: 'telegram', peer: { id: '2' } } }]",
    );
    assert!(split.reason("channels.telegram.allowFrom").unwrap().contains("several agents"));
    assert!(!split.world.path("cwd/new dir/channels.toml").exists());
}

#[test]
fn a_servers_program_is_found_by_its_name() {
    let imported = Imported::openclaw(
        "tools: { allow: ['*__*'] }, mcp: { servers: {
           named: { command: 'sh', args: ['-v'] }, absent: { command: 'no-such-program' },
           relative: { command: './sh' } } }",
    );
    assert_eq!(imported.tools("main"), "named.*");
    let command = &imported.entry("backends", "backend", "mcp.named")["config"]["command"];
    let program = command[0].as_str().unwrap();
    assert!(program.starts_with('/') && program.ends_with("/sh"), "{program}");
    assert_eq!(command[1], "-v");
    for server in ["absent", "relative"] {
        assert!(
            imported.reason(&format!("mcp.servers.{server}.command")).unwrap().contains("PATH")
        );
    }
}

#[test]
fn what_may_hold_a_secret_stays_behind() {
    let servers = [
        "command: 'x', args: ['--api-key', 'made-up']",
        "command: 'x', args: ['postgres://me:made-up@db/x']",
        "command: 'x', args: ['${WORK_TOKEN}']",
        "url: 'https://a.test/mcp?k=made-up'",
        "url: 'https://a.test/made-up/a1b2c3d4e5f6g7h8i9j0/mcp'",
    ];
    let listed: Vec<_> =
        servers.iter().zip(0..).map(|(server, n)| format!("s{n}: {{ {server} }}")).collect();
    let imported = Imported::openclaw(&format!(
        "env: {{ WORK_TOKEN: 'made-up-work' }}, tools: {{ allow: ['*__*'] }},
         models: {{ providers: {{ openai: {{ baseUrl: 'https://me:made-up@a.test/v1' }} }} }},
         mcp: {{ servers: {{ {}, kept: {{ url: 'https://a.test/mcp', headers: {{ Authorization: 'Bearer ${{A}}' }} }} }} }}",
        listed.join(", ")
    ));
    assert_eq!(imported.tools("main"), "kept.*");
    assert_eq!(
        imported.entry("backends", "backend", "mcp.kept")["config"]["bearer"],
        "credential.openclaw.a"
    );
    assert_eq!(imported.entry("profiles", "harness", "main")["readiness"]["state"], "blocked");
}
