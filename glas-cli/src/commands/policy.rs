//! `policy`, and how its subcommands show a decision.

mod explain;
mod replay;

use glas_core::Result;
use glas_core::plan::Decision;

use crate::output::{BAD, DOUBTFUL, GOOD, styled};
use crate::setup::Setup;

/// Ask what a tool profile decides, without running anything
#[derive(clap::Subcommand)]
#[command(
    after_help = "Example:\n  glas-harness policy explain --tool-profile tools.agent-dev 'git push'"
)]
pub(crate) enum PolicyCommand {
    Explain(explain::Args),
    Replay(replay::Args),
}

impl PolicyCommand {
    pub(super) async fn run(self, setup: &Setup) -> Result<()> {
        match self {
            Self::Explain(args) => args.run(setup).await,
            Self::Replay(args) => args.run(setup).await,
        }
    }
}

fn ruling(decision: Decision, rule: &str) -> String {
    let style = match decision {
        Decision::Allow => GOOD,
        Decision::Ask => DOUBTFUL,
        Decision::Deny => BAD,
    };
    styled(style, format_args!("{decision} ({rule})"))
}
