//! The pinned Claude Code under Glas, beside the same run with nothing around it.

use std::path::Path;

use anyhow::{Context as _, Result};
use serde_json::{Value, json};
use xtask::provision::Tools;
use xtask::scratch::Scratch;

use crate::agents::{CLAUDE_CODE, CLAUDE_MODEL, claude_program};
use crate::harness::{self, Gauge};
use crate::table::{Row, Target};
use crate::{Effort, bare, milliseconds, timed};

const ROUNDS: u32 = 11;
const CALLS: u32 = 50;
const TOOLS: &str =
    "read_file, write_file, search_replace, grep, list_dir, run_terminal_cmd, task, todo_write";

pub(crate) fn measure(scratch: &Scratch, effort: Effort) -> Result<Vec<Row>> {
    let calls = effort.count(CALLS);
    write_entries(scratch, &fs_err::canonicalize(claude_program(Tools::locate()?.folder()))?)?;
    let round = || {
        let (governed, tools) = governed(scratch, calls)?;
        Ok((governed, bare::measure(scratch, &CLAUDE_CODE, (Gauge::Time, calls), &tools)?))
    };
    let (samples, bare) = effort.rounds(ROUNDS, round)?.into_iter().unzip();
    let target = Target::Times(1.15, "bare", bare);
    Ok(vec![Row { name: "Claude Code under Glas, 50 calls", unit: "ms", samples, target }])
}

/// The milliseconds of a whole run under Glas, and the tools that the model was offered.
fn governed(scratch: &Scratch, calls: u32) -> Result<(f64, String)> {
    let model = bare::script(&CLAUDE_CODE, calls, "");
    write_profile(scratch, &model.base_url())?;
    let (ended, time) = timed(|| Ok(harness::command(scratch).output()?))?;
    harness::check(&ended, &model, calls)?;
    Ok((milliseconds(time), bare::offered(&model)))
}

/// The profile that uses the entries of [`write_entries`], and the model at `base_url`.
pub(crate) fn write_profile(scratch: &Scratch, base_url: &str) -> Result<()> {
    let route = json!({ "protocol": "anthropic-messages", "base_url": base_url });
    scratch.use_model("anthropic", CLAUDE_MODEL, route)?;
    let fields = [
        ("/rein", json!({ "id": "rein-bench", "requires": [], "enforcement": "gated" })),
        ("/tool_profile", json!("tools.bench@1.0.0")),
        ("/model/max_output_tokens", Value::Null),
        ("/model/temperature", Value::Null),
    ];
    harness::edit_profile(scratch, fields)
}

/// The rein, and the rules of `tools.agent-dev` on only those tools that the bare agent has too.
pub(crate) fn write_entries(scratch: &Scratch, program: &Path) -> Result<()> {
    let rein = json!({
        "contract_version": "1.0", "id": "rein-bench", "extension": "claude-code",
        "capabilities": ["shell_execution"], "config": { "program": program },
    });
    let built_in = include_str!("../../../catalog/tools/tools.agent-dev.yaml");
    let (_, rules) = built_in.split_once("\ndefault:").context("tools.agent-dev has no default")?;
    let tools = format!(
        "contract_version: '1.0'\nid: tools.bench\nversion: 1.0.0\ntools: [{TOOLS}]\ndefault:{rules}"
    );
    for (folder, entry) in [("reins", rein.to_string()), ("tools", tools)] {
        let folder = scratch.path("glas/catalog").join(folder);
        fs_err::create_dir_all(&folder)?;
        fs_err::write(folder.join("bench.yaml"), entry)?;
    }
    Ok(())
}
