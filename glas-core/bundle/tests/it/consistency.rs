//! Evidence that does not say what its records say is neither signed nor verified.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use ed25519_dalek::pkcs8::DecodePrivateKey as _;
use ed25519_dalek::{Signer as _, SigningKey};
use glas_core::Code;
use glas_core::digest::Digest;
use serde_json::{Value, json};

use crate::support::{Signed, chain, run, statement};

/// The bundle with other evidence under a true signature, as a signer that checks nothing makes it.
fn signed_over(signed: &Signed, evidence: &Value) -> String {
    let mut statement = statement(&signed.bundle);
    statement["predicate"] = evidence.clone();
    let pem = std::fs::read_to_string(signed.folder.path().join("keys/signing.pem")).unwrap();
    let payload = statement.to_string();
    let message = format!("DSSEv1 28 application/vnd.in-toto+json {} {payload}", payload.len());
    let signature = SigningKey::from_pkcs8_pem(&pem).unwrap().sign(message.as_bytes());
    let mut bundle = signed.bundle.clone();
    bundle["envelope"]["payload"] = json!(BASE64_STANDARD.encode(payload));
    bundle["envelope"]["signatures"][0]["sig"] =
        json!(BASE64_STANDARD.encode(signature.to_bytes()));
    bundle.to_string()
}

#[test]
fn a_change_to_any_field_that_the_records_determine_is_named() {
    let (signed, (evidence, records)) = (Signed::new(), run());
    signed.verify(signed_over(&signed, &json!(evidence))).unwrap();
    for (pointer, value, named) in [
        ("/run_id", json!("run_2"), "`run_id`"),
        ("/actor/id", json!("other"), "`actor.id`"),
        ("/title", json!("Other"), "`title`"),
        ("/refs/role_ref", Value::Null, "`refs.role_ref`"),
        ("/outcome", json!("completed"), "`outcome`"),
        ("/error", Value::Null, "`error`"),
        ("/summary", json!("All is well"), "`summary`"),
        ("/finished_at", Value::Null, "`finished_at`"),
        ("/profile/ref", json!("harness.other@1.0.0"), "`profile.ref`"),
        ("/profile/digest", json!(Digest::of("other")), "`profile.digest`"),
        ("/rein/enforcement", json!("observed"), "`rein`"),
        ("/model", Value::Null, "`model`"),
        ("/model/reported_id", json!("model-2"), "`model.reported_id`"),
        ("/sandbox/isolated", json!(true), "`sandbox.isolated`"),
        ("/sandbox/destroyed", json!(true), "`sandbox.destroyed`"),
        ("/usage", Value::Null, "`usage`"),
        ("/usage/cost_usd", json!(0.5), "`usage.cost_usd`"),
        ("/tool_calls/denied", json!(0), "`tool_calls.denied`"),
        ("/unavailable_tools", json!([]), "`unavailable_tools`"),
    ] {
        let mut changed = json!(evidence);
        *changed.pointer_mut(pointer).unwrap() = value;
        let fault = signed.fault(signed_over(&signed, &changed));
        assert!(fault.contains(named), "{pointer}: {fault}");
        let refused =
            signed.keys.sign(&serde_json::from_value(changed).unwrap(), &records).unwrap_err();
        assert!(refused.message.contains(named), "{pointer}: {refused}");
    }
}

#[test]
fn a_record_that_does_not_fit_its_kind_is_an_error_and_an_unknown_kind_is_not() {
    let signed = Signed::new();
    for (extra, is_sound) in [("tool.decided", false), ("a.later.kind", true)] {
        let (mut evidence, records) = run();
        let mut bodies: Vec<_> = records.iter().map(|record| json!(record)).collect();
        bodies.insert(3, json!({ "type": extra }));
        let records = chain(&json!(evidence.actor), bodies);
        let seal = evidence.journal.as_mut().unwrap();
        (seal.records, seal.head) = (9, records[8].hash.clone());
        let refused = signed.keys.sign(&evidence, &records).err();
        assert_eq!(
            refused.map(|error| error.code),
            (!is_sound).then_some(Code::VERIFICATION_FAILED)
        );
    }
}
