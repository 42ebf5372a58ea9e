//! `import`.

use std::path::{Path, PathBuf};

use glas_core::text::path_label;
use glas_core::{Code, Error, Result};
use glas_import::{AgentFolders, Target};

use crate::setup::Setup;
use crate::{folders, output};

/// Bring your rules over from Claude Code, Codex, OpenClaw or Hermes
#[derive(clap::Subcommand)]
#[command(after_help = "Examples:\n  glas-harness import claude\n  \
    glas-harness import hermes ~/.hermes/config.yaml --output imported")]
pub(crate) enum ImportCommand {
    #[command(
        about = "Import Claude Code's permission rules and MCP servers, as the profile my-claude",
        after_help = "Examples:\n  glas-harness import claude\n  glas-harness import claude --project ."
    )]
    Claude(AgentArgs),
    #[command(
        about = "Import Codex's approval settings, rules and MCP servers, as the profile my-codex",
        after_help = "Examples:\n  glas-harness import codex\n  glas-harness import codex --project ."
    )]
    Codex(AgentArgs),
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

#[derive(clap::Args)]
pub(crate) struct AgentArgs {
    /// Also read the settings and servers of this project; without it no repo's files are read
    #[arg(long, value_name = "DIR")]
    project: Option<PathBuf>,
    /// The folder of an administrator's settings [default: /etc/claude-code or /etc/codex]
    #[arg(long, value_name = "DIR")]
    managed: Option<PathBuf>,
    /// The catalog to add to; no file in it is overwritten [default: your own]
    #[arg(long, value_name = "DIR")]
    output: Option<PathBuf>,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
}

impl AgentArgs {
    /// `variable` moves the agent's own folder, and `managed` is its administrator's.
    fn folders(&self, variable: &str, managed: &str) -> Result<AgentFolders> {
        let real = |folder: &PathBuf| {
            folder.canonicalize().ok().filter(|real| real.is_dir()).ok_or_else(|| {
                Error::new(Code::BAD_REQUEST, format!("{} is not a folder", path_label(folder)))
                    .hint("name a folder that exists")
            })
        };
        Ok(AgentFolders {
            home: folders::user_home()?,
            moved: folders::variable(variable),
            managed: self.managed.as_ref().map_or(Ok(managed.into()), real)?,
            project: self.project.as_ref().map(real).transpose()?,
        })
    }
}

impl ImportCommand {
    pub(super) fn run(self, setup: &Setup) -> Result<()> {
        let own = folders::user_catalog(&setup.folders);
        let (folder, json): (&Path, _) = match &self {
            Self::Claude(args) | Self::Codex(args) => {
                (args.output.as_ref().unwrap_or(&own), args.json)
            }
            Self::Openclaw(args) | Self::Hermes(args) => (&args.output, args.json),
        };
        let settings = folders::settings_file(&setup.folders);
        let target = Target { folder, settings: &settings, registry: &setup.registry };
        let report = match &self {
            Self::Claude(args) => glas_import::claude(
                &args.folders("CLAUDE_CONFIG_DIR", "/etc/claude-code")?,
                &target,
            ),
            Self::Codex(args) => {
                glas_import::codex(&args.folders("CODEX_HOME", "/etc/codex")?, &target)
            }
            Self::Openclaw(args) => glas_import::openclaw(&args.file, &target),
            Self::Hermes(args) => glas_import::hermes(&args.file, &target),
        }?;
        if json {
            return output::json(&report);
        }
        report.to_string().lines().try_for_each(output::line)?;
        output::hint(format_args!("this report is kept in {}", path_label(&report.file)));
        Ok(())
    }
}
