//! Requests that Schemathesis generates from `openapi.json`.

use glas_testbed::{World, installed};
use glas_testkit::{Reply, ScriptedModel};

use crate::writes::{ask_before_writes, write};

/// The token reaches only the scripted model's profile and the test's repo.
#[test]
fn generated_requests_get_no_5xx_and_answers_fit_the_document() {
    let world = World::with_model(ScriptedModel::answering(|request| {
        if request.tool_results().is_empty() { write("a") } else { Reply::text("Done.") }
    }));
    ask_before_writes(&world);
    let (token, server) = (world.token_for("adm:ann"), world.serve());
    let api = server.client(&token);
    let run = api.post("/v1/runs?approvals=deny", &world.request()).is(202).text("run_id");
    let session = api.finished(&run).session_id.unwrap();
    api.start(&world.request());
    let approval = api.pending_approval();

    // Real ids, so that generated requests get past the look-up.
    let with_id = |(kind, id): (&str, String)| {
        format!(
            "[[operations]]\ninclude-path-regex = '^/v1/{kind}/'\nparameters = {{ 'path.id' = '{id}' }}\n"
        )
    };
    let ids = [("runs", run), ("sessions", session), ("approvals", approval)];
    world.write("cwd/schemathesis.toml", ids.map(with_id).concat());
    let checks = "not_a_server_error,status_code_conformance,content_type_conformance,\
        response_schema_conformance";
    let mut fuzzer = world.program(installed("venv/bin/python").to_str().unwrap());
    fuzzer.args(["-c", "from schemathesis.cli import schemathesis; schemathesis()", "run"]);
    fuzzer.args([&server.url("/v1/openapi.json"), "--no-color", "--checks", checks]);
    fuzzer.args(["--header", &format!("Authorization: Bearer {token}")]);
    fuzzer.args(["--phases", "fuzzing", "--max-examples", "6", "--seed", "1"]);
    let report = world.finish(&mut fuzzer).ok().stdout;
    println!("{report}");
    assert!(report.contains("Tested: 26"), "{report}");
}
