//! The limits on the folders in memory and on the disk.

use glas_testkit::sandbox::run;
use serde_json::json;

use super::{Limited, machine_of};
use crate::outside;

const SCRATCH: &str = "folders in memory reached their limit of 48 MiB";
const DISK: &str = "limit of 8 MiB to the workspace's disk";

/// A line that runs `step` 200 times, slowly enough for a watch on a loaded machine.
fn repeat(step: &str) -> String {
    format!("for n in {{1..200}}; do {step}; sleep 0.02; done")
}

#[tokio::test]
async fn the_folders_in_memory_count_together_and_can_be_emptied() {
    let sandbox = Limited::small().await;
    let mut bystander =
        sandbox.start("until test -e done; do echo busy; sleep 0.01; done >/tmp/log").await;
    sandbox.output("head -c 20M /dev/zero >~/a; head -c 20M /dev/zero >/dev/shm/a").await;
    sandbox.stops(&repeat("head -c 256K /dev/zero >/tmp/$n"), SCRATCH).await;
    let next = sandbox.output("cat ~/a | wc -c; sleep 0.2").await;
    assert!(next.starts_with("20971520\n") && next.contains(SCRATCH), "{next}");
    assert_eq!(sandbox.output("rm ~/a /tmp/[0-9]*; head -c 20M /dev/zero >/tmp/a").await, "");
    assert!(run(&*sandbox.workspace, "touch /dev/more").await.stdout.contains("Read-only"));
    sandbox.output("touch done").await;
    assert!(bystander.handle.wait().await.unwrap().success());
}

#[tokio::test]
async fn a_writer_that_outruns_the_watch_meets_the_folders_size() {
    let sandbox = Limited::small().await;
    let ended = run(&*sandbox.workspace, "head -c 200M /dev/zero >/tmp/a").await;
    assert!(!ended.exit.unwrap().success() && ended.stdout.contains(SCRATCH), "{ended:?}");
    sandbox.output("test $(stat -c %s /tmp/a) -le $((60 << 20))").await;
    assert!(sandbox.reports().await[0].contains(SCRATCH));
}

#[tokio::test]
async fn an_agent_outlives_its_command_and_reads_why() {
    let fill = repeat("head -c 512K /dev/zero");
    let line = format!("head -c 40M /dev/zero >/tmp/a; {fill} >>/tmp/a");
    Limited::small().await.stops_for_an_agent(&line, SCRATCH).await;
}

#[tokio::test]
async fn a_profiles_size_holds_for_each_folder() {
    let sandbox = Limited::on(machine_of(128), json!({ "scratch_mib": 2 })).await;
    for folder in ["/tmp", "~", "/dev/shm"] {
        sandbox.output(&format!("head -c 1500000 /dev/zero >{folder}/one")).await;
        let line = format!("head -c 1500000 /dev/zero >{folder}/two");
        let full = run(&*sandbox.workspace, &line).await.stdout;
        assert!(full.contains("No space left") && full.contains("is full at 2 MiB"), "{full}");
        assert_eq!(sandbox.output(&format!("rm {folder}/two")).await, "");
    }
    assert_eq!(sandbox.reports().await.len(), 3);
}

#[tokio::test]
async fn all_that_reaches_the_disk_counts() {
    let fill = repeat("head -c 1M /dev/zero");
    for line in [
        format!("{fill} >big"),
        format!("mkdir -p ~/a/b; {}", repeat("head -c 1M /dev/zero >~/a/b/$n")),
        format!("{fill} >../agent/big"),
        format!("exec 3>removed; rm removed; {fill} >&3"),
        repeat("fallocate -l 1M $n"),
    ] {
        let mut fixture = machine_of(4096);
        outside(&fixture.path(""), "mkdir kept agent source");
        fixture.request.source = Some(fixture.path("source"));
        fixture.request.home = Some(fixture.path("kept"));
        fixture.request.agent_state = Some(fixture.path("agent"));
        let sandbox = Limited::on(fixture, json!({ "disk_mib": 8 })).await;
        sandbox.stops(&line, DISK).await;
        sandbox.output("rm -rf ./* ~/a ../agent/*; echo small >file").await;
        assert!(sandbox.reports().await.last().unwrap().starts_with("stopped "));
    }
}

#[tokio::test]
async fn what_was_there_and_what_others_write_stop_nothing() {
    let fixture = machine_of(4096);
    outside(&fixture.path(""), "head -c 20M /dev/zero >files/old; sleep 0.05");
    let sandbox = Limited::on(fixture, json!({ "disk_mib": 8 })).await;
    let work = "head -c 5M /dev/zero >new; ln new same; ln -s /usr link
        until test -e done; do echo more >>log; sleep 0.01; done";
    let mut working = sandbox.start(work).await;
    let folder = sandbox.fixture.path("");
    let others =
        "for n in {1..8}; do head -c 8M /dev/zero >other$n; sleep 0.05; done; touch files/done";
    tokio::task::spawn_blocking(move || outside(&folder, others)).await.unwrap();
    assert!(working.handle.wait().await.unwrap().success());
    assert_eq!(sandbox.reports().await, [""; 0]);
}
