//! The contract types, extension traits and registry of glas-harness.
//!
//! An extension implements one of [`rein::Rein`], [`channel::Channel`], [`tool::ToolBackend`],
//! [`memory::Memory`] or
//! [`sandbox::SandboxProvider`] and announces itself with [`register_extension!`]. A caller holds a
//! [`harness::Harness`].
//!
//! Traits whose names end in `Context` are implemented by Glas and may gain methods.

#![warn(missing_docs)]

/// Shows a unit variant under its serialized name, so that each name is written once.
macro_rules! display_as_serialized {
    ($($name:ty),*) => {$(
        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                serde::Serialize::serialize(self, f)
            }
        }
    )*};
}

pub mod actor;
pub mod approval;
pub mod calls;
pub mod channel;
pub mod chat;
pub mod check;
pub mod common;
pub mod digest;
pub mod error;
pub mod event;
pub mod evidence;
pub mod folders;
pub mod harness;
pub mod id;
pub mod image;
pub mod journal;
pub mod jsonrpc;
pub mod launch;
pub mod memory;
pub mod model;
pub mod outside;
pub mod period;
pub mod plan;
pub mod profile;
pub mod proposal;
pub mod registry;
pub mod rein;
pub mod remote;
pub mod request;
pub mod review;
pub mod run;
pub mod sandbox;
pub mod series;
pub mod session;
pub mod setup;
pub mod subcommand;
pub mod text;
pub mod tool;
pub mod transcript;
pub mod usage;
pub mod workspace;

pub use async_trait::async_trait;
pub use error::{Code, Error, Result};
#[doc(hidden)]
pub use inventory;
pub use jiff::Timestamp;
pub use secrecy::{ExposeSecret, SecretString};
