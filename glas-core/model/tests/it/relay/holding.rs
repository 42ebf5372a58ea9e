//! Text goes through at once, and calls only as they were decided.

use glas_testkit::Reply;
use serde_json::{Value, json};
use tokio::sync::Notify;

use super::reading::{blocks, call_summary, calls};
use super::{TestRelay, forms, read_until};
use crate::support::{CHAT, MESSAGES, RESPONSES, chat, events, fragment};

#[tokio::test]
async fn no_byte_of_a_withheld_call_reaches_the_agent() {
    let mut random = fastrand::Rng::with_seed(4);
    for (protocol, streamed) in forms() {
        let (mut replies, mut expected) = (Vec::new(), Vec::new());
        for _ in 0..25 {
            let (mut reply, mut released) =
                (Reply::text(if random.bool() { "Well." } else { "" }), Vec::new());
            for number in 0..random.usize(1..5) {
                // `§` and `~` mark each part of a withheld call, however it is split.
                let withheld = random.bool();
                let alphabet =
                    if withheld { ['§', '~', '§', '~'] } else { ['"', '\\', '\n', '語'] };
                let text: String =
                    (0..random.usize(1..60)).map(|_| alphabet[random.usize(..4)]).collect();
                let (id, arguments) = (format!("id{number}"), json!({&text: [text]}));
                released.push(if withheld {
                    json!([id, "glas_withheld", {}])
                } else {
                    json!([id, "read", arguments])
                });
                reply = reply.and_call(if withheld { "~forbidden~" } else { "read" }, arguments);
            }
            replies.push(reply);
            expected.push(released);
        }
        let relay = TestRelay::new(protocol, replies).await;
        for released in expected {
            let body = relay.ask(streamed).await;
            assert!(!body.contains(['§', '~']) && !body.contains("forbidden"), "{body}");
            assert_eq!(
                calls(protocol, streamed, &body).iter().map(call_summary).collect::<Vec<_>>(),
                released
            );
        }
        assert!(relay.log().proposed.iter().all(|reply| reply.usage.unwrap().output == 5));
    }
}

#[tokio::test]
async fn text_arrives_before_the_reply_has_ended() {
    let block =
        json!({"type": "content_block_start", "index": 0, "content_block": {"type": "text"}});
    let delta = json!({"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": "Early"}});
    for (protocol, start) in [
        (CHAT, vec![json!({"choices": [{"delta": {"content": "Early"}}]})]),
        (MESSAGES, vec![block, delta]),
        (RESPONSES, vec![json!({"type": "response.output_text.delta", "delta": "Early"})]),
    ] {
        let relay = TestRelay::new(protocol, [events(start).left_open()]).await;
        let mut response = relay.send(relay.request(true, json!({}))).await;
        read_until(&mut response, &mut String::new(), "Early", 1).await;
        assert_eq!(relay.log().text, "Early");
    }
}

#[tokio::test]
async fn a_wait_is_filled_with_keep_alives_and_shows_no_call() {
    let waits = forms().map(|(protocol, streamed)| async move {
        let reply = Reply::text("Hi").and_call("awaited", json!({}));
        let relay =
            TestRelay::with(protocol, [reply], |_, fake| fake.approval = Some(Notify::new())).await;
        let (mut response, mut seen) =
            (relay.send(relay.request(streamed, json!({}))).await, String::new());
        let (sign, times) = match (protocol, streamed) {
            (_, false) => (" ", 1),
            (CHAT, _) => ("\"delta\":{}", 1),
            (MESSAGES, _) => ("event: ping", 1),
            _ => ("event: response.in_progress", 2),
        };
        read_until(&mut response, &mut seen, sign, times).await;
        assert!(!seen.contains("awaited"), "{seen}");
        relay.governor.approval.as_ref().unwrap().notify_one();
        seen += &response.text().await.unwrap();
        assert_eq!(
            call_summary(&calls(protocol, streamed, &seen)[0]),
            json!(["id0", "awaited", {}])
        );
    });
    futures_util::future::join_all(waits).await;
}

#[tokio::test]
async fn a_turn_outlives_its_client() {
    let reply = Reply::text("Hi").and_call("read", json!({}));
    let relay =
        TestRelay::with(MESSAGES, [reply], |_, fake| fake.approval = Some(Notify::new())).await;
    drop(relay.send(relay.request(true, json!({}))).await);
    relay.until(|log| log.proposed.len() == 1).await;
    assert_eq!(relay.send("").await.status(), 400);
    relay.governor.approval.as_ref().unwrap().notify_one();
    relay.until(|log| log.decided == 1).await;
}

#[tokio::test]
async fn the_agent_reads_the_arguments_that_the_gateway_read() {
    let fragments = [
        fragment(Some(0), "a", "read", r#"{"path":"first","#),
        fragment(Some(1), "a", "read", "{'path':'first'}"),
        fragment(Some(0), "", "", r#""path":"last"}"#),
    ];
    let relay = TestRelay::new(CHAT, [chat(fragments, Some("stop"))]).await;
    let body = relay.ask(true).await;
    assert!(!body.contains("first"), "{body}");
    assert_eq!(relay.log().proposed[0].message.calls[0].arguments, json!({"path": "last"}));
    let released: Vec<_> = calls(CHAT, true, &body).iter().map(call_summary).collect();
    assert_eq!(
        released,
        [json!(["id0", "read", {"path": "last"}]), json!(["id1", "glas_withheld", {}])]
    );

    let call = |path| json!({"type": "function_call", "name": "read", "arguments": json!({"path": path}).to_string()});
    let stream = [
        json!({"type": "response.created", "response": {"output": [call("first")]}}),
        json!({"type": "response.output_item.done", "output_index": 0, "item": call("first")}),
        json!({"type": "response.novelty", "item": call("first")}),
        completed(&[call("last")]),
    ];
    let body = TestRelay::new(RESPONSES, [events(stream)]).await.ask(true).await;
    assert!(!body.contains("first"), "{body}");
    assert_eq!(
        call_summary(&calls(RESPONSES, true, &body)[0]),
        json!(["id0", "read", {"path": "last"}])
    );
}

#[tokio::test]
async fn blocks_after_a_call_move_up_and_a_cut_call_is_dropped() {
    let start = |index, block| json!({"type": "content_block_start", "index": index, "content_block": block});
    let thinking = json!({"type": "thinking", "thinking": "Hm.", "signature": "c2ln"});
    let stream = [
        json!({"type": "message_start", "message": {}}),
        start(0, json!({"type": "tool_use", "name": "read", "input": {"a": 1}})),
        start(1, thinking.clone()),
        start(2, json!({"type": "tool_use", "name": "halved", "input": {}})),
        json!({"type": "content_block_delta", "index": 2, "delta": {"type": "input_json_delta", "partial_json": "{\"a"}}),
        json!({"type": "message_delta", "delta": {"stop_reason": "max_tokens"}}),
        json!({"type": "message_stop"}),
    ];
    let body = TestRelay::new(MESSAGES, [events(stream)]).await.ask(true).await;
    assert_eq!(
        blocks(&body),
        [thinking, json!({"type": "tool_use", "id": "id0", "name": "read", "input": {"a": 1}})]
    );

    for finish in ["length", "content_filter"] {
        let arguments = if finish == "length" { "{\"a" } else { "{}" };
        let body =
            TestRelay::new(CHAT, [chat([fragment(Some(0), "a", "read", arguments)], Some(finish))])
                .await
                .ask(true)
                .await;
        assert!(calls(CHAT, true, &body).is_empty() && body.contains(finish), "{body}");
    }
}

#[tokio::test]
async fn free_form_and_namespaced_calls_keep_their_form() {
    let output = [
        json!({"type": "custom_tool_call", "id": "ctc_1", "name": "apply_patch", "input": "*** Begin"}),
        json!({"type": "function_call", "id": "fc_2", "namespace": "mail", "name": "read", "arguments": "{}"}),
        json!({"type": "custom_tool_call", "id": "ctc_3", "name": "forbidden", "input": "rm"}),
    ];
    let relay =
        TestRelay::new(RESPONSES, [events([completed(&output)]), Reply::text("Done.")]).await;
    let released = calls(RESPONSES, true, &relay.ask(true).await);
    let proposed = relay.log().proposed[0].message.calls.clone();
    assert_eq!(proposed[0].arguments, json!({"input": "*** Begin"}));
    assert_eq!(proposed[1].name, "mail::read");
    let as_released = |number: usize| {
        let mut item = output[number].clone();
        (item["call_id"], item["status"]) = (format!("id{number}").into(), "completed".into());
        item
    };
    assert_eq!(released[..2], [as_released(0), as_released(1)]);

    let result =
        json!({"type": "function_call_output", "call_id": "id2", "output": "unknown tool"});
    let sent = relay.forwarded(json!({"input": [released[2], result]})).await;
    let result = json!({"type": "custom_tool_call_output", "call_id": "id2", "output": "Denied."});
    assert_eq!(sent["input"], json!([as_released(2), result]));
}

pub(super) fn completed(output: &[Value]) -> Value {
    json!({"type": "response.completed", "response": {"output": output}})
}
