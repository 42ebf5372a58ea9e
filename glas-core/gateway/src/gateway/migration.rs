//! Moving a SQLite store, with its sessions' files, into PostgreSQL.

use glas_checkpoint::SnapshotScope;
use glas_core::{Code, Error, Result};
use glas_store::{Chain, Transaction};
use serde::Serialize;

use super::{Gateway, GatewayConfig};
use crate::sessions::Sessions;
use crate::storage::Storage;

/// What [`migrate`] brought across.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Migrated {
    pub sessions: usize,
    pub runs: usize,
    pub records: usize,
}

/// Copies the SQLite store in the data folder into the database, and checks every chain there. The
/// former stays as it is. A move that was cut goes on where it stopped.
pub async fn migrate(config: GatewayConfig) -> Result<Migrated> {
    let source = Gateway::open(GatewayConfig { database: None, ..config.clone() }).await?;
    let read = |store: &Transaction<'_>| Ok((store.busy_sessions()?, store.all_sessions()?));
    let found = source.storage.store().read(read).await;
    source.close().await;
    let (busy, sessions) = found?;
    if let Some(id) = busy.first() {
        return Err(Error::new(Code::CONFLICT, format!("the session {id} is in use"))
            .hint("stop `serve` and every run on this store first"));
    }
    let target = Gateway::open(config).await?;
    let moved = async {
        target.storage.store().import(target.storage.folders().data()).await?;
        let mut migrated = Migrated { sessions: sessions.len(), ..Migrated::default() };
        for id in sessions.into_iter().map(|stored| stored.session.id) {
            let sent = send_files_once(&target.storage, &target.sessions, &id).await;
            sent.map_err(|error| error.context(format_args!("the files of {id}")))?;
            let (runs, records) =
                target.storage.store().read(move |store| check(store, &id)).await?;
            (migrated.runs, migrated.records) = (migrated.runs + runs, migrated.records + records);
        }
        Ok(migrated)
    };
    let moved = moved.await;
    target.close().await;
    moved
}

async fn send_files_once(storage: &Storage, sessions: &Sessions, session_id: &str) -> Result<()> {
    let owned = sessions.own(session_id).await?;
    let is_here = storage.folders().session(session_id).exists();
    if owned.stored.checked.is_none() || owned.stored.snapshot.is_some() || !is_here {
        return Ok(());
    }
    storage.open_files(session_id).await?.send(SnapshotScope::Everything).await
}

/// How many runs and records a session has.
fn check(store: &Transaction<'_>, session_id: &str) -> Result<(usize, usize)> {
    let (runs, mut records) = (store.runs_of(session_id)?, 0);
    for run in &runs {
        for chain in [Chain::Own, Chain::Later] {
            records += store.checked_chain(&run.evidence.run_id, chain)?.len();
        }
    }
    Ok((runs.len(), records))
}
