//! The client against real HTTP servers on loopback.
#![cfg(test)]

mod billing;
mod calls;
mod failures;
mod images;
mod llama;
mod reasoning;
mod relay;
mod requests;
mod schemas;
mod support;
