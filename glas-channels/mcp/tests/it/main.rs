//! The MCP gateway: proposals from an agent that runs elsewhere.
#![cfg(test)]

mod client;
mod http;
mod proposals;
mod protocol;
mod support;
