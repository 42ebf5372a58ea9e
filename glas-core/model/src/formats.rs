//! The wire formats, one folder each. This is the crate's only match on a [`Protocol`].
//!
//! A format's folder has its `client` half, its `relay` half, the `reader` of replies that both use,
//! and the `writer` of the relay's replies.

mod chat;
mod common;
mod messages;
mod responses;
#[cfg(test)]
mod tests;

use glas_core::model::Protocol;

use crate::wire::WireFormat;

pub(crate) fn of(protocol: Protocol) -> &'static dyn WireFormat {
    match protocol {
        Protocol::OpenaiChat => &chat::ChatCompletions,
        Protocol::AnthropicMessages => &messages::Messages,
        Protocol::OpenaiResponses => &responses::Responses,
    }
}
