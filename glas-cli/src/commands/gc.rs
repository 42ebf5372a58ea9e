//! `gc`.

use std::time::Duration;

use glas_core::text::preview;
use glas_core::{Result, period};
use glas_gateway::{Garbage, GcOptions};

use crate::output::{self, Table, cell};
use crate::setup::Setup;

/// Free the workspaces and checkpoints of old sessions
///
/// It only shows what it would remove, until you add --yes. Journals and work that was never
/// applied are kept unless you say otherwise.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  glas-harness gc\n  glas-harness gc --older-than 12h --unapplied --yes"
)]
#[expect(clippy::struct_excessive_bools, reason = "they are flags")]
pub(crate) struct Args {
    /// Only sessions unused for this long: a number and s, m, h, d or w
    #[arg(long, value_name = "AGE", default_value = "7d", value_parser = age)]
    older_than: Duration,
    /// Also remove sessions with the only copy of files or commits, a pending approval, or a sandbox that cannot be destroyed
    #[arg(long)]
    unapplied: bool,
    /// Also remove the sessions' runs, evidence, journals and patches; `usage` then no longer counts them
    #[arg(long)]
    journals: bool,
    /// Remove, rather than only show
    #[arg(long)]
    yes: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub(super) async fn run(self, setup: &Setup) -> Result<()> {
        let Self { older_than, unapplied, journals, yes: remove, json } = self;
        let options = GcOptions { older_than, unapplied, journals, remove };
        let found = setup.with_gateway(async |gateway| gateway.gc(options).await).await?;
        if json { output::json(&found) } else { print(&found, remove) }
    }
}

fn print(found: &[Garbage], removed: bool) -> Result<()> {
    if found.is_empty() {
        return output::line("Nothing is old enough to remove.");
    }
    let fate = if removed { "removed" } else { "would be removed" };
    let mut table = Table::new(&["SESSION", "TITLE", "RUNS", "SIZE", "FATE"]);
    for Garbage { session_id, title, bytes, runs, kept_because } in found {
        let fate = kept_because.as_ref().map_or(fate.to_owned(), |why| format!("kept: {why}"));
        table.row([
            cell(session_id),
            cell(preview(title, 40)),
            cell(runs),
            cell(size(*bytes)),
            cell(fate),
        ]);
    }
    table.print()?;
    let to_remove: Vec<_> = found.iter().filter(|session| session.kept_because.is_none()).collect();
    let total = size(to_remove.iter().map(|session| session.bytes).sum());
    if removed {
        output::line(format_args!("Freed {total}."))?;
    } else if !to_remove.is_empty() {
        output::hint(format_args!("nothing was removed; add --yes to free {total}"));
    }
    Ok(())
}

fn size(bytes: u64) -> String {
    match bytes.div_ceil(1 << 10) {
        kib @ ..10_000 => format!("{kib} KiB"),
        kib => format!("{} MiB", kib >> 10),
    }
}

fn age(text: &str) -> Result<Duration, &'static str> {
    period::age(text).ok_or("give a whole number and s, m, h, d or w, such as 30d")
}
