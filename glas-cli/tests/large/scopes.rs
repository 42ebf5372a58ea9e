//! A profile's sandbox settings, with the sandbox on a real sshd.

mod pooled;
#[path = "../it/scopes/support.rs"]
mod support;

use glas_counterparts::sshd::Sshd;
use glas_testbed::World;
use glas_testkit::Reply;
use serde_json::{Value, json};

use self::support::{a_read_only_workspace_stays_as_it_was, allow_subagents};

/// Moves the world's runs to a server.
fn remote(world: &World) -> Sshd {
    let sshd = Sshd::start();
    let config =
        json!({ "destination": Sshd::HOST, "root": "~/glas", "ssh_config": sshd.config() });
    world.set("sandboxes", "provider", "ssh").set("sandboxes", "config", config);
    sshd
}

/// The bodies of the records of one type that `audit` shows.
fn records(world: &World, run: &str, kind: &str) -> Vec<Value> {
    let journal = world.journal(run).into_iter();
    journal.filter(|record| record.kind == kind).map(|record| record.body.into()).collect()
}

#[test]
fn a_remote_subagent_and_its_parent_see_each_others_work() {
    let world = World::new([
        Reply::shell("echo parent >log"),
        Reply::call("task", json!({ "prompt": "Add a line" })),
        Reply::shell("echo child >>log; rm README.md"),
        Reply::text("Added."),
        Reply::shell("echo again >>log; cat log; ls"),
        Reply::text("Done."),
    ]);
    let _sshd = remote(&world);
    allow_subagents(&world);
    world.set("profiles", "subagents.own_sandbox", true);
    world.run(&[]).ok();
    let seen = world.model.requests().pop().unwrap().tool_results().pop().unwrap();
    assert_eq!(seen.trim(), "parent\nchild\nagain\nlog\nsrc");
    world.glas(&["diff", "last"]).ok().says("+parent\n+child\n+again\n");
}

#[test]
fn a_read_only_workspace_stays_as_it_was_over_ssh() {
    a_read_only_workspace_stays_as_it_was("ssh", remote);
}
