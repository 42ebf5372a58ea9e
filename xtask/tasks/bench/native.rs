//! What a short run of the native rein costs: its start, each call and its memory.

use anyhow::Result;
use xtask::scratch::Scratch;

use crate::baselines::{self, Baseline};
use crate::harness::{self, Gauge};
use crate::table::{Row, Target};
use crate::{Effort, milliseconds};

const ROUNDS: u32 = 31;
const FURTHER_CALLS: u32 = 50;

/// One sample of each figure.
struct Round {
    bare_bwrap: f64,
    cold_run: f64,
    floor: f64,
    further_call: f64,
    peak_memory: f64,
}

pub(crate) fn measure(scratch: &Scratch, effort: Effort) -> Result<Vec<Row>> {
    let floor = Baseline::new(scratch)?;
    Ok(rows(&effort.rounds(ROUNDS, || round(scratch, &floor, effort.count(FURTHER_CALLS)))?))
}

fn round(scratch: &Scratch, floor: &Baseline, calls: u32) -> Result<Round> {
    let bare_bwrap = baselines::bare_bwrap(scratch)?;
    let cold_run = harness::measure(scratch, (Gauge::Time, 1))?;
    let floor = floor.time(calls)?;
    let long_run = harness::measure(scratch, (Gauge::Time, 1 + calls))?;
    Ok(Round {
        bare_bwrap: milliseconds(bare_bwrap),
        cold_run,
        floor: milliseconds(floor / calls),
        further_call: (long_run - cold_run) / f64::from(calls),
        peak_memory: harness::measure(scratch, (Gauge::Memory, 1 + calls))?,
    })
}

fn rows(rounds: &[Round]) -> Vec<Row> {
    let all = |figure: fn(&Round) -> f64| rounds.iter().map(figure).collect();
    vec![
        Row {
            name: "Cold run with one shell call",
            unit: "ms",
            samples: all(|round| round.cold_run),
            target: Target::Times(8.0, "bare bwrap", all(|round| round.bare_bwrap)),
        },
        Row {
            name: "Each further call",
            unit: "ms",
            samples: all(|round| round.further_call),
            target: Target::Times(2.0, "floor", all(|round| round.floor)),
        },
        Row {
            name: "Peak memory",
            unit: "MiB",
            samples: all(|round| round.peak_memory),
            target: Target::Under(30.0),
        },
    ]
}
