//! Input to a running command, which may be a shell and is judged as if it were.

use glas_core::outside::{INPUT_TO, MappedCall};
use glas_core::plan::{Effect, Part, Plan};
use serde_json::Value;

use crate::mapping::{unclear, unreadable};

const CTRL_C: char = '\u{3}';

pub(crate) fn map(input: &str, process: &Value) -> MappedCall {
    let mut call = MappedCall::shell(input, None).with_argument(INPUT_TO, process.clone());
    // Waiting for output and interrupting start nothing.
    if input.chars().all(|key| key == CTRL_C) {
        call.plan = Plan::one(Part::new(Effect::Session));
        return call;
    }
    let lines = input.replace("\r\n", "\n").replace('\r', "\n");
    call.plan = Plan::Shell(lines.clone());
    if !stands_alone(&lines) {
        return unreadable(call);
    }
    // A redirection starts in a folder that is not known.
    if lines.contains(['<', '>']) { unclear(call) } else { call }
}

/// Whether a shell would do just what `lines` say, whatever was typed before and comes after.
fn stands_alone(lines: &str) -> bool {
    let Some(lines) = lines.strip_suffix('\n') else {
        return false;
    };
    // Editing keys and history rewrite a line.
    let misleads = |key: char| (key.is_control() && key != '\n') || key == '!';
    // A program may take the first line, and leave the inside of a quote to the shell.
    let spans = lines.contains('\n') && lines.contains(['\'', '"', '`', '\\']);
    let edits_history = lines.lines().any(|line| line.starts_with('^'));
    !(lines.contains(misleads) || spans || edits_history || lines.ends_with('\\'))
}
