//! The memory that 500 MiB of new files take, and whether other runs go on meanwhile.

use std::process::Output;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use xtask::scratch::{PROFILE, Scratch};

use crate::harness::{self, Gauge, LINGER, TASK};
use crate::table::{Row, Target};
use crate::{Effort, disk, large};

const MEBIBYTES: u32 = 500;

pub(crate) fn measure(scratch: &Scratch, effort: Effort) -> Result<Vec<Row>> {
    large::make_repo(scratch, "bulk", 1)?;
    let size = effort.count(MEBIBYTES);
    // One file is larger than the target, so it cannot be held whole.
    let (whole, parts) = (size * 2 / 5, size * 3 / 5);
    let fill = format!(
        "mkdir out; head -c {whole}M /dev/urandom > out/whole; \
         head -c {parts}M /dev/urandom | split -b 1M - out/part-; "
    );
    let model = harness::script(1, &fill, LINGER);
    scratch.use_scripted_model(&model.base_url())?;

    let mut small_runs = Vec::new();
    // A small run rewrites the route, so the first waits until the large one has read it.
    let has_begun = || !model.requests().is_empty();
    let mut glas = |arguments: &[&str]| beside(scratch, arguments, has_begun, &mut small_runs);
    let (ended, run) = glas(&["run", "-p", PROFILE, "--repo", "../bulk", "--json", TASK])?;
    let evidence = harness::check(&ended, &model, 1)?;
    let files = evidence.changes.map(|changes| changes.files.len());
    ensure!(files == Some(1 + parts as usize), "the evidence shows {files:?} changed files");
    let (shown, diff) = glas(&["diff", &evidence.run_id])?;
    ensure!(
        shown.stdout.windows(10).any(|bytes| bytes == b"diff --git"),
        "`diff` printed no patch"
    );
    let (_, apply) = glas(&["apply", &evidence.run_id])?;
    ensure!(disk::megabytes(scratch, "bulk/out")? >= f64::from(size), "`apply` left files out");

    let peaks = [
        ("The memory of a run that makes 500 MiB of files", run),
        ("The memory of its `diff`", diff),
        ("The memory of its `apply`", apply),
    ];
    let row =
        |(name, peak)| Row { name, unit: "MiB", samples: vec![peak], target: Target::Under(100.0) };
    let name = "A small run beside those";
    let small = Row { name, unit: "ms", samples: small_runs, target: Target::None };
    Ok(peaks.into_iter().map(row).chain([small]).collect())
}

/// A command's output and peak memory. Once it `has_begun`, small runs follow one another in the
/// same data folder until it ends. Each must complete, and adds its time to `small_runs`.
fn beside(
    scratch: &Scratch,
    arguments: &[&str],
    has_begun: impl Fn() -> bool,
    small_runs: &mut Vec<f64>,
) -> Result<(Output, f64)> {
    let (ended, peak) = std::thread::scope(|scope| {
        let command = scope.spawn(|| Gauge::OwnMemory.of(&mut scratch.glas(arguments)));
        while !command.is_finished() {
            if has_begun() {
                small_runs.push(harness::measure(scratch, (Gauge::Time, 1))?);
            }
            std::thread::sleep(Duration::from_millis(10));
        }
        command.join().map_err(|_| anyhow!("the measuring thread panicked"))?
    })?;
    let said = String::from_utf8_lossy(&ended.stderr);
    ensure!(ended.status.success(), "`{}` failed:\n{said}", arguments.join(" "));
    Ok((ended, peak))
}
