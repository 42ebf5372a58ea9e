//! What calls give back is kept beside the journal, and read as a transcript.

mod bundles;

use glas_core::calls::CallState;
use glas_core::digest::Digest;
use glas_core::transcript::{
    KeptText, MAX_KEPT_DIFF_BYTES, MAX_KEPT_OUTPUT_BYTES, RunTranscript, Step, Transcript,
    TranscriptCall,
};
use glas_testbed::subagents::{PARENT, scripted_agents, tasks, write};
use glas_testbed::{SECRET, World};
use glas_testkit::Reply;
use serde_json::json;

/// The newest run's transcript, from the API.
fn transcript(world: &World, query: &str) -> Transcript {
    let server = world.serve();
    let client = server.client(&world.token(&["--operator"]));
    let answer = client.get(&format!("/v1/runs/last/transcript?{query}")).is(200);
    serde_json::from_value(answer.json()).unwrap()
}

fn calls(world: &World, query: &str) -> Vec<TranscriptCall> {
    transcript(world, query).runs.iter().flat_map(RunTranscript::calls).cloned().collect()
}

fn text(kept: Option<&KeptText>) -> &str {
    kept.unwrap().text.as_deref().unwrap()
}

fn store(world: &World) -> rusqlite::Connection {
    rusqlite::Connection::open(world.path("glas/store.db")).unwrap()
}

fn stored_results(world: &World) -> u32 {
    store(world).query_row("SELECT count(*) FROM results", (), |row| row.get(0)).unwrap()
}

/// A finished run of those commands.
fn ran(commands: &[&str]) -> World {
    let replies = commands.iter().map(|command| Reply::shell(*command));
    let world = World::new(replies.chain([Reply::text("Done.")]));
    world.run(&[]).ok();
    world
}

#[test]
fn each_result_is_what_the_model_got_and_no_record_carries_it() {
    let edit = json!({ "path": "README.md", "old": "Sample", "new": "Example" });
    let world = World::new([
        Reply::text("I will test.")
            .and_call("run_terminal_cmd", json!({ "command": "sh -c eslint 2>&1 | tail -40" })),
        Reply::shell("echo $((6 * 7))-tests; exit 3"),
        Reply::call("search_replace", edit),
        Reply::call("unknown", json!({})),
        Reply::text("Done."),
    ]);
    world.run(&[]).ok();
    let run = transcript(&world, "").runs.remove(0);
    assert_eq!(run.task, PARENT);
    assert!(matches!(&run.steps[0], Step::Text { text, .. } if text == "I will test."));
    assert!(matches!(&run.steps[5], Step::Text { text, .. } if text == "Done."));
    let calls: Vec<_> = run.calls().collect();
    let results: Vec<_> = calls.iter().map(|call| text(call.result.as_ref())).collect();
    assert_eq!(results, world.model.requests().pop().unwrap().tool_results());
    assert!(results[0].contains("eslint: not found"), "{results:?}");
    let ends: Vec<_> = calls.iter().map(|made| made.call.finished.as_ref().unwrap()).collect();
    assert_eq!(ends[1].result_digest, Some(Digest::of(results[1])));
    assert_eq!(
        ends.iter().map(|end| end.exit_status).collect::<Vec<_>>(),
        [Some(0), Some(3), None, None]
    );
    assert!(text(calls[2].diff.as_ref()).ends_with("@@ -1 +1 @@\n-# Sample\n+# Example\n"));
    assert!(calls.iter().all(|call| call.output.is_none()));
    for command in [&["audit", "last", "--json"][..], &["export", "last", "--output", "-"]] {
        let shown = world.glas(command).ok().stdout;
        assert!(!shown.contains("42-tests") && !shown.contains("not found"), "{shown}");
    }
}

#[test]
fn a_long_output_is_kept_beyond_what_the_model_got() {
    let world = ran(&["seq 50000"]);
    let brief = calls(&world, "").remove(0);
    assert!(!text(brief.result.as_ref()).contains("\n25000\n"));
    assert_eq!(brief.output.unwrap().text, None);
    let whole: Vec<_> = (1..=50_000).map(|number| number.to_string()).collect();
    for query in ["full=true".to_owned(), format!("call={}", brief.call.call_id)] {
        assert_eq!(text(calls(&world, &query)[0].output.as_ref()), whole.join("\n") + "\n");
    }
}

#[test]
fn binary_endless_and_huge_texts_stay_within_their_caps() {
    let world = World::new([
        Reply::shell(r"seq 999999 | head -c 3000000 | tr 0-4 '\000\033\200\300\377'"),
        Reply::call("run_terminal_cmd", json!({ "command": "echo first; yes", "timeout": 1 })),
        Reply::shell("seq 200000 | split -l 2000 -a 3 -d - f; seq 200000 > big.txt"),
        Reply::text("Done."),
    ]);
    world.run(&[]).ok();
    let calls = calls(&world, "full=true");
    for call in &calls[..2] {
        let output = text(call.output.as_ref());
        assert!(output.len() <= MAX_KEPT_OUTPUT_BYTES, "{}", output.len());
        assert_eq!(output.matches("bytes left out of the middle").count(), 1);
    }
    assert!(text(calls[0].output.as_ref()).contains("[… 1951"));
    assert!(text(calls[1].output.as_ref()).starts_with("first\ny\n"));
    assert_eq!(calls[1].call.finished.as_ref().unwrap().exit_status, None);
    let diff = text(calls[2].diff.as_ref());
    assert!(
        diff.len() <= MAX_KEPT_DIFF_BYTES && diff.starts_with("# Too large to show: big.txt\n")
    );
    assert!((0..100).all(|number| diff.contains(&format!("f{number:03}\n"))));
}

#[test]
fn a_command_is_seen_as_it_runs_and_keeps_its_output_when_it_is_cut_off() {
    let endless = "cp key copy; while :; do cat key; head -c 12 key; sleep 0.5; echo; done";
    let world = World::new([Reply::shell("seq 20000; cat key; seq 20000"), Reply::shell(endless)]);
    world.write("repo/key", format!("{SECRET}\n"));
    let server = world.serve();
    let client = server.client(&world.token(&["--operator"]));
    let (run, marker) = (client.start(&world.request()), "[glas:masked:credential.test]\n");
    let tails = client.events(&run).filter(|event| event.name == "output");
    let mut tails = tails.map(|event| event.data["tail"].as_str().unwrap().to_owned());
    // What may be the start of a secret is held back.
    assert!(tails.any(|tail| tail.ends_with(marker)));
    client.post(&format!("/v1/runs/{run}/cancel"), &json!({})).is(200);

    let calls = calls(&world, "full=true");
    assert!(text(calls[0].output.as_ref()).contains(&format!("20000\n{marker}1\n")));
    assert_eq!((calls[1].call.state, &calls[1].result), (CallState::Interrupted, &None));
    assert!(text(calls[1].output.as_ref()).starts_with(marker));
    assert!(text(calls[1].diff.as_ref()).ends_with(&format!("+{marker}")));
}

#[test]
fn subagents_stand_in_place_and_a_session_has_each_run() {
    let world = scripted_agents([
        (PARENT, vec![tasks(&["Help"]), Reply::shell("echo after")]),
        ("Help", vec![write("made.txt")]),
    ]);
    world.run(&[]).ok();
    let top = calls(&world, "");
    let child = &top[0].subagent_runs[0];
    let made = child.calls().next().unwrap();
    assert_eq!((child.task.as_str(), made.call.depth, top.len()), ("Help", 1, 2));
    assert!(text(made.diff.as_ref()).contains("+++ b/made.txt"));
    assert_eq!(calls(&world, &format!("call={}", made.call.call_id)), std::slice::from_ref(made));

    world.glas(&["run", "--session", "last", "More"]).ok();
    let tasks = transcript(&world, "session=true").runs.into_iter().map(|run| run.task);
    assert_eq!(tasks.collect::<Vec<_>>(), [PARENT, "More"]);
    let server = world.serve();
    let path = format!("/v1/runs/{}/transcript", world.evidence("last").run_id);
    server.client(&world.token_for("atm:other")).get(&path).fails(404, "not_found");
    let operator = server.client(&world.token(&["--operator"]));
    operator.get(&format!("{path}?call=none")).fails(404, "not_found");
}

#[test]
fn a_result_that_was_changed_in_the_store_is_refused() {
    let world = ran(&["echo 1 failed"]);
    store(&world).execute("UPDATE results SET bytes = CAST('0 failed' AS BLOB)", ()).unwrap();
    let refused = world.glas(&["export", "last", "--with-transcript", "--output", "-"]).exits(1);
    refused.says("the result of the call `call_1_1`").says("was changed");
}

#[test]
fn keeping_can_be_turned_off() {
    let world = World::new([Reply::shell("echo out | tee made.txt"), Reply::text("Done.")]);
    world.finish(world.run_command().env("GLAS_RESULTS__KEEP", "false")).ok();
    let call = calls(&world, "").remove(0);
    assert_eq!(call.result, Some(KeptText { digest: Digest::of("out\n"), text: None }));
    assert_eq!((call.diff.unwrap().text, stored_results(&world)), (None, 0));
}

#[test]
fn results_go_at_their_set_age_or_with_their_journal() {
    let world = ran(&["echo old", "echo new"]);
    let age = "UPDATE results SET kept_at = kept_at - 8 * 86400 WHERE seq = 1";
    store(&world).execute(age, ()).unwrap();
    world.glas(&["gc", "--older-than", "0s", "--yes"]).ok();
    assert_eq!(stored_results(&world), 2);
    world.write("glas/config.toml", "[results]\nkeep_days = 7\n");
    let texts = calls(&world, "").into_iter().map(|call| call.result.unwrap().text);
    assert_eq!(texts.collect::<Vec<_>>(), [None, Some("new\n".into())]);
    world.glas(&["runs"]).ok();
    assert_eq!(stored_results(&world), 1);
    world.glas(&["gc", "--older-than", "0s", "--journals", "--yes"]).ok();
    assert_eq!(stored_results(&world), 0);
}
