//! People who use Telegram, through either server.

use glas_testbed::World;
use glas_testbed::chat::{People, Who, credential};
use serde_json::{Value, json};

pub(super) const TOKEN: &str = "666:made-up_token-0123456789";

pub(super) trait Server {
    fn start(world: &World) -> Self;
    fn url(&self) -> String;
    /// Gives the bot an update of a `kind` such as `message`.
    fn deliver(&self, kind: &str, content: Value);
    /// The parameters of each `sendMessage` that went through, with its `message_id`.
    fn sent(&self) -> Vec<Value>;
}

pub(super) struct Telegram<S>(pub S);

pub(super) fn user(who: Who) -> Value {
    json!({ "id": 1001 + who as i64, "is_bot": false, "first_name": format!("{who:?}") })
}

pub(super) fn message(who: Who, text: &str) -> Value {
    let chat = json!({ "id": user(who)["id"], "type": "private" });
    json!({ "from": user(who), "chat": chat, "date": 1, "text": text })
}

impl<S: Server> Telegram<S> {
    pub(super) fn sent_to(&self, chat: &Value) -> Vec<Value> {
        self.0.sent().into_iter().filter(|sent| sent["chat_id"] == *chat).collect()
    }

    /// Presses the button with `command` that was sent to `chat`.
    pub(super) fn press_in(&self, chat: &Value, who: Who, command: &str) {
        let has_it = |sent: &Value| {
            let mut rows = sent["reply_markup"]["inline_keyboard"].as_array().into_iter().flatten();
            rows.any(|row| row[0]["callback_data"] == command)
        };
        let prompt = self.sent_to(chat).into_iter().find(has_it).expect("there is no such button");
        let topic = &prompt["message_thread_id"];
        let message = json!({
            "message_id": prompt["message_id"],
            "chat": { "id": chat },
            "message_thread_id": topic,
            "is_topic_message": !topic.is_null(),
        });
        let press = json!({ "from": user(who), "message": message, "data": command });
        self.0.deliver("callback_query", press);
    }
}

impl<S: Server> People for Telegram<S> {
    const CHANNEL: &str = "telegram";

    fn start(world: &World) -> Self {
        credential(world, "credential.telegram", TOKEN);
        Self(S::start(world))
    }

    fn settings(&self) -> String {
        format!("token = \"credential.telegram\"\napi_url = {:?}", self.0.url())
    }

    fn id(&self, who: Who) -> String {
        user(who)["id"].to_string()
    }

    fn say(&self, who: Who, text: &str) {
        self.0.deliver("message", message(who, text));
    }

    fn heard(&self, who: Who) -> Vec<String> {
        let sent = self.sent_to(&user(who)["id"]);
        sent.iter().map(|sent| sent["text"].as_str().unwrap().to_owned()).collect()
    }

    fn press(&self, who: Who, command: &str) {
        self.press_in(&user(who)["id"], who, command);
    }

    fn assert_inert(&self, who: Who) {
        let sent = self.sent_to(&user(who)["id"]).pop().unwrap();
        assert_eq!([&sent["parse_mode"], &sent["reply_markup"]], [&Value::Null; 2]);
        assert_eq!(sent["link_preview_options"]["is_disabled"], true);
        let units: Vec<_> = sent["text"].as_str().unwrap().encode_utf16().collect();
        let covered = sent["entities"].as_array().unwrap().iter().map(|entity| {
            assert_eq!(entity["type"], "code");
            let [offset, length] = ["offset", "length"]
                .map(|field| usize::try_from(entity[field].as_u64().unwrap()).unwrap());
            String::from_utf16(&units[offset..offset + length]).unwrap()
        });
        assert_eq!(covered.collect::<Vec<_>>(), ["/b", "@U1", "@everyone", "/undo"]);
    }
}
