//! What is kept of calls that Claude Code cuts, or reports together.

use glas_core::event::Event;
use glas_core::evidence::Outcome;
use glas_core::transcript::KeptText;
use glas_testkit::Reply;
use glas_testkit::rein::{ReinFixture, calling};
use serde_json::json;

use crate::dialect::shell;

fn text(kept: Option<&KeptText>) -> String {
    kept.and_then(|kept| kept.text.clone()).unwrap_or_default()
}

#[tokio::test]
async fn a_long_output_is_kept_to_its_end_and_each_diff_once() {
    let fixture = ReinFixture::new(&crate::subject());
    fixture.write("repo/long.sh", "printf '\\n \\033[31m\\377\\n'; seq $1; echo $2; exit $3\n");
    fixture.write("repo/a.txt", "one\n");
    let edit = json!({ "file_path": "a.txt", "old_string": "one", "new_string": "two" });
    // They start alike. The first is long and not cut, and the last is cut to a preview.
    let long = ["4000 uncut 0", "50000 failed 1", "4000 middle 2", "300000 passed 0"];
    let replies = [
        calling(long.map(|words| shell(&format!("sh long.sh {words}")))),
        calling([
            ("Edit", edit),
            shell("sh -c 'ls ${TMPDIR:-/tmp}/$GLAS_OUTPUTS | grep -c output; echo b > b.txt'"),
        ]),
        Reply::text("Done."),
    ];
    let ended = fixture.run(&fixture.task(replies)).await.is(Outcome::Completed);
    assert!(!ended.told("failed") && !ended.told("passed"), "{ended}");

    let calls = fixture.calls(&ended).await;
    let outputs = calls.iter().take(4).map(|call| text(call.output.as_ref()));
    let ends: Vec<_> = outputs
        .map(|all| (all.lines().count().min(100_000), all.lines().last().map(String::from)))
        .collect();
    let end = |lines, last: &str| (lines, Some(last.to_owned()));
    assert_eq!(
        ends,
        [(0, None), end(50_003, "failed"), end(4003, "middle"), end(100_000, "passed")]
    );
    let is_shown =
        |event: &Event| matches!(event, Event::Result(it) if it.text.ends_with("50000\nfailed\n"));
    assert!(ended.events.iter().any(is_shown));

    assert!(
        text(calls[5].result.as_ref()).starts_with('0'),
        "the files stay: {}",
        text(calls[5].result.as_ref())
    );
    let has =
        |call: usize| ["+two", "+b"].map(|line| text(calls[call].diff.as_ref()).contains(line));
    assert_eq!([has(4), has(5)], [[true, false], [false, true]]);
    let shared = |call: usize| calls[call].call.finished.clone().unwrap().shared_with;
    assert_eq!([shared(4), shared(5)], [5, 4].map(|call| vec![calls[call].call.call_id.clone()]));
}

#[tokio::test]
async fn a_command_has_its_own_output_or_says_that_the_end_is_lost() {
    let fixture = ReinFixture::new(&crate::subject());
    let hanging = json!({ "command": "seq 9000 | cat; echo hung; sleep 600", "timeout": 4000 });
    let replies = [
        calling([("Bash", hanging)]),
        calling([shell("seq 9000; echo \"it's\" 'passed!'")]),
        calling([shell("seq 9000; cat <<'END'\nfirst\nEND")]),
        calling([shell("trap - EXIT; seq 9000; exit 1")]),
        calling([shell("seq 9000"), shell("seq 9000")]),
        Reply::text("Done."),
    ];
    let ended = fixture.run(&fixture.task(replies)).await.is(Outcome::Completed);

    let calls = fixture.calls(&ended).await;
    let endings = calls.iter().map(|made| {
        let (end, output) = (made.call.finished.as_ref().unwrap(), text(made.output.as_ref()));
        assert!(output.starts_with("1\n2\n"), "{output}");
        let after_numbers = output.split_once("\n9000\n").map(|(_, rest)| rest.lines().next());
        assert_eq!(end.output_end_lost, after_numbers.is_none());
        (end.timed_out, after_numbers.flatten().unwrap_or("lost").to_owned())
    });
    let (timed_out, ends): (Vec<_>, Vec<_>) = endings.unzip();
    assert_eq!(timed_out, [true, false, false, false, false, false]);
    // A loaded machine may not make the copy before Claude Code kills the shell.
    assert!(["hung", "lost"].contains(&&*ends[0]), "{ends:?}");
    assert_eq!(ends[1..], ["it's passed!", "first", "lost", "lost", "lost"]);
}

#[tokio::test]
async fn a_subagents_calls_name_the_call_that_started_it() {
    let fixture = ReinFixture::new(&crate::subject());
    let delegation = |name: &str| {
        let script =
            [calling([shell(&format!("echo {name}"))]), Reply::text(format!("{name}\n done"))];
        ("Agent", json!({ "description": name, "prompt": fixture.task(script) }))
    };
    let replies = [calling(["one", "two"].map(delegation)), Reply::text("Done.")];
    let ended = fixture.run(&fixture.task(replies)).await.is(Outcome::Completed);

    let calls = fixture.calls(&ended).await;
    let calls_of = |parent: Option<&String>| {
        let own = calls.iter().filter(|made| made.call.parent_call_id.as_ref() == parent);
        own.map(|made| text(made.output.as_ref().or(made.result.as_ref()))).collect::<Vec<_>>()
    };
    assert_eq!(calls_of(None), ["one\n done", "two\n done"]);
    for (made, name) in calls.iter().zip(["one", "two"]) {
        assert_eq!(made.call.arguments["title"], name);
        assert_eq!(calls_of(Some(&made.call.call_id)), [name]);
    }
}
