//! One `serve` under load: many runs at once, many in a row, and a long list of them.

mod server;

use std::time::Duration;

use anyhow::{Context as _, Result, anyhow, ensure};
use glas_testkit::{Reply, ScriptedModel};
use serde_json::{Value, json};
use xtask::scratch::{PROFILE, Scratch};

pub(crate) use self::server::{ACTOR, Server};
use crate::table::{Row, Target};
use crate::{Effort, harness, milliseconds, timed};

const AT_ONCE: u32 = 500;
const IN_A_ROW: u32 = 10_000;
const STORED: u32 = 100_000;
const FEW: u32 = 100;
const CLIENTS: u32 = 4;

pub(crate) fn crowd(scratch: &Scratch, effort: Effort) -> Result<Vec<Row>> {
    let (runs, mut arrived) = (effort.count(AT_ONCE), 0);
    // No run may end before every run has made a call, so they are all at work at once.
    let model = ScriptedModel::answering(move |request| {
        let results = request.tool_results();
        arrived += u32::from(results.len() == 1);
        let reply = match results.last() {
            Some(result) if !result.contains("ran-7") => Reply::status(400, "no shell ran"),
            _ if arrived < runs || results.len() < 3 => Reply::shell(harness::sum(1)),
            _ => Reply::text("Done."),
        };
        reply.delay(Duration::from_secs(1))
    });
    scratch.use_scripted_model(&model.base_url())?;
    harness::edit_profile(scratch, [("/limits/max_turns", json!(600))])?;
    let server = Server::start(scratch)?;
    let started = from_clients(runs, || server.start_run())?;
    for run in &started {
        server.verify(&server.completed(run)?)?;
    }
    Ok(vec![Row {
        name: "The gateway's peak memory, with 500 runs at once",
        unit: "MiB",
        samples: vec![server.memory("VmHWM:")?],
        target: Target::Under(300.0),
    }])
}

pub(crate) fn endurance(scratch: &Scratch, effort: Effort) -> Result<Vec<Row>> {
    let (_model, server) = quick_server(scratch)?;
    let (batches, batch) = if effort == Effort::Full { (IN_A_ROW / 100, 100) } else { (10, 2) };
    let mut levels = Vec::new();
    for _ in 0..batches {
        from_clients(batch, || server.completed(&server.start_run()?))?;
        levels.push(server.memory("VmRSS:")?);
        eprint!(".");
    }
    eprintln!();
    // The first tenth fills the caches and the pool of idle sandboxes.
    let tenth = levels.len() / 10;
    let early = levels.iter().skip(tenth).take(tenth).copied().collect();
    Ok(vec![Row {
        name: "The gateway's memory, in the last 1,000 of 10,000 runs",
        unit: "MiB",
        samples: levels.into_iter().rev().take(tenth).collect(),
        target: Target::Times(1.1, "second 1,000", early),
    }])
}

pub(crate) fn listing(scratch: &Scratch, effort: Effort) -> Result<Vec<Row>> {
    let (_model, server) = quick_server(scratch)?;
    let first = server.completed(&server.start_run()?)?.run_id;
    let filtered = format!("&outcome=completed&profile={PROFILE}&actor={ACTOR}&parent_run_id=none");
    let measure = |from: u32, stored: u32| {
        copy_run(scratch, &first, from, stored)?;
        let deep = format!("&after=run_{:020x}", stored * 3 / 4);
        let round = || Ok(page(&server, "")? + page(&server, &filtered)? + page(&server, &deep)?);
        Ok::<Vec<_>, anyhow::Error>(effort.rounds(101, round)?.iter().map(|ms| ms / 3.0).collect())
    };
    let few = measure(1, FEW)?;
    Ok(vec![Row {
        name: "A page of the list, with 100,000 runs",
        unit: "ms",
        samples: measure(FEW, effort.count(STORED))?,
        target: Target::Times(2.0, "with 100", few),
    }])
}

/// A server whose runs make one shell call each, with a model that answers at once.
pub(crate) fn quick_server(scratch: &Scratch) -> Result<(ScriptedModel, Server)> {
    // The model keeps every request, and a parsed one is many times larger.
    let model = ScriptedModel::answering(|request| {
        let ran = String::from_utf8_lossy(request.bytes()).contains("ran-7");
        if ran { Reply::text("Done.") } else { Reply::shell(harness::sum(1)) }
    });
    scratch.use_scripted_model(&model.base_url())?;
    Ok((model, Server::start(scratch)?))
}

/// `count` results of `work`, from several clients at once.
fn from_clients<T: Send>(count: u32, work: impl Fn() -> Result<T> + Sync) -> Result<Vec<T>> {
    std::thread::scope(|scope| {
        let work = &work;
        let share = |client| (client..count).step_by(CLIENTS as usize).map(|_| work());
        let clients: Vec<_> = (0..CLIENTS)
            .map(|client| scope.spawn(move || share(client).collect::<Result<Vec<_>>>()))
            .collect();
        let mut results = Vec::new();
        for client in clients {
            results.extend(client.join().map_err(|_| anyhow!("a client panicked"))??);
        }
        Ok(results)
    })
}

/// Fills the table of runs from `from` rows up to `to`, with copies of a real one under new ids.
pub(crate) fn copy_run(scratch: &Scratch, run: &str, from: u32, to: u32) -> Result<()> {
    let store = rusqlite::Connection::open(scratch.path("glas/store.db"))?;
    store.execute(
        "WITH RECURSIVE copy(n) AS (SELECT ?2 UNION ALL SELECT n + 1 FROM copy WHERE n + 1 < ?3)
         INSERT INTO runs (id, session_id, actor, profile, outcome, doc)
         SELECT printf('run_%020x', n), printf('ses_%020x', n), actor, profile, outcome,
                replace(doc, id, printf('run_%020x', n))
         FROM copy, runs WHERE id = ?1",
        (run, from, to),
    )?;
    let stored: u32 = store.query_row("SELECT count(*) FROM runs", (), |row| row.get(0))?;
    ensure!(stored == to, "the store has {stored} runs, not {to}");
    Ok(())
}

/// The milliseconds that a full page takes.
fn page(server: &Server, query: &str) -> Result<f64> {
    let (text, time) = timed(|| server.send("GET", &format!("/v1/runs?limit=50{query}"), ""))?;
    let page: Value = serde_json::from_str(&text)?;
    let items = page.get("items").and_then(Value::as_array).context("a page has no items")?;
    ensure!(items.len() == 50, "a page has {} runs, not 50", items.len());
    Ok(milliseconds(time))
}
