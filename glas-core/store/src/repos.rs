//! Finding runs by the folder that they work on.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};

use glas_core::Result;
use glas_core::actor::Actor;

use crate::{StoredRun, Transaction};

/// PostgreSQL indexes no long value.
const MAX_REPO_BYTES: usize = 2048;

/// It steps from one repo to the next in the index, so the number of runs does not matter.
const NEWEST_BY_REPO: &str = "WITH RECURSIVE below (repo) AS (
        SELECT (SELECT repo FROM sessions WHERE repo >= ?1 AND repo < ?2 ORDER BY repo LIMIT 1)
        UNION ALL
        SELECT (SELECT repo FROM sessions WHERE repo > below.repo AND repo < ?2 ORDER BY repo LIMIT 1)
        FROM below WHERE below.repo IS NOT NULL)
    SELECT repo, (
        SELECT terminal_run FROM sessions
        WHERE sessions.repo = below.repo AND terminal_run IS NOT NULL AND (actor = ?3 OR ?3 IS NULL)
        ORDER BY terminal_run DESC LIMIT 1)
    FROM below WHERE repo IS NOT NULL";

impl Transaction<'_> {
    /// Notes that a session's newest run, which has no parent, came from the command line.
    pub fn mark_terminal_run(&self, run: &StoredRun) -> Result<()> {
        self.execute(
            "UPDATE sessions SET terminal_run = (SELECT seq FROM runs WHERE id = ?2) WHERE id = ?1",
            &[&run.session_id, &run.evidence.run_id],
        )
    }

    /// Takes a session out of what `last` can mean in its checkout, until it has another run.
    pub fn unmark_terminal_run(&self, session_id: &str) -> Result<()> {
        self.execute("UPDATE sessions SET terminal_run = NULL WHERE id = ?1", &[&session_id])
    }

    /// Whether some session works on exactly this folder.
    pub fn is_repo(&self, folder: &Path) -> Result<bool> {
        let sql = "SELECT TRUE FROM sessions WHERE repo = ?1 LIMIT 1";
        Ok(self.value::<bool>(sql, &[&indexed(folder)])?.is_some())
    }

    /// The newest run from the command line on a repo at or below `folder` that `counts`. With
    /// `actor`, only that actor's runs exist.
    pub fn newest_terminal_run(
        &self,
        folder: &Path,
        actor: Option<&Actor>,
        counts: impl Fn(&Path) -> bool,
    ) -> Result<Option<StoredRun>> {
        let Some(start) = indexed(folder) else { return Ok(None) };
        // `0` is the character after `/`.
        let (end, actor) =
            (format!("{}0", start.trim_end_matches('/')), actor.map(Actor::to_string));
        let mut newest = self.rows(NEWEST_BY_REPO, &[&start, &end, &actor], |row| {
            Ok((PathBuf::from(row.value::<String>()?), row.value::<Option<i64>>()?))
        })?;
        newest.retain(|(repo, seq)| seq.is_some() && repo.starts_with(folder));
        newest.sort_by_key(|(_, seq)| Reverse(*seq));
        let Some((_, seq)) = newest.iter().find(|(repo, _)| counts(repo)) else { return Ok(None) };
        self.doc(
            "SELECT doc FROM runs WHERE seq = ?1 AND (actor = ?2 OR ?2 IS NULL)",
            &[seq, &actor],
        )
    }
}

/// A repo as its column holds it.
pub(crate) fn indexed(repo: &Path) -> Option<&str> {
    repo.to_str().filter(|repo| repo.len() <= MAX_REPO_BYTES)
}
