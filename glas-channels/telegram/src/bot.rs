//! The transport: long polling in, and messages out.

use std::sync::Arc;
use std::time::Duration;

use glas_conversation::{Inbox, Outgoing, Receipt, Transport, Undelivered};
use glas_core::channel::ChannelContext;
use glas_core::check::{Finding, Health};
use glas_core::image::MAX_IMAGE_BYTES;
use glas_core::registry::ConfigFault;
use glas_core::{Code, Error, Result, async_trait};
use serde::Deserialize as _;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, sleep_until, timeout};

use crate::api::{BotApi, POLL, TelegramFailure};
use crate::config::Config;
use crate::inert;
use crate::update::{ButtonPress, TelegramUser, Update};

/// The least time between empty polls, for a server that does not hold them open.
const POLL_GAP: Duration = Duration::from_millis(200);
const LONGEST_PAUSE: Duration = Duration::from_hours(1);
/// How long an optional call, such as the one that shows typing, may hold up the next message.
const OPTIONAL_CALL_TIMEOUT: Duration = Duration::from_secs(3);

pub(crate) struct Bot {
    api: BotApi,
}

#[async_trait]
impl Transport for Bot {
    const ID: &'static str = "telegram";
    const MAX_LENGTH: usize = 4096;
    type Config = Config;

    fn validate(config: &Config) -> Result<(), ConfigFault> {
        config.check()
    }

    fn parse_id(id: &str) -> Result<String, &'static str> {
        let why = "a Telegram id is a number; a @name is not accepted, since it can change hands";
        id.parse::<i64>().map(|id| id.to_string()).map_err(|_| why)
    }

    async fn open(config: &Config, context: Arc<dyn ChannelContext>) -> Result<Self> {
        Ok(Self { api: BotApi::new(&config.url()?, &context.credential(&config.token).await?)? })
    }

    /// Telegram keeps an update until a poll names a higher offset, so it is the only record of
    /// what is still to be read. An update that comes again after a crash is recognised by the
    /// inbox.
    async fn receive(&self, inbox: &Inbox) -> Result<()> {
        let (me, mut offset) = (identity(self.call_with_retries("getMe", json!({})).await?)?, None);
        loop {
            let began = Instant::now();
            let kinds = ["message", "callback_query"];
            let poll =
                json!({ "offset": offset, "timeout": POLL.as_secs(), "allowed_updates": kinds });
            let updates = self.call_with_retries("getUpdates", poll).await?;
            // It is confirmed now. After a quiet week, ids start anew at random.
            offset = None;
            for update in updates.as_array().into_iter().flatten() {
                match Update::deserialize(update) {
                    Ok(update) => self.take(&update, &me, inbox).await?,
                    Err(_) => {
                        tracing::warn!("passed over an update from Telegram that is malformed");
                    }
                }
                let id = update.get("update_id").and_then(Value::as_i64);
                offset = offset.max(id.map(|id| id.saturating_add(1)));
            }
            if offset.is_none() {
                sleep_until(began + POLL_GAP).await;
            }
        }
    }

    async fn send(&self, message: &Outgoing) -> Result<(), Undelivered> {
        // Telegram trims the text, and the entities must fit what is left.
        let text = message.text.trim_start_matches(['\r', '\n']).trim_end();
        let entities = inert::entities(text);
        let mut sent = self.post(message, text, &entities).await;
        if !entities.is_empty() && sent.as_ref().is_err_and(|failed| failed.status == Some(400)) {
            sent = self.post(message, &inert::without_mentions(text), &[]).await;
        }
        sent.map_err(|TelegramFailure { status, retry_after, error }| match status {
            Some(400 | 403) => Undelivered::Rejected(error),
            _ => Undelivered::Retry(error, retry_after),
        })
    }

    async fn typing(&self, thread: &str) {
        self.try_once("sendChatAction", to(thread, json!({ "action": "typing" }))).await;
    }

    async fn fetch(&self, reference: &str) -> Result<Vec<u8>> {
        let file = self.api.call("getFile", &json!({ "file_id": reference })).await?;
        let path = file.get("file_path").and_then(Value::as_str);
        let path = path.ok_or_else(|| Error::new(Code::NOT_FOUND, "Telegram no longer has it"))?;
        self.api.download(path, MAX_IMAGE_BYTES).await
    }

    async fn check(&self) -> Vec<Finding> {
        let answer = self.api.call("getMe", &json!({})).await.map_err(Error::from);
        let me = match answer.and_then(identity) {
            Ok(me) => me,
            Err(error) => return vec![Finding::problem(Self::ID, Health::Failed, error)],
        };
        let name = me.username.unwrap_or_default();
        let privacy = if me.can_read_all_group_messages { "off" } else { "on" };
        let mut findings = vec![Finding::ok(
            Self::ID,
            format!("the bot is @{name}, with group privacy {privacy}"),
        )];
        let webhook = self.api.call("getWebhookInfo", &json!({})).await.unwrap_or_default();
        if webhook.get("url").and_then(Value::as_str).is_some_and(|url| !url.is_empty()) {
            let error = Error::new(Code::CONFLICT, "the bot has a webhook, so it cannot be polled")
                .hint("call the Bot API's deleteWebhook, or make another bot");
            findings.push(Finding::problem(Self::ID, Health::Failed, error));
        }
        findings
    }
}

impl Bot {
    /// Waits for a `retry_after` to pass before it reports the failure.
    async fn call_with_retries(&self, method: &str, parameters: Value) -> Result<Value> {
        let answer = self.api.call(method, &without_nulls(parameters)).await;
        if let Err(TelegramFailure { retry_after: Some(pause), .. }) = answer {
            sleep(pause.min(LONGEST_PAUSE)).await;
        }
        Ok(answer?)
    }

    async fn try_once(&self, method: &str, parameters: Value) {
        let _ = timeout(OPTIONAL_CALL_TIMEOUT, self.api.call(method, &parameters)).await;
    }

    async fn take(&self, update: &Update, me: &TelegramUser, inbox: &Inbox) -> Result<()> {
        let Some(message) = update.incoming(me) else { return Ok(()) };
        let receipt = inbox.accept(message).await?;
        if let Some(ButtonPress { id, message: Some(prompt), .. }) = &update.callback_query
            && receipt != Receipt::Ignored
        {
            self.try_once("answerCallbackQuery", json!({ "callback_query_id": id })).await;
            if receipt == Receipt::Answered {
                let none = json!({ "inline_keyboard": [] });
                let edit = json!({ "chat_id": prompt.chat.id, "message_id": prompt.id, "reply_markup": none });
                self.try_once("editMessageReplyMarkup", edit).await;
            }
        }
        Ok(())
    }

    async fn post(
        &self,
        message: &Outgoing,
        text: &str,
        entities: &[Value],
    ) -> Result<(), TelegramFailure> {
        let parent = message.reply_to.as_ref().and_then(|id| id.parse::<i64>().ok());
        let rows = message.buttons.iter();
        let rows: Vec<_> = rows
            .map(|button| json!([{ "text": button.label, "callback_data": button.command }]))
            .collect();
        let parameters = json!({
            "text": text,
            "entities": (!entities.is_empty()).then_some(entities),
            // For a preview Telegram fetches the link, and with it whatever the model put there.
            "link_preview_options": { "is_disabled": true },
            "disable_notification": message.progress,
            "reply_parameters":
                parent.map(|id| json!({ "message_id": id, "allow_sending_without_reply": true })),
            "reply_markup": (!rows.is_empty()).then(|| json!({ "inline_keyboard": rows })),
        });
        self.api.call("sendMessage", &to(&message.thread, parameters)).await.map(drop)
    }
}

fn identity(answer: Value) -> Result<TelegramUser> {
    TelegramUser::deserialize(answer)
        .map_err(|_| Error::new(Code::IO, "the answer to getMe is not a bot"))
}

/// `parameters` with the chat and the topic that `thread` stands for.
fn to(thread: &str, mut parameters: Value) -> Value {
    let ids = thread.split(':').map(|id| json!(id.parse::<i64>().ok()));
    if let Some(fields) = parameters.as_object_mut() {
        fields.extend(["chat_id", "message_thread_id"].map(String::from).into_iter().zip(ids));
    }
    without_nulls(parameters)
}

fn without_nulls(mut parameters: Value) -> Value {
    if let Some(fields) = parameters.as_object_mut() {
        fields.retain(|_, value| !value.is_null());
    }
    parameters
}
