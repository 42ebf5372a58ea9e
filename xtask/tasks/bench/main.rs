//! `cargo xtask bench`: what governance costs, beside baselines from the same minute.

#![expect(clippy::print_stderr, clippy::print_stdout, reason = "the table is the output")]

mod agents;
mod background;
mod bare;
mod baselines;
mod bulk;
mod cargo;
mod chart;
mod claude;
mod disk;
mod finding;
mod fleet;
mod growth;
mod harness;
mod large;
mod launch;
mod limits;
mod memory;
mod native;
mod notes;
mod peers;
mod results;
mod serve;
mod ssh;
mod table;
mod tenfold;

use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, ensure};
use xtask::scratch::{self, Scratch};

use table::Row;

type Measure = fn(&Scratch, Effort) -> Result<Vec<Row>>;

/// Each row, and the flags that choose it with its like. The empty one stands for no flag.
const MEASURES: &[(&str, &[&str], Measure)] = &[
    ("native", &["", "--peers"], native::measure),
    ("limits", &[""], limits::measure),
    ("results", &[""], results::measure),
    ("peers", &["--peers"], peers::measure),
    ("claude", &["", "--peers"], claude::measure),
    ("launch", &[""], launch::measure),
    ("large", &["", "--peers"], large::measure),
    ("growth", &[""], growth::measure),
    ("tenfold", &[""], tenfold::measure),
    ("disk", &[""], disk::measure),
    ("bulk", &[""], bulk::measure),
    ("cargo", &[""], cargo::measure),
    ("notes", &[""], notes::measure),
    ("ssh", &[""], ssh::measure),
    ("crowd", &[""], serve::crowd),
    ("endurance", &[""], serve::endurance),
    ("listing", &[""], serve::listing),
    ("finding", &[""], finding::measure),
    ("postgres", &["--fleet"], fleet::postgres),
    ("workers", &["--fleet"], fleet::workers),
];
const SMOKE: &str = "--smoke";

/// How much is measured.
#[derive(Clone, Copy, PartialEq)]
enum Effort {
    Full,
    /// Enough to see that the benchmark works. Its figures mean nothing.
    Smoke,
}

fn main() -> std::process::ExitCode {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    xtask::exit(match arguments.as_slice() {
        [flag, rest @ ..] if flag == bare::INSIDE => bare::inside(rest),
        _ => bench(arguments.iter().skip(1).map(String::as_str).collect()),
    })
}

fn bench(mut chosen: Vec<&str>) -> Result<()> {
    let effort = if chosen.contains(&SMOKE) { Effort::Smoke } else { Effort::Full };
    chosen.retain(|word| *word != SMOKE);
    let names: Vec<_> = MEASURES.iter().map(|(name, ..)| *name).collect();
    for word in &chosen {
        let is_known = MEASURES.iter().any(|(name, flags, _)| word == name || flags.contains(word));
        ensure!(is_known, "there is no row `{word}`; choose from {}", names.join(", "));
    }
    chosen.extend(chosen.is_empty().then_some(""));
    let binary = scratch::binary()?;
    let load = fs_err::read_to_string("/proc/loadavg")?;
    let (mut rows, mut failures) = (Vec::new(), Vec::new());
    for (name, flags, measure) in MEASURES {
        if chosen.iter().any(|word| word == name || flags.contains(word)) {
            xtask::heading(&format!("Measuring {name}"));
            // Beside the binary: the temporary folder is often in memory, where a commit is free.
            let folder = binary.parent().context("the binary has no folder")?;
            match measure(&Scratch::new(&binary, folder)?, effort) {
                Ok(measured) => rows.extend(measured),
                Err(error) => failures.push(format!("{name}: {error:#}")),
            }
        }
    }
    eprintln!();
    print!("{}", table::render(&rows));
    println!(
        "\n{} {} cores; load average {} at the start.",
        match effort {
            Effort::Full => "Medians, with the quartiles.",
            Effort::Smoke => "A smoke test with small counts: the figures mean nothing.",
        },
        std::thread::available_parallelism()?,
        load.split(' ').next().unwrap_or_default(),
    );
    ensure!(failures.is_empty(), "{}", failures.join("\n"));
    Ok(())
}

impl Effort {
    /// That many results of `round`, after one that makes the store and warms the page cache.
    fn rounds<T>(self, count: u32, mut round: impl FnMut() -> Result<T>) -> Result<Vec<T>> {
        round()?;
        let count = if self == Self::Full { count } else { 1 };
        let rounds = (0..count).map(|_| round().inspect(|_| eprint!("."))).collect();
        eprintln!();
        rounds
    }

    /// How many calls or notes stand for `full`.
    fn count(self, full: u32) -> u32 {
        if self == Self::Full { full } else { full / 25 }
    }
}

/// What `work` gives, and how long it took.
fn timed<T>(work: impl FnOnce() -> Result<T>) -> Result<(T, Duration)> {
    let started = Instant::now();
    Ok((work()?, started.elapsed()))
}

fn milliseconds(time: Duration) -> f64 {
    time.as_secs_f64() * 1000.0
}
