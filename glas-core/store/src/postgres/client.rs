//! Transactions that outlast their connection.
//!
//! When the connection is lost, the client waits for the server for as long as a lease lasts. Then
//! it brings the new connection to where the old one was, and the job never hears of it. The
//! transaction fails if that takes too long, if a lease that it relied on has ended, or if what it
//! read has changed.

use std::time::Instant;

use glas_core::id::new_id;
use glas_core::{Code, Error, Result};
use tokio_postgres::Row;

use super::RECONNECT_INTERVAL;
use super::address::Address;
use super::commit_marker::CommitMarker;
use super::connection::{Batch, BatchResult, Disconnect, PostgresConnection, Statement};
use super::replay::ReplayLog;
use crate::claim::lapsed;
use crate::engine::WriteSubject;

/// These bound the memory of the statements that wait to be sent.
const MAX_QUEUED: usize = 256;
const LARGE_BYTES: usize = 1 << 20;

const LOCK: &str = "SELECT pg_advisory_xact_lock(hashtextextended(name, 0))
    FROM json_array_elements_text(?1::text::json) AS name";
const LEASES: &str =
    "SELECT token, CASE WHEN followed THEN pg_notify('glas_written', name)::text END
    FROM leases WHERE name = ANY (ARRAY(SELECT json_array_elements_text(?1::text::json)))
    AND expires > clock_timestamp()";
/// Ends the server's side of a connection that still holds the lock on a client's id. A server that
/// has not noticed the loss would keep that transaction's locks until its timeout.
const END_FORMER_CONNECTION: &str = "SELECT pg_terminate_backend(pid) FROM pg_locks
    WHERE locktype = 'advisory' AND granted AND objsubid = 1
    AND (classid::bigint << 32 | objid::bigint) = hashtextextended(?1, 0)";

pub(super) struct ReconnectingClient {
    address: Address,
    /// Every write transaction first locks this name. So it begins only when the one before has
    /// ended, even if that was on a connection that is lost.
    id: String,
    commits: u64,
    connection: Option<PostgresConnection>,
    transaction: Option<OpenTransaction>,
    /// When the server was first found to be away.
    away_since: Option<Instant>,
}

#[derive(Default)]
struct OpenTransaction {
    /// `None` for a read, whose `BEGIN` is a statement like any other.
    write: Option<WriteStart>,
    /// Statements whose results nobody needs. They are sent with the next one that is waited for.
    queued: Vec<Statement>,
    log: ReplayLog,
    /// Set once a write's `COMMIT` may have reached the server.
    marker: Option<CommitMarker>,
}

/// How a write began. It is kept apart from the log, since the leases of other processes are in
/// its result too, and those may change.
struct WriteStart {
    batch: Batch,
    /// The subjects whose jobs run under a lease that held then.
    leased: Vec<WriteSubject>,
}

impl ReconnectingClient {
    /// Fails at once if the server cannot be reached, since the address may be wrong.
    pub(super) async fn connect(address: Address) -> Result<Self> {
        let (id, connection) = (new_id("client")?, Some(PostgresConnection::open(&address).await?));
        Ok(Self { address, id, commits: 0, connection, transaction: None, away_since: None })
    }

    pub(super) fn begin_read(&mut self) -> Result<()> {
        let begin = Statement::new("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", &[])?;
        self.transaction = Some(OpenTransaction { queued: vec![begin], ..Default::default() });
        Ok(())
    }

    /// Locks `subjects`, and returns the tokens of the leases on them that hold.
    pub(super) async fn begin_write(&mut self, subjects: &[WriteSubject]) -> Result<Vec<String>> {
        let names = subjects.iter().map(|subject| &subject.name);
        let names: Vec<_> = [&self.id].into_iter().chain(names).collect();
        let locked = serde_json::to_string(&names)?;
        let mut statements = vec![
            Statement::new("BEGIN ISOLATION LEVEL READ COMMITTED", &[])?,
            Statement::new(LOCK, &[&locked])?,
        ];
        if !subjects.is_empty() {
            statements.push(Statement::new(LEASES, &[&locked])?);
        }
        let (batch, mut open) = (Batch::Statements(statements), OpenTransaction::default());
        let result = self.run_until_answered(&open, &batch).await?;
        let tokens = result.map(|rows| tokens(&rows)).map_err(|(_, error)| error);
        let holds = |subject: &&WriteSubject| {
            tokens.as_ref().is_ok_and(|tokens| subject.is_leased_by(tokens))
        };
        let leased = subjects.iter().filter(holds).cloned().collect();
        open.write = Some(WriteStart { batch, leased });
        self.transaction = Some(open);
        tokens
    }

    pub(super) async fn queue(&mut self, statement: Statement) -> Result<()> {
        let queued = &self.open()?.queued;
        if queued.len() >= MAX_QUEUED
            || queued.last().is_some_and(|last| last.size() >= LARGE_BYTES)
        {
            self.flush().await?;
        }
        self.open()?.queued.push(statement);
        Ok(())
    }

    /// Sends all that is queued. Gives the first error, or else the last statement's rows.
    pub(super) async fn flush(&mut self) -> Result<Vec<Row>> {
        let queued = std::mem::take(&mut self.open()?.queued);
        if queued.is_empty() {
            return Ok(Vec::new());
        }
        self.run(Batch::Statements(queued)).await
    }

    pub(super) async fn run(&mut self, batch: Batch) -> Result<Vec<Row>> {
        let mut open = self.transaction.take().ok_or_else(|| cut(&self.address))?;
        let result = self.run_until_answered(&open, &batch).await?;
        open.log.push(batch, &result);
        self.transaction = Some(open);
        result.map_err(|(_, error)| error)
    }

    /// If a queued statement fails, nothing is committed, and that statement's error is given.
    pub(super) async fn commit(&mut self) -> Result<()> {
        if self.open()?.write.is_none() {
            // Once a read has had all its answers, it no longer matters if the connection is lost.
            self.flush().await?;
            self.roll_back().await;
            return Ok(());
        }
        self.commits += 1;
        let marker = CommitMarker::new(&self.id, self.commits);
        let open = self.open()?;
        open.queued.extend([marker.store()?, Statement::new("COMMIT", &[])?]);
        open.marker = Some(marker);
        self.flush().await?;
        self.transaction = None;
        Ok(())
    }

    pub(super) async fn roll_back(&mut self) {
        if self.transaction.take().is_some()
            && let Some(connection) = &mut self.connection
            && connection.require(&Batch::Script("ROLLBACK".into())).await.is_err()
        {
            self.disconnect().await;
        }
    }

    pub(super) fn check_open(&mut self) -> Result<()> {
        self.open().map(drop)
    }

    fn open(&mut self) -> Result<&mut OpenTransaction> {
        self.transaction.as_mut().ok_or_else(|| cut(&self.address))
    }

    /// Runs `batch` as the next of `open`, on as many connections as that takes. After an error
    /// there is no connection, and the transaction is over.
    ///
    /// Once the server has been away for a whole lease, each call tries only once, so that jobs
    /// fail as fast as they come.
    async fn run_until_answered(
        &mut self,
        open: &OpenTransaction,
        batch: &Batch,
    ) -> Result<BatchResult> {
        loop {
            let failure = match self.attempt(open, batch).await {
                Ok(result) => {
                    self.away_since = None;
                    return Ok(result);
                }
                Err(failure) => failure,
            };
            self.disconnect().await;
            match (failure, self.away_since) {
                (Disconnect::Fatal(error), _) => {
                    // The server has answered, so the next outage is waited for afresh.
                    self.away_since = None;
                    return Err(error);
                }
                (Disconnect::Lost(_), None) => {
                    tracing::warn!(
                        store = self.address.name,
                        "the store is away; calls wait for it"
                    );
                    self.away_since = Some(Instant::now());
                }
                (Disconnect::Lost(error), Some(since)) if since.elapsed() > self.address.lease => {
                    return Err(error);
                }
                (Disconnect::Lost(_), Some(_)) => tokio::time::sleep(RECONNECT_INTERVAL).await,
            }
        }
    }

    async fn attempt(
        &mut self,
        open: &OpenTransaction,
        batch: &Batch,
    ) -> Result<BatchResult, Disconnect> {
        if let Some(connection) = &mut self.connection {
            return connection.run(batch).await;
        }
        let connection = PostgresConnection::open(&self.address).await.map_err(Disconnect::Lost)?;
        let connection = self.connection.insert(connection);
        // If the server refuses this, the lock on our id waits for the former connection's timeout.
        let end_former =
            Batch::of(END_FORMER_CONNECTION, &[&self.id]).map_err(Disconnect::Fatal)?;
        let _ = connection.run(&end_former).await?;

        if let Some(WriteStart { batch: begin, leased }) = &open.write {
            let tokens = tokens(&connection.require(begin).await?);
            // A commit that took effect did so under its leases, whatever has become of them since.
            if let Some(marker) = &open.marker {
                let find = marker.find().map_err(Disconnect::Fatal)?;
                if !connection.require(&find).await?.is_empty() {
                    return connection.run(&Batch::Script("COMMIT".into())).await;
                } else if marker.may_have_expired() {
                    return Err(Disconnect::Fatal(cut(&self.address)));
                }
            }
            if let Some(lost) = leased.iter().find(|subject| !subject.is_leased_by(&tokens)) {
                return Err(Disconnect::Fatal(lapsed(&lost.name)));
            }
        }
        if !open.log.replay(connection).await? {
            return Err(Disconnect::Fatal(cut(&self.address)));
        }
        connection.run(batch).await
    }

    async fn disconnect(&mut self) {
        if let Some(connection) = self.connection.take() {
            connection.close().await;
        }
    }
}

/// The tokens among the rows of [`LEASES`]. The rows of [`LOCK`] have none.
fn tokens(rows: &[Row]) -> Vec<String> {
    rows.iter().filter_map(|row| row.try_get(0).ok()).collect()
}

fn cut(address: &Address) -> Error {
    let cause = format!(
        "the connection to the store {} was lost in a transaction that could not be repeated",
        address.name
    );
    Error::new(Code::STORE_UNAVAILABLE, cause).hint("try again")
}
