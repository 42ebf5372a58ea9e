//! Which of several running calls a change is credited to, and judged by.

use glas_core::approval::ApprovalMode;
use glas_core::journal::{RolledBack, ToolFinished};
use glas_core::outside::MappedCall;
use glas_core::plan::Part;
use serde_json::json;

use crate::rollback::guarding;
use crate::support::{TestSession, allowing, stack};

/// `sh` is a program. Anything else is the path that a file tool writes.
fn mapped(what: &str) -> MappedCall {
    match what {
        "sh" => MappedCall::shell("make", None),
        path => MappedCall::new("write_file", json!({ "path": path }), vec![Part::write(path)]),
    }
}

fn paths(finished: &ToolFinished) -> String {
    finished.files.iter().map(|file| file.path.as_str()).collect::<Vec<_>>().join(" ")
}

/// Runs one call in each of two sibling subagents while `changed` change.
async fn overlap(calls: [&str; 2], changed: &[&str]) -> [ToolFinished; 2] {
    let (session, open) = (TestSession::new().await, allowing(&json!([])));
    let parent = session.run(&open, ApprovalMode::Deny).await;
    let one = session.start(stack(&open), ApprovalMode::Deny, Some(&parent)).await;
    let two = session.start(stack(&open), ApprovalMode::Deny, Some(&parent)).await;
    let running =
        (one.begin("one", mapped(calls[0])).await, two.begin("two", mapped(calls[1])).await);
    for path in changed {
        session.change(path);
    }
    [one.finish(running.0).await, two.finish(running.1).await]
}

#[tokio::test]
async fn a_change_goes_to_the_calls_that_could_have_made_it() {
    for (calls, changed, credited) in [
        (["a", "b"], &["a", "b"][..], ["a", "b"]),
        (["a", "sh"], &["a", "b"], ["a", "b"]),
        (["sh", "sh"], &["a"], ["a", "a"]),
        (["a", "b"], &["a", "c"], ["a c", "c"]),
        (["a", "sh"], &["a"], ["a", ""]),
    ] {
        let finished = Box::pin(overlap(calls, changed)).await;
        assert_eq!(finished.each_ref().map(paths), credited, "{calls:?} {changed:?}");
        // Undoing a call that has no files must not revert its sibling's checkpoint.
        assert!(finished.iter().all(|call| call.checkpoint.is_some() != call.files.is_empty()));
    }
}

#[tokio::test]
async fn every_change_is_credited_and_a_planned_one_only_to_its_call() {
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..25 {
        let calls = [(); 2].map(|()| random.choice(["a", "b", "sh"]).unwrap());
        let changed: Vec<_> = ["a", "b", "c"].into_iter().filter(|_| random.bool()).collect();
        let finished = Box::pin(overlap(calls, &changed)).await;
        for path in ["a", "b", "c"] {
            let credited = finished.each_ref().map(|call| paths(call).contains(path));
            assert_eq!(credited.contains(&true), changed.contains(&path), "{calls:?} {changed:?}");
            if changed.contains(&path) && calls.contains(&path) {
                assert_eq!(credited, calls.map(|call| call == path), "{calls:?} {changed:?}");
            }
        }
    }
}

#[tokio::test]
async fn a_change_is_judged_by_every_call_that_could_have_made_it() {
    for (strict_call, is_rolled_back) in [("sh", true), ("a", false)] {
        let session = TestSession::new().await;
        let parent = session.run(&allowing(&json!([])), ApprovalMode::Deny).await;
        let child =
            session.start(stack(&guarding("deny")), ApprovalMode::Deny, Some(&parent)).await;
        let (lax, _strict) = (
            parent.begin("lax", mapped("sh")).await,
            child.begin("strict", mapped(strict_call)).await,
        );
        session.change("guarded");
        parent.finish(lax).await;
        assert_eq!(session.read("guarded").unwrap() == "old", is_rolled_back);
        let blamed = child.bodies::<RolledBack>().await.pop().and_then(|record| record.call_id);
        assert_eq!(blamed.as_deref(), is_rolled_back.then_some("strict"));
    }
}

#[tokio::test]
async fn a_change_that_no_call_explains_is_judged_by_every_run_so_far() {
    let session = TestSession::new().await;
    let parent = session.run(&allowing(&json!([])), ApprovalMode::Deny).await;
    drop(session.start(stack(&guarding("deny")), ApprovalMode::Deny, Some(&parent)).await);
    session.change("guarded");
    parent.pipeline.stop_processes().await.unwrap();
    assert_eq!(session.read("guarded").unwrap(), "old");
}

#[tokio::test]
async fn a_yes_to_one_policys_rule_does_not_lift_anothers_deny_of_the_same_id() {
    let rule = |decision, path| json!({ "id": "same", "decision": decision, "effects": ["write"], "paths": [path] });
    let session = TestSession::new().await;
    let parent = session.run(&allowing(&json!([rule("deny", "guarded")])), ApprovalMode::Yes).await;
    let child = session
        .start(stack(&allowing(&json!([rule("ask", "a")]))), ApprovalMode::Yes, Some(&parent))
        .await;
    let call = child.begin("both", mapped("sh")).await;
    session.change("a");
    session.change("guarded");
    assert_eq!(paths(&child.finish(call).await), "a");
    assert_eq!(session.read("guarded").unwrap(), "old");
}
