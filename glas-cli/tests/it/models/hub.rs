//! A stand-in for the Hugging Face hub on loopback. As there, files come from a second server.

use std::collections::BTreeMap;
use std::io::{BufRead as _, BufReader, Write as _};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard};

use glas_core::digest::Digest;
use serde_json::json;

const PAGE: usize = 3;

pub(super) struct Hub {
    pub endpoint: String,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
pub(super) struct State {
    /// The next file stops after this many bytes.
    pub cut_after: Option<usize>,
    pub ignores_ranges: bool,
    pub corrupts: bool,
    pub hides_checksums: bool,
    /// The heads of the requests to the hub and to the file server, in lower case.
    pub asked: Vec<String>,
    pub fetched: Vec<String>,
    repo: String,
    files: BTreeMap<String, Vec<u8>>,
    file_server: String,
}

/// What the hub holds at `path`.
pub(super) fn content(path: &str) -> Vec<u8> {
    format!("GGUF {path} ").repeat(5000).into_bytes()
}

impl Hub {
    pub(super) fn start(repo: &str, paths: &[&str]) -> Self {
        let files = paths.iter().map(|path| ((*path).to_owned(), content(path))).collect();
        let state = Arc::new(Mutex::new(State { repo: repo.into(), files, ..State::default() }));
        let hub = Self { endpoint: serve(state.clone(), State::answer), state };
        hub.state().file_server = serve(hub.state.clone(), State::send_file);
        hub
    }

    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }
}

impl State {
    fn answer(&mut self, path: &str, head: String) -> Vec<u8> {
        self.asked.push(head);
        let listing = format!("/api/models/{}/tree/main?recursive=true", self.repo);
        if let Some(file) = path.strip_prefix(&format!("/{}/resolve/main", self.repo)) {
            return response(302, &format!("location: {}{file}\r\n", self.file_server), b"");
        }
        let Some(query) = path.strip_prefix(&listing) else { return response(401, "", b"") };
        let start = query.strip_prefix("&cursor=").map_or(0, |start| start.parse().unwrap());
        let entries = self.files.iter().skip(start).take(PAGE).map(|(path, bytes)| {
            let oid = Digest::of(bytes).hex().to_owned();
            let lfs = json!({ "oid": if self.hides_checksums { "*".repeat(64) } else { oid } });
            json!({ "type": "file", "path": path, "size": bytes.len(), "lfs": lfs })
        });
        let next = format!("link: <{listing}&cursor={}>; rel=\"next\"\r\n", start + PAGE);
        let next = if start + PAGE < self.files.len() { next.as_str() } else { "" };
        response(200, next, &serde_json::to_vec(&entries.collect::<Vec<_>>()).unwrap())
    }

    fn send_file(&mut self, path: &str, head: String) -> Vec<u8> {
        let range = head.split_once("range: bytes=").filter(|_| !self.ignores_ranges);
        let from = range.map_or(0, |(_, rest)| rest.split('-').next().unwrap().parse().unwrap());
        self.fetched.push(head);
        let mut bytes = self.files[path.trim_start_matches('/')][from..].to_vec();
        bytes[10] ^= u8::from(self.corrupts);
        let mut whole = response(if from == 0 { 200 } else { 206 }, "", &bytes);
        if let Some(sent) = self.cut_after.take() {
            whole.truncate(whole.len() - bytes.len() + sent);
        }
        whole
    }
}

fn response(status: u16, headers: &str, body: &[u8]) -> Vec<u8> {
    let length = body.len();
    let head = format!(
        "HTTP/1.1 {status} X\r\nconnection: close\r\ncontent-length: {length}\r\n{headers}\r\n"
    );
    [head.as_bytes(), body].concat()
}

fn serve(state: Arc<Mutex<State>>, answer: fn(&mut State, &str, String) -> Vec<u8>) -> String {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let origin = format!("http://{}", listener.local_addr().unwrap());
    let exchange = move |mut socket: TcpStream| {
        let lines = BufReader::new(&socket).lines().map_while(Result::ok);
        let head = lines.take_while(|line| !line.is_empty()).collect::<Vec<_>>().join("\n");
        let path = head.split(' ').nth(1).unwrap_or_default();
        let reply = answer(&mut state.lock().unwrap(), path, head.to_lowercase());
        let _ = socket.write_all(&reply);
    };
    std::thread::spawn(move || listener.incoming().flatten().for_each(exchange));
    origin
}
