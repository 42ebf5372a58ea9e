//! `verify`.

use std::io::Read as _;
use std::path::{Path, PathBuf};

use glas_bundle::{MAX_BUNDLE_BYTES, PublicKey, Verified};
use glas_core::digest::Digest;
use glas_core::transcript::RunTranscript;
use glas_core::{Code, Error, Result};

use crate::output::{self, GOOD, Table, cell, styled};

const MAX_KEY_FILE_BYTES: usize = 1 << 20;
const MAX_PATCH_BYTES: usize = 1 << 30;

/// Check a signed bundle, offline
///
/// It needs no store and no settings, and writes nothing. It exits with 1, and says what was
/// changed, dropped, added, reordered or cut off, when the bundle is not what the key signed.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  glas-harness verify run.json --key glas.pem --patch run.patch")]
pub(crate) struct Args {
    /// A bundle that `export` wrote; `-` is stdin
    file: PathBuf,
    /// A file of public keys that you trust; repeatable
    #[arg(long, value_name = "PEM", required = true)]
    key: Vec<PathBuf>,
    /// Also check that this file is the run's patch
    #[arg(long, value_name = "FILE")]
    patch: Option<PathBuf>,
    /// Print JSON: `key_id`, the signed `evidence` and, if the bundle has one, the `transcript`
    #[arg(long)]
    json: bool,
}

impl Args {
    pub(super) fn run(self) -> Result<()> {
        let mut keys = Vec::new();
        for file in &self.key {
            let found =
                PublicKey::from_pem(&String::from_utf8_lossy(&read(file, MAX_KEY_FILE_BYTES)?));
            keys.extend(found.map_err(|error| error.context(file.display()))?);
        }
        let verified = glas_bundle::verify(&read(&self.file, MAX_BUNDLE_BYTES)?, &keys)?;
        if let Some(patch) = &self.patch {
            verified.check_patch(&Digest::of(read(patch, MAX_PATCH_BYTES)?))?;
        }
        if self.json { output::json(&verified) } else { self.print(&verified) }
    }

    fn print(&self, Verified { key_id, evidence, transcript }: &Verified) -> Result<()> {
        let mut table = Table::default();
        table.row([styled(GOOD, "verified"), cell(&evidence.run_id)]);
        let mut row = |name: &str, value: String| table.row([cell(name), cell(value)]);
        row("title", evidence.title.clone());
        if let Some(outcome) = evidence.outcome {
            row("outcome", outcome.to_string());
        }
        row("actor", evidence.actor.to_string());
        row("profile", evidence.profile.reference.clone());
        row("signed by", key_id.to_string());
        if let Some(seal) = &evidence.journal {
            row("journal", format!("{} records, all as sealed", seal.records));
        }
        if let Some(changes) = &evidence.changes {
            let state = if self.patch.is_some() { "matches" } else { "not checked; see --patch" };
            row("patch", format!("{} ({state})", changes.patch_digest));
        }
        if let Some(transcript) = transcript {
            let (kept, missing) = count_texts(transcript);
            let state = match missing {
                0 => format!("{kept} texts, all as recorded"),
                _ => format!(
                    "{kept} of {} texts, as recorded; the others were not kept",
                    kept + missing
                ),
            };
            row("transcript", state);
        }
        table.print()
    }
}

/// How many of the texts that a run and its subagents name are there, and how many are not.
fn count_texts(run: &RunTranscript) -> (usize, usize) {
    let own = run.calls().flat_map(|call| [&call.result, &call.output, &call.diff]).flatten();
    let own = own.map(|kept| if kept.text.is_some() { (1, 0) } else { (0, 1) });
    let below = run.calls().flat_map(|call| &call.subagent_runs).map(count_texts);
    own.chain(below).fold((0, 0), |sum, more| (sum.0 + more.0, sum.1 + more.1))
}

fn read(path: &Path, limit: usize) -> Result<Vec<u8>> {
    let (mut bytes, most) = (Vec::new(), limit as u64 + 1);
    let read = if path == Path::new("-") {
        std::io::stdin().take(most).read_to_end(&mut bytes)
    } else {
        fs_err::File::open(path).and_then(|file| file.take(most).read_to_end(&mut bytes))
    };
    let unreadable = |error: std::io::Error| {
        Error::from(error).recode(Code::BAD_REQUEST).hint("name a file that you can read")
    };
    if read.map_err(unreadable)? > limit {
        let cause = format!("{} is larger than {} MiB", path.display(), limit >> 20);
        return Err(Error::new(Code::BAD_REQUEST, cause).hint("check that this is the right file"));
    }
    Ok(bytes)
}
