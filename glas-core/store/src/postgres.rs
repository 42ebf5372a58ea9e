//! The store in PostgreSQL. Statements whose result nobody needs travel with the next one that is
//! waited for.

mod address;
mod import;
mod keeper;
mod link;
mod values;

use std::cell::{Cell, RefCell};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use glas_core::{Code, Error, Result};
use rusqlite::types::Value;
use tokio::runtime::Runtime;

use self::address::Address;
use self::link::Link;
use crate::engine::{Access, Engine, pending};
use crate::lease::Leases;
use crate::param::Params;
use crate::transaction::{Transaction, transact};
use crate::{Database, Durability, Store};

/// A released one is never edited.
const MIGRATIONS: &[&str] =
    &[include_str!("../migrations/postgres/1.sql"), include_str!("../migrations/postgres/2.sql")];
const RECONNECT_INTERVAL: Duration = Duration::from_millis(200);

const LOCK: &str = "SELECT pg_advisory_xact_lock(hashtextextended(name, 0))
    FROM json_array_elements_text(?1::text::json) AS name";
const LEASES: &str =
    "SELECT token, CASE WHEN followed THEN pg_notify('glas_written', name)::text END
    FROM leases WHERE name = ANY (ARRAY(SELECT json_array_elements_text(?1::text::json)))
    AND expires > clock_timestamp()";

impl Store {
    /// Opens the store in `database` for the machine whose data is in `folder`.
    pub async fn connect(folder: &Path, database: &Database) -> Result<Self> {
        let address = Address::parse(database)?;
        let leases = Arc::new(Leases::new(database.lease));
        let kept = Arc::downgrade(&leases);
        let open = move |_| {
            let postgres = Postgres::open(address.clone())?;
            keeper::start(address, kept)?;
            Ok(Box::new(postgres) as Box<dyn Engine>)
        };
        Self::start(folder, Some(leases), open).await
    }
}

struct Postgres {
    address: Address,
    link: RefCell<Option<Link>>,
    open: Cell<bool>,
    /// When the server was first found to be away.
    away_since: Cell<Option<Instant>>,
    runtime: Runtime,
}

impl Postgres {
    fn open(address: Address) -> Result<Self> {
        let runtime = runtime()?;
        let link = RefCell::new(Some(runtime.block_on(Link::open(&address))?));
        let postgres =
            Self { address, link, open: Cell::default(), away_since: Cell::default(), runtime };
        if !transact(&postgres, Access::Read, &[], missing)?.is_empty() {
            transact(&postgres, Access::Write(Durability::Synced), &[], migrate)?;
        }
        Ok(postgres)
    }

    /// Uses the connection, and lets go of one that has broken.
    fn with<T>(&self, work: impl AsyncFnOnce(&mut Link) -> Result<T>) -> Result<T> {
        let mut held = self.link.borrow_mut();
        let link = held.as_mut().ok_or_else(|| self.address.away("the connection broke"))?;
        let result = self.runtime.block_on(work(link));
        if link.is_broken() {
            *held = None;
            self.open.set(false);
        }
        result
    }

    fn try_begin(&self, access: Access, subjects: &[&str]) -> Result<Vec<String>> {
        if self.link.borrow().is_none() {
            self.link.replace(Some(self.runtime.block_on(Link::open(&self.address))?));
        }
        self.open.set(true);
        let begin = match access {
            Access::Read => "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
            Access::Write(_) => "BEGIN ISOLATION LEVEL READ COMMITTED",
        };
        if subjects.is_empty() {
            return self.query(begin, &[], &mut |_| Ok(())).map(|()| Vec::new());
        }
        let subjects = serde_json::to_string(subjects)?;
        self.send(begin, &[])?;
        self.send(LOCK, &[&subjects])?;
        Transaction { engine: self, leases: Vec::new() }.values(LEASES, &[&subjects])
    }
}

impl Engine for Postgres {
    fn name(&self) -> &str {
        &self.address.name
    }

    fn is_shared(&self) -> bool {
        true
    }

    /// Waits for a server that is away, but no longer than a lease lasts.
    fn begin(&self, access: Access, subjects: &[&str]) -> Result<Vec<String>> {
        loop {
            let result = self.try_begin(access, subjects);
            if self.link.borrow().is_some() {
                self.away_since.set(None);
                return result;
            }
            let since = self.away_since.get().unwrap_or_else(Instant::now);
            if self.away_since.replace(Some(since)).is_none() {
                tracing::warn!(store = self.name(), "the store is away; calls wait for it");
            } else if since.elapsed() > self.address.lease {
                return result;
            } else {
                std::thread::sleep(RECONNECT_INTERVAL);
            }
        }
    }

    fn send(&self, sql: &str, params: Params<'_>) -> Result<()> {
        self.with(async |link| link.queue(sql, params).await)
    }

    fn query(
        &self,
        sql: &str,
        params: Params<'_>,
        visit: &mut dyn FnMut(Vec<Value>) -> Result<()>,
    ) -> Result<()> {
        let rows = self.with(async |link| {
            link.queue(sql, params).await?;
            link.flush().await
        })?;
        rows.into_iter().try_for_each(|row| visit(values::of(&row)?))
    }

    fn batch(&self, sql: &str) -> Result<()> {
        self.with(async |link| {
            link.flush().await?;
            link.batch(sql).await
        })
    }

    /// After a statement that fails, `COMMIT` rolls back, and that statement's error is given.
    fn commit(&self) -> Result<()> {
        self.query("COMMIT", &[], &mut |_| Ok(()))?;
        self.open.set(false);
        Ok(())
    }

    fn abandon_job(&self) -> bool {
        // The savepoint itself may still be among what waits to be sent.
        let _ = self.with(Link::flush);
        self.batch("ROLLBACK TO job; RELEASE job").is_ok()
    }

    fn abandon(&self) {
        if self.open.replace(false) && self.with(Link::roll_back).is_err() {
            self.link.take();
        }
    }

    fn check_open(&self) -> Result<()> {
        if self.open.get() { Ok(()) } else { Err(self.address.away("a transaction was cut")) }
    }
}

fn runtime() -> std::io::Result<Runtime> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()
}

fn missing(transaction: &Transaction<'_>) -> Result<&'static [&'static str]> {
    let exists = "SELECT TRUE FROM pg_tables WHERE tablename = 'glas_format' AND schemaname = current_schema()";
    let version = match transaction.value::<bool>(exists, &[])? {
        Some(_) => transaction.value::<u32>("SELECT version FROM glas_format", &[])?.unwrap_or(0),
        None => 0,
    };
    pending(transaction.engine, MIGRATIONS, version as usize)
}

fn migrate(transaction: &Transaction<'_>) -> Result<()> {
    let engine = transaction.engine;
    let encoding = transaction.value::<String>("SHOW server_encoding", &[])?.unwrap_or_default();
    if encoding != "UTF8" {
        let cause = format!("the database {} is encoded in {encoding}", engine.name());
        return Err(Error::new(Code::STORE_UNAVAILABLE, cause)
            .hint("make one with `createdb --encoding=UTF8 --template=template0`"));
    }
    // Read again under the lock: another machine may have got here first.
    engine.batch("SELECT pg_advisory_xact_lock(0, 0)")?;
    missing(transaction)?.iter().try_for_each(|migration| engine.batch(migration))?;
    engine.batch(&format!("UPDATE glas_format SET version = {}", MIGRATIONS.len()))
}
