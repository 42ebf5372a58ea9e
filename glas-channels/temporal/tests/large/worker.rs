//! One worker, with SQLite.

use glas_core::evidence::Outcome;
use glas_counterparts::temporal::Temporal;
use glas_testbed::{PROFILE, World, wait_for};
use glas_testkit::Reply;
use rustix::process::Signal;
use serde_json::{Value, json};

fn failure(temporal: &Temporal, id: &str, input: &Value) -> (String, String) {
    temporal.submit(id, input);
    let ending = temporal.ending(id);
    let cause = &ending["workflowExecutionFailedEventAttributes"]["failure"]["cause"];
    let text = |value: &Value| value.as_str().unwrap_or_else(|| panic!("{ending:#}")).to_owned();
    (text(&cause["applicationFailureInfo"]["type"]), text(&cause["message"]))
}

fn with(mut request: Value, field: &str, value: impl Into<Value>) -> Value {
    request[field] = value.into();
    request
}

fn progress(temporal: &Temporal, id: &str, field: &str) -> String {
    wait_for("a heartbeat", || {
        let described = temporal.describe(id);
        Some(described["pendingActivities"][0]["heartbeatDetails"][0][field].as_str()?.to_owned())
            .filter(|value| !value.is_empty())
    })
}

#[test]
fn a_workflow_gives_evidence_or_fails_with_the_cause() {
    let done = || Reply::text("Done.");
    let world = World::new([Reply::shell("touch made"), done(), done()]);
    world.write("glas/config.toml", "");
    let temporal = Temporal::start();
    let worker = world.worker("glas", &temporal, &[]);

    let input = world.request().to_string();
    let execute = ["workflow", "execute", "--type", "glas.run", "--task-queue", Temporal::QUEUE];
    let named = ["--workflow-id", "first", "--input", &input];
    let executed = world.finish(temporal.cli(&execute).args(named)).ok().stdout;
    let evidence = temporal.result("first");
    assert!(executed.contains(evidence["run_id"].as_str().unwrap()), "{executed}");
    assert_eq!(evidence, world.glas(&["show", "last", "--json"]).ok().json());
    assert_eq!(evidence["actor"], json!({ "type": "atm", "id": Temporal::QUEUE }));
    assert_eq!(evidence["changes"]["files"][0]["path"], "made");

    let keyed = with(world.request(), "idempotency_key", "nightly-1");
    for id in ["once", "again"] {
        temporal.submit(id, &keyed);
        assert_eq!(temporal.result(id)["run_id"], temporal.result("once")["run_id"]);
    }
    let bad = [
        (with(world.request(), "colour", "blue"), "bad_request", "unknown field `colour`"),
        (json!("text"), "bad_request", "expected struct"),
        (with(world.request(), "repo", world.arg("home")), "forbidden", "that repo"),
        (world.request_by_url(), "forbidden", "that repo"),
        (
            with(world.request(), "harness_profile_ref", "harness.ci-agent"),
            "forbidden",
            "that profile",
        ),
        (
            with(world.request(), "actor", json!({ "type": "adm", "id": "ann" })),
            "forbidden",
            "act as",
        ),
    ];
    for (number, (input, code, cause)) in bad.iter().enumerate() {
        let (kind, message) = failure(&temporal, &format!("bad-{number}"), input);
        assert!(kind == *code && message.contains(cause), "{kind}: {message}");
    }
    worker.signal(Signal::TERM);
    worker.wait().ok();

    world.set("profiles", "enabled", false);
    let _worker = world.worker("glas", &temporal, &[]);
    temporal.submit("refused", &world.request());
    assert_eq!(temporal.result("refused")["error"]["code"], "profile_disabled");
    assert_eq!(world.glas(&["runs", "--json"]).ok().json().as_array().unwrap().len(), 3);

    let start = |flags: &[&str]| {
        let mut command = world.command(&["worker", "--task-queue", "q", "--temporal"]);
        world.finish(command.arg(temporal.address()).args(flags))
    };
    start(&["-p", "harness.none"]).exits(2).says("no profile harness.none");
    start(&["-p", PROFILE, "--namespace", "elsewhere"]).exits(1).says("elsewhere");
    start(&["-p", PROFILE, "--tls"]).exits(1).says("TLS options");
}

#[test]
fn a_run_waits_for_a_person_is_cancelled_with_its_workflow_and_outlives_a_stop() {
    let slow = "while [ ! -e go ]; do sleep 0.05; done";
    let world = World::new([
        Reply::shell("touch asked"),
        Reply::hang(),
        Reply::shell(slow),
        Reply::text("Done."),
    ]);
    world.write("glas/config.toml", "[serve]\ndrain_seconds = 100\n");
    world.rule(json!({ "id": "confirm", "decision": "ask", "commands": ["touch *"] }));
    let temporal = Temporal::start();
    let worker = world.worker("glas", &temporal, &["--approvals", "wait", "--max-runs", "1"]);

    temporal.submit("cancelled", &world.request());
    let asked = progress(&temporal, "cancelled", "approval_id");
    temporal.submit("drained", &world.request());
    world.glas(&["approve", &asked]).ok();
    wait_for("the next request", || (world.model.requests().len() == 2).then_some(()));
    let run = progress(&temporal, "cancelled", "run_id");
    assert_eq!(world.evidence("last").run_id, run);
    world.finish(&mut temporal.cli(&["workflow", "cancel", "--workflow-id", "cancelled"])).ok();
    assert_eq!(temporal.ending("cancelled")["eventType"], "EVENT_TYPE_WORKFLOW_EXECUTION_CANCELED");
    assert_eq!(world.evidence(&run).outcome, Some(Outcome::Cancelled));

    let session = world.evidence(&progress(&temporal, "drained", "run_id")).session_id.unwrap();
    wait_for("the slow call", || (world.model.requests().len() == 3).then_some(()));
    worker.signal(Signal::TERM);
    wait_for("the worker to drain", || worker.stderr().contains("stopping").then_some(()));
    world.write(&format!("glas/sessions/{session}/files/go"), "");
    worker.wait().ok();
    // A workflow needs a worker for its last step.
    let _worker = world.worker("glas", &temporal, &[]);
    assert_eq!(temporal.result("drained")["outcome"], "completed");
}
