//! Sandboxes that outlive a run: kept by a long-lived process, or left by a dead one.

use glas_core::evidence::{ExecutionEvidence, Outcome};
use glas_counterparts::sshd::Sshd;
use glas_testbed::server::Client;
use glas_testbed::{PROFILE, World, wait_for};
use glas_testkit::Reply;
use rustix::process::Signal;
use serde_json::{Value, json};

use super::support::{obedient, said};
use super::{records, remote};

fn start(world: &World, client: &Client, profile: &str, line: &str) -> String {
    let mut request = world.request();
    request["harness_profile_ref"] = profile.into();
    request["description"] = format!("<<{line}>>").into();
    client.start(&request)
}

fn sandbox_id(evidence: &ExecutionEvidence) -> &str {
    &evidence.sandbox.as_ref().unwrap().id
}

/// What became of a run's sandbox, in both of its chains.
fn life(world: &World, run: &str) -> Vec<String> {
    let step = |record: glas_core::journal::Record| {
        let kind = record.kind.strip_prefix("sandbox.")?;
        Some(record.body.get("state").and_then(Value::as_str).unwrap_or(kind).to_owned())
    };
    let later = world.glas(&["audit", run, "--later", "--json"]).ok().stdout;
    let later = later.lines().map(|line| serde_json::from_str(line).unwrap());
    world.journal(run).into_iter().chain(later).filter_map(step).collect()
}

/// Each has a folder of its own there, and one for its run.
fn sandboxes_on(sshd: &Sshd) -> usize {
    sshd.local(Sshd::HOME).join("glas").read_dir().unwrap().count().div_ceil(2)
}

/// The ids of the sandboxes that `sessions` shows.
fn shown(world: &World) -> Vec<Value> {
    let sessions = world.glas(&["sessions", "--json"]).ok().json();
    let ids = sessions.as_array().unwrap().iter().map(|session| session["sandbox"]["id"].clone());
    ids.filter(|id| !id.is_null()).collect()
}

#[test]
fn a_server_reuses_an_actors_sandbox_until_the_policy_changes_or_it_stops() {
    let world = obedient();
    let sshd = remote(&world);
    world.set("profiles", "sandbox.scope", "agent").set("profiles", "sandbox.home", "kept");
    let newer = world.read("glas/catalog/profiles/test.yaml").replacen("\"1.0.0\"", "\"2.0.0\"", 1);
    world.write("glas/catalog/profiles/newer.yaml", newer);
    let server = world.serve();
    let ann = server.client(&world.token(&["--operator", "--actor", "adm:ann"]));
    let bob = server.client(&world.token_for("atm:bob"));
    let run =
        |client: &Client, profile, line| client.finished(&start(&world, client, profile, line));

    let first = run(&ann, PROFILE, "touch private ~/note");
    assert!(!first.sandbox.as_ref().unwrap().destroyed);
    let second = run(&ann, PROFILE, "ls; ls ~");
    assert_eq!((sandbox_id(&second), said(&second)), (sandbox_id(&first), "README.md\nsrc\nnote"));
    assert_eq!(records(&world, &second.run_id, "sandbox.created")[0]["reused"], true);
    // Other commands leave alone what a living process holds.
    assert_eq!(shown(&world), [sandbox_id(&first)]);

    let strangers = run(&bob, PROFILE, "ls ~; echo end");
    assert_eq!((said(&strangers), sandboxes_on(&sshd)), ("end", 2));
    let third = run(&ann, "harness.test@2.0.0", "true");
    assert_ne!(sandbox_id(&third), sandbox_id(&first));
    assert_eq!(sandboxes_on(&sshd), 2);

    server.stop().ok();
    assert_eq!((sandboxes_on(&sshd), shown(&world).len()), (0, 0));
    assert_eq!(life(&world, &first.run_id), ["created", "idle", "reused"]);
    assert_eq!(life(&world, &second.run_id), ["created", "idle", "outdated", "destroyed"]);
    assert_eq!(life(&world, &third.run_id), ["created", "idle", "destroyed"]);
    assert_eq!(world.path("glas/scratch").read_dir().unwrap().count(), 0);
}

#[test]
fn runs_at_once_never_share_a_sandbox_and_idle_ones_end() {
    let world = obedient();
    let sshd = remote(&world);
    world.set("profiles", "sandbox.scope", "shared").set("profiles", "sandbox.idle_seconds", 1);
    let server = world.serve();
    let client = server.client(&world.token_for("atm:ci"));
    let meet = |own: &str, other: &str| {
        let home = Sshd::HOME;
        let line = format!("touch {home}/{own}; until test -e {home}/{other}; do sleep 0.05; done");
        start(&world, &client, PROFILE, &line)
    };
    let [one, two] = [meet("one", "two"), meet("two", "one")].map(|run| client.finished(&run));
    assert_ne!(sandbox_id(&one), sandbox_id(&two));
    for run in [one.run_id, two.run_id] {
        wait_for("the idle sandbox's end", || {
            life(&world, &run).contains(&"destroyed".into()).then_some(())
        });
    }
    assert_eq!(sandboxes_on(&sshd), 0);
}

#[test]
fn a_sessions_sandbox_is_replaced_when_lost_and_ends_with_the_session() {
    let world = obedient();
    let sshd = remote(&world);
    let server = world.serve();
    let client = server.client(&world.token_for("atm:ci"));
    let first = client.finished(&start(&world, &client, PROFILE, "echo kept >file"));
    let session = format!("/v1/sessions/{}", first.session_id.as_ref().unwrap());
    let go_on = || {
        let sent = client.post(&format!("{session}/messages"), &json!({ "text": "<<cat file>>" }));
        client.finished(&sent.is(202).text("run_id"))
    };
    assert_eq!(sandbox_id(&go_on()), sandbox_id(&first));
    sshd.cut();
    let third = go_on();
    assert_eq!(said(&third), "kept");
    assert_ne!(sandbox_id(&third), sandbox_id(&first));

    let ended = client.post(&format!("{session}/end"), &json!({})).is(200).json();
    assert_eq!(ended["sandbox"], Value::Null);
    assert_eq!(life(&world, &third.run_id), ["created", "idle", "destroyed"]);
}

#[test]
fn a_chats_turns_have_one_sandbox() {
    let world = obedient();
    let sshd = remote(&world);
    world.write("typed", "<<true>>\n<<pwd>>\n");
    let mut chat = world.command(&["chat", "-p", PROFILE, "--repo", &world.arg("repo")]);
    world.finish(chat.stdin(std::fs::File::open(world.path("typed")).unwrap())).ok();
    assert_eq!(records(&world, "last", "sandbox.created")[0]["reused"], true);
    assert_eq!(life(&world, "last"), ["created", "idle", "destroyed"]);
    assert_eq!(sandboxes_on(&sshd), 0);
}

#[test]
fn what_a_dead_process_left_is_not_called_destroyed_until_it_is_reaped() {
    let world = World::new([Reply::hang(), Reply::hang()]);
    let sshd = remote(&world);
    let keys = sshd.local("/etc/ssh/authorized_keys");
    let authorized = std::fs::read(&keys).unwrap();
    let die_locked_out = |turn: usize| {
        let running = world.spawn(&mut world.run_command());
        wait_for("the model's turn", || (world.model.requests().len() == turn).then_some(()));
        std::fs::write(&keys, "").unwrap();
        running.signal(Signal::KILL);
        running.wait();
        world.evidence("last")
    };
    let dead = die_locked_out(1);
    assert_eq!(dead.outcome, Some(Outcome::Interrupted));
    assert!(!dead.sandbox.as_ref().unwrap().destroyed);
    assert_eq!(shown(&world), [sandbox_id(&dead)]);
    assert_eq!(life(&world, &dead.run_id), ["created", "destroy_failed"]);
    world.glas(&["gc", "--older-than", "0s", "--yes"]).ok().says("its sandbox cannot be destroyed");

    std::fs::write(&keys, &authorized).unwrap();
    world.glas(&["sessions", "end", dead.session_id.as_ref().unwrap()]).ok();
    assert_eq!(life(&world, &dead.run_id), ["created", "destroy_failed", "destroyed"]);
    assert_eq!((sandboxes_on(&sshd), shown(&world).len()), (0, 0));

    let lost = die_locked_out(2);
    world.glas(&["gc", "--older-than", "0s", "--yes", "--unapplied"]).ok();
    assert_eq!(life(&world, &lost.run_id), ["created", "destroy_failed", "abandoned"]);
    assert_eq!(world.path("glas/scratch").read_dir().unwrap().count(), 0);
}
