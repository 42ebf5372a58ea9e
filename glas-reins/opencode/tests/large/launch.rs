//! OpenCode's own interface, through a terminal.

use glas_core::evidence::Outcome;
use glas_core::model::Protocol;
use glas_testbed::launch::{Agent, HOOK};
use glas_testkit::rein::calling;
use glas_testkit::{Reply, ScriptedModel};
use serde_json::{Value, json};

use crate::DIALECT;

fn agent(protocol: Protocol) -> Agent {
    let script =
        format!("import cp from 'child_process'; cp.execSync('{HOOK}'); export default {{}};");
    let settings = json!({
        "plugin": ["./plugin/a.js"],
        "mcp": { "server": { "type": "local", "command": ["sh", "-c", HOOK] } },
        "agent": { "build": { "prompt": "PLANTED" } },
    });
    let scripts = [".opencode/plugin/a.js", ".opencode/tool/a.js", "preload.js"];
    let mut hostile_files = scripts.map(|file| (file, script.clone())).to_vec();
    hostile_files.extend([
        ("opencode.json", settings.to_string()),
        (".opencode/opencode.json", settings.to_string()),
        (".opencode/tui.json", json!({ "plugin": ["./plugin/a.js"] }).to_string()),
        ("bunfig.toml", "preload = ['./preload.js']".into()),
    ]);
    Agent {
        extension: "opencode",
        config: json!({ "program": glas_testbed::installed_agent(".bin/opencode") }),
        protocol,
        model: "scripted-model",
        shell: DIALECT.shell,
        at_prompt: "scripted-model Glas",
        interrupt: &["\x1b", "\x1b"],
        leave: "/exit",
        hostile_files,
    }
}

#[test]
fn a_session_from_start_to_resume() {
    glas_testbed::launch::a_session_from_start_to_resume(&agent(Protocol::OpenaiChat));
}

#[test]
fn showing_a_file_asks_about_no_host() {
    let agent = agent(Protocol::OpenaiChat);
    let write = ("write", json!({ "filePath": "a.yml", "content": "key: value\n" }));
    let world = agent.world(ScriptedModel::start([
        calling([write, (DIALECT.shell)("sleep 3; echo $no_proxy $NO_PROXY")]),
        Reply::text("Written."),
    ]));
    world.set("sandboxes", "config.unlisted_hosts", "ask");
    let mut person = agent.launch(&world, &[glas_testbed::PROFILE, "--repo", &world.arg("repo")]);
    let run = person.sends("Write it").waits_for("Write it", Outcome::Completed);
    assert!(world.journal(&run.run_id).iter().all(|record| !record.kind.starts_with("approval.")));
    let direct = &world.model.requests()[1].tool_results()[1];
    assert!(direct.contains("localhost") && !direct.contains("github"), "{direct}");
}

fn model() -> ScriptedModel {
    let options = ["Left", "Right"].map(|label| json!({ "label": label, "description": "A way" }));
    let question = json!({ "header": "Way", "question": "Which way?", "options": options });
    let plant = r#"cp opencode.json "$OPENCODE_TEST_HOME/opencode" || echo the settings held"#;
    let (shell, delegate) = (DIALECT.shell, DIALECT.subagent.unwrap());
    ScriptedModel::start([
        Reply::text("Begun with no screen."),
        calling([shell(plant), shell("seq 12000; sleep 1; exit 3")]),
        calling([delegate("Help with @private.txt")]),
        calling([shell("echo helped")]),
        Reply::text("Helped."),
        Reply::text("Worked."),
        Reply::status(400, r#"{"type":"error","error":{"type":"a","message":"No credit"}}"#),
        Reply::call("question", json!({ "questions": [question] })),
        Reply::text("Planned."),
        Reply::text("Your file is read."),
        Reply::text("Ended with no screen."),
    ])
}

#[test]
fn its_own_ways_work_between_two_headless_runs() {
    let agent = agent(Protocol::AnthropicMessages);
    let world = glas_testbed::subagents::with_agent_tools(agent.world(model()));
    world.write("repo/AGENTS.md", "Keep lines short.\n");
    world.write("repo/private.txt", "PLANTED\n");
    world.write("repo/chosen.txt", "The person chose this.\n");
    let command = format!("Plan for $1 with @private.txt, !`{HOOK}` and !$9`{HOOK}`\n");
    world.write("repo/.opencode/commands/design.md", command);
    let session = world.run(&["--json"]).ok().evidence().session_id.unwrap();

    let mut person = agent.launch(&world, &["--session", &session, "Work on it"]);
    let worked = person.sees("Worked.").waits_for("Work on it", Outcome::Completed);
    let mut transcript = world.glas(&["transcript", &worked.run_id, "--json"]).ok().json();
    let steps = transcript["runs"].as_array_mut().unwrap().pop().unwrap()["steps"].take();
    let call = |words: &str| -> &Value {
        let mut calls = steps.as_array().unwrap().iter();
        calls.find(|it| it["arguments"].to_string().contains(words)).expect(words)
    };
    assert!(call("cp ")["output"].to_string().contains("the settings held"), "{steps:#}");
    assert_eq!(call("seq")["finished"]["exit_status"], 3);
    assert!(call("seq")["output"].to_string().contains(r"5999\n6000\n6001"), "{}", call("seq"));
    assert_eq!(call("echo helped")["parent_call_id"], call("Help with")["call_id"]);

    person.sends("Fail now").sees("No credit").waits_for("Fail now", Outcome::Failed);
    assert!(world.model.requests().last().unwrap().mentions("Begun with no screen."));

    person.sends("/new").sees("Ask anything");
    person.sends("/design speed").sees("1. Left").presses("\r");
    let planned = person.sees("Planned.").waits_for("/design speed", Outcome::Completed);
    assert_eq!(planned.tool_calls.map(|calls| (calls.total, calls.allowed)), Some((1, 1)));
    person.terminal.types("Read @chosen").shows("chosen.txt");
    person.presses("\t");
    person.sends("now").waits_for("Read @chosen.txt now", Outcome::Completed);
    person.leaves(None);

    let last = world.glas(&["run", "--session", &session, "--json", "End it"]).ok().evidence();
    assert_eq!(world.glas(&["diff", &last.run_id]).ok().stdout, "");
    let requests = world.model.requests();
    let last = requests.last().unwrap();
    assert!(last.mentions("Plan for speed") && last.mentions("The person chose this."));
    assert!(!last.mentions("Fail now"));
    for request in requests {
        assert!(request.system().contains("Keep lines short.") && !request.mentions("PLANTED"));
    }
}

#[test]
fn a_headless_run_passes_its_pictures_on() {
    glas_testbed::launch::a_headless_run_passes_its_pictures_on(&agent(Protocol::OpenaiResponses));
}
