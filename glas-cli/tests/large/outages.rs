//! `serve` while PostgreSQL restarts, or stays down.

use std::sync::{Arc, OnceLock};

use glas_core::evidence::Outcome;
use glas_counterparts::postgres::Postgres;
use glas_testbed::{World, wait_for};
use glas_testkit::{Reply, ScriptedModel};

const RUNS: usize = 4;
const CALLS: usize = 5;

/// It waits for the file `go`, and then adds a line to `effects`. Both are outside every workspace.
const CALL: &str = r#"echo "$1" >> mine; cd "$(dirname "$0")"
until [ -e go ]; do sleep 0.05; done; echo "$1" >> effects"#;

/// Stops the next write of a record halfway. A crash empties an unlogged table, which ends that.
const STALL: &str = "CREATE UNLOGGED TABLE stall AS SELECT 1;
    CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql
        AS 'BEGIN PERFORM pg_sleep(600) FROM stall; RETURN NEW; END';
    CREATE TRIGGER stall AFTER INSERT ON records FOR EACH ROW
        WHEN (NEW.kind = 'tool.finished') EXECUTE FUNCTION stall()";

#[test]
fn busy_runs_wait_for_a_restart_and_no_record_is_written_twice() {
    let script = Arc::new(OnceLock::<String>::new());
    let file = Arc::clone(&script);
    let world = World::with_model(ScriptedModel::answering(move |request| {
        match request.tool_results().len() {
            CALLS.. => Reply::text("Done."),
            call => Reply::shell(format!("sh {} {call}", file.get().unwrap())),
        }
    }));
    script.set(world.arg("call")).unwrap();
    world.write("call", CALL);
    world.set("sandboxes", "provider", "host");
    let database = Postgres::start();
    world.share(&database, 60);
    let server = world.serve();
    let api = server.client(&world.token(&["--operator"]));
    let runs = [(); RUNS].map(|()| api.start(&world.request()));
    let count = |rows: &str| -> usize {
        database.sql(&format!("SELECT count(*) FROM {rows}")).parse().unwrap()
    };
    wait_for("every run to be in a call", || {
        (count("records WHERE kind = 'tool.decided'") == RUNS).then_some(())
    });

    database.sql(STALL);
    world.write("go", "");
    wait_for("a write to be under way", || {
        (count("pg_stat_activity WHERE wait_event = 'PgSleep'") > 0).then_some(())
    });
    database.crash();
    database.resume();

    for run in runs {
        let evidence = api.finished(&run);
        assert_eq!(evidence.outcome, Some(Outcome::Completed), "{:?}", evidence.error);
        let journal = world.journal(&run);
        let of = |kind: &str| journal.iter().filter(|record| record.kind == kind).count();
        let counts = ["model.replied", "tool.decided", "tool.finished"].map(of);
        assert_eq!(counts, [CALLS + 1, CALLS, CALLS]);
        // A bundle is given only if its chain and its signature verify.
        api.get(&format!("/v1/runs/{run}/bundle")).is(200);
    }
    assert_eq!(world.read("effects").lines().count(), RUNS * CALLS);
}

#[test]
fn health_fails_for_as_long_as_the_database_is_down() {
    let (world, database) = (World::new([Reply::text("Done.")]), Postgres::start());
    world.share(&database, 3);
    let server = world.serve();
    let api = server.client(&world.token(&["--operator"]));
    let health = || server.anonymous().get("/health");
    let is_healthy = || (health().status == 200).then_some(());
    wait_for("health", is_healthy);

    database.crash();
    health().fails(503, "store_unavailable");
    // This fails only after the store has waited for a whole lease. From then on nothing waits.
    api.get("/v1/runs").fails(503, "store_unavailable");
    let answer = health().fails(503, "store_unavailable");
    assert!(!answer.body.contains("127.0.0.1"), "{}", answer.body);

    database.resume();
    wait_for("health", is_healthy);
    assert_eq!(api.finished(&api.start(&world.request())).outcome, Some(Outcome::Completed));
}
