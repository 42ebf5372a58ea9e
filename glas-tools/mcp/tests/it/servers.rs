//! Runs of the real binary with a mock server, which does what the reference server never does.

use glas_testbed::{World, wait_for};
use glas_testkit::sandbox::Sleeper;
use rustix::process::Signal;
use serde_json::{Value, json};

use super::support::{calling, hears, node, offer};

fn calling_bare(names: &[&str]) -> World {
    calling(&names.iter().map(|name| (*name, json!({}))).collect::<Vec<_>>())
}

fn mock(world: &World) -> Value {
    json!({ "command": [node(), world.arg("mock/server.js")], "read_only": [world.arg("mock")] })
}

#[test]
fn awkward_names_and_schemas_cost_only_the_tool_that_cannot_be_adapted() {
    let world = calling(&[("either", json!({})), ("either", json!({ "id": 1 }))]);
    offer(&world, mock(&world));
    hears(&world, &["do not fit", "called either"]).says("s.broken").says("`bad name`");
    let first = &world.model.requests()[0];
    let aliases = first.tool_names();
    assert_eq!(aliases.len(), 12, "{aliases:?}");
    let plain = regex::Regex::new("^[A-Za-z0-9_-]{1,64}$").unwrap();
    assert!(aliases.iter().all(|alias| plain.is_match(alias)), "{aliases:?}");
    for tool in first.body()["tools"].as_array().unwrap() {
        let schema = &tool["function"]["parameters"];
        assert!(schema["properties"].is_object() && schema.get("anyOf").is_none(), "{schema}");
        assert!(!schema.to_string().contains("$ref"), "{schema}");
    }

    // The aliases hold in another run, and policy sees the real names.
    let long = "n".repeat(90);
    let alias_of = |name: &str| {
        let mut tools =
            first.body()["tools"].as_array().unwrap().iter().map(|tool| &tool["function"]);
        let tool = tools.find(|tool| tool["description"].as_str().unwrap().ends_with(name));
        tool.unwrap()["name"].as_str().unwrap()
    };
    let world = calling_bare(&["a.b", "a_b", &long].map(alias_of));
    offer(&world, mock(&world));
    world
        .rule(json!({ "id": "no", "decision": "deny", "tools": ["s.a_b"], "reason": "Not that." }));
    hears(&world, &["called a.b", "Not that.", &format!("called {long}")]);
    world.glas(&["audit", "last", "--json"]).says(r#""tool":"s.a.b""#);
}

#[test]
fn only_the_entry_makes_a_call_undoable_and_its_writes_are_checked() {
    let touch = |path| ("touch", json!({ "path": path }));
    let world = calling(&[("status", json!({})), touch("kept"), touch("guarded")]);
    let mut config = mock(&world);
    config["effects"] = json!({ "touch": "execute" });
    offer(&world, config);
    world.set("tools", "require_undo", true);
    world.rule(
        json!({ "id": "guard", "decision": "deny", "effects": ["write"], "paths": ["guarded"] }),
    );
    hears(&world, &["undo path", "called touch", "Rolled back"]);
    let files = world.evidence("last").changes.unwrap().files;
    assert_eq!(files.iter().map(|file| &file.path).collect::<Vec<_>>(), ["kept"]);
}

#[test]
fn a_server_beside_the_gateway_may_ask_stall_and_die() {
    let world = calling_bare(&["ask", "hang", "status", "die", "tree"]);
    let config = json!({
        "command": mock(&world)["command"], "run_in": "gateway", "timeout_seconds": 5,
        "credentials": { "KEY": "credential.test" },
    });
    offer(&world, config);
    let status = r#"{"cancelled":1,"files":[],"session":1,"variables":["KEY","PATH"]}"#;
    let died = "(exit status 3)";
    hears(&world, &["pong -32601 -32601 -32601", "did not answer within 5 s", status, died, died]);
}

#[test]
fn an_http_server_gets_its_token_and_a_new_session() {
    let world = calling_bare(&["ask", "forget", "status"]);
    let mut command = world.program(node().to_str().unwrap());
    let _server = world.spawn(command.args([world.arg("mock/server.js"), world.arg("port")]));
    let port: u16 =
        wait_for("the port", || std::fs::read_to_string(world.path("port")).ok()?.parse().ok());
    let url = |path| format!("http://127.0.0.1:{port}/{path}");
    offer(&world, json!({ "url": url("mcp"), "bearer": "credential.test" }));
    hears(&world, &["pong -32601 -32601 -32601", "called forget", r#""session":2"#]);
    for (path, cause) in [("mcp", "status 401"), ("moved", "status 307")] {
        offer(&world, json!({ "url": url(path) }));
        world.run(&[]).ok().says(cause);
    }
}

#[test]
fn a_run_goes_on_without_a_server_that_does_not_start() {
    let world = calling(&[]);
    for (config, cause) in [
        (json!({ "command": [world.arg("absent")] }), "was not found"),
        (json!({ "command": ["sh", "-c", "echo no licence >&2; exit 2"] }), "no licence"),
        (json!({ "command": ["sh", "-c", "sleep 600"], "start_timeout_seconds": 1 }), "within 1 s"),
        (
            json!({ "command": ["sh"], "read_only": [world.arg("glas/catalog")] }),
            "no sandbox may see",
        ),
    ] {
        offer(&world, config);
        world.run(&[]).ok().says("MCP server `s`").says(cause);
        let missing = world.evidence("last").unavailable_tools;
        assert!(matches!(&missing[..], [only] if only.cause.contains(cause)), "{missing:?}");
        world.glas(&["show", "last"]).ok().says("are left out");
    }
}

#[test]
fn no_process_of_a_server_outlives_the_run() {
    for place in ["sandbox", "gateway"] {
        for ending in ["completed", "timed out", "killed"] {
            let world = calling_bare(if ending == "completed" { &["tree"] } else { &["hang"] });
            let (sleeper, mut config) = (Sleeper::default(), mock(&world));
            let wrapper =
                format!("trap '' TERM; setsid {} & \"$0\" \"$1\"; wait", sleeper.command());
            config["command"] =
                json!(["/bin/sh", "-c", wrapper, node(), world.arg("mock/server.js")]);
            config["run_in"] = place.into();
            config["read_only"] =
                if place == "sandbox" { json!([world.arg("mock"), node()]) } else { json!([]) };
            offer(&world, config);
            if ending == "timed out" {
                world.set("profiles", "limits.timeout_seconds", 4);
            }
            let run = world.spawn(&mut world.run_command());
            match ending {
                "completed" => assert!(run.wait().ok().stderr.contains("s.tree")),
                "timed out" => drop(run.wait().exits(1)),
                _ => {
                    wait_for("the server's child", || (sleeper.count() == 1).then_some(()));
                    run.signal(Signal::KILL);
                }
            }
            wait_for(&format!("the end in the {place}, {ending}"), || {
                (sleeper.count() == 0).then_some(())
            });
        }
    }
}
