//! The limits on memory.

use std::time::Duration;

use glas_core::workspace::{Command, Signal, Streams};
use glas_testkit::sandbox::run;
use serde_json::json;

use super::{KILLED, Limited, machine_of};

const WHY: &str = "limit of 96 MiB of memory";

/// A program that runs `take` 24 times, each for 8 MiB, and then waits.
fn taking(take: &str) -> String {
    format!(
        "python3 -c 'import ctypes, mmap, os, time
libc = ctypes.CDLL(None); libc.shmat.restype = ctypes.c_void_p
size = 8 << 20; kept = []
for _ in range(24): {take}
time.sleep(60)'"
    )
}

#[tokio::test]
async fn memory_of_every_kind_counts_and_only_its_taker_is_stopped() {
    let sandbox = Limited::small().await;
    let mut bystander = sandbox.start("sleep 600").await;
    for take in [
        r#"kept.append(b"x" * size)"#,
        r#"kept.append(mmap.mmap(-1, size)); kept[-1].write(b"x" * size)"#,
        r#"os.write(os.memfd_create("m"), b"x" * size)"#,
        "at = libc.shmat(libc.shmget(0, size, 0o600), None, 0); ctypes.memset(at, 1, size); \
         libc.shmdt(ctypes.c_void_p(at))",
        r#"os.fork() or (kept.append(b"x" * size), time.sleep(60), os._exit(0))"#,
    ] {
        sandbox.stops(&taking(take), WHY).await;
    }
    sandbox.output(r#"python3 -c 'import time; a = b"x" * (60 << 20); time.sleep(0.3)'"#).await;
    bystander.handle.signal(Signal::Interrupt).await.unwrap();
    assert_ne!(bystander.handle.wait().await.ok(), KILLED);
    let reports = sandbox.reports().await;
    assert_eq!(reports.len(), 5, "{reports:?}");
    assert!(reports.iter().all(|it| it.starts_with("stopped `python3`: ") && it.contains(WHY)));
}

#[tokio::test]
async fn reserved_addresses_cost_nothing_and_a_shared_page_counts_once() {
    let sandbox = Limited::small().await;
    let program = r#"import mmap, os, time
reserved = mmap.mmap(-1, 1 << 36, mmap.MAP_PRIVATE | 0x4000)
inherited = b"x" * (24 << 20)
file = open("/dev/shm/mapped", "w+b"); file.truncate(36 << 20)
mapped = mmap.mmap(file.fileno(), 0)
for at in range(0, 36 << 20, 4096): mapped[at] = 1
for _ in range(6): os.fork() or (time.sleep(1), os._exit(0))
for _ in range(6): os.wait()"#;
    sandbox.output(&format!("python3 -c '{program}'")).await;
    assert_eq!(sandbox.reports().await, [""; 0]);
}

#[tokio::test]
async fn an_agent_outlives_its_command_and_reads_why() {
    let sandbox = Limited::small().await;
    sandbox.stops_for_an_agent(&taking(r#"kept.append(b"x" * size)"#), WHY).await;
}

#[tokio::test]
async fn an_agent_that_is_itself_the_cause_is_stopped() {
    let sandbox = Limited::small().await;
    let line = format!("exec {}", taking(r#"kept.append(b"x" * size)"#));
    let command = Command { streams: Streams::Piped, ..Command::new(["bash", "-c", &line]) };
    let agent = sandbox.workspace.spawn(command).await.unwrap();
    let ended = glas_workspace::capture(agent, &[], Duration::from_mins(2), 999).await.unwrap();
    assert!(
        ended.exit == KILLED && ended.stderr.contains(WHY) && ended.stdout.is_empty(),
        "{ended:?}"
    );
}

#[tokio::test]
async fn what_a_command_left_running_is_stopped_and_the_next_is_told() {
    let sandbox = Limited::small().await;
    let runaway = taking(r#"open("go").read() if not kept else 0; kept.append(b"x" * size)"#);
    sandbox.output(&format!("mkfifo go; setsid {runaway} >log 2>&1 & echo $! >pid")).await;
    let next = sandbox.output(": >go; tail --pid=$(cat pid) -s 0.05 -f /dev/null; cat log").await;
    assert!(next.contains("[Glas stopped this command: "), "{next}");
    assert!(next.contains("[Glas stopped `python3`, which ran in the background: "), "{next}");
}

/// The reserve of so large a machine is more than any real one has available.
#[tokio::test]
async fn a_large_command_is_stopped_below_the_limit_when_the_machine_runs_out() {
    let sandbox = Limited::on(machine_of(1 << 32), json!({ "total_memory_mib": 400 })).await;
    sandbox.output("sleep 0.3").await;
    sandbox
        .stops(&taking(r#"kept.append(b"x" * size)"#), "machine was running out of memory")
        .await;
}

#[tokio::test]
async fn a_limit_for_each_process_fails_allocations() {
    let sandbox = Limited::on(machine_of(128), json!({ "memory_mib": 32 })).await;
    let take = |size: &str| format!("dd if=/dev/zero of=/dev/null bs={size} count=1");
    sandbox.output(&take("16M")).await;
    let refused = run(&*sandbox.workspace, &format!("ulimit -d unlimited; {}", take("33M"))).await;
    assert!(refused.stdout.contains("memory exhausted"), "{}", refused.stdout);
    let note = sandbox.workspace.info().notes.last().unwrap();
    assert_eq!(note, "Programs are limited to 32 MiB of memory for each process.");
}

#[tokio::test]
async fn a_profile_can_raise_or_lift_the_default() {
    let large = r#"python3 -c 'import time; a = b"x" * (110 << 20); time.sleep(0.5)'"#;
    for limits in [json!({ "total_memory_mib": "unlimited" }), json!({ "memory_mib": 200 })] {
        let sandbox = Limited::on(machine_of(128), limits).await;
        sandbox.output(large).await;
        assert_eq!(sandbox.output("cat /proc/self/oom_score_adj").await, "1000\n");
    }
}
