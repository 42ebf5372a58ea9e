//! Defaults from the machine's size, and a delegated cgroup. Folders imitate `/proc` and `/sys`.

use std::time::Duration;

use glas_core::sandbox::SandboxProvider;
use glas_testkit::sandbox::{SandboxFixture, Sleeper};
use serde_json::{Value, json};

use super::{Limited, machine_of, provider};

const SLICE: &str = "machine/sys/fs/cgroup/app.slice";

/// What `doctor` says of memory, processes, the folders in memory, the disk and the filter.
async fn said(fixture: &SandboxFixture, limits: Value) -> Vec<String> {
    let findings = provider(fixture, &limits).check().await;
    findings[findings.len() - 5..].iter().map(|finding| finding.detail.clone()).collect()
}

fn delegating() -> SandboxFixture {
    let fixture = machine_of(1024);
    fixture.put("machine/proc/self/cgroup", "0::/app.slice/terminal.scope\n");
    fixture.put(&format!("{SLICE}/cgroup.subtree_control"), "cpu memory pids\n");
    fixture.put(&format!("{SLICE}/terminal.scope/memory.max"), "max\n");
    if rustix::process::geteuid().is_root() {
        let flags = rustix::fs::XattrFlags::empty();
        rustix::fs::setxattr(fixture.path(SLICE), "user.delegate", b"1", flags).unwrap();
    }
    fixture
}

#[tokio::test]
async fn doctor_gives_the_defaults_and_their_means() {
    let said = said(&machine_of(1024), json!({})).await;
    assert_eq!(
        said[0],
        "768 MiB in all, by the watch; killed before other programs, by oom_score_adj"
    );
    assert!(said[1].starts_with("2048, by the watch"), "{said:?}");
    assert_eq!(said[1].contains("RLIMIT_NPROC"), !rustix::process::getuid().is_root());
    assert_eq!(said[2], "384 MiB together, by the watch; 480 MiB each, by the size of its tmpfs");
    assert_eq!(said[3], "two fifths of what is free in the data folder, by the watch");
    assert_eq!(said[4], "in force, by seccomp");
}

#[tokio::test]
async fn lifting_every_limit_leaves_the_filter() {
    let names = ["memory_mib", "processes", "scratch_mib", "disk_mib"];
    let lifted = names.into_iter().map(|name| (name.to_owned(), json!("unlimited"))).collect();
    let said = said(&machine_of(1024), Value::Object(lifted)).await;
    assert!(said[0].starts_with("killed before"), "{said:?}");
    assert_eq!(said[1..], ["unlimited", "unlimited", "unlimited", "in force, by seccomp"]);
}

#[tokio::test]
async fn a_containers_cgroup_is_the_machines_size() {
    for (own, memory, tasks) in [
        ("0::/\n", "memory.max", "pids.max"),
        ("0::/pod/glas\n", "pod/memory.high", "pod/glas/pids.max"),
        (
            "4:memory:/docker/a\n3:pids:/docker/a\n0::/\n",
            "memory/memory.limit_in_bytes",
            "pids/pids.max",
        ),
    ] {
        let fixture = machine_of(8192);
        fixture.put("machine/proc/self/cgroup", own);
        fixture.put(&format!("machine/sys/fs/cgroup/{memory}"), "536870912\n");
        fixture.put(&format!("machine/sys/fs/cgroup/{tasks}"), "600\n");
        let said = said(&fixture, json!({})).await;
        assert!(said[0].starts_with("384 MiB in all, by the watch;"), "{own}: {said:?}");
        assert!(said[1].starts_with("300, "), "{own}: {said:?}");
    }
}

#[tokio::test]
async fn a_sandbox_moves_into_a_delegated_cgroup_with_all_its_processes() {
    let (fixture, sleeper) = (delegating(), Sleeper::default());
    assert!(said(&fixture, json!({})).await[0].contains("by the watch and a cgroup in "));
    let (slice, abandoned) = (fixture.path(SLICE), "glas-sandbox-99999999");
    std::fs::create_dir(slice.join(abandoned)).unwrap();
    let sandbox = Limited::on(fixture, json!({})).await;
    let _running = sandbox.start(&sleeper.command()).await;
    let has_the_sleeper = |cgroup: &std::path::PathBuf| {
        let members = std::fs::read_to_string(cgroup.join("cgroup.procs")).unwrap_or_default();
        let is_there = |pid: &&str| std::path::Path::new("/proc").join(pid).exists();
        members.lines().filter(is_there).count() == 2
    };
    let joined = async {
        loop {
            let mut cgroups = slice.read_dir().unwrap().map(|entry| entry.unwrap().path());
            match cgroups.find(has_the_sleeper) {
                Some(cgroup) => return cgroup,
                None => tokio::time::sleep(Duration::from_millis(20)).await,
            }
        }
    };
    let cgroup = tokio::time::timeout(Duration::from_mins(1), joined).await.unwrap();
    let read = |file| std::fs::read_to_string(cgroup.join(file)).unwrap();
    assert_eq!([read("memory.max"), read("pids.max")], [(864 << 20).to_string(), "3072".into()]);
    assert!(!slice.join(abandoned).exists());
}

#[tokio::test]
async fn no_cgroup_is_used_that_lacks_a_controller_or_would_escape_a_limit() {
    for (file, content) in
        [("cgroup.subtree_control", "pids\n"), ("terminal.scope/cpu.max", "50000 100000\n")]
    {
        let fixture = delegating();
        fixture.put(&format!("{SLICE}/{file}"), content);
        assert!(said(&fixture, json!({})).await[0].contains("by the watch;"), "{file}");
    }
}
