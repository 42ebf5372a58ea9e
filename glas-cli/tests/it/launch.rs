//! The gateway's side of a launch: its turns, and what happens between them.

mod agent;

use glas_core::approval::ApprovalStatus;
use glas_core::evidence::{ExecutionEvidence, Outcome};
use glas_core::review::ApplyOptions;
use glas_core::workspace::TerminalSize;
use glas_testbed::World;
use glas_testkit::Reply;
use serde_json::{Value, json};

use self::agent::{Launched, ask, asked, finished, said, user};
use crate::network::{PROXIED, Server};

fn persons_files(run: &ExecutionEvidence) -> Vec<&str> {
    run.by_person.iter().flat_map(|acted| &acted.files).map(|file| file.path.as_str()).collect()
}

#[tokio::test]
async fn no_program_in_the_sandbox_gets_new_limits_without_the_person() {
    let world = World::new([Reply::shell("true"), Reply::text("Second."), Reply::text("Summary.")]);
    world.set("profiles", "limits.max_turns", 1);
    let mut agent = Launched::start(&world).await;
    let go = said(&["Go"]);
    for turn in ["1", "compact"] {
        assert!(agent.shell(&ask(turn, &go)).await.contains("only after a key of yours"));
    }
    assert!(agent.shell(&ask("title", &go)).await.contains("does not pass"));
    assert!(world.model.requests().is_empty());

    agent.launch.control.allow_turn();
    let events = agent.begin(&format!("{0}; {0}", ask("1", &go))).await;
    assert_eq!(finished(events).await.outcome, Some(Outcome::LimitExceeded));
    agent.output().await;
    assert!(agent.shell(&ask("1", &go)).await.contains("max_turns"));
    assert!(agent.shell(&ask("2", &go)).await.contains("only after a key of yours"));
    assert_eq!(world.model.requests().len(), 1);

    let second = agent.turn(&ask("2", &go)).await;
    assert_eq!(
        (second.outcome, second.summary.as_deref()),
        (Some(Outcome::Completed), Some("Second."))
    );
    assert_eq!(agent.turn(&ask("compact", &go)).await.title, "Compact");
    let session = agent.harness.session(&user(), second.session_id.as_ref().unwrap()).await;
    assert_eq!(session.unwrap().title, "Turn 1");
    assert_eq!(agent.exit().await, (vec![], vec![]));
}

#[tokio::test]
async fn what_the_person_does_between_turns_is_theirs_checked_and_told() {
    let world = World::new([Reply::text("One."), Reply::text("Two.")]);
    world.rule(
        json!({ "id": "keep", "decision": "deny", "effects": ["write"], "paths": ["README.md"] }),
    );
    let mut agent = Launched::start(&world).await;
    let own =
        agent.shell("echo a > mine; echo b > README.md; echo c > $SETTINGS; cat $SETTINGS").await;
    assert!(own.ends_with("fixed"), "{own}");
    let review = agent.harness.review(&user(), "last", &ApplyOptions::default()).await.unwrap();
    assert_eq!(review.files.iter().map(|file| &file.path).collect::<Vec<_>>(), ["mine"]);
    assert_eq!(agent.shell("cat README.md").await, "# Sample");

    world.write("repo/synced", "from the checkout");
    let first = agent.turn(&format!("{} 'echo a'", ask("1", &said(&["Go"])))).await;
    assert_eq!(persons_files(&first), ["mine"]);
    assert_eq!(first.by_person[0].commands[0].command, "echo a");
    assert_eq!(first.changes.unwrap().files, []);
    assert_eq!(agent.shell("cat synced").await, "from the checkout");
    assert_eq!(agent.turn(&ask("2", &said(&["Go", "Go"]))).await.by_person, []);
    let told: Vec<_> =
        world.model.requests().iter().map(|it| it.body()["messages"].clone()).collect();
    let news = told[0][0]["content"][1]["text"].as_str().unwrap();
    for part in
        ["The user has changed mine", "README.md was rolled back", "synced in their checkout"]
    {
        assert!(news.contains(part), "{news}");
    }
    assert_eq!(told[1], json!([told[0][0], said(&["Go"])[0]]));

    let detached = "setsid sh -c 'echo d > last; exec sleep 1000' >/dev/null 2>&1 </dev/null &";
    agent.shell(&format!("{detached} until [ -s last ]; do :; done")).await;
    let (runs, notices) = agent.exit().await;
    assert_eq!(persons_files(&runs[0]), ["last"]);
    assert_eq!(notices, ["The background commands were stopped."]);
    agent.harness.apply(&user(), "last", ApplyOptions::default()).await.unwrap();
    assert_eq!(world.git(&["status", "--short"]).trim(), "?? last\n?? mine\n?? synced");
}

#[tokio::test]
async fn a_stopped_turn_ends_its_commands_and_its_question_but_not_the_agent() {
    let world = World::new([Reply::shell("sleep 1000"), Reply::shell("touch asked")]);
    world.rule(json!({ "id": "confirm", "decision": "ask", "commands": ["touch *"] }));
    let mut agent = Launched::start(&world).await;
    let running = "setsid sleep 1000 & echo $! > /tmp/command; sleep 1000 & echo $! > /tmp/editor";
    let events = agent.begin(&format!("{}; {running}", ask("1", &said(&["Go"])))).await;
    agent.output().await;
    agent
        .shell("until [ $(cut -d' ' -f6 /proc/$(cat /tmp/command)/stat) != $$ ]; do :; done")
        .await;
    agent.harness.cancel(&user(), "last").await.unwrap();
    let stopped = finished(events).await;
    assert_eq!((stopped.outcome, stopped.left_running), (Some(Outcome::Cancelled), vec![]));
    let alive = "for name in command editor; do grep -qs 'S (sleeping)' /proc/$(cat /tmp/$name)/status && echo $name; done";
    assert_eq!(agent.shell(alive).await, "editor");
    assert!(agent.shell(&ask("1", &said(&["Go"]))).await.contains("cancelled by"));

    let mut events = agent.begin(&format!("start=exec {} &", ask("2", &said(&["Again"])))).await;
    agent.output().await;
    let approval = asked(&mut events).await;
    agent.shell("kill $!").await;
    assert_eq!(finished(events).await.outcome, Some(Outcome::Cancelled));
    let approval = agent.harness.approval(&user(), &approval.id).await.unwrap();
    assert_eq!(approval.status, ApprovalStatus::Withdrawn);

    agent.launch.control.resize(TerminalSize { rows: 30, columns: 100 });
    agent.shell("until [ \"$(stty size)\" = '30 100' ]; do sleep 0.01; done").await;
}

#[tokio::test]
async fn a_denial_is_shown_as_text_that_the_model_never_gets() {
    let world = World::new([Reply::shell("rm '```'"), Reply::text("Denied.")]);
    world.rule(
        json!({ "id": "no-rm", "decision": "deny", "commands": ["rm *"], "reason": "Keep it." }),
    );
    let mut agent = Launched::start(&world).await;
    let events = agent.begin(&ask("1", &said(&["Go"]))).await;
    let reply: Value = serde_json::from_str(&agent.output().await).unwrap();
    let message = &reply["choices"][0]["message"];
    let shown = message["content"].as_str().unwrap();
    assert!(
        shown.contains("````text\n") && shown.contains("`no-rm`, and not run. Keep it."),
        "{shown}"
    );

    let result = json!({ "role": "tool", "tool_call_id": message["tool_calls"][0]["id"], "content": "No tool." });
    let repeated = json!([said(&["Go"])[0], message, result]).to_string().replace('\'', "");
    agent.shell(&ask("1", &serde_json::from_str(&repeated).unwrap())).await;
    assert_eq!(finished(events).await.outcome, Some(Outcome::Completed));
    let last = world.model.requests().pop().unwrap();
    assert_eq!(last.body()["messages"][1]["content"], Value::Null);
    assert!(last.tool_results()[0].contains("Keep it."));
}

#[tokio::test]
async fn between_turns_the_sandbox_reaches_listed_hosts_and_that_is_recorded() {
    let (listed, other) = (Server::start(PROXIED), Server::start(PROXIED));
    let world = World::new([]);
    world.set("sandboxes", "config.network", [listed.address.to_string()]);
    let mut agent = Launched::start(&world).await;
    let fetch = |server: &Server| {
        format!("until curl -s http://{}/hello; do sleep 0.01; done", server.address)
    };
    assert_eq!(agent.shell(&fetch(&listed)).await, "Hello");
    assert!(agent.shell(&fetch(&other)).await.contains("refused"));
    agent.exit().await;
    let journal = agent.harness.journal(&user(), &agent.opening.run_id).await.unwrap();
    let kinds: Vec<_> = journal.later.iter().map(|record| record.kind.as_str()).collect();
    assert_eq!(kinds, ["network.connected", "network.refused", "sandbox.destroyed"]);
}
