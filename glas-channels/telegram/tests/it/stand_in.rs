//! The Bot API as its documentation has it, where the emulator does not: offsets, long polls,
//! limits, files, and faults on request.

use std::collections::VecDeque;
use std::io::{BufRead as _, BufReader, Read as _, Write as _};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use glas_testbed::World;
use serde_json::{Value, json};

use super::people::{Server, TOKEN};

pub(super) const PICTURE: &[u8] = b"\xff\xd8\xff\xe0 a picture";

pub(super) enum Fault {
    /// The connection is closed with no answer.
    Drop,
    Refuse(u16, String),
    RetryAfter(u64),
}

#[derive(Default)]
pub(super) struct Records {
    /// Those that no poll has confirmed.
    pub updates: Vec<Value>,
    /// Each call that came with the token: when, its method and its parameters.
    pub calls: Vec<(Instant, String, Value)>,
    /// What the next calls of a method meet; `None` lets one through.
    pub faults: VecDeque<(&'static str, Option<Fault>)>,
    pub webhook: String,
    sent: Vec<Value>,
    last_id: i64,
}

pub(super) struct StandIn {
    port: u16,
    shared: Arc<(Mutex<Records>, Condvar)>,
}

impl StandIn {
    pub(super) fn records(&self) -> MutexGuard<'_, Records> {
        self.shared.0.lock().unwrap()
    }

    pub(super) fn calls(&self, method: &str) -> Vec<(Instant, Value)> {
        let records = self.records();
        let calls = records.calls.iter().filter(|(_, called, _)| called == method);
        calls.map(|(at, _, parameters)| (*at, parameters.clone())).collect()
    }
}

impl Server for StandIn {
    fn start(_: &World) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        let shared = Arc::<(Mutex<Records>, Condvar)>::default();
        let theirs = Arc::clone(&shared);
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let shared = Arc::clone(&theirs);
                std::thread::spawn(move || exchange(&stream, &shared));
            }
        });
        Self { port, shared }
    }

    fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    /// A message that has an id already is one that comes again.
    fn deliver(&self, kind: &str, mut content: Value) {
        let mut records = self.records();
        records.last_id += 1;
        let id = records.last_id;
        let (field, value) = if kind == "message" {
            ("message_id", json!(id))
        } else {
            ("id", json!(id.to_string()))
        };
        content.as_object_mut().unwrap().entry(field).or_insert(value);
        records.updates.push(json!({ "update_id": id, kind: content }));
        self.shared.1.notify_all();
    }

    fn sent(&self) -> Vec<Value> {
        self.records().sent.clone()
    }
}

fn exchange(mut stream: &TcpStream, shared: &(Mutex<Records>, Condvar)) -> Option<()> {
    let mut reader = BufReader::new(stream);
    let lines = reader.by_ref().lines().map_while(Result::ok);
    let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    reader.read_exact(&mut body).ok()?;
    let path = head.first()?.split(' ').nth(1)?;
    let (status, reply) = if path == format!("/file/bot{TOKEN}/photos/large.jpg") {
        (200, PICTURE.to_vec())
    } else {
        let answer = match path.strip_prefix(&format!("/bot{TOKEN}/")) {
            Some(method) => call(method, serde_json::from_slice(&body).unwrap(), shared),
            None => Err(Fault::Refuse(401, "Unauthorized".into())),
        };
        let (status, reply) = match answer {
            Ok(result) => (200, json!({ "ok": true, "result": result })),
            Err(Fault::Drop) => return None,
            Err(Fault::Refuse(code, why)) => {
                (code, json!({ "ok": false, "error_code": code, "description": why }))
            }
            Err(Fault::RetryAfter(seconds)) => {
                let parameters = json!({ "retry_after": seconds });
                (429, json!({ "ok": false, "error_code": 429, "parameters": parameters }))
            }
        };
        (status, reply.to_string().into_bytes())
    };
    let length = reply.len();
    let head =
        format!("HTTP/1.1 {status} X\r\ncontent-length: {length}\r\nconnection: close\r\n\r\n");
    stream.write_all(&[head.as_bytes(), &reply].concat()).ok()
}

fn call(
    method: &str,
    mut given: Value,
    shared: &(Mutex<Records>, Condvar),
) -> Result<Value, Fault> {
    let mut records = shared.0.lock().unwrap();
    records.calls.push((Instant::now(), method.to_owned(), given.clone()));
    let planned = records.faults.iter().position(|(faulty, _)| *faulty == method);
    if let Some((_, Some(fault))) = planned.and_then(|place| records.faults.remove(place)) {
        return Err(fault);
    }
    let bad = |why: &str| Err(Fault::Refuse(400, format!("Bad Request: {why}")));
    match method {
        "getMe" => {
            Ok(json!({ "id": 666, "is_bot": true, "first_name": "Glas", "username": "GlasBot" }))
        }
        "getWebhookInfo" => Ok(json!({ "url": records.webhook })),
        "getUpdates" => {
            records
                .updates
                .retain(|update| update["update_id"].as_i64() >= given["offset"].as_i64());
            let timeout = Duration::from_secs(given["timeout"].as_u64().unwrap_or(0));
            let waited =
                shared.1.wait_timeout_while(records, timeout, |now| now.updates.is_empty());
            Ok(waited.unwrap().0.updates.iter().take(100).cloned().collect())
        }
        "getFile" => {
            Ok(json!({ "file_path": format!("photos/{}.jpg", given["file_id"].as_str().unwrap()) }))
        }
        "sendMessage" => {
            let text = given["text"].as_str().unwrap();
            let units = text.encode_utf16().count() as u64;
            let mut entities = given["entities"].as_array().into_iter().flatten();
            let end =
                |entity: &Value| Some(entity["offset"].as_u64()? + entity["length"].as_u64()?);
            let mut rows =
                given["reply_markup"]["inline_keyboard"].as_array().into_iter().flatten();
            if text.trim().is_empty() || units > 4096 {
                return bad("message is empty or too long");
            }
            if !given["parse_mode"].is_null() || entities.any(|entity| end(entity) > Some(units)) {
                return bad("can't parse entities");
            }
            if rows.any(|row| row[0]["callback_data"].as_str().unwrap().len() > 64) {
                return bad("BUTTON_DATA_INVALID");
            }
            records.last_id += 1;
            given["message_id"] = records.last_id.into();
            records.sent.push(given.clone());
            Ok(given)
        }
        "sendChatAction" | "answerCallbackQuery" | "editMessageReplyMarkup" => Ok(true.into()),
        _ => Err(Fault::Refuse(404, "Not Found".into())),
    }
}
