//! What providers say of a request's price.

use glas_model::Protocol;
use glas_testkit::Reply;
use serde_json::{Value, json};

use crate::support::{ALL, CHAT, MESSAGES, RESPONSES, TestClient, events};

/// An empty reply of 1,000 tokens in and 10 out, with `more` in its usage.
pub(crate) fn billed(protocol: Protocol, streamed: bool, more: &Value) -> Reply {
    let mut usage = match protocol {
        CHAT => json!({"prompt_tokens": 1000, "completion_tokens": 10}),
        MESSAGES | RESPONSES => json!({"input_tokens": 1000, "output_tokens": 10}),
    };
    usage.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    let whole = match protocol {
        CHAT => json!({"choices": [{"message": {}, "finish_reason": "stop"}], "usage": usage}),
        MESSAGES => json!({"content": [], "stop_reason": "end_turn", "usage": usage}),
        RESPONSES => json!({"status": "completed", "output": [], "usage": usage}),
    };
    match protocol {
        _ if !streamed => Reply::status(200, whole.to_string()),
        CHAT => events([json!({"choices": [{"finish_reason": "stop"}]}), json!({"usage": usage})]),
        MESSAGES => events([
            json!({"type": "message_start", "message": {"usage": usage}}),
            json!({"type": "message_delta", "delta": whole, "usage": {"output_tokens": 10}}),
            json!({"type": "message_stop"}),
        ]),
        RESPONSES => events([json!({"type": "response.completed", "response": whole})]),
    }
}

async fn billing(protocol: Protocol, reply: Reply) -> glas_model::Billing {
    let client = TestClient::new(protocol, [reply]);
    client.ask().await.unwrap();
    client.seen.lock().unwrap().billing
}

#[tokio::test]
async fn a_sound_figure_is_taken_in_every_format() {
    let upstream = json!({"upstream_inference_cost": 0.5});
    for (usage, expected) in [
        (json!({"cost": 0.25}), Some(0.25)),
        (json!({"cost": 0.5, "is_byok": false, "cost_details": upstream}), Some(0.5)),
        (json!({"cost": 0.25, "is_byok": true, "cost_details": upstream}), Some(0.75)),
        (json!({"cost": 0, "is_byok": false}), Some(0.0)),
        (json!({"cost_in_usd_ticks": 2_500_000_000_u64}), Some(0.25)),
        (json!({"cost": 0.25, "is_byok": true}), None),
        (json!({"cost": 0}), None),
        (json!({"cost": -1, "is_byok": false}), None),
        (json!({"cost": "NaN"}), None),
        (json!({"cost": 12}), None),
        (
            json!({"cost": 1e308, "is_byok": true, "cost_details": {"upstream_inference_cost": 1e308}}),
            None,
        ),
    ] {
        for protocol in ALL {
            for streamed in [true, false] {
                let found = billing(protocol, billed(protocol, streamed, &usage)).await.cost_usd;
                assert_eq!(found, expected, "{usage} in {protocol:?}, streamed: {streamed}");
            }
        }
    }
}

#[tokio::test]
async fn a_header_counts_only_for_a_whole_reply() {
    for (streamed, value, expected) in [
        (false, "2.5e-01", Some(0.25)),
        (true, "0.25", None),
        (false, "0.0", None),
        (false, "-1", None),
        (false, "inf", None),
        (false, "NaN", None),
        (false, "None", None),
    ] {
        let reply = billed(CHAT, streamed, &json!({})).header("x-litellm-response-cost", value);
        assert_eq!(billing(CHAT, reply).await.cost_usd, expected, "{value}");
    }
}

#[tokio::test]
async fn tokens_cached_for_an_hour_are_told_apart() {
    let split = json!({"ephemeral_5m_input_tokens": 100, "ephemeral_1h_input_tokens": 200});
    let usage = json!({"cache_creation_input_tokens": 300, "cache_creation": split});
    for streamed in [true, false] {
        assert_eq!(billing(MESSAGES, billed(MESSAGES, streamed, &usage)).await.cache_write_1h, 200);
    }
}
