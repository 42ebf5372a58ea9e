//! What `verify` says of a bundle that was edited, and what it lets pass.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use glas_core::journal::Record;
use serde_json::{Value, json};

use crate::support::{Signed, statement};

fn records(bundle: &mut Value) -> &mut Vec<Value> {
    bundle["records"].as_array_mut().unwrap()
}

#[test]
fn each_edit_of_the_journal_is_named() {
    let signed = Signed::new();
    let fault = |edit: fn(&mut Vec<Value>)| signed.fault_after(|bundle| edit(records(bundle)));
    assert_eq!(fault(|all| all[2]["decision"] = json!("allow")), "record 3 was changed");
    assert_eq!(fault(|all| all[2]["note"] = Value::Null), "record 3 was changed");
    assert_eq!(
        fault(|all| all[0]["time"] = json!("2026-01-01T00:00:00.0Z")),
        "record 1 was changed"
    );
    assert_eq!(fault(|all| drop(all.remove(0))), "record 1 was dropped");
    assert_eq!(fault(|all| drop(all.drain(1..3))), "records 2, 3 were dropped");
    assert_eq!(fault(|all| all.swap(1, 2)), "the records were reordered: 3 comes before 2");
    assert_eq!(fault(|all| all.insert(2, all[1].clone())), "record 2 was added");
    assert_eq!(fault(|all| all.push(json!({ "seq": 9 }))), "record 9 was added");
    assert_eq!(fault(|all| all.truncate(3)), "the journal was cut off after 3 of 8 records");
    assert_eq!(fault(Vec::clear), "the journal was cut off after 0 of 8 records");
    assert_eq!(fault(|all| all[1] = json!(7)), "record 2 was changed or added: it has no `seq`");
}

#[test]
fn new_hashes_do_not_hide_an_edit() {
    let signed = Signed::new();
    for last_rehashed in 1..8 {
        let fault = signed.fault_after(|bundle| {
            let all = records(bundle);
            all[1]["decision"] = json!("allow");
            for index in 1..=last_rehashed {
                all[index]["prev"] = all[index - 1]["hash"].clone();
                all[index]["hash"] = json!(Record::hash_json(all[index].clone()).unwrap());
            }
        });
        assert!(
            fault.starts_with(&format!("record {}, or one before", last_rehashed + 1)),
            "{fault}"
        );
    }
}

#[test]
fn each_edit_of_the_envelope_is_named() {
    let signed = Signed::new();
    let mut forged = statement(&signed.bundle);
    forged["predicate"]["outcome"] = json!("failed");
    let signature = &signed.bundle["envelope"]["signatures"][0];
    for (pointer, value, expected) in [
        ("/payload", json!(BASE64_STANDARD.encode(forged.to_string())), "does not match"),
        ("/payload", json!("?"), "not base64"),
        ("/payloadType", json!("text/plain"), "payload type"),
        ("/signatures", json!([]), "0 signatures"),
        ("/signatures", json!([signature, signature]), "2 signatures"),
        ("/signatures/0", json!([signature["keyid"], signature["sig"]]), "DSSE's form"),
        ("/signatures/0/keyid", json!("sha256:00"), "`keyid`"),
        ("/signatures/0/sig", json!("AAAA"), "64 bytes"),
    ] {
        let edit = |bundle: &mut Value| *bundle["envelope"].pointer_mut(pointer).unwrap() = value;
        let fault = signed.fault_after(edit);
        assert!(fault.contains(expected), "{fault}");
    }
}

#[test]
fn text_that_a_lenient_parser_would_drop_is_seen() {
    let signed = Signed::new();
    for (old, new, expected) in [
        (r#""decision""#, r#""decision":"allow","decision""#, "duplicate field `decision`"),
        (r#""text""#, r#""t\u0065xt":"","text""#, "duplicate field `text`"),
        (r#""records""#, r#""records":[],"records""#, "duplicate field `records`"),
        (r#""sig""#, r#""sig":"","sig""#, "duplicate field `sig`"),
        (r#""records""#, r#""note":1,"records""#, "unknown field `note`"),
        (r#""payload""#, r#""note":1,"payload""#, "unknown field `note`"),
        ("9007199254740992", "9007199254740993", "more digits"),
    ] {
        let fault = signed.fault(signed.bundle.to_string().replacen(old, new, 1));
        assert!(fault.contains(expected), "{fault}");
    }
}

#[test]
fn layout_changes_nothing() {
    let signed = Signed::new();
    let Signed { bundle, .. } = &signed;
    let reordered =
        format!(r#"{{"records":{:#},"envelope":{:#}}}"#, bundle["records"], bundle["envelope"]);
    let saved = format!("\u{feff}{reordered}\n").replace('\n', "\r\n").replace('ö', r"\u00f6");
    assert_eq!(signed.verify(saved).unwrap(), signed.verify(bundle.to_string()).unwrap());
}

#[test]
fn files_that_are_no_bundle_get_a_cause() {
    let signed = Signed::new();
    let json = signed.bundle.to_string();
    assert!(signed.fault(&json.as_bytes()[..200]).starts_with("the file was cut off"));
    assert!(signed.fault("").starts_with("this is not a bundle"));
    assert!(signed.fault([0xff, 0xfe]).contains("not UTF-8"));
    assert!(signed.fault(vec![0; glas_bundle::MAX_BUNDLE_BYTES + 1]).contains("256 MiB"));
    let deep = format!("{}{}", "[".repeat(100_000), "]".repeat(100_000));
    assert!(signed.fault(json.replacen("0.25", &deep, 1)).contains("recursion limit"));
}

#[test]
fn no_changed_byte_passes() {
    let signed = Signed::new();
    let mut random = fastrand::Rng::with_seed(3);
    for _ in 0..200 {
        let mut json = signed.bundle.to_string().into_bytes();
        let place = random.usize(..json.len());
        json[place] ^= 1 << random.u8(..8);
        signed.fault(json);
    }
}
