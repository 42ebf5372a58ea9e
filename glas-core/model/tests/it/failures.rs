//! Errors, retries and secrets.

use std::time::Duration;

use glas_core::Code;
use glas_testkit::{Reply, ScriptedModel};
use serde_json::json;

use crate::support::{ALL, CHAT, KEY, MESSAGES, RESPONSES, TestClient, chat, events};

fn error(status: u16, message: &str) -> Reply {
    Reply::status(status, json!({"error": {"message": message}}).to_string())
}

#[tokio::test]
async fn what_a_retry_cannot_mend_fails_at_once_with_a_fix() {
    let elsewhere = ScriptedModel::start([]);
    let overflow = json!({"type": "error", "code": "context_length_exceeded", "message": "No."});
    for (reply, code, hint) in [
        (error(401, "No."), Code::MODEL_REJECTED, "valid key"),
        (error(403, "No."), Code::MODEL_REJECTED, "may use this model"),
        (Reply::status(404, "<html>No.</html>"), Code::MODEL_REJECTED, "/v1"),
        (error(429, "insufficient_quota"), Code::MODEL_REJECTED, "credit"),
        (
            error(307, "").header("location", elsewhere.base_url()),
            Code::MODEL_REJECTED,
            "redirects",
        ),
        (error(400, "prompt is too long: 210000 tokens"), Code::CONTEXT_OVERFLOW, "context"),
        (
            error(400, "request exceeds the available context size"),
            Code::CONTEXT_OVERFLOW,
            "context",
        ),
        (events([overflow]), Code::CONTEXT_OVERFLOW, "context"),
        (Reply::status(200, "\n<!doctype html>"), Code::MODEL_MISBEHAVED, "base_url"),
        (Reply::status(200, "{\"ok\":true}"), Code::MODEL_MISBEHAVED, "protocol"),
    ] {
        for protocol in ALL {
            let client = TestClient::with(protocol, [reply.clone()], |to| to.max_retries = None);
            let error = client.ask().await.unwrap_err();
            assert_eq!(error.code, code, "{error}");
            assert!(error.hint.unwrap().contains(hint));
            assert_eq!(client.model.requests().len(), 1);
        }
    }
    assert!(elsewhere.requests().is_empty());
}

#[tokio::test]
async fn retry_after_is_honoured_up_to_its_limit() {
    let busy = |wait| error(429, "Slow down.").header("retry-after", wait);
    let replies =
        [busy("1"), Reply::text("Now."), busy("3600"), busy("Fri, 01 Jan 2100 00:00:00 GMT")];
    let client = TestClient::with(CHAT, replies, |to| to.max_retries = None);
    client.ask().await.unwrap();
    assert!(client.seen.lock().unwrap().retries[0].0 >= Duration::from_secs(1));
    for _ in 0..2 {
        let message = client.ask().await.unwrap_err().message;
        assert!(
            message.contains("Slow down.") && message.contains("the limit is 120 s"),
            "{message}"
        );
    }
}

#[tokio::test]
async fn an_error_inside_a_stream_is_retried_and_its_usage_reported() {
    let usage = json!({"input_tokens": 40, "prompt_tokens": 40});
    let error = json!({"type": "overloaded_error", "message": "Overloaded"});
    let start = json!({"type": "message_start", "message": {"usage": usage}});
    let failed = json!({"type": "response.failed", "response": {"error": error, "usage": usage}});
    for (protocol, stream) in [
        (CHAT, vec![json!({"error": error, "usage": usage})]),
        (MESSAGES, vec![start, json!({"type": "error", "error": error})]),
        (RESPONSES, vec![failed]),
    ] {
        let client = TestClient::with(protocol, [events(stream), Reply::text("Now.")], |to| {
            to.max_retries = None;
        });
        assert_eq!(client.ask().await.unwrap().message.text, "Now.");
        let seen = client.seen.lock().unwrap();
        assert!(seen.retries[0].1.ends_with("Overloaded"));
        assert_eq!(seen.wasted.iter().map(|usage| usage.input).collect::<Vec<_>>(), [40]);
    }
}

#[tokio::test]
async fn a_silent_server_times_out() {
    for reply in [Reply::hang(), chat([json!({"content": "Well"})], None).left_open()] {
        let client = TestClient::with(CHAT, [reply], |to| {
            to.stall_timeout = Some(Duration::from_millis(100));
        });
        assert_eq!(
            client.ask().await.unwrap_err().message,
            "the model's server sent nothing for 100ms"
        );
    }
}

#[tokio::test]
async fn a_server_that_is_off_is_tried_only_twice() {
    let not_listening = tokio::net::TcpSocket::new_v4().unwrap();
    not_listening.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let address = not_listening.local_addr().unwrap();
    let client = TestClient::with(CHAT, [], |to| {
        to.base_url = format!("http://user:hunter2@{address}/hunter2/v1?key=hunter2");
        to.max_retries = None;
    });
    let error = client.ask().await.unwrap_err();
    assert!(error.message.starts_with(&format!("cannot connect to http://{address}: ")), "{error}");
    assert!(error.message.ends_with("(after 2 attempts)") && !error.message.contains("hunter2"));
    assert!(error.hint.unwrap().contains("start the model's server"));
}

#[tokio::test]
async fn echoed_secrets_and_escapes_stay_out_of_errors() {
    let echo = format!("Bad {KEY}, sk-te***6789 from-header\nfrom-query \u{1b}[2J");
    let replies = [error(500, &echo), events([json!({"error": echo})])];
    let client = TestClient::with(CHAT, replies, |to| {
        to.base_url.push_str("/?key=from-query");
        to.headers.insert("X-Gateway".into(), "Bearer from-header".into());
        to.max_retries = Some(1);
    });
    let last = client.ask().await.unwrap_err().message;
    for message in [&last, &client.seen.lock().unwrap().retries[0].1] {
        assert!(
            message.contains(r"Bad [redacted], [redacted] [redacted] [redacted] \u{1b}"),
            "{message}"
        );
    }
    let request = &client.model.requests()[0];
    assert_eq!(request.query.as_deref(), Some("key=from-query"));
    assert_eq!(request.header("x-gateway"), Some("Bearer from-header"));
}

#[tokio::test]
async fn long_messages_are_cut_between_characters() {
    for lead in 0..4 {
        let text = "x".repeat(lead) + &"漢".repeat(5000);
        let whole = Reply::text(&text).and_call("read", json!({"path": text}));
        let client = TestClient::new(CHAT, [error(400, &text), whole]);
        let message = client.ask().await.unwrap_err().message;
        assert!(message.len() < 700 && message.ends_with("漢…"));
        assert_eq!(client.ask().await.unwrap().message.calls[0].arguments["path"], text);
    }
}

#[tokio::test]
async fn a_kept_connection_that_the_server_closed_costs_no_retry() {
    use tokio::io::{AsyncReadExt as _, AsyncWriteExt as _};

    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let client = TestClient::with(CHAT, [], |to| {
        to.base_url = format!("http://{}/v1", listener.local_addr().unwrap());
    });
    // It answers one request a connection, and hangs up on seeing a second.
    tokio::spawn(async move {
        let body = json!({"choices": [{"message": {"content": "Hello."}}]}).to_string();
        let response = format!("HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n{body}", body.len());
        while let Ok((mut socket, _)) = listener.accept().await {
            let mut request = Vec::new();
            while !request.ends_with(b"true}}") {
                request.push(socket.read_u8().await.unwrap());
            }
            socket.write_all(response.as_bytes()).await.unwrap();
            let _ = socket.read_u8().await;
        }
    });
    for _ in 0..3 {
        assert_eq!(client.ask().await.unwrap().message.text, "Hello.");
    }
}
