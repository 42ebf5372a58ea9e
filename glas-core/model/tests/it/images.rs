//! Pictures in each format.

use glas_core::image::Image;
use glas_core::model::{AssistantMessage, Message};
use glas_core::tool::{ToolCall, ToolResult};
use glas_model::Protocol;
use glas_testkit::Reply;
use serde_json::{Value, json};

use crate::support::{CHAT, MESSAGES, RESPONSES, TestClient};

const URL: &str = "data:image/png;base64,AAAA";

/// A picture in the prompt, and one in the first of two results.
async fn sent(protocol: Protocol) -> Value {
    let images = vec![Image { media_type: "image/png".into(), data: "AAAA".into() }];
    let calls =
        ["a", "b"].map(|id| ToolCall { id: id.into(), name: "read".into(), arguments: json!({}) });
    let client = TestClient::new(protocol, [Reply::text("Seen.")]);
    let messages = [
        Message::User { text: "Look.".into(), images: images.clone() },
        Message::Assistant(AssistantMessage { calls: calls.into(), ..AssistantMessage::default() }),
        Message::Tool(ToolResult { images, ..ToolResult::new("a", "one", false) }),
        Message::Tool(ToolResult::new("b", "two", false)),
    ];
    client.send(&messages).await.unwrap();
    client.body(0)
}

#[tokio::test]
async fn chat_completions_gets_a_results_picture_after_all_results() {
    let messages = &sent(CHAT).await["messages"];
    let user = |text: &str| {
        let image = json!({"type": "image_url", "image_url": {"url": URL}});
        json!({"role": "user", "content": [{"type": "text", "text": text}, image]})
    };
    assert_eq!(messages[1], user("Look."));
    assert_eq!([&messages[3]["content"], &messages[4]["content"]], ["one", "two"]);
    assert_eq!(messages[5], user("From the result of call a:"));
}

#[tokio::test]
async fn messages_gets_pictures_as_blocks() {
    let messages = &sent(MESSAGES).await["messages"];
    let source = json!({"type": "base64", "media_type": "image/png", "data": "AAAA"});
    let image = json!({"type": "image", "source": source});
    assert_eq!(messages[0]["content"][0], image);
    assert_eq!(
        messages[2]["content"][0]["content"],
        json!([{"type": "text", "text": "one"}, image])
    );
}

#[tokio::test]
async fn responses_gets_pictures_as_parts() {
    let input = &sent(RESPONSES).await["input"];
    let image = json!({"type": "input_image", "image_url": URL, "detail": "auto"});
    assert_eq!(input[0]["content"][1], image);
    assert_eq!(input[3]["output"], json!([{"type": "input_text", "text": "one"}, image]));
}
