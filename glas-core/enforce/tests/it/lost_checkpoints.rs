//! A power cut can lose the end of the checkpoints' log, while the store still counts it as checked.

use glas_checkpoint::ScanMode;
use glas_core::approval::ApprovalMode;
use glas_core::journal::WorkspaceCheckpointed;

use crate::rollback::guarding;
use crate::support::{TestSession, write};

#[tokio::test]
async fn wherever_the_log_ends_nothing_skips_policy_and_no_work_is_lost() {
    let names = ["a", "b", "c"];
    for (kept, torn_bytes) in [(3, 0), (2, 0), (2, 5), (1, 0), (0, 0), (0, 60)] {
        let session = TestSession::new().await;
        let run = session.run(&guarding("deny"), ApprovalMode::Deny).await;
        let length = || std::fs::metadata(session.log()).unwrap().len();
        let mut lengths = vec![length()];
        for name in names {
            run.call(&write(name)).await;
            lengths.push(length());
        }
        assert_eq!(session.checked().await, 3);
        drop(run);
        let log = std::fs::File::options().write(true).open(session.log()).unwrap();
        log.set_len(lengths[kept] + torn_bytes).unwrap();
        session.change("guarded");

        // This one dies between its first scan and its check.
        let run = session.run(&guarding("deny"), ApprovalMode::Deny).await;
        assert_eq!(run.notices().await.iter().any(|notice| notice.contains("were lost")), kept < 3);
        run.changes.files().with(|files| files.checkpoint(ScanMode::Full)).await.unwrap();
        drop(run);

        let run = session.run(&guarding("deny"), ApprovalMode::Deny).await;
        run.changes.check_unclaimed(ScanMode::Full).await.unwrap();
        assert_eq!(session.read("guarded").unwrap(), "old", "{kept} checkpoints were kept");
        let found = run.bodies::<WorkspaceCheckpointed>().await.remove(0).files;
        assert_eq!(found.iter().map(|file| &file.path).collect::<Vec<_>>(), names[kept..]);
        let checked = session.checked().await;
        let all = run.changes.files().with(move |files| files.changes(0, checked)).await.unwrap();
        assert_eq!(all.iter().map(|change| change.label().path).collect::<Vec<_>>(), names);
    }
}
