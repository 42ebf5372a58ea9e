//! The relay: an outside agent's only way to its model.

mod calls;
mod exchange;
mod governor;
mod reply;
mod request;
mod responder;
mod server;

use glas_core::Error;
use glas_core::workspace::Listener;
pub use governor::{Amendment, Fault, Governor, RelayedRequest, Release, Turn};

use crate::ModelEndpoint;
use crate::transport::ModelTransport;

/// The tool, which no agent has, that a withheld call names.
pub const WITHHELD_TOOL: &str = "glas_withheld";

/// Serves the agent until an error ends the run, and returns that error. It spawns no task, so no
/// method of the governor runs once the future is dropped.
pub async fn serve(
    listener: Box<dyn Listener>,
    endpoint: ModelEndpoint,
    key: &str,
    governor: &dyn Governor,
) -> Error {
    match ModelTransport::new(&endpoint) {
        Ok(transport) => {
            server::run(&*listener, &RelayContext { endpoint, transport, key, governor }).await
        }
        Err(error) => error,
    }
}

/// What all the requests of one run share.
struct RelayContext<'a> {
    endpoint: ModelEndpoint,
    transport: ModelTransport,
    /// The placeholder that the agent has for a key.
    key: &'a str,
    governor: &'a dyn Governor,
}
