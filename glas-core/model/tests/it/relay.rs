//! The relay between an HTTP client and a scripted model, under a governor that the test plays.

mod governor;
mod holding;
mod reading;
mod remarks;
mod replies;
mod requests;
mod server;

use std::collections::BTreeMap;
use std::sync::{Arc, MutexGuard};
use std::time::Duration;

use glas_core::workspace::{Connection, Listener};
use glas_core::{Error, Result, async_trait};
use glas_model::{ModelEndpoint, Protocol, relay};
use glas_testkit::{Reply, ScriptedModel};
use reqwest::{Client, RequestBuilder, Response};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::task::JoinHandle;

use crate::support::{ALL, CHAT, KEY, MESSAGES, RESPONSES, path};
use governor::{FakeGovernor, GovernorLog};

const PLACEHOLDER: &str = "placeholder-key";
const TIMEOUT: Duration = Duration::from_mins(1);

/// Each protocol, streamed and not.
fn forms() -> impl Iterator<Item = (Protocol, bool)> {
    ALL.into_iter().flat_map(|protocol| [(protocol, true), (protocol, false)])
}

struct TestRelay {
    protocol: Protocol,
    port: u16,
    model: ScriptedModel,
    governor: Arc<FakeGovernor>,
    client: Client,
    served: JoinHandle<Error>,
}

impl TestRelay {
    async fn new(protocol: Protocol, replies: impl IntoIterator<Item = Reply>) -> Self {
        Self::with(protocol, replies, |_, _| {}).await
    }

    async fn with(
        protocol: Protocol,
        replies: impl IntoIterator<Item = Reply>,
        change: impl FnOnce(&mut ModelEndpoint, &mut FakeGovernor),
    ) -> Self {
        let model = ScriptedModel::start(replies);
        let mut endpoint = ModelEndpoint {
            protocol,
            base_url: model.base_url(),
            credential: Some(KEY.into()),
            subscription: false,
            text_only: false,
            headers: BTreeMap::new(),
            model: "pinned".into(),
            max_output_tokens: None,
            temperature: None,
            stall_timeout: None,
            max_retries: None,
        };
        let mut governor = FakeGovernor::default();
        change(&mut endpoint, &mut governor);
        let governor = Arc::new(governor);
        let listener = Box::new(LoopbackListener(TcpListener::bind("127.0.0.1:0").await.unwrap()));
        let (port, shared) = (listener.port(), governor.clone());
        let served =
            tokio::spawn(
                async move { relay::serve(listener, endpoint, PLACEHOLDER, &*shared).await },
            );
        #[expect(deprecated, reason = "it is the provider that the crate installs")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let client =
            Client::builder().tls_certs_only([]).no_proxy().timeout(TIMEOUT).build().unwrap();
        Self { protocol, port, model, governor, client, served }
    }

    /// A request with no key and no body, to the protocol's path and then `suffix`.
    fn post(&self, suffix: &str) -> RequestBuilder {
        self.client.post(format!(
            "http://127.0.0.1:{}/v1/{}{suffix}",
            self.port,
            path(self.protocol)
        ))
    }

    async fn send(&self, body: impl ToString) -> Response {
        self.post("").bearer_auth(PLACEHOLDER).body(body.to_string()).send().await.unwrap()
    }

    /// The whole response to a plain request.
    async fn ask(&self, streamed: bool) -> String {
        self.send(self.request(streamed, json!({}))).await.text().await.unwrap()
    }

    /// What the model gets for a plain request with `more` in it.
    async fn forwarded(&self, more: Value) -> Value {
        self.send(self.request(false, more)).await.text().await.unwrap();
        self.model.requests().last().unwrap().body().clone()
    }

    fn request(&self, streamed: bool, more: Value) -> Value {
        let mut request =
            json!({"model": "chosen", "stream": streamed, "tools": [self.tool("read")]});
        request[self.conversation()] = json!([{"role": "user", "content": "Go."}]);
        let Value::Object(more) = more else { panic!("not an object") };
        request.as_object_mut().unwrap().extend(more);
        request
    }

    fn conversation(&self) -> &'static str {
        match self.protocol {
            CHAT | MESSAGES => "messages",
            RESPONSES => "input",
        }
    }

    fn tool(&self, name: &str) -> Value {
        match self.protocol {
            CHAT => json!({"type": "function", "function": {"name": name}}),
            MESSAGES => json!({"name": name, "input_schema": {}}),
            RESPONSES => json!({"type": "function", "name": name}),
        }
    }

    fn log(&self) -> MutexGuard<'_, GovernorLog> {
        self.governor.log.lock().unwrap()
    }

    async fn until(&self, condition: impl Fn(&GovernorLog) -> bool) {
        let wait = async {
            while !condition(&self.log()) {
                tokio::time::sleep(Duration::from_millis(2)).await;
            }
        };
        tokio::time::timeout(TIMEOUT, wait).await.unwrap();
    }
}

/// Adds to `seen` until it holds `wanted` that many times.
async fn read_until(response: &mut Response, seen: &mut String, wanted: &str, times: usize) {
    while seen.matches(wanted).count() < times {
        seen.push_str(str::from_utf8(&response.chunk().await.unwrap().unwrap()).unwrap());
    }
}

struct LoopbackListener(TcpListener);

#[async_trait]
impl Listener for LoopbackListener {
    fn port(&self) -> u16 {
        self.0.local_addr().unwrap().port()
    }

    async fn accept(&self) -> Result<Box<dyn Connection>> {
        let (socket, _) = self.0.accept().await.unwrap();
        socket.set_nodelay(true).unwrap();
        Ok(Box::new(socket))
    }
}
