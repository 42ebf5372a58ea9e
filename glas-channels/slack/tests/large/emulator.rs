//! The npm package emulate, which has the Web API and signs its events.

use std::io::Write as _;
use std::net::{TcpListener, TcpStream};

use glas_core::Timestamp;
use glas_testbed::chat::Who::{self, Ann, Bob, Eve};
use glas_testbed::server::HttpResponse;
use glas_testbed::{Running, World, installed, wait_for};
use hmac::{Hmac, KeyInit as _, Mac as _};
use serde_json::{Value, json};
use tokio::runtime::{Builder, Runtime};

use super::people::{BOT, BOT_TOKEN, SIGNING_SECRET, Server};

/// It has no public way to subscribe to events, so this reaches into the pinned version.
const SCRIPT: &str = r"
const [, dist, seed, url, urlFile] = process.argv;
const { slackPlugin } = await import(dist + '/dist-6ZQHD4DN.js');
const { register } = slackPlugin;
slackPlugin.register = (app, store, webhooks, ...rest) => {
  register(app, store, webhooks, ...rest);
  webhooks.register({ url, events: ['*'], active: true, owner: 'slack' });
};
const { createEmulator } = await import(dist + '/api.js');
const slack = await createEmulator({ service: 'slack', port: 0, seed: { slack: JSON.parse(seed) } });
(await import('fs')).writeFileSync(urlFile, new URL(slack.url).port + '\n');
";

pub(super) struct Emulator {
    _node: Running,
    /// Keeps other tests from the port that Glas listens on, at another address, across restarts.
    _reserved: TcpListener,
    listen: String,
    url: reqwest::Url,
    client: reqwest::Client,
    runtime: Runtime,
    /// Each person's id, and their direct conversation's.
    ids: Vec<[String; 2]>,
}

fn token(who: Who) -> String {
    format!("xoxp-{who:?}")
}

/// The headers that sign `body`, made `age` seconds ago.
pub(super) fn signed(secret: &str, age: i64, body: &str) -> String {
    let time = Timestamp::now().as_second() - age;
    let mac = Hmac::<sha2::Sha256>::new_from_slice(secret.as_bytes()).unwrap();
    let digest = hex::encode(mac.chain_update(format!("v0:{time}:{body}")).finalize().into_bytes());
    format!("x-slack-request-timestamp: {time}\r\nx-slack-signature: v0={digest}\r\n")
}

impl Emulator {
    /// Calls the Web API as `who`.
    pub(super) fn call(&self, who: Who, method: &str, arguments: &Value) -> Value {
        let request = self.client.post(self.url.join(method).unwrap()).bearer_auth(token(who));
        let request = request.header("content-type", "application/json");
        let request = request.header("connection", "close").body(arguments.to_string());
        let reply = self.runtime.block_on(async { request.send().await?.bytes().await }).unwrap();
        let reply: Value = serde_json::from_slice(&reply).unwrap();
        assert_eq!(reply["ok"], true, "{method}: {reply}");
        reply
    }

    /// Posts a message as `who`, once Glas listens: the emulator sends no event twice.
    pub(super) fn post(&self, who: Who, message: &Value) -> Value {
        self.connect();
        self.call(who, "chat.postMessage", message)
    }

    /// Sends Glas these very bytes.
    pub(super) fn exchange(&self, request: &str) -> HttpResponse {
        let mut stream = self.connect();
        stream.write_all(request.as_bytes()).unwrap();
        HttpResponse::read(stream)
    }

    pub(super) fn request(&self, headers: &str, body: &str) -> HttpResponse {
        let head = format!("POST /slack/events HTTP/1.0\r\ncontent-length: {}\r\n", body.len());
        self.exchange(&format!("{head}{headers}\r\n{body}"))
    }

    fn connect(&self) -> TcpStream {
        wait_for("Glas to listen for Slack", || TcpStream::connect(&self.listen).ok())
    }
}

impl Server for Emulator {
    fn start(world: &World) -> Self {
        let reserved = TcpListener::bind("127.0.0.1:0").unwrap();
        let listen = format!("127.0.0.2:{}", reserved.local_addr().unwrap().port());
        let people = [Ann, Bob, Eve];
        let mut tokens = vec![json!({ "token": BOT_TOKEN, "user_id": BOT })];
        tokens.extend(people.map(|who| json!({ "token": token(who), "user": token(who) })));
        let seed = json!({
            "signing_secret": SIGNING_SECRET,
            "users": people.map(|who| json!({ "name": token(who) })),
            "oauth_apps": [{ "name": "Glas", "client_id": "1", "bot_user_id": BOT, "redirect_uris": [] }],
            "tokens": tokens,
        });
        let mut node = world.program("node");
        node.args(["--input-type=module", "-e", SCRIPT]);
        node.arg(installed("slack/node_modules/emulate/dist")).arg(seed.to_string());
        node.arg(format!("http://{listen}/slack/events")).arg(world.path("port"));
        let mut node = world.spawn(&mut node);
        let port: u16 = wait_for("the emulator's port", || {
            assert!(!node.has_ended(), "{}", node.stderr());
            std::fs::read_to_string(world.path("port")).ok()?.strip_suffix('\n')?.parse().ok()
        });
        let url = format!("http://127.0.0.1:{port}/api/").parse().unwrap();
        let mut emulator = Self {
            _node: node,
            _reserved: reserved,
            listen,
            client: glas_http::client(&url).unwrap(),
            url,
            runtime: Builder::new_current_thread().enable_all().build().unwrap(),
            ids: Vec::new(),
        };
        for who in people {
            let user = emulator.call(who, "auth.test", &json!({}));
            let direct = emulator.call(who, "conversations.open", &json!({ "users": BOT }));
            let ids = [&user["user_id"], &direct["channel"]["id"]];
            emulator.ids.push(ids.map(|id| id.as_str().unwrap().to_owned()));
        }
        emulator
    }

    fn settings(&self) -> String {
        let Self { listen, url, .. } = self;
        format!("signing_secret = 'credential.signing'\nlisten = '{listen}'\napi_url = '{url}'")
    }

    fn user(&self, who: Who) -> String {
        self.ids[who as usize][0].clone()
    }

    fn direct(&self, who: Who) -> String {
        self.ids[who as usize][1].clone()
    }

    fn write(&self, who: Who, text: &str) {
        self.post(who, &json!({ "channel": self.direct(who), "text": text }));
    }

    /// Slack sends a press as a form.
    fn deliver(&self, payload: &Value) {
        let mut form = self.url.clone();
        form.query_pairs_mut().append_pair("payload", &payload.to_string());
        let body = form.query().unwrap();
        self.request(&signed(SIGNING_SECRET, 0, body), body).is(200);
    }

    fn posted(&self, channel: &str) -> Vec<Value> {
        let reader = [Bob, Eve].into_iter().find(|&who| self.direct(who) == channel);
        let arguments = json!({ "channel": channel });
        let history = self.call(reader.unwrap_or(Ann), "conversations.history", &arguments);
        let messages = history["messages"].as_array().unwrap().iter().rev();
        messages.filter(|message| message["user"] == BOT).cloned().collect()
    }
}
