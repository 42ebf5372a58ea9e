//! The MCP gateway, against the official client and conformance suite.
#![cfg(test)]

#[expect(dead_code, reason = "the quick tests use the rest")]
#[path = "../it/client.rs"]
mod client;
mod official;
#[path = "../it/support.rs"]
mod support;
