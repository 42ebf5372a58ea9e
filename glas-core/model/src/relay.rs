//! The relay: an outside agent's only way to its model.

mod answer;
mod calls;
mod exchange;
mod governor;
mod reply;
mod request;
mod responder;
mod server;

use futures_util::StreamExt as _;
use futures_util::stream::FuturesUnordered;
use glas_core::workspace::Listener;
use glas_core::{Error, Result};
use tokio::sync::mpsc;

pub use self::exchange::{Answered, Exchange};
pub use self::governor::{Amendment, Fault, Governor, RelayedRequest, Release, Turn};
pub use self::request::{MESSAGE_KEY, REMARK};
pub use self::server::accept;
use crate::ModelEndpoint;
use crate::transport::ModelTransport;

/// The tool, which no agent has, that a withheld call names.
pub const WITHHELD_TOOL: &str = "glas_withheld";

/// Serves the agent until an error ends the run, and returns that error. It spawns no task, so no
/// method of the governor runs once the future is dropped.
///
/// A turn runs to its end, and is charged and recorded, even if its client leaves.
pub async fn serve(
    listener: Box<dyn Listener>,
    endpoint: ModelEndpoint,
    key: &str,
    governor: &dyn Governor,
) -> Error {
    let (sender, mut received) = mpsc::unbounded_channel();
    let mut accepting = std::pin::pin!(accept(listener, endpoint.protocol, key, sender));
    let relay = match RelayContext::new(endpoint, governor) {
        Ok(relay) => relay,
        Err(error) => return error,
    };
    let mut exchanges = FuturesUnordered::new();
    loop {
        tokio::select! {
            error = &mut accepting => return error,
            Some(exchange) = received.recv() => exchanges.push(relay.answer(exchange)),
            Some(outcome) = exchanges.next() => if let Err(error) = outcome {
                return error;
            },
        }
    }
}

/// What all the requests of one run share.
pub struct RelayContext<'a> {
    endpoint: ModelEndpoint,
    transport: ModelTransport,
    governor: &'a dyn Governor,
}

impl<'a> RelayContext<'a> {
    pub fn new(endpoint: ModelEndpoint, governor: &'a dyn Governor) -> Result<Self> {
        Ok(Self { transport: ModelTransport::new(&endpoint)?, endpoint, governor })
    }
}
