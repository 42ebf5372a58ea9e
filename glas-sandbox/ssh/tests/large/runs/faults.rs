//! Remote runs that go wrong.

use glas_core::Code;
use glas_core::evidence::Outcome;
use glas_testbed::{Running, World, wait_for};
use glas_testkit::sandbox::Sleeper;
use rustix::process::Signal;
use serde_json::{Value, json};

use super::{Agent, Way, assert_gone, column, leftovers, new_machine, world};

/// A world whose agent makes a file, then starts two of `sleeper`, one of them detached.
fn sleeping(sleeper: &Sleeper) -> World {
    let world = world(Agent::Native, &[&["echo kept > kept", "sh sleep.sh"]]);
    let script = format!("trap '' TERM HUP; (setsid {0} &); {0}", sleeper.command());
    world.write("repo/sleep.sh", script);
    world
}

fn start(world: &World, sleeper: &Sleeper) -> Running {
    let running = world.spawn(world.run_command().arg("--json"));
    wait_for("the remote processes", || (sleeper.count() == 2).then_some(()));
    running
}

fn handle_on_session(world: &World) -> Value {
    world.glas(&["sessions", "--json"]).ok().json()[0]["sandbox"].take()
}

fn assert_reaped(world: &World, id: &str) {
    world.glas(&["audit", "last", "--later", "--json"]).ok().says("sandbox.destroyed").says(id);
}

#[test]
fn a_killed_gateway_leaves_no_process_and_the_next_command_cleans_up() {
    for way in [Way::Ssh, Way::SandBoxerApi] {
        let sleeper = Sleeper::default();
        let world = sleeping(&sleeper);
        let machine = new_machine(&world, Agent::Native, way);
        let running = start(&world, &sleeper);
        if let [sandbox] = &*machine.sandboxes() {
            let id = sandbox["sandbox_id"].as_str().unwrap();
            let ssh = format!("ssh://worker@127.0.0.1:{}", machine.sshd.port());
            let reachability = json!({ "ssh": ssh, "remote_dir": format!("/tmp/sandboxer/{id}") });
            assert_eq!(
                handle_on_session(&world),
                json!({ "id": id, "reachability": reachability })
            );
        }
        running.signal(Signal::KILL);
        running.wait();
        wait_for("their end", || (sleeper.count() == 0).then_some(()));

        let evidence = world.evidence("last");
        assert_eq!(evidence.error.unwrap().code, Code::INTERRUPTED);
        assert_eq!(leftovers(&machine), [""; 0].map(std::path::PathBuf::from));
        assert_eq!(machine.states(), vec!["destroyed"; usize::from(way != Way::Ssh)]);
        assert_reaped(&world, &evidence.sandbox.unwrap().id);
        assert_eq!(handle_on_session(&world), Value::Null);
        world.glas(&["diff", "last"]).ok().says("+kept");
    }
}

#[test]
fn a_cut_connection_fails_the_run_and_keeps_its_work() {
    let sleeper = Sleeper::default();
    let world = sleeping(&sleeper);
    let machine = new_machine(&world, Agent::Native, Way::SandBoxerApi);
    let running = start(&world, &sleeper);
    machine.sshd.cut();
    let evidence = running.wait().exits(1).evidence();
    assert_gone(&machine, &evidence);
    assert_eq!(evidence.error.unwrap().code, Code::SANDBOX_LOST);
    wait_for("the remote processes' end", || (sleeper.count() == 0).then_some(()));
    world.glas(&["diff", "last"]).ok().says("+kept");
}

#[test]
fn a_sandbox_that_never_becomes_ready_is_destroyed_after_a_time_out_or_a_cancel() {
    let world = world(Agent::Native, &[]);
    let machine = new_machine(&world, Agent::Native, Way::SandBoxerApi);
    machine.behave(|it| it.states = vec!["provisioning"]);
    let running = world.spawn(&mut world.run_command());
    wait_for("a look at it", || (machine.states() == ["provisioning"]).then_some(()));
    running.signal(Signal::INT);
    running.wait().exits(130);
    assert_eq!(machine.states(), ["destroyed"]);

    // The program may not answer until the sandbox is ready, and only its answer names the sandbox.
    let slow =
        "touch \"$HOME/asked\"; until test -e \"$HOME/go\"; do sleep .1; done; \"$0\" \"$@\"";
    world.set("sandboxes", "config", machine.program_config());
    world.set("sandboxes", "config.command", json!(["sh", "-c", slow, machine.program()]));
    let running = world.spawn(&mut world.run_command());
    wait_for("the order", || world.path("home/asked").exists().then_some(()));
    running.signal(Signal::INT);
    wait_for("the notice", || {
        running.stderr().contains("so that it can be destroyed").then_some(())
    });
    world.write("home/go", "");
    running.wait().exits(130);
    assert_eq!(machine.states(), ["destroyed"; 2]);

    world.set("sandboxes", "config", machine.http_config());
    world.set("sandboxes", "config.ready_seconds", 2);
    let ran = world.run(&["--json"]).exits(3).says("in time").says("ready_seconds");
    assert_eq!(ran.evidence().error.unwrap().code, Code::SANDBOX_UNAVAILABLE);
    assert_eq!(machine.states(), ["destroyed"; 3]);
    assert!(world.model.requests().is_empty());
}

#[test]
fn a_failed_destroy_is_in_the_evidence_and_is_retried() {
    let world = world(Agent::Native, &[&["touch made"]]);
    let machine = new_machine(&world, Agent::Native, Way::SandBoxerApi);
    let token = "token-5e8c1f0a97d3b264";
    machine.behave(|it| (it.destroys, it.token) = (false, Some(token.into())));
    world.write("token", token);
    let source = json!({ "file": world.path("token") });
    let credential =
        json!({ "contract_version": "1.0", "id": "credential.boxer", "source": source });
    world.write("glas/catalog/credentials/boxer.yaml", credential.to_string());
    world.set("sandboxes", "config.credential", "credential.boxer");
    world.set("profiles", "credential_routes", json!(["credential.test", "credential.boxer"]));

    let evidence = world.run(&["--json"]).ok().says("the teardown failed").evidence();
    assert_eq!(evidence.outcome, Some(Outcome::Completed));
    let sandbox = evidence.sandbox.unwrap();
    assert!(!sandbox.destroyed);
    let states = column(&world, "last", "sandbox.changed", "state");
    assert_eq!(states[..4], ["requested", "provisioning", "ready", "destroy_failed"]);
    assert_eq!(machine.states(), ["ready"]);

    machine.behave(|it| it.destroys = true);
    world.glas(&["runs"]).ok();
    assert_eq!(machine.states(), ["destroyed"]);
    assert_reaped(&world, &sandbox.id);
}
