//! Three workers and 200 runs, while one worker is killed, one is paused, and both servers restart.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use glas_core::evidence::{ExecutionEvidence, Outcome};
use glas_counterparts::postgres::Postgres;
use glas_counterparts::temporal::Temporal;
use glas_testbed::{World, wait_for};
use glas_testkit::{Reply, ScriptedModel};
use rustix::process::Signal;
use serde_json::{Value, json};

const RUNS: usize = 200;
const CALLS: usize = 2;
const RUNS_A_WORKER: usize = 6;

/// It adds its name to `effects`, outside every workspace, and lasts while `hold` is there.
const CALL: &str = r#"echo "$1" > mine; cd "$(dirname "$0")"; echo "$1" >> effects
[ -e hold ] && echo >> held; while [ -e hold ]; do sleep 0.1; done"#;

fn world() -> World {
    let script = Arc::new(OnceLock::<String>::new());
    let file = Arc::clone(&script);
    let world = World::with_model(ScriptedModel::answering(move |request| {
        let task = request.user_messages().concat();
        let job = task.split_whitespace().find(|word| word.starts_with("job-")).unwrap();
        match request.tool_results().len() {
            CALLS.. => Reply::text("Done."),
            call => Reply::shell(format!("sh {} {job}/{call}", file.get().unwrap()))
                .delay(Duration::from_millis(150)),
        }
    }));
    script.set(world.arg("call")).unwrap();
    world.write("call", CALL);
    world.write("effects", "");
    world.write("held", "");
    world.set("sandboxes", "provider", "host");
    world
}

#[test]
fn every_request_ends_with_one_evidence_and_no_call_runs_twice_or_unrecorded() {
    let (world, database, mut temporal) = (world(), Postgres::start(), Temporal::start());
    world.share(&database, 6);
    let job = |number: usize| format!("job-{number}");
    for number in 0..RUNS {
        let mut request = world.request();
        (request["title"], request["description"]) = (json!(job(number)), json!(job(number)));
        temporal.submit(&job(number), &request);
    }
    let flags = ["--heartbeat-seconds", "6", "--max-runs", &RUNS_A_WORKER.to_string()];
    let [killed, paused, steady] =
        ["a", "b", "c"].map(|name| world.worker(name, &temporal, &flags));
    let effects = || world.read("effects").lines().map(str::to_owned).collect::<Vec<_>>();
    let reach = |count: usize| wait_for("more calls", || (effects().len() >= count).then_some(()));
    let interrupted = || -> usize {
        database.sql("SELECT count(*) FROM runs WHERE outcome = 'interrupted'").parse().unwrap()
    };

    reach(40);
    database.crash();
    database.resume();
    reach(100);
    temporal.restart();
    reach(180);
    world.write("hold", "");
    wait_for("every worker to be in a call", || {
        (world.read("held").len() > 2 * RUNS_A_WORKER).then_some(())
    });
    let before = interrupted();
    drop(killed);
    paused.signal(Signal::STOP);
    std::fs::remove_file(world.path("hold")).unwrap();
    wait_for("the third worker to close runs of both others", || {
        std::thread::sleep(Duration::from_millis(200));
        (interrupted() > before + RUNS_A_WORKER).then_some(())
    });
    paused.signal(Signal::CONT);

    let results: Vec<_> = (0..RUNS).map(|number| temporal.result(&job(number))).collect();
    let server = world.serve();
    let api = server.client(&world.token(&["--operator"]));
    assert_eq!(database.sql("SELECT count(*) FROM runs"), RUNS.to_string());
    let (mut decided, mut succeeded, mut outcomes) =
        (BTreeSet::new(), BTreeSet::new(), BTreeMap::new());
    for (number, result) in results.into_iter().enumerate() {
        let evidence: ExecutionEvidence = serde_json::from_value(result).unwrap();
        assert_eq!((&evidence.title, &api.finished(&evidence.run_id)), (&job(number), &evidence));
        *outcomes.entry(evidence.outcome.unwrap().to_string()).or_insert(0) += 1;
        // A bundle is given only if its chain and its signature verify.
        let bundle = api.get(&format!("/v1/runs/{}/bundle", evidence.run_id)).is(200).json();
        let of = |kind: &str| -> Vec<&Value> {
            bundle["records"]
                .as_array()
                .unwrap()
                .iter()
                .filter(|record| record["type"] == kind)
                .collect()
        };
        for call in of("tool.decided") {
            let name = call["arguments"]["command"].as_str().unwrap().rsplit(' ').next().unwrap();
            let is_ok = |end: &&Value| end["call_id"] == call["call_id"] && end["status"] == "ok";
            assert!(decided.insert(name.to_owned()), "{name} was decided twice");
            succeeded.extend(of("tool.finished").iter().any(is_ok).then(|| name.to_owned()));
        }
        if evidence.outcome == Some(Outcome::Completed) {
            assert_eq!(of("tool.finished").len(), CALLS);
        }
        if succeeded.contains(&format!("{}/0", job(number)))
            && evidence.outcome != Some(Outcome::Failed)
        {
            assert_eq!(
                evidence.changes.map(|changes| changes.files.len()),
                Some(1),
                "{:?}",
                evidence.error
            );
        }
    }
    let ran: BTreeSet<_> = effects().into_iter().collect();
    assert_eq!(ran.len(), effects().len(), "a call ran twice");
    assert!(ran.is_subset(&decided) && succeeded.is_subset(&ran));
    assert!(outcomes["interrupted"] > 0 && outcomes["completed"] > RUNS / 2, "{outcomes:?}");
    for worker in [paused, steady] {
        worker.signal(Signal::TERM);
        worker.wait().ok();
    }
}
