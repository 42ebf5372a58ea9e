//! The instructions, rules, skills and commands of a repo and its user.

use std::os::unix::fs::symlink;

use glas_core::digest::Digest;
use glas_core::journal::{SetupLoaded, bodies};
use glas_testbed::subagents::{PARENT, request_of, scripted_agents, tasks};
use glas_testbed::{PROFILE, Ran, SECRET, World};
use glas_testkit::{Reply, Request, ScriptedModel};
use serde_json::json;

use super::{done, results, write_file};

fn with_files(world: World, files: &[(&str, &str)]) -> World {
    world.edit("tools", |entry| entry["tools"].as_array_mut().unwrap().push("skill".into()));
    world.rule(json!({ "id": "skills", "decision": "allow", "effects": ["session"] }));
    for (path, content) in files {
        world.write(path, content);
    }
    world
}

fn agreeable(files: &[(&str, &str)]) -> World {
    with_files(World::with_model(ScriptedModel::answering(|_| done())), files)
}

fn last(world: &World) -> Request {
    world.model.requests().pop().unwrap()
}

fn records(world: &World) -> Vec<SetupLoaded> {
    bodies(&world.journal("last")).unwrap()
}

#[track_caller]
fn skipped_line(ran: &Ran) -> &str {
    let lines: Vec<_> = ran.stderr.lines().filter(|line| line.contains("set-up skipped")).collect();
    assert_eq!(lines.len(), 1, "{}", ran.stderr);
    lines[0]
}

#[test]
fn every_kind_of_file_comes_once_and_in_order() {
    let world = agreeable(&[
        ("home/.claude/CLAUDE.md", "T01 @more.md"),
        ("home/.claude/more.md", "T02"),
        ("home/.claude/rules/a.md", "T03"),
        ("home/elsewhere/AGENTS.md", "T04"),
        ("repo/CLAUDE.md", "@AGENTS.md\n"),
        ("repo/docs/a b.md", "\u{feff}T06\r\n@../AGENTS.md"),
        ("repo/.claude/CLAUDE.md", &format!("T07 {SECRET}")),
        ("repo/.claude/rules/deep/b.md", "---\ndescription: NEVER\n---\nT08"),
        ("repo/.gitignore", "CLAUDE.local.md\n*.override.md\n"),
        ("repo/CLAUDE.local.md", "T09"),
        ("repo/src/AGENTS.override.md", "T10"),
        ("repo/src/AGENTS.md", "NEVER"),
        ("repo/never.md", "NEVER"),
    ]);
    let agents = "T05 @docs/a\\ b.md, not `@never.md`; ask @alice";
    let utf16 = format!("\u{feff}{agents}\r\n");
    world.write(
        "repo/AGENTS.md",
        utf16.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>(),
    );
    let run = |flags: &[&str]| {
        let mut command = world.run_command();
        world.finish(command.args(flags).env("CODEX_HOME", world.path("home/elsewhere"))).ok()
    };
    let ran = run(&["--workdir", "src"]);
    assert!(!ran.stderr.contains("skipped"), "{}", ran.stderr);
    let system = last(&world).system();
    let place = |number| {
        let found: Vec<_> = system.match_indices(&format!("T{number:02}")).collect();
        assert_eq!(found.len(), 1, "T{number} in {system}");
        found[0].0
    };
    assert!((1..=10).map(place).is_sorted(), "{system}");
    assert!(["NEVER", SECRET, "\0", "\r"].iter().all(|it| !system.contains(it)), "{system}");
    let files = &records(&world)[0].files;
    let recorded = files.iter().find(|file| file.path == "AGENTS.md").unwrap();
    assert_eq!((&recorded.digest, files.len()), (&Digest::of(agents), 11));

    run(&["--session", "last"]);
    assert_eq!(last(&world).system(), system);
}

#[test]
fn no_import_reaches_what_the_agent_could_not_read() {
    let world = agreeable(&[
        ("home/.claude/CLAUDE.md", "@.credentials.json @~/diary.md @../diary.md @key.md"),
        ("home/.claude/.credentials.json", "PRIVATE 1"),
        ("home/.claude/notes.md", "PRIVATE 2"),
        ("home/diary.md", "PRIVATE 3"),
        ("repo/.gitignore", "CLAUDE.local.md\n.env\n.claude/CLAUDE.md\n"),
        ("repo/.env", "PRIVATE 4"),
        ("repo/secret/a.md", "PRIVATE 5"),
        ("repo/unlisted.md", "PRIVATE 6"),
        ("repo/src/open.md", "Open to all."),
        ("repo/CLAUDE.local.md", "@~/.claude/notes.md @.env"),
    ]);
    let diary = world.arg("home/diary.md");
    let imports = "@../home/diary.md @src/out.md @src/in.md @unlisted.md @src/open.md";
    world.write("repo/CLAUDE.md", format!("@{diary} {imports}"));
    for (target, link) in [
        (&*diary, "repo/src/out.md"),
        ("../secret/a.md", "repo/src/in.md"),
        ("../.env", "repo/.claude/CLAUDE.md"),
        (".credentials.json", "home/.claude/key.md"),
    ] {
        std::fs::create_dir_all(world.path(link).parent().unwrap()).unwrap();
        symlink(target, world.path(link)).unwrap();
    }
    let rules = json!([
        { "id": "code", "decision": "allow", "effects": ["read"], "paths": ["src/**", "secret/**"] },
        { "id": "secret", "decision": "ask", "effects": ["read"], "paths": ["secret/**"] },
    ]);
    world.set("tools", "rules", rules).set("tools", "default", "deny");
    let ran = world.run(&[]).ok();
    assert!(last(&world).mentions("Open to all.") && !last(&world).mentions("PRIVATE"));
    assert!(skipped_line(&ran).contains("@unlisted.md in CLAUDE.md (the agent may not read it)"));
    assert_eq!(records(&world)[0].skipped.len(), 12, "{:#?}", records(&world));
}

#[test]
fn long_files_and_long_chains_are_cut_and_named() {
    let world = agreeable(&[("repo/CLAUDE.md", &"語".repeat(50_000)), ("repo/AGENTS.md", "@1.md")]);
    for link in 1..=6 {
        world.write(&format!("repo/{link}.md"), format!("Link {link}. @{}.md", link + 1));
    }
    let ran = world.run(&[]).ok();
    let (line, system) = (skipped_line(&ran), last(&world).system());
    assert!(line.contains("6.md (over 5 imports deep)") && line.contains("first 64 KiB"), "{line}");
    assert!(system.contains("Link 5.") && !system.contains("Link 6.") && system.len() < 70_000);
}

#[test]
fn a_persons_files_come_only_into_their_own_runs_and_subagents() {
    let skill = |name: &str| format!("---\ndescription: OWN {name}\n---\nSteps");
    let world = with_files(
        scripted_agents([(PARENT, vec![tasks(&["Help"])]), ("Help", vec![])]),
        &[
            ("home/.config/opencode/AGENTS.md", "OWN home"),
            ("home/.claude/skills/a/SKILL.md", &skill("claude")),
            ("home/.agents/skills/b/SKILL.md", &skill("shared")),
            ("repo/.gitignore", ".claude/\n"),
            ("repo/.claude/skills/c/SKILL.md", &skill("ignored")),
            ("repo/CLAUDE.local.md", "OWN local"),
        ],
    );
    let counts =
        || [PARENT, "Help"].map(|it| request_of(&world, it).system().matches("OWN ").count());
    world.run(&[]).ok();
    assert_eq!(counts(), [5, 5]);
    world.run(&["--actor", "adm:someone-else"]).ok().says("CLAUDE.local.md (a person's own file)");
    assert_eq!(counts(), [0, 0]);
    // That session's owner could read them.
    world.run(&["--session", "last"]).ok();
    assert_eq!(counts(), [0, 0]);
    world.finish(world.run_command().env("GLAS_PERSONAL_SETUP", "false")).ok();
    assert_eq!(counts(), [0, 0]);
}

#[test]
fn nested_files_and_rules_come_with_the_first_call_that_touches_them() {
    let read = |path: &str| Reply::call("read_file", json!({ "path": path }));
    let calls = [
        read("README.md"),
        read("src/main.py"),
        read("src/main.py"),
        Reply::shell("cd lib && cat deep/a.txt"),
        write_file("db/new.sql", "select 1"),
        done(),
    ];
    let world = with_files(
        World::new(calls),
        &[
            ("repo/src/CLAUDE.md", "NESTED source"),
            ("repo/lib/deep/AGENTS.md", "NESTED library"),
            ("repo/lib/deep/a.txt", "a"),
            ("repo/other/AGENTS.md", "NESTED other"),
            ("home/.claude/rules/sql.md", "---\npaths: **/*.sql\n---\nNESTED queries"),
        ],
    );
    world.run(&[]).ok();
    assert!(!last(&world).system().contains("NESTED"));
    let told = |result: &String| result.split_once("NESTED ").map(|(_, it)| it.to_owned());
    let told: Vec<_> = results(&world).iter().map(|it| told(it).unwrap_or_default()).collect();
    assert_eq!(told, ["", "source", "", "library", "queries"]);
    let records = records(&world);
    assert!(records.len() == 3 && records.iter().all(|record| record.call_id.is_some()));
}

#[test]
fn a_task_that_is_a_command_is_expanded_and_nothing_in_it_runs() {
    let world = agreeable(&[
        (
            "repo/.claude/commands/git/fix.md",
            "---\nargument-hint: [a] [b]\n---\nFix $1 !`touch ran`",
        ),
        ("home/.codex/prompts/mine.md", "Mine: $ARGUMENTS"),
        (
            "repo/.claude/skills/ship/SKILL.md",
            "---\ndescription: UNTOLD\ndisable-model-invocation: true\n---\nShip $ARGUMENTS",
        ),
    ]);
    let run = |task| world.glas(&["run", "-p", PROFILE, "--repo", "../repo", task]).ok();
    for (task, prompt) in [
        ("/git:fix #12", "Fix #12 !`touch ran`\n\nThe commands written as"),
        ("/mine a b", "Mine: a b"),
        ("/ship it", "Ship it"),
    ] {
        run(task);
        let (request, evidence) = (last(&world), world.glas(&["diff", "last"]).stdout);
        let message = &request.user_messages()[0];
        assert!(message.starts_with("The user ran") && message.contains(prompt), "{message}");
        assert!(!request.mentions("UNTOLD") && !evidence.contains("ran"));
    }
    assert_eq!(records(&world)[0].command.as_deref(), Some("ship"));
    assert!(!run("/tmp is full").stderr.contains("no command"));
    assert_eq!(last(&world).user_messages(), ["/tmp is full"]);
    run("/shipp it").says("there is no command /shipp");
}

#[test]
fn a_chat_has_the_commands_and_names_what_is_off_once() {
    let world = agreeable(&[
        ("repo/.claude/settings.json", r#"{ "hooks": {} }"#),
        ("repo/.claude/agents/helper.md", "Help."),
        ("repo/.mcp.json", "{}"),
        ("repo/.opencode/plugin/a.js", ""),
        ("repo/.opencode/command/review.md", "---\ndescription: Look it over\n---\nReview $1."),
        ("repo/.claude/commands/usage.md", "NEVER"),
        ("lines", "/help\n/review a.rs\n/usage\n/reviw\nAgain\n"),
    ]);
    let mut chat = world.command(&["chat", "-p", PROFILE, "--repo", "../repo"]);
    let ran = world.finish(chat.stdin(std::fs::File::open(world.path("lines")).unwrap()));
    let ran = ran.says("Look it over").says("there is no command /reviw");
    for part in ["(hooks)", "(subagents)", "(MCP servers)", "(plugins)"] {
        assert!(skipped_line(&ran).contains(part), "{}", ran.stderr);
    }
    assert_eq!((world.model.requests().len(), records(&world)[0].skipped.len()), (2, 4));
    assert!(last(&world).mentions("Review a.rs.") && !last(&world).mentions("NEVER"));
}

#[test]
fn a_chat_under_a_plain_name_has_the_commands() {
    let world = agreeable(&[("repo/.claude/commands/mine.md", "Do it."), ("lines", "/help\n")]);
    let mut chat = world.command(&["chat", "-p", "anthropic", "--repo", "../repo"]);
    world.finish(chat.stdin(std::fs::File::open(world.path("lines")).unwrap())).ok().says("/mine");
}

#[test]
fn nested_files_come_again_once_the_conversation_has_lost_them() {
    let read = || Reply::call("read_file", json!({ "path": "src/main.py" }));
    let world = with_files(
        World::new([read(), done(), read(), done()]),
        &[("repo/src/CLAUDE.md", "NESTED"), ("lines", "One\n/clear\nTwo\n")],
    );
    let mut chat = world.command(&["chat", "-p", PROFILE, "--repo", "../repo"]);
    world.finish(chat.stdin(std::fs::File::open(world.path("lines")).unwrap())).ok();
    assert!(last(&world).user_messages() == ["Two"] && last(&world).mentions("NESTED"));
}

#[test]
fn the_servers_in_claude_codes_state_are_named_if_they_would_run_here() {
    let world = agreeable(&[]);
    let (some, none) = (json!({ "mcpServers": { "db": {} } }), json!({ "mcpServers": {} }));
    for (state, is_named) in [
        (json!({ "mcpServers": { "db": {} }, "history": "x".repeat(2 << 20) }), true),
        (json!({ "projects": { world.arg("repo"): some } }), true),
        (json!({ "projects": { world.arg("repo"): none, "/elsewhere": some } }), false),
    ] {
        world.write("home/.claude.json", state.to_string());
        let said = world.run(&[]).ok().stderr;
        assert_eq!(said.contains("skipped: ~/.claude.json (MCP servers)"), is_named, "{said}");
    }
}
