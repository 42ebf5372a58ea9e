//! A `glas-harness serve` of the benchmark's own, and requests to it.

use std::io::{Read as _, Write as _};
use std::net::TcpStream;

use anyhow::{Context as _, Result, ensure};
use glas_core::evidence::{ExecutionEvidence, Outcome};
use glas_core::journal::Record;
use serde_json::Value;
use xtask::scratch::{PROFILE, Scratch};

use crate::background::Background;
use crate::{harness, memory};

pub(crate) const ACTOR: &str = "atm:bench";

/// It is killed when dropped.
pub(crate) struct Server {
    process: Background,
    address: String,
    token: String,
    request: String,
}

impl Server {
    pub(crate) fn start(scratch: &Scratch) -> Result<Self> {
        let token = Self::token(scratch, &["--actor", ACTOR, "-p", PROFILE, "--repo-root", "."])?;
        let mut serve = scratch.glas(&["serve", "--listen", "127.0.0.1:0"]);
        let (process, address) =
            Background::start(&mut serve, &scratch.path("serve.log"), "listening on http://")?;
        Ok(Self { process, address, token, request: harness::request(scratch)?.to_string() })
    }

    /// A new token, from `token create` with `flags`.
    pub(crate) fn token(scratch: &Scratch, flags: &[&str]) -> Result<String> {
        let made = scratch.glas(&["token", "create"]).args(flags).output()?;
        ensure!(made.status.success(), "{}", String::from_utf8_lossy(&made.stderr));
        Ok(String::from_utf8(made.stdout)?.trim().to_owned())
    }

    /// That of [`ACTOR`], which is no operator's.
    pub(crate) fn own_token(&self) -> &str {
        &self.token
    }

    pub(super) fn send(&self, method: &str, path: &str, body: &str) -> Result<String> {
        self.send_as(&self.token, method, path, body)
    }

    /// The body of a successful answer.
    pub(crate) fn send_as(
        &self,
        token: &str,
        method: &str,
        path: &str,
        body: &str,
    ) -> Result<String> {
        let address = &self.address;
        let mut stream = TcpStream::connect(address)?;
        let request = format!(
            "{method} {path} HTTP/1.0\r\nhost: {address}\r\nauthorization: Bearer {token}\r\n\
             content-length: {}\r\n\r\n{body}",
            body.len()
        );
        stream.write_all(request.as_bytes())?;
        let mut answer = String::new();
        stream.read_to_string(&mut answer)?;
        let (head, body) = answer.split_once("\r\n\r\n").context("the server did not answer")?;
        ensure!(head.starts_with("HTTP/1.0 20"), "{method} {path} failed: {body}");
        Ok(body.to_owned())
    }

    pub(crate) fn start_run(&self) -> Result<String> {
        let accepted: Value =
            serde_json::from_str(&self.send("POST", "/v1/runs", &self.request)?)?;
        Ok(accepted.get("run_id").and_then(Value::as_str).context("there is no run id")?.into())
    }

    /// Waits for a run, and fails unless it completed in a sandbox, with calls that all succeeded.
    pub(crate) fn completed(&self, run: &str) -> Result<ExecutionEvidence> {
        let evidence = loop {
            let text = self.send("GET", &format!("/v1/runs/{run}/evidence?wait=60"), "")?;
            let evidence: ExecutionEvidence = serde_json::from_str(&text)?;
            if evidence.outcome.is_some() {
                break evidence;
            }
        };
        ensure!(evidence.outcome == Some(Outcome::Completed), "a run failed: {:?}", evidence.error);
        ensure!(evidence.sandbox.as_ref().is_some_and(|it| it.isolated), "a run was not isolated");
        let calls = evidence.tool_calls.unwrap_or_default();
        ensure!(calls.allowed > 0 && calls.denied + calls.failed == 0, "a call did not succeed");
        Ok(evidence)
    }

    /// Hashes a run's chain anew, up to the head in its evidence.
    pub(super) fn verify(&self, evidence: &ExecutionEvidence) -> Result<()> {
        let text = self.send("GET", &format!("/v1/runs/{}/journal", evidence.run_id), "")?;
        let journal: std::collections::HashMap<String, Vec<Record>> = serde_json::from_str(&text)?;
        let mut head = None;
        for record in journal.get("records").into_iter().flatten() {
            ensure!(record.prev == head, "the chain of {} is broken", evidence.run_id);
            head = Some(record.compute_hash()?);
        }
        let seal = evidence.journal.as_ref().context("a run has no seal")?;
        ensure!(head.as_ref() == Some(&seal.head), "{} has another head", evidence.run_id);
        Ok(())
    }

    /// A figure of this one process from `/proc`, such as `VmRSS:`, in MiB.
    pub(super) fn memory(&self, name: &str) -> Result<f64> {
        let kib = memory::field(self.process.id(), "status", name);
        Ok(f64::from(kib.context("/proc gave no memory figure")?) / 1024.0)
    }
}
