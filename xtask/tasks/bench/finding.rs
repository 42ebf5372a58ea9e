//! Adding up and finding runs among a year of them, beside a page with no filter.

use std::time::Duration;

use anyhow::{Context as _, Result, ensure};
use glas_core::Timestamp;
use glas_core::evidence::{FileChange, FileStatus};
use glas_core::journal::Record;
use glas_store::{Chain, Store, StoredRun, StoredSession, Transaction};
use serde_json::Value;
use xtask::scratch::Scratch;

use crate::serve::{ACTOR, Server, quick_server};
use crate::table::{Row, Target, median};
use crate::{Effort, milliseconds, timed};

const STORED: u32 = 100_000;
const YEAR: Duration = Duration::from_hours(365 * 24);
const RUNS_A_WRITE: u32 = 1000;
const PAGE: u64 = 50;
const ROUNDS: u32 = 31;
const MOST: f64 = 20.0;

/// Each row is the slowest of its queries, which each come with how many runs they must find.
#[rustfmt::skip]
const FILTERS: [(&str, &[(&str, u64)]); 6] = [
    ("A page by repo, with 100,000 runs",
        &[("repo=/srv/none", 0), ("repo=/srv/oldest", 1), ("repo=/srv/project-7", PAGE)]),
    ("A page by actor", &[("actor=atm:none", 0), ("actor=atm:oldest", 1), ("actor=atm:bench", PAGE)]),
    ("A page by date", &[
        ("since=2999-01-01", 0), ("until=OLDEST", 1), ("since=7d", PAGE), ("since=400d", PAGE),
        ("until=350d", PAGE),
    ]),
    ("A page by path", &[("path=none", 0), ("path=oldest", 1), ("path=src", PAGE)]),
    ("A page by reference", &[("ref=none", 0), ("ref=oldest", 1), ("ref=goal-7", PAGE)]),
    ("A page by title", &[("search=none", 0), ("search=OLDEST+run", 1), ("search=login", PAGE)]),
];

/// A real run, with what is copied of it.
#[derive(Clone)]
struct Original {
    run: StoredRun,
    session: StoredSession,
    reply: Record,
}

pub(crate) fn measure(scratch: &Scratch, effort: Effort) -> Result<Vec<Row>> {
    let (_model, server) = quick_server(scratch)?;
    let real = server.completed(&server.start_run()?)?.run_id;
    // It would read each new record, and that would go on into the measurements.
    drop(server);
    let (stored, start) = (effort.count(STORED), Timestamp::now() - YEAR);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(fill(scratch, real, stored, start))?;

    let server = Server::start(scratch)?;
    let operator = Server::token(scratch, &["--operator"])?;
    let time = |token: &str, path: &str, check: &dyn Fn(&Value) -> bool| {
        effort.rounds(ROUNDS, || {
            let (text, took) = timed(|| server.send_as(token, "GET", path, ""))?;
            ensure!(check(&serde_json::from_str(&text)?), "{path} gave a wrong answer");
            Ok(milliseconds(took))
        })
    };
    let page = |token: &str, query: &str, runs: u64| {
        let query =
            query.replace("until=OLDEST", &format!("until={}", start + Duration::from_secs(1)));
        time(token, &format!("/v1/runs?{query}"), &|page| {
            page.get("items").and_then(Value::as_array).is_some_and(|all| all.len() as u64 == runs)
        })
    };
    let slowest = |all: Vec<Vec<f64>>| {
        all.into_iter().max_by(|a, b| median(a).total_cmp(&median(b))).unwrap_or_default()
    };
    let row = |name, token: &str, samples| {
        let target = Target::Times(MOST, "no filter", page(token, "", PAGE)?);
        anyhow::Ok(Row { name, unit: "ms", samples, target })
    };

    let week = u64::from(stored) * 7 / 365;
    let usage = ["day", "actor", "repo", "profile", "model"].map(|by| {
        time(&operator, &format!("/v1/usage?since=7d&by={by}"), &|report| {
            let runs = report.pointer("/total/runs").and_then(Value::as_u64);
            runs.is_some_and(|runs| runs.abs_diff(week) < 5)
        })
    });
    let usage = slowest(usage.into_iter().collect::<Result<_>>()?);
    let mut rows = vec![row("Usage for a week, with 100,000 runs", &operator, usage)?];
    let mut limited = Vec::new();
    for (name, queries) in FILTERS {
        let all = queries.iter().map(|(query, runs)| page(&operator, query, *runs));
        rows.push(row(name, &operator, slowest(all.collect::<Result<_>>()?))?);
        // The oldest run is another actor's.
        for (query, _) in queries.iter().filter(|(_, runs)| *runs <= 1) {
            limited.push(page(server.own_token(), &format!("{query}&parent_run_id=none"), 0)?);
        }
    }
    rows.push(row(
        "The slowest of these, for a token with limits",
        server.own_token(),
        slowest(limited),
    )?);
    Ok(rows)
}

/// Stores that many runs, evenly over the year from `start`, through the store's own code.
async fn fill(scratch: &Scratch, real: String, runs: u32, start: Timestamp) -> Result<()> {
    let store = Store::open(&scratch.path("glas")).await?;
    let lookup = store.read(move |store| {
        let run = store.run(&real)?;
        Ok((store.session(&run.session_id)?, store.checked_chain(&real, Chain::Own)?, run))
    });
    let (session, records, run) = lookup.await?;
    let reply = records.into_iter().find(|record| record.kind == "model.replied");
    let original = Original { run, session, reply: reply.context("the model did not reply")? };
    for first in (0..runs).step_by(RUNS_A_WRITE as usize) {
        let original = original.clone();
        let write = store.write("bench", move |store| {
            (first..runs.min(first + RUNS_A_WRITE))
                .try_for_each(|n| add(store, original.clone(), n, start + YEAR / runs * n))
        });
        write.await?;
    }
    store.close().await;
    Ok(())
}

/// Run `n` has a session of its own, one of 50 repos, two references, three changed files and a reply.
fn add(
    store: &Transaction<'_>,
    original: Original,
    n: u32,
    at: Timestamp,
) -> glas_core::Result<()> {
    let Original { mut run, mut session, reply } = original;
    let unless_oldest =
        |usual: String, oldest: &str| if n == 0 { oldest.to_owned() } else { usual };
    let actor = if n.is_multiple_of(3) { format!("adm:person-{}", n % 40) } else { ACTOR.into() };
    let subject =
        ["login form", "billing export", "search index"].into_iter().cycle().nth(n as usize % 3);
    let title = format!("Fix the failing test of the {} in build {n}", subject.unwrap_or_default());
    let file = |part| FileChange {
        path: unless_oldest(format!("src/module-{}/file-{part}.rs", n % 200), "oldest/file.rs"),
        status: FileStatus::Modified,
    };

    run.session_id = format!("ses_{n:020x}");
    let evidence = &mut run.evidence;
    (evidence.run_id, evidence.started_at) = (format!("run_{n:020x}"), at);
    evidence.session_id = Some(run.session_id.clone());
    evidence.actor = unless_oldest(actor, "atm:oldest").parse()?;
    evidence.title = unless_oldest(title, "The oldest run");
    evidence.refs.assignment_ref = Some(unless_oldest(format!("task-{n}"), "oldest"));
    evidence.refs.goal_refs = vec![format!("goal-{}", n % 20)];
    if let Some(changes) = &mut evidence.changes {
        changes.files = [1, 2, 3].map(file).into();
    }
    session.session.id.clone_from(&run.session_id);
    session.session.actor = evidence.actor.clone();
    session.session.repo =
        Some(unless_oldest(format!("/srv/project-{}", n % 50), "/srv/oldest").into());
    store.put_session(&session)?;

    let outcome = run.evidence.outcome.take();
    store.put_run(&run)?;
    store.append(&run.evidence.run_id, &run.evidence.actor, &reply.kind, reply.body)?;
    run.evidence.outcome = outcome;
    store.put_run(&run)
}
