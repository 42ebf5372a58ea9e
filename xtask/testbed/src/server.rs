//! `serve` on a free port of a [`World`], its tokens, and a small client.

use std::io::{BufRead as _, BufReader, Read as _, Write as _};
use std::net::TcpStream;
use std::process::Command;
use std::time::Duration;

use glas_core::evidence::ExecutionEvidence;
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::{PROFILE, Ran, Running, World, wait_for};

/// It is killed when dropped. To restart it, call [`World::serve`] again.
pub struct Server {
    pub process: Running,
    /// `127.0.0.1:PORT`.
    pub address: String,
}

/// Sends each request on a connection of its own.
#[derive(Clone)]
pub struct Client {
    address: String,
    headers: Vec<(String, String)>,
}

#[derive(Debug)]
pub struct HttpResponse {
    pub status: u16,
    /// The status line and the headers, in lower case.
    pub head: String,
    pub body: String,
}

/// An open stream of server-sent events.
pub struct Events(BufReader<TcpStream>);

#[derive(Debug, Default)]
pub struct ServerEvent {
    pub name: String,
    pub id: Option<u64>,
    pub data: Value,
}

impl World {
    pub fn serve(&self) -> Server {
        self.serve_with(&mut self.serve_command())
    }

    /// The command behind [`serve`](Self::serve), to adjust and give to `serve_with`.
    pub fn serve_command(&self) -> Command {
        self.command(&["serve", "--listen", "127.0.0.1:0"])
    }

    pub fn serve_with(&self, command: &mut Command) -> Server {
        let mut process = self.spawn(command);
        let address = wait_for("the server to listen", || {
            let (ended, stderr) = (process.has_ended(), process.stderr());
            assert!(!ended, "the server ended:\n{stderr}");
            Some(stderr.split_once("listening on http://")?.1.split_once('\n')?.0.to_owned())
        });
        Server { process, address }
    }

    /// A token from `token create` with `flags`, such as `--operator`.
    pub fn token(&self, flags: &[&str]) -> String {
        let made = self.finish(self.command(&["token", "create"]).args(flags)).ok();
        made.stdout.trim_end().to_owned()
    }

    /// A token that gives `actor` the profile [`PROFILE`] and the repo.
    pub fn token_for(&self, actor: &str) -> String {
        let repo = self.arg("repo");
        self.token(&["--actor", actor, "--harness-profile", PROFILE, "--repo-root", &repo])
    }

    /// The request that [`run`](Self::run) makes.
    pub fn request(&self) -> Value {
        json!({
            "contract_version": "1.0",
            "harness_profile_ref": PROFILE,
            "repo": self.arg("repo"),
            "title": "Do the task",
            "description": "Do the task",
        })
    }
}

impl Server {
    pub fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.address)
    }

    pub fn anonymous(&self) -> Client {
        Client { address: self.address.clone(), headers: Vec::new() }.with("host", &self.address)
    }

    pub fn client(&self, token: &str) -> Client {
        self.anonymous().with("authorization", &format!("Bearer {token}"))
    }

    /// Sends SIGTERM, and waits for the end.
    pub fn stop(self) -> Ran {
        self.process.signal(Signal::TERM);
        self.process.wait()
    }
}

impl Client {
    /// The same client with this header, named in lower case, set or replaced.
    pub fn with(&self, name: &str, value: &str) -> Self {
        let mut client = self.clone();
        client.headers.retain(|(other, _)| other != name);
        client.headers.push((name.into(), value.into()));
        client
    }

    pub fn get(&self, path: &str) -> HttpResponse {
        self.send("GET", path, b"")
    }

    pub fn post(&self, path: &str, body: &Value) -> HttpResponse {
        let client = self.with("content-type", "application/json");
        client.send("POST", path, body.to_string().as_bytes())
    }

    pub fn send(&self, method: &str, path: &str, body: &[u8]) -> HttpResponse {
        let mut stream = self.begin(method, path, body.len());
        stream.write_all(body).unwrap();
        HttpResponse::read(stream)
    }

    /// Sends only the head of a request. In HTTP/1.0 no answer comes in chunks.
    pub fn begin(&self, method: &str, path: &str, length: usize) -> TcpStream {
        let mut lines = vec![format!("{method} {path} HTTP/1.0\r\ncontent-length: {length}")];
        lines.extend(self.headers.iter().map(|(name, value)| format!("{name}: {value}")));
        let mut stream = TcpStream::connect(&self.address).unwrap();
        stream.set_read_timeout(Some(Duration::from_mins(2))).unwrap();
        stream.write_all((lines.join("\r\n") + "\r\n\r\n").as_bytes()).unwrap();
        stream
    }

    /// Starts a run, and returns its id.
    #[track_caller]
    pub fn start(&self, request: &Value) -> String {
        self.post("/v1/runs", request).is(202).text("run_id")
    }

    /// Waits for a run's end.
    #[track_caller]
    pub fn finished(&self, run: &str) -> ExecutionEvidence {
        let evidence = self.get(&format!("/v1/runs/{run}/evidence?wait=100")).is(200).json();
        assert!(evidence.get("outcome").is_some(), "gave up waiting for {evidence:#}");
        serde_json::from_value(evidence).unwrap()
    }

    /// Waits for a pending approval, and returns the oldest one's id.
    pub fn pending_approval(&self) -> String {
        wait_for("an approval", || {
            Some(self.get("/v1/approvals").is(200).json()["items"][0]["id"].as_str()?.to_owned())
        })
    }

    #[track_caller]
    pub fn events(&self, run: &str) -> Events {
        let mut stream = BufReader::new(self.begin("GET", &format!("/v1/runs/{run}/events"), 0));
        HttpResponse::read_head(&mut stream).is(200);
        Events(stream)
    }
}

impl HttpResponse {
    /// Reads up to the end of the connection.
    pub fn read(stream: TcpStream) -> Self {
        let mut stream = BufReader::new(stream);
        let mut answer = Self::read_head(&mut stream);
        stream.read_to_string(&mut answer.body).unwrap();
        answer
    }

    fn read_head(stream: &mut BufReader<TcpStream>) -> Self {
        let lines = stream.lines().map(Result::unwrap).take_while(|line| !line.is_empty());
        let head = lines.collect::<Vec<_>>().join("\n").to_lowercase();
        let status = head.split(' ').nth(1).expect("an answer").parse().unwrap();
        Self { status, head, body: String::new() }
    }

    #[track_caller]
    pub fn is(self, status: u16) -> Self {
        assert_eq!(self.status, status, "{}", self.body);
        self
    }

    /// Asserts the status, and the error's code.
    #[track_caller]
    pub fn fails(self, status: u16, code: &str) -> Self {
        assert_eq!(self.json()["error"]["code"], code, "{}", self.body);
        self.is(status)
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_else(|error| panic!("{error} in {self:?}"))
    }

    /// A string field of the body.
    #[track_caller]
    pub fn text(&self, field: &str) -> String {
        self.json()[field].as_str().unwrap_or_else(|| panic!("no {field} in {self:?}")).to_owned()
    }
}

impl Iterator for Events {
    type Item = ServerEvent;

    fn next(&mut self) -> Option<ServerEvent> {
        let mut sent = ServerEvent::default();
        for line in (&mut self.0).lines().map(Result::unwrap) {
            match line.split_once(": ") {
                Some(("event", name)) => name.clone_into(&mut sent.name),
                Some(("id", id)) => sent.id = Some(id.parse().unwrap()),
                Some(("data", data)) => sent.data = serde_json::from_str(data).unwrap(),
                _ if line.is_empty() && !sent.name.is_empty() => return Some(sent),
                _ => {}
            }
        }
        None
    }
}
