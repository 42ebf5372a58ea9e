//! Copying a SQLite store into an empty PostgreSQL one, row for row.

use std::path::Path;

use glas_core::{Code, Error, Result};

use crate::Store;
use crate::engine::Access;
use crate::param::Param;
use crate::reserve::Reserve;
use crate::sqlite::{self, Sqlite};
use crate::transaction::{Transaction, transact};
use crate::worker::JobOptions;

const TABLES: [(&str, &str); 14] = [
    ("sessions", "seq, id, actor, listed, busy, state, doc, repo, terminal_run"),
    ("session_log", "seq, session_id, doc"),
    (
        "runs",
        "seq, id, session_id, parent_id, actor, idempotency_key, profile, outcome, cancelled_by, doc",
    ),
    (
        "run_summaries",
        "seq, started_at, actor, owner, repo, profile, model, subagent, observed, input_tokens, cached_tokens, \
         output_tokens, cost, priced, unpriced, estimated",
    ),
    ("run_titles", "seq, title"),
    ("run_terms", "term, seq"),
    ("blobs", "digest, bytes"),
    ("blob_uses", "user_id, digest"),
    ("patch_pieces", "run_id, digest, seq, bytes"),
    ("results", "seq, run_id, digest, kept_at, bytes"),
    ("records", "position, run_id, later, seq, kind, hash, doc"),
    ("channel_state", "channel, key, doc"),
    ("approvals", "seq, id, session_id, live, doc"),
    ("sandboxes", "name, doc"),
];

impl Store {
    /// Copies all of the SQLite store in `folder`, or nothing. That store is only read. A copy that
    /// has been made before stays.
    pub async fn import(&self, folder: &Path) -> Result<()> {
        let (file, reserve) = (folder.join(sqlite::FILE), Reserve::of(folder));
        let import = move |target: &Transaction<'_>| {
            let source = Sqlite::open(&file, &reserve)?;
            transact(&source, Access::Read, &[], |source| copy(source, target))
        };
        self.call(JobOptions { own_transaction: true, ..JobOptions::UNOWNED_WRITE }, import).await
    }
}

fn copy(source: &Transaction<'_>, target: &Transaction<'_>) -> Result<()> {
    let tables = TABLES.map(|(table, _)| table);
    target.engine.batch(&format!("LOCK TABLE {} IN EXCLUSIVE MODE", tables.join(", ")))?;
    let mut in_use = false;
    for table in tables {
        in_use |=
            target.value::<bool>(&format!("SELECT TRUE FROM {table} LIMIT 1"), &[])?.is_some();
    }
    if in_use {
        return if has_newest_record(source, target)? { Ok(()) } else { Err(not_empty(target)) };
    }
    for (table, columns) in TABLES {
        let marks: Vec<_> = (1..=columns.split(',').count()).map(|at| format!("?{at}")).collect();
        let insert = format!("INSERT INTO {table} ({columns}) VALUES ({})", marks.join(", "));
        source.engine.query(&format!("SELECT {columns} FROM {table}"), &[], &mut |row| {
            target
                .execute(&insert, &row.iter().map(|value| value as &dyn Param).collect::<Vec<_>>())
        })?;
    }
    for table in ["sessions", "session_log", "runs", "results", "approvals"] {
        let next = format!(
            "SELECT setval(pg_get_serial_sequence('{table}', 'seq'), max(seq)) FROM {table}"
        );
        target.execute(&next, &[])?;
    }
    // Channels' cursors stay good.
    let given: Option<i64> =
        source.value("SELECT seq FROM sqlite_sequence WHERE name = 'records'", &[])?;
    target.execute("SELECT setval('positions', ?1)", &[&given])
}

fn has_newest_record(source: &Transaction<'_>, target: &Transaction<'_>) -> Result<bool> {
    let newest = "SELECT position, hash FROM records ORDER BY position DESC LIMIT 1";
    let newest =
        source.rows(newest, &[], |row| Ok((row.value::<i64>()?, row.value::<String>()?)))?;
    let Some((position, hash)) = newest.first() else { return Ok(false) };
    let same = "SELECT TRUE FROM records WHERE position = ?1 AND hash = ?2";
    Ok(target.value::<bool>(same, &[position, hash])?.is_some())
}

fn not_empty(target: &Transaction<'_>) -> Error {
    let cause = format!("the store {} is in use already", target.engine.name());
    Error::new(Code::CONFLICT, cause)
        .hint("migrate into a new database; two stores cannot be merged")
}
