//! `models`.

mod download;
mod folder;
mod hub;
mod pull;
mod source;

use std::io::IsTerminal as _;

use glas_catalog::RouteProtocol;
use glas_core::Result;
use glas_model::KnownModel;
use serde::Serialize;

use self::folder::ModelFolder;
use crate::output::{self, DOUBTFUL, GOOD, Table, cell, styled};
use crate::setup::Setup;

/// List, download and remove models that run on this machine
///
/// A profile on route.llama-server uses one by giving its name as `model.id`.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  glas-harness models\n  glas-harness models pull qwen3.5-4b")]
pub(crate) struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Command {
    Pull(pull::Args),
    /// Remove a model, its projector and any unfinished download of it
    #[command(after_help = "Example:\n  glas-harness models remove qwen3.5-4b")]
    Remove {
        /// The name that `models` shows
        name: String,
    },
}

#[derive(Serialize)]
struct ListedModel {
    name: String,
    /// Only known models have one.
    source: Option<&'static str>,
    /// An estimate until it is pulled.
    bytes: u64,
    vision: bool,
    pulled: bool,
    tried: bool,
}

impl Args {
    pub(super) async fn run(self, setup: &Setup) -> Result<()> {
        let folder = ModelFolder::new(&setup.folders);
        match self.command {
            None if self.json => output::json(&list(&folder)?),
            None => print(&list(&folder)?),
            Some(Command::Pull(args)) => {
                let pulled = args.pull(&folder).await?;
                if self.json { output::json(&pulled) } else { pulled.print() }
            }
            Some(Command::Remove { name }) => {
                let freed = folder.remove(&name)?;
                if self.json {
                    return output::json(&serde_json::json!({ "name": name, "bytes": freed }));
                }
                output::line(format_args!("Removed {name}, and freed {}.", size(freed)))
            }
        }
    }
}

/// Asks a person who is about to run the profile `reference` whether to pull its model, if that is a
/// known one and missing. Whatever else is wrong with the profile is left for the run to report.
pub(crate) async fn offer_download(setup: &Setup, reference: &str) -> Result<()> {
    if !std::io::stdin().is_terminal() || !std::io::stderr().is_terminal() {
        return Ok(());
    }
    let folder = ModelFolder::new(&setup.folders);
    let missing = || {
        let catalog = setup.catalog().ok()?;
        let resolved = catalog.resolve(&catalog.full_name(reference)).ok()?;
        let id = &resolved.profile.model.id;
        let known = KnownModel::find(id).filter(|known| known.name == id)?;
        let is_managed = resolved.route.protocol == RouteProtocol::LlamaServer;
        (is_managed && !folder.file(known.name).exists()).then_some(known)
    };
    let Some(KnownModel { name, source, megabytes, vision, .. }) = missing() else { return Ok(()) };
    download::say(&format!(
        "The model {name} is not on this machine. Download {source} (about {}{})? [y/N] ",
        size(megabytes * 1_000_000),
        if *vision { " and a projector" } else { "" },
    ));
    let mut answer = String::new();
    std::io::stdin().read_line(&mut answer)?;
    if matches!(answer.trim().to_lowercase().as_str(), "y" | "yes") {
        pull::Args::known(name).pull(&folder).await?;
    }
    Ok(())
}

fn list(folder: &ModelFolder) -> Result<Vec<ListedModel>> {
    let mut names: Vec<_> = KnownModel::ALL.iter().map(|known| known.name.to_owned()).collect();
    let others: Vec<_> = folder.names()?.into_iter().filter(|name| !names.contains(name)).collect();
    names.extend(others);
    let listed = names.into_iter().map(|name| {
        let (known, file) = (KnownModel::find(&name), folder.file(&name));
        let on_disk = file.metadata().ok().map(|file| file.len());
        ListedModel {
            source: known.map(|known| known.source),
            bytes: on_disk.or(known.map(|known| known.megabytes * 1_000_000)).unwrap_or(0),
            vision: match on_disk {
                Some(_) => glas_model::projector_file(&file).is_file(),
                None => known.is_some_and(|known| known.vision),
            },
            pulled: on_disk.is_some(),
            tried: known.is_some_and(|known| known.tried),
            name,
        }
    });
    Ok(listed.collect())
}

fn print(models: &[ListedModel]) -> Result<()> {
    let mut table = Table::new(&["NAME", "SIZE", "VISION", "PULLED", "WITH GLAS", "SOURCE"]);
    for ListedModel { name, source, bytes, vision, pulled, tried } in models {
        table.row([
            cell(name),
            cell(format_args!("{}{}", if *pulled { "" } else { "~" }, size(*bytes))),
            cell(if *vision { "yes" } else { "no" }),
            if *pulled { styled(GOOD, "yes") } else { cell("no") },
            if *tried { styled(GOOD, "tried") } else { styled(DOUBTFUL, "not tried") },
            cell(source.unwrap_or("-")),
        ]);
    }
    table.print()
}

/// In the hub's units.
fn size(bytes: u64) -> String {
    match bytes.div_ceil(1_000_000) {
        megabytes @ ..1000 => format!("{megabytes} MB"),
        megabytes => format!("{}.{} GB", (megabytes + 50) / 1000, (megabytes + 50) / 100 % 10),
    }
}
