//! What the reins of outside agents share: finding the program, briefing it, and talking to it.

mod brief;
mod lines;
mod patch;
mod path;
mod program;

pub use brief::{instructions, prompt};
pub use lines::{JsonLines, failure};
pub use patch::{BEGIN_PATCH, map_patch};
pub use path::plain_path;
pub use program::{Program, check_program};
