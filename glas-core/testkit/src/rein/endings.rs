//! Runs that do not simply finish.

use glas_core::Code;
use glas_core::evidence::{Enforcement, Outcome};
use glas_core::journal::{CallStatus, ToolFinished};
use glas_core::rein::Capability;

use super::script::SIDE_ANSWER;
use super::{Ended, ReinFixture, Run, Subject, calling, processes, run};
use crate::Reply;
use crate::sandbox::Sleeper;

/// One session is interrupted in a command, interrupted in a reply whose text has already reached
/// the caller, and crashes. No process is left, not even a detached one, and it can still go on.
pub async fn a_session_outlives_interrupts_and_a_crash(subject: &Subject) {
    let fixture = ReinFixture::new(subject);
    let (sleeper, shell) = (Sleeper::default(), subject.dialect.shell);
    let hold = format!(
        "echo begun > begun.txt\ntrap '' TERM INT HUP\nsetsid {0} &\n{0}\n",
        sleeper.command()
    );
    fixture.write("repo/hold.sh", hold);
    // Some agents stop waiting for a command, and ask the model again.
    let holding = || fixture.task([calling([shell("sh hold.sh")]), Reply::hang()]);

    let first = holding();
    let ended = held(&fixture, &first, &sleeper).await.cancel().await.is(Outcome::Cancelled);
    assert_eq!(sleeper.count(), 0, "processes after an interrupt");
    assert_eq!(ended.changed(), ["begun.txt"], "an interrupted call's changes\n{ended}");
    let denied =
        ended.recorded().iter().any(|call: &ToolFinished| call.status == CallStatus::Denied);
    assert!(!denied, "an interrupted call is not recorded as one that never ran");

    // The last word may be held, as the possible start of a secret.
    let mut run = fixture.start(&fixture.task([Reply::stalled("Thinking aloud, and ")])).await;
    let streamed = |events: &[_]| run::text(events).contains("Thinking aloud").then_some(());
    run.until("the text of a reply that has not ended", streamed).await;
    let ended = run.cancel().await.is(Outcome::Cancelled);
    let recalled = ended.requests.iter().any(|request| request.mentions(&first));
    let said = !ended.notices().is_empty();
    assert!(recalled || said, "an interrupted conversation is lost without a notice\n{ended}");

    let run = held(&fixture, &holding(), &sleeper).await;
    // A mediated rein has nothing of its own in the sandbox, so the sandbox itself crashes.
    let (from, code) = match fixture.traits.enforcement {
        Enforcement::Mediated => (1, Code::SANDBOX_LOST),
        _ => (2, Code::AGENT_FAILED),
    };
    processes::kill_from(&fixture.path(""), from);
    let ended = run.finish().await.is(Outcome::Failed);
    assert_eq!(error_code(&ended), Some(&code), "the error of a crash\n{ended}");

    let replies = [calling([shell("mv begun.txt ended.txt")]), Reply::text("Back again.")];
    let ended = fixture.run(&fixture.task(replies)).await.is(Outcome::Completed);
    assert_eq!(ended.changed(), ["begun.txt", "ended.txt"], "work after a crash\n{ended}");
    assert_eq!(ended.evidence.summary.as_deref(), Some("Back again."), "the summary after a crash");
}

/// The limit holds wherever the agent is by then: still starting, or waiting for a silent model.
pub async fn the_time_limit_ends_the_run(subject: &Subject) {
    let fixture = ReinFixture::new(subject);
    fixture.set("profiles", "limits.timeout_seconds", 2);
    let ended = fixture.run(&fixture.task([Reply::hang()])).await.is(Outcome::LimitExceeded);
    let error = ended.evidence.error.unwrap();
    assert!(error.message.contains("timeout_seconds"), "the limit is named: {error}");
}

/// The provider finds the conversation too long until it has been summarized. A rein with the
/// capability `compact` does that and goes on; any other fails.
pub async fn an_overflow_is_compacted_or_reported(subject: &Subject) {
    let fixture = ReinFixture::new(subject);
    let shell = subject.dialect.shell;
    let prompt = fixture.task_with(move |request, results| {
        let last = request.user_messages().pop().unwrap_or_default().to_lowercase();
        if request.mentions(SIDE_ANSWER) {
            Reply::text("Done, in fewer words.")
        } else if !results.is_empty() && last.contains("summar") {
            Reply::text(SIDE_ANSWER)
        } else if results.len() < 3 {
            calling([shell(&format!("seq 300 | tee part{}.txt", results.len()))])
        } else {
            Reply::overflow()
        }
    });
    let ended = fixture.run(&prompt).await;
    assert_eq!(ended.changed(), ["part0.txt", "part1.txt", "part2.txt"], "the files\n{ended}");
    if fixture.has(Capability::Compact) {
        let ended = ended.is(Outcome::Completed);
        let summary = ended.evidence.summary.as_deref();
        assert_eq!(summary, Some("Done, in fewer words."), "the run goes on after compaction");
    } else {
        let ended = ended.is(Outcome::Failed);
        let clear = [Some(&Code::CONTEXT_OVERFLOW), Some(&Code::AGENT_FAILED)];
        assert!(clear.contains(&error_code(&ended)), "the error of an overflow\n{ended}");
    }
}

async fn held<'a>(fixture: &'a ReinFixture, prompt: &str, sleeper: &Sleeper) -> Run<'a> {
    let mut run = fixture.start(prompt).await;
    run.until("the start of a command", |_| (sleeper.count() == 2).then_some(())).await;
    assert!(processes::sandboxed(&fixture.path("")).len() > 2, "the command runs in the sandbox");
    run
}

fn error_code(ended: &Ended) -> Option<&Code> {
    ended.evidence.error.as_ref().map(|error| &error.code)
}
