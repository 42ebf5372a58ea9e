//! What is kept of calls that Claude Code cuts, or reports together.

use glas_core::event::Event;
use glas_core::evidence::Outcome;
use glas_core::transcript::KeptText;
use glas_testkit::Reply;
use glas_testkit::rein::{ReinFixture, calling};
use serde_json::json;

use crate::dialect::shell;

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
            shell("sh -c 'du -sk ${TMPDIR:-/tmp}/$GLAS_OUTPUTS; echo b > b.txt'"),
        ]),
        Reply::text("Done."),
    ];
    let ended = fixture.run(&fixture.task(replies)).await.is(Outcome::Completed);
    assert!(!ended.told("failed") && !ended.told("passed"), "{ended}");

    let calls = fixture.calls(&ended).await;
    let text =
        |kept: &Option<KeptText>| kept.clone().and_then(|kept| kept.text).unwrap_or_default();
    let outputs = calls.iter().take(4).map(|call| text(&call.output));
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
        text(&calls[5].result).starts_with("0\t"),
        "the files stay: {}",
        text(&calls[5].result)
    );
    let has = |call: usize| ["+two", "+b"].map(|line| text(&calls[call].diff).contains(line));
    assert_eq!([has(4), has(5)], [[true, false], [false, true]]);
}
