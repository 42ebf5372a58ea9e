//! `profiles`.

mod new;
pub(super) mod overview;

use glas_catalog::Prices;
use glas_core::Result;
use glas_core::profile::ProfileSummary;
use glas_gateway::{ProofState, proof_state};
use serde::Serialize;

use crate::output::{self, BAD, DOUBTFUL, GOOD, PLAIN, Table, cell, styled};
use crate::setup::Setup;

/// List the profiles that can run here, and what the others need
///
/// It checks the catalog, and looks for each profile's program and key. `doctor -p REF` also tries
/// the sandbox.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  glas-harness profiles\n  glas-harness profiles --all\n  glas-harness profiles --catalog ./catalog --json"
)]
pub(crate) struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    /// List every profile with its rein, model, sandbox, proof and prices
    #[arg(long)]
    all: bool,
    /// Print JSON, of every profile
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Command {
    New(new::Args),
}

#[derive(Serialize)]
struct ListedProfile {
    #[serde(flatten)]
    profile: ProfileSummary,
    proof: &'static str,
    /// Why the proof is stale.
    proof_reason: Option<String>,
    prices: Option<Prices>,
}

impl Args {
    pub(super) async fn run(self, setup: &Setup) -> Result<()> {
        if let Some(Command::New(args)) = self.command {
            return args.run(setup, self.json);
        }
        let catalog = setup.catalog()?;
        catalog.warnings().iter().for_each(output::warning);
        if !self.json && !self.all {
            return overview::print(setup, &catalog).await;
        }
        let mut profiles = Vec::new();
        for profile in catalog.profiles() {
            let state = proof_state(&setup.folders.data, &catalog, &profile.reference).await;
            let (proof, proof_reason) = match state {
                ProofState::Current => ("current", None),
                ProofState::Stale(why) => ("stale", Some(why)),
                ProofState::None => ("none", None),
            };
            let prices = catalog.prices(&profile.reference).cloned();
            profiles.push(ListedProfile { profile, proof, proof_reason, prices });
        }
        if self.json { output::json(&profiles) } else { print(&profiles) }
    }
}

fn print(profiles: &[ListedProfile]) -> Result<()> {
    let mut table =
        Table::new(&["REF", "REIN", "MODEL", "SANDBOX", "READINESS", "PROOF", "USD/1M IN, OUT"]);
    for ListedProfile { profile, proof, proof_reason, prices } in profiles {
        let ProfileSummary { reference, rein, model, sandbox, readiness, refusal, .. } = profile;
        let style = match refusal {
            Some(_) => PLAIN,
            None if readiness == "ready" => GOOD,
            None => DOUBTFUL,
        };
        table.row([
            cell(reference),
            cell(rein),
            cell(model),
            cell(sandbox),
            styled(style, readiness),
            styled(if *proof == "current" { GOOD } else { PLAIN }, proof),
            cell(prices.as_ref().map_or("-".into(), brief)),
        ]);
        if let Some(refusal) = refusal {
            table.row([styled(BAD, format_args!("  {}: {refusal}", refusal.code))]);
        } else if let Some(why) = proof_reason {
            table.row([styled(DOUBTFUL, format_args!("  stale proof: {why}"))]);
        }
    }
    table.print()
}

fn brief(Prices { input, output, as_of, .. }: &Prices) -> String {
    let date = as_of.as_ref().map(|date| format!(" ({date})")).unwrap_or_default();
    format!("{input}, {output}{date}")
}
