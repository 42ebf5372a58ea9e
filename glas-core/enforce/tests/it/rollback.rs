//! A change to a path that a rule names does not stay, however it was made.

use glas_core::approval::ApprovalMode;
use glas_core::journal::{CallStatus, RolledBack, ToolFinished, WorkspaceCheckpointed};
use glas_core::outside::MappedCall;
use glas_journal::Ledger;
use serde_json::{Value, json};

use crate::support::{TestSession, allowing, shell, stack, write};

pub(crate) fn guarding(decision: &str) -> Value {
    allowing(
        &json!([{ "id": "guard", "decision": decision, "effects": ["write"], "paths": ["guarded*"] }]),
    )
}

#[tokio::test]
async fn a_program_cannot_change_what_a_rule_denies() {
    for line in [
        "cp open other && sed -i s/old/new/ guarded",
        "cp open other && rm guarded",
        "mv guarded other",
        "cp open other && cp open guarded-too",
        "cp open other && ln -sf open guarded",
        "cp open other && chmod +x guarded",
    ] {
        let session = TestSession::new().await;
        let before = std::fs::symlink_metadata(session.path("guarded")).unwrap().permissions();
        let run = session.run(&guarding("deny"), ApprovalMode::Yes).await;
        let result = run.call(&shell(line)).await;
        assert!(
            result.is_error && result.text.contains("Rolled back your change to guarded"),
            "{line}: {result:?}"
        );
        assert_eq!(run.kinds().await, "tool.decided effect.rolled_back tool.finished");
        assert_eq!(
            (session.read("guarded").unwrap(), session.read("guarded-too")),
            ("old".into(), None)
        );
        assert_eq!(
            std::fs::symlink_metadata(session.path("guarded")).unwrap().permissions(),
            before
        );
        let stayed = run.bodies::<ToolFinished>().await.remove(0).files;
        assert_eq!(stayed.iter().map(|file| &file.path).collect::<Vec<_>>(), ["other"]);
    }
}

#[tokio::test]
async fn a_change_that_a_rule_asks_about_stays_only_after_a_yes() {
    for (mode, call, content, questions) in [
        (ApprovalMode::Deny, shell("sed -i s/old/new/ guarded"), "old", 1),
        (ApprovalMode::Yes, shell("sed -i s/old/new/ guarded"), "new", 1),
        // It was approved beforehand, so it is not asked about again.
        (ApprovalMode::Yes, write("guarded"), "new", 1),
    ] {
        let session = TestSession::new().await;
        let run = session.run(&guarding("ask"), mode).await;
        run.call(&call).await;
        assert_eq!(session.read("guarded").unwrap(), content);
        assert_eq!(run.kinds().await.matches("approval.requested").count(), questions);
    }
}

#[tokio::test]
async fn a_background_change_is_checked_when_the_run_ends() {
    let session = TestSession::new().await;
    let run = session.run(&guarding("deny"), ApprovalMode::Deny).await;
    session.change("guarded");
    session.change("open");
    run.pipeline.stop_processes().await.unwrap();
    assert_eq!(session.read("guarded").unwrap(), "old");
    assert_eq!(run.bodies::<RolledBack>().await[0].call_id, None);
    assert_eq!(run.bodies::<WorkspaceCheckpointed>().await[0].files[0].path, "open");
}

#[tokio::test]
async fn a_read_only_run_keeps_nothing() {
    let session = TestSession::new().await;
    let run =
        session.start(stack(&allowing(&json!([]))).read_only(true), ApprovalMode::Yes, None).await;
    assert!(run.call(&write("other")).await.text.contains("glas.read-only"));
    run.call(&shell("cp open other && rm open")).await;
    assert_eq!((session.read("open").unwrap(), session.read("other")), ("old".into(), None));
}

#[tokio::test]
async fn a_call_that_was_cut_is_checked_with_nobody_to_ask() {
    let session = TestSession::new().await;
    let run = session.run(&guarding("ask"), ApprovalMode::Yes).await;
    drop(run.begin("cut", MappedCall::shell("make", None)).await);
    session.change("guarded");
    session.change("open");
    let id = run.recorder.run_id().to_owned();
    let ledger = session.store.read(move |store| Ledger::read(store, &id)).await.unwrap();
    run.changes.check_after_stop(ledger.open_calls()).await.unwrap();
    assert_eq!(session.read("guarded").unwrap(), "old");
    let ToolFinished { status, files, .. } = run.bodies().await.remove(0);
    assert_eq!((status, files.len(), files[0].path.as_str()), (CallStatus::Unknown, 1, "open"));
}

#[tokio::test]
async fn whatever_programs_do_the_guarded_files_stay_and_the_others_follow_them() {
    let mut random = fastrand::Rng::with_seed(61);
    let names = ["guarded", "guarded-too", "open", "other"];
    let session = TestSession::new().await;
    let run = session.run(&guarding("deny"), ApprovalMode::Yes).await;
    for round in 0..60 {
        let call = run.begin(&format!("call-{round}"), MappedCall::shell("make", None)).await;
        for _ in 0..random.usize(1..4) {
            let [from, to] = [(); 2].map(|()| random.choice(names).unwrap());
            // A file that is not there cannot be moved or removed, which is as good a round as any.
            let _ = match random.u8(..3) {
                0 => std::fs::rename(session.path(from), session.path(to)),
                1 => std::fs::remove_file(session.path(from)),
                _ => std::fs::write(session.path(to), format!("round {round}")),
            };
        }
        let expected = [Some("old".into()), None, session.read("open"), session.read("other")];
        run.finish(call).await;
        assert_eq!(names.map(|name| session.read(name)), expected, "round {round}");
    }
    assert!(run.bodies::<RolledBack>().await.len() > 10);
}
