//! A program that takes a JSON-RPC message a line: `glas-harness mcp`, or a client in front of it.

use std::io::{BufRead as _, BufReader, Write as _};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use glas_testbed::{PROFILE, World, wait_for};
use serde_json::{Value, json};

pub(super) struct Client {
    child: Child,
    lines: Receiver<String>,
}

impl Client {
    /// The gateway itself, for `agt:outside`, with no key for the profile's model.
    pub(super) fn stdio(world: &World) -> Self {
        Self::start(&mut stdio_command(world, "agt:outside"))
    }

    pub(super) fn start(command: &mut Command) -> Self {
        command.env_remove("TEST_MODEL_KEY").stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let (output, (sender, lines)) = (child.stdout.take().unwrap(), mpsc::channel());
        std::thread::spawn(move || {
            BufReader::new(output)
                .lines()
                .map_while(Result::ok)
                .try_for_each(|line| sender.send(line))
        });
        Self { child, lines }
    }

    pub(super) fn send(&mut self, line: &str) {
        self.child.stdin.as_mut().unwrap().write_all(format!("{line}\n").as_bytes()).unwrap();
    }

    pub(super) fn receive(&mut self) -> Value {
        serde_json::from_str(&self.lines.recv_timeout(Duration::from_mins(2)).unwrap()).unwrap()
    }

    pub(super) fn request(&mut self, method: &str, params: &Value) -> Value {
        self.send(&message(method, params).to_string());
        self.receive()
    }

    /// A tool's structured content, with `is_error` added.
    pub(super) fn call(&mut self, name: &str, arguments: &Value) -> Value {
        content(&self.request("tools/call", &json!({ "name": name, "arguments": arguments })))
    }

    pub(super) fn propose(&mut self, tool: &str, arguments: &Value) -> Value {
        self.call("propose_action", &json!({ "tool": tool, "arguments": arguments }))
    }

    /// The record once the proposal has ended.
    pub(super) fn outcome(&mut self, record: &Value) -> Value {
        let arguments = json!({ "invocation_id": record["invocation_id"], "wait_seconds": 50 });
        wait_for("the proposal's end", || {
            let record = self.call("get_invocation", &arguments);
            (record["status"] != "running" && record["status"] != "waiting_approval")
                .then_some(record)
        })
    }

    /// Closes the program's input, as a client that is done does.
    pub(super) fn hang_up(mut self) {
        self.child.stdin.take();
        assert!(wait_for("the program's end", || self.child.try_wait().unwrap()).success());
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

pub(super) fn stdio_command(world: &World, actor: &str) -> Command {
    world.command(&["mcp", "-p", PROFILE, "--repo", &world.arg("repo"), "--actor", actor])
}

pub(super) fn message(method: &str, params: &Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params })
}

pub(super) fn content(response: &Value) -> Value {
    let result = &response["result"];
    let text = result["content"][0]["text"].as_str().unwrap_or_else(|| panic!("{response}"));
    let mut content: Value = serde_json::from_str(text).unwrap();
    assert_eq!(content, result["structuredContent"]);
    content["is_error"] = result["isError"].clone();
    content
}

/// The text at `pointer`, such as `/approval/id`.
#[track_caller]
pub(super) fn text<'a>(value: &'a Value, pointer: &str) -> &'a str {
    let found = value.pointer(pointer).and_then(Value::as_str);
    found.unwrap_or_else(|| panic!("no text at {pointer} in {value:#}"))
}
