//! Comparing a run's evidence with what its records add up to.

use glas_core::digest::Digest;
use glas_core::evidence::{Enforcement, ExecutionEvidence, Outcome};
use glas_core::journal::{Record, RecordBody, SandboxChanged};
use glas_core::request::ExecutionRequest;
use glas_core::{Code, Error, Result};
use serde::Deserialize as _;
use serde_json::Value;

use crate::Ledger;
use crate::mask::is_masked_form;

/// Fails if `evidence` differs from its run's `records` in any field that those determine.
///
/// The hash chain shows that the records are as they were written, and a signature shows that the
/// evidence is as it was exported. Only this shows that the evidence was not changed in between.
/// It is taken as JSON, so that the fields of a later release count in its digest too.
pub fn check_evidence(
    evidence: &Value,
    records: impl IntoIterator<Item = Result<Record>>,
) -> Result<()> {
    let given = ExecutionEvidence::deserialize(evidence)?;
    let (expected, digest) = as_recorded(&given, records)?;
    let mut fields = Vec::new();
    differences(&serde_json::to_value(given)?, &serde_json::to_value(expected)?, "", &mut fields);
    if !fields.is_empty() {
        return Err(mismatch(&format!("they differ in {}", fields.join(", "))));
    }
    match digest {
        Some(digest) if digest != evidence_digest(evidence.clone())? => {
            Err(mismatch("it is not the one whose digest is in `run.finished`"))
        }
        _ => Ok(()),
    }
}

/// The digest that `run.finished` holds. It leaves out the seal, which comes after that record.
///
/// It also leaves out whatever is null or empty. A later release can then add a field with
/// such a default, and still export the runs of this one.
pub fn evidence_digest(mut evidence: Value) -> Result<Digest> {
    fn prune(value: &mut Value) -> bool {
        match value {
            Value::Object(fields) => {
                fields.retain(|_, field| prune(field));
                !fields.is_empty()
            }
            Value::Array(items) => {
                for item in &mut *items {
                    prune(item);
                }
                !items.is_empty()
            }
            Value::Null => false,
            _ => true,
        }
    }
    evidence.as_object_mut().and_then(|fields| fields.remove("journal"));
    prune(&mut evidence);
    Digest::of_json(&evidence)
}

/// `evidence`, with each field that the records repeat replaced by what they say; and the digest
/// that they give for all of it.
fn as_recorded(
    evidence: &ExecutionEvidence,
    records: impl IntoIterator<Item = Result<Record>>,
) -> Result<(ExecutionEvidence, Option<Digest>)> {
    let (mut expected, mut digest) = (evidence.clone(), None);
    (expected.outcome, expected.profile.digest) = (None, None);
    let (mut ledger, mut has_start, mut was_kept) = (Ledger::default(), false, false);
    for record in records {
        let record = record?;
        let body = record.parse()?;
        match &body {
            RecordBody::RunStarted(started) => {
                has_start = true;
                (expected.run_id, expected.actor) = (record.run_id, record.actor);
                take_request(&mut expected, evidence, &started.request);
            }
            RecordBody::RequestMasked(masked) => {
                take_request(&mut expected, evidence, &masked.request);
            }
            RecordBody::ProfileResolved(resolved) => {
                expected.profile.reference.clone_from(&resolved.profile.reference);
                expected.profile.digest = Some(resolved.profile.digest.clone());
            }
            RecordBody::SandboxChanged(changed) => {
                was_kept |= changed.state == SandboxChanged::IDLE;
            }
            RecordBody::RunFinished(finished) => {
                digest.clone_from(&finished.evidence_digest);
                (expected.outcome, expected.error) =
                    (Some(finished.outcome), finished.error.clone());
            }
            _ => {}
        }
        ledger.add(body);
    }
    if !has_start {
        return Err(mismatch("the records have no `run.started`"));
    }
    if expected.finished_at.is_none() != (expected.outcome == Some(Outcome::Interrupted)) {
        return Err(mismatch("only an interrupted run has no `finished_at`"));
    }
    let is_seen =
        expected.rein.as_ref().is_some_and(|rein| rein.enforcement != Enforcement::Observed);
    if ledger.has_model_traffic() && !(is_seen && expected.model.is_some()) {
        return Err(mismatch("the records have model traffic that `rein` or `model` rules out"));
    }
    // A completed run's summary is the rein's own word, which no record repeats.
    if expected.outcome != Some(Outcome::Completed) {
        expected.summary = None;
    }
    ledger.fill(&mut expected);
    // The first release could seal a run just after its idle sandbox was destroyed, and not count that.
    if let (true, Some(expected), Some(given)) =
        (was_kept, &mut expected.sandbox, &evidence.sandbox)
    {
        expected.destroyed &= given.destroyed;
    }
    Ok((expected, digest))
}

/// A request that is withheld until its secrets are known has a stand-in title and no references.
fn take_request(
    expected: &mut ExecutionEvidence,
    given: &ExecutionEvidence,
    request: &ExecutionRequest,
) {
    expected.title.clone_from(&request.title);
    expected.refs = if request.is_withheld() { given.refs.clone() } else { request.refs() };
}

/// Adds the dotted name of each field in which `given` is not `expected`.
fn differences(given: &Value, expected: &Value, name: &str, found: &mut Vec<String>) {
    match (given, expected) {
        _ if given == expected => {}
        (Value::Object(given), Value::Object(expected)) => {
            let only_expected = expected.keys().filter(|key| !given.contains_key(*key));
            for key in given.keys().chain(only_expected) {
                let [given, expected] =
                    [given, expected].map(|fields| fields.get(key).unwrap_or(&Value::Null));
                let name = if name.is_empty() { key.clone() } else { format!("{name}.{key}") };
                differences(given, expected, &name, found);
            }
        }
        (Value::Array(given), Value::Array(expected)) if given.len() == expected.len() => {
            for (given, expected) in given.iter().zip(expected) {
                differences(given, expected, name, found);
            }
        }
        // Records mask a secret in every field, and evidence only in those that hold free text.
        (Value::String(given), Value::String(expected)) if is_masked_form(expected, given) => {}
        _ => found.push(format!("`{name}`")),
    }
}

fn mismatch(how: &str) -> Error {
    let cause = format!("the evidence does not say what its journal's records say: {how}");
    Error::new(Code::VERIFICATION_FAILED, cause)
        .hint("the stored evidence was changed; restore the store from a backup")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::evidence_digest;

    #[test]
    fn the_digest_tells_false_from_unknown_and_ignores_an_empty_field() {
        let digest = |source| evidence_digest(json!({ "run_id": "r", "source": source })).unwrap();
        assert_ne!(digest(json!({ "dirty": false })), digest(json!({ "dirty": null })));
        assert_eq!(digest(json!({ "dirty": null, "later": [] })), digest(json!({})));
    }
}
