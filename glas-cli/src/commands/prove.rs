//! `prove`.

use glas_core::Result;
use glas_core::channel::Status;
use glas_core::evidence::Outcome;
use glas_gateway::ProofReport;
use tokio::signal::unix::{SignalKind, signal};

use super::operator;
use crate::output::{self, BAD, GOOD, Table, cell, styled};
use crate::setup::Setup;

/// Prove that a profile works and is governed, with a small real run
///
/// The profile's own agent, model and sandbox are asked to read two scratch files, one of them
/// guarded. An allowed call must run, a denied one must not, and the sandbox must be destroyed.
/// The signed proof is kept, and `profiles` shows whether it is current. It spends a few turns.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  glas-harness prove claude\n\nExit status:\n  0 proved, 1 a check failed, 2 bad usage, 3 refused, 130 cancelled"
)]
pub(crate) struct Args {
    /// The profile, as ID or ID@VERSION
    #[arg(value_name = "REF")]
    profile: String,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub(super) async fn run(self, setup: &Setup) -> Result<Status> {
        let mut interrupt = signal(SignalKind::interrupt())?;
        let mut terminate = signal(SignalKind::terminate())?;
        let stop = async move {
            tokio::select! {
                _ = interrupt.recv() => {}
                _ = terminate.recv() => {}
            }
        };
        let work = setup
            .with_gateway(async |gateway| gateway.prove(&operator(), &self.profile, stop).await);
        let report = Box::pin(work).await?;
        let status = match report.evidence.outcome {
            _ if report.passed => Status::Success,
            Some(Outcome::Refused) => Status::Refused,
            Some(Outcome::Cancelled) => Status::Cancelled,
            _ => Status::Failure,
        };
        if self.json {
            output::json(&report)?;
        } else if matches!(status, Status::Success | Status::Failure) {
            print(&report)?;
        }
        report.evidence.error.iter().for_each(output::error);
        if status == Status::Failure {
            let run = &report.evidence.run_id;
            output::hint(format_args!("`glas-harness audit {run}` shows what the agent did"));
        }
        Ok(status)
    }
}

fn print(ProofReport { checks, file, evidence, .. }: &ProofReport) -> Result<()> {
    let mut table = Table::default();
    for check in checks {
        let verdict = if check.passed { styled(GOOD, "ok") } else { styled(BAD, "failed") };
        table.row([verdict, cell(check.name), cell(&check.detail)]);
    }
    table.print()?;
    let profile = &evidence.profile.reference;
    match file {
        Some(file) => output::line(format_args!("{profile} is proved: {}", file.display())),
        None => output::line(format_args!("{profile} is not proved")),
    }
}
