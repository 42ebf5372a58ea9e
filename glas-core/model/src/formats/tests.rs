//! Seeded properties of the stream parsers.

use std::fmt::Write as _;
use std::sync::Mutex;

use glas_core::model::{ModelReply, TokenUsage};
use serde_json::{Value, json};

use crate::Protocol;
use crate::wire::Decoder;

const TEXT: &str = "é漢🦀 ok";
const ARGUMENTS: [&str; 2] = ["{\"path\":\"漢", "字\"}"];

fn samples() -> [(Protocol, Vec<Value>); 3] {
    let [head, tail] = ARGUMENTS;
    let delta = |delta| json!({"choices": [{"delta": delta}]});
    let call = |call| delta(json!({"tool_calls": [call]}));
    let chat = vec![
        delta(
            json!({"content": TEXT, "reasoning_details": [{"type": "reasoning.text", "text": "a"}]}),
        ),
        call(json!({"index": 0, "id": "a", "function": {"name": "read", "arguments": head}})),
        call(json!({"index": 0, "function": {"arguments": tail}})),
        json!({"choices": [{"finish_reason": "tool_calls"}]}),
        json!({"usage": {"prompt_tokens": 9, "completion_tokens": 2, "prompt_tokens_details":
            {"cached_tokens": 4, "cache_write_tokens": 3}}}),
    ];
    let start =
        |at: u8, block| json!({"type": "content_block_start", "index": at, "content_block": block});
    let more = |at: u8, delta| json!({"type": "content_block_delta", "index": at, "delta": delta});
    let messages = vec![
        json!({"type": "message_start", "message": {"usage": {"input_tokens": 2, "output_tokens": 1,
            "cache_read_input_tokens": 4, "cache_creation_input_tokens": 3}}}),
        start(0, json!({"type": "text", "text": ""})),
        more(0, json!({"type": "text_delta", "text": TEXT})),
        start(1, json!({"type": "tool_use", "id": "a", "name": "read", "input": {}})),
        more(1, json!({"type": "input_json_delta", "partial_json": head})),
        more(1, json!({"type": "input_json_delta", "partial_json": tail})),
        json!({"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": {"output_tokens": 2}}),
        json!({"type": "message_stop"}),
    ];
    let done = |item| json!({"type": "response.output_item.done", "item": item});
    let responses = vec![
        json!({"type": "response.output_text.delta", "delta": TEXT}),
        done(json!({"type": "message", "content": [{"type": "output_text", "text": TEXT}]})),
        done(
            json!({"type": "function_call", "call_id": "a", "name": "read", "arguments": ARGUMENTS.concat()}),
        ),
        json!({"type": "response.completed", "response": {"usage": {"input_tokens": 9, "output_tokens": 2,
            "input_tokens_details": {"cached_tokens": 4, "cache_write_tokens": 3}}}}),
    ];
    [
        (Protocol::OpenaiChat, chat),
        (Protocol::AnthropicMessages, messages),
        (Protocol::OpenaiResponses, responses),
    ]
}

/// With comments, and each event's data over several lines.
fn stream(events: &[Value], line_end: &str) -> Vec<u8> {
    let mut stream = String::new();
    for event in events {
        let data = format!("{event:#}").replace('\n', "\ndata:");
        let _ = write!(stream, ": keep-alive\n\nevent: any\ndata: {data}\n\n");
    }
    stream.replace('\n', line_end).into_bytes()
}

fn decode(
    protocol: Protocol,
    mut body: &[u8],
    mut size: impl FnMut() -> usize,
) -> Option<ModelReply> {
    let shown = Mutex::new(String::new());
    let on_text = |text: &str| shown.lock().unwrap().push_str(text);
    let mut decoder = Decoder::new(super::of(protocol), &on_text);
    while !body.is_empty() {
        decoder.push(body.split_off(..size().min(body.len())).unwrap()).ok()?;
    }
    let reply = decoder.finish().ok()?;
    assert!(reply.message.text != TEXT || shown.lock().unwrap().matches(TEXT).count() <= 1);
    Some(reply)
}

#[test]
fn chunking_line_ends_and_a_byte_order_mark_change_nothing() {
    let mut random = fastrand::Rng::with_seed(1);
    for (protocol, events) in samples() {
        let clean = decode(protocol, &stream(&events, "\n"), || usize::MAX).unwrap();
        assert_eq!(clean.message.text, TEXT);
        assert_eq!(clean.message.calls[0].arguments, json!({"path": "漢字"}));
        assert_eq!(
            clean.usage,
            Some(TokenUsage { input: 9, cache_read: 4, cache_write: 3, output: 2 })
        );
        for line_end in ["\n", "\r\n", "\r"] {
            let body = ["\u{feff}".as_bytes(), &stream(&events, line_end)].concat();
            for largest in 1..40 {
                assert_eq!(
                    decode(protocol, &body, || random.usize(..=largest)).as_ref(),
                    Some(&clean)
                );
            }
        }
    }
}

#[test]
fn a_stream_cut_at_any_byte_gives_the_whole_message_or_nothing() {
    for (protocol, events) in samples() {
        let body = stream(&events, "\n");
        let whole = decode(protocol, &body, || usize::MAX).unwrap().message;
        for cut in 0..body.len() {
            if let Some(reply) = decode(protocol, &body[..cut], || usize::MAX) {
                assert_eq!(reply.message, whole, "{protocol:?} cut at {cut}");
            }
        }
    }
}

#[test]
fn garbage_never_panics_or_gives_a_nameless_call() {
    fn damage(value: &mut Value, random: &mut fastrand::Rng) {
        match value {
            _ if random.u8(..14) == 0 => {
                let others =
                    [json!(null), json!(u64::MAX), json!(-1), json!("漢"), json!([[]]), json!({})];
                *value = random.choice(others).unwrap();
            }
            Value::Array(items) => items.iter_mut().for_each(|item| damage(item, random)),
            Value::Object(fields) => fields.values_mut().for_each(|field| damage(field, random)),
            _ => {}
        }
    }
    let mut random = fastrand::Rng::with_seed(2);
    for (protocol, events) in samples() {
        for round in 0..400 {
            let mut events = events.clone();
            if round % 3 == 0 {
                random.shuffle(&mut events);
            }
            for event in &mut events {
                damage(event, &mut random);
            }
            let mut body = stream(&events, "\n");
            for _ in 0..round % 4 / 3 * 5 {
                let at = random.usize(..body.len());
                body[at] = random.u8(..);
            }
            if let Some(reply) = decode(protocol, &body, || random.usize(1..200)) {
                assert!(reply.message.calls.iter().all(|call| !call.name.is_empty()));
            }
        }
    }
}
