//! `store`.

use glas_core::{Code, Error, Result};
use serde_json::json;

use crate::output;
use crate::setup::Setup;

/// Open the store, and say where it is
///
/// It is SQLite in the data folder, unless the `store.url` setting names a PostgreSQL database.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  glas-harness store")]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Option<StoreAction>,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum StoreAction {
    /// Copy the SQLite store and its sessions' files into the new database that `store.url` names
    ///
    /// Stop `serve` and every run first. The SQLite store is left as it is.
    #[command(
        after_help = "Example:\n  GLAS_STORE__URL=postgres://glas@db.internal/glas glas-harness store migrate"
    )]
    Migrate,
}

impl Args {
    pub(super) async fn run(self, setup: &Setup) -> Result<()> {
        let (data, line) = match self.action {
            Some(StoreAction::Migrate) if setup.config().database.is_none() => {
                return Err(Error::new(Code::BAD_REQUEST, "there is no database to migrate to")
                    .hint("name one in the `store.url` setting, or in GLAS_STORE__URL"));
            }
            #[cfg(feature = "store-postgres")]
            Some(StoreAction::Migrate) => {
                let moved = glas_gateway::migrate(setup.config()).await?;
                let glas_gateway::Migrated { sessions, runs, records } = moved;
                let line = format!(
                    "Copied. Sessions: {sessions}, runs: {runs}, records: {records}. Every chain holds."
                );
                (serde_json::to_value(moved)?, line)
            }
            _ => {
                let name =
                    setup.with_gateway(async |gateway| Ok(gateway.store_name().to_owned())).await?;
                (json!({ "store": name }), name)
            }
        };
        if self.json { output::json(&data) } else { output::line(&line) }
    }
}
