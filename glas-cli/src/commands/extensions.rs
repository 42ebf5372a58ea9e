//! `extensions`.

use glas_core::Result;
use glas_core::registry::{Extension, Registry};
use glas_core::subcommand::Subcommand;
use serde_json::{Value, json};

use crate::output::{self, Table, cell};

/// List the extensions that are compiled in
///
/// Being compiled in enables nothing: a profile, setting or command must name an extension.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  glas-harness extensions --json")]
pub(crate) struct Args {
    /// Print JSON, with each extension's tools, commands and config schema
    #[arg(long)]
    json: bool,
}

impl Args {
    pub(super) fn run(self, registry: &Registry) -> Result<()> {
        if self.json {
            return output::json(&registry.iter().map(describe).collect::<Vec<_>>());
        }
        let mut table = Table::new(&["KIND", "ID", "VERSION", "SUMMARY"]);
        for extension @ Extension { id, version, summary, .. } in registry.iter() {
            table.row([cell(extension.kind()), cell(id), cell(version), cell(summary)]);
        }
        table.print()
    }
}

fn describe(extension: &Extension) -> Value {
    let commands = extension.subcommands();
    json!({
        "kind": extension.kind(),
        "id": extension.id,
        "version": extension.version,
        "summary": extension.summary,
        "tools": extension.tools,
        "commands": commands.iter().map(Subcommand::name).collect::<Vec<_>>(),
        "config_schema": extension.config_schema(),
    })
}
