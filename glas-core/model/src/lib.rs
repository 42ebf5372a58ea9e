//! Internal to glas-harness: model wire formats, the route client and the managed `llama-server`.

mod billing;
mod client;
mod endpoint;
mod failure;
mod formats;
mod llama;
mod llm_connect;
pub mod relay;
mod retry;
mod schema;
mod secrets;
mod transport;
mod wire;

pub use billing::Billing;
pub use client::{ModelClient, Progress};
pub use endpoint::ModelEndpoint;
pub use glas_core::model::Protocol;
pub use llama::{KnownModel, LlamaConfig, LlamaServer, projector_file};
pub use schema::adapt_schema;
