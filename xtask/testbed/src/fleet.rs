//! Several machines on a real PostgreSQL server, and workers on Temporal's development server.
//! A machine is a data folder of its own.

use std::process::Command;

use glas_counterparts::postgres::Postgres;
use glas_counterparts::temporal::Temporal;
use serde_json::{Value, json};

use crate::server::Server;
use crate::{PROFILE, Running, World, wait_for};

impl World {
    /// Puts every machine's store, this one's too, in `database`.
    pub fn share(&self, database: &Postgres, lease_seconds: u32) {
        let settings =
            format!("[store]\nurl = {:?}\nlease_seconds = {lease_seconds}\n", database.url());
        self.write("glas/config.toml", settings);
    }

    /// The binary on another machine, which has this one's settings and catalog.
    pub fn on(&self, machine: &str, arguments: &[&str]) -> Command {
        self.write(&format!("{machine}/config.toml"), self.read("glas/config.toml"));
        let mut command = self.command(arguments);
        command
            .env("GLAS_HOME", self.path(machine))
            .env("GLAS_CATALOGS", self.path("glas/catalog"));
        command
    }

    pub fn replica(&self, machine: &str) -> Server {
        self.serve_with(&mut self.on(machine, &["serve", "--listen", "127.0.0.1:0"]))
    }

    pub fn worker(&self, machine: &str, temporal: &Temporal, flags: &[&str]) -> Running {
        let (address, repo) = (temporal.address(), self.arg("repo"));
        let mut command = self.on(machine, &["worker", "--temporal", &address, "-p", PROFILE]);
        command.args(["--task-queue", Temporal::QUEUE, "--repo-root", &repo]).args(flags);
        let mut worker = self.spawn(&mut command);
        wait_for("a worker to connect", || {
            assert!(!worker.has_ended(), "{}", worker.stderr());
            worker.stderr().contains("taking runs").then_some(())
        });
        worker
    }

    /// [`request`](Self::request), with the repo named by its URL.
    pub fn request_by_url(&self) -> Value {
        let mut request = self.request();
        request.as_object_mut().unwrap().remove("repo");
        request["repo_url"] = json!(format!("file://{}", self.arg("repo")));
        request
    }
}

pub fn go_on(session: &str) -> Value {
    json!({ "contract_version": "1.0", "session_id": session, "title": "Go on", "description": "Go on" })
}
