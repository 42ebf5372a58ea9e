//! Asking a person, from another process.

use super::*;

#[test]
fn a_run_is_approved_elsewhere_applied_undone_and_verified_without_a_store() {
    let edit = json!({ "path": "README.md", "old": "Sample", "new": "Better\u{1b}[2J" });
    let world = asking(World::new([Reply::call("search_replace", edit), done()]));
    let run = start_waiting(&world);
    let asked = pending(&world, 1).remove(0);
    assert_eq!(list(&world, "sessions")[0]["state"], "waiting_approval");
    let shown = world.glas(&["approvals"]).ok().says("-# Sample").says("+# Better").says("confirm");
    assert!(!shown.stdout.contains('\u{1b}'));
    assert_eq!(workspace_file(&world, "README.md").unwrap(), "# Sample\n");

    answer(&world, "approve", &["--actor", "adm:alice", "--comment", "Looks right"]);
    let evidence = run.wait().ok().json();
    assert_eq!(evidence["tool_calls"]["approved"], 1);
    assert_eq!(asked["run_id"], evidence["run_id"]);
    assert_eq!(column(&world, "tool.finished", "approval_id"), text(&asked["id"]));
    let given = &records(&world, "approval.used")[0]["answer"];
    assert_eq!(given["by"], json!({ "type": "adm", "id": "alice" }));
    assert_eq!([&given["channel"], &given["comment"]], ["terminal", "Looks right"]);

    world.glas(&["apply", "last"]).ok();
    assert_has(&world.read("repo/README.md"), "Better");
    world.glas(&["undo", "last"]).ok();
    assert_eq!(world.git(&["status", "--porcelain"]), "");
    let acts: Vec<_> = later_acts(&world).iter().map(|record| record.body["act"].clone()).collect();
    assert_eq!(acts, ["apply", "apply", "unapply", "unapply"]);

    world.glas(&["export", "last", "--output", "run.json"]).ok();
    world.write("cwd/run.patch", world.glas(&["diff", "last", "--sealed"]).ok().stdout);
    world.write("cwd/glas.pem", world.glas(&["key"]).ok().stdout);
    std::fs::remove_dir_all(world.path("glas")).unwrap();
    world.glas(&["verify", "run.json", "--key", "glas.pem", "--patch", "run.patch"]).ok();
    assert!(!world.path("glas").exists());
    let mut blocks = include_str!("../../../../docs/evidence.md").split("```");
    let script = blocks.find(|block| block.contains("openssl pkeyutl")).unwrap();
    let script = script.strip_prefix("sh").unwrap();
    world.finish(world.program("sh").args(["-ec", script])).ok().says("Verified Successfully");
}

#[test]
fn the_start_of_an_id_answers_only_where_no_other_approval_has_it() {
    let world = asking(World::new([Reply::shell("echo a > a"), done()]));
    let run = start_waiting(&world);
    let asked = pending(&world, 1).remove(0);
    let id = text(&asked["id"]);
    let older = "INSERT INTO approvals (id, session_id, live, doc)
        SELECT ?1, session_id, 0, replace(doc, id, ?1) FROM approvals";
    database(&world).execute(older, [format!("{}x", id.get(..8).unwrap())]).unwrap();
    world.glas(&["approve", id.get(..8).unwrap()]).exits(2).says("several approvals start with");
    for start in ["", "ask_"] {
        world.glas(&["approve", start]).exits(2).says("at least the first 8 characters");
    }
    world.glas(&["approve", &id.get(..9).unwrap().to_uppercase()]).ok();
    assert_eq!(run.wait().ok().json()["tool_calls"]["approved"], 1);
}

#[test]
fn an_answer_settles_its_own_request_once() {
    let call = || Reply::shell("echo a > a");
    let world = asking(World::new([call(), call(), done(), done()]));
    let first = start_waiting(&world);
    pending(&world, 1);
    let second = start_waiting(&world);
    let both = pending(&world, 2);
    let id = text(&both[1]["id"]);
    for actor in ["agt:helper", "atm:nightly"] {
        world.glas(&["approve", id, "--actor", actor]).exits(1).says("only an `adm` actor");
    }
    world.glas(&["approve", id]).ok();
    assert_eq!(second.wait().ok().json()["tool_calls"]["approved"], 1);
    for verb in ["approve", "deny"] {
        world.glas(&[verb, id]).exits(1).says("no longer pending: it is approved");
    }
    world.glas(&["approve", "nothing"]).exits(2).says("there is no approval");

    assert_eq!(answer(&world, "deny", &["--comment", "Not today"]), both[0]);
    let evidence = first.wait().ok().json();
    assert_eq!(evidence["tool_calls"]["denied"], 1);
    assert_eq!(evidence["changes"]["files"], json!([]));
    assert_has(&heard(&world)[0], "a person said no. Their comment: Not today");
}

#[test]
fn only_a_grant_lets_the_same_call_run_again() {
    let [same, other] = ["echo a >> a", "echo b >> a"].map(|line| move || Reply::shell(line));
    let world = asking(World::new([
        same(),
        same(),
        same(),
        done(),
        same(),
        other(),
        done(),
        same(),
        done(),
    ]));
    let run = start_waiting(&world);
    let once = answer(&world, "approve", &[]);
    let grant = answer(&world, "approve", &["--for-session"]);
    run.wait().ok();
    let (once, grant) = (text(&once["id"]), text(&grant["id"]));
    assert_eq!(column(&world, "tool.finished", "approval_id"), format!("{once} {grant} {grant}"));

    go_on(&world, &[]).ok();
    assert_eq!(column(&world, "tool.finished", "status"), "ok denied");
    assert_eq!(column(&world, "approval.used", "approval_id"), grant);

    world.rule(json!({ "id": "new", "decision": "deny", "paths": ["unrelated"] }));
    go_on(&world, &[]).ok();
    assert_eq!(column(&world, "tool.finished", "status"), "denied", "another policy");
    assert_eq!(workspace_file(&world, "a").unwrap(), "a\n".repeat(4));
}

#[test]
fn no_answer_is_never_recorded_as_a_refusal() {
    for (mode, status, told) in
        [("wait", "expired", "nobody answered"), ("deny", "unattended", "nobody to ask")]
    {
        let world = asking(running(&["echo a > a"]));
        world.set("tools", "approval_timeout_seconds", 1);
        world.run(&["--approvals", mode, "--fail-on-deny"]).exits(4);
        let settled = &records(&world, "approval.settled")[0];
        assert_eq!((text(&settled["status"]), &settled["answer"]), (status, &Value::Null));
        assert_has(&heard(&world)[0], told);
        world.glas(&["approve", text(&settled["approval_id"])]).exits(1).says(status);
        assert_eq!(changed(&world), "");
    }
}

#[test]
fn yes_is_a_person_answering_in_advance() {
    let world = asking(running(&["echo a > a", "echo b > b"]));
    world.rule(json!({ "id": "never", "decision": "deny", "paths": ["b"] }));
    world.run(&["--yes", "--actor", "atm:nightly"]).exits(2).says("only a person");
    world.run(&["--yes"]).ok();
    assert_eq!(records(&world, "approval.used")[0]["answer"]["in_advance"], true);
    assert_eq!(changed(&world), "a");
    world.set("tools", "allow_yes", false);
    world.run(&["--yes"]).exits(2).says("forbids approving in advance");
}

#[test]
fn the_safety_operator_has_its_instructions_and_asks_before_any_change() {
    let read = Reply::call("read_file", json!({ "path": "README.md" }));
    let world = World::new([read, Reply::shell("touch a"), done()]);
    let url = world.model.base_url();
    let from = "harness.safety-operator";
    world.glas(&["profiles", "new", "harness.safe", "--from", from, "--base-url", &url]).ok();
    let run = ["run", "-p", "harness.safe", "--repo", "../repo", "Look"];
    world.finish(world.command(&run).arg("--yes")).exits(2);
    world.glas(&run).ok();
    assert_eq!(column(&world, "tool.decided", "decision"), "allow ask");
    assert_has(&world.model.requests()[0].system(), "Look before you act.");
    let pinned = &records(&world, "profile.resolved")[0]["instructions"][0];
    assert_eq!(pinned["ref"], "instructions.safety-operator@1.0.0");
    assert_has(text(&pinned["digest"]), "sha256:");
}

#[test]
fn replay_shows_what_another_profile_would_decide_and_runs_nothing() {
    let read = |path| Reply::call("read_file", json!({ "path": path }));
    let world = World::new([read("README.md"), read("../x"), Reply::shell("touch a"), done()]);
    world.run(&[]).ok();
    let before = world.journal("last");
    let replay =
        |profile| world.glas(&["policy", "replay", "last", "--tool-profile", profile]).ok();
    replay("tools.test").says("0 of 3");
    replay("tools.read-only").says("1 of 3").says("glas.tool-not-listed");
    replay("tools.safety-operator").says("1 of 3").says("mutations");
    assert_eq!((world.journal("last"), world.model.requests().len()), (before, 4));
}
