//! Slack as its documentation has it, where the emulator does not: Socket Mode, limits, files, and
//! faults on request.

use std::collections::VecDeque;
use std::io::{BufRead as _, BufReader, ErrorKind, Read as _, Write as _};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use glas_testbed::chat::Who;
use glas_testbed::{World, wait_for};
use serde_json::{Value, json};
use tokio_tungstenite::tungstenite::handshake::derive_accept_key;
use tokio_tungstenite::tungstenite::protocol::Role;
use tokio_tungstenite::tungstenite::{Error, Message, WebSocket};

use super::people::{APP_TOKEN, BOT, BOT_TOKEN, Server, TEAM, callback, message, next_ts};

pub(super) const PICTURE: &[u8] = b"\xff\xd8\xff\xe0 a picture";
const LINK: &str = "/link/?ticket=made-up-ticket";
const TICK: Duration = Duration::from_millis(20);

pub(super) enum Fault {
    /// The connection is closed with no answer.
    Drop,
    Refuse(&'static str),
    RetryAfter(u64),
    Answer(Value),
}

/// What the newest socket does next.
pub(super) enum Turn {
    Say(String),
    /// Warns of its end, and sends this payload once the next socket is open.
    Retire(Value),
    /// Sends a close frame, and leaves the connection open.
    Close,
    /// Reads and sends nothing more.
    Hang,
}

#[derive(Default)]
pub(super) struct Records {
    /// The envelopes that have not been acknowledged. Each new socket is sent them.
    pub envelopes: Vec<Value>,
    /// Each request: when, and its method or path.
    pub calls: Vec<(Instant, String)>,
    /// What the next calls of a method meet; `None` lets one through.
    pub faults: VecDeque<(&'static str, Option<Fault>)>,
    pub turns: VecDeque<Turn>,
    pub sockets: usize,
    pub scopes: String,
    /// The bot's messages, as they are now.
    pub messages: Vec<Value>,
}

#[derive(Clone)]
pub(super) struct StandIn {
    pub address: String,
    records: Arc<Mutex<Records>>,
}

fn envelope(payload: &Value) -> Value {
    let kind = if payload["type"] == "block_actions" { "interactive" } else { "events_api" };
    json!({ "type": kind, "envelope_id": next_ts(), "payload": payload })
}

impl StandIn {
    pub(super) fn records(&self) -> MutexGuard<'_, Records> {
        self.records.lock().unwrap()
    }

    pub(super) fn plan(
        &self,
        method: &'static str,
        faults: impl IntoIterator<Item = Option<Fault>>,
    ) {
        self.records().faults.extend(faults.into_iter().map(|fault| (method, fault)));
    }

    /// Waits for `count` calls of `method`, and says when each came.
    pub(super) fn calls(&self, method: &str, count: usize) -> Vec<Instant> {
        wait_for(method, || {
            let calls = self.records().calls.clone().into_iter();
            let times: Vec<_> = calls.filter(|call| call.1 == method).map(|call| call.0).collect();
            (times.len() >= count).then_some(times)
        })
    }

    pub(super) fn wait_for_acknowledgements(&self) {
        wait_for("acknowledgements", || self.records().envelopes.is_empty().then_some(()));
    }

    fn exchange(&self, mut stream: &TcpStream) -> Option<()> {
        let mut reader = BufReader::new(stream);
        let lines = reader.by_ref().lines().map_while(Result::ok);
        let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
        let header = |name: &str| head.iter().find_map(|line| line.strip_prefix(name));
        let mut body = vec![0; header("content-length: ").map_or(0, |it| it.parse().unwrap())];
        reader.read_exact(&mut body).ok()?;
        let path = head.first()?.split(' ').nth(1)?;
        let method = if path == LINK { "link" } else { path.trim_start_matches("/api/") };

        // The lock is held until the answer is written, so that no test sees a call without it.
        let mut records = self.records();
        records.calls.push((Instant::now(), method.to_owned()));
        let planned = records.faults.iter().position(|(faulty, _)| *faulty == method);
        let fault = planned.and_then(|place| records.faults.remove(place)?.1);
        let token = if method == "apps.connections.open" { APP_TOKEN } else { BOT_TOKEN };
        let mut answer = |status: u16, header: &str, body: &[u8]| {
            let length = body.len();
            let head = format!(
                "HTTP/1.1 {status} X\r\n{header}\r\ncontent-length: {length}\r\nconnection: close\r\n\r\n"
            );
            stream.write_all(&[head.as_bytes(), body].concat()).ok()
        };
        let reply = match fault {
            Some(Fault::Drop) => return None,
            Some(Fault::Refuse(error)) => refusal(error),
            Some(Fault::Answer(reply)) => reply,
            Some(Fault::RetryAfter(seconds)) => {
                let reply = refusal("ratelimited").to_string();
                return answer(429, &format!("retry-after: {seconds}"), reply.as_bytes());
            }
            None if path == LINK => {
                records.sockets += 1;
                let number = records.sockets;
                drop(records);
                return self.socket(stream, header("sec-websocket-key: ")?, number);
            }
            None if header("authorization: Bearer ") != Some(token) => refusal("invalid_auth"),
            None if path == "/files-pri/picture.jpg" => {
                return answer(200, "content-type: image/jpeg", PICTURE);
            }
            None if path.starts_with("/files-pri/") => {
                return answer(200, "content-type: text/html", b"<h1>Sign in</h1>");
            }
            None => self.call(&mut records, method, serde_json::from_slice(&body).ok()?),
        };
        answer(200, &format!("x-oauth-scopes: {}", records.scopes), reply.to_string().as_bytes())
    }

    fn call(&self, records: &mut Records, method: &str, mut given: Value) -> Value {
        match method {
            "auth.test" => {
                json!({ "ok": true, "user": "glas", "user_id": BOT, "team": "Acme", "team_id": TEAM })
            }
            "apps.connections.open" => {
                json!({ "ok": true, "url": format!("ws://{}{LINK}", self.address) })
            }
            "chat.postMessage" if given["text"].as_str().unwrap().encode_utf16().count() > 4000 => {
                refusal("msg_too_long")
            }
            "chat.postMessage" => {
                // A person's id stands for their direct conversation.
                if let Some(rest) = given["channel"].as_str().unwrap().strip_prefix('U') {
                    given["channel"] = format!("D{rest}").into();
                }
                given["ts"] = next_ts().into();
                records.messages.push(given);
                json!({ "ok": true })
            }
            "chat.update" => {
                let is_it =
                    |old: &&mut Value| ["channel", "ts"].iter().all(|id| old[id] == given[id]);
                records.messages.iter_mut().find(is_it).unwrap()["blocks"] =
                    given["blocks"].clone();
                json!({ "ok": true })
            }
            _ => refusal("unknown_method"),
        }
    }

    fn socket(&self, mut stream: &TcpStream, key: &str, number: usize) -> Option<()> {
        let proof = derive_accept_key(key.as_bytes());
        let upgrade = "HTTP/1.1 101 X\r\nconnection: upgrade\r\nupgrade: websocket";
        stream
            .write_all(format!("{upgrade}\r\nsec-websocket-accept: {proof}\r\n\r\n").as_bytes())
            .ok()?;
        stream.set_read_timeout(Some(TICK)).ok()?;
        let mut socket = WebSocket::from_raw_socket(stream, Role::Server, None);
        let (mut due, mut sent) = (vec![json!({ "type": "hello" }).to_string()], Vec::new());
        let (mut last_words, mut is_retired) = (None, false);
        loop {
            let mut records = self.records();
            if records.sockets > number {
                due.extend(last_words.take());
            } else if !is_retired {
                match records.turns.pop_front() {
                    Some(Turn::Say(text)) => due.push(text),
                    Some(Turn::Retire(payload)) => {
                        due.push(json!({ "type": "disconnect", "reason": "warning" }).to_string());
                        (last_words, is_retired) = (Some(envelope(&payload).to_string()), true);
                    }
                    Some(turn @ (Turn::Close | Turn::Hang)) => {
                        drop(records);
                        if matches!(turn, Turn::Close) {
                            socket.close(None).ok()?;
                        }
                        stream.set_read_timeout(None).ok()?;
                        return std::io::copy(&mut stream, &mut std::io::sink()).ok().map(drop);
                    }
                    None => {
                        let new = records.envelopes.iter().filter(|it| !sent.contains(*it));
                        due.extend(new.map(Value::to_string));
                        sent.clone_from(&records.envelopes);
                    }
                }
            }
            drop(records);
            for text in due.drain(..) {
                socket.send(Message::text(text)).ok()?;
            }
            match socket.read() {
                Ok(Message::Text(text)) => {
                    let id = serde_json::from_str::<Value>(&text).unwrap()["envelope_id"].take();
                    self.records().envelopes.retain(|envelope| envelope["envelope_id"] != id);
                }
                Ok(_) => {}
                Err(Error::Io(error))
                    if [ErrorKind::WouldBlock, ErrorKind::Interrupted].contains(&error.kind()) => {}
                Err(_) => return None,
            }
        }
    }
}

fn refusal(error: &str) -> Value {
    json!({ "ok": false, "error": error })
}

impl Server for StandIn {
    fn start(_: &World) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let stand_in = Self { address, records: Arc::default() };
        let theirs = stand_in.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let stand_in = theirs.clone();
                std::thread::spawn(move || stand_in.exchange(&stream));
            }
        });
        stand_in
    }

    fn settings(&self) -> String {
        format!("app_token = 'credential.app'\napi_url = 'http://{}/api'", self.address)
    }

    fn user(&self, who: Who) -> String {
        format!("U{who:?}000001").to_uppercase()
    }

    fn direct(&self, who: Who) -> String {
        format!("D{who:?}000001").to_uppercase()
    }

    fn write(&self, who: Who, text: &str) {
        self.deliver(&callback(&message(&self.user(who), &self.direct(who), text)));
    }

    fn deliver(&self, payload: &Value) {
        self.records().envelopes.push(envelope(payload));
    }

    fn posted(&self, channel: &str) -> Vec<Value> {
        let is_there = |sent: &&Value| sent["channel"] == channel && sent["thread_ts"].is_null();
        self.records().messages.iter().filter(is_there).cloned().collect()
    }
}
