//! The console in Chromium, and the API under Schemathesis.
#![cfg(test)]

mod console;
mod schemathesis;
mod usage;
#[path = "../it/writes.rs"]
mod writes;
