//! Sessions and their reins' logs.

use glas_core::actor::Actor;
use glas_core::approval::GrantScope;
use glas_core::digest::Digest;
use glas_core::harness::Page;
use glas_core::journal::Act;
use glas_core::session::{Session, SessionState};
use glas_core::tool::ToolResult;
use glas_core::{Code, Error, Result};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::transaction::Row;
use crate::{Transaction, repos};

/// A session, with what its next owner must know.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StoredSession {
    pub session: Session,
    /// False when its only run was refused.
    pub listed: bool,
    /// The newest checkpoint that policy has passed. `None` while the session has no files.
    pub checked: Option<u64>,
    /// The checkpoint that the newest undo of a call made.
    pub undone_at: Option<u64>,
    /// What has begun and not ended.
    pub busy: Option<Busy>,
    pub handover: Handover,
    /// The texts that tools have pinned in the model's context, by key.
    #[serde(default)]
    pub pins: std::collections::BTreeMap<String, String>,
    /// Whether its runs are proposals, and not a rein's.
    #[serde(default)]
    pub proposals: bool,
    /// The newest snapshot of its files, in a store that machines share.
    #[serde(default, rename = "parcel")]
    pub snapshot: Option<Digest>,
    /// Set from the moment that a chat keeps its sandbox until its last changes have been checked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub background: Option<Background>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shown: Option<Shown>,
}

/// A sandbox whose commands may change a session's files between its runs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Background {
    /// The newest run that had it, whose rules those changes are held to.
    pub run_id: String,
    pub sandbox_id: String,
    /// The name of its scratch folder.
    pub name: String,
    /// Where it is, in a store that machines share.
    pub machine: Option<String>,
    /// Whether a person uses an agent's own interface in it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub launched: bool,
}

/// What the newest review showed while background commands could go on writing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shown {
    /// The session's newest run at the time. After a further one, this means nothing.
    pub run_id: String,
    pub checkpoint: u64,
}

/// An act, and the run that it is or is about.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Busy {
    pub run_id: String,
    pub act: Act,
    /// The only machine that can close it, since it writes to a checkout there.
    #[serde(default)]
    pub machine: Option<String>,
}

/// What the next run must tell its agent.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Handover {
    /// What became of the calls that the agent may have had no answer to.
    pub calls: Vec<ToolResult>,
    /// The approvals that outlived their run.
    pub approvals: Vec<String>,
    /// What has happened to the workspace since.
    pub news: Vec<String>,
    /// The profile under which the conversation so far was held, if that is another.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub previous_profile: Option<String>,
}

impl Handover {
    /// Adds the sentences that it does not have yet.
    pub fn add_news(&mut self, mut news: Vec<String>) {
        news.retain(|sentence| !self.news.contains(sentence));
        self.news.append(&mut news);
    }
}

impl Transaction<'_> {
    pub fn put_session(&self, stored: &StoredSession) -> Result<()> {
        let session = &stored.session;
        self.execute(
            "INSERT INTO sessions (id, actor, listed, busy, state, doc, repo)
             VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)
             ON CONFLICT (id) DO UPDATE SET listed = ?3, busy = ?4, state = ?5, doc = ?6, repo = ?7",
            &[
                &session.id,
                &session.actor.to_string(),
                &stored.listed,
                &(stored.busy.is_some() || stored.background.is_some()),
                &session.state.to_string(),
                &serde_json::to_string(stored)?,
                &session.repo.as_deref().and_then(repos::indexed),
            ],
        )
    }

    pub fn session(&self, id: &str) -> Result<StoredSession> {
        let mut found = self.rows("SELECT doc, state FROM sessions WHERE id = ?1", &[&id], read)?;
        found.pop().ok_or_else(|| StoredSession::unknown(id))
    }

    /// The listed session that a person means: an id, or the start of exactly one. With `actor`,
    /// only that actor's sessions exist.
    pub fn find_session(&self, name: &str, actor: Option<&Actor>) -> Result<StoredSession> {
        let start = name.trim().to_ascii_lowercase();
        let mut found = self.rows(
            "SELECT doc, state FROM sessions WHERE id >= ?1 AND id < ?1 || '~' AND ?1 != ''
             AND listed AND (actor = ?2 OR ?2 IS NULL) LIMIT 2",
            &[&start, &actor.map(Actor::to_string)],
            read,
        )?;
        if found.len() > 1 {
            let cause = format!("several sessions start with `{start}`");
            return Err(Error::new(Code::BAD_REQUEST, cause).hint("give more of the id"));
        }
        found.pop().ok_or_else(|| StoredSession::unknown(name))
    }

    /// Changes a session in place.
    pub fn update_session(
        &self,
        id: &str,
        change: impl FnOnce(&mut StoredSession),
    ) -> Result<StoredSession> {
        // When a sandbox passes between sessions, the write changes a session other than its subject.
        // The subject's lock does not cover that one, so its row is locked here.
        if self.engine.is_shared() {
            self.execute("SELECT FROM sessions WHERE id = ?1 FOR UPDATE", &[&id])?;
        }
        let mut stored = self.session(id)?;
        change(&mut stored);
        self.put_session(&stored)?;
        Ok(stored)
    }

    pub fn set_session_state(&self, id: &str, state: SessionState) -> Result<()> {
        self.execute("UPDATE sessions SET state = ?2 WHERE id = ?1", &[&id, &state.to_string()])
    }

    /// Listed sessions, newest first; with `actor`, only that actor's.
    pub fn sessions(&self, actor: Option<&Actor>, page: &Page) -> Result<Vec<Session>> {
        let (before, limit) = self.page_bounds("sessions", page)?;
        let select = |also| {
            format!(
                "SELECT doc, state FROM sessions WHERE listed {also} AND seq < ?1 ORDER BY seq DESC LIMIT ?2"
            )
        };
        let found = match actor.map(Actor::to_string) {
            Some(actor) => self.rows(&select("AND actor = ?3"), &[&before, &limit, &actor], read),
            None => self.rows(&select(""), &[&before, &limit], read),
        };
        Ok(found?.into_iter().map(|stored| stored.session).collect())
    }

    /// Every session, oldest first.
    pub fn all_sessions(&self) -> Result<Vec<StoredSession>> {
        self.rows("SELECT doc, state FROM sessions ORDER BY seq", &[], read)
    }

    /// The ids of the sessions in which something has begun and not ended, less those that a lease
    /// shows to have an owner.
    pub fn busy_sessions(&self) -> Result<Vec<String>> {
        let sql = if self.engine.is_shared() {
            "SELECT id FROM sessions WHERE busy
             AND NOT EXISTS (SELECT FROM leases WHERE name = id AND expires > now())"
        } else {
            "SELECT id FROM sessions WHERE busy"
        };
        self.values(sql, &[])
    }

    pub fn append_to_log(&self, session_id: &str, entry: &Value) -> Result<()> {
        self.execute(
            "INSERT INTO session_log (session_id, doc) VALUES (?1, ?2)",
            &[&session_id, &serde_json::to_string(entry)?],
        )
    }

    pub fn session_log(&self, session_id: &str) -> Result<Vec<Value>> {
        self.docs("SELECT doc FROM session_log WHERE session_id = ?1 ORDER BY seq", &[&session_id])
    }

    /// Keeps a result that the relay must show the model again in the session's later runs.
    pub fn append_relayed(&self, session_id: &str, entry: &Value) -> Result<()> {
        self.append_to_log(&relay_log(session_id), entry)
    }

    pub fn relayed(&self, session_id: &str) -> Result<Vec<Value>> {
        self.session_log(&relay_log(session_id))
    }

    /// Forgets what it would take to go on with a session: its files, and its rein's and relay's logs.
    pub fn empty_session(&self, id: &str) -> Result<()> {
        self.update_session(id, |stored| (stored.checked, stored.snapshot) = (None, None))?;
        self.release_blobs(id)?;
        self.clear_logs(id)
    }

    /// Forgets a session's conversation: its rein's and its relay's logs.
    pub fn clear_logs(&self, id: &str) -> Result<()> {
        self.execute("DELETE FROM session_log WHERE session_id IN (?1, ?2)", &[&id, &relay_log(id)])
    }

    /// Removes a session that has ended, with its runs, journals, patches and approvals. One of
    /// those that grants a host to the repo stays.
    pub fn delete_session(&self, id: &str) -> Result<()> {
        self.empty_session(id)?;
        self.unindex_runs(id)?;
        for run_id in self.values::<String>("SELECT id FROM runs WHERE session_id = ?1", &[&id])? {
            self.release_blobs(&run_id)?;
            self.execute("DELETE FROM patch_pieces WHERE run_id = ?1", &[&run_id])?;
            self.execute("DELETE FROM results WHERE run_id = ?1", &[&run_id])?;
            self.execute("DELETE FROM records WHERE run_id = ?1", &[&run_id])?;
        }
        for stored in self.live_approvals(Some(id))? {
            if stored.approval.host_grant().is_none_or(|grant| grant.scope != GrantScope::Repo) {
                self.execute("DELETE FROM approvals WHERE id = ?1", &[&stored.approval.id])?;
            }
        }
        [
            "DELETE FROM runs WHERE session_id = ?1",
            "DELETE FROM approvals WHERE session_id = ?1 AND NOT live",
            "DELETE FROM sessions WHERE id = ?1",
        ]
        .into_iter()
        .try_for_each(|sql| self.execute(sql, &[&id]))
    }
}

/// The name of a log beside the rein's, which the rein is not given.
fn relay_log(session_id: &str) -> String {
    format!("{session_id}.relay")
}

/// The state has a column of its own, since it changes at every call.
fn read(row: &mut Row<'_>) -> Result<StoredSession> {
    let mut stored: StoredSession = row.doc()?;
    stored.session.state = row.word()?;
    Ok(stored)
}

impl StoredSession {
    /// The error for a session that does not exist, or that the caller may not see.
    pub fn unknown(id: &str) -> Error {
        Error::new(Code::NOT_FOUND, format!("there is no session `{id}`"))
            .hint("`glas-harness sessions` lists the sessions")
    }
}
