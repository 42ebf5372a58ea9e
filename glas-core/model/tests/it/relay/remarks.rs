//! What only the agent's screen shows, and what the agent adds to a withheld call's result.

use glas_model::Protocol;
use glas_model::relay::REMARK;
use glas_testkit::Reply;
use serde_json::{Value, json};

use super::reading::{blocks, calls, events, items};
use super::{TestRelay, forms};
use crate::support::{CHAT, MESSAGES, RESPONSES};

/// The conversation in which an agent repeats a reply, and answers its call with `result`.
fn repeated(protocol: Protocol, streamed: bool, body: &str, result: &str) -> Value {
    let whole = || serde_json::from_str::<Value>(body).unwrap();
    match protocol {
        CHAT => {
            let content = if streamed {
                let deltas = events(body);
                let texts =
                    deltas.iter().filter_map(|it| it["choices"][0]["delta"]["content"].as_str());
                texts.collect::<String>().into()
            } else {
                whole()["choices"][0]["message"]["content"].take()
            };
            json!([
                {"role": "assistant", "content": content, "tool_calls": calls(protocol, streamed, body)},
                {"role": "tool", "tool_call_id": "id0", "content": result},
            ])
        }
        MESSAGES => json!([
            {"role": "assistant", "content": if streamed { blocks(body).into() } else { whole()["content"].take() }},
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "id0", "content": result}]},
        ]),
        RESPONSES => {
            let mut all = if streamed { items(body).into() } else { whole()["output"].take() };
            let result =
                json!({"type": "function_call_output", "call_id": "id0", "output": result});
            all.as_array_mut().unwrap().push(result);
            all
        }
    }
}

#[tokio::test]
async fn the_model_gets_the_same_conversation_with_a_remark_as_without() {
    let replies = [
        Reply::call("forbidden", json!({})),
        Reply::text("First.").and_call("forbidden", json!({})),
    ];
    for ((protocol, streamed), reply) in
        forms().flat_map(|form| replies.clone().map(|it| (form, it)))
    {
        let mut seen = Vec::new();
        for remark in [None, Some("denied it".to_owned())] {
            let replies = [reply.clone(), Reply::text("Done.")];
            let relay =
                TestRelay::with(protocol, replies, |_, it| it.remark.clone_from(&remark)).await;
            let history = repeated(protocol, streamed, &relay.ask(streamed).await, "No such tool.");
            assert_eq!(
                history.to_string().contains(&format!("{REMARK} denied it")),
                remark.is_some()
            );
            let mut sent = relay.forwarded(json!({ relay.conversation(): history })).await;
            let mut sent = sent[relay.conversation()].take();
            // An agent writes a message that has only calls in either way.
            if sent[0]["content"] == "" {
                sent[0]["content"] = Value::Null;
            }
            seen.push(sent);
        }
        assert_eq!(seen[0], seen[1], "{protocol:?} {streamed}");
    }
}

#[tokio::test]
async fn a_message_that_was_typed_during_a_withheld_call_reaches_the_model() {
    let typed = "<system-reminder>The user wrote: stop.</system-reminder>";
    let relay =
        TestRelay::new(MESSAGES, [Reply::call("forbidden", json!({})), Reply::text("Done.")]).await;
    let history =
        repeated(MESSAGES, false, &relay.ask(false).await, &format!("No such tool.\n{typed}"));
    let sent = relay.forwarded(json!({ "messages": history })).await;
    assert_eq!(sent["messages"][1]["content"][0]["content"], format!("Denied.\n\n{typed}"));
}
