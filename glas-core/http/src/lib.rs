//! HTTP clients, server-sent events and address checks, shared by glas-harness and its extensions.

#![warn(missing_docs)]

mod client;
mod retry_after;
mod special;
mod sse;

pub use client::{builder, client, is_local, root_cause};
pub use retry_after::requested_wait;
pub use special::is_special;
pub use sse::{EventSplitter, EventTooLarge, MAX_EVENT_BYTES};
