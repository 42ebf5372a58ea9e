//! What the relay asks of the gateway. The relay knows wire formats, and decides nothing.

use std::borrow::Cow;
use std::sync::Arc;

use glas_core::model::{ModelReply, TokenUsage};
use glas_core::plan::Effect;
use glas_core::tool::{ToolResult, ToolSpec};
use glas_core::{Error, Result, async_trait};

use crate::Billing;

/// One run's authority over its agent's model traffic. An error from any method ends the run.
#[async_trait]
pub trait Governor: Send + Sync {
    /// Whether the call with this id was released and has had no result yet.
    fn awaits(&self, call_id: &str) -> bool;

    /// Records the results of [awaited](Self::awaits) calls that a request carries, as the agent gave them.
    /// It runs to its end even if the agent hangs up. `offers_tools` is as in [`RelayedRequest`].
    async fn report(&self, results: Vec<ToolResult>, offers_tools: bool) -> Result<()>;

    /// Takes a turn from the budget, which may wait. If the future is dropped, no turn is taken.
    async fn begin(&self, request: RelayedRequest) -> Result<Box<dyn Turn + '_>>;

    /// Learns why a request could not be passed on. `Ok` means that the agent is told.
    fn refused(&self, cause: &str) -> Result<()>;

    /// What to change about a call wherever a request repeats it. Ask after [`begin`](Self::begin).
    fn amendment(&self, call_id: &str) -> Option<Arc<Amendment>>;

    /// Whether any amendment is under a [message's key](super::MESSAGE_KEY), and not a call's id.
    fn amends_messages(&self) -> bool {
        false
    }

    /// `text` without known secrets.
    fn mask<'a>(&self, text: &'a str) -> Cow<'a, str>;

    /// Whether a tool that the provider would run may stay in a request. Its `name` has no version
    /// in it, and its effect is `network` for search and fetch, and otherwise `external`.
    fn allows_hosted(&self, name: &str, effect: Effect) -> bool;

    /// The headers that together mark a request as a subagent's. The first names the subagent.
    fn subagent_headers(&self) -> &[&str] {
        &[]
    }

    /// The gateway's own tools, to add to each request that offers any.
    fn added_tools(&self) -> &[ToolSpec];
}

/// What the gateway learns of a request.
#[derive(Clone, Debug)]
pub struct RelayedRequest {
    /// Whether it offers tools that the agent runs. A side request, as for a title, offers none.
    pub offers_tools: bool,
    /// The size of its body, from which its input tokens can be estimated.
    pub bytes: usize,
    /// The cap on the reply that the request itself asks for, before the relay lowers it. Where it
    /// sets two, this is the higher, as the provider may follow either.
    pub max_output_tokens: Option<u64>,
    /// The subagent that its [headers](Governor::subagent_headers) name, if any.
    pub subagent: Option<String>,
}

/// A request that has been admitted, until its reply is decided or has failed.
#[async_trait]
pub trait Turn: Send + Sync {
    /// The most tokens that the budget leaves for the reply.
    fn allowance(&self) -> u64;

    /// Receives more of the reply's text, as it streams.
    fn text(&self, more: &str);

    /// Receives what the provider said of the price, before the turn is decided or fails.
    fn billed(&self, _billing: Billing) {}

    /// Charges the whole reply and decides its calls, which may wait for a person. `originals` has
    /// each call in the form that [`Amendment::original`] gives back. Returns a release for each.
    async fn decide(
        self: Box<Self>,
        reply: ModelReply,
        originals: Vec<String>,
    ) -> Result<Vec<Release>>;

    /// Ends a turn whose agent has hung up, with what the provider had reported by then.
    fn abandon(self: Box<Self>, _usage: Option<TokenUsage>) {}

    /// Ends a turn that has no reply. `Ok` means that the agent is told, and may try again.
    fn fail(self: Box<Self>, error: Error, fault: Fault, usage: Option<TokenUsage>) -> Result<()>;
}

/// Why a turn has no reply.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// The provider answered with this HTTP status, or its equal inside a stream.
    Status(u16),
    /// It could not be reached, stalled, or sent what cannot be understood.
    Broken,
}

/// What the agent gets in place of one call.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Release {
    /// Unique in the session; it may differ from the provider's.
    pub id: String,
    /// Whether the agent gets a call of a tool that does not exist, with no arguments.
    pub withheld: bool,
    /// The arguments that were decided on, if they are not the model's.
    pub arguments: Option<serde_json::Value>,
    /// What the agent's screen shows before the call, after [`REMARK`](super::REMARK). The agent
    /// keeps it as the model's text, so it is taken out of later requests.
    pub remark: Option<String>,
}

/// How the model's view of a call differs from the agent's.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Amendment {
    /// For a withheld call, the call to put back; `text` then replaces its result. Otherwise `text`
    /// is added to the agent's result.
    pub original: Option<String>,
    pub text: String,
    pub is_error: bool,
}
