//! Going on after a kill at a chosen point, and after a torn file.

use rustix::process::Signal;

use super::*;

fn kill(world: &World, run: Running) {
    run.signal(Signal::KILL);
    run.wait();
    wait_for("every process to end", || (!anything_runs(world)).then_some(()));
}

/// A world whose run died while `echo a >> a` waited for approval.
fn killed_while_asking(then: impl IntoIterator<Item = Reply>) -> World {
    let world = asking(World::new([Reply::shell("echo a >> a")].into_iter().chain(then)));
    let run = start_waiting(&world);
    pending(&world, 1);
    kill(&world, run);
    world
}

#[test]
fn a_cut_call_is_unknown_and_is_not_repeated() {
    let cut = "touch forbidden asked; echo b >> b; (exec -a \"$(cat name)\" sleep 600)";
    let world = running(&["echo a > a", cut]);
    world.write("repo/name", world.arg("sleeper"));
    world.rule(json!({ "id": "never", "decision": "deny", "paths": ["forbidden"] }));
    world.rule(json!({ "id": "confirm", "decision": "ask", "paths": ["asked"] }));
    let run = start_waiting(&world);
    wait_for("the call", || workspace_file(&world, "b").filter(|b| !b.is_empty()));
    kill(&world, run);

    let evidence = &list(&world, "runs")[0];
    assert_eq!([&evidence["outcome"], &evidence["error"]["code"]], ["interrupted"; 2]);
    assert_eq!(column(&world, "tool.finished", "status"), "ok unknown");
    assert_eq!(column(&world, "effect.rolled_back", "rule"), "confirm never");
    assert_eq!(changed(&world), "a b");
    go_on(&world, &[]).ok();
    assert_eq!(heard(&world).len(), 2);
    assert_has(&heard(&world)[1], "Outcome unknown");
    assert_eq!(workspace_file(&world, "b").unwrap(), "b\n");
}

#[test]
fn an_approval_outlives_the_crash_and_its_call_runs_once() {
    for flags in [&[][..], &["--for-session"]] {
        let world = killed_while_asking([Reply::status(400, "{}"), done()]);
        world.glas(&["gc", "--older-than", "0s", "--yes"]).ok().says("waits for its approval");
        let approval = answer(&world, "approve", flags);
        assert_eq!(workspace_file(&world, "a"), None);
        go_on(&world, &[]).exits(1);
        assert_eq!(column(&world, "tool.finished", "approval_id"), text(&approval["id"]));
        go_on(&world, &[]).ok();
        assert_eq!(workspace_file(&world, "a").unwrap(), "a\n");
        assert_eq!(heard(&world).len(), 1);
    }
}

#[test]
fn it_also_runs_once_when_policy_no_longer_asks() {
    let world = killed_while_asking([Reply::status(400, "{}"), done()]);
    answer(&world, "approve", &["--for-session"]);
    world.edit("tools", |tools| drop(tools["rules"].as_array_mut().unwrap().pop()));
    go_on(&world, &[]).exits(1);
    go_on(&world, &[]).ok();
    assert_eq!(workspace_file(&world, "a").unwrap(), "a\n");
}

#[test]
fn without_a_yes_it_is_closed_with_the_reason() {
    for (verb, told) in [(Some("deny"), "a person said no"), (None, "nobody to ask")] {
        let world = killed_while_asking([done()]);
        verb.map(|verb| answer(&world, verb, &[]));
        go_on(&world, &[]).ok();
        assert_has(&heard(&world)[0], told);
        assert_eq!((workspace_file(&world, "a"), list(&world, "approvals")), (None, vec![]));
    }
}

#[test]
fn a_torn_checkpoint_is_set_aside_and_other_damage_is_reported() {
    let world = World::new([Reply::shell("echo a > a"), done(), done()]);
    world.run(&[]).ok();
    let log = format!("glas/sessions/{}/checkpoints", session_id(&world));
    let whole = std::fs::read(world.path(&log)).unwrap();

    let mut holed = whole.clone();
    holed[60..90].fill(0);
    for (bytes, cause) in [(holed, "is damaged"), (Vec::new(), "no complete workspace")] {
        world.write(&log, bytes);
        go_on(&world, &[]).exits(1).says(cause);
    }
    world.write(&log, &whole[..whole.len() - 5]);
    go_on(&world, &[]).ok().says("checkpoints.torn");
    world.glas(&["apply", "last"]).ok();
    assert_eq!(world.read("repo/a"), "a\n");
}

#[test]
fn a_lost_checkpoint_lets_no_change_skip_policy() {
    let world = World::new([
        done(),
        Reply::shell("echo a > a"),
        Reply::shell("echo b > b"),
        done(),
        done(),
    ]);
    world.rule(json!({ "id": "never", "decision": "deny", "paths": ["forbidden"] }));
    world.run(&[]).ok();
    let folder = format!("glas/sessions/{}", session_id(&world));
    let early = std::fs::read(world.path(format!("{folder}/checkpoints"))).unwrap();
    go_on(&world, &[]).ok();
    world.write(&format!("{folder}/checkpoints"), early);
    world.write(&format!("{folder}/files/forbidden"), "");

    for act in [&["apply", "last"][..], &["undo", "last", "--call", "call_2_1"]] {
        world.glas(act).exits(1).says("checkpoints were lost").says("continue the session");
    }
    go_on(&world, &[]).ok().says("checkpoints were lost");
    assert_eq!(column(&world, "effect.rolled_back", "rule"), "never");
    world.glas(&["apply", "last"]).ok();
    assert_eq!(world.git(&["status", "--short"]), "?? a\n?? b\n");
}

#[test]
fn checkpoints_that_were_lost_with_a_running_run_are_named_in_its_evidence() {
    let world = running(&["echo a > a", "echo b > b; sleep 600"]);
    let run = start_waiting(&world);
    wait_for("the second call", || workspace_file(&world, "b").filter(|b| !b.is_empty()));
    kill(&world, run);
    // The store then counts two checkpoints as passed that the log does not have.
    let ahead = "UPDATE sessions SET doc = json_set(doc, '$.checked', 3)";
    database(&world).execute(ahead, ()).unwrap();
    assert_has(&world.evidence("last").error.unwrap().message, "checkpoints were lost");
    assert_eq!(changed(&world), "a b");
}

#[test]
fn gc_passes_over_a_session_that_cannot_be_recovered() {
    let world = killed_while_asking([done()]);
    database(&world).execute("UPDATE records SET doc = '{}' WHERE seq = 1", ()).unwrap();
    world.run(&[]).ok();
    let gc = world.glas(&["gc", "--older-than", "0s", "--yes", "--json"]).ok().json();
    assert_has(text(&gc[0]["kept_because"]), "cannot be recovered");
    assert_eq!(gc[1]["kept_because"], Value::Null);
}
