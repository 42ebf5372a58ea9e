//! Whether ten times the work takes more than ten times the time or the memory.

use anyhow::{Context as _, Result};
use serde_json::json;
use xtask::scratch::Scratch;

use crate::harness::{self, Gauge};
use crate::table::{Row, Target};
use crate::{Effort, large, serve};

const ROUNDS: u32 = 3;

/// Gets ready for that much work, and gives what measures it.
type Prepare = for<'a> fn(&'a Scratch, u32) -> Result<Run<'a>>;
type Run<'a> = Box<dyn Fn(Gauge) -> Result<f64> + 'a>;

/// Each row's name, and how much is usual.
const KINDS: [(&str, u32, Prepare); 5] = [
    ("A run of 1,000 calls", 100, calls),
    ("A first run in 50,000 files", 5000, files),
    ("A call that prints 250 MB", 25, output),
    ("A run of 20 calls under 1,000 rules", 100, rules),
    ("A run with 100,000 stored", 10_000, stored),
];

pub(crate) fn measure(first: &Scratch, effort: Effort) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    for (name, usual, prepare) in KINDS {
        let sample = |size: u32| -> Result<(Vec<f64>, Vec<f64>)> {
            let scratch = Scratch::new(&xtask::scratch::binary()?, &first.path(""))?;
            // This writes the profile.
            harness::measure(&scratch, (Gauge::Time, 1))?;
            let run = prepare(&scratch, size)?;
            let round = || Ok((run(Gauge::Time)?, run(Gauge::Memory)?));
            Ok(effort.rounds(ROUNDS, round)?.into_iter().unzip())
        };
        let (tenth, whole) = (sample(effort.count(usual))?, sample(10 * effort.count(usual))?);
        for (unit, samples, tenth) in [("ms", whole.0, tenth.0), ("MiB", whole.1, tenth.1)] {
            rows.push(Row { name, unit, samples, target: Target::Times(10.0, "a tenth", tenth) });
        }
    }
    Ok(rows)
}

fn calls(scratch: &Scratch, calls: u32) -> Result<Run<'_>> {
    harness::make_room(scratch, calls)?;
    Ok(Box::new(move |gauge| harness::measure(scratch, (gauge, calls))))
}

fn files(scratch: &Scratch, files: u32) -> Result<Run<'_>> {
    large::make_repo(scratch, "large", files)?;
    Ok(Box::new(|gauge| {
        harness::renew_data_folder(scratch)?;
        Ok(large::start(scratch, "../large", gauge)?.0)
    }))
}

#[expect(clippy::unnecessary_wraps, reason = "the same signature as the others")]
fn output(scratch: &Scratch, megabytes: u32) -> Result<Run<'_>> {
    let flood = format!("yes a line of output | head -c {megabytes}MB; echo; ");
    Ok(Box::new(move |gauge| {
        Ok(harness::checked_run(scratch, &mut harness::command(scratch), (gauge, 1), &flood)?.0)
    }))
}

/// Half of them name commands, and half paths.
fn rules(scratch: &Scratch, count: u32) -> Result<Run<'_>> {
    let rule = |number: u32| {
        let (field, pattern) = match number % 2 {
            0 => ("commands", format!("tool-{number} deploy *")),
            _ => ("paths", format!("vault-{number}/**")),
        };
        json!({ "id": format!("rule-{number}"), "decision": "deny", field: [pattern] })
    };
    let work =
        json!({ "id": "work", "decision": "allow", "effects": ["read", "write", "execute"] });
    let rules: Vec<_> = (1..count).map(rule).chain([work]).collect();
    let tools = json!({
        "contract_version": "1.0", "id": "tools.many", "version": "1.0.0", "default": "deny",
        "tools": ["run_terminal_cmd"], "require_undo": false, "rules": rules,
    });
    scratch.write("glas/catalog/tools/many.yaml", &tools.to_string())?;
    harness::edit_profile(scratch, [("/tool_profile", json!("tools.many@1.0.0"))])?;
    Ok(Box::new(|gauge| harness::measure(scratch, (gauge, 20))))
}

fn stored(scratch: &Scratch, runs: u32) -> Result<Run<'_>> {
    let store = rusqlite::Connection::open(scratch.path("glas/store.db"))?;
    let first: String = store.query_row("SELECT id FROM runs", (), |row| row.get(0))?;
    serve::copy_run(scratch, &first, 1, runs).context("cannot fill the store")?;
    Ok(Box::new(|gauge| harness::measure(scratch, (gauge, 1))))
}
