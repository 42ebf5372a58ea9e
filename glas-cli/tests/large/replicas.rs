//! `serve` on several machines.

use glas_core::evidence::Outcome;
use glas_counterparts::postgres::Postgres;
use glas_testbed::fleet::go_on;
use glas_testbed::reporting::receiver::Receiver;
use glas_testbed::subagents::{PARENT, runs, scripted_agents};
use glas_testbed::waiting::out_of_time;
use glas_testbed::{World, wait_for};
use glas_testkit::Reply;
use rustix::process::Signal;
use serde_json::json;

fn done() -> Reply {
    Reply::text("Done.")
}

#[test]
fn a_run_starts_on_one_replica_is_approved_on_a_second_and_goes_on_on_a_third() {
    let first = "mkdir empty build; echo build/ >> .git/info/exclude; ln -s README.md link; \
                 printf '#!/bin/sh\\necho ran\\n' > tool; chmod +x tool; git add -A; git commit -qm Tool";
    let look = "./tool; readlink link; ls -d empty; git log --format=%s; git fsck --no-dangling; git status --short";
    let world = World::new([
        Reply::shell(first),
        Reply::call("write_file", json!({ "path": "asked", "content": "one\n" })),
        done(),
        Reply::shell(format!("{look}; cp asked third")),
        done(),
        Reply::shell("cat third"),
        Reply::hang(),
    ]);
    let database = Postgres::start();
    world.share(&database, 60);
    world.rule(json!({ "id": "confirm", "decision": "ask", "tools": ["write_file"] }));
    world.rule(json!({ "id": "objects", "decision": "deny", "effects": ["write"], "paths": [".git/objects/info/**"] }));
    let token = world.token(&["--operator"]);
    let servers = ["a", "b", "c"].map(|machine| world.replica(machine));
    let [a, b, c] = servers.each_ref().map(|server| server.client(&token));

    let run = a.start(&world.request_by_url());
    let mut events = c.events(&run);
    events.find(|sent| sent.data["type"] == "approval.requested").unwrap();
    let answer = format!("/v1/approvals/{}/answer", b.pending_approval());
    b.post(&answer, &json!({ "choice": "approve" })).is(200);
    assert_eq!(events.last().unwrap().data["outcome"], "completed");
    let session = b.finished(&run).session_id.unwrap();
    assert!(b.get(&format!("/v1/runs/{run}/patch")).is(200).body.contains("+one"));

    // The repo is gone, and all that the third knows is in the database.
    fs_err::remove_dir_all(world.path("repo")).unwrap();
    let second = c.finished(&c.start(&go_on(&session)));
    let heard = &world.model.requests()[4];
    assert_eq!(heard.tool_results()[2].trim(), "ran\nREADME.md\nempty\nTool\nStart\n?? asked");
    assert!(heard.mentions("moved to another machine"));
    assert_eq!(second.changes.unwrap().files.len(), 1);
    assert_eq!(second.remote, b.finished(&run).remote);

    // The first has a copy that is out of date.
    let third = a.start(&go_on(&session));
    wait_for("the last request", || (world.model.requests().len() == 7).then_some(()));
    assert_eq!(world.model.requests()[6].tool_results()[3].trim(), "one");
    c.post("/v1/runs", &go_on(&session)).fails(409, "conflict");
    b.post(&format!("/v1/runs/{third}/cancel"), &json!({})).is(200);
    assert_eq!(a.finished(&third).outcome, Some(Outcome::Cancelled));

    let finished =
        world.journal(&second.run_id).into_iter().find(|record| record.kind == "tool.finished");
    let call = finished.unwrap().body["call_id"].clone();
    world.glas(&["undo", &second.run_id, "--call", call.as_str().unwrap()]).ok().says("third");
    world.glas(&["gc", "--older-than", "0s", "--unapplied", "--journals", "--yes"]).ok();
    assert_eq!(database.sql("SELECT count(*) FROM blobs"), "0");
    world.finish(&mut world.on("a", &["gc", "--yes"])).ok();
    assert_eq!(world.path("a/sessions").read_dir().unwrap().count(), 0);
}

#[test]
fn another_machine_makes_the_branch_and_ignored_files_stay_where_they_were_made() {
    let work =
        "mkdir dist; echo only > dist/report; echo new > new; git add new; git commit -qm New";
    let world = World::new([Reply::shell(work), done()]);
    let database = Postgres::start();
    world.share(&database, 60);
    world.write("repo/.git/info/exclude", "dist/\n");
    let run = world.run(&["--json"]).ok().evidence();
    let on_b = |arguments: &[&str]| world.finish(&mut world.on("b", arguments)).ok();
    on_b(&["apply", &run.run_id, "--branch", "work"]);
    assert_eq!(world.git(&["log", "-1", "--format=%s", "work"]).trim(), "New");

    let gc = ["gc", "--older-than", "0s", "--journals", "--yes"];
    world.glas(&["gc", "--yes"]).ok();
    world.glas(&gc).ok().says("left behind");
    on_b(&gc);
    world.glas(&gc).ok().says("left behind on this machine");
    let session = run.session_id.unwrap();
    assert_eq!(world.read(&format!("glas/sessions/{session}/rest/dist/report")), "only\n");
    world.glas(&["gc", "--unapplied", "--yes"]).ok();
    assert_eq!(world.path("glas/sessions").read_dir().unwrap().count(), 0);
}

#[test]
fn a_replica_that_was_paused_past_its_lease_decides_nothing_more() {
    let shell = Reply::shell;
    let world = World::new([shell("echo kept > first"), shell("touch late"), shell("ls"), done()]);
    let database = Postgres::start();
    world.share(&database, 4);
    world.rule(json!({ "id": "confirm", "decision": "ask", "commands": ["touch *"] }));
    let token = world.token(&["--operator"]);
    let (paused, other) = (world.replica("a"), world.replica("b"));
    let (a, b) = (paused.client(&token), other.client(&token));
    let run = a.start(&world.request());
    let asked = b.pending_approval();

    paused.process.signal(Signal::STOP);
    let closed = b.finished(&run);
    assert_eq!(closed.outcome, Some(Outcome::Interrupted));
    assert_eq!(closed.changes.as_ref().unwrap().files[0].path, "first");
    let answer = b.post(&format!("/v1/approvals/{asked}/answer"), &json!({ "choice": "approve" }));
    let resumed = b.finished(&answer.is(200).text("resumed_run_id"));
    assert_eq!(resumed.tool_calls.unwrap().approved, 1);
    let records = database.sql("SELECT count(*) FROM records");

    paused.process.signal(Signal::CONT);
    assert_eq!(a.finished(&run), closed);
    paused.stop().ok();
    assert_eq!(database.sql("SELECT count(*) FROM records"), records);
    assert!(!world.path(format!("a/sessions/{}/files/late", closed.session_id.unwrap())).exists());
    assert!(world.model.requests()[3].tool_results()[2].starts_with("README.md\nfirst\nlate\n"));
}

#[test]
fn of_three_replicas_one_goes_on_after_a_late_answer() {
    let world = scripted_agents([(PARENT, vec![Reply::shell("echo a >> a; cat a")])]);
    let database = Postgres::start();
    world.share(&database, 60);
    world.rule(json!({ "id": "confirm", "decision": "ask", "effects": ["write"] }));
    let (_, asked) = out_of_time(&world, &mut world.run_command());
    let servers = ["a", "b", "c"].map(|machine| world.replica(machine));
    world.glas(&["approve", &asked.id]).ok();
    wait_for("the next run", || {
        runs(&world).into_iter().find(|run| run.outcome == Some(Outcome::Completed))
    });
    for server in servers {
        server.stop().ok();
    }
    let mut all = runs(&world);
    all.retain(|run| run.session_id.as_ref() == Some(&asked.session_id));
    assert_eq!(all.len(), 2);
    assert_eq!(world.model.requests().pop().unwrap().tool_results()[0].trim(), "a");
}

#[test]
fn a_channel_with_one_reader_has_one_and_fails_over() {
    let world = World::new([done(), done(), done()]);
    let (database, hub) = (Postgres::start(), Receiver::start());
    world.share(&database, 4);
    let token = world.token(&["--operator"]);
    let settings = world.read("glas/config.toml");
    world.write(
        "glas/config.toml",
        format!("{settings}[channels.state-hub]\nurl = {:?}\n", hub.url),
    );
    let leader = || database.sql("SELECT token FROM leases WHERE name = 'channel-state-hub'");
    let reported = |run: &str| {
        let posts = hub.posts().into_iter().map(|post| post.body);
        posts
            .filter(|event| {
                event["event_type"] == "glas.evidence" && event.to_string().contains(run)
            })
            .count()
    };
    let first = world.replica("a");
    wait_for("a reader", || Some(leader()).filter(|token| !token.is_empty()));
    let second = world.replica("b");
    wait_for("a standby", || {
        second.process.stderr().contains("waiting to take over").then_some(())
    });
    let run_and_report = || {
        let run = second.client(&token).start(&world.request());
        wait_for("a report", || (reported(&run) > 0).then_some(()));
        run
    };

    run_and_report();
    first.process.signal(Signal::STOP);
    let during = run_and_report();
    let taken_over = leader();
    first.process.signal(Signal::CONT);
    wait_for("the first to give up", || {
        first.process.stderr().contains("gave the channel up").then_some(())
    });
    let after = run_and_report();
    assert_eq!((reported(&during), reported(&after), leader()), (1, 1, taken_over));
}
