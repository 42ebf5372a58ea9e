//! `import`.

use std::path::PathBuf;

use glas_core::Result;
use glas_core::text::path_label;
use glas_import::Target;

use crate::output;
use crate::setup::Setup;

/// Turn an OpenClaw or a Hermes set-up into a catalog
#[derive(clap::Subcommand)]
#[command(
    after_help = "Example:\n  glas-harness import hermes ~/.hermes/config.yaml --output imported"
)]
pub(crate) enum ImportCommand {
    #[command(
        about = "Import OpenClaw's agents, and the settings for its channels",
        after_help = "Example:\n  glas-harness import openclaw ~/.openclaw/openclaw.json --output imported"
    )]
    Openclaw(Args),
    #[command(
        about = "Import Hermes Agent, and the settings for its channels",
        after_help = "Example:\n  glas-harness import hermes ~/.hermes/config.yaml --output imported"
    )]
    Hermes(Args),
}

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Its settings file; skills, memory and identity files are found from there
    file: PathBuf,
    /// The folder of the new catalog; no file in it is overwritten
    #[arg(long, value_name = "DIR")]
    output: PathBuf,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
}

impl ImportCommand {
    pub(super) fn run(self, setup: &Setup) -> Result<()> {
        let (Self::Openclaw(args) | Self::Hermes(args)) = &self;
        let settings = crate::folders::settings_file(&setup.folders);
        let target =
            Target { folder: &args.output, settings: &settings, registry: &setup.registry };
        let report = match self {
            Self::Openclaw(_) => glas_import::openclaw(&args.file, &target),
            Self::Hermes(_) => glas_import::hermes(&args.file, &target),
        }?;
        if args.json {
            return output::json(&report);
        }
        report.to_string().lines().try_for_each(output::line)?;
        output::hint(format_args!(
            "this report is kept in {}",
            path_label(&args.output.join("REPORT.md"))
        ));
        Ok(())
    }
}
