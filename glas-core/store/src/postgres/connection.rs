//! One connection to the server, with its prepared statements.

use std::collections::HashMap;

use futures_util::future::join_all;
use glas_core::{Error, Result};
use tokio::task::JoinHandle;
use tokio_postgres::error::{Severity, SqlState};
use tokio_postgres::{Client, Row};

use super::address::Address;
use super::values::OwnedParam;
use crate::param::Params;

/// A statement with its parameters, which can be sent more than once.
pub(super) struct Statement {
    sql: String,
    params: Vec<OwnedParam>,
}

/// What is sent to the server at once, without waiting for an answer in between.
pub(super) enum Batch {
    Statements(Vec<Statement>),
    /// SQL without parameters, which may be several statements.
    Script(String),
}

/// The rows of a batch's last statement, or the first error that the server answered with. After
/// either, the connection can still be used.
pub(super) type BatchResult = Result<Vec<Row>, (SqlState, Error)>;

/// Why a connection can no longer be used.
pub(super) enum Disconnect {
    /// The server or the network went away. A new connection may succeed.
    Lost(Error),
    /// Trying again would not help, or would not be safe.
    Fatal(Error),
}

pub(super) struct PostgresConnection {
    address: Address,
    client: Client,
    driver: JoinHandle<Result<(), tokio_postgres::Error>>,
    prepared: HashMap<String, tokio_postgres::Statement>,
}

impl Statement {
    pub(super) fn new(sql: &str, params: Params<'_>) -> Result<Self> {
        let params = params.iter().map(|param| OwnedParam::new(param.value()));
        Ok(Self { sql: sql.to_owned(), params: params.collect::<Result<_>>()? })
    }

    /// About how many bytes of memory it takes.
    pub(super) fn size(&self) -> usize {
        self.sql.len() + self.params.iter().map(OwnedParam::size).sum::<usize>()
    }
}

impl Batch {
    pub(super) fn of(sql: &str, params: Params<'_>) -> Result<Self> {
        Ok(Self::Statements(vec![Statement::new(sql, params)?]))
    }

    pub(super) fn size(&self) -> usize {
        match self {
            Self::Statements(statements) => statements.iter().map(Statement::size).sum(),
            Self::Script(sql) => sql.len(),
        }
    }
}

impl PostgresConnection {
    pub(super) async fn open(address: &Address) -> Result<Self> {
        let (client, driver) = address.connect().await?;
        let mut connection = Self {
            address: address.clone(),
            client,
            driver: tokio::spawn(driver),
            prepared: HashMap::new(),
        };
        // The timeout frees the locks of a paused process when its leases end. No commit may be
        // reported before it is on the disk, and a stricter setting than `on` is left as it is.
        let settings = Batch::Script(format!(
            "SET idle_in_transaction_session_timeout = {};
             SELECT set_config('synchronous_commit', 'on', FALSE)
             WHERE current_setting('synchronous_commit') = 'off'",
            address.lease.as_millis()
        ));
        match connection.require(&settings).await {
            Ok(_) => Ok(connection),
            Err(Disconnect::Lost(error) | Disconnect::Fatal(error)) => {
                connection.close().await;
                Err(error)
            }
        }
    }

    pub(super) async fn run(&mut self, batch: &Batch) -> Result<BatchResult, Disconnect> {
        let error = match tokio::time::timeout(self.address.timeout(), self.send(batch)).await {
            Ok(Ok(rows)) => return Ok(Ok(rows)),
            Ok(Err(error)) => error,
            Err(_) => return Err(Disconnect::Lost(self.address.away("it does not answer"))),
        };
        let explained = self.address.explain(&error);
        match error.as_db_error() {
            // The server has become a standby, and the next transaction must look for the primary.
            Some(said) if *said.code() == SqlState::READ_ONLY_SQL_TRANSACTION => {
                Err(Disconnect::Fatal(explained))
            }
            Some(said) if said.parsed_severity() == Some(Severity::Error) => {
                Ok(Err((said.code().clone(), explained)))
            }
            Some(_) => Err(Disconnect::Lost(explained)),
            None if error.is_closed() => Err(Disconnect::Lost(explained)),
            None => Err(Disconnect::Fatal(explained)),
        }
    }

    /// Runs a batch without which the connection is of no use.
    pub(super) async fn require(&mut self, batch: &Batch) -> Result<Vec<Row>, Disconnect> {
        self.run(batch).await?.map_err(|(_, error)| Disconnect::Fatal(error))
    }

    /// Closes the socket, so that the server rolls back what is open. Dropping is not enough,
    /// since the task that owns the socket runs only while the store waits for something.
    pub(super) async fn close(self) {
        self.driver.abort();
        let _ = self.driver.await;
    }

    async fn send(&mut self, batch: &Batch) -> Result<Vec<Row>, tokio_postgres::Error> {
        let statements = match batch {
            Batch::Statements(statements) => statements,
            Batch::Script(sql) => return self.client.batch_execute(sql).await.map(|()| Vec::new()),
        };
        let mut queries = Vec::with_capacity(statements.len());
        for Statement { sql, params } in statements {
            let params: Vec<_> = params.iter().map(|param| param as _).collect();
            queries.push((self.prepare(sql).await?, params));
        }
        let queries = queries.iter().map(|(prepared, params)| self.client.query(prepared, params));
        join_all(queries).await.into_iter().try_fold(Vec::new(), |_, rows| rows)
    }

    async fn prepare(
        &mut self,
        sql: &str,
    ) -> Result<tokio_postgres::Statement, tokio_postgres::Error> {
        if let Some(prepared) = self.prepared.get(sql) {
            return Ok(prepared.clone());
        }
        let prepared = self.client.prepare(&sql.replace('?', "$")).await?;
        self.prepared.insert(sql.to_owned(), prepared.clone());
        Ok(prepared)
    }
}
