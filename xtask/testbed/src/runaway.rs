//! A real outside agent whose command reaches the sandbox's limit on memory.

use glas_core::evidence::Outcome;
use glas_testkit::Reply;
use glas_testkit::rein::{ReinFixture, Subject, calling};
use serde_json::json;

/// The command has a bound of its own, a little above the limit.
pub async fn an_agent_outlives_its_runaway_and_is_told_why(subject: &Subject) {
    let fixture = ReinFixture::new(subject);
    fixture.set("sandboxes", "config", json!({ "limits": { "total_memory_mib": 1200 } }));
    fixture.write("repo/take.py", "import time\nkept = b'x' * (1250 << 20)\ntime.sleep(25)\n");
    let calls = ["python3 take.py", "echo alive-$((6*7))"].map(subject.dialect.shell);
    let replies = calls.into_iter().map(|call| calling([call])).chain([Reply::text("Done.")]);
    let ended = fixture.run(&fixture.task(replies)).await.is(Outcome::Completed);
    assert!(ended.told("limit of 1200 MiB of memory") && ended.told("alive-42"), "{ended}");
    assert!(ended.notices().concat().contains("stopped `python3`"), "{ended}");
}
