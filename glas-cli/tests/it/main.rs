//! End-to-end tests of the real binary.
#![cfg(test)]

mod authority;
mod channels;
mod command_line;
mod console;
mod custom_binary;
mod doctor;
#[cfg(all(feature = "store-postgres", feature = "channel-temporal"))]
mod fleet;
mod gc;
#[cfg(feature = "import")]
mod import;
mod mcp_gateway;
mod native;
mod network;
mod policy;
mod profiles;
mod prove;
mod real_model;
mod reins;
mod remote;
mod reporting;
mod runs;
mod scopes;
mod serve;
mod settings;
mod support;
mod tool_suite;
mod verify;
mod workspace;
