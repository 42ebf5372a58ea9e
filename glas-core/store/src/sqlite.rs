//! The SQLite file: opening it, migrating it, and naming what is wrong with it.

mod long_write;
mod shrink;

use std::cell::Cell;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use glas_core::{Code, Error, Result};
use rusqlite::types::Value;
use rusqlite::{Connection, ErrorCode, params_from_iter};

use crate::Durability;
use crate::engine::{Access, Engine, WriteSubject, apply, pending};
use crate::param::Params;
use crate::reserve::Reserve;
use crate::transaction::{Transaction, transact};

/// The store's file in a data folder.
pub(crate) const FILE: &str = "store.db";

/// A migration that has been released is never edited.
const MIGRATIONS: &[&str] =
    &[include_str!("../migrations/sqlite/1.sql"), include_str!("../migrations/sqlite/2.sql")];

/// How long another process may hold the write lock.
const BUSY_TIMEOUT: Duration = Duration::from_secs(5);
/// What the log is cut to after a large write. It is above the size at which the log starts over.
const LOG_BYTES: u32 = 8 << 20;

pub(crate) struct Sqlite {
    connection: Connection,
    file: PathBuf,
    name: String,
    reserve: Arc<Reserve>,
    durability: Cell<Option<Durability>>,
}

impl Sqlite {
    /// Even reading needs room, for the index of the log.
    pub(crate) fn open(file: &Path, reserve: &Arc<Reserve>) -> Result<Self> {
        reserve.make_room();
        match Self::try_open(file, reserve) {
            Err(_) if reserve.is_short() => Self::try_open(file, reserve),
            opened => opened,
        }
    }

    fn try_open(file: &Path, reserve: &Arc<Reserve>) -> Result<Self> {
        let name = file.display().to_string();
        let connection = connect(file).map_err(|error| explain(&name, &error))?;
        let (file, reserve) = (file.to_owned(), Arc::clone(reserve));
        let sqlite = Self { connection, file, name, reserve, durability: Cell::default() };
        let missing = transact(&sqlite, Access::Read, &[], missing)?;
        let is_new = missing.len() == MIGRATIONS.len();
        if is_new {
            // This lets the file shrink in steps. It takes effect only while the file is empty.
            sqlite.batch("PRAGMA auto_vacuum = INCREMENTAL")?;
        }
        if !missing.is_empty() {
            sqlite.checked(sqlite.use_write_ahead_log())?;
            transact(&sqlite, Access::Write(Durability::Ordered), &[], |store| {
                // A large store takes long. The lock is dropped after the commit.
                let lock = (!is_new).then(|| long_write::begin(&sqlite.file)).transpose()?;
                migrate(store).map(|()| lock)
            })?;
        }
        sqlite.checked(sqlite.connection.pragma_update(None, "journal_size_limit", LOG_BYTES))?;
        Ok(sqlite)
    }

    fn checked<T>(&self, result: rusqlite::Result<T>) -> Result<T> {
        result.map_err(|error| {
            // SQLite reports a quota, and a log that it cannot create, under other error codes.
            if let Some(ErrorCode::DiskFull | ErrorCode::SystemIoFailure | ErrorCode::CannotOpen) =
                error.sqlite_error_code()
            {
                self.reserve.give_up_half();
            }
            explain(&self.name, &error)
        })
    }

    fn lock_for_writing(&self) -> rusqlite::Result<()> {
        let lock = || self.connection.prepare_cached("BEGIN IMMEDIATE")?.execute(()).map(drop);
        match lock() {
            Err(error)
                if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy)
                    && long_write::wait(&self.file) =>
            {
                lock()
            }
            locked => locked,
        }
    }

    /// This switch does not wait for a lock as other statements do, and first runs can race for it.
    fn use_write_ahead_log(&self) -> rusqlite::Result<()> {
        let began = Instant::now();
        loop {
            match self.connection.pragma_update(None, "journal_mode", "WAL") {
                Err(error)
                    if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy)
                        && began.elapsed() < BUSY_TIMEOUT =>
                {
                    std::thread::sleep(Duration::from_millis(2));
                }
                result => return result,
            }
        }
    }
}

impl Engine for Sqlite {
    fn name(&self) -> &str {
        &self.name
    }

    fn is_shared(&self) -> bool {
        false
    }

    /// One lock covers every subject, and claims need no lease.
    fn begin(&self, access: Access, _: &[WriteSubject]) -> Result<Vec<String>> {
        match access {
            Access::Read => self.send("BEGIN", &[])?,
            Access::Write(durability) => {
                if self.durability.get() != Some(durability) {
                    self.batch(match durability {
                        Durability::Ordered => "PRAGMA synchronous = NORMAL",
                        Durability::Synced => "PRAGMA synchronous = FULL",
                    })?;
                    self.durability.set(Some(durability));
                }
                self.reserve.make_room();
                self.checked(self.lock_for_writing())?;
            }
        }
        Ok(Vec::new())
    }

    fn send(&self, sql: &str, params: Params<'_>) -> Result<()> {
        let mut statement = self.checked(self.connection.prepare_cached(sql))?;
        self.checked(statement.execute(bound(params))).map(drop)
    }

    fn query(
        &self,
        sql: &str,
        params: Params<'_>,
        visit: &mut dyn FnMut(Vec<Value>) -> Result<()>,
    ) -> Result<()> {
        let mut statement = self.checked(self.connection.prepare_cached(sql))?;
        let width = statement.column_count();
        let rows =
            statement.query_map(bound(params), |row| (0..width).map(|at| row.get(at)).collect());
        self.checked(rows)?.try_for_each(|row| visit(self.checked(row)?))
    }

    fn batch(&self, sql: &str) -> Result<()> {
        self.checked(self.connection.execute_batch(sql))
    }

    fn commit(&self) -> Result<()> {
        self.send("COMMIT", &[])
    }

    fn abandon_job(&self) -> bool {
        self.batch("ROLLBACK TO job; RELEASE job").is_ok()
    }

    fn abandon(&self) {
        if !self.connection.is_autocommit() {
            let _ = self.send("ROLLBACK", &[]);
        }
    }

    /// SQLite rolls a transaction back by itself after some faults, such as a full disk.
    fn check_open(&self) -> Result<()> {
        if self.connection.is_autocommit() {
            let cause = format!("a write to the store {} failed", self.name);
            return Err(Error::new(Code::STORE_UNAVAILABLE, cause)
                .hint("check that its disk works and is not full"));
        }
        Ok(())
    }
}

fn bound(params: Params<'_>) -> impl rusqlite::Params {
    params_from_iter(params.iter().map(|param| param.value()))
}

fn missing(transaction: &Transaction<'_>) -> Result<&'static [&'static str]> {
    let version = transaction.value::<u32>("PRAGMA user_version", &[])?.unwrap_or(0);
    pending(transaction.engine, MIGRATIONS, version as usize)
}

fn migrate(transaction: &Transaction<'_>) -> Result<()> {
    // Read again under the write lock: another process may have got here first.
    apply(transaction, MIGRATIONS, missing(transaction)?)?;
    transaction.engine.batch(&format!("PRAGMA user_version = {}", MIGRATIONS.len()))
}

fn connect(file: &Path) -> rusqlite::Result<Connection> {
    // SQLite would make it readable by all. It reports any fault itself, just below.
    let _ = std::fs::File::options().write(true).create_new(true).mode(0o600).open(file);
    let connection = Connection::open(file)?;
    connection.busy_timeout(BUSY_TIMEOUT)?;
    connection.set_prepared_statement_cache_capacity(128);
    Ok(connection)
}

fn explain(name: &str, error: &rusqlite::Error) -> Error {
    let (state, fix) = match error.sqlite_error_code() {
        Some(ErrorCode::DiskFull) => {
            ("is on a full disk", "free some space; `glas-harness gc` removes old workspaces")
        }
        Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => {
            ("is locked by another program", "close the program that has it open, and try again")
        }
        Some(ErrorCode::ReadOnly | ErrorCode::CannotOpen | ErrorCode::PermissionDenied) => (
            "is read-only or cannot be opened",
            "make it and its folder writable for this user, or set GLAS_HOME to another folder",
        ),
        Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => {
            ("is damaged", "restore it from a backup, or move it aside to start a new one")
        }
        _ => ("cannot be read or written", "check that its disk works and is not full"),
    };
    Error::new(Code::STORE_UNAVAILABLE, format!("the store {name} {state} ({error})")).hint(fix)
}
