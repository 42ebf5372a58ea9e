//! The transport: events in by a socket or by requests, and messages out.

use std::sync::Arc;
use std::time::Duration;

use glas_conversation::{Inbox, Outgoing, Transport, Undelivered};
use glas_core::channel::ChannelContext;
use glas_core::check::Finding;
use glas_core::image::MAX_IMAGE_BYTES;
use glas_core::registry::ConfigFault;
use glas_core::{Result, async_trait};
use serde_json::{Value, json};
use tokio::sync::{Mutex, OnceCell};
use tokio::time::{Instant, sleep_until};

use crate::api::{SlackApi, SlackFailure};
use crate::config::{Config, EventDelivery};
use crate::event::BotIdentity;
use crate::intake::PayloadHandler;
use crate::signature::SigningKey;
use crate::{doctor, listener, markup, socket};

pub(crate) struct App {
    api: SlackApi,
    source: EventSource,
    timeout: Duration,
    me: OnceCell<BotIdentity>,
    /// Slack's rate limit applies to the API method, so a pause that it asks for holds for every
    /// thread.
    paused_until: Mutex<Instant>,
}

enum EventSource {
    Socket(SlackApi),
    Requests { address: String, key: SigningKey },
}

#[async_trait]
impl Transport for App {
    const ID: &'static str = "slack";
    const MAX_LENGTH: usize = 4000;
    /// Slack keeps a message that starts with `/` for its own commands.
    const PREFIX: char = '!';
    type Config = Config;

    fn validate(config: &Config) -> Result<(), ConfigFault> {
        config.check()
    }

    fn parse_id(id: &str) -> Result<String, &'static str> {
        let id = id.to_ascii_uppercase();
        let is_id = id.starts_with(['U', 'W', 'C', 'G'])
            && id.len() >= 9
            && id.bytes().all(|byte| byte.is_ascii_alphanumeric());
        is_id.then_some(id).ok_or(
            "a Slack id is like U012AB3CD or C012AB3CD; a name is not accepted, since it can change hands",
        )
    }

    fn length(character: char) -> usize {
        markup::escaped_length(character)
    }

    async fn open(config: &Config, context: Arc<dyn ChannelContext>) -> Result<Self> {
        let api = SlackApi::of_bot(config.url()?, &context.credential(&config.bot_token).await?)?;
        let source = match config.delivery()? {
            EventDelivery::Socket { app_token } => {
                EventSource::Socket(api.of_app(&context.credential(app_token).await?)?)
            }
            EventDelivery::Requests { signing_secret, listen } => EventSource::Requests {
                address: listen.to_owned(),
                key: SigningKey::new(&context.credential(signing_secret).await?)?,
            },
        };
        let (me, paused_until) = (OnceCell::new(), Mutex::new(Instant::now()));
        Ok(Self { api, source, timeout: config.timeout(), me, paused_until })
    }

    async fn receive(&self, inbox: &Inbox) -> Result<()> {
        let me = self.me.get_or_try_init(|| self.identity()).await?.clone();
        let intake = PayloadHandler { api: self.api.clone(), me, inbox: inbox.clone() };
        match &self.source {
            EventSource::Socket(app) => socket::receive(app, intake, self.timeout).await,
            EventSource::Requests { address, key } => {
                listener::receive(address, key, intake, self.timeout).await
            }
        }
    }

    async fn send(&self, message: &Outgoing) -> Result<(), Undelivered> {
        let mut sent =
            self.post(message, Some(markup::blocks(&message.text, &message.buttons))).await;
        if let Err(SlackFailure { objection: Some(name), .. }) = &sent
            && name.contains("blocks")
        {
            sent = self.post(message, None).await;
        }
        sent.map_err(|SlackFailure { objection, retry_after, error }| match objection {
            Some(_) => Undelivered::Rejected(error),
            None => Undelivered::Retry(error, retry_after),
        })
    }

    async fn fetch(&self, reference: &str) -> Result<Vec<u8>> {
        self.api.download(reference, MAX_IMAGE_BYTES).await
    }

    async fn check(&self) -> Vec<Finding> {
        let mut findings = doctor::bot(&self.api).await;
        findings.push(match &self.source {
            EventSource::Socket(app) => doctor::socket_mode(app).await,
            EventSource::Requests { address, .. } => doctor::address(address).await,
        });
        findings
    }
}

impl App {
    async fn identity(&self) -> Result<BotIdentity> {
        match self.api.call("auth.test", &json!({})).await {
            Ok(answer) => BotIdentity::read(&answer.body),
            Err(failure) => Err(failure.after_pause().await),
        }
    }

    /// Beside `blocks`, the text is what a notification shows.
    async fn post(
        &self,
        message: &Outgoing,
        blocks: Option<Vec<Value>>,
    ) -> Result<(), SlackFailure> {
        let (channel, root) = match message.thread.split_once(':') {
            Some((channel, root)) => (channel, Some(root)),
            None => (message.reply_to.as_deref().unwrap_or(&message.thread), None),
        };
        let mut arguments = json!({
            "channel": channel,
            "thread_ts": root,
            "blocks": blocks,
            "text": markup::escaped(&message.text),
            "mrkdwn": false,
            "parse": "none",
            "link_names": false,
            // To unfurl a link Slack fetches it, and with it whatever the model put there.
            "unfurl_links": false,
            "unfurl_media": false,
        });
        if let Some(fields) = arguments.as_object_mut() {
            fields.retain(|_, value| !value.is_null());
        }
        let paused_until = *self.paused_until.lock().await;
        sleep_until(paused_until).await;
        let sent = self.api.call("chat.postMessage", &arguments).await;
        if let Err(SlackFailure { retry_after: Some(pause), .. }) = sent {
            let mut until = self.paused_until.lock().await;
            *until = (*until).max(Instant::now() + pause);
        }
        sent.map(drop)
    }
}
