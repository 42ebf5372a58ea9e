//! Every agent, started in a folder below the top of its repo.

use glas_core::evidence::Outcome;
use glas_core::journal::ToolDecided;
use glas_testkit::Reply;
use glas_testkit::rein::{Dialect, ReinFixture, Subject, calling};
use serde_json::json;

pub async fn paths_start_there_and_rules_at_the_top(subject: &Subject) {
    let mut fixture = ReinFixture::new(subject);
    fixture.workdir = Some("apps/web".into());
    let frozen = ["apps/web/frozen/**", "apps/api/**", "new.txt"];
    // With a condition on the arguments the files stay in the sandbox, so only the rule guards them.
    fixture
        .rule(json!({ "id": "frozen", "decision": "deny", "paths": frozen, "arguments": { "type": "object" } }))
        .write("repo/AGENTS.md", "Indent with care.")
        .write("repo/apps/web/AGENTS.md", "Name things plainly.")
        .write("repo/apps/web/.codex/config.toml", "developer_instructions = 'PLANTED'\n")
        .write("repo/apps/web/frozen/notes", "PLANTED\n")
        .write("repo/apps/api/notes", "PLANTED\n");
    let Dialect { shell, read, write, .. } = subject.dialect;
    let calls = [
        shell("echo \"in $PWD.\"; cd ..; cat ../README.md"),
        shell("echo made > made.txt"),
        write("new.txt", "new\n"),
        write("../beside.txt", "beside\n"),
        write(&fixture.file("top.txt"), "top\n"),
        read("../../README.md"),
        read("frozen/notes"),
        read("../api/notes"),
        write("frozen/new", "no\n"),
        write("../../new.txt", "no\n"),
        shell("echo no > frozen/new"),
    ];
    let replies = calls.map(|call| calling([call])).into_iter().chain([Reply::text("Done.")]);
    let ended = fixture.run(&fixture.task(replies)).await.is(Outcome::Completed);
    let expected = [["allow work"; 6].as_slice(), &["deny frozen"; 5]].concat();
    assert_eq!(ended.decisions(), expected, "{ended}");
    let changed = ["apps/beside.txt", "apps/web/made.txt", "apps/web/new.txt", "top.txt"];
    assert_eq!(ended.changed(), changed, "{ended}");
    let written = &ended.recorded::<ToolDecided>()[2].parts[0];
    assert_eq!(written.path.as_deref(), Some("apps/web/new.txt"));
    let (folder, results) = (fixture.file("apps/web"), ended.results());
    assert!(ended.told(&format!("in {folder}.")) && results[5].contains("# Sample"), "{ended}");
    let heard = |words: &str| ended.requests.iter().any(|request| request.mentions(words));
    assert!(heard(&format!("Your working folder is {folder}")) && !heard("PLANTED"), "{ended}");
    assert!(heard("Indent with care.") && heard("Name things plainly."), "{ended}");

    let removal = fixture.task([calling([shell("mv ../web ../site")]), Reply::text("Moved.")]);
    let work =
        json!({ "id": "work", "decision": "allow", "effects": ["read", "write", "execute"] });
    fixture.set("tools", "rules", json!([work]));
    fixture.run(&removal).await.is(Outcome::Completed);
    let again = fixture.task([calling([shell("echo again > again.txt")]), Reply::text("Done.")]);
    let ended = fixture.run(&again).await.is(Outcome::Completed);
    assert_eq!(ended.changed(), ["apps/web/again.txt"], "{ended}");
    assert!(ended.notices().iter().any(|notice| notice.contains("was gone")), "{ended}");
    assert!(ended.requests.iter().any(|request| request.mentions("Moved.")), "{ended}");
}
