//! Limits. Every runaway here has a bound of its own, so a guard that fails harms nothing.

mod files;
mod machine;
mod memory;
mod processes;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use glas_core::sandbox::{SandboxContext, SandboxHandle, SandboxProvider};
use glas_core::workspace::{Command, Exit, Process, Streams, Workspace};
use glas_core::{Code, Error, Result, SecretString, async_trait};
use glas_sandbox_bwrap::{Bwrap, Config};
use glas_testkit::sandbox::{SandboxFixture, output, run};
use glas_workspace::capture;
use serde_json::{Value, json};

use crate::{bwrap, bwrap_at, outside, put_script};

const KILLED: Option<Exit> = Some(Exit::Signal(9));

/// A sandbox on a pretended machine, and what its gateway was told.
struct Limited {
    workspace: Arc<dyn Workspace>,
    reports: Arc<Reports>,
    fixture: SandboxFixture,
}

#[derive(Debug, Default)]
struct Reports(Mutex<Vec<String>>);

#[async_trait]
impl SandboxContext for Reports {
    async fn remember(&self, _: SandboxHandle) -> Result<()> {
        Ok(())
    }

    fn transition(&self, _: &str, _: &str) {}

    fn limit_reached(&self, _: &str, what: &str) {
        self.0.lock().unwrap().push(what.to_owned());
    }

    async fn credential(&self, id: &str) -> Result<SecretString> {
        Err(Error::new(Code::CREDENTIAL_UNAVAILABLE, id))
    }
}

/// A fixture whose `machine` has that much memory.
fn machine_of(mebibytes: u64) -> SandboxFixture {
    let fixture = SandboxFixture::default();
    fixture.put("machine/proc/meminfo", &format!("MemTotal: {} kB\n", mebibytes << 10));
    fixture
}

fn provider(fixture: &SandboxFixture, limits: &Value) -> Bwrap {
    bwrap(json!({ "limits": limits })).on_machine(fixture.path("machine"))
}

impl Limited {
    /// With the defaults of a machine of 128 MiB: 96 MiB of memory, and 48 MiB in its folders.
    async fn small() -> Self {
        Self::on(machine_of(128), json!({})).await
    }

    async fn on(mut fixture: SandboxFixture, limits: Value) -> Self {
        let reports = Arc::new(Reports::default());
        fixture.request.context = reports.clone();
        Self { workspace: fixture.open(&provider(&fixture, &limits)).await, reports, fixture }
    }

    async fn output(&self, line: &str) -> String {
        output(&*self.workspace, line).await
    }

    async fn start(&self, line: &str) -> Process {
        self.workspace.spawn(Command::new(["bash", "-c", line])).await.unwrap()
    }

    /// Runs a line, which must be stopped and told `why`.
    async fn stops(&self, line: &str, why: &str) {
        let ended = run(&*self.workspace, line).await;
        let told = ended.stdout.split_once("[Glas stopped this command: ").map(|(_, told)| told);
        assert!(
            ended.exit == KILLED && told.is_some_and(|it| it.contains(why)),
            "{line}\n{ended:?}"
        );
    }

    /// As [`Self::stops`], for the commands of a program that Glas talks to, which must live on.
    /// Agents give a command a pipe, a socket or a file, and may or may not detach it.
    async fn stops_for_an_agent(&self, line: &str, why: &str) {
        const AGENT: &str = r#"
import os, socket, subprocess, sys, tempfile
ballast = b"x" * (24 << 20)
log = tempfile.TemporaryFile(dir="/dev/shm")
pair = [end.detach() for end in socket.socketpair()]
for (ours, theirs), detach in ((os.pipe(), True), (pair, False), ([log.fileno()] * 2, True)):
    argv = ["bash", "-c", sys.argv[1] + "; true"]
    status = subprocess.call(argv, stdout=theirs, stderr=theirs, start_new_session=detach)
    os.set_blocking(ours, False)
    told = os.pread(ours, 9999, 0) if ours == theirs else os.read(ours, 9999)
    print(status, sys.argv[2].encode() in told)
"#;
        let argv = ["python3", "-c", AGENT, line, why];
        let command = Command { streams: Streams::Piped, ..Command::new(argv) };
        let agent = self.workspace.spawn(command).await.unwrap();
        let ended = capture(agent, &[], Duration::from_mins(3), 9999).await.unwrap();
        assert_eq!(ended.stdout, "-9 True\n".repeat(3), "{line}\n{ended:?}");
    }

    /// Ends the sandbox, which must still run a command, and gives all that was reported.
    async fn reports(self) -> Vec<String> {
        assert!(self.output("echo alive").await.starts_with("alive\n"));
        self.workspace.destroy().await.unwrap();
        self.reports.0.lock().unwrap().clone()
    }
}

#[test]
fn a_bad_limit_is_a_fault() {
    for limits in [
        json!({ "memory_mib": 1 }),
        json!({ "total_memory_mib": 1 }),
        json!({ "scratch_mib": 0 }),
        json!({ "disk_mib": 0 }),
        json!({ "processes": u64::MAX }),
    ] {
        assert!(Bwrap::new(serde_json::from_value(json!({ "limits": limits })).unwrap()).is_err());
    }
    let error = serde_json::from_value::<Config>(json!({ "limits": { "disk_mib": "4G" } }));
    assert!(error.unwrap_err().to_string().contains("a whole number, or `unlimited`"));
}

#[tokio::test]
async fn a_bubblewrap_without_sizes_refuses_only_a_size_that_the_profile_sets() {
    let fixture = SandboxFixture::default();
    let real = outside(&fixture.path(""), "command -v bwrap");
    let old = "for a; do [ \"$a\" = --size ] && echo \"Unknown option $a\" >&2 && exit 1; done";
    put_script(&fixture, "bin/bwrap", &format!("{old}; exec {real} \"$@\""));
    output(&*fixture.open(&bwrap_at(&fixture, "bin", json!({}))).await, "touch /tmp/a").await;
    let sized = bwrap_at(&fixture, "bin", json!({ "limits": { "scratch_mib": 8 } }));
    let error = sized.create(fixture.request.clone()).await.err().unwrap();
    assert_eq!(error.code, Code::SANDBOX_UNAVAILABLE);
    assert!(error.message.starts_with("`limits.scratch_mib` cannot be enforced"), "{error}");
}
