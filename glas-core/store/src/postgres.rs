//! The store in PostgreSQL.

mod address;
mod client;
mod commit_marker;
mod connection;
mod import;
mod renewal;
mod replay;
mod values;

use std::cell::RefCell;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use glas_core::{Code, Error, Result};
use rusqlite::types::Value;
use tokio::runtime::Runtime;

use self::address::Address;
use self::client::ReconnectingClient;
use self::connection::{Batch, Statement};
use crate::engine::{Access, Engine, WriteSubject, apply, pending};
use crate::lease::Leases;
use crate::param::Params;
use crate::transaction::{Transaction, transact};
use crate::{Database, Durability, Store};

/// A migration that has been released is never edited.
const MIGRATIONS: &[&str] =
    &[include_str!("../migrations/postgres/1.sql"), include_str!("../migrations/postgres/2.sql")];
const RECONNECT_INTERVAL: Duration = Duration::from_millis(200);

impl Store {
    /// Opens the store in `database` for the machine whose data is in `folder`.
    pub async fn connect(folder: &Path, database: &Database) -> Result<Self> {
        let address = Address::parse(database)?;
        let leases = Arc::new(Leases::new(database.lease));
        let renewed = Arc::downgrade(&leases);
        let open = move |_| {
            let engine = PostgresEngine::open(address.clone())?;
            renewal::start(address, renewed)?;
            Ok(Box::new(engine) as Box<dyn Engine>)
        };
        Self::start(folder, Some(leases), open).await
    }
}

/// Runs the asynchronous client on the store's thread, whose jobs are not asynchronous.
struct PostgresEngine {
    name: String,
    client: RefCell<ReconnectingClient>,
    runtime: Runtime,
}

impl PostgresEngine {
    fn open(address: Address) -> Result<Self> {
        let (name, runtime) = (address.name.clone(), runtime()?);
        let client = RefCell::new(runtime.block_on(ReconnectingClient::connect(address))?);
        let engine = Self { name, client, runtime };
        if !transact(&engine, Access::Read, &[], missing)?.is_empty() {
            transact(&engine, Access::Write(Durability::Synced), &[], migrate)?;
        }
        Ok(engine)
    }

    fn with<T>(&self, work: impl AsyncFnOnce(&mut ReconnectingClient) -> T) -> T {
        self.runtime.block_on(work(&mut self.client.borrow_mut()))
    }
}

impl Engine for PostgresEngine {
    fn name(&self) -> &str {
        &self.name
    }

    fn is_shared(&self) -> bool {
        true
    }

    fn begin(&self, access: Access, subjects: &[WriteSubject]) -> Result<Vec<String>> {
        match access {
            Access::Read => self.client.borrow_mut().begin_read().map(|()| Vec::new()),
            Access::Write(_) => self.with(async |client| client.begin_write(subjects).await),
        }
    }

    fn send(&self, sql: &str, params: Params<'_>) -> Result<()> {
        let statement = Statement::new(sql, params)?;
        self.with(async |client| client.queue(statement).await)
    }

    fn query(
        &self,
        sql: &str,
        params: Params<'_>,
        visit: &mut dyn FnMut(Vec<Value>) -> Result<()>,
    ) -> Result<()> {
        self.send(sql, params)?;
        let rows = self.with(ReconnectingClient::flush)?;
        rows.into_iter().try_for_each(|row| visit(values::of(&row)?))
    }

    fn batch(&self, sql: &str) -> Result<()> {
        self.with(async |client| {
            client.flush().await?;
            client.run(Batch::Script(sql.to_owned())).await.map(drop)
        })
    }

    fn commit(&self) -> Result<()> {
        self.with(ReconnectingClient::commit)
    }

    fn abandon_job(&self) -> bool {
        // The savepoint itself may still be queued. The job has failed already, so a further error
        // among its queued statements does not matter.
        let _ = self.with(ReconnectingClient::flush);
        self.batch("ROLLBACK TO job; RELEASE job").is_ok()
    }

    fn abandon(&self) {
        self.with(ReconnectingClient::roll_back);
    }

    fn check_open(&self) -> Result<()> {
        self.client.borrow_mut().check_open()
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
    apply(transaction, MIGRATIONS, missing(transaction)?)?;
    engine.batch(&format!("UPDATE glas_format SET version = {}", MIGRATIONS.len()))
}
