//! An `ask` runs only after a yes, and a yes works once.

use glas_core::approval::{Approval, ApprovalMode, ApprovalStatus};
use glas_core::journal::{ApprovalRequested, ToolFinished};
use glas_core::outside::MappedCall;
use glas_core::tool::ToolResult;
use glas_enforce::{Authorization, Executor};
use glas_store::Handover;
use serde_json::{Value, json};

use crate::support::{TestRun, TestSession, allowing, shell};

const APPEND: &str = "echo x >> count";

fn asking() -> Value {
    allowing(&json!([{ "id": "confirm", "decision": "ask", "tools": ["run_terminal_cmd"] }]))
}

fn times_run(session: &TestSession) -> usize {
    session.read("count").map_or(0, |text| text.lines().count())
}

async fn call_answered(
    run: &TestRun<'_>,
    line: &str,
    status: ApprovalStatus,
    for_session: bool,
) -> ToolResult {
    let (call, answer) =
        (shell(line), async { run.answer(&run.question().await, status, for_session).await });
    tokio::join!(run.call(&call), answer).0
}

#[tokio::test]
async fn only_a_yes_lets_the_call_run_and_its_records_come_first() {
    let refused = "tool.decided approval.requested approval.settled tool.finished";
    let approved = "tool.decided approval.requested approval.settled approval.used tool.finished";
    for (mode, answer, kinds, told) in [
        (ApprovalMode::Deny, None, refused, "nobody to ask"),
        (ApprovalMode::Yes, None, approved, "done"),
        (ApprovalMode::Wait, Some(ApprovalStatus::Approved), approved, "done"),
        (ApprovalMode::Wait, Some(ApprovalStatus::Denied), refused, "a person said no"),
        (ApprovalMode::Wait, Some(ApprovalStatus::Withdrawn), refused, "withdrawn"),
    ] {
        let session = TestSession::new().await;
        let run = session.run(&asking(), mode).await;
        let result = match answer {
            Some(status) => call_answered(&run, APPEND, status, false).await,
            None => run.call(&shell(APPEND)).await,
        };
        assert!(result.text.contains(told), "{result:?}");
        assert_eq!(run.kinds().await, kinds);
        assert_eq!(times_run(&session), usize::from(kinds == approved));
    }
}

#[tokio::test]
async fn a_yes_in_advance_never_lifts_a_deny() {
    let session = TestSession::new().await;
    let rules = json!([{ "id": "never", "decision": "deny", "commands": ["echo *"] }]);
    let run = session.run(&allowing(&rules), ApprovalMode::Yes).await;
    assert!(run.call(&shell(APPEND)).await.text.contains("Denied by rule `never`"));
    assert_eq!(
        (run.kinds().await.as_str(), times_run(&session)),
        ("tool.decided tool.finished", 0)
    );
}

#[tokio::test]
async fn only_a_grant_covers_a_repeat_and_only_of_the_same_call() {
    for (for_session, second, total) in
        [(false, APPEND, 1), (true, APPEND, 2), (true, "echo y >> count", 1)]
    {
        let session = TestSession::new().await;
        let run = session.run(&asking(), ApprovalMode::Wait).await;
        call_answered(&run, APPEND, ApprovalStatus::Approved, for_session).await;
        session.run(&asking(), ApprovalMode::Deny).await.call(&shell(second)).await;
        assert_eq!(times_run(&session), total, "{for_session} {second}");
    }
}

/// A run dies while an outside agent's call waits, and a person then answers.
async fn answered_after_a_crash(
    session: &TestSession,
    mapped: MappedCall,
    status: ApprovalStatus,
) -> Approval {
    let run = session.run(&asking(), ApprovalMode::Wait).await;
    let asked = tokio::select! {
        _ = run.authorize("cut", mapped) => panic!("the call did not wait"),
        asked = run.question() => asked,
    };
    run.interrupt().await;
    run.answer(&asked, status, false).await;
    asked
}

async fn resume(session: &TestSession, run: &TestRun<'_>, asked: &Approval) -> Vec<ToolResult> {
    let handover = Handover { approvals: vec![asked.id.clone()], ..Handover::default() };
    run.pipeline.resume_calls(&session.store, &handover, Executor::Agent).await.unwrap()
}

#[tokio::test]
async fn a_call_that_was_approved_after_a_crash_runs_once() {
    for (status, total) in [(ApprovalStatus::Approved, 1), (ApprovalStatus::Denied, 0)] {
        let session = TestSession::new().await;
        let asked = answered_after_a_crash(&session, MappedCall::shell(APPEND, None), status).await;
        for _ in 0..2 {
            resume(&session, &session.run(&asking(), ApprovalMode::Deny).await, &asked).await;
            assert_eq!(times_run(&session), total);
        }
    }
}

#[tokio::test]
async fn an_approved_call_that_only_its_agent_can_run_keeps_its_approval() {
    let session = TestSession::new().await;
    let in_folder = || MappedCall::shell(APPEND, Some("sub"));
    let asked = answered_after_a_crash(&session, in_folder(), ApprovalStatus::Approved).await;

    let run = session.run(&asking(), ApprovalMode::Deny).await;
    let told = resume(&session, &run, &asked).await;
    assert!(told[0].text.contains("Make exactly the same call again"), "{told:?}");
    assert_eq!(run.kinds().await, "");

    let ToolFinished { approval_id, .. } = run.finish(run.begin("repeat", in_folder()).await).await;
    assert_eq!(approval_id, Some(asked.id));
    assert_eq!(run.bodies::<ApprovalRequested>().await, []);
    assert!(matches!(run.authorize("third", in_folder()).await, Authorization::Denied(_)));
}
