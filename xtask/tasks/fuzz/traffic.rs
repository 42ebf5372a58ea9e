//! Targets that read model traffic, over real sockets. An input's first byte chooses the protocol.

mod relay;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use glas_core::model::{Message, ModelReply, ModelRequest};
use glas_core::tool::{ToolResult, ToolSpec};
use glas_model::relay::WITHHELD_TOOL;
use glas_model::{ModelClient, ModelEndpoint, Protocol};
use glas_testkit::{Reply, ScriptedModel};
use serde_json::json;
use tokio::runtime::Runtime;

use crate::Target;

const PROTOCOLS: [Protocol; 3] =
    [Protocol::OpenaiChat, Protocol::AnthropicMessages, Protocol::OpenaiResponses];
const KEY: &str = "placeholder";
const PINNED: &str = "pinned";
/// The scripted model keeps every request, so it is replaced after this many inputs.
const INPUTS_A_RIG: u32 = 500;

pub(crate) const STREAMS: Target = Target {
    name: "streams",
    run: |input| {
        with_fixture(input, async |fixture, bytes| {
            let Some(reply) = fixture.ask(&[], as_reply(bytes)).await else {
                return false;
            };
            // Whatever was accepted must be fit to send back.
            assert!(fixture.ask(&answered(reply), calling()).await.is_some());
            true
        })
    },
    seeds: || seeds(|(_, reply)| reply),
};

pub(crate) const RELAY_REPLIES: Target = Target {
    name: "relay-replies",
    run: |input| {
        with_fixture(input, async |fixture, bytes| {
            *fixture.next.lock().unwrap() = as_reply(bytes);
            let go = json!([{ "role": "user", "content": "Go." }]);
            let request = json!({ "stream": !is_whole(bytes), "messages": go, "input": go });
            let Some(passed) = (fixture.post)(&fixture.relay_url, request.to_string().into()).await
            else {
                return false;
            };
            let Some(reply) = fixture.ask(&[], as_reply(&passed)).await else { return false };
            let calls = reply.message.calls;
            assert!(calls.iter().all(|call| call.name == WITHHELD_TOOL), "{calls:?} got through");
            true
        })
    },
    seeds: STREAMS.seeds,
};

pub(crate) const RELAY_REQUESTS: Target = Target {
    name: "relay-requests",
    run: |input| {
        with_fixture(input, async |fixture, bytes| {
            *fixture.next.lock().unwrap() = calling();
            let is_passed = (fixture.post)(&fixture.relay_url, bytes.to_vec()).await.is_some();
            let asked = fixture.asked.lock().unwrap().take();
            assert!(asked.is_none_or(|model| model == PINNED), "another model was asked");
            is_passed
        })
    },
    seeds: || seeds(|(request, _)| request),
};

type Post = Box<dyn Fn(&str, Vec<u8>) -> std::pin::Pin<Box<dyn Future<Output = Option<Vec<u8>>>>>>;

/// A model, a relay in front of it that withholds every call, and clients of both.
struct FuzzFixture {
    model: ScriptedModel,
    next: Arc<Mutex<Reply>>,
    /// The model that the last request named.
    asked: Arc<Mutex<Option<serde_json::Value>>>,
    client: ModelClient,
    relay_url: String,
    post: Post,
}

thread_local! {
    /// With the inputs that they have served.
    static FIXTURES: RefCell<Option<(Runtime, [FuzzFixture; 3], u32)>> = const { RefCell::new(None) };
}

fn with_fixture<T: Default>(input: &[u8], work: impl AsyncFnOnce(&FuzzFixture, &[u8]) -> T) -> T {
    let Some((choice, bytes)) = input.split_first() else { return T::default() };
    FIXTURES.with_borrow_mut(|fixtures| {
        fixtures.take_if(|(.., served)| *served >= INPUTS_A_RIG);
        let (runtime, fixtures, served) = fixtures.get_or_insert_with(|| {
            let runtime =
                tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
            let fixtures = PROTOCOLS.map(|protocol| runtime.block_on(FuzzFixture::new(protocol)));
            (runtime, fixtures, 0)
        });
        *served += 1;
        runtime.block_on(work(fixtures.get(usize::from(*choice) % PROTOCOLS.len()).unwrap(), bytes))
    })
}

impl FuzzFixture {
    async fn new(protocol: Protocol) -> Self {
        let (next, asked) = (Arc::new(Mutex::new(calling())), Arc::new(Mutex::new(None)));
        let (reply, named) = (Arc::clone(&next), Arc::clone(&asked));
        let model = ScriptedModel::answering(move |request| {
            // A body that nests too deeply for this parser names nothing.
            *named.lock().unwrap() =
                request.body().as_object().map(|body| json!(body.get("model")));
            reply.lock().unwrap().clone()
        });
        let endpoint = |base_url: String, model: &str| ModelEndpoint {
            protocol,
            text_only: false,
            base_url,
            credential: Some(KEY.into()),
            subscription: false,
            headers: BTreeMap::new(),
            model: model.into(),
            max_output_tokens: None,
            temperature: None,
            stall_timeout: None,
            max_retries: Some(0),
        };
        let relay_url = relay::start(endpoint(model.base_url(), PINNED), KEY).await;
        let client = ModelClient::new(endpoint(model.base_url(), "chosen")).unwrap();
        let http = glas_http::client(&relay_url.parse().unwrap()).unwrap();
        let path = match protocol {
            Protocol::OpenaiChat => "chat/completions",
            Protocol::AnthropicMessages => "messages",
            Protocol::OpenaiResponses => "responses",
        };
        let post: Post = Box::new(move |base_url, body| {
            let sent = http.post(format!("{base_url}/{path}")).bearer_auth(KEY).body(body);
            Box::pin(async {
                Some(sent.send().await.ok()?.error_for_status().ok()?.bytes().await.ok()?.into())
            })
        });
        Self { model, next, asked, client, relay_url, post }
    }

    async fn ask(&self, more: &[Message], reply: Reply) -> Option<ModelReply> {
        *self.next.lock().unwrap() = reply;
        let parameters = json!({ "type": "object" });
        let tools = &[ToolSpec { name: "read".into(), description: "Reads.".into(), parameters }];
        let messages = &[&[Message::user("Go.")], more].concat();
        let request = ModelRequest { system: "Be brief.", messages, tools };
        self.client.complete(request, || async { Ok(1000) }, &|_| {}).await.ok()
    }
}

fn calling() -> Reply {
    Reply::text("Looking.").and_call("read", json!({ "path": "a" })).and_call("read", json!({}))
}

fn is_whole(reply: &[u8]) -> bool {
    reply.starts_with(b"{")
}

fn as_reply(bytes: &[u8]) -> Reply {
    let kind = if is_whole(bytes) { "application/json" } else { "text/event-stream" };
    Reply::raw(bytes).header("content-type", kind)
}

fn answered(reply: ModelReply) -> Vec<Message> {
    let result = |call: &glas_core::tool::ToolCall| {
        let (call_id, text) = (call.id.clone(), "Read.".into());
        Message::Tool(ToolResult { call_id, text, is_error: false, images: Vec::new() })
    };
    let results: Vec<_> = reply.message.calls.iter().map(result).collect();
    [Message::Assistant(reply.message)].into_iter().chain(results).collect()
}

/// One side of a second turn in each protocol, streamed and not.
fn seeds(side: impl Fn((Vec<u8>, Vec<u8>)) -> Vec<u8>) -> Vec<Vec<u8>> {
    let seed = |(choice, streamed): (u8, bool)| {
        with_fixture(&[choice], async |fixture, _| {
            let first = fixture.ask(&[], calling()).await.unwrap();
            fixture.ask(&answered(first), calling()).await.unwrap();
            let mut request = fixture.model.requests().last().unwrap().body().clone();
            *request.get_mut("stream").unwrap() = streamed.into();
            let request = request.to_string().into_bytes();
            let reply = (fixture.post)(&fixture.model.base_url(), request.clone()).await.unwrap();
            [vec![choice], side((request, reply))].concat()
        })
    };
    (0..3).flat_map(|choice| [(choice, true), (choice, false)]).map(seed).collect()
}
