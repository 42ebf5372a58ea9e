//! One connection, with its prepared statements and those that wait to be sent.

use std::collections::HashMap;

use futures_util::future::join_all;
use glas_core::Result;
use tokio::task::AbortHandle;
use tokio_postgres::error::{DbError, Severity, SqlState};
use tokio_postgres::{Client, Row, Statement};

use super::address::Address;
use super::values::Bound;
use crate::param::Params;

/// These bound the memory of what waits to be sent.
const MAX_QUEUED: usize = 256;
const LARGE_BYTES: usize = 1 << 20;

pub(super) struct Link {
    address: Address,
    client: Client,
    driver: AbortHandle,
    prepared: HashMap<String, Statement>,
    queued: Vec<(Statement, Vec<Bound>)>,
}

impl Link {
    pub(super) async fn open(address: &Address) -> Result<Self> {
        let (client, connection) = address.connect().await?;
        let driver = tokio::spawn(connection).abort_handle();
        let (prepared, queued) = Default::default();
        let link = Self { address: address.clone(), client, driver, prepared, queued };
        // The locks of a process that is paused go with its lease. No commit is reported before it
        // is on the disk, and a stricter setting stays.
        link.batch(&format!(
            "SET idle_in_transaction_session_timeout = {};
             SELECT set_config('synchronous_commit', 'on', FALSE)
             WHERE current_setting('synchronous_commit') = 'off'",
            address.lease.as_millis()
        ))
        .await?;
        Ok(link)
    }

    pub(super) fn is_broken(&self) -> bool {
        self.client.is_closed()
    }

    pub(super) async fn queue(&mut self, sql: &str, params: Params<'_>) -> Result<()> {
        let is_large =
            |param: &Bound| matches!(param, Bound::Bytes(all) if all.len() >= LARGE_BYTES);
        if self.queued.len() >= MAX_QUEUED
            || self.queued.last().is_some_and(|(_, params)| params.iter().any(is_large))
        {
            self.flush().await?;
        }
        let statement = if let Some(statement) = self.prepared.get(sql) {
            statement.clone()
        } else {
            let statement = self.answer(self.client.prepare(&sql.replace('?', "$"))).await?;
            self.prepared.entry(sql.to_owned()).or_insert(statement).clone()
        };
        self.queued.push((
            statement,
            params.iter().map(|param| Bound::new(param.value())).collect::<Result<_>>()?,
        ));
        Ok(())
    }

    /// Sends all that waits at once. Gives the first error, or else the last statement's rows.
    pub(super) async fn flush(&mut self) -> Result<Vec<Row>> {
        let queued = std::mem::take(&mut self.queued);
        let queries = queued.iter().map(async |(statement, params)| {
            let params: Vec<_> = params.iter().map(|param| param as _).collect();
            self.client.query(statement, &params).await
        });
        self.answer(async {
            join_all(queries).await.into_iter().try_fold(Vec::new(), |_, rows| rows)
        })
        .await
    }

    pub(super) async fn batch(&self, sql: &str) -> Result<()> {
        self.answer(self.client.batch_execute(sql)).await
    }

    pub(super) async fn roll_back(&mut self) -> Result<()> {
        self.queued.clear();
        self.batch("ROLLBACK").await
    }

    /// Any failure but that of a statement ends the connection.
    async fn answer<T>(
        &self,
        asked: impl Future<Output = Result<T, tokio_postgres::Error>>,
    ) -> Result<T> {
        let error = match tokio::time::timeout(self.address.timeout(), asked).await {
            Ok(Ok(answer)) => return Ok(answer),
            Ok(Err(error)) if error.as_db_error().is_some_and(is_passing) => {
                return Err(self.address.explain(&error));
            }
            Ok(Err(error)) => self.address.explain(&error),
            Err(_) => self.address.away("it does not answer"),
        };
        self.driver.abort();
        while !self.client.is_closed() {
            tokio::task::yield_now().await;
        }
        Err(error)
    }
}

/// Whether the connection is of use after it. A standby that was the primary is not.
fn is_passing(said: &DbError) -> bool {
    said.parsed_severity() == Some(Severity::Error)
        && *said.code() != SqlState::READ_ONLY_SQL_TRANSACTION
}
