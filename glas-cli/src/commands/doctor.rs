//! `doctor`.

mod checks;

use std::path::PathBuf;

use glas_core::Result;
use glas_core::channel::Status;
use glas_core::check::{Finding, Health};

use crate::output::{self, BAD, DOUBTFUL, GOOD, Table, cell, styled};
use crate::setup::Setup;

/// Say what is missing on this machine, and how to fix it
///
/// It checks what every run needs, your own catalog entries and channels, and the agents that you
/// have installed. It exits with 1 only for a failure; what only some profiles need is a warning. It
/// prints no secret and sends nothing to a model.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  glas-harness doctor\n  glas-harness doctor -p claude\n  glas-harness doctor --repo ."
)]
pub(crate) struct Args {
    /// Check exactly what this profile needs; its credential commands are run
    #[arg(short = 'p', long, value_name = "REF")]
    harness_profile: Option<String>,
    /// Say what would not work in the sandbox for this repo
    #[arg(long, value_name = "DIR")]
    repo: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub(super) async fn run(self, setup: &Setup) -> Result<Status> {
        let mut findings = checks::basics(setup).await;
        match (setup.catalog(), self.harness_profile.as_deref(), self.repo.as_deref()) {
            (Err(error), ..) => findings.push(Finding::problem("catalog", Health::Failed, error)),
            (Ok(catalog), None, None) => findings.extend(checks::everything(setup, &catalog).await),
            (Ok(catalog), profile, repo) => {
                let profile = profile.map(|name| catalog.full_name(name));
                let profile = profile.as_deref();
                if let Some(profile) = profile {
                    findings.extend(checks::profile(setup, &catalog, profile).await);
                }
                if let Some(repo) = repo {
                    findings.extend(checks::repo(setup, &catalog, profile, repo).await);
                }
            }
        }
        if self.json { output::json(&findings) } else { print(&findings) }?;
        let failed = findings.iter().any(|finding| finding.status == Health::Failed);
        Ok(if failed { Status::Failure } else { Status::Success })
    }
}

fn print(findings: &[Finding]) -> Result<()> {
    let mut table = Table::default();
    for Finding { subject, status, detail, fix } in findings {
        let style = match status {
            Health::Ok => GOOD,
            Health::Warning => DOUBTFUL,
            Health::Failed => BAD,
        };
        table.row([styled(style, status), cell(subject), cell(detail)]);
        if let Some(fix) = fix {
            table.row([cell(""), cell(""), cell(format_args!("fix: {fix}"))]);
        }
    }
    table.print()
}
