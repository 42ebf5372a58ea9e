//! Handing payloads to the conversation.

use glas_conversation::{Inbox, Receipt};
use glas_core::Result;
use serde_json::{Value, json};

use crate::api::{SlackApi, SlackFailure, string};
use crate::event::BotIdentity;

#[derive(Clone)]
pub(crate) struct PayloadHandler {
    pub api: SlackApi,
    pub me: BotIdentity,
    pub inbox: Inbox,
}

impl PayloadHandler {
    /// After `Ok` the payload is to be acknowledged. Slack allows three seconds for that, so this
    /// waits for the store alone.
    pub(crate) async fn take(&self, payload: &Value) -> Result<()> {
        let Some(message) = self.me.incoming(payload) else { return Ok(()) };
        if self.inbox.accept(message).await? == Receipt::Answered
            && let Some(edit) = without_buttons(payload)
        {
            let api = self.api.clone();
            tokio::spawn(async move {
                if let Err(SlackFailure { error, .. }) = api.call("chat.update", &edit).await {
                    tracing::debug!(%error, "the buttons of an answered request stay");
                }
            });
        }
        Ok(())
    }
}

/// The arguments of `chat.update` for the message whose button was pressed.
fn without_buttons(press: &Value) -> Option<Value> {
    let blocks = press.pointer("/message/blocks")?.as_array()?.iter();
    let blocks: Vec<_> = blocks.filter(|block| string(block, "/type") != Some("actions")).collect();
    Some(json!({
        "channel": string(press, "/channel/id")?,
        "ts": string(press, "/message/ts")?,
        "blocks": blocks,
        // Only the blocks are shown. This method would read the old text as markup.
        "text": "This request was answered.",
    }))
}
