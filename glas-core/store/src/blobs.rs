//! Small patches and sessions' files, each stored once under its digest for as long as something uses it.

use glas_core::Result;
use glas_core::digest::Digest;

use crate::worker::JobOptions;
use crate::{Store, Transaction};

pub(crate) const OWN_TRANSACTION: JobOptions =
    JobOptions { access: JobOptions::UNOWNED_WRITE.access, subject: None, own_transaction: true };

impl Store {
    /// Keeps `blobs` for `user`, a run or a session.
    pub async fn put_blobs(&self, user: &str, mut blobs: Vec<(Digest, Vec<u8>)>) -> Result<()> {
        // Every machine locks them in the same order.
        blobs.sort_by(|a, b| a.0.as_str().cmp(b.0.as_str()));
        let user = user.to_owned();
        let put = move |store: &Transaction<'_>| {
            blobs.into_iter().try_for_each(|(digest, bytes)| {
                store.execute(
                    "INSERT INTO blobs (digest, bytes) VALUES (?1, ?2) ON CONFLICT DO NOTHING",
                    &[&digest.as_str(), &bytes],
                )?;
                store.execute(
                    "INSERT INTO blob_uses (user_id, digest) VALUES (?1, ?2) ON CONFLICT DO NOTHING",
                    &[&user, &digest.as_str()],
                )
            })
        };
        self.call(OWN_TRANSACTION, put).await
    }

    /// Keeps for `user` those of `digests` that are stored already, and returns them.
    pub async fn reuse_blobs(&self, user: &str, digests: &[Digest]) -> Result<Vec<Digest>> {
        let (user, list) = (user.to_owned(), serde_json::to_string(digests)?);
        let reuse = move |store: &Transaction<'_>| {
            let listed = store.is_listed();
            store.execute(
                &format!(
                    "INSERT INTO blob_uses (user_id, digest) SELECT ?2, digest FROM blobs
                     WHERE {listed} ON CONFLICT DO NOTHING"
                ),
                &[&list, &user],
            )?;
            let sql = format!("SELECT digest FROM blob_uses WHERE user_id = ?2 AND {listed}");
            let mut kept = Vec::new();
            store.each(&sql, &[&list, &user], |mut row| row.word().map(|one| kept.push(one)))?;
            Ok(kept)
        };
        self.call(OWN_TRANSACTION, reuse).await
    }
}

impl Transaction<'_> {
    /// Those of `digests` that are stored, in any order. The caller checks them.
    pub fn blobs(&self, digests: &[Digest]) -> Result<Vec<(Digest, Vec<u8>)>> {
        self.rows(
            &format!("SELECT digest, bytes FROM blobs WHERE {}", self.is_listed()),
            &[&serde_json::to_string(digests)?],
            |row| Ok((row.word()?, row.value()?)),
        )
    }

    /// Removes what only `user` used.
    pub fn release_blobs(&self, user: &str) -> Result<()> {
        let freed: Vec<String> =
            self.values("DELETE FROM blob_uses WHERE user_id = ?1 RETURNING digest", &[&user])?;
        self.execute(
            &format!(
                "DELETE FROM blobs WHERE {}
                 AND NOT EXISTS (SELECT 1 FROM blob_uses WHERE blob_uses.digest = blobs.digest)",
                self.is_listed()
            ),
            &[&serde_json::to_string(&freed)?],
        )
    }

    /// The condition that `digest` is in the JSON array `?1`.
    fn is_listed(&self) -> &'static str {
        if self.engine.is_shared() {
            "digest = ANY (ARRAY(SELECT json_array_elements_text(?1::text::json)))"
        } else {
            "digest IN (SELECT value FROM json_each(?1))"
        }
    }
}
