//! Internal to glas-harness: turning another program's set-up into a catalog.
//!
//! OpenClaw's and Hermes's modules read their settings into the same [`agent::Imported`], and
//! `coding` has Claude Code and Codex. Where a program and Glas differ, the result allows less.

mod agent;
mod coding;
mod entries;
mod files;
mod glob;
mod harmless;
mod hermes;
mod json5;
mod mcp;
mod model;
mod node;
mod openclaw;
mod output;
mod report;
mod schedule;
mod secret;
mod source;

use std::path::Path;

use glas_catalog::{Catalog, Sources};
use glas_core::registry::Registry;
use glas_core::{Code, Result};
use serde_json::json;

use crate::agent::{Imported, ImportedAgent, Schedule};
pub use crate::coding::AgentFolders;
pub use crate::coding::claude::claude;
pub use crate::coding::codex::codex;
use crate::entries::CatalogWriter;
use crate::output::OutputFiles;
pub use crate::report::Report;
use crate::report::{FollowUp, ReportedProfile, code, quoted};
use crate::source::ForeignSetup;

/// Where the result goes, and what will read it.
pub struct Target<'a> {
    /// The new catalog's folder.
    pub folder: &'a Path,
    /// The settings file that channels belong in.
    pub settings: &'a Path,
    /// The extensions of this binary.
    pub registry: &'a Registry,
}

/// Imports `openclaw.json`.
pub fn openclaw(file: &Path, target: &Target<'_>) -> Result<Report> {
    let source = ForeignSetup::new("openclaw", file, json5::read_with_includes(file)?)?;
    write(&source, &openclaw::read(&source)?, target)
}

/// Imports Hermes Agent's `config.yaml`.
pub fn hermes(file: &Path, target: &Target<'_>) -> Result<Report> {
    let source = ForeignSetup::new("hermes", file, hermes::parse(file)?)?;
    write(&source, &hermes::read(&source)?, target)
}

fn write(source: &ForeignSetup, imported: &Imported, target: &Target<'_>) -> Result<Report> {
    let folder = std::path::absolute(target.folder)?;
    let mut writer = CatalogWriter {
        source,
        folder: &folder,
        output: OutputFiles::default(),
        catalog: OutputFiles::default(),
    };
    imported.agents.iter().try_for_each(|agent| writer.agent(agent))?;
    writer.channels(imported)?;
    let schedules = imported.schedules.iter().zip(1..);
    let schedules = schedules.map(|(job, number)| cron_line(job, number, imported, &mut writer));
    let report = Report {
        schedules: schedules.collect::<Result<_>>()?,
        profiles: checked_profiles(&writer, &imported.agents, target.registry)?,
        variables: source.wanted.take(),
        steps: next_steps(&writer, imported, target.settings),
        not_carried_over: source.not_carried_over(),
        file: folder.join("REPORT.md"),
    };
    writer.output.add(
        "REPORT.md",
        format!("# Imported from {}\n\n{report}", source.product).into_bytes(),
        false,
    );
    writer.output.write(&folder)?;
    Ok(report)
}

/// Loads the catalog from a scratch folder, so that a broken one is never left with the user.
fn load_written(writer: &CatalogWriter<'_>, registry: &Registry) -> Result<Catalog> {
    let scratch = tempfile::tempdir()?;
    writer.catalog.write(scratch.path())?;
    let sources = Sources { extra: vec![scratch.path().to_owned()], ..Sources::default() };
    Catalog::load(&sources, registry).map_err(|mut error| {
        error.message = error.message.replace(&format!("{}/", scratch.path().display()), "");
        let error =
            error.context("a value in the set-up does not fit Glas").recode(Code::BAD_REQUEST);
        error.hint("correct the setting that this entry comes from, and import again")
    })
}

fn checked_profiles(
    writer: &CatalogWriter<'_>,
    agents: &[ImportedAgent],
    registry: &Registry,
) -> Result<Vec<ReportedProfile>> {
    let catalog = load_written(writer, registry)?;
    let profile = |agent: &ImportedAgent| {
        let reference = writer.profile_id(&agent.name);
        let refusal = catalog
            .resolve(&reference)
            .err()
            .map(|refusal| format!("It cannot run yet: {}", refusal.error));
        let host = match agent.sandbox.mode {
            "off" => Some("As before, it works on the host, with no sandbox."),
            "non-main" => Some("As before, your own runs at a terminal have no sandbox."),
            _ => None,
        };
        let asks = agent.policy.commands_ask && agent.policy.tools.contains("run_terminal_cmd");
        let asks = asks.then_some("Every command asks, until you change the rule `commands`.");
        let remarks = host.into_iter().chain(asks).map(str::to_owned).chain(refusal);
        ReportedProfile { remarks: remarks.collect(), reference }
    };
    Ok(agents.iter().map(profile).collect())
}

fn next_steps(writer: &CatalogWriter<'_>, imported: &Imported, settings: &Path) -> Vec<FollowUp> {
    let (folder, mut steps) = (writer.folder, Vec::new());
    let mut step = |purpose: &str, line| steps.push(FollowUp { purpose: purpose.into(), line });
    if let Some(agent) = imported.agents.first() {
        let repo = agent.repo.as_deref().map_or(".".into(), quoted);
        let line = format!(
            "glas-harness --catalog {} chat -p {} --repo {repo}",
            quoted(folder),
            writer.profile_id(&agent.name)
        );
        step(
            "Try it. To do without the flag, list the folder under `catalogs` in your settings.",
            line,
        );
    }
    for agent in &imported.agents {
        let notes = Path::new("notes").join(&agent.name);
        if writer.output.has_below(&notes) {
            let add = r#"do glas-harness memory add "$(basename "$note" .md)" < "$note"; done"#;
            let purpose = format!("Put the notes of {} in your own memory.", agent.name);
            step(&purpose, format!("for note in {}/*.md; {add}", quoted(&folder.join(notes))));
        }
    }
    if !imported.channels.is_empty() {
        let ids: Vec<_> =
            imported.channels.iter().map(|channel| format!("`channel-{}`", channel.id)).collect();
        let purpose = format!(
            "Add the channels to your settings, for a binary built with {}. Pairings are not carried over.",
            ids.join(" and ")
        );
        let config = quoted(settings.parent().unwrap_or(settings));
        step(
            &purpose,
            format!(
                "mkdir -p {config} && (echo; cat {}) >> {}",
                quoted(&folder.join("channels.toml")),
                quoted(settings)
            ),
        );
    }
    steps
}

/// The prompt goes in a file, so that neither cron nor the shell reads it.
fn cron_line(
    job: &Schedule,
    number: usize,
    imported: &Imported,
    writer: &mut CatalogWriter<'_>,
) -> Result<FollowUp> {
    let request = json!({
        "contract_version": "1.0",
        "harness_profile_ref": writer.profile_id(&job.agent),
        "actor": { "type": "atm", "id": "cron" },
        "repo": imported.repo_of(&job.agent),
        "title": job.name,
        "description": writer.source.without_secrets(&job.prompt),
    });
    let file = format!("schedules/{number}.json");
    writer.output.add(&file, format!("{request:#}\n").into_bytes(), false);
    let [program, catalog, request] =
        [&std::env::current_exe()?, writer.folder, &writer.folder.join(file)].map(quoted);
    let command = format!("{program} --catalog {catalog} run --request {request}");
    Ok(FollowUp {
        purpose: format!("{} {}", code(&job.name), job.remarks.join(" ")).trim_end().into(),
        line: format!("{} {}", job.when, command.replace('%', r"\%")),
    })
}
