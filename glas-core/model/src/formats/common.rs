//! Conventions that OpenAI's and Anthropic's APIs have in common. Nothing here applies to a format
//! unless that format calls it.

pub(super) mod cap;
pub(super) mod history;
pub(super) mod links;
pub(super) mod openai;
pub(super) mod reply;
pub(super) mod request;
pub(super) mod tools;
