//! Stands in for a hub or a collector: it keeps what is posted, and answers as the test says.

use std::collections::HashMap;
use std::io::{self, BufRead as _, BufReader, Read as _, Write as _};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::Value;

#[derive(Clone, Debug)]
pub struct Request {
    /// Such as `POST /progress/`.
    pub target: String,
    pub headers: HashMap<String, String>,
    pub body: Value,
    /// What it was answered.
    pub status: Option<u16>,
}

pub enum Reaction {
    With(u16, String),
    RetryAfter(u32),
    Hang,
    HangUp,
}

pub fn status(code: u16) -> Reaction {
    Reaction::With(code, "{}".into())
}

type Script = Box<dyn FnMut(&Request) -> Reaction + Send>;

pub struct Receiver {
    pub url: String,
    state: Arc<Mutex<(Script, Vec<Request>)>>,
}

impl Receiver {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let state =
            Arc::new(Mutex::new((Box::new(|_: &Request| status(200)) as Script, Vec::new())));
        let shared = state.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let shared = shared.clone();
                std::thread::spawn(move || serve(&stream, &shared));
            }
        });
        Self { url, state }
    }

    pub fn answer(&self, script: impl FnMut(&Request) -> Reaction + Send + 'static) {
        self.state.lock().unwrap().0 = Box::new(script);
    }

    pub fn posts(&self) -> Vec<Request> {
        let requests = self.state.lock().unwrap().1.clone();
        requests.into_iter().filter(|request| request.target.starts_with("POST")).collect()
    }

    /// The bodies that it took, in order, without repeats.
    pub fn taken(&self) -> Vec<Value> {
        let mut bodies = Vec::new();
        for request in self.posts() {
            if request.status == Some(200) && !bodies.contains(&request.body) {
                bodies.push(request.body);
            }
        }
        bodies
    }
}

fn serve(mut stream: &TcpStream, state: &Mutex<(Script, Vec<Request>)>) -> io::Result<()> {
    let mut reader = BufReader::new(stream);
    let mut lines =
        reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let Some(target) = lines.next().map(|line| line.replace(" HTTP/1.1", "")) else {
        return Ok(());
    };
    let header = |line: String| line.split_once(": ").map(|(k, v)| (k.to_owned(), v.to_owned()));
    let headers: HashMap<_, _> = lines.filter_map(header).collect();
    let mut body = vec![0; headers.get("content-length").map_or(0, |n| n.parse().unwrap())];
    reader.read_exact(&mut body)?;
    let body = serde_json::from_slice(&body).unwrap_or_default();
    let mut request = Request { target, headers, body, status: None };
    let mut state = state.lock().unwrap();
    let answer = (state.0)(&request);
    if let Reaction::With(code, _) = answer {
        request.status = Some(code);
    }
    state.1.push(request);
    drop(state);
    let (code, header, body) = match answer {
        Reaction::With(code, body) => (code, String::new(), body),
        Reaction::RetryAfter(seconds) => {
            (429, format!("retry-after: {seconds}\r\n"), String::new())
        }
        Reaction::Hang => return reader.read_to_end(&mut Vec::new()).map(drop),
        Reaction::HangUp => return Ok(()),
    };
    let head = format!("HTTP/1.1 {code} X\r\nconnection: close\r\n{header}");
    stream.write_all(format!("{head}content-length: {}\r\n\r\n{body}", body.len()).as_bytes())
}
