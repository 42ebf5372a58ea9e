//! What a person asks to pull, and which of a repository's files that means.

use glas_core::{Code, Error, Result};

use super::folder::is_plain;
use super::hub::HubEntry;

const DEFAULT_QUANT: &str = "Q4_K_M";
/// Best first: every device can run F16.
const PROJECTOR_QUANTS: [&str; 4] = ["F16", "BF16", "Q8_0", "F32"];
const MAX_FILES_SHOWN: usize = 30;

pub(super) struct ModelSource {
    /// `OWNER/REPO`.
    pub repo: String,
    wanted: WantedFile,
}

enum WantedFile {
    Default,
    Quant(String),
    File(String),
}

impl ModelSource {
    pub(super) fn parse(text: &str) -> Result<Self> {
        let parsed = || {
            let (owner, rest) = text.split_once('/')?;
            let (repo, wanted) = match (rest.split_once('/'), rest.split_once(':')) {
                (Some((repo, file)), _) => {
                    (repo, stem(file).map(|_| WantedFile::File(file.into()))?)
                }
                (None, Some((repo, quant))) => (repo, WantedFile::Quant(quant.into())),
                (None, None) => (rest, WantedFile::Default),
            };
            (is_plain(owner) && is_plain(repo))
                .then(|| Self { repo: format!("{owner}/{repo}"), wanted })
        };
        parsed().ok_or_else(|| {
            Error::new(Code::BAD_REQUEST, format!("`{text}` names no model")).hint(
                "give a name from `glas-harness models`, OWNER/REPO, OWNER/REPO:QUANT or \
                 OWNER/REPO/FILE.gguf",
            )
        })
    }

    /// The model among the repository's `files`.
    pub(super) fn model<'a>(&self, files: &'a [HubEntry]) -> Result<&'a HubEntry> {
        let repo = &self.repo;
        let is_model = |file: &&HubEntry| stem(&file.path).is_some() && !is_projector(file);
        let models: Vec<_> = files.iter().filter(is_model).collect();
        let mut fitting = models.clone();
        match &self.wanted {
            WantedFile::File(path) => fitting.retain(|file| file.path == *path),
            WantedFile::Quant(quant) => fitting.retain(|file| has_quant(file, quant)),
            WantedFile::Default if models.len() == 1 => {}
            WantedFile::Default => fitting.retain(|file| has_quant(file, DEFAULT_QUANT)),
        }
        // `X-Q4_K_M` is meant rather than `X-UD-Q4_K_M` or a draft model's `draft-X-Q4_K_M`.
        let shortest = fitting.iter().map(|file| file.path.len()).min();
        fitting.retain(|file| Some(file.path.len()) == shortest);
        match fitting.as_slice() {
            [first, ..] if without_part(stem(&first.path).unwrap_or_default()).is_some() => {
                let cause = format!("{} is one part of a split model", first.path);
                Err(Error::new(Code::BAD_REQUEST, cause).hint(
                    "choose a quantization that is one file, or download the parts yourself and \
                     join them with llama.cpp's `llama-gguf-split --merge`",
                ))
            }
            [one] => Ok(one),
            _ if models.is_empty() => {
                Err(Error::new(Code::NOT_FOUND, format!("{repo} has no GGUF model"))
                    .hint("converted models are in repositories whose names usually end in -GGUF"))
            }
            _ => {
                let shown: Vec<_> =
                    models.iter().take(MAX_FILES_SHOWN).map(|file| file.path.as_str()).collect();
                Err(Error::new(Code::NOT_FOUND, format!("no single file of {repo} fits"))
                    .hint(format!("pull {repo}/FILE with one of:\n{}", shown.join("\n"))))
            }
        }
    }
}

/// The projector for images, if the repository has one.
pub(super) fn projector(files: &[HubEntry]) -> Option<&HubEntry> {
    files.iter().filter(|file| is_projector(file)).min_by_key(|file| {
        let rank = PROJECTOR_QUANTS.iter().position(|quant| has_quant(file, quant));
        (rank.unwrap_or(usize::MAX), file.path.len())
    })
}

/// A GGUF file's name, without its folder and extension.
pub(super) fn stem(path: &str) -> Option<&str> {
    let (stem, extension) = path.rsplit('/').next()?.rsplit_once('.')?;
    extension.eq_ignore_ascii_case("gguf").then_some(stem)
}

fn is_projector(file: &HubEntry) -> bool {
    stem(&file.path).is_some_and(|stem| stem.to_ascii_lowercase().contains("mmproj"))
}

fn has_quant(file: &HubEntry, quant: &str) -> bool {
    let stem = stem(&file.path).unwrap_or_default();
    let stem = without_part(stem).unwrap_or(stem).to_ascii_lowercase();
    let before = stem.strip_suffix(&quant.to_ascii_lowercase());
    before.is_some_and(|before| before.is_empty() || before.ends_with(['-', '.', '_']))
}

/// `X` of `X-00001-of-00003`.
fn without_part(stem: &str) -> Option<&str> {
    let (start, count) = stem.rsplit_once("-of-")?;
    let (name, number) = start.rsplit_once('-')?;
    let is_number = |text: &str| text.len() == 5 && text.bytes().all(|byte| byte.is_ascii_digit());
    (is_number(number) && is_number(count)).then_some(name)
}
