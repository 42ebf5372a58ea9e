//! The offline check of a bundle. It reads nothing but its arguments.

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE, Engine as _};
use glas_core::digest::Digest;
use glas_core::evidence::{ExecutionEvidence, JournalSeal};
use glas_core::journal::Record;
use glas_core::transcript::RunTranscript;
use glas_core::{Result, text};
use glas_journal::check_evidence;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::format::{
    Bundle, Envelope, InTotoStatement, PAYLOAD_TYPE, PREDICATE_TYPE, STATEMENT_TYPE, pae, subjects,
};
use crate::{PublicKey, chain, failed, strict_json, transcript};

/// The largest bundle.
pub const MAX_BUNDLE_BYTES: usize = 256 << 20;

/// What a sound bundle says.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Verified {
    /// The key that signed it.
    pub key_id: Digest,
    /// The signed evidence, whose `journal` seals the bundle's records.
    pub evidence: ExecutionEvidence,
    /// The run's transcript, if the bundle has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub transcript: Option<RunTranscript>,
}

/// Checks that one of `keys` signed the bundle's evidence, that its records are the journal that the
/// evidence seals, and that the evidence says what those add up to. So it does for a transcript.
/// Every failure has the code `verification_failed`.
pub fn verify(bundle: &[u8], keys: &[PublicKey]) -> Result<Verified> {
    let bundle = split(bundle)?;
    let (key_id, payload) = open(&read_envelope(bundle.envelope)?, keys)?;
    let statement = read_statement(&payload)?;
    let (signed_transcript, evidence) = (statement.transcript(), statement.predicate);
    let seal = evidence.journal.as_ref().ok_or_else(|| failed("the evidence seals no journal"))?;
    let statement: Value = serde_json::from_slice(&payload)?;
    check_run(statement.get("predicate").unwrap_or(&Value::Null), &bundle.records, seal)?;
    let transcript = match (bundle.transcript, signed_transcript) {
        (None, None) => None,
        (Some(raw), Some(signed)) => {
            Some(transcript::check(raw, &signed, &evidence, read_records(&bundle.records)?)?)
        }
        (Some(_), None) => return Err(failed("a transcript was added: none was signed")),
        (None, Some(_)) => return Err(failed("the transcript was dropped")),
    };
    Ok(Verified { key_id, evidence, transcript })
}

/// Checks that `records` are those that `seal` covers, and that `evidence` says what they add up to.
pub(crate) fn check_run(evidence: &Value, records: &[&RawValue], seal: &JournalSeal) -> Result<()> {
    chain::check(records, seal)?;
    check_evidence(evidence, records.iter().map(|record| read_record(record)))
}

pub(crate) fn read_records(records: &[&RawValue]) -> Result<Vec<Record>> {
    records.iter().map(|record| read_record(record)).collect()
}

fn read_record(record: &RawValue) -> Result<Record> {
    serde_json::from_str(record.get()).map_err(|error| {
        failed(format!("a record cannot be read: {}", text::preview(&error.to_string(), 200)))
    })
}

impl Verified {
    /// Checks that `digest` is that of the run's patch.
    pub fn check_patch(&self, digest: &Digest) -> Result<()> {
        match &self.evidence.changes {
            Some(changes) if changes.patch_digest == *digest => Ok(()),
            Some(changes) => Err(failed(format!(
                "the patch is not the run's: its digest is {digest}, and {} was signed",
                changes.patch_digest
            ))
            .hint("every byte counts, line ends too; save it with `glas-harness diff RUN > FILE`")),
            None => Err(failed("the run has no patch").hint("check the bundle without one")),
        }
    }
}

/// Finds the envelope and each record, so that only one of them is parsed at a time.
fn split(bundle: &[u8]) -> Result<Bundle<&RawValue, &RawValue, &RawValue>> {
    if bundle.len() > MAX_BUNDLE_BYTES {
        return Err(failed("the bundle is larger than 256 MiB"));
    }
    let json = str::from_utf8(bundle).map(text::without_bom);
    let json = json.map_err(|error| failed(format!("the bundle is not UTF-8: {error}")))?;
    if !json.trim_start().starts_with('{') {
        return Err(failed("this is not a bundle, which is a JSON object"));
    }
    serde_json::from_str(json).map_err(|error| {
        let fate = if error.is_eof() { "was cut off" } else { "was changed, or is not a bundle" };
        failed(format!("the file {fate}: {}", text::preview(&error.to_string(), 200)))
    })
}

fn read_envelope(raw: &RawValue) -> Result<Envelope> {
    let changed = |error: serde_json::Error| {
        failed(format!("the envelope was changed: {}", text::preview(&error.to_string(), 200)))
    };
    let json = strict_json::parse(raw.get()).map_err(changed)?;
    let envelope = Envelope::deserialize(&json).map_err(changed)?;
    // Serde would also take a list in place of an object.
    if serde_json::to_value(&envelope)? != json {
        return Err(failed("the envelope was changed: it is not in DSSE's form"));
    }
    Ok(envelope)
}

/// The signer and the payload, once the signature has held.
fn open(envelope: &Envelope, keys: &[PublicKey]) -> Result<(Digest, Vec<u8>)> {
    let [signed] = envelope.signatures.as_slice() else {
        let count = envelope.signatures.len();
        return Err(failed(format!("the envelope was changed: it has {count} signatures, not 1")));
    };
    if envelope.payload_type != PAYLOAD_TYPE {
        return Err(failed("the envelope was changed: its payload type is not in-toto's"));
    }
    let payload = decode(&envelope.payload, "payload")?;
    let signature = ed25519_dalek::Signature::from_slice(&decode(&signed.sig, "signature")?)
        .map_err(|_| failed("the signature was changed: it is not 64 bytes long"))?;
    let message = pae(PAYLOAD_TYPE, &payload);
    match keys.iter().find(|key| key.key.verify_strict(&message, &signature).is_ok()) {
        Some(key) if *key.id() == signed.keyid => Ok((signed.keyid.clone(), payload)),
        Some(_) => Err(failed("the envelope was changed: its `keyid` is not the signer's")),
        None if keys.iter().any(|key| *key.id() == signed.keyid) => {
            Err(failed("the evidence or its signature was changed: the signature does not match"))
        }
        None => Err(failed(format!(
            "none of the given keys made the signature, which names the key {}",
            text::preview(signed.keyid.as_str(), 80)
        ))
        .hint(
            "if the key was rotated, the signer's `glas-harness key --all` prints the older ones",
        )),
    }
}

/// DSSE allows either alphabet.
fn decode(base64: &str, what: &str) -> Result<Vec<u8>> {
    let decoded = BASE64_STANDARD.decode(base64).or_else(|_| BASE64_URL_SAFE.decode(base64));
    decoded.map_err(|_| failed(format!("the {what} was changed: it is not base64")))
}

fn read_statement(payload: &[u8]) -> Result<InTotoStatement> {
    let statement: InTotoStatement = serde_json::from_slice(payload)
        .map_err(|error| failed(format!("what was signed is not a run's evidence: {error}")))?;
    if statement.kind != STATEMENT_TYPE || statement.predicate_type != PREDICATE_TYPE {
        return Err(failed(format!("what was signed is not a statement of {PREDICATE_TYPE}")));
    }
    if statement.subject != subjects(&statement.predicate, statement.transcript().as_ref()) {
        return Err(failed("the statement's subjects are not the evidence's journal and patch"));
    }
    Ok(statement)
}
