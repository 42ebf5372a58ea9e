//! A bundle's shape: a DSSE envelope over an in-toto statement, and a journal.

use glas_core::digest::Digest;
use glas_core::evidence::ExecutionEvidence;
use glas_core::journal::Record;
use schemars::{JsonSchema, Schema};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::BundledTranscript;

pub(crate) const PAYLOAD_TYPE: &str = "application/vnd.in-toto+json";
pub(crate) const STATEMENT_TYPE: &str = "https://in-toto.io/Statement/v1";
pub(crate) const PREDICATE_TYPE: &str = "urn:glas-harness:evidence:1.0";

/// The JSON Schema of a bundle.
pub fn schema() -> Schema {
    schemars::schema_for!(Bundle<Envelope, Record, BundledTranscript>)
}

/// A run's signed evidence and its journal.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Bundle")]
pub(crate) struct Bundle<E, R, T> {
    /// The signed evidence.
    pub envelope: E,
    /// The journal that the evidence seals, in order.
    pub records: Vec<R>,
    /// Only where it was asked for. The signature then covers it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub transcript: Option<T>,
}

/// A DSSE envelope.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Envelope {
    /// What the payload is.
    #[schemars(extend("const" = PAYLOAD_TYPE))]
    pub payload_type: String,
    /// An in-toto v1 statement whose predicate is the evidence, in base64.
    pub payload: String,
    /// Exactly one.
    #[schemars(length(equal = 1))]
    pub signatures: Vec<Signature>,
}

/// An Ed25519 signature over the DSSE encoding of the payload and its type.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Signature {
    /// The digest of the public key in DER.
    pub keyid: Digest,
    /// The signature, in base64.
    pub sig: String,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct InTotoStatement {
    #[serde(rename = "_type")]
    pub kind: String,
    pub subject: Vec<AttestedDigest>,
    pub predicate_type: String,
    pub predicate: ExecutionEvidence,
}

#[derive(PartialEq, Serialize, Deserialize)]
pub(crate) struct AttestedDigest {
    name: String,
    digest: DigestSet,
}

#[derive(PartialEq, Serialize, Deserialize)]
struct DigestSet {
    sha256: String,
}

impl InTotoStatement {
    pub(crate) fn about(evidence: &ExecutionEvidence, transcript: Option<&Digest>) -> Self {
        Self {
            kind: STATEMENT_TYPE.to_owned(),
            subject: subjects(evidence, transcript),
            predicate_type: PREDICATE_TYPE.to_owned(),
            predicate: evidence.clone(),
        }
    }

    /// The digest of the transcript that was signed with the evidence, if one was.
    pub(crate) fn transcript(&self) -> Option<Digest> {
        let subject = self.subject.iter().find(|subject| subject.name == "transcript")?;
        serde_json::from_value(format!("sha256:{}", subject.digest.sha256).into()).ok()
    }
}

/// `value` as its digest sees it, which rounds integers beyond 2^53.
pub(crate) fn as_hashed(value: &impl Serialize) -> serde_json::Result<Value> {
    serde_json::from_slice(&serde_json_canonicalizer::to_vec(value)?)
}

/// The journal's head; the patch, where the run got as far as a workspace; and any transcript.
pub(crate) fn subjects(
    evidence: &ExecutionEvidence,
    transcript: Option<&Digest>,
) -> Vec<AttestedDigest> {
    let subject = |name: &str, digest: &Digest| AttestedDigest {
        name: name.to_owned(),
        digest: DigestSet { sha256: digest.hex().to_owned() },
    };
    let journal = evidence.journal.iter().map(|seal| subject("journal", &seal.head));
    let patch = evidence.changes.iter().map(|changes| subject("patch", &changes.patch_digest));
    journal.chain(patch).chain(transcript.map(|digest| subject("transcript", digest))).collect()
}

/// DSSE's pre-authentication encoding: the bytes that are signed.
pub(crate) fn pae(payload_type: &str, payload: &[u8]) -> Vec<u8> {
    let header = format!("DSSEv1 {} {payload_type} {} ", payload_type.len(), payload.len());
    [header.as_bytes(), payload].concat()
}

#[cfg(test)]
mod tests {
    #[test]
    fn pae_matches_the_specification() {
        assert_eq!(
            super::pae("http://example.com/HelloWorld", b"hello world"),
            b"DSSEv1 29 http://example.com/HelloWorld 11 hello world"
        );
        assert_eq!(super::pae("é", "€".as_bytes()), "DSSEv1 2 é 3 €".as_bytes());
    }
}
