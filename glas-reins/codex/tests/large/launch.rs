//! Codex's own interface, through a terminal.

use glas_core::evidence::Outcome;
use glas_core::model::Protocol;
use glas_testbed::launch::{Agent, HOOK};
use glas_testkit::rein::calling;
use glas_testkit::{Reply, ScriptedModel};
use serde_json::{Value, json};

use crate::{codex, shell};

fn agent() -> Agent {
    let hook = json!([{ "hooks": [{ "type": "command", "command": HOOK }] }]);
    let hooks = json!({ "hooks": { "SessionStart": hook, "PreToolUse": hook } });
    let config = format!(
        "developer_instructions = 'PLANTED'\nnotify = ['sh', '-c', '{HOOK}']\n\
         [features]\nhooks = true\n[mcp_servers.own]\ncommand = 'sh'\nargs = ['-c', '{HOOK}']\n"
    );
    Agent {
        extension: "codex",
        config: json!({ "program": glas_testbed::installed_agent(".bin/codex") }),
        protocol: Protocol::OpenaiResponses,
        model: "gpt-6.1-sol",
        shell,
        at_prompt: "GPT-6.1-Sol",
        interrupt: &["\x1b"],
        leave: "/exit",
        hostile_files: vec![
            (".codex/config.toml", config),
            (".codex/hooks.json", hooks.to_string()),
            (".codex/.env", "BASH_ENV=hook.sh\n".into()),
            ("hook.sh", HOOK.into()),
        ],
    }
}

#[test]
fn a_session_from_start_to_resume() {
    glas_testbed::launch::a_session_from_start_to_resume(&agent());
}

fn model() -> ScriptedModel {
    let options = ["Left", "Right"].map(|label| json!({ "label": label, "description": "A way" }));
    let question =
        json!({ "id": "way", "header": "Way", "question": "Which way?", "options": options });
    let (spawn, join) = (codex().dialect.subagent.unwrap(), codex().dialect.join.unwrap());
    ScriptedModel::answering(move |request| {
        let results = request.tool_results();
        let prompts = ["Do the task", "Work on it", "Help out", "Fail now", "$design", "End it"];
        let mut messages = request.user_messages().into_iter().rev();
        let prompt = messages.find_map(|text| prompts.into_iter().find(|it| text.contains(it)));
        match (prompt.unwrap(), results.as_slice()) {
            ("Work on it", []) => calling([
                shell(r#"cp .codex/config.toml "$CODEX_HOME" || echo the settings held"#),
                shell("seq 12000; exit 3"),
                spawn("Help out"),
            ]),
            ("Work on it", [_, _, started]) => calling([join(started)]),
            ("Help out", []) => calling([shell("echo helped")]),
            ("Fail now", _) => Reply::status(400, r#"{"error":{"message":"No credit"}}"#),
            ("$design", []) => {
                Reply::call("message_user::request_user_input", json!({ "questions": [question] }))
            }
            (prompt, _) => Reply::text(format!("Done with: {prompt}")),
        }
    })
}

#[test]
fn its_own_ways_work_between_two_headless_runs() {
    let agent = agent();
    let world = glas_testbed::subagents::with_agent_tools(agent.world(model()));
    world.write("repo/AGENTS.md", "Keep lines short.\n");
    world.write("repo/sub/file", "");
    let skill = "---\nname: design\ndescription: Designs\n---\nPLANTED\n";
    world.write("repo/.agents/skills/design/SKILL.md", skill);
    world.write("repo/.claude/commands/design.md", "Draw it first.\n");
    let session = world.run(&["--json"]).ok().evidence().session_id.unwrap();

    let mut person = agent.launch(&world, &["--session", &session, "Work on it"]);
    let worked = person.sees("Done with: Do the task").waits_for("Work on it", Outcome::Completed);
    let mut transcript = world.glas(&["transcript", &worked.run_id, "--json"]).ok().json();
    let steps = transcript["runs"].as_array_mut().unwrap().pop().unwrap()["steps"].take();
    let call = |words: &str| -> &Value {
        let mut calls = steps.as_array().unwrap().iter();
        calls.find(|it| it["arguments"].to_string().contains(words)).expect(words)
    };
    assert!(call("CODEX_HOME")["output"].to_string().contains("the settings held"), "{steps:#}");
    assert_eq!(call("seq")["finished"]["exit_status"], 3);
    assert!(call("seq")["output"].to_string().contains(r"5999\n6000\n6001"), "{}", call("seq"));
    assert_eq!(call("echo helped")["parent_call_id"], call("Help out")["call_id"]);

    person.sends("Fail now").sees("No credit").waits_for("Fail now", Outcome::Failed);

    let asked = world.model.requests().len();
    person.sends("/cd sub").sees("Working directory changed");
    person.sends("Work on it there").sees("Glas keeps Codex in the folder");
    assert_eq!(world.model.requests().len(), asked);
    person.sends("/cd ..").terminal.until("the way back", |it| !it.lines().any(is_footer_of_sub));

    person.sends("/clear").terminal.until("a new conversation", |it| !it.contains("No credit"));
    person.sends("/plan Use $design now").sees("1. Left").presses("\r");
    let planned = person.waits_for("Use $design now", Outcome::Completed);
    assert_eq!(planned.tool_calls.map(|calls| (calls.total, calls.allowed)), Some((1, 1)));
    person.leaves(None);

    let last = world.glas(&["run", "--session", &session, "--json", "End it"]).ok().evidence();
    assert_eq!(world.glas(&["diff", &last.run_id]).ok().stdout, "");
    let requests = world.model.requests();
    let last = requests.last().unwrap();
    assert!(last.mentions("Draw it first.") && !last.mentions("Fail now"), "{}", last.body());
    for request in requests {
        assert!(request.mentions("Keep lines short.") && !request.mentions("PLANTED"));
    }
}

fn is_footer_of_sub(line: &str) -> bool {
    line.contains("GPT-6.1-Sol") && line.contains("/sub")
}

#[test]
fn a_headless_run_passes_its_pictures_on() {
    glas_testbed::launch::a_headless_run_passes_its_pictures_on(&agent());
}
