//! What the reins of outside agents share: finding the program, instructing it, and talking to it.

mod instructions;
mod lines;
mod patch;
mod path;
mod program;
mod questions;
mod rpc;

pub use instructions::{instructions, news, prompt};
pub use lines::{JsonLines, failure};
pub use patch::{BEGIN_PATCH, map_patch};
pub use path::plain_path;
pub use program::{Program, check_program};
pub use questions::map_questions;
pub use rpc::{RpcConnection, RpcHandler, text_at};
