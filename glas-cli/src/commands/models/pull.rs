//! `models pull`.

use std::path::PathBuf;

use glas_core::{Code, Error, Result};
use glas_model::{KnownModel, projector_file};
use serde::Serialize;

use super::download::Download;
use super::folder::{ModelFolder, check_name};
use super::hub::{Hub, HubEntry};
use super::source::{self, ModelSource};
use crate::output;

/// Download a GGUF model from Hugging Face
///
/// A cut download goes on where it stopped, and the file must have the SHA-256 that the hub lists.
/// A vision model's projector comes with it.
#[derive(clap::Args)]
#[command(after_help = "Environment:\n  HF_ENDPOINT  A mirror of the hub\n  \
    HF_TOKEN     For private and gated models\n\n\
    Examples:\n  glas-harness models pull qwen3.5-4b\n  \
    glas-harness models pull Qwen/Qwen3-8B-GGUF:Q8_0 --name qwen3-8b-q8")]
pub(super) struct Args {
    #[arg(help = "A name from `models`, OWNER/REPO, OWNER/REPO:QUANT or OWNER/REPO/FILE.gguf")]
    model: String,
    /// What profiles will call it; by default the file's name in lower case
    #[arg(long)]
    name: Option<String>,
    /// Refuse a model file with any other SHA-256
    #[arg(long, value_name = "HEX", value_parser = sha256)]
    sha256: Option<String>,
}

#[derive(Serialize)]
pub(super) struct Pulled {
    name: String,
    source: String,
    file: PathBuf,
    bytes: u64,
    sha256: String,
    projector: Option<PathBuf>,
}

impl Args {
    pub(super) fn known(name: &str) -> Self {
        Self { model: name.to_owned(), name: None, sha256: None }
    }

    pub(super) async fn pull(self, folder: &ModelFolder) -> Result<Pulled> {
        let known = KnownModel::find(self.model.trim());
        let source = ModelSource::parse(known.map_or(self.model.trim(), |known| known.source))?;
        let (hub, repo) = (&Hub::from_environment()?, source.repo.as_str());
        let files = hub.files(repo).await?;
        let model = source.model(&files)?;
        let name = self.name.or(known.map(|known| known.name.to_owned()));
        let name =
            name.unwrap_or_else(|| source::stem(&model.path).unwrap_or_default().to_lowercase());
        check_name(&name)?;

        let (file, sha256) = (folder.file(&name), checksum(model, self.sha256)?);
        let download = Download { hub, repo, file: model, sha256: &sha256 };
        let is_here = download.is_at(&file)?;
        if !is_here && file.exists() {
            return Err(Error::new(Code::CONFLICT, format!("another file is pulled as `{name}`"))
                .hint(format!("add --name, or first run `glas-harness models remove {name}`")));
        }
        // The projector goes first, so that a model which is there is complete.
        let beside = projector_file(&file);
        if let Some(file) = source::projector(&files) {
            let download = Download { hub, repo, file, sha256: &checksum(file, None)? };
            if !download.is_at(&beside)? {
                download.to(&beside).await?;
            }
        } else if !is_here && beside.exists() {
            // It is left from an unfinished pull of another model.
            fs_err::remove_file(&beside)?;
        }
        if !is_here {
            download.to(&file).await?;
        }
        let (source, projector) =
            (format!("{repo}/{}", model.path), beside.exists().then_some(beside));
        Ok(Pulled { name, source, file, bytes: model.size, sha256, projector })
    }
}

impl Pulled {
    pub(super) fn print(&self) -> Result<()> {
        let Self { name, file, sha256, projector, .. } = self;
        output::line(format_args!("Pulled {name} to {} (sha256:{sha256})", file.display()))?;
        let vision = if projector.is_some() { ", and `model.vision: true` for images" } else { "" };
        output::hint(format_args!(
            "give a profile on route.llama-server `model.id: {name}`{vision}"
        ));
        Ok(())
    }
}

/// What `file` must hash to. A checksum from the user that differs from the hub's is refused before
/// any download.
fn checksum(file: &HubEntry, wanted: Option<String>) -> Result<String> {
    let path = &file.path;
    match (file.sha256(), wanted) {
        (Some(listed), Some(wanted)) if listed != wanted => {
            let cause = format!("the hub lists {path} with the SHA-256 {listed}, not {wanted}");
            Err(Error::new(Code::BAD_REQUEST, cause).hint("check the file's name and --sha256"))
        }
        (listed, wanted) => listed.or(wanted).ok_or_else(|| {
            Error::new(Code::BAD_REQUEST, format!("the hub lists no SHA-256 for {path}")).hint(
                "for a gated model, accept its terms and set HF_TOKEN; else give the model's --sha256",
            )
        }),
    }
}

/// 64 hex digits in lower case, from that or the form that evidence has.
pub(super) fn sha256(text: &str) -> Result<String, &'static str> {
    let text = text.trim().to_ascii_lowercase();
    let hex = text.strip_prefix("sha256:").unwrap_or(&text);
    let is_digest = hex.len() == 64 && hex.bytes().all(|byte| byte.is_ascii_hexdigit());
    is_digest.then(|| hex.to_owned()).ok_or("give 64 hex digits")
}
