//! What the default limits and the system call filter add to a cold run.

use anyhow::{Context as _, Result, ensure};
use glas_workspace::{Confinement, Supervisor};
use serde_json::{Value, json};
use xtask::scratch::Scratch;

use crate::harness::{self, Gauge};
use crate::table::{Row, Target};
use crate::{Effort, baselines, milliseconds, timed};

const ROUNDS: u32 = 61;
const LIMITS: [&str; 4] = ["total_memory_mib", "processes", "scratch_mib", "disk_mib"];

pub(crate) fn measure(scratch: &Scratch, effort: Effort) -> Result<Vec<Row>> {
    // The first run writes the profile.
    harness::measure(scratch, (Gauge::Time, 1))?;
    harness::edit_profile(scratch, [("/sandbox/profile", json!("profile.measured"))])?;
    let lifted = LIMITS.iter().map(|name| ((*name).to_owned(), json!("unlimited"))).collect();
    let (default, lifted) = (json!({}), Value::Object(lifted));
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let rounds = effort.rounds(ROUNDS, || {
        Ok([cold_run(scratch, &default)?, cold_run(scratch, &lifted)?, filter(scratch, &runtime)?])
    })?;
    let all = |figure: fn(&[f64; 3]) -> f64| rounds.iter().map(figure).collect();
    let neither = all(|[_, lifted, filter]| lifted - filter);
    Ok(vec![
        Row {
            name: "Cold run with the default limits and the filter",
            unit: "ms",
            samples: all(|[default, ..]| *default),
            target: Target::Times(1.1, "with neither", neither),
        },
        Row {
            name: "Installing the filter",
            unit: "ms",
            samples: all(|[.., filter]| *filter),
            target: Target::None,
        },
    ])
}

/// In the built-in local sandbox, with these limits.
fn cold_run(scratch: &Scratch, limits: &Value) -> Result<f64> {
    let built_in = include_str!("../../../catalog/sandboxes/profile.agent-dev-local.yaml");
    let (head, config) = built_in.split_once("\nconfig:\n").context("the sandbox has no config")?;
    let head = head.replace("profile.agent-dev-local", "profile.measured");
    let entry = format!("{head}\nconfig:\n  limits: {limits}\n{config}");
    scratch.write("glas/catalog/sandboxes/measured.yaml", &entry)?;
    harness::measure(scratch, (Gauge::Time, 1))
}

/// No setting turns the filter off, so the step that installs it is timed by itself.
fn filter(scratch: &Scratch, runtime: &tokio::runtime::Runtime) -> Result<f64> {
    let mut bwrap = baselines::minimal_sandbox(scratch)?;
    bwrap.arg("--as-pid-1");
    let supervisor = runtime.block_on(Supervisor::start_in(bwrap))?;
    let confinement = Confinement { filter: true, ..Confinement::default() };
    let (enforced, time) =
        timed(|| Ok(runtime.block_on(supervisor.confine(confinement, |_| {}))?))?;
    runtime.block_on(supervisor.shutdown())?;
    ensure!(enforced.filter, "the filter is not in force on this machine");
    Ok(milliseconds(time))
}
