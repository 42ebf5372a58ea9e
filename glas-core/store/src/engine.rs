//! What the store asks of a database. The SQL is shared; it numbers its parameters `?1`, `?2`.

use glas_core::{Code, Error, Result};
use rusqlite::types::Value;

use crate::param::Params;
use crate::{Durability, Transaction};

#[derive(Clone, Copy)]
pub(crate) enum Access {
    Read,
    Write(Durability),
}

/// Something that a transaction writes about, such as a session.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct WriteSubject {
    /// The name of the claim that its owner has.
    pub(crate) name: String,
    /// The token of this process's lease on it, if it has one. The write then needs that lease.
    pub(crate) lease: Option<String>,
}

impl WriteSubject {
    /// Whether this process has a lease on it, and that is among `tokens`.
    pub(crate) fn is_leased_by(&self, tokens: &[String]) -> bool {
        self.lease.as_ref().is_some_and(|lease| tokens.contains(lease))
    }
}

pub(crate) trait Engine {
    /// How errors name it.
    fn name(&self) -> &str;

    /// Whether it is PostgreSQL, which other machines write too.
    fn is_shared(&self) -> bool;

    /// Opens a transaction in which nobody else writes about `subjects`, which are sorted. Returns
    /// the tokens of the leases on them that still hold.
    fn begin(&self, access: Access, subjects: &[WriteSubject]) -> Result<Vec<String>>;

    /// Runs a statement, at the latest with the next query, which then reports its failure.
    fn send(&self, sql: &str, params: Params<'_>) -> Result<()>;

    fn query(
        &self,
        sql: &str,
        params: Params<'_>,
        visit: &mut dyn FnMut(Vec<Value>) -> Result<()>,
    ) -> Result<()>;

    /// Runs statements without parameters, after all that was sent.
    fn batch(&self, sql: &str) -> Result<()>;

    fn commit(&self) -> Result<()>;

    /// Takes back what was done since the savepoint `job`. False if that was not possible.
    fn abandon_job(&self) -> bool;

    /// Ends the transaction, if one is open, and keeps nothing of it.
    fn abandon(&self);

    /// Fails once a fault has ended the transaction.
    fn check_open(&self) -> Result<()>;
}

/// The format that brought the tables which runs are found by.
const RUNS_INDEXED_SINCE: usize = 2;

/// Runs the migrations that are `missing`, which are the last of `all`, and then does what their SQL cannot.
pub(crate) fn apply(store: &Transaction<'_>, all: &[&str], missing: &[&str]) -> Result<()> {
    missing.iter().try_for_each(|migration| store.engine.batch(migration))?;
    if all.len() - missing.len() < RUNS_INDEXED_SINCE { store.index_all_runs() } else { Ok(()) }
}

/// The migrations that a store of `version` lacks. Migration N takes it from N - 1 to N.
pub(crate) fn pending<'a>(
    engine: &dyn Engine,
    migrations: &'a [&'a str],
    version: usize,
) -> Result<&'a [&'a str]> {
    migrations.get(version..).ok_or_else(|| {
        let cause = format!(
            "the store {} was written by a newer glas-harness: its format is {version}, and this one reads up to {}",
            engine.name(),
            migrations.len()
        );
        Error::new(Code::STORE_UNAVAILABLE, cause).hint("upgrade glas-harness, or use another store")
    })
}
