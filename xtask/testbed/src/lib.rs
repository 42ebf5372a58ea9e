//! Internal to glas-harness: what the end-to-end tests of all its crates share.
//!
//! A [`World`] is a scratch machine on which a test runs the real binary.

#![expect(
    clippy::expect_used,
    clippy::indexing_slicing,
    clippy::panic,
    clippy::print_stderr,
    clippy::unwrap_used,
    reason = "a failed check is a failed test"
)]

mod binary;
mod catalog;
pub mod chat;
pub mod company;
mod emulator;
pub mod fleet;
pub mod launch;
mod process;
pub mod reporting;
pub mod results;
pub mod runaway;
pub mod server;
pub mod shell;
pub mod subagents;
pub mod waiting;
pub mod workdir;
mod world;

pub use glas_counterparts::installed;

pub use self::binary::binary;
pub use self::catalog::PROFILE;
pub use self::emulator::{Emulator, on_terminal};
pub use self::process::{Ran, Running};
pub use self::world::{SECRET, World, wait_for};

/// A pinned agent's file below `node_modules`, such as `.bin/claude`.
pub fn installed_agent(file: &str) -> std::path::PathBuf {
    installed(&format!("agents/node_modules/{file}"))
}
