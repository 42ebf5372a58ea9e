//! People who use Slack, through either server.

use std::sync::atomic::{AtomicU32, Ordering};

use glas_testbed::World;
use glas_testbed::chat::{HOSTILE, People, Who, credential};
use serde_json::{Value, json};

pub(super) const BOT_TOKEN: &str = "xoxb-made-up-bot";
pub(super) const APP_TOKEN: &str = "xapp-made-up-app";
pub(super) const SIGNING_SECRET: &str = "0123456789abcdef0123456789abcdef";
pub(super) const TEAM: &str = "T000000001";
pub(super) const BOT: &str = "UGLAS00001";
pub(super) const GENERAL: &str = "C000000001";

pub(super) trait Server {
    fn start(world: &World) -> Self;
    /// The lines of the settings that say where it is, and how its events arrive.
    fn settings(&self) -> String;
    fn user(&self, who: Who) -> String;
    /// Their direct conversation with the bot.
    fn direct(&self, who: Who) -> String;
    /// Writes there, in Slack's markup.
    fn write(&self, who: Who, text: &str);
    /// Gives the bot an event or a press.
    fn deliver(&self, payload: &Value);
    /// The bot's messages at the top level of `channel`, oldest first.
    fn posted(&self, channel: &str) -> Vec<Value>;
}

pub(super) struct Slack<S>(pub S);

/// A timestamp that nothing else has.
pub(super) fn next_ts() -> String {
    static COUNT: AtomicU32 = AtomicU32::new(0);
    format!("1700000000.{:06}", COUNT.fetch_add(1, Ordering::Relaxed))
}

pub(super) fn message(user: &str, channel: &str, text: &str) -> Value {
    json!({ "type": "message", "user": user, "channel": channel, "text": text, "ts": next_ts() })
}

/// `value` with each of `changes` set.
pub(super) fn with(value: &Value, changes: &Value) -> Value {
    let mut value = value.clone();
    value.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    value
}

/// `event` in an envelope, which has an id of its own.
pub(super) fn callback(event: &Value) -> Value {
    let id = format!("Ev{}", next_ts());
    json!({ "type": "event_callback", "team_id": TEAM, "event_id": id, "event": event })
}

/// A press of the first button of `prompt`.
pub(super) fn press(user: &str, channel: &str, prompt: &Value) -> Value {
    let button = &prompt["blocks"][1]["elements"][0];
    json!({
        "type": "block_actions",
        "user": { "id": user, "team_id": TEAM },
        "channel": { "id": channel },
        "message": prompt,
        "actions": [with(button, &json!({ "action_ts": next_ts() }))],
    })
}

/// What a reader sees of a message.
pub(super) fn shown(message: &Value) -> String {
    if let Some(text) = message["blocks"][0]["elements"][0]["elements"][0]["text"].as_str() {
        return text.to_owned();
    }
    let text = message["text"].as_str().unwrap();
    text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
}

fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

/// A command as it is typed in Slack, which keeps `/` for itself.
fn typed(text: &str) -> String {
    text.strip_prefix('/').map_or_else(|| text.to_owned(), |command| format!("!{command}"))
}

impl<S: Server> Slack<S> {
    pub(super) fn sent_to(&self, who: Who) -> Vec<Value> {
        self.0.posted(&self.0.direct(who))
    }
}

impl<S: Server> People for Slack<S> {
    const CHANNEL: &str = "slack";

    fn start(world: &World) -> Self {
        credential(world, "credential.bot", BOT_TOKEN);
        credential(world, "credential.app", APP_TOKEN);
        credential(world, "credential.signing", SIGNING_SECRET);
        Self(S::start(world))
    }

    fn settings(&self) -> String {
        format!("bot_token = 'credential.bot'\n{}", self.0.settings())
    }

    fn id(&self, who: Who) -> String {
        self.0.user(who)
    }

    fn say(&self, who: Who, text: &str) {
        self.0.write(who, &escaped(&typed(text)));
    }

    fn heard(&self, who: Who) -> Vec<String> {
        self.sent_to(who).iter().map(shown).collect()
    }

    fn press(&self, who: Who, command: &str) {
        let has_it = |sent: &Value| sent["blocks"][1]["elements"][0]["value"] == typed(command);
        let prompt = self.sent_to(who).into_iter().find(has_it).expect("there is no such button");
        self.0.deliver(&press(&self.id(who), &self.0.direct(who), &prompt));
    }

    fn assert_inert(&self, who: Who) {
        let sent = self.sent_to(who).pop().unwrap();
        let text = json!({ "type": "text", "text": HOSTILE });
        let section = json!({ "type": "rich_text_section", "elements": [text] });
        assert_eq!(sent["blocks"], json!([{ "type": "rich_text", "elements": [section] }]));
        assert_unparsed(&sent, HOSTILE);
    }
}

/// Asserts that the message's own `text` is `text`, in which Slack is to find nothing.
pub(super) fn assert_unparsed(message: &Value, text: &str) {
    assert_eq!([&message["text"], &message["parse"]], [&escaped(text), "none"]);
    for switch in ["mrkdwn", "link_names", "unfurl_links", "unfurl_media"] {
        assert_eq!(message[switch], false, "{switch}");
    }
}
