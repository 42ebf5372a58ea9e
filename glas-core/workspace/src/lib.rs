//! Confined file access and supervised processes, shared by sandbox providers and by whatever
//! starts a program on the host.
//!
//! - [`Supervisor`] starts programs that cannot outlive this process, and [`HostProgram`] runs one
//!   to its end.
//! - [`Confinement`] holds those of a sandbox to limits, and filters their system calls.
//! - [`capture`] collects a program's output within limits of time and size.
//! - [`agent`] finds an outside agent and talks to it.
//! - [`Tree`] reads and writes in a folder that someone else controls.
//! - [`LocalWorkspace`] joins a supervisor and a tree into a
//!   [`Workspace`](glas_core::workspace::Workspace).

#![warn(missing_docs)]

pub mod agent;
mod bash;
mod capture;
mod confinement;
mod environment;
mod local;
mod relative;
mod supervisor;
mod tree;

pub use bash::{LOGIN_PATH_SCRIPT, keep_login_path};
pub use capture::{Captured, HostProgram, OutputWatcher, capture, capture_watched};
pub use confinement::{Confinement, Enforced};
pub use environment::{SANDBOX_HOST_NAME, base_environment, check_config};
pub use local::LocalWorkspace;
pub use relative::{down_to, path_from};
pub use supervisor::{Supervisor, WAIT_FOR_CHILDREN};
pub use tree::{Layout, Tree, failure as file_failure};
