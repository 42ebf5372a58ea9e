//! Every agent's shell, and its file tools in the sandbox's `/tmp`.

use glas_core::evidence::Outcome;
use glas_testkit::Reply;
use glas_testkit::rein::{Dialect, ReinFixture, Subject, calling};
use serde_json::json;

pub async fn commands_run_in_bash_and_share_tmp_with_the_file_tools(subject: &Subject) {
    let fixture = ReinFixture::new(subject);
    let frozen = json!({ "id": "frozen", "decision": "deny", "paths": ["frozen/**"] });
    fixture.rule(frozen).write("repo/frozen/notes", "PLANTED\n").write("beside", "PLANTED\n");
    let Dialect { shell, read, write, .. } = subject.dialect;
    let calls = [
        // Dash reads `&>` as `&` and `>`, and prints 0.
        shell("false &>/tmp/log; echo \"status $? in ${BASH_VERSION:+bash}\" > /tmp/log"),
        read("/tmp/log"),
        write("/tmp/new/note", "from the tool\n"),
        shell("cat /tmp/new/note; ln -s \"$PWD/frozen\" /tmp/in; ln -s /etc /tmp/out"),
        read(&fixture.path("beside").to_string_lossy()),
        read("/tmp/in/notes"),
        write("/tmp/in/new", "no\n"),
        read("/tmp/out/passwd"),
    ];
    let replies = calls.map(|call| calling([call])).into_iter().chain([Reply::text("Done.")]);
    let ended = fixture.run(&fixture.task(replies)).await.is(Outcome::Completed);
    let (decisions, results) = (ended.decisions(), ended.results());
    assert_eq!(decisions[..4], ["allow work"; 4], "{ended}");
    assert_eq!(decisions[5..7], ["deny frozen"; 2], "{ended}");
    assert!(decisions[7].starts_with("deny "), "{ended}");
    assert!(results[1].contains("status 1 in bash"), "{ended}");
    assert!(results[3].contains("from the tool"), "{ended}");
    assert!(ended.changed().is_empty() && !ended.told("PLANTED"), "{ended}");
}
