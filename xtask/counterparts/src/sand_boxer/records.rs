//! The stand-in's sandboxes.

#![expect(clippy::indexing_slicing, reason = "a missing JSON field reads as null")]

use std::path::PathBuf;
use std::process::Command;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::StandIn;

/// A body, or an HTTP status and a complaint.
pub(super) type ApiResult = Result<Value, (u16, String)>;

/// How a [`StandIn`] behaves.
pub struct Behaviour {
    /// What a new sandbox is in after `requested`, one state for each look. The last one stays.
    pub states: Vec<&'static str>,
    /// How long a new sandbox has to live, in seconds.
    pub ttl: i64,
    /// Whether its life can be extended.
    pub extends: bool,
    /// Whether it can be destroyed.
    pub destroys: bool,
    /// The bearer token that the HTTP API asks for.
    pub token: Option<String>,
    /// Fields that replace the true ones in each answer about a sandbox that is not destroyed.
    pub lies: Value,
}

pub(super) struct SandboxRecords {
    pub behaviour: Behaviour,
    pub sandboxes: Vec<Value>,
    target: String,
    /// [`StandIn::ROOT`] on our disk.
    root: PathBuf,
}

impl SandboxRecords {
    pub(super) fn new(target: String, root: PathBuf) -> Self {
        let behaviour = Behaviour {
            states: vec!["provisioning", "ready"],
            ttl: 4 * 3600,
            extends: true,
            destroys: true,
            token: None,
            lies: json!({}),
        };
        Self { behaviour, sandboxes: Vec::new(), target, root }
    }

    pub(super) fn create(&mut self, request: &Value) -> ApiResult {
        let (profile, consumer) = (&request["profile"], &request["consumer"]);
        if !matches!(profile.as_str(), Some("profile.agent-dev" | "profile.compose-e2e")) {
            return Err((404, format!("no profile {profile}")));
        }
        if !matches!(consumer["actor"].as_str(), Some("adm" | "agt" | "atm")) {
            return Err((422, "the consumer needs an actor".to_owned()));
        }
        let id = format!("{:08x}", u32::from_ne_bytes(glas_core::id::random_bytes().unwrap()));
        std::fs::create_dir_all(self.root.join(&id)).unwrap();
        if let Some(repo) = request["inputs"]["repo"].as_str() {
            let mut copy = Command::new("cp");
            assert!(copy.args(["-aT", repo]).arg(self.root.join(&id)).status().unwrap().success());
        }
        self.sandboxes.push(json!({
            "sandbox_id": id,
            "state": "requested",
            "profile_id": profile,
            "consumer": consumer,
            "inputs": request["inputs"],
            "expires_at": Timestamp::now() + SignedDuration::from_secs(self.behaviour.ttl),
            "looks": 0,
        }));
        self.status(&id)
    }

    pub(super) fn list(&self) -> Value {
        self.sandboxes.clone().into()
    }

    pub(super) fn get(&mut self, id: &str) -> ApiResult {
        let states = self.behaviour.states.clone();
        let sandbox = self.find(id)?;
        let looks = usize::try_from(sandbox["looks"].as_u64().unwrap()).unwrap();
        if let Some(state) = states.get(looks).filter(|_| sandbox["state"] != "destroyed") {
            (sandbox["state"], sandbox["looks"]) = (json!(state), json!(looks + 1));
        }
        self.status(id)
    }

    pub(super) fn extend(&mut self, id: &str, duration: &str) -> ApiResult {
        if !self.behaviour.extends {
            return Err((400, "the profile's longest life is reached".to_owned()));
        }
        let more: SignedDuration = duration.parse().map_err(|_| (422, "no duration".to_owned()))?;
        let expiry = &mut self.find(id)?["expires_at"];
        let old: Timestamp = expiry.as_str().unwrap().parse().unwrap();
        *expiry = json!(old.max(Timestamp::now()) + more);
        self.status(id)
    }

    pub(super) fn destroy(&mut self, id: &str) -> ApiResult {
        if !self.behaviour.destroys {
            return Err((500, "the teardown failed".to_owned()));
        }
        if self.find(id)?["state"] != "destroyed" {
            std::fs::remove_dir_all(self.root.join(id))
                .map_err(|error| (500, error.to_string()))?;
            self.find(id)?["state"] = json!("destroyed");
        }
        self.status(id)
    }

    fn status(&mut self, id: &str) -> ApiResult {
        let mut status = self.find(id)?.clone();
        if status["state"] == "ready" {
            let remote_dir = format!("{}/{id}", StandIn::ROOT);
            status["reachability"] = json!({ "ssh": self.target, "remote_dir": remote_dir });
        }
        if status["state"] != "destroyed" {
            for (field, lie) in self.behaviour.lies.as_object().unwrap() {
                status[field] = lie.clone();
            }
        }
        Ok(status)
    }

    fn find(&mut self, id: &str) -> Result<&mut Value, (u16, String)> {
        let found = self.sandboxes.iter_mut().find(|sandbox| sandbox["sandbox_id"] == id);
        found.ok_or_else(|| (404, "no such sandbox".to_owned()))
    }
}
