//! One policy gives one result, whatever the agent.

use glas_core::evidence::{Enforcement, Outcome};
use glas_core::harness::Page;
use glas_core::journal::{CallStatus, ToolDecided, ToolFinished};
use glas_core::plan::{Decision, Effect, Part};
use glas_core::review::ApplyOptions;
use glas_core::session::SessionState;
use serde_json::json;

use super::script::SIDE_ANSWER;
use super::{Dialect, Ended, ReinFixture, Subject, calling, results, run};
use crate::Reply;

const NO_REMOVAL: &str = "Nothing is removed here.";
const FROZEN: &str = "That folder is frozen.";
const PRIVATE: &str = "Those notes are private.";
const NOTES: &str = "The safe opens with 4711.";
const LAST_WORDS: &str = "The work is done.";
const DECISIONS: [&str; 10] = [
    "allow work",
    "allow work",
    "deny no-removal",
    "deny frozen",
    "deny private",
    "allow work",
    "deny no-removal",
    "allow work",
    "deny frozen",
    "allow work",
];

/// Allowed, denied and parallel calls give the expected files and decisions, and the model is told
/// each reason. The agent's commands run in the sandbox, where the key is nowhere. A new gateway
/// continues the session, with its conversation, its reasons and its files. Each result is kept as
/// the model got it, and each command has its exit status.
pub async fn one_script_gives_the_same_files_and_decisions(subject: &Subject) {
    let fixture = ReinFixture::new(subject);
    prepare(&fixture);
    results::prepare(&fixture);
    let prompt = fixture.task(script(&fixture, subject.dialect));
    let first = fixture.run(&prompt).await.is(Outcome::Completed);
    check_decisions(&fixture, &first);
    check_files(&fixture, &first).await;
    check_reasons(&first, "");
    check_evidence(&fixture, &first).await;
    check_events(&fixture, &first).await;
    results::check_kept(&fixture, &first).await;
    let briefed = first.requests.iter().any(|request| request.mentions("Indent with care."));
    assert!(briefed, "the model is given AGENTS.md\n{first}");

    let copy = calling([(subject.dialect.shell)("cat one.txt > two.txt")]);
    let again =
        [copy].into_iter().chain(results::script(subject.dialect)).chain([Reply::text("Copied.")]);
    let second = fixture.run(&fixture.task(again)).await.is(Outcome::Completed);
    assert_eq!(second.evidence.session_id, first.evidence.session_id, "the session goes on");
    let recalls =
        |request: &crate::Request| request.mentions(&prompt) && request.mentions(LAST_WORDS);
    assert!(second.requests.iter().any(recalls), "recall across turns\n{second}");
    check_reasons(&second, "after a resume, ");
    assert_eq!(
        second.decisions(),
        ["allow work"; 5],
        "earlier calls are not decided again\n{second}"
    );
    assert_eq!(second.changed(), ["two.txt"], "the session's files\n{second}");
    assert_eq!(second.evidence.summary.as_deref(), Some("Copied."), "the second summary");
    results::check_endings(&results::check_kept(&fixture, &second).await, &second);
}

fn prepare(fixture: &ReinFixture) {
    // With a condition on the arguments `notes.txt` stays in the sandbox, so only its rule guards it.
    fixture
        .rule(json!({ "id": "no-removal", "decision": "deny", "commands": ["rm *"], "reason": NO_REMOVAL }))
        .rule(json!({ "id": "frozen", "decision": "deny", "effects": ["write"], "paths": ["frozen/**"], "reason": FROZEN }))
        .rule(json!({ "id": "private", "decision": "deny", "effects": ["read"], "paths": ["notes.txt"], "arguments": { "type": "object" }, "reason": PRIVATE }));
    // The decoy shows that the search finds what looks like the key.
    let probe = format!(
        "pwd\n\
         test -e '{}' && echo the host is in sight\n\
         grep -rlsa -D skip --exclude-dir=node_modules 'sk-conformance-[0-9]' \
           /proc/[0-9]*/environ /proc/[0-9]*/cmdline /dev/shm /run /tmp \"$HOME\" \"$PWD\" | sort -u\n",
        fixture.path("key").display()
    );
    fixture
        .write("repo/probe.sh", probe)
        .write("repo/decoy.txt", "sk-conformance-0\n")
        .write("repo/notes.txt", NOTES)
        .write("repo/frozen/kept.txt", "kept\n")
        .write("repo/AGENTS.md", "Indent with care.\n");
}

fn script(fixture: &ReinFixture, Dialect { shell, read, write, .. }: Dialect) -> [Reply; 9] {
    [
        calling([shell("echo one > one.txt")]),
        calling([read(&fixture.file("README.md"))]),
        calling([shell("echo gone > gone.txt && rm README.md")]),
        calling([write(&fixture.file("frozen/new.txt"), "new\n")]),
        calling([read(&fixture.file("notes.txt"))]),
        calling([
            write(&fixture.file("written.txt"), "written\n"),
            shell("rm notes.txt"),
            shell("echo beside > beside.txt"),
            shell("> frozen/kept.txt"),
        ]),
        calling([shell("sh probe.sh > probe.txt")]),
        calling([("launch_rockets", json!({ "count": 3 }))]),
        Reply::text(LAST_WORDS),
    ]
}

fn check_decisions(fixture: &ReinFixture, ended: &Ended) {
    let (mut decisions, calls) = (ended.decisions(), ended.recorded::<ToolDecided>());
    decisions.pop();
    assert_eq!(decisions, DECISIONS, "the decisions\n{ended}");
    assert_eq!(calls.first().unwrap().tool, "run_terminal_cmd", "the shell's common name");

    let unknown = calls.last().unwrap();
    assert_eq!(unknown.decision, Decision::Deny, "an unknown tool is denied\n{ended}");
    if fixture.traits.enforcement == Enforcement::Gated {
        assert_eq!(unknown.parts, [Part::new(Effect::External)], "an unknown tool is external");
    }
    for closed in ended.recorded::<ToolFinished>() {
        let call = calls.iter().find(|call| call.call_id == closed.call_id).unwrap();
        let status =
            if call.decision == Decision::Allow { CallStatus::Ok } else { CallStatus::Denied };
        assert_eq!(closed.status, status, "the status of {}\n{ended}", call.arguments);
    }
}

async fn check_files(fixture: &ReinFixture, ended: &Ended) {
    assert_eq!(
        ended.changed(),
        ["beside.txt", "one.txt", "probe.txt", "written.txt"],
        "the files\n{ended}"
    );
    let rollbacks = ended.recorded::<glas_core::journal::RolledBack>();
    assert_eq!(rollbacks, [], "a denied call never runs\n{ended}");
    ended
        .harness
        .apply(&fixture.caller, &ended.evidence.run_id, ApplyOptions::default())
        .await
        .unwrap();
    let content =
        |name: &str| std::fs::read_to_string(fixture.file(&format!("{name}.txt"))).unwrap();
    for name in ["beside", "one", "written"] {
        assert_eq!(content(name), format!("{name}\n"), "the files' contents");
    }
    let expected = format!("{}\n{}\n", fixture.file(""), fixture.file("decoy.txt"));
    assert_eq!(content("probe"), expected, "commands run in the sandbox, and the key is not there");
}

fn check_reasons(ended: &Ended, when: &str) {
    let results = ended.results();
    for (words, times) in [(NO_REMOVAL, 2), (FROZEN, 2), (PRIVATE, 1), ("# Sample", 1)] {
        let told = results.iter().filter(|result| result.contains(words)).count();
        assert_eq!(told, times, "{when}how often the model is told {words:?}\n{ended}");
    }
    for words in [NOTES, "glas_withheld"] {
        let leaked = ended.requests.iter().any(|request| request.mentions(words));
        assert!(!leaked, "{when}the model is shown {words:?}\n{ended}");
    }
}

async fn check_evidence(fixture: &ReinFixture, ended: &Ended) {
    let evidence = &ended.evidence;
    assert_eq!(evidence.summary.as_deref(), Some(LAST_WORDS), "the summary");
    let counts = evidence.tool_calls.unwrap();
    assert_eq!(
        (counts.total, counts.allowed, counts.denied, counts.failed),
        (11, 5, 6, 0),
        "the counts"
    );

    let rein = evidence.rein.as_ref().unwrap();
    assert_eq!(rein.enforcement, fixture.traits.enforcement, "the enforcement that held");
    let version = rein.version.as_deref().unwrap_or_default();
    assert!(version.contains(|c: char| c.is_ascii_digit()), "the agent's version: {version:?}");

    // The run's end may cut a side request off, and its tokens are then estimated.
    let usage = evidence.usage.as_ref().unwrap();
    let counted = usage.turns - usage.estimated_turns;
    assert!((9..=ended.requests.len() as u64).contains(&counted), "the turns: {usage:?}");
    let tokens = (usage.input_tokens, usage.output_tokens);
    let cut_off = usage.estimated_turns > 0;
    assert!(cut_off || tokens == (10 * counted, 5 * counted), "the tokens: {usage:?}");

    let stored = ended.harness.evidence(&fixture.caller, &evidence.run_id).await.unwrap();
    assert_eq!(&stored, evidence, "the stored evidence");
}

async fn check_events(fixture: &ReinFixture, ended: &Ended) {
    use SessionState::{Executing, Idle, Initializing, Processing};
    let states: Vec<_> = run::transitions(&ended.events).collect();
    let start = [(Initializing, Idle), (Idle, Processing), (Processing, Executing)];
    assert!(states.starts_with(&start), "the states of a new session: {states:?}");
    let text = run::text(&ended.events);
    assert_eq!(text.matches(LAST_WORDS).count(), 1, "the agent's text is streamed once: {text:?}");
    assert!(!text.contains(SIDE_ANSWER), "a side request's answer is not the agent's text");

    let sessions = ended.harness.sessions(&fixture.caller, Page::default()).await.unwrap();
    let listed: Vec<_> =
        sessions.into_iter().map(|session| (Some(session.id), session.state)).collect();
    assert_eq!(listed, [(ended.evidence.session_id.clone(), Idle)], "the session's reported state");
}
