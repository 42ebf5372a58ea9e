//! The npm package telegram-test-api.

use glas_testbed::{Running, World, installed, wait_for};
use serde_json::{Value, json};
use tokio::runtime::{Builder, Runtime};

use super::people::{Server, TOKEN};

/// Its own `start` takes port 0 for 9000, and forgets messages after a minute.
const SCRIPT: &str = r"
const [, module, portFile] = process.argv;
const listener = new (require(module))().webServer.listen(0, '127.0.0.1', () =>
  require('fs').writeFileSync(portFile, listener.address().port + '\n'));
";

pub(super) struct Emulator {
    _node: Running,
    url: reqwest::Url,
    client: reqwest::Client,
    runtime: Runtime,
}

impl Emulator {
    fn post(&self, path: &str, body: &Value) -> Value {
        let request = self.client.post(self.url.join(path).unwrap()).body(body.to_string());
        let request =
            request.header("content-type", "application/json").header("connection", "close");
        let reply = self.runtime.block_on(async { request.send().await?.bytes().await }).unwrap();
        serde_json::from_slice::<Value>(&reply).unwrap()["result"].take()
    }
}

impl Server for Emulator {
    fn start(world: &World) -> Self {
        let (module, file) =
            (installed("telegram/node_modules/telegram-test-api"), world.path("port"));
        let node = world.spawn(world.program("node").args(["-e", SCRIPT]).args([&module, &file]));
        let port: u16 = wait_for("the emulator's port", || {
            std::fs::read_to_string(&file).ok()?.strip_suffix('\n')?.parse().ok()
        });
        let url = format!("http://127.0.0.1:{port}").parse().unwrap();
        let runtime = Builder::new_current_thread().enable_all().build().unwrap();
        Self { _node: node, client: glas_http::client(&url).unwrap(), url, runtime }
    }

    fn url(&self) -> String {
        self.url.to_string()
    }

    fn deliver(&self, kind: &str, mut content: Value) {
        content["botToken"] = TOKEN.into();
        self.post(if kind == "message" { "sendMessage" } else { "sendCallback" }, &content);
    }

    fn sent(&self) -> Vec<Value> {
        let history = self.post("getUpdatesHistory", &json!({ "token": TOKEN }));
        let entries = history.as_array().unwrap().iter();
        let ours = entries.filter(|entry| !entry["message"]["chat_id"].is_null()).map(|entry| {
            let mut sent = entry["message"].clone();
            sent["message_id"] = entry["messageId"].clone();
            sent
        });
        ours.collect()
    }
}
