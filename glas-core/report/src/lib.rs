//! The shared part of a channel that reports what glas-harness records to an HTTP server.
//!
//! A [`Reporter`] follows the store's feed from a durable cursor, and posts what a [`ReportFormat`] makes
//! of each record: in order, and at least once. A record that the server rejects, or that cannot be
//! read, is set aside and named by `doctor`, so that it holds up no other.

#![warn(missing_docs)]

mod check;
mod delivery;
mod destination;
mod position;

use std::sync::Arc;
use std::time::Duration;

use clap::{Arg, ArgAction, Command};
use glas_core::actor::{Actor, ActorType, Caller};
use glas_core::channel::{Channel, ChannelContext, Invocation, Status};
use glas_core::check::Finding;
use glas_core::evidence::ExecutionEvidence;
use glas_core::harness::Harness;
use glas_core::journal::{Record, RecordBody};
use glas_core::registry::ConfigFault;
use glas_core::{Result, Timestamp, async_trait};
use serde_json::Value;
use tokio::time::Instant;

use self::delivery::FeedSender;
pub use self::destination::Destination;
use self::position::FeedPosition;

/// The gateway drops a flush after two seconds. So a flush begins no record after `FLUSH_STARTS`
/// and gives up at `FLUSH_ENDS`, which leaves it time to store that the server hangs.
const FLUSH_STARTS: Duration = Duration::from_secs(1);
const FLUSH_ENDS: Duration = Duration::from_millis(1600);
const FEED_TIMEOUT: Duration = Duration::from_secs(30);
const FORGET: &str = "forget-rejected";

/// What one kind of server is told.
#[async_trait]
pub trait ReportFormat: Send + Sync {
    /// Whether a record with this body may give a message.
    fn wants(&self, body: &RecordBody) -> bool;

    /// The JSON bodies to post for a wanted record. A repeat must give the same ids.
    ///
    /// An error with the code `not_found` or `verification_failed` sets the record aside. After any
    /// other it is tried again.
    async fn messages(
        &self,
        record: &Record,
        body: &RecordBody,
        runs: &RunReader,
    ) -> Result<Vec<Value>>;

    /// A request that stores nothing and that a working server answers with success.
    fn probe(&self) -> HealthProbe;

    /// What the body of a successful answer says was not taken.
    fn objection(&self, _answer: &[u8]) -> Option<String> {
        None
    }
}

/// How to ask whether a server works.
#[non_exhaustive]
pub enum HealthProbe {
    /// Get this reference, relative to the address that messages go to.
    Get(&'static str),
    /// Post this message.
    Post(Value),
}

/// The store, as a [`ReportFormat`] reads it.
pub struct RunReader {
    harness: Arc<dyn Harness>,
    caller: Caller,
}

impl RunReader {
    fn new(id: &str, context: &dyn ChannelContext) -> Self {
        let actor = Actor { kind: ActorType::Atm, id: id.to_owned() };
        Self { harness: context.harness(), caller: Caller::operator(actor, id) }
    }

    /// A run's evidence so far.
    pub async fn evidence(&self, run_id: &str) -> Result<ExecutionEvidence> {
        self.harness.evidence(&self.caller, run_id).await
    }

    /// A run's own chain so far, checked.
    pub async fn records(&self, run_id: &str) -> Result<Vec<Record>> {
        Ok(self.harness.journal(&self.caller, run_id).await?.records)
    }
}

/// A channel that posts records to one server.
pub struct Reporter {
    id: &'static str,
    destination: Destination,
    since: Option<Timestamp>,
    format: Box<dyn ReportFormat>,
}

impl Reporter {
    /// The channel `id`. It passes over records before `since`, the setting of that name.
    pub fn new(
        id: &'static str,
        destination: Destination,
        since: Option<&str>,
        format: impl ReportFormat + 'static,
    ) -> Result<Self, ConfigFault> {
        let parse = |text: &str| text.parse().or_else(|_| format!("{text}T00:00:00Z").parse());
        let since = since.map(str::trim).map(parse).transpose().map_err(|_| {
            ConfigFault::at("since", "write it as \"2026-03-01\" or \"2026-03-01T09:00:00Z\"")
        })?;
        Ok(Self { id, destination, since, format: Box::new(format) })
    }

    /// The command `ID send`, for the channel's descriptor.
    pub fn command(id: &'static str, about: &'static str) -> Command {
        let example = format!("Example:\n  glas-harness {id} send");
        let forget = Arg::new(FORGET)
            .long(FORGET)
            .action(ArgAction::SetTrue)
            .help("Give up on what the server has rejected, instead of offering it again");
        let send = Command::new("send")
            .about("Send all that is unsent now, and offer again what was rejected")
            .arg(forget)
            .after_help(&example);
        Command::new(id).about(about).subcommand_required(true).subcommand(send).after_help(example)
    }

    /// A record that cannot be read counts as wanted, so that delivery sets it aside and says why.
    fn wants(&self, record: &Record) -> bool {
        self.since.is_none_or(|since| record.time >= since)
            && record.parse().map_or(true, |body| self.format.wants(&body))
    }

    async fn sender<'a>(&'a self, context: &'a Arc<dyn ChannelContext>) -> Result<FeedSender<'a>> {
        Ok(FeedSender::new(self, context, FeedPosition::load(&**context).await?))
    }

    /// Sends for as long as the server takes it, and returns how long to pause after that.
    async fn follow(&self, context: &Arc<dyn ChannelContext>) -> Result<Option<Duration>> {
        let mut sender = self.sender(context).await?;
        let mut drained = false;
        loop {
            if let Some(wait) = position::until(sender.position().retry_at) {
                return Ok(Some(wait));
            }
            if let Err(error) = sender.catch_up().await {
                tracing::warn!(channel = self.id, %error, "cannot report; trying again later");
                return Ok(Some(sender.position().backoff()));
            }
            if drained {
                return Ok(None);
            }
            let RunReader { harness, caller } = sender.runs();
            tokio::select! {
                next = harness.feed(caller, Some(sender.position().cursor), FEED_TIMEOUT) => drop(next?),
                () = context.drained() => drained = true,
            }
        }
    }
}

#[async_trait]
impl Channel for Reporter {
    async fn check(&self, context: Arc<dyn ChannelContext>) -> Vec<Finding> {
        check::findings(self, &*context).await
    }

    async fn command(&self, invocation: Invocation) -> Result<Status> {
        let send = invocation.arguments.subcommand().and_then(|(_, own)| own.subcommand());
        let mut sender = self.sender(&invocation.context).await?;
        if send.is_some_and(|(_, flags)| flags.get_flag(FORGET)) {
            sender.forget_rejected(&invocation.user).await?;
        } else {
            sender.offer_rejected().await?;
        }
        sender.catch_up().await?;
        check::rejections(self.id, &*invocation.context).await.map(|()| Status::Success)
    }

    async fn serve(&self, context: Arc<dyn ChannelContext>) -> Result<()> {
        loop {
            let pause = self.follow(&context).await.unwrap_or_else(|error| {
                tracing::warn!(channel = self.id, %error, "cannot read the store; trying again later");
                Some(Duration::from_secs(5))
            });
            let Some(pause) = pause else { return Ok(()) };
            tokio::select! {
                () = tokio::time::sleep(pause) => {}
                () = context.drained() => return Ok(()),
            }
        }
    }

    async fn flush(&self, context: Arc<dyn ChannelContext>) -> Result<()> {
        let began = Instant::now();
        let mut sender = self.sender(&context).await?;
        let FeedPosition { retry_at, hangs_until, .. } = *sender.position();
        if position::until(retry_at.max(hangs_until)).is_some() {
            return Ok(());
        }
        sender.limit_to(began + FLUSH_STARTS..began + FLUSH_ENDS);
        sender.catch_up().await
    }
}
