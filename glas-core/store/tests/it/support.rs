//! A store that starts from a stored fixture, in SQLite or in PostgreSQL.

use std::time::Duration;

use glas_counterparts::postgres::Postgres;
use glas_store::{Database, Store, StoredRun};
use tempfile::TempDir;

pub(crate) const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures");
/// No wait of a test comes near it.
pub(crate) const LONG: Duration = Duration::from_mins(2);

/// A store as some version wrote it, with one session: a run that ended, and one whose owner died.
pub(crate) struct TestStore {
    pub folder: TempDir,
    pub server: Option<Postgres>,
}

impl TestStore {
    pub(crate) fn sqlite(version: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let sql = fs_err::read_to_string(format!("{FIXTURES}/{version}/store.sql")).unwrap();
        connect(&folder).execute_batch(&sql).unwrap();
        Self { folder, server: None }
    }

    pub(crate) async fn open(&self) -> Store {
        self.open_with(LONG).await
    }

    /// With PostgreSQL, each is another machine.
    pub(crate) async fn open_with(&self, lease: Duration) -> Store {
        let Some(server) = &self.server else {
            return Store::open(self.folder.path()).await.unwrap();
        };
        let machine = self.folder.path().join(glas_core::id::new_id("machine").unwrap());
        Store::connect(&machine, &Database { url: server.url().into(), lease }).await.unwrap()
    }

    pub(crate) async fn with_runs(&self) -> (Store, [StoredRun; 2]) {
        let store = self.open().await;
        let runs = store.read(|store| store.runs_of(&store.busy_sessions()?[0])).await.unwrap();
        (store, runs.try_into().unwrap())
    }

    /// The tables that have a row, less the rows that hold the format and each process's last commit.
    pub(crate) fn tables_in_use(&self) -> Vec<String> {
        let lines = |sql: &str| -> Vec<String> {
            let Some(server) = &self.server else {
                let database = connect(&self.folder);
                let mut query = database.prepare(sql).unwrap();
                return query
                    .query_map((), |row| row.get(0))
                    .unwrap()
                    .map(Result::unwrap)
                    .collect();
            };
            server.sql(sql).lines().map(str::to_owned).collect()
        };
        let tables = lines(match self.server {
            None => {
                "SELECT name FROM sqlite_schema WHERE type = 'table' AND name != 'sqlite_sequence'"
            }
            Some(_) => {
                "SELECT tablename FROM pg_tables WHERE schemaname = 'public' AND tablename != 'glas_format'"
            }
        });
        tables
            .iter()
            .flat_map(|table| {
                let rows = if table == "leases" { "name NOT LIKE 'commit:%'" } else { "TRUE" };
                lines(&format!("SELECT '{table}' FROM {table} WHERE {rows} LIMIT 1"))
            })
            .collect()
    }
}

pub(crate) fn connect(folder: &TempDir) -> rusqlite::Connection {
    rusqlite::Connection::open(folder.path().join("store.db")).unwrap()
}
