//! What a transaction has sent and been answered, kept so that a new connection can repeat it.
//!
//! A job is a closure that runs once, and it has already acted on the answers that it got. So its
//! transaction may go on only if the new connection gives the same answers.

use std::hash::{BuildHasher as _, RandomState};

use tokio_postgres::Row;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::{FromSql, Type};

use super::connection::{Batch, BatchResult, Disconnect, PostgresConnection};

/// A larger transaction is not kept. Only the import of a whole store comes near this.
const MAX_BYTES: usize = 128 << 20;

#[derive(Default)]
pub(super) struct ReplayLog {
    batches: Vec<(Batch, Result<u64, SqlState>)>,
    bytes: usize,
    hasher: RandomState,
}

impl ReplayLog {
    pub(super) fn push(&mut self, batch: Batch, result: &BatchResult) {
        self.bytes = self.bytes.saturating_add(batch.size());
        if self.bytes > MAX_BYTES {
            self.batches.clear();
        } else {
            self.batches.push((batch, self.fingerprint(result)));
        }
    }

    /// Sends every batch again, and says whether each had the same result as before.
    pub(super) async fn replay(
        &self,
        connection: &mut PostgresConnection,
    ) -> Result<bool, Disconnect> {
        for (batch, before) in &self.batches {
            if self.fingerprint(&connection.run(batch).await?) != *before {
                return Ok(false);
            }
        }
        Ok(self.bytes <= MAX_BYTES)
    }

    /// The rows' hashes are summed, because a query without `ORDER BY` may give the same rows in
    /// another order.
    fn fingerprint(&self, result: &BatchResult) -> Result<u64, SqlState> {
        let hash = |row: &Row| {
            let columns = (0..row.len()).map(|at| row.try_get::<_, RawColumn<'_>>(at).ok());
            self.hasher.hash_one(columns.collect::<Vec<_>>())
        };
        match result {
            Ok(rows) => Ok(rows.iter().map(hash).fold(0, u64::wrapping_add)),
            Err((code, _)) => Err(code.clone()),
        }
    }
}

/// The bytes of a column of any type. Reading a null as this fails.
#[derive(Hash)]
struct RawColumn<'a>(&'a [u8]);

impl<'a> FromSql<'a> for RawColumn<'a> {
    fn from_sql(_: &Type, raw: &'a [u8]) -> Result<Self, Box<dyn std::error::Error + Sync + Send>> {
        Ok(Self(raw))
    }

    fn accepts(_: &Type) -> bool {
        true
    }
}
