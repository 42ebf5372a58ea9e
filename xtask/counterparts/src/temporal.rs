//! Temporal's development server, with a database file.

use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{installed, spare_port};

/// For a loaded machine.
const TIMEOUT: Duration = Duration::from_mins(4);

/// The server. It ends when this is dropped.
pub struct Temporal {
    server: Option<Child>,
    port: u16,
    http_port: u16,
    folder: TempDir,
}

impl Temporal {
    pub const QUEUE: &str = "glas";

    pub fn start() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let mut temporal =
            Self { server: None, port: spare_port(), http_port: spare_port(), folder };
        temporal.restart();
        temporal
    }

    /// `127.0.0.1:PORT`.
    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    /// Kills it, and starts it on the same ports and file.
    pub fn restart(&mut self) {
        self.kill();
        let options = format!(
            "server start-dev --headless --ip 127.0.0.1 --port {} --http-port {} --db-filename temporal.db \
             --dynamic-config-value matching.numTaskqueueReadPartitions=1 \
             --dynamic-config-value matching.numTaskqueueWritePartitions=1",
            self.port, self.http_port
        );
        let mut server = self.program();
        server.args(options.split(' ')).stdout(Stdio::null()).stderr(Stdio::null());
        self.server = Some(server.spawn().unwrap());
        until("Temporal to start", || self.http("/workflows", None));
    }

    /// The `temporal` command with `arguments`, for this server.
    pub fn cli(&self, arguments: &[&str]) -> Command {
        let mut command = self.program();
        command.args(arguments).args(["--address", &self.address()]);
        command
    }

    /// Starts `glas.run` on [`QUEUE`](Self::QUEUE).
    pub fn submit(&self, id: &str, input: &Value) {
        let body = json!({
            "workflowType": { "name": "glas.run" }, "taskQueue": { "name": Self::QUEUE },
            "input": [input], "requestId": id,
        });
        until("a workflow to start", || self.http(&format!("/workflows/{id}"), Some(&body)));
    }

    /// Waits for a workflow's last event. Its payloads are in Base64: their short form has `null` for `[]`.
    pub fn ending(&self, id: &str) -> Value {
        let path = format!(
            "/workflows/{id}/history?noPayloadShorthand=true&waitNewEvent=true&historyEventFilterType=HISTORY_EVENT_FILTER_TYPE_CLOSE_EVENT"
        );
        until(id, || self.http(&path, None)?.pointer("/history/events/0").cloned())
    }

    /// Waits for the result of a workflow, which must complete.
    pub fn result(&self, id: &str) -> Value {
        let ending = self.ending(id);
        let data =
            ending.pointer("/workflowExecutionCompletedEventAttributes/result/payloads/0/data");
        let data = data
            .and_then(Value::as_str)
            .unwrap_or_else(|| panic!("{id} did not complete: {ending:#}"));
        serde_json::from_slice(&BASE64_STANDARD.decode(data).unwrap()).unwrap()
    }

    /// What the server knows of a workflow.
    pub fn describe(&self, id: &str) -> Value {
        until(id, || self.http(&format!("/workflows/{id}"), None))
    }

    /// Its HTTP API answers in milliseconds, where the command takes a tenth of a second to start.
    fn http(&self, path: &str, body: Option<&Value>) -> Option<Value> {
        let url = format!("http://127.0.0.1:{}/api/v1/namespaces/default{path}", self.http_port);
        let mut curl = Command::new("curl");
        curl.args(["-q", "--silent", "--fail", "--noproxy", "*", "--max-time", "30", &url]);
        if let Some(body) = body {
            curl.args([
                "--header",
                "content-type: application/json",
                "--data-raw",
                &body.to_string(),
            ]);
        }
        serde_json::from_slice(&curl.output().unwrap().stdout).ok()
    }

    fn program(&self) -> Command {
        let mut command = Command::new(installed("temporal/bin/temporal"));
        command.env_clear().env("HOME", self.folder.path()).current_dir(self.folder.path());
        command.stdin(Stdio::null());
        command
    }

    fn kill(&mut self) {
        if let Some(mut server) = self.server.take() {
            let _ = server.kill();
            let _ = server.wait();
        }
    }
}

impl Drop for Temporal {
    fn drop(&mut self) {
        self.kill();
    }
}

fn until<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(began.elapsed() < TIMEOUT, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(100));
    }
}
