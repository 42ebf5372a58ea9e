//! How the server starts, stops and reports its health.

use std::io::{Read as _, Write as _};
use std::net::TcpStream;

use glas_core::evidence::Outcome;
use glas_testbed::{World, wait_for};
use glas_testkit::{Reply, ScriptedModel};
use rustix::process::Signal;
use serde_json::json;

use super::{at_the_model, wait_for_requests};

#[test]
fn a_full_queue_is_429_and_sigterm_drains() {
    let (release, released) = std::sync::mpsc::channel::<()>();
    let world = World::with_model(ScriptedModel::answering(move |_| {
        let _ = released.recv_timeout(std::time::Duration::from_mins(2));
        Reply::text("Done.")
    }));
    world.write("glas/config.toml", "[serve]\nmax_runs = 1\nmax_queued = 1\ndrain_seconds = 100\n");
    let (token, server) = (world.token(&["--operator"]), world.serve());
    let api = server.client(&token);
    let running = api.start(&world.request());
    let events = at_the_model(&api, &running);
    let queued = api.start(&world.request());
    let is_queued = |run| api.get(&format!("/v1/runs/{run}/evidence")).json()["queued"] == true;
    wait_for("its place in the queue", || is_queued(&queued).then_some(()));
    assert!(!is_queued(&running));
    assert_eq!(api.get("/v1/runs").json()["items"][0]["queued"], true);
    let full = api.post("/v1/runs", &world.request()).fails(429, "busy");
    assert!(full.head.contains("retry-after: "));
    let metrics = api.get("/metrics").body;
    for gauge in ["runs_running", "runs_queued", "http_event_streams"] {
        assert!(metrics.contains(&format!("\nglas_{gauge} 1\n")), "{metrics}");
    }
    world.glas(&["serve", "--listen", &server.address]).exits(2).says("cannot listen on");

    server.process.signal(Signal::TERM);
    wait_for("the stop", || (server.anonymous().get("/health").status == 503).then_some(()));
    api.post("/v1/runs", &world.request()).fails(503, "stopping");
    drop(release);
    let last = events.last().unwrap();
    assert_eq!((last.name.as_str(), &last.data["outcome"]), ("finished", &json!("completed")));
    server.process.wait().ok();
    let ended = world.evidence(&queued);
    assert!(ended.outcome.is_some() && !ended.queued);
    assert_eq!(world.glas(&["runs", "--json"]).json().as_array().unwrap().len(), 2);
}

#[test]
fn a_reader_who_takes_nothing_holds_no_run_back_and_loses_its_place() {
    let long = || Reply::text("word ".repeat(100_000)).and_call("list_dir", json!({ "path": "." }));
    let world = World::new([Reply::hang(), long(), Reply::text("Done.")]);
    world.set("profiles", "model.context_window", 10_000_000);
    world.write("glas/config.toml", "[channels.http]\nmax_streams = 1\npatience_seconds = 1\n");
    let (token, server) = (world.token(&["--operator"]), world.serve());
    let api = server.client(&token);
    let waiting = api.start(&world.request());
    let events = at_the_model(&api, &waiting);
    wait_for_requests(&world, 1);
    api.get(&format!("/v1/runs/{waiting}/events")).fails(429, "busy");
    drop(events);
    let no_streams = || api.get("/metrics").body.contains("event_streams 0").then_some(());
    wait_for("the place of a reader who left", no_streams);

    let run = api.start(&world.request());
    // Asking many times over on one connection fills the system's buffers.
    let again = format!(
        "GET /v1/runs/{run}/events HTTP/1.1\r\nhost: localhost\r\nauthorization: Bearer {token}\r\n\r\n"
    );
    let mut idle = TcpStream::connect(&server.address).unwrap();
    idle.write_all(again.repeat(100).as_bytes()).unwrap();
    assert_eq!(api.finished(&run).outcome, Some(Outcome::Completed));
    wait_for("the idle reader to be dropped", || {
        api.get("/metrics").body.contains("\nglas_http_connections 1\n").then_some(())
    });
    no_streams().unwrap();
    let mut sent = Vec::new();
    let _ = idle.read_to_end(&mut sent);
    assert!((1..100).contains(&String::from_utf8_lossy(&sent).matches("200 OK").count()));
}

#[test]
fn the_log_is_plain_text_with_any_features() {
    let world = World::new([]);
    let log = world.serve().stop().says(" INFO glas_gateway::channels: stopping").stderr;
    assert!(!log.contains('\u{1b}'), "{log:?}");
}
