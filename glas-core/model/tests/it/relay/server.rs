//! Paths, keys, headers and limits.

use glas_core::plan::Effect;
use glas_testkit::Reply;
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt as _, AsyncWriteExt as _};
use tokio::net::TcpStream;
use tokio::sync::Notify;

use super::{PLACEHOLDER, TestRelay};
use crate::support::{ALL, CHAT, KEY, MESSAGES, RESPONSES, path};

#[tokio::test]
async fn a_bad_request_is_refused_and_takes_no_turn() {
    for protocol in ALL {
        let relay = TestRelay::new(protocol, []).await;
        let keyed = |suffix| relay.post(suffix).header("x-api-key", PLACEHOLDER);
        let with = |more| keyed("").body(relay.request(false, more).to_string());
        let deep = (0..128).fold(json!(0), |inner, _| json!([inner]));
        for (request, status, cause) in [
            (keyed("/batches"), 404, "POST /v1/"),
            (relay.post(""), 401, "key"),
            (relay.post("").bearer_auth(KEY), 401, "key"),
            (keyed("").header("content-encoding", "zstd"), 415, "compressed"),
            (keyed("").body("{"), 400, "malformed"),
            (keyed("").body(vec![0xff]), 400, "UTF-8"),
            (keyed("").body("{}"), 400, relay.conversation()),
            (with(json!({"Tools": []})), 400, "repeated"),
            (with(json!({"tools": {}})), 400, "malformed"),
            (with(json!({"stream": "yes"})), 400, "malformed"),
            (with(json!({"metadata": deep})), 400, "128 levels"),
        ] {
            let response = request.send().await.unwrap();
            assert_eq!(response.status(), status, "{cause}");
            let body: Value = serde_json::from_str(&response.text().await.unwrap()).unwrap();
            assert!(body["error"]["message"].as_str().unwrap().contains(cause), "{body}");
        }
        assert!(relay.log().begun.is_empty() && relay.model.requests().is_empty());
    }
}

#[tokio::test]
async fn a_request_that_the_agent_gave_up_on_while_it_waited_takes_no_turn() {
    let relay = TestRelay::with(CHAT, [Reply::text("Hi")], |_, governor| {
        governor.room = Some(Notify::new());
    })
    .await;
    let body = relay.request(false, json!({})).to_string();
    let request = format!(
        "POST /v1/{} HTTP/1.1\r\nhost: relay\r\nauthorization: Bearer {PLACEHOLDER}\r\n\
         content-length: {}\r\n\r\n{body}",
        path(CHAT),
        body.len()
    );
    let mut agent = TcpStream::connect(("127.0.0.1", relay.port)).await.unwrap();
    agent.write_all(request.as_bytes()).await.unwrap();
    relay.until(|log| log.reported.len() == 1).await;
    agent.shutdown().await.unwrap();
    // The relay closes its side once it has seen the agent leave.
    assert_eq!(agent.read_to_end(&mut Vec::new()).await.unwrap(), 0);

    relay.governor.room.as_ref().unwrap().notify_one();
    let again =
        relay.request(false, json!({ "messages": [{ "role": "user", "content": "Again." }] }));
    relay.send(again).await.text().await.unwrap();
    assert_eq!((relay.log().begun.len(), relay.model.requests().len()), (1, 1));
    assert!(relay.model.requests()[0].mentions("Again."));
}

#[tokio::test]
async fn the_provider_fetches_a_url_only_where_a_rule_allows_it() {
    let (far, inline) = ("https://example.com/a?b", "data:image/png;base64,AA==");
    let image = json!({"type": "image", "source": {"type": "url", "url": far}});
    let document = json!({"type": "document", "source": {"type": "content", "content": [image]}});
    for (protocol, part, fetches) in [
        (MESSAGES, image, true),
        (MESSAGES, json!({"type": "tool_result", "content": [document]}), true),
        (CHAT, json!({"type": "image_url", "image_url": {"url": far}}), true),
        (CHAT, json!({"type": "file", "file": {"file_data": far}}), true),
        (RESPONSES, json!({"type": "input_image", "image_url": far}), true),
        (RESPONSES, json!({"type": "input_file", "file_url": far}), true),
        (RESPONSES, json!({"type": "input_image", "image_url": inline}), false),
        (MESSAGES, json!({"type": "tool_use", "input": {"image_url": far}}), false),
        (MESSAGES, json!({"type": "web_search_tool_result", "content": [{"url": far}]}), false),
    ] {
        for allowed in [false, true] {
            let relay = TestRelay::with(protocol, [Reply::text("Hi")], |_, governor| {
                governor.hosted = allowed.then_some(("web_fetch", Effect::Network));
            })
            .await;
            let said = json!({relay.conversation(): [{"role": "user", "content": [part]}]});
            let status = relay.send(relay.request(false, said)).await.status();
            assert_eq!(status, if fetches && !allowed { 400 } else { 200 }, "{part}");
        }
    }
}

#[tokio::test]
async fn size_and_connections_have_limits() {
    let relay = TestRelay::new(CHAT, []).await;
    let connect = async || TcpStream::connect(("127.0.0.1", relay.port)).await.unwrap();
    let answer = async |mut socket: TcpStream| {
        let mut answer = String::new();
        socket.read_to_string(&mut answer).await.unwrap();
        answer
    };
    let head = format!(
        "POST /v1/chat/completions HTTP/1.1\r\nx-api-key: {PLACEHOLDER}\r\ncontent-length: 40000000\r\n\r\n"
    );
    let mut socket = connect().await;
    socket.write_all(head.as_bytes()).await.unwrap();
    assert!(answer(socket).await.contains("limit of 32 MiB"));

    let mut idle = Vec::new();
    for _ in 0..256 {
        idle.push(connect().await);
    }
    assert!(answer(connect().await).await.contains("256 connections"));
}

#[tokio::test]
async fn only_listed_headers_go_on_with_the_routes_key() {
    for subscription in [false, true] {
        let relay = TestRelay::with(MESSAGES, [Reply::text("Hi")], |endpoint, _| {
            endpoint.subscription = subscription;
            endpoint.headers.insert("x-app".into(), "route".into());
        })
        .await;
        let mut request =
            relay.post("?beta=true").bearer_auth(PLACEHOLDER).header("x-api-key", PLACEHOLDER);
        for name in ["anthropic-version", "user-agent", "x-app", "cookie"] {
            request = request.header(name, "agent");
        }
        assert_eq!(
            request
                .body(relay.request(false, json!({})).to_string())
                .send()
                .await
                .unwrap()
                .status(),
            200
        );
        let sent = &relay.model.requests()[0];
        let headers =
            ["anthropic-version", "user-agent", "x-app", "cookie"].map(|name| sent.header(name));
        assert_eq!(headers, [Some("agent"), Some("agent"), Some("route"), None]);
        let bearer = format!("Bearer {KEY}");
        let keys = if subscription {
            [None, Some(&*bearer), Some("oauth-2025-04-20")]
        } else {
            [Some(KEY), None, None]
        };
        assert_eq!(
            ["x-api-key", "authorization", "anthropic-beta"].map(|name| sent.header(name)),
            keys
        );
    }
}

#[tokio::test]
async fn counting_tokens_is_pinned_and_takes_no_turn() {
    for (protocol, suffix) in [(MESSAGES, "/count_tokens?beta=true"), (RESPONSES, "/input_tokens")]
    {
        let provider = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let base_url = format!("http://{}/v1", provider.local_addr().unwrap());
        let relay = TestRelay::with(protocol, [], |endpoint, _| endpoint.base_url = base_url).await;
        let provide = async {
            let (mut socket, mut seen) = (provider.accept().await.unwrap().0, Vec::new());
            while !(seen.ends_with(b"}]}") && seen.windows(7).any(|word| word == b"\"tools\"")) {
                seen.push(socket.read_u8().await.unwrap());
            }
            let answer =
                "HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n{\"input_tokens\":42,\"content\":[]}";
            socket.write_all(answer.as_bytes()).await.unwrap();
            String::from_utf8(seen).unwrap()
        };
        let request = relay
            .post(suffix)
            .bearer_auth(PLACEHOLDER)
            .body(relay.request(false, json!({})).to_string());
        let (seen, response) = tokio::join!(provide, request.send());
        assert_eq!(response.unwrap().text().await.unwrap(), r#"{"input_tokens":42}"#);
        assert!(seen.starts_with(&format!("POST /v1/{}{suffix} ", path(protocol))), "{seen}");
        assert!(
            seen.contains("\"pinned\"") && !seen.contains("max_") && relay.log().begun.is_empty(),
            "{seen}"
        );
    }
}
