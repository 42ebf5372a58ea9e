//! Connections to people and systems.

mod context;
mod web;

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

pub use self::context::{ChannelContext, Load};
pub use self::web::{WebRequest, WebResponse};
use crate::actor::{Actor, Caller};
use crate::check::Finding;
use crate::harness::Harness;
use crate::{Code, Error, Result, async_trait};

/// The channel that records name for whatever is done from the command line.
pub const COMMAND_LINE: &str = "terminal";

/// Turns what people or systems say into [`Harness`] calls. It decides nothing itself.
///
/// A channel implements whichever of these it needs. It is in use when the settings have a table
/// `[channels.ID]` for it.
#[async_trait]
pub trait Channel: Send + Sync {
    /// Tries the channel on this machine, for `doctor`.
    async fn check(&self, _context: Arc<dyn ChannelContext>) -> Vec<Finding> {
        Vec::new()
    }

    /// Performs a subcommand that the extension registered as a plain [`clap::Command`].
    async fn command(&self, _invocation: Invocation) -> Result<Status> {
        Err(Error::new(Code::INTERNAL, "this channel registers a command that it does not perform"))
    }

    /// For a subcommand that lasts, such as `worker`: the channel that `arguments` describe. Glas
    /// then serves that one alone, as `serve` would, in place of calling [`command`](Self::command).
    fn to_serve(&self, _arguments: &clap::ArgMatches) -> Result<Option<Arc<dyn Channel>>> {
        Ok(None)
    }

    /// Works for as long as `glas-harness serve` does. It should return soon after
    /// [`ChannelContext::drained`], and is dropped if it does not. An error ends `serve`, so a
    /// fault that may pass is retried here.
    async fn serve(&self, _context: Arc<dyn ChannelContext>) -> Result<()> {
        Ok(())
    }

    /// Sends what is still unsent, after a command that ran or changed something. It is dropped
    /// after two seconds.
    async fn flush(&self, _context: Arc<dyn ChannelContext>) -> Result<()> {
        Ok(())
    }

    /// Whether only one process at a time may be in [`serve`](Self::serve) or
    /// [`flush`](Self::flush). Another `serve` then waits to take over.
    fn is_exclusive(&self) -> bool {
        true
    }

    /// The path, such as `/mcp`, at which `serve`'s own port leads to [`respond`](Self::respond).
    fn path(&self) -> Option<&'static str> {
        None
    }

    /// Answers a request to its path from a caller whose token has been checked.
    async fn respond(
        &self,
        _context: Arc<dyn ChannelContext>,
        _caller: &Caller,
        _request: WebRequest,
    ) -> WebResponse {
        WebResponse { status: 404, headers: Vec::new(), body: Vec::new() }
    }
}

/// What an extension's subcommand is started with.
#[non_exhaustive]
pub struct Invocation {
    /// The gateway.
    pub harness: Arc<dyn Harness>,
    /// The user who started the program, as an `adm` actor.
    pub user: Actor,
    /// The installation's folders.
    pub folders: crate::folders::Folders,
    /// The parsed command line; its subcommand is one of the extension's own.
    pub arguments: clap::ArgMatches,
    /// Each `--catalog` on the command line, as it was typed.
    pub catalogs: Vec<PathBuf>,
    /// The extension's state, chain and credentials. An extension that is no channel has the chain
    /// `channel.KIND-ID`, such as `channel.tool-skills`.
    pub context: Arc<dyn ChannelContext>,
}

impl Invocation {
    /// `user`'s command line, for the extension that `context` belongs to.
    pub fn new(
        context: Arc<dyn ChannelContext>,
        user: Actor,
        arguments: clap::ArgMatches,
        catalogs: Vec<PathBuf>,
    ) -> Self {
        let (harness, folders) = (context.harness(), context.folders());
        Self { harness, user, folders, arguments, catalogs, context }
    }

    /// The subcommand's own arguments, as the type that derives them.
    pub fn parse<A: clap::FromArgMatches>(&self) -> Result<A> {
        let own = self.arguments.subcommand().map_or(&self.arguments, |(_, own)| own);
        A::from_arg_matches(own).map_err(|error| Error::new(Code::BAD_REQUEST, error.to_string()))
    }
}

/// How a command ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Status {
    /// It completed.
    Success = 0,
    /// A run failed, hit a limit or was interrupted, or a check failed.
    Failure = 1,
    /// The usage, request or catalog is wrong.
    Usage = 2,
    /// A run was refused.
    Refused = 3,
    /// A run completed with a denied call, under `--fail-on-deny`.
    Denied = 4,
    /// A run was cancelled.
    Cancelled = 130,
}

impl From<&Error> for Status {
    fn from(error: &Error) -> Self {
        match &error.code {
            code if code.is_refusal() => Self::Refused,
            code if [Code::BAD_REQUEST, Code::CATALOG_INVALID, Code::NOT_FOUND].contains(code) => {
                Self::Usage
            }
            code if *code == Code::CANCELLED => Self::Cancelled,
            _ => Self::Failure,
        }
    }
}

impl From<Status> for ExitCode {
    fn from(status: Status) -> Self {
        Self::from(status as u8)
    }
}
