//! Hash chains: appending to one, and reading one back with every link checked.

use glas_core::actor::Actor;
use glas_core::digest::Digest;
use glas_core::evidence::JournalSeal;
use glas_core::harness::Feed;
use glas_core::journal::{Body as _, CallStatus, Record, ToolDecided, ToolFinished};
use glas_core::{Code, Error, Result, Timestamp};
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::transaction::Row;
use crate::worker::JobOptions;
use crate::{Store, Transaction};

/// Machines commit in another order than they insert, so a feed position that was given at the insert
/// could turn up behind a reader's cursor. Instead, one reader at a time numbers the committed records.
const GIVE_POSITIONS: &str = "UPDATE records SET position = given.position
    FROM (SELECT arrival, nextval('positions') AS position FROM (
        SELECT arrival FROM records
        WHERE position IS NULL AND (SELECT pg_try_advisory_xact_lock(0, 1))
        ORDER BY arrival FOR UPDATE SKIP LOCKED) AS waiting) AS given
    WHERE records.position IS NULL AND records.arrival = given.arrival";

/// The fields that every record has.
const ENVELOPE: [&str; 7] = ["seq", "time", "type", "run_id", "actor", "prev", "hash"];

/// Which of a run's two chains.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Chain {
    /// The run's own, which its evidence seals.
    Own,
    /// Later acts, such as apply and undo.
    Later,
}

/// Whether `name` is that of a channel's own chain, which belongs to no run.
pub fn is_channel_chain(name: &str) -> bool {
    name.starts_with("channel.")
}

impl Transaction<'_> {
    /// Adds a record to the run's own chain or, once the run has ended, to its chain of later acts.
    pub fn append(
        &self,
        run_id: &str,
        actor: &Actor,
        kind: &str,
        body: Map<String, Value>,
    ) -> Result<Record> {
        if let Some(field) = ENVELOPE.iter().find(|field| body.contains_key(**field)) {
            return Err(Error::new(
                Code::INTERNAL,
                format!("a `{kind}` record redefines `{field}`"),
            ));
        }
        let (later, last) = self.head(run_id)?;
        let mut record = Record {
            seq: last.as_ref().map_or(1, |last| last.records + 1),
            time: Timestamp::now(),
            kind: kind.to_owned(),
            run_id: run_id.to_owned(),
            actor: actor.clone(),
            body,
            prev: last.map(|last| last.head),
            hash: Digest::from_raw([0; 32]),
        };
        record.hash = record.compute_hash()?;
        self.execute(
            "INSERT INTO records (run_id, later, seq, kind, hash, doc) VALUES (?1, ?2, ?3, ?4, ?5, ?6)",
            &[
                &run_id,
                &later,
                &record.seq.cast_signed(),
                &kind,
                &record.hash.as_str(),
                &serde_json::to_string(&record)?,
            ],
        )?;
        self.index_record(&record)?;
        Ok(record)
    }

    /// Whether the run has ended, and the seal of the chain that its next record goes to.
    fn head(&self, run_id: &str) -> Result<(bool, Option<JournalSeal>)> {
        if is_channel_chain(run_id) {
            return Ok((false, self.seal(run_id, Chain::Own)?));
        }
        let last = "FROM records WHERE run_id = runs.id AND later = (runs.outcome IS NOT NULL)
                    ORDER BY seq DESC LIMIT 1";
        let sql = format!(
            "SELECT outcome IS NOT NULL, (SELECT seq {last}), (SELECT hash {last}) FROM runs WHERE id = ?1"
        );
        let mut found = self.rows(&sql, &[&run_id], |row| Ok((row.value()?, seal_in(row)?)))?;
        found.pop().ok_or_else(|| Error::new(Code::NOT_FOUND, format!("there is no run {run_id}")))
    }

    /// A chain's length and last hash, unless it is empty.
    pub fn seal(&self, run_id: &str, chain: Chain) -> Result<Option<JournalSeal>> {
        let sql = "SELECT seq, hash FROM records WHERE run_id = ?1 AND later = ?2 ORDER BY seq DESC LIMIT 1";
        Ok(self.rows(sql, &[&run_id, &(chain == Chain::Later)], seal_in)?.pop().flatten())
    }

    /// Visits a chain's records as they are stored, one at a time.
    pub fn each_record(
        &self,
        run_id: &str,
        chain: Chain,
        mut visit: impl FnMut(Record),
    ) -> Result<()> {
        self.each_json(run_id, chain, |json| self.parse(&json).map(&mut visit))
    }

    /// Up to `limit` records of a run's own chain, from the one after `seq`.
    pub fn records_after(&self, run_id: &str, seq: u64, limit: u32) -> Result<Vec<Record>> {
        self.docs(
            "SELECT doc FROM records WHERE run_id = ?1 AND later = FALSE AND seq > ?2 ORDER BY seq LIMIT ?3",
            &[&run_id, &i64::try_from(seq).unwrap_or(i64::MAX), &limit],
        )
    }

    fn feed(&self, after: Option<u64>, limit: u32) -> Result<Feed> {
        let Some(after) = after else {
            let newest =
                self.value::<i64>("SELECT coalesce(max(position), 0) FROM records", &[])?;
            return Ok(Feed { records: Vec::new(), cursor: newest.unwrap_or(0).cast_unsigned() });
        };
        let records: Vec<(u64, Record)> = self.rows(
            "SELECT position, doc FROM records WHERE position > ?1 ORDER BY position LIMIT ?2",
            &[&i64::try_from(after).unwrap_or(i64::MAX), &limit],
            |row| Ok((row.value::<i64>()?.cast_unsigned(), row.doc()?)),
        )?;
        Ok(Feed { cursor: records.last().map_or(after, |(cursor, _)| *cursor), records })
    }

    /// A whole chain. It fails at the first record that is not what was written.
    pub fn checked_chain(&self, run_id: &str, chain: Chain) -> Result<Vec<Record>> {
        let mut records = Vec::<Record>::new();
        self.each_json(run_id, chain, |json| {
            let seq = records.len() as u64 + 1;
            let damaged = |what: &str| damaged(run_id, &format!("record {seq} {what}"));
            let record: Record =
                serde_json::from_str(&json).map_err(|_| damaged("cannot be read"))?;
            if record.seq != seq {
                return Err(damaged("is missing"));
            }
            if record.hash != Record::hash_json(self.parse(&json)?)? || record.run_id != run_id {
                return Err(damaged("was changed"));
            }
            if record.prev.as_ref() != records.last().map(|last| &last.hash) {
                return Err(damaged("does not follow the one before it"));
            }
            records.push(record);
            Ok(())
        })?;
        if chain == Chain::Own
            && !is_channel_chain(run_id)
            && let Some(seal) = self.run(run_id)?.evidence.journal
            && records.last().is_none_or(|last| last.hash != seal.head)
        {
            return Err(damaged(run_id, "it does not end with the record that the evidence seals"));
        }
        Ok(records)
    }

    /// The id of every call that the session's runs have recorded.
    pub fn call_ids(&self, session_id: &str) -> Result<Vec<String>> {
        let calls = self.calls(session_id, ToolDecided::TYPE)?;
        Ok(calls.into_iter().map(|call| call.call_id).collect())
    }

    /// Whether any run of the session closed this call as anything but denied.
    pub fn may_have_run(&self, session_id: &str, call_id: &str) -> Result<bool> {
        let ran = |call: &RecordedCall| {
            call.call_id == call_id && call.status != Some(CallStatus::Denied)
        };
        Ok(self.calls(session_id, ToolFinished::TYPE)?.iter().any(ran))
    }

    fn calls(&self, session_id: &str, kind: &str) -> Result<Vec<RecordedCall>> {
        let sql = "SELECT records.doc FROM runs JOIN records ON records.run_id = runs.id
                   WHERE runs.session_id = ?1 AND records.kind = ?2";
        let mut calls = Vec::new();
        self.each(sql, &[&session_id, &kind], |mut row| row.doc().map(|call| calls.push(call)))?;
        Ok(calls)
    }

    fn each_json(
        &self,
        run_id: &str,
        chain: Chain,
        mut visit: impl FnMut(String) -> Result<()>,
    ) -> Result<()> {
        self.each(
            "SELECT doc FROM records WHERE run_id = ?1 AND later = ?2 ORDER BY seq",
            &[&run_id, &(chain == Chain::Later)],
            |mut row| visit(row.value()?),
        )
    }
}

impl Store {
    /// Up to `limit` records of all chains after a cursor. Without one, only the newest cursor.
    pub async fn feed(&self, after: Option<u64>, limit: u32) -> Result<Feed> {
        if self.is_shared() {
            self.call(JobOptions::UNOWNED_WRITE, |store| store.execute(GIVE_POSITIONS, &[]))
                .await?;
        }
        self.read(move |store| store.feed(after, limit)).await
    }
}

/// The fields of a call's records that are looked up.
#[derive(Deserialize)]
struct RecordedCall {
    call_id: String,
    status: Option<CallStatus>,
}

fn seal_in(row: &mut Row<'_>) -> Result<Option<JournalSeal>> {
    let Some(records) = row.value::<Option<i64>>()? else { return Ok(None) };
    Ok(Some(JournalSeal { records: records.cast_unsigned(), head: row.word()? }))
}

fn damaged(run_id: &str, what: &str) -> Error {
    Error::new(Code::VERIFICATION_FAILED, format!("the journal of {run_id} is damaged: {what}"))
        .hint("restore the store from a backup; a bundle that was exported earlier still holds the original")
}
