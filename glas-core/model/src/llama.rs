//! A `llama-server` that lives as long as its owner.

mod config;
mod known;

use std::io::{Read as _, Write as _};
use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::time::Duration;

use glas_core::digest::Digest;
use glas_core::workspace::{Command, Exit, Process, ProcessHandle, Reader};
use glas_core::{Code, Error, ExposeSecret as _, Result, SecretString, id, text};
use glas_workspace::Supervisor;
use serde_json::Value;
use sha2::{Digest as _, Sha256};
use tokio::io::AsyncReadExt as _;
use tokio::sync::{oneshot, watch};
use tokio::time::{sleep, timeout};
use url::Url;

pub use config::{LlamaConfig, projector_file};
pub use known::KnownModel;

const LOAD_TIMEOUT: Duration = Duration::from_mins(10);
const POLL_INTERVAL: Duration = Duration::from_millis(25);
const PROBE_TIMEOUT: Duration = Duration::from_secs(30);
const LOG_TAIL_BYTES: usize = 1500;

/// A running server on a loopback port, which answers only to a key made for this launch.
pub struct LlamaServer {
    origin: String,
    key: SecretString,
    model_hash: Digest,
    context_window: Option<u64>,
    process: Box<dyn ProcessHandle>,
    supervisor: Supervisor,
}

impl LlamaServer {
    /// Starts the server and waits until its model is loaded. Its key is in a private file in
    /// `scratch` until then.
    pub async fn start(config: &LlamaConfig, scratch: &Path) -> Result<Self> {
        config.check()?;
        let key = SecretString::from(hex::encode(id::random_bytes::<24>()?));
        let mut key_file = tempfile::NamedTempFile::with_prefix_in("llama-key-", scratch)?;
        key_file.write_all(key.expose_secret().as_bytes())?;
        let port = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?.port().to_string();
        let origin = format!("http://127.0.0.1:{port}");
        let mut argv = config.argv()?;
        argv.extend(["--host", "127.0.0.1", "--port", &port, "--api-key-file"].map(String::from));
        argv.push(config::argument(key_file.path())?);

        let supervisor = Supervisor::start().await?;
        let started = async {
            // The environment is empty: `LLAMA_ARG_*` could turn on the server's own tools.
            let command =
                Command { cwd: Some(std::path::absolute(scratch)?), ..Command::new(argv) };
            let Process { stdout, mut handle, .. } = supervisor.spawn(command).await?;
            let log = tail_log(stdout);
            let loaded = async {
                tokio::select! {
                    exit = handle.wait() => Err(exit_error(exit?, log).await),
                    ready = ready(&origin, &key) => ready,
                }
            };
            let (hash, window) = tokio::try_join!(hash(config.model_file.clone()), loaded)?;
            Ok((hash, window, handle))
        };
        match started.await {
            Ok((model_hash, context_window, process)) => {
                Ok(Self { origin, key, model_hash, context_window, process, supervisor })
            }
            Err(error) => {
                let _ = supervisor.shutdown().await;
                Err(error)
            }
        }
    }

    /// The base URL of its three APIs.
    pub fn base_url(&self) -> String {
        format!("{}/v1", self.origin)
    }

    pub fn credential(&self) -> SecretString {
        self.key.clone()
    }

    /// The digest of the model file.
    pub fn model_hash(&self) -> &Digest {
        &self.model_hash
    }

    /// The context window that it says it runs with, in tokens.
    pub fn context_window(&self) -> Option<u64> {
        self.context_window
    }

    /// Ends the server and waits until it is gone.
    pub async fn stop(self) {
        drop(self.process);
        let _ = self.supervisor.shutdown().await;
    }
}

/// Waits for the model, then checks its template: without tool support the server drops the tools
/// of every request and says nothing. Gives the context window.
async fn ready(origin: &str, key: &SecretString) -> Result<Option<u64>> {
    let url = Url::parse(origin).map_err(|error| Error::new(Code::INTERNAL, error.to_string()))?;
    let http = glas_http::client(&url)?;
    let get = |path: &str| http.get(format!("{origin}/{path}")).timeout(PROBE_TIMEOUT);
    let healthy = async {
        while !get("health").send().await.is_ok_and(|response| response.status().is_success()) {
            sleep(POLL_INTERVAL).await;
        }
    };
    timeout(LOAD_TIMEOUT, healthy).await.map_err(|_| {
        let message = format!("llama-server was not ready after {} s", LOAD_TIMEOUT.as_secs());
        Error::new(Code::MODEL_UNAVAILABLE, message).hint("try a smaller model")
    })?;
    let props = async {
        get("props")
            .bearer_auth(key.expose_secret())
            .send()
            .await?
            .error_for_status()?
            .bytes()
            .await
    };
    let props = props.await.map_err(|error| {
        Error::new(Code::MODEL_UNAVAILABLE, format!("llama-server hides its properties: {error}"))
            .hint("update llama.cpp")
    })?;
    let props: Value = serde_json::from_slice(&props).unwrap_or_default();
    if props.pointer("/chat_template_caps/supports_tools") == Some(&Value::Bool(true)) {
        return Ok(props.pointer("/default_generation_settings/n_ctx").and_then(Value::as_u64));
    }
    let message = "llama-server reports no tool support in the model's chat template";
    Err(Error::new(Code::PROFILE_INCOMPATIBLE, message).hint(
        "use a tool-trained model or name a template with tools in `chat_template_file`, with a \
         current llama.cpp",
    ))
}

/// Reads the log for as long as the server runs, as a full pipe would stop it, and keeps the end.
fn tail_log(mut output: Reader) -> watch::Receiver<Vec<u8>> {
    let (sender, log) = watch::channel(Vec::new());
    tokio::spawn(async move {
        let mut chunk = Vec::with_capacity(8 << 10);
        while let Ok(1..) = output.read_buf(&mut chunk).await {
            sender.send_modify(|log| {
                log.append(&mut chunk);
                log.drain(..log.len().saturating_sub(LOG_TAIL_BYTES));
            });
        }
    });
    log
}

async fn exit_error(exit: Exit, mut log: watch::Receiver<Vec<u8>>) -> Error {
    let to_the_end = async { while log.changed().await.is_ok() {} };
    let _ = timeout(Duration::from_secs(5), to_the_end).await;
    let tail = String::from_utf8_lossy(&log.borrow()).into_owned();
    let message = format!("llama-server ended at start ({exit}):\n{}", text::visible(tail.trim()));
    Error::new(Code::MODEL_UNAVAILABLE, message)
        .hint("check that the model fits in memory and that this llama.cpp knows its architecture")
}

/// Hashes on another thread, which gives up when nobody waits for it any more.
async fn hash(path: PathBuf) -> Result<Digest> {
    let (sender, digest) = oneshot::channel();
    let work = move |wanted: &dyn Fn() -> bool| {
        let mut file = fs_err::File::open(&path)?;
        let (mut hasher, mut chunk) = (Sha256::new(), Vec::new());
        while wanted() && (&mut file).take(1 << 20).read_to_end(&mut chunk)? > 0 {
            hasher.update(&chunk);
            chunk.clear();
        }
        Ok(Digest::from_raw(hasher.finalize().into()))
    };
    tokio::task::spawn_blocking(move || {
        let digest = work(&|| !sender.is_closed());
        let _ = sender.send(digest);
    });
    digest.await.map_err(|_| Error::new(Code::INTERNAL, "the model file was not hashed"))?
}
