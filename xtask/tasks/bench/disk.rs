//! What sessions take of the disk, when nobody runs `gc`.

use anyhow::{Context as _, Result, ensure};
use xtask::scratch::Scratch;

use crate::Effort;
use crate::harness::{self, Gauge};
use crate::table::{Row, Target};

const RUNS: u32 = 50;
const REPO_MEGABYTES: u32 = 100;
const CALLS: u32 = 40;
/// Adds 0.4 MB of lines that never repeat.
const APPEND: &str = "base64 /dev/urandom | head -c 400000 >> grows.txt; ";

pub(crate) fn measure(scratch: &Scratch, effort: Effort) -> Result<Vec<Row>> {
    Ok(vec![growing_file(scratch, effort)?, many_sessions(scratch, effort)?])
}

fn growing_file(scratch: &Scratch, effort: Effort) -> Result<Row> {
    // This makes the store, whose empty size is not the file's doing.
    harness::measure(scratch, (Gauge::Time, 1))?;
    let (before, calls) = (megabytes(scratch, "glas")?, effort.count(CALLS));
    let glas = &mut harness::command(scratch);
    let (_, evidence) = harness::checked_run(scratch, glas, (Gauge::Time, calls), APPEND)?;
    ensure!(evidence.changes.is_some_and(|made| made.files.len() == 1), "no file has grown");
    Ok(Row {
        name: "The disk for a file that grows to 16 MB over 40 calls",
        unit: "MB",
        samples: vec![megabytes(scratch, "glas")? - before],
        target: Target::Times(4.0, "the file", vec![0.4 * f64::from(calls)]),
    })
}

fn many_sessions(scratch: &Scratch, effort: Effort) -> Result<Row> {
    harness::renew_data_folder(scratch)?;
    let size = effort.count(REPO_MEGABYTES);
    let fill = format!(
        "head -c {size}MB /dev/urandom | split -b 1MB - data-; git add .; git commit -qm Data"
    );
    xtask::run(scratch.command("sh".as_ref()).args(["-ec", &fill]))?;
    for _ in 0..effort.count(RUNS) {
        harness::checked_run(scratch, &mut harness::command(scratch), (Gauge::Time, 1), "ls; ")?;
    }
    Ok(Row {
        name: "The disk after 50 runs of `ls` on a 100 MB repo",
        unit: "MB",
        samples: vec![megabytes(scratch, "glas")?],
        target: Target::Under(600.0),
    })
}

/// What a folder takes of the disk. A file with several names counts once.
pub(crate) fn megabytes(scratch: &Scratch, folder: &str) -> Result<f64> {
    let mut du = scratch.command("du".as_ref());
    let said = xtask::output(du.args(["-s", "--block-size=1"]).arg(scratch.path(folder)))?;
    Ok(said.split_whitespace().next().context("du printed nothing")?.parse::<f64>()? / 1e6)
}
