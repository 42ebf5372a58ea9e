//! The stored proofs, one a profile. Nothing in one is believed before it has been verified.

mod checks;
mod trial;

use std::io::{ErrorKind, Read as _, Write as _};
use std::path::{Path, PathBuf};

use glas_bundle::MAX_BUNDLE_BYTES;
use glas_catalog::{Catalog, Resolved};
use glas_core::digest::Digest;
use glas_core::journal::Record;
use glas_core::rein::Installation;
use glas_core::{Code, Error, Result, text};
use serde::Deserialize;
use serde_json::Value;
use tempfile::NamedTempFile;

pub use self::checks::ProofCheck;
pub(crate) use self::checks::run_checks;
pub(crate) use self::trial::{Trial, only_reads};
use crate::folders::keys;

const PROOFS: &str = "proofs";

/// Whether a profile, as it is now, has been proved on this machine.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ProofState {
    Current,
    /// There is a proof, which does not count for this reason.
    Stale(String),
    None,
}

/// What a sound proof is tied to.
struct Proof {
    profile: Option<Digest>,
    agent_version: Option<String>,
}

/// The agent is asked for its version only when there is a proof to compare that with.
pub async fn proof_state(data_dir: &Path, catalog: &Catalog, reference: &str) -> ProofState {
    let look = async {
        let Some(proof) = read(data_dir, reference)? else { return Ok(ProofState::None) };
        let resolved = catalog.resolve(reference).map_err(|refusal| refusal.error)?;
        proof.covers(&resolved, &resolved.rein.check().await?)?;
        Ok(ProofState::Current)
    };
    look.await.unwrap_or_else(|error: Error| ProofState::Stale(error.message))
}

/// Refuses a profile that has no current proof.
pub(crate) fn require_proof(data: &Path, resolved: &Resolved, agent: &Installation) -> Result<()> {
    let reference = &resolved.reference;
    let covering = read(data, reference)
        .and_then(|proof| proof.map(|proof| proof.covers(resolved, agent)).transpose());
    let lack = match covering {
        Ok(Some(())) => return Ok(()),
        Ok(None) => "it has no proof".to_owned(),
        Err(why) => format!("its proof is stale: {why}"),
    };
    let cause = format!("`{reference}` cannot run: `require_proof` is set, and {lack}");
    Err(Error::new(Code::PROFILE_BLOCKED, cause)
        .hint(format!("run `glas-harness prove {reference}`")))
}

/// Keeps `bundle` as the proof of a profile.
pub(crate) fn put(data: &Path, reference: &str, bundle: &Value) -> Result<PathBuf> {
    let (folder, path) = (data.join(PROOFS), path(data, reference));
    fs_err::create_dir_all(&folder)?;
    let mut file = NamedTempFile::new_in(folder)?;
    file.write_all(&serde_json::to_vec(bundle)?)?;
    file.as_file().sync_all()?;
    file.persist(&path).map_err(|error| error.error)?;
    Ok(path)
}

pub(crate) fn remove(data: &Path, reference: &str) -> Result<()> {
    match fs_err::remove_file(path(data, reference)) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        removed => Ok(removed?),
    }
}

fn path(data: &Path, reference: &str) -> PathBuf {
    data.join(PROOFS).join(format!("{}.json", reference.replace('/', "%2F")))
}

/// Any run can be exported under our signature, so the checks are made again.
fn read(data: &Path, reference: &str) -> Result<Option<Proof>> {
    #[derive(Deserialize)]
    struct RecordsOnly {
        records: Vec<Record>,
    }

    let file = match fs_err::File::open(path(data, reference)) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        opened => opened?,
    };
    let mut bytes = Vec::new();
    file.take(MAX_BUNDLE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    let evidence = glas_bundle::verify(&bytes, &keys(data).all()?)?.evidence;
    let RecordsOnly { records } =
        serde_json::from_str(text::without_bom(&String::from_utf8_lossy(&bytes)))?;
    if let Some(check) = run_checks(&evidence, &records)?.iter().find(|check| !check.passed) {
        return Err(stale(format!("its run failed the check `{}`", check.name)));
    }
    let agent_version = checks::marker(&records)?.agent_version;
    Ok(Some(Proof { profile: evidence.profile.digest, agent_version }))
}

impl Proof {
    fn covers(&self, resolved: &Resolved, agent: &Installation) -> Result<()> {
        if self.profile.as_ref() != Some(&resolved.digest) {
            return Err(stale("the profile, or an entry that it names, has changed"));
        }
        if self.agent_version != agent.version {
            let [then, now] = [&self.agent_version, &agent.version]
                .map(|version| version.as_deref().unwrap_or("unknown"));
            return Err(stale(format!("the agent's version was {then}, and is now {now}")));
        }
        Ok(())
    }
}

fn stale(why: impl Into<String>) -> Error {
    Error::new(Code::VERIFICATION_FAILED, why)
}
