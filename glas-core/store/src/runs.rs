//! Runs and their evidence.

use glas_core::actor::Actor;
use glas_core::digest::Digest;
use glas_core::evidence::ExecutionEvidence;
use glas_core::{Code, Error, Result};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Transaction;
use crate::run_index::profile_id;

/// A run, with what it takes to close it after a crash.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StoredRun {
    /// What is known so far; it has an outcome once the run has ended.
    pub evidence: ExecutionEvidence,
    /// The session whose claim owns the run, also when the evidence names none.
    pub session_id: String,
    pub idempotency_key: Option<String>,
    pub request_digest: Digest,
    /// The tool profile as it was frozen at the start.
    pub tool_profile: Option<Value>,
    /// The run's checkpoints, once it has a workspace.
    pub span: Option<CheckpointRange>,
}

/// The checkpoints at which a run began and ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CheckpointRange {
    pub from: u64,
    pub to: u64,
}

impl Transaction<'_> {
    /// Adds a run, or replaces one that has not ended. Sealed evidence is never rewritten.
    pub fn put_run(&self, run: &StoredRun) -> Result<()> {
        let evidence = &run.evidence;
        let written = self.value::<bool>(
            "INSERT INTO runs (id, session_id, parent_id, actor, idempotency_key, outcome, doc, profile)
             VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8)
             ON CONFLICT (id) DO UPDATE SET outcome = ?6, doc = ?7 WHERE runs.outcome IS NULL
             RETURNING TRUE",
            &[
                &evidence.run_id,
                &run.session_id,
                &evidence.parent_run_id,
                &evidence.actor.to_string(),
                &run.idempotency_key,
                &evidence.outcome.map(|outcome| outcome.to_string()),
                &serde_json::to_string(run)?,
                &profile_id(evidence),
            ],
        )?;
        if written.is_none() {
            return Err(Error::new(
                Code::CONFLICT,
                format!("{} has already ended", evidence.run_id),
            ));
        }
        self.index_run(run)
    }

    /// The run with exactly this id.
    pub fn run(&self, id: &str) -> Result<StoredRun> {
        self.doc("SELECT doc FROM runs WHERE id = ?1", &[&id])?.ok_or_else(|| unknown(id))
    }

    /// The run that a person means: `last`, an id, or the start of exactly one. With `actor`, only
    /// that actor's runs exist and, by their id, the others in that actor's sessions.
    pub fn find_run(&self, name: &str, actor: Option<&Actor>) -> Result<StoredRun> {
        let actor = actor.map(Actor::to_string);
        let name = name.trim().to_ascii_lowercase();
        let mut found = if name == "last" {
            self.docs(
                "SELECT doc FROM runs WHERE parent_id IS NULL AND (actor = ?1 OR ?1 IS NULL)
                 ORDER BY seq DESC LIMIT 1",
                &[&actor],
            )?
        } else {
            self.docs(
                "SELECT doc FROM runs WHERE id >= ?1 AND id < ?1 || '~' AND ?1 != ''
                 AND (actor = ?2 OR ?2 IS NULL
                      OR ?2 = (SELECT actor FROM sessions WHERE sessions.id = runs.session_id))
                 LIMIT 2",
                &[&name, &actor],
            )?
        };
        match (found.pop(), found.is_empty()) {
            (Some(run), true) => Ok(run),
            (Some(_), false) => {
                Err(Error::new(Code::BAD_REQUEST, format!("several runs start with `{name}`"))
                    .hint("give more of the id"))
            }
            (None, _) => Err(unknown(&name)),
        }
    }

    /// The run that an actor started with an idempotency key.
    pub fn run_with_key(&self, actor: &Actor, key: &str) -> Result<Option<StoredRun>> {
        self.doc(
            "SELECT doc FROM runs WHERE actor = ?1 AND idempotency_key = ?2",
            &[&actor.to_string(), &key],
        )
    }

    /// A session's runs, oldest first.
    pub fn runs_of(&self, session_id: &str) -> Result<Vec<StoredRun>> {
        self.docs("SELECT doc FROM runs WHERE session_id = ?1 ORDER BY seq", &[&session_id])
    }

    /// Asks a run's owner to stop it.
    pub fn request_cancel(&self, run_id: &str, by: &Actor) -> Result<()> {
        self.execute(
            "UPDATE runs SET cancelled_by = ?2 WHERE id = ?1 AND cancelled_by IS NULL AND outcome IS NULL",
            &[&run_id, &by.to_string()],
        )
    }

    /// Who asked for the run to be stopped.
    pub fn cancelled_by(&self, run_id: &str) -> Result<Option<String>> {
        self.value(
            "SELECT cancelled_by FROM runs WHERE id = ?1 AND cancelled_by IS NOT NULL",
            &[&run_id],
        )
    }
}

fn unknown(name: &str) -> Error {
    let cause = match name {
        "last" => "there are no runs yet".to_owned(),
        _ => format!("there is no run `{name}`"),
    };
    Error::new(Code::NOT_FOUND, cause).hint("`glas-harness runs` lists the runs")
}
