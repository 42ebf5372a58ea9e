//! The request, the evidence and the journal, field by field.

use std::fs::File;

use glas_testbed::{PROFILE, World};
use glas_testkit::ScriptedModel;
use serde_json::{Value, json};

use super::{done, journal, results, shell_world};

/// Computed by coreutils, so that the product does not check itself.
fn sha256(world: &World, bytes: impl AsRef<[u8]>) -> String {
    world.write("cwd/hashed", bytes);
    let sum = world.finish(world.program("sha256sum").arg("hashed")).ok().stdout;
    format!("sha256:{}", sum.split(' ').next().unwrap())
}

#[track_caller]
fn assert_holds(actual: &Value, expected: &Value) {
    match expected.as_object() {
        Some(fields) => fields.iter().for_each(|(name, value)| {
            assert_holds(
                actual.get(name).unwrap_or_else(|| panic!("no {name} in {actual}")),
                value,
            );
        }),
        None => assert_eq!(actual, expected),
    }
}

#[test]
fn evidence_and_journal_say_what_happened() {
    let edit = "echo é > a.txt; echo more >> README.md; rm src/main.py";
    let world = shell_world(&[edit, "git push", "false"]);
    world.rule(json!({ "id": "no-push", "decision": "deny", "commands": ["git push *"] }));
    let flags = "--json --actor agt:bot --assignment-ref a --role-ref r --duty-ref d \
                 --goal-ref g1 --goal-ref g2 --resource-envelope-ref e";
    let evidence = world.run(&flags.split(' ').collect::<Vec<_>>()).ok().json();
    let (records, actor) = (journal(&world), json!({ "type": "agt", "id": "bot" }));

    let mut prev = Value::Null;
    for (seq, record) in (1..).zip(&records) {
        let mut hashed = record.clone();
        hashed.as_object_mut().unwrap().remove("hash");
        let hash = sha256(&world, serde_json_canonicalizer::to_vec(&hashed).unwrap());
        let run_id = &evidence["run_id"];
        let envelope =
            json!({ "seq": seq, "prev": prev, "hash": hash, "run_id": run_id, "actor": actor });
        assert_holds(record, &envelope);
        prev = hash.into();
    }
    let expected = json!({
        "contract_version": "1.0", "parent_run_id": null, "outcome": "completed", "error": null,
        "summary": "Done.", "actor": actor,
        "refs": { "assignment_ref": "a", "role_ref": "r", "duty_ref": "d",
                  "goal_refs": ["g1", "g2"], "resource_envelope_refs": ["e"] },
        "profile": { "ref": PROFILE, "readiness": "ready", "digest": records[1]["profile"]["digest"] },
        "rein": { "id": "rein-openweights", "version": env!("CARGO_PKG_VERSION"), "enforcement": "mediated" },
        "model": { "provider": "test", "route": "route.test", "class": "test", "id": "test-model",
                   "reported_id": ScriptedModel::NAME, "hash": null },
        "sandbox": { "profile": "profile.test", "provider": "bwrap", "isolated": true, "destroyed": true },
        "usage": { "input_tokens": 40, "output_tokens": 20, "turns": 4, "cost_usd": null },
        "tool_calls": { "total": 3, "allowed": 2, "approved": 0, "denied": 1, "failed": 1, "elevated": 0 },
        "changes": {
            "files": [{ "path": "README.md", "status": "modified" }, { "path": "a.txt", "status": "added" },
                      { "path": "src/main.py", "status": "deleted" }],
            "commits": [], "patch_digest": sha256(&world, world.glas(&["diff", "last", "--sealed"]).ok().stdout),
        },
        "journal": { "records": records.len(), "head": prev },
    });
    assert_holds(&evidence, &expected);
    let time = |field: &str| evidence[field].as_str().unwrap().parse::<glas_core::Timestamp>();
    assert!(time("started_at").unwrap() < time("finished_at").unwrap());

    let of_type = |kind: &str| records.iter().filter(|r| r["type"] == kind).collect::<Vec<_>>();
    let (decided, finished) = (of_type("tool.decided"), of_type("tool.finished"));
    let denial = json!({
        "tool": "run_terminal_cmd", "arguments": { "command": "git push" }, "decision": "deny",
        "parts": [{ "effect": "execute", "command": ["git", "push"] }], "rule": "no-push",
        "route": "workspace", "sandbox_id": evidence["sandbox"]["id"], "elevated": false,
    });
    assert_holds(decided[1], &denial);
    for (call, status) in ["ok", "denied", "error"].into_iter().enumerate() {
        let digest = sha256(&world, &results(&world)[call]);
        let end = json!({ "call_id": decided[call]["call_id"], "status": status,
                          "approval_id": null, "result_digest": digest });
        assert_holds(finished[call], &end);
        assert!(
            decided[call]["latency_ms"].is_number() && finished[call]["latency_ms"].is_number()
        );
    }
    assert_holds(finished[0], &json!({ "checkpoint": 1, "files": evidence["changes"]["files"] }));
    assert_eq!(world.glas(&["show", "last", "--json"]).ok().json(), evidence);
}

#[test]
fn every_form_of_run_gives_the_model_the_task_and_is_listed() {
    let world = World::with_model(ScriptedModel::answering(|_| done()));
    let request = json!({ "contract_version": "1.0", "harness_profile_ref": PROFILE,
                          "repo": world.path("repo"), "title": "T", "description": "Fix it" });
    world.write("cwd/request.json", format!("\u{feff}{request:#}\r\n"));
    let forms: [(&[&str], &str); 4] = [
        (
            &[
                "--harness-profile",
                PROFILE,
                "--repo",
                "../repo",
                "--title",
                "T",
                "--description",
                "Fix it",
            ],
            "T",
        ),
        (&["-p", "harness.test", "--repo", "../repo", "Fix it"], "Fix it"),
        (&["--request", "request.json"], "T"),
        (&["--request", "-"], "T"),
    ];
    let mut newest_first = Vec::new();
    for (flags, title) in forms {
        let stdin = File::open(world.path("cwd/request.json")).unwrap();
        let ran = world.finish(world.command(&["run", "--json"]).args(flags).stdin(stdin)).ok();
        assert_eq!(ran.json()["title"], title);
        assert!(world.model.requests().last().unwrap().user_messages()[0].ends_with("Fix it"));
        newest_first.insert(0, ran.json());
    }
    assert_eq!(world.glas(&["runs", "--json"]).ok().json(), json!(newest_first));
}

#[test]
fn first_runs_at_once_share_a_fresh_home() {
    let world = World::with_model(ScriptedModel::answering(|_| done()));
    let started = [(); 6].map(|()| world.spawn(&mut world.run_command()));
    for run in started {
        run.wait().ok();
    }
    assert_eq!(world.glas(&["runs", "--json"]).ok().json().as_array().unwrap().len(), 6);
}
