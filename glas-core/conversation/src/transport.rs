//! What a chat channel implements.

use std::sync::Arc;

use glas_core::channel::ChannelContext;
use glas_core::check::Finding;
use glas_core::registry::ConfigFault;
use glas_core::{Code, Error, Result, async_trait};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use crate::message::{Incoming, Outgoing, Receipt, Undelivered};

/// Carries messages to and from one chat service. It decides nothing about who may do what.
///
/// No error that it returns may hold a secret: errors are logged, recorded and shown to senders.
#[async_trait]
pub trait Transport: Sized + Send + Sync + 'static {
    /// The channel's id: the name of its table in the settings, and of its subcommand.
    const ID: &'static str;
    /// The longest text of one message, by [`length`](Self::length). A longer one is split.
    const MAX_LENGTH: usize = usize::MAX;
    /// What a command starts with in the texts that explain it. `/` and `!` are both understood.
    const PREFIX: char = '/';
    /// The default of the setting `replies_per_hour`, which ends an exchange with a robot.
    const REPLIES_PER_HOUR: u32 = 600;

    /// The transport's own keys in the channel's table, as a struct.
    type Config: DeserializeOwned + JsonSchema + Send + Sync;

    /// Reads the credentials. An error ends `serve`, so the service is not contacted here.
    ///
    /// The context's state is the transport's to use, but for keys that start with `conversation/`.
    async fn open(config: &Self::Config, context: Arc<dyn ChannelContext>) -> Result<Self>;

    /// Hands each message to `inbox`, and acknowledges it to the service only after that.
    ///
    /// It is called again when it returns: after an error, with a growing pause. Only an error with
    /// [`Code::CREDENTIAL_UNAVAILABLE`] or [`Code::BAD_REQUEST`] ends `serve`.
    async fn receive(&self, inbox: &Inbox) -> Result<()>;

    /// Sends one message, whose text must not become markup, a mention or a header.
    async fn send(&self, message: &Outgoing) -> Result<(), Undelivered>;

    /// Checks what the config's type cannot.
    fn validate(_config: &Self::Config) -> Result<(), ConfigFault> {
        Ok(())
    }

    /// The one spelling of a sender's or a group's id, or what such an id looks like. It is applied
    /// to the settings and to each message. By default letter case makes no difference.
    fn parse_id(id: &str) -> Result<String, &'static str> {
        Ok(id.to_ascii_lowercase())
    }

    /// How much of [`MAX_LENGTH`](Self::MAX_LENGTH) a character takes: by default, its UTF-16 units.
    fn length(character: char) -> usize {
        character.len_utf16()
    }

    /// The thread in which `sender` alone is reached, to put another's call to an approver.
    fn direct_thread(sender: &str) -> String {
        sender.to_owned()
    }

    /// Shows that the agent is at work. It is called every four seconds while that is so.
    async fn typing(&self, _thread: &str) {}

    /// The content of an [`Attachment::Reference`](crate::Attachment::Reference), of at most
    /// [`MAX_IMAGE_BYTES`](glas_core::image::MAX_IMAGE_BYTES). An error with [`Code::IO`] is retried.
    async fn fetch(&self, _reference: &str) -> Result<Vec<u8>> {
        Err(Error::new(Code::BAD_REQUEST, "this channel takes no attachments"))
    }

    /// Tries the service, for `doctor`.
    async fn check(&self) -> Vec<Finding> {
        Vec::new()
    }
}

/// Where a transport leaves what it receives.
#[derive(Clone)]
pub struct Inbox(pub(crate) Arc<dyn MessageIntake>);

#[async_trait]
pub(crate) trait MessageIntake: Send + Sync {
    async fn take(&self, message: Incoming) -> Result<Receipt>;
    async fn reads(&self, message: &Incoming) -> Result<bool>;
}

impl Inbox {
    /// Takes a message, waiting for the store alone and never for a run or the service.
    ///
    /// After `Ok` it is on disk or has been turned away, and can be acknowledged. After an error it
    /// should be offered again. Offering it twice does no harm.
    pub async fn accept(&self, message: Incoming) -> Result<Receipt> {
        self.0.take(message).await
    }

    /// Whether the sender's words count in that thread. If not, a message that is costly to read
    /// can be offered without its text and attachments.
    pub async fn reads(&self, message: &Incoming) -> Result<bool> {
        self.0.reads(message).await
    }
}
