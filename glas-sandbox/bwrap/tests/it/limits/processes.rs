//! The limit on processes and threads.

use glas_testkit::sandbox::run;
use serde_json::json;

use super::{Limited, machine_of};

const WHY: &str = "limit of 40 processes and threads";

/// A sandbox whose default is 40.
async fn sandbox() -> Limited {
    let fixture = machine_of(4096);
    fixture.put("machine/proc/sys/kernel/pid_max", "160\n");
    Limited::on(fixture, json!({})).await
}

#[tokio::test]
async fn forks_and_threads_are_stopped_and_none_is_left() {
    let sandbox = sandbox().await;
    let threads = "python3 -c 'import threading, time
for _ in range(55): threading.Thread(target=time.sleep, args=[60]).start()'";
    let tree = "f() { (($1)) && for _ in 1 2; do f $(($1 - 1)) & done; exec sleep 60; }; f 5";
    let detached = "for _ in {1..70}; do setsid -f sleep 60; done; sleep 60";
    for line in [threads, tree, detached] {
        sandbox.stops(line, WHY).await;
        sandbox.output("until ! grep -qs sleep /proc/*/comm; do :; done").await;
    }
    assert_eq!(sandbox.reports().await.len(), 3);
}

#[tokio::test]
async fn an_agent_outlives_its_command_and_reads_why() {
    sandbox().await.stops_for_an_agent("for _ in {1..50}; do sleep 60 & done; wait", WHY).await;
}

/// Linux holds every user but root to it. For root, the watch does.
#[tokio::test]
async fn a_profiles_limit_is_exact_and_no_command_keeps_it_all() {
    let sandbox = Limited::on(machine_of(4096), json!({ "processes": 4 })).await;
    let nest = |depth: usize, last| format!("exec {}{last}", "timeout 60 ".repeat(depth - 1));
    sandbox.output(&nest(4, "true")).await;
    if rustix::process::getuid().is_root() {
        sandbox.stops(&nest(5, "sleep 60"), "limit of 4 processes").await;
    } else {
        assert!(run(&*sandbox.workspace, &nest(5, "true")).await.stdout.contains("fork"));
        sandbox.stops(&nest(4, "sleep 60"), "limit of 4 processes").await;
    }
    assert_eq!(sandbox.reports().await.len(), 1);
}
