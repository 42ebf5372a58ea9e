//! What is sent, and ordinary replies.

use glas_core::model::TokenUsage;
use glas_testkit::Reply;
use serde_json::json;

use crate::support::{ALL, CHAT, KEY, MESSAGES, RESPONSES, TestClient};

fn busy() -> Reply {
    Reply::text("Looking 漢.").and_call("read", json!({"path": "a"})).and_call("list", json!({}))
}

#[tokio::test]
async fn parallel_calls_make_a_round_trip_on_one_connection() {
    for protocol in ALL {
        let client = TestClient::new(protocol, [busy().usage(70, 7), Reply::text(" Done.")]);
        let reply = client.two_turns().await;
        assert_eq!(reply.message.text, "Looking 漢.");
        assert_eq!(reply.message.calls[0].arguments, json!({"path": "a"}));
        assert_eq!(reply.message.opaque, None);
        assert_eq!(reply.usage, Some(TokenUsage { input: 70, output: 7, ..TokenUsage::default() }));
        assert_eq!(reply.reported_model.as_deref(), Some("scripted-model"));
        assert_eq!(client.seen.lock().unwrap().text, "Looking 漢. Done.");

        let second = &client.model.requests()[1];
        assert_eq!(second.connection, 0);
        assert_eq!(second.body()["stream"], true);
        assert_eq!(second.system(), "Be brief.");
        assert_eq!(second.user_messages(), ["Go."]);
        assert_eq!(second.tool_names(), ["read"]);
        assert_eq!(second.tool_results(), ["ran read", "ran list"]);
        let keys = (second.header("x-api-key"), second.header("authorization"));
        let bearer = format!("Bearer {KEY}");
        assert_eq!(
            keys,
            if protocol == MESSAGES { (Some(KEY), None) } else { (None, Some(&*bearer)) }
        );
    }
}

#[tokio::test]
async fn a_server_that_ignores_stream_gives_the_same_reply() {
    for (protocol, path) in ALL.into_iter().zip(["chat/completions", "messages", "responses"]) {
        let streamed = TestClient::new(protocol, [busy()]).ask().await.unwrap();
        let source = TestClient::new(protocol, [busy()]);
        let http = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
        let whole = http.post(format!("{}/{path}", source.model.base_url())).body("{}").send();
        let client = TestClient::new(
            protocol,
            [Reply::status(200, whole.await.unwrap().text().await.unwrap())],
        );
        assert_eq!(client.ask().await.unwrap(), streamed);
        assert_eq!(client.seen.lock().unwrap().text, "Looking 漢.");
    }
}

#[tokio::test]
async fn missing_usage_and_a_body_left_open_are_no_obstacle() {
    for protocol in ALL {
        let reply =
            TestClient::new(protocol, [busy().without_usage().left_open()]).ask().await.unwrap();
        assert_eq!((reply.message.calls.len(), reply.usage), (2, None));
    }
}

#[tokio::test]
async fn the_allowance_only_ever_lowers_the_cap() {
    for (protocol, field, configured, allowance, sent) in [
        (CHAT, "max_tokens", None, 2_000_000, None),
        (CHAT, "max_tokens", None, 900, Some(900)),
        (CHAT, "max_tokens", Some(500), 900, Some(500)),
        (CHAT, "max_tokens", Some(64_000), 50_000, Some(50_000)),
        (MESSAGES, "max_tokens", None, 2_000_000, Some(32_000)),
        (MESSAGES, "max_tokens", None, 900, Some(900)),
        (RESPONSES, "max_output_tokens", None, 3, Some(16)),
    ] {
        let mut client =
            TestClient::with(protocol, [busy()], |to| to.max_output_tokens = configured);
        client.allowance = allowance;
        client.ask().await.unwrap();
        assert_eq!(client.body(0)[field].as_u64(), sent);
    }
}

#[tokio::test]
async fn a_field_that_the_model_refuses_is_not_sent_again() {
    for (protocol, field, refusal) in [
        (CHAT, "max_tokens", "'max_tokens' is not supported. Use 'max_completion_tokens' instead."),
        (RESPONSES, "include", "Encrypted content is not supported with this model."),
    ] {
        let refusal = Reply::status(400, json!({"error": {"message": refusal}}).to_string());
        let client = TestClient::with(protocol, [refusal, busy(), busy()], |to| {
            to.max_output_tokens = Some(99);
        });
        client.two_turns().await;
        assert_eq!([0, 1, 2].map(|at| client.body(at).get(field).is_some()), [true, false, false]);
        assert_eq!(client.body(2)["max_completion_tokens"] == 99, protocol == CHAT);
    }
}

#[tokio::test]
async fn only_anthropic_models_get_cache_marks() {
    let cases = [
        (MESSAGES, "claude", &["/system/0", "/messages/0/content/0", "/messages/2/content/1"][..]),
        (
            CHAT,
            "anthropic/claude",
            &["/messages/0/content/0", "/messages/1/content/0", "/messages/4/content/0"],
        ),
        (CHAT, "qwen/qwen3-coder", &[]),
    ];
    for (protocol, model, marked) in cases {
        let client = TestClient::with(protocol, [busy(), busy()], |to| to.model = model.into());
        client.two_turns().await;
        let body = client.body(1);
        assert_eq!(body.to_string().matches("cache_control").count(), marked.len());
        for block in marked {
            assert_eq!(body.pointer(block).unwrap()["cache_control"], json!({"type": "ephemeral"}));
        }
    }
}
