//! What keeping its result adds to a call.

use anyhow::{Result, ensure};
use xtask::scratch::Scratch;

use crate::Effort;
use crate::harness;
use crate::table::{Row, Target};

const ROUNDS: u32 = 41;
const FURTHER_CALLS: u32 = 50;
/// About 2 KiB of output, and an edit. The line that each call adds makes both differ from call to call.
const WORK: &str = "printf '%2000s\\n' | tee -a notes.txt; ";

pub(crate) fn measure(scratch: &Scratch, effort: Effort) -> Result<Vec<Row>> {
    let calls = effort.count(FURTHER_CALLS);
    let rounds = effort.rounds(ROUNDS, || {
        Ok((further_call(scratch, calls, true)?, further_call(scratch, calls, false)?))
    })?;
    let (kept, not_kept) = rounds.into_iter().unzip();
    Ok(vec![Row {
        name: "A call whose result and diff are kept",
        unit: "ms",
        samples: kept,
        target: Target::Times(1.1, "not kept", not_kept),
    }])
}

fn further_call(scratch: &Scratch, calls: u32, keep: bool) -> Result<f64> {
    let time = harness::further_call(calls, |run| {
        let mut glas = harness::command(scratch);
        glas.env("GLAS_RESULTS__KEEP", keep.to_string());
        Ok(harness::checked_run(scratch, &mut glas, run, WORK)?.0)
    })?;
    let shown = scratch.glas(&["transcript", "last", "--json"]).output()?;
    let has_text = String::from_utf8_lossy(&shown.stdout).contains("ran-7\\n");
    ensure!(shown.status.success() && has_text == keep, "the setting had no effect");
    Ok(time)
}
