//! Calls that a rule puts to a person.

use glas_core::approval::{Answer, ApprovalMode, Choice};
use glas_core::evidence::Outcome;
use glas_core::harness::RunFilter;
use glas_core::journal::{ApprovalRequested, ToolDecided, bodies};
use glas_core::plan::Decision;
use glas_core::rein::Capability;
use glas_core::session::SessionState;
use serde_json::json;

use super::{Dialect, ReinFixture, Subject, calling, processes, run};
use crate::Reply;

/// Nothing happens until the answer. A grant for the session covers the same call again, and the
/// model is told the comment of a refusal.
pub async fn an_ask_waits_for_its_answer(subject: &Subject) {
    let mut fixture = ReinFixture::new(subject);
    fixture.approvals = ApprovalMode::Wait;
    fixture
        .rule(json!({ "id": "ci", "decision": "ask", "effects": ["write"], "paths": ["ci/**"] }));
    let write = |path| calling([(subject.dialect.write)(&fixture.file(path), "checked\n")]);
    let replies =
        [write("ci/granted"), write("ci/granted"), write("ci/refused"), Reply::text("Done.")];
    let mut run = fixture.start(&fixture.task(replies)).await;

    let approval = run.approval(0).await;
    assert_eq!((&*approval.rule, approval.after_the_fact), ("ci", false), "it asks beforehand");
    let latest = |events: &[_]| run::transitions(events).last().map(|(_, state)| state);
    let waiting =
        |events: &[_]| latest(events).filter(|state| *state == SessionState::WaitingApproval);
    run.until("the state waiting_approval", waiting).await;
    let pending = run.harness.approvals(&fixture.caller).await.unwrap();
    assert_eq!(pending, std::slice::from_ref(&approval), "the approval is listed");
    let written =
        || processes::files(&fixture.path("glas")).iter().any(|file| file.ends_with("ci/granted"));
    assert!(!written(), "the call ran before its answer");
    run.decide(&approval, Answer { choice: Choice::ApproveForSession, comment: None }).await;

    let approval = run.approval(1).await;
    assert!(written(), "the approved call ran");
    let asked = approval.arguments.to_string();
    assert!(asked.contains("ci/refused"), "a grant for the session is not asked again: {asked}");
    let comment = Some("Not on a Friday.".to_owned());
    run.decide(&approval, Answer { choice: Choice::Deny, comment }).await;

    let ended = run.finish().await.is(Outcome::Completed);
    assert_eq!(ended.changed(), ["ci/granted"], "the files\n{ended}");
    assert!(ended.told("Not on a Friday."), "the model is told the comment\n{ended}");
    let counts = ended.evidence.tool_calls.unwrap();
    assert_eq!((counts.approved, counts.denied), (2, 1), "the counts\n{ended}");
}

/// A rule on the shell binds the agent's own shell and its subagent's, and with nobody to ask
/// neither holds the run up.
pub async fn an_ask_with_nobody_there_is_denied(subject: &Subject) {
    let fixture = ReinFixture::new(subject);
    fixture.rule(json!({ "id": "shell", "decision": "ask", "tools": ["run_terminal_cmd"] }));
    let Dialect { shell, subagent, join, .. } = subject.dialect;
    let delegates = fixture.has(Capability::Subagents);
    assert!(subagent.is_some() || !delegates, "the dialect has no subagent call");
    let child =
        fixture.task([calling([shell("touch child.txt")]), Reply::text("The child gave up.")]);
    let prompt = fixture.task_with(move |_, results| {
        match (results, subagent.filter(|_| delegates), join) {
            ([], ..) => calling([shell("touch parent.txt")]),
            ([_], Some(subagent), _) => calling([subagent(&child)]),
            ([_, started], _, Some(join)) => calling([join(started)]),
            _ => Reply::text("Done."),
        }
    });
    let ended = fixture.run(&prompt).await.is(Outcome::Completed);

    // A subagent may be a run of its own.
    let mut asked = Vec::new();
    for evidence in ended
        .harness
        .runs(&fixture.caller, RunFilter::default(), glas_core::harness::Page::default())
        .await
        .unwrap()
    {
        let journal = ended.harness.journal(&fixture.caller, &evidence.run_id).await.unwrap();
        let calls = bodies::<ToolDecided>(&journal.records).unwrap().into_iter();
        let calls = calls.filter(|call| call.decision == Decision::Ask);
        asked.extend(calls.map(|call| call.arguments.get("command").unwrap().to_string()));
    }
    asked.sort();
    let expected = [r#""touch child.txt""#, r#""touch parent.txt""#];
    let expected: Vec<_> = expected.into_iter().skip(usize::from(!delegates)).collect();
    assert_eq!(asked, expected, "each shell call is decided\n{ended}");
    assert!(ended.changed().is_empty(), "no shell call ran\n{ended}");
    let reported = ended.requests.iter().any(|request| request.mentions("The child gave up."));
    assert_eq!(reported, delegates, "the subagent reports to its parent\n{ended}");
    assert_eq!(ended.evidence.summary.as_deref(), Some("Done."), "the summary is the parent's");
}

/// The agent's own traffic raises no question and no notice. A command's does, and the model is told
/// the answer, which its client does not show.
pub async fn only_a_commands_host_is_asked_about(subject: &Subject) {
    let mut fixture = ReinFixture::new(subject);
    fixture.approvals = ApprovalMode::Wait;
    fixture.set("sandboxes", "config.unlisted_hosts", "ask");
    let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let host = format!("localhost:{}", server.local_addr().unwrap().port());
    let fetch =
        calling([(subject.dialect.shell)(&format!("curl -s --noproxy none https://{host}"))]);
    let mut run = fixture.start(&fixture.task([fetch, Reply::text("Done.")])).await;

    let approval = run.approval(0).await;
    assert_eq!(approval.host(), Some(&*host), "name the agent's own hosts in its traits");
    let comment = Some("Use the copy in vendor.".to_owned());
    run.decide(&approval, Answer { choice: Choice::Deny, comment }).await;

    let ended = run.finish().await.is(Outcome::Completed);
    assert_eq!(ended.recorded::<ApprovalRequested>().len(), 1, "the questions\n{ended}");
    let refusals = ended.notices().into_iter().filter(|it| it.starts_with("refused a connection"));
    assert_eq!(refusals.count(), 1, "the refusals that are shown\n{ended}");
    assert!(ended.told("Use the copy in vendor."), "the model is told the comment\n{ended}");
}
