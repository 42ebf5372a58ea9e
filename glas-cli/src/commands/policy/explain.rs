//! `policy explain`.

use std::path::PathBuf;

use glas_core::actor::Actor;
use glas_core::common::CommonTool;
use glas_core::plan::{Effect, Part, Word};
use glas_core::text::without_bom;
use glas_core::{Code, Error, Result};
use glas_gateway::Explanation;
use serde_json::{Value, json};

use super::ruling;
use crate::output::{self, Table, cell};
use crate::setup::{self, Setup};

/// Show why a call gets its decision
///
/// The call is planned and decided as in a run. Nothing is executed or recorded.
#[derive(clap::Args)]
#[command(
    group = clap::ArgGroup::new("policy").required(true),
    group = clap::ArgGroup::new("call").required(true),
    after_help = "Examples:\n  \
        glas-harness policy explain --tool-profile tools.agent-dev 'make && git push'\n  \
        glas-harness policy explain -p claude --tool read_file --arguments '{\"path\": \".env\"}'",
)]
pub(crate) struct Args {
    /// A shell line, quoted as one argument
    #[arg(group = "call")]
    line: Option<String>,
    /// The tool profile that decides
    #[arg(long, value_name = "REF", group = "policy")]
    tool_profile: Option<String>,
    /// Or the profile whose tool profile does
    #[arg(short = 'p', long, value_name = "REF", group = "policy")]
    harness_profile: Option<String>,
    /// A tool to call, in place of a shell line
    #[arg(long, value_name = "NAME", group = "call")]
    tool: Option<String>,
    /// That tool's arguments [default: {}]
    #[arg(long, value_name = "JSON", conflicts_with = "line")]
    arguments: Option<String>,
    /// On whose behalf [default: adm and the OS user]
    #[arg(long, value_name = "TYPE:ID")]
    actor: Option<Actor>,
    /// The folder in which paths and links are resolved
    #[arg(long, value_name = "DIR")]
    repo: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub(super) async fn run(self, setup: &Setup) -> Result<()> {
        let (tool, arguments) = self.call()?;
        let repo = self.repo.as_ref().map(fs_err::canonicalize).transpose();
        let repo = repo.map_err(|error| {
            Error::from(error).recode(Code::BAD_REQUEST).hint("give --repo a folder that exists")
        })?;
        let catalog = setup.catalog()?;
        let toolset = match &self.harness_profile {
            Some(profile) => {
                catalog
                    .resolve(&catalog.full_name(profile))
                    .map_err(|refusal| refusal.error)?
                    .toolset
            }
            None => catalog.tool_profile(self.tool_profile.as_deref().unwrap_or_default())?,
        };
        let actor = self.actor.clone().unwrap_or_else(setup::user);
        let explanation =
            glas_gateway::explain(&toolset, &actor, tool, arguments, repo.as_deref()).await?;
        if self.json { output::json(&explanation) } else { print(&explanation) }
    }

    fn call(&self) -> Result<(&str, Value)> {
        let Some(tool) = &self.tool else {
            return Ok((CommonTool::RunTerminalCmd.name(), json!({ "command": self.line })));
        };
        let arguments = without_bom(self.arguments.as_deref().unwrap_or("{}"));
        let arguments = serde_json::from_str(arguments).map_err(|error| {
            Error::new(Code::BAD_REQUEST, format!("--arguments is not JSON: {error}"))
                .hint(r#"quote it for your shell: --arguments '{"path": "README.md"}'"#)
        })?;
        Ok((tool, arguments))
    }
}

fn print(explanation: &Explanation) -> Result<()> {
    let mut summary = Table::default();
    summary.row([cell("decision"), ruling(explanation.decision, &explanation.rule)]);
    if let Some(reason) = &explanation.reason {
        summary.row([cell("reason"), cell(reason)]);
    }
    if explanation.parts.is_empty() {
        return summary.print();
    }
    summary.row([cell("undo"), cell(undo(explanation))]);
    summary.print()?;

    let mut parts = Table::new(&["EFFECT", "DECISION", "MATCHING RULES", "TARGET"]);
    for part in &explanation.parts {
        let matched =
            if part.matched.is_empty() { "none".to_owned() } else { part.matched.join(", ") };
        parts.row([
            cell(part.part.effect),
            ruling(part.decision, &part.rule),
            cell(matched),
            cell(target(&part.part)),
        ]);
    }
    output::line("")?;
    parts.print()
}

fn undo(explanation: &Explanation) -> &'static str {
    let has = |effect| explanation.parts.iter().any(|part| part.part.effect == effect);
    if explanation.elevated {
        "none: it runs outside the sandbox"
    } else if !explanation.undoable {
        "none: it acts outside the workspace, and its tool cannot reverse that"
    } else if has(Effect::External) {
        "its tool's own undo reverses it"
    } else if has(Effect::Execute) {
        "restores the workspace's files; not ignored paths, or what a command sent over a network"
    } else if has(Effect::Write) {
        "restores the workspace's files; not ignored paths"
    } else if has(Effect::Network) {
        "does not take back what was sent over the network"
    } else {
        "not needed: it changes no file"
    }
}

fn target(part: &Part) -> String {
    let command =
        part.command.as_ref().map(|words| words.iter().map(word).collect::<Vec<_>>().join(" "));
    let unclear = part.unclear.as_ref().map(|why| format!("(unclear: {why})"));
    [part.path.clone(), part.host.clone(), command, unclear]
        .into_iter()
        .flatten()
        .collect::<Vec<_>>()
        .join(" ")
}

fn word(word: &Word) -> String {
    match word {
        None => "<unknown>".to_owned(),
        Some(word) if word.is_empty() || word.contains([' ', '"', '<']) => format!("{word:?}"),
        Some(word) => word.clone(),
    }
}
