//! Senders, threads, commands and approvals, shared by the chat channels of glas-harness.
//!
//! A chat channel implements [`Transport`], which only carries messages, and registers
//! [`extension`] of it. This crate adds the settings, pairing, a session for each sender in each
//! thread, commands, approvals, rate limits, and a durable inbox and outbox.
//!
//! ```no_run
//! use std::sync::Arc;
//!
//! use glas_conversation::{Inbox, Incoming, Outgoing, Transport, Undelivered};
//! use glas_core::channel::ChannelContext;
//! use glas_core::registry::NoConfig;
//! use glas_core::{Result, async_trait};
//! # async fn next_page() -> Result<(String, String, String)> { std::future::pending().await }
//! # async fn acknowledge(_: &str) -> Result<()> { Ok(()) }
//! # async fn page(_: &str, _: &str) -> Result<()> { Ok(()) }
//!
//! struct Pager;
//!
//! #[async_trait]
//! impl Transport for Pager {
//!     const ID: &'static str = "pager";
//!     const MAX_LENGTH: usize = 160;
//!     type Config = NoConfig;
//!
//!     async fn open(_: &NoConfig, _: Arc<dyn ChannelContext>) -> Result<Self> {
//!         Ok(Self)
//!     }
//!
//!     async fn receive(&self, inbox: &Inbox) -> Result<()> {
//!         loop {
//!             let (id, sender, text) = next_page().await?;
//!             let thread = sender.clone();
//!             let message = Incoming { id: id.clone(), thread, sender, text, ..Incoming::default() };
//!             inbox.accept(message).await?;
//!             acknowledge(&id).await?;
//!         }
//!     }
//!
//!     async fn send(&self, message: &Outgoing) -> Result<(), Undelivered> {
//!         Ok(page(&message.thread, &message.text).await?)
//!     }
//! }
//!
//! glas_core::register_extension!(glas_conversation::extension::<Pager>("Runs from a pager"));
//! ```

#![warn(missing_docs)]

mod asking;
mod changes;
mod channel;
mod code;
mod command;
mod follow;
mod intake;
mod jobs;
mod message;
mod outbox;
mod pairing;
mod prompt;
mod queue;
mod rate_limit;
mod records;
mod service;
mod settings;
mod split;
mod state;
mod table;
mod transport;

pub use channel::extension;
pub use message::{Attachment, Button, Incoming, Outgoing, Receipt, Undelivered};
pub use transport::{Inbox, Transport};
