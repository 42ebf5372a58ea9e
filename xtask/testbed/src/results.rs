//! What is kept of an outside agent's long outputs, and of its own subagents.

use glas_core::evidence::Outcome;
use glas_core::transcript::TranscriptCall;
use glas_testkit::Reply;
use glas_testkit::rein::{Dialect, ReinFixture, Subject, calling};

/// What people are shown of a call.
pub fn shown(call: &TranscriptCall) -> &str {
    let kept = call.output.as_ref().or(call.result.as_ref()).unwrap();
    kept.text.as_deref().unwrap()
}

/// One run, since an agent can take seconds to start.
pub async fn long_outputs_and_subagents_are_kept_in_place(subject: &Subject) {
    let fixture = ReinFixture::new(subject);
    // OpenCode stops reading when the shell exits, and so may miss the last lines.
    fixture.write("repo/long.sh", "echo start $1; seq $1; echo end $1; sleep 2; exit 1\n");
    let Dialect { shell, subagent, join, .. } = subject.dialect;
    let children = ["one", "two"].map(|name| {
        fixture.task([calling([shell(&format!("echo {name}"))]), Reply::text("Reported.")])
    });
    let prompt = fixture.task_with(move |_, results| match (results, join) {
        ([], _) => calling([shell("sh long.sh 20000"), shell("sh long.sh 400000")]),
        ([_, _], _) => calling(children.each_ref().map(|child| subagent.unwrap()(child))),
        ([_, _, one, two], Some(join)) => calling([join(one), join(two)]),
        _ => Reply::text("Done."),
    });
    let ended = fixture.run(&prompt).await.is(Outcome::Completed);
    let calls = fixture.calls(&ended).await;

    assert!(!ended.told("\n10000\n"), "the agent no longer cuts this output");
    let numbers: Vec<_> = (1..=20_000).map(|number| number.to_string()).collect();
    let whole = format!("start 20000\n{}\nend 20000\n", numbers.join("\n"));
    assert!(shown(&calls[0]) == whole, "{} bytes are kept", shown(&calls[0]).len());
    let (head, tail) = shown(&calls[1]).split_once(" left out").unwrap();
    assert!(head.starts_with("start 400000\n1\n") && head.contains("\n70000\n"));
    assert!(tail.ends_with("\n400000\nend 400000\n") && tail.contains("\n340000\n"));

    for (delegation, name) in
        calls[2..].iter().filter(|it| it.call.tool == "task").zip(["one", "two"])
    {
        let parent = Some(&delegation.call.call_id);
        let own = calls.iter().filter(|made| made.call.parent_call_id.as_ref() == parent);
        assert_eq!(own.map(|made| shown(made).trim()).collect::<Vec<_>>(), [name], "{ended}");
    }
    assert_eq!(calls.iter().filter(|made| made.call.parent_call_id.is_some()).count(), 2);
}
