//! Making, reading and rotating keys, and what they sign.

use std::os::unix::fs::PermissionsExt as _;

use glas_bundle::{Keys, PublicKey, verify};
use glas_core::Code;
use glas_core::digest::Digest;
use serde_json::json;

use crate::support::{PATCH, Signed, run, statement};

fn at_once(act: impl Fn() -> PublicKey + Sync) -> Vec<PublicKey> {
    std::thread::scope(|scope| {
        let threads: Vec<_> = (0..8).map(|_| scope.spawn(&act)).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

#[test]
fn racing_first_uses_agree_on_one_private_key() {
    let folder = tempfile::tempdir().unwrap();
    let keys = Keys::at(&folder.path().join("data/keys"));
    assert_eq!(at_once(|| keys.current().unwrap()), vec![keys.current().unwrap(); 8]);
    let mode = |path| folder.path().join(path).metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!(["data", "data/keys", "data/keys/signing.pem"].map(mode), [0o700, 0o700, 0o600]);
}

#[test]
fn racing_rotations_lose_no_public_key() {
    let signed = Signed::new();
    let made = at_once(|| signed.keys.rotate().unwrap());
    let all = signed.keys.all().unwrap();
    assert_eq!(all.len(), 9);
    assert!(made.iter().all(|key| all.contains(key)));

    let bundle = signed.bundle.to_string();
    assert_eq!(signed.verify(&bundle).unwrap().key_id, *all[8].id());
    let error = verify(bundle.as_bytes(), &all[..8]).unwrap_err();
    assert!(error.message.starts_with("none of the given keys"), "{error}");
}

#[test]
fn a_damaged_key_is_never_replaced() {
    let signed = Signed::new();
    let file = signed.folder.path().join("keys/signing.pem");
    std::fs::write(&file, "torn").unwrap();
    assert!(signed.keys.current().unwrap_err().message.contains("no usable Ed25519 key"));
    assert!(signed.keys.rotate().is_err());
    assert_eq!(std::fs::read_to_string(file).unwrap(), "torn");
}

#[test]
fn public_keys_are_read_as_people_save_them() {
    let signed = Signed::new();
    signed.keys.rotate().unwrap();
    let all = signed.keys.all().unwrap();
    let saved = format!("\u{feff}{}\n# older\n{}", all[0].pem(), all[1].pem());
    assert_eq!(PublicKey::from_pem(&saved.replace('\n', " \r\n\r\n  ")).unwrap(), all);

    let private = std::fs::read_to_string(signed.folder.path().join("keys/signing.pem")).unwrap();
    let cause = |pem| PublicKey::from_pem(pem).unwrap_err().message;
    assert_eq!(cause(&private), "this is a private key, not a public one");
    assert_eq!(cause(""), "there is no public key in PEM here");
    assert_eq!(cause("-----BEGIN PUBLIC KEY-----\nMCow"), "a public key is cut off");
}

#[test]
fn the_statement_names_the_journal_and_the_patch() {
    let signed = Signed::new();
    let (mut evidence, records) = run();
    let journal = json!({ "name": "journal", "digest": { "sha256": records[7].hash.hex() } });
    let patch = json!({ "name": "patch", "digest": { "sha256": Digest::of(PATCH).hex() } });
    let expected = json!({
        "_type": "https://in-toto.io/Statement/v1", "subject": [journal, patch],
        "predicateType": "urn:glas-harness:evidence:1.0", "predicate": evidence,
    });
    assert_eq!(statement(&signed.bundle), expected);
    let verified = signed.verify(signed.bundle.to_string()).unwrap();
    assert_eq!(verified.evidence, evidence);
    verified.check_patch(&Digest::of(PATCH)).unwrap();
    assert!(verified.check_patch(&Digest::of("another")).is_err());

    evidence.changes = None;
    let refused = signed.keys.sign(&evidence, &records).unwrap();
    assert_eq!(statement(&refused)["subject"], json!([journal]));
    assert!(signed.verify(refused.to_string()).unwrap().check_patch(&Digest::of("")).is_err());
}

#[test]
fn only_a_finished_run_with_its_whole_journal_is_signed() {
    let keys = Signed::new();
    let (mut evidence, records) = run();
    let error = keys.keys.sign(&evidence, &records[..4]).unwrap_err();
    assert_eq!(error.message, "cannot sign the run: the journal was cut off after 4 of 8 records");
    evidence.outcome = None;
    assert_eq!(keys.keys.sign(&evidence, &records).unwrap_err().code, Code::CONFLICT);
}

#[test]
fn the_schema_describes_a_bundle() {
    let schema = jsonschema::validator_for(glas_bundle::schema().as_value()).unwrap();
    let mut bundle = Signed::new().bundle;
    schema.validate(&bundle).unwrap();
    bundle["envelope"]["signatures"] = json!([]);
    assert!(!schema.is_valid(&bundle));
}
