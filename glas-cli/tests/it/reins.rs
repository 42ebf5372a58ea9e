//! The conformance suite on every built-in rein, and what is particular to each agent.

mod acp;
mod claude_code;
mod codex;
mod native;
mod opencode;
mod workdir;

use std::path::PathBuf;

use glas_core::model::Protocol;
use glas_testkit::rein::{Dialect, Subject};

/// A rein of this binary, with no config.
fn subject(extension: &'static str, protocol: Protocol, dialect: Dialect) -> Subject {
    Subject::new(extension, protocol, dialect, glas_testkit::open!())
}

/// A pinned agent's file below `node_modules`, such as `.bin/claude`.
fn installed(file: &str) -> PathBuf {
    crate::support::installed(&format!("agents/node_modules/{file}"))
}
