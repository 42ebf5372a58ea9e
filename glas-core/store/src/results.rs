//! The texts that calls gave back. They lie beside the journal, whose records hold their digests.

use glas_core::digest::Digest;
use glas_core::{Result, Timestamp};
use serde::Deserialize;

use crate::blobs::OWN_TRANSACTION;
use crate::{Store, Transaction};

const SECONDS_A_DAY: i64 = 24 * 60 * 60;
/// How many of the oldest rows one transaction looks at, so that it holds the write lock briefly.
const OLDEST: &str = "SELECT seq FROM (SELECT seq, kept_at FROM results ORDER BY seq LIMIT 64)
    AS oldest WHERE kept_at < ?1";

/// For how long results are kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Retention {
    /// Whether new results are stored.
    pub keep: bool,
    /// The age at which a result goes. Without one it stays as long as its journal.
    pub keep_days: Option<u16>,
}

impl Default for Retention {
    fn default() -> Self {
        Self { keep: true, keep_days: None }
    }
}

impl Retention {
    /// What was stored before this second is past its time.
    fn cutoff(self) -> i64 {
        let start = |days| Timestamp::now().as_second() + 1 - i64::from(days) * SECONDS_A_DAY;
        self.keep_days.map_or(0, start)
    }
}

impl Store {
    pub fn with_retention(self, retention: Retention) -> Self {
        Self { retention, ..self }
    }

    pub fn retention(&self) -> Retention {
        self.retention
    }

    /// Removes the results that are past their time. It writes only if there are any.
    pub async fn expire_results(&self) -> Result<()> {
        if self.retention.keep_days.is_none() {
            return Ok(());
        }
        let cutoff = self.retention.cutoff();
        while self.read(move |store| store.value::<i64>(OLDEST, &[&cutoff])).await?.is_some() {
            let remove = format!("DELETE FROM results WHERE seq IN ({OLDEST})");
            self.call(OWN_TRANSACTION, move |store| store.execute(&remove, &[&cutoff])).await?;
        }
        Ok(())
    }
}

impl Transaction<'_> {
    /// Keeps a text for a run, once however many of its calls give it.
    pub fn put_result(&self, run_id: &str, digest: &Digest, text: String) -> Result<()> {
        self.execute(
            "INSERT INTO results (run_id, digest, kept_at, bytes) VALUES (?1, ?2, ?3, ?4)
             ON CONFLICT DO NOTHING",
            &[&run_id, &digest.as_str(), &Timestamp::now().as_second(), &text.into_bytes()],
        )
    }

    /// The text as it is stored, unless it is past its time. The caller checks it against the digest.
    pub fn result(
        &self,
        run_id: &str,
        digest: &Digest,
        retention: Retention,
    ) -> Result<Option<String>> {
        let bytes: Option<Vec<u8>> = self.value(
            "SELECT bytes FROM results WHERE run_id = ?1 AND digest = ?2 AND kept_at >= ?3",
            &[&run_id, &digest.as_str(), &retention.cutoff()],
        )?;
        Ok(bytes.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()))
    }
}
