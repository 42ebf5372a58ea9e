//! Finding out whether a commit took effect, when the connection was lost before its answer came.
//!
//! Each transaction that changes something also stores its own number, in a row that belongs to
//! this process. The server's transaction ids cannot serve for that: after a crash, it may give the
//! id of a lost transaction to another one. The row is in the table of leases, whose rows have a
//! name, a token and an end too.

use std::time::{Duration, SystemTime};

use glas_core::Result;

use super::connection::{Batch, Statement};

/// A marker is kept for two days, so for half of that time a missing one means "not committed".
const TRUSTED_FOR: Duration = Duration::from_hours(24);

/// A transaction that has changed nothing stores no marker, and so need not wait for the disk.
const STORE: &str = "INSERT INTO leases (name, token, expires)
    SELECT ?1, ?2, now() + interval '48 hours' WHERE txid_current_if_assigned() IS NOT NULL
    ON CONFLICT (name) DO UPDATE SET token = excluded.token, expires = excluded.expires";
/// It writes the row again, so that the commit after it waits for any synchronous standby, as the
/// first commit would have.
const FIND: &str = "UPDATE leases SET token = token WHERE name = ?1 AND token = ?2 RETURNING TRUE";
/// Removes the markers of processes that ended long ago.
pub(super) const REMOVE_EXPIRED: &str = "DELETE FROM leases WHERE name IN (SELECT name FROM leases
    WHERE name LIKE 'commit:%' AND expires < now() FOR UPDATE SKIP LOCKED)";

pub(super) struct CommitMarker {
    name: String,
    number: String,
    made: SystemTime,
}

impl CommitMarker {
    /// The marker for the commit with this number among those of `client`.
    pub(super) fn new(client: &str, number: u64) -> Self {
        let (name, number) = (format!("commit:{client}"), number.to_string());
        Self { name, number, made: SystemTime::now() }
    }

    /// The statement to send right before `COMMIT`.
    pub(super) fn store(&self) -> Result<Statement> {
        Statement::new(STORE, &[&self.name, &self.number])
    }

    /// A batch that gives a row if the commit took effect.
    pub(super) fn find(&self) -> Result<Batch> {
        Batch::of(FIND, &[&self.name, &self.number])
    }

    /// Whether this process was paused for so long that the marker may have been removed.
    pub(super) fn may_have_expired(&self) -> bool {
        self.made.elapsed().is_ok_and(|age| age > TRUSTED_FOR)
    }
}
