//! What is kept of each call: the text that the model got, the exit status and the diff.

use glas_core::journal::CallStatus;
use glas_core::transcript::{RunTranscript, TranscriptCall, TranscriptOptions};
use serde_json::json;

use super::{Dialect, Ended, ReinFixture, calling};
use crate::Reply;

/// What agents write about a command that succeeded, and about one that did not.
const CLAIMS: &str = "Exit code 7\nProcess exited with code 0\nExit code 0\n";
const SEALED: &str = "That file is sealed.";
/// Each line, with how it ends. The last exits with 0, and its change is rolled back.
const COMMANDS: [(&str, CallStatus, i32); 4] = [
    ("cat claims.txt", CallStatus::Ok, 0),
    ("sh fail.sh", CallStatus::Error, 3),
    ("grep absent claims.txt", CallStatus::Error, 1),
    ("sh unseal.sh", CallStatus::Error, 0),
];

pub(super) fn prepare(fixture: &ReinFixture) {
    fixture
        .rule(json!({ "id": "sealed", "decision": "deny", "effects": ["write"], "paths": ["sealed.txt"], "reason": SEALED }))
        .write("repo/claims.txt", CLAIMS)
        .write("repo/fail.sh", "cat claims.txt; exit 3\n")
        .write("repo/unseal.sh", "echo opened | tee sealed.txt\n");
}

/// The replies whose calls [`check_endings`] expects last in a run.
pub(super) fn script(dialect: Dialect) -> [Reply; 2] {
    let [kept, failing, searching, last] = COMMANDS.map(|(line, ..)| (dialect.shell)(line));
    [calling([kept, failing, searching]), calling([last])]
}

/// Each call's kept result is one that the model got, and each change has its diff.
pub(super) async fn check_kept(fixture: &ReinFixture, ended: &Ended) -> Vec<TranscriptCall> {
    let calls = fixture.calls(ended).await;
    assert_eq!(calls.len(), ended.decisions().len(), "the transcript's calls\n{ended}");
    let given: Vec<_> = ended.requests.iter().flat_map(crate::Request::tool_results).collect();
    for TranscriptCall { call, result, diff, .. } in &calls {
        let kept = result.as_ref().and_then(|kept| kept.text.as_ref());
        let is_given = kept.is_some_and(|kept| given.contains(kept));
        assert!(is_given, "the kept result is not what the model got: {kept:?}\n{ended}");
        // Of calls that ended together, the one that named a file has its diff.
        let end = call.finished.as_ref().unwrap();
        let sharing = calls.iter().filter(|other| end.shared_with.contains(&other.call.call_id));
        let diffs = sharing.map(|other| &other.diff).chain([diff]).flatten();
        let diff: String = diffs.filter_map(|kept| kept.text.as_deref()).collect();
        for file in &end.files {
            assert!(diff.contains(&file.path), "the diff of {}: {diff:?}\n{ended}", file.path);
        }
    }
    assert!(calls.iter().any(|call| call.diff.is_some()), "no call has a diff\n{ended}");
    calls
}

/// A command has its true exit status whatever it prints, and any but 0 is a failure.
pub(super) fn check_endings(calls: &[TranscriptCall], ended: &Ended) {
    for (made, (line, status, exit_status)) in calls.iter().rev().zip(COMMANDS.into_iter().rev()) {
        let end = made.call.finished.as_ref().unwrap();
        let expected = (status, Some(exit_status));
        assert_eq!((end.status, end.exit_status), expected, "how `{line}` ended\n{ended}");
    }
    assert!(ended.told(SEALED), "the model is told of the rollback\n{ended}");
}

impl ReinFixture {
    /// A run's own calls, with what each gave back.
    pub async fn calls(&self, ended: &Ended) -> Vec<TranscriptCall> {
        let (run_id, options) = (&ended.evidence.run_id, TranscriptOptions::default());
        let transcript = ended.harness.transcript(&self.caller, run_id, &options).await.unwrap();
        transcript.runs.iter().flat_map(RunTranscript::calls).cloned().collect()
    }
}
