//! End-to-end tests of the real binary: its own commands, and how the parts work together.
//! Each extension's tests are in its own crate.
#![cfg(test)]

mod authority;
mod command_line;
mod custom_binary;
mod doctor;
mod embedding;
mod gc;
mod launch;
mod limits;
mod llm_connect;
mod models;
mod network;
mod plain_names;
mod policy;
mod profiles;
mod prove;
mod results;
mod runs;
mod scopes;
mod settings;
mod verify;
mod workspace;
