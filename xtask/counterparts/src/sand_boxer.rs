//! A stand-in for sand-boxer: its HTTP API and its program, handing out folders on a real sshd.
//!
//! It has the interface that `docs/integrations/sand-boxer.md` describes, assumptions included, so
//! it cannot show that those hold. The program needs `curl`.

mod records;

use std::convert::Infallible;
use std::net::{Ipv4Addr, TcpListener};
use std::os::unix::fs::PermissionsExt as _;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard};

use bytes::Bytes;
use http_body_util::{BodyExt as _, Full};
use hyper::body::Incoming;
use hyper::service::service_fn;
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::sync::oneshot;

pub use self::records::Behaviour;
use self::records::{ApiResult, SandboxRecords};
use crate::sshd::Sshd;

/// The service, which stops when this is dropped. As with sand-boxer's own `ext.compose-ssh`, every
/// sandbox is a folder on one machine, and destroying it ends no process there.
pub struct StandIn {
    /// The machine.
    pub sshd: Sshd,
    url: String,
    records: Arc<Mutex<SandboxRecords>>,
    folder: TempDir,
    _stop: oneshot::Sender<()>,
}

impl StandIn {
    /// The folder on the machine that holds a folder for each sandbox.
    pub const ROOT: &str = "/tmp/sandboxer";

    /// Starts the service on a free loopback port.
    pub fn start(sshd: Sshd) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        listener.set_nonblocking(true).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let target = format!("{}@127.0.0.1:{}", Sshd::USER, sshd.port());
        let records = Arc::new(Mutex::new(SandboxRecords::new(target, sshd.local(Self::ROOT))));
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        runtime.spawn(accept(listener, records.clone()));
        let (stop, stopped) = oneshot::channel();
        std::thread::spawn(move || runtime.block_on(stopped));

        let folder = tempfile::tempdir().unwrap();
        let script = format!(
            "#!/bin/sh\nenv >\"$0.env\"\nprintf '%s\\0' \"$@\" |\n  \
             curl --silent --fail-with-body --data-binary @- {url}/program\n"
        );
        let stand_in = Self { sshd, url, records, folder, _stop: stop };
        // A file that this process has open for writing cannot be run by a child that it forks then.
        let mut writer = std::process::Command::new("sh");
        writer.args(["-c", "printf %s \"$1\" >\"$0\""]).arg(stand_in.program()).arg(script);
        assert!(writer.status().unwrap().success());
        std::fs::set_permissions(stand_in.program(), std::fs::Permissions::from_mode(0o755))
            .unwrap();
        stand_in
    }

    /// A provider's config that uses the HTTP API.
    pub fn http_config(&self) -> Value {
        json!({ "profile": "profile.agent-dev", "url": self.url, "ssh_config": self.sshd.config() })
    }

    /// A provider's config that uses the program.
    pub fn program_config(&self) -> Value {
        let (program, ssh_config) = (self.program(), self.sshd.config());
        json!({ "profile": "profile.agent-dev", "command": [program], "ssh_config": ssh_config })
    }

    /// The program `sandboxer`, in a folder of its own.
    pub fn program(&self) -> PathBuf {
        self.folder.path().join("sandboxer")
    }

    /// The environment that the program last ran in, a variable a line.
    pub fn program_environment(&self) -> String {
        std::fs::read_to_string(self.program().with_extension("env")).unwrap()
    }

    /// Changes how it behaves from now on.
    pub fn behave(&self, change: impl FnOnce(&mut Behaviour)) {
        change(&mut self.records().behaviour);
    }

    /// Each sandbox's record, oldest first: its `sandbox_id`, `state`, `profile_id`, `consumer`,
    /// `inputs` and `expires_at`.
    pub fn sandboxes(&self) -> Vec<Value> {
        self.records().sandboxes.clone()
    }

    /// Each sandbox's state, oldest first.
    pub fn states(&self) -> Vec<String> {
        let state = |sandbox: &Value| sandbox.get("state")?.as_str().map(str::to_owned);
        self.sandboxes().iter().filter_map(state).collect()
    }

    fn records(&self) -> MutexGuard<'_, SandboxRecords> {
        self.records.lock().unwrap()
    }
}

async fn accept(listener: TcpListener, records: Arc<Mutex<SandboxRecords>>) {
    let listener = tokio::net::TcpListener::from_std(listener).unwrap();
    while let Ok((socket, _)) = listener.accept().await {
        let records = records.clone();
        let service = service_fn(move |request| answer(records.clone(), request));
        let server = hyper::server::conn::http1::Builder::new();
        tokio::spawn(server.serve_connection(TokioIo::new(socket), service));
    }
}

async fn answer(
    records: Arc<Mutex<SandboxRecords>>,
    request: Request<Incoming>,
) -> Result<Response<Full<Bytes>>, Infallible> {
    let (head, body) = request.into_parts();
    let body = body.collect().await.unwrap_or_default().to_bytes();
    let json: Value = serde_json::from_slice(&body).unwrap_or_default();
    let path: Vec<_> = head.uri.path().split('/').skip(1).collect();
    let token = head.headers.get("authorization").map(|value| value.to_str().unwrap());
    let mut records = records.lock().unwrap();
    let wanted = records.behaviour.token.as_ref().map(|token| format!("Bearer {token}"));
    let answer = match (head.method.as_str(), &*path) {
        ("POST", ["program"]) => program(&mut records, &String::from_utf8_lossy(&body)),
        _ if wanted.is_some() && wanted.as_deref() != token => {
            Err((401, format!("{} is not accepted", token.unwrap_or("no token"))))
        }
        ("POST", ["v1", "sandboxes"]) => records.create(&json),
        ("GET", ["v1", "sandboxes"]) => Ok(records.list()),
        ("GET", ["v1", "sandboxes", id]) => records.get(id),
        ("DELETE", ["v1", "sandboxes", id]) => records.destroy(id),
        ("PATCH", ["v1", "sandboxes", id, "ttl"]) => {
            records.extend(id, json.get("duration").and_then(Value::as_str).unwrap_or_default())
        }
        _ => Err((404, "Not Found".to_owned())),
    };
    let (status, body) = match answer {
        Ok(body) => (200, body),
        Err((status, detail)) => (status, json!({ "detail": detail })),
    };
    Ok(Response::builder().status(status).body(body.to_string().into()).unwrap())
}

/// What the program does with its arguments, each of which ends in a NUL.
fn program(records: &mut SandboxRecords, arguments: &str) -> ApiResult {
    let usage = || Err((400, "Usage: sandboxer COMMAND".to_owned()));
    match &*arguments.split_terminator('\0').collect::<Vec<_>>() {
        ["create", options @ ..] => {
            let (mut profile, mut consumer, mut inputs) = (None, json!({}), json!({}));
            let set = |map: &mut Value, name: &str, value: &str| {
                map.as_object_mut().unwrap().insert(name.to_owned(), value.into());
            };
            for option in options.chunks(2) {
                match *option {
                    ["--profile", name] => profile = Some(name),
                    ["--actor", kind] => set(&mut consumer, "actor", kind),
                    ["--project", name] => set(&mut consumer, "project", name),
                    ["--input", pair] if let Some((name, value)) = pair.split_once('=') => {
                        set(&mut inputs, name, value);
                    }
                    _ => return usage(),
                }
            }
            records.create(&json!({ "profile": profile, "consumer": consumer, "inputs": inputs }))
        }
        ["list"] => Ok(records.list()),
        ["get", id] => records.get(id),
        ["destroy", id] => records.destroy(id),
        ["extend-ttl", id, "--duration", duration] => records.extend(id, duration),
        _ => usage(),
    }
}
