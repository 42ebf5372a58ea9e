//! Approvals at a run's time limit: those that outlast it, and those that end with it.

use glas_core::approval::{Approval, ApprovalStatus};
use glas_core::calls::{self, CallState, RunCall};
use glas_core::evidence::Outcome;
use glas_core::harness::Journal;
use glas_testbed::subagents::{self, PARENT, scripted_agents, tasks, write};
use glas_testbed::waiting::{self, out_of_time, paste_advice};
use rustix::process::Signal;

use super::*;

/// A world whose agent makes this call, which asks, and then ends.
fn asking_about(call: Reply) -> World {
    asking(scripted_agents([(PARENT, vec![call])]))
}

fn leave_waiting(world: &World) -> Approval {
    out_of_time(world, &mut world.run_command()).1
}

/// The last call of a run, as its real records have it now.
fn last_call(world: &World, run_id: &str) -> RunCall {
    let later = world.glas(&["audit", run_id, "--later", "--json"]).ok().stdout;
    let later = later.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    calls::of_run(&Journal { records: world.journal(run_id), later }).unwrap().pop().unwrap()
}

fn continuing(world: &World, asked: &Approval, message: &str) -> std::process::Command {
    world.command(&["run", "--session", &asked.session_id, message])
}

fn sent_to_the_model(world: &World, words: &str) -> bool {
    world.model.requests().last().unwrap().mentions(words)
}

#[test]
fn the_approval_waits_on_and_the_printed_command_goes_on() {
    for (verb, state, told) in [
        ("approve", CallState::HandedOver, "written"),
        ("deny", CallState::NotApproved, "a person said no. Their comment: After lunch"),
    ] {
        let then = json!({ "command": "echo a >> a; echo written" });
        let world = asking_about(Reply::shell("cat README.md").and_call("run_terminal_cmd", then));
        let (ran, asked) = out_of_time(&world, world.run_command().args(["--actor", "atm:ci"]));
        let deny = format!("glas-harness deny {}", asked.id);
        let run =
            ran.says(&format!("{} waits for an answer, until ", asked.id)).says(&deny).evidence();
        let sealed = run.error.clone().unwrap();
        assert!(sealed.message.ends_with(&format!("; a call was left waiting for {}", asked.id)));
        assert!(!sealed.hint.unwrap().contains("glas-harness"));
        for view in ["show", "transcript"] {
            assert_has(&world.glas(&[view]).ok().stdout, &deny);
        }
        assert_eq!(run.outcome, Some(Outcome::LimitExceeded));
        assert_eq!(asked.expires_at.duration_since(asked.requested_at).as_hours(), 24);
        assert_eq!(waiting::pending(&world), std::slice::from_ref(&asked));
        assert_eq!(last_call(&world, &run.run_id).state, CallState::Waiting);
        world.glas(&["audit", &run.run_id]).ok().says("left to the session's next run");
        world.glas(&["export", &run.run_id, "--output", "run.json"]).ok();
        world.glas(&["gc", "--older-than", "0s", "--yes"]).ok().says("waits for its approval");

        let answered = world.glas(&[verb, &asked.id, "-m", "After lunch"]).ok();
        let call = last_call(&world, &run.run_id);
        assert_eq!(call.state, state);
        assert_eq!(call.approval.unwrap().answer.unwrap().comment.unwrap(), "After lunch");
        for view in ["show", "transcript"] {
            let shown = world.glas(&[view]).ok().stdout;
            assert_has(&shown, &format!("{}: {}", asked.id, glas_core::text::head(verb, 3)));
            assert!(!shown.contains("waits") && !shown.contains(&deny), "{shown}");
        }
        paste_advice(&world, &answered).ok();
        let next = world.evidence("last");
        assert_eq!((&next.title, &next.actor), (&run.title, &run.actor));
        paste_advice(&world, &answered).ok().says("Nothing to resume");
        assert_eq!(world.evidence("last").run_id, next.run_id);
        assert_has(&heard(&world)[0], "# Sample");
        assert_has(&heard(&world)[1], told);
        assert_eq!(changed(&world), if verb == "approve" { "a" } else { "" });
    }
}

#[test]
fn a_later_run_takes_the_question_over_and_its_message_is_not_lost() {
    let world = asking_about(write("a"));
    let first = leave_waiting(&world);
    let (_, second) = out_of_time(&world, &mut continuing(&world, &first, "Use tabs too"));
    assert_eq!((&second.id, second.expires_at), (&first.id, first.expires_at));
    assert_eq!(last_call(&world, &first.run_id).state, CallState::Waiting);

    let answered = world.glas(&["deny", &first.id, "--actor", "adm:ann", "-m", "No"]).ok();
    for run_id in [&first.run_id, &second.run_id] {
        let call = last_call(&world, run_id);
        assert_eq!(call.state, CallState::NotApproved);
        assert_eq!(call.approval.unwrap().answer.unwrap().by.id, "ann");
    }
    paste_advice(&world, &answered).ok();
    assert!(sent_to_the_model(&world, "the user wrote: Use tabs too"));
}

#[test]
fn a_yes_covers_only_the_files_that_it_was_given_for() {
    let edit = |path: &'static str| move |world: &World| world.write(path, "mine\n");
    let (same, other) = (edit("repo/README.md"), edit("repo/other"));
    let commit = |world: &World| drop(world.git(&["commit", "--allow-empty", "-qm", "More"]));
    let shell = || Reply::shell("echo a >> a");
    for (call, change, why) in [
        (write("README.md"), &same as &dyn Fn(&World), Some("README.md changed")),
        (write("README.md"), &other, None),
        (shell(), &other, Some("other changed")),
        (shell(), &commit, Some("git's HEAD moved")),
    ] {
        // A crash leaves the same approval as the time limit, and takes no time.
        let world = asking_about(call);
        let run = start_waiting(&world);
        pending(&world, 1);
        run.signal(Signal::KILL);
        run.wait();
        let old = waiting::pending(&world).remove(0);
        world.glas(&["approve", &old.id]).ok();
        change(&world);

        let mut next = world.spawn(continuing(&world, &old, "Go on").args(["--approvals", "wait"]));
        let again = wait_for("a question or the end", || {
            waiting::pending(&world).pop().map(Some).or_else(|| next.has_ended().then_some(None))
        });
        let expected = why.map(|why| format!("Asked again, because {why} since {}.", old.id));
        assert_eq!(again.as_ref().and_then(|again| again.reason.clone()), expected);
        if let Some(again) = &again {
            assert!(again.diff.as_ref().is_none_or(|diff| diff.contains("-mine")), "{again:?}");
            world.glas(&["approve", &again.id]).ok();
        }
        next.wait().ok();
        assert_eq!(column(&world, "approval.used", "approval_id"), again.unwrap_or(old).id);
    }
}

#[test]
fn an_undo_meanwhile_is_such_a_change() {
    let world = scripted_agents([(PARENT, vec![write("script"), Reply::shell("cat script")])]);
    world.rule(json!({ "id": "confirm", "decision": "ask", "effects": ["execute"] }));
    let asked = leave_waiting(&world);
    let wrote = records(&world, "tool.finished").remove(0);
    world.glas(&["approve", &asked.id]).ok();
    world.glas(&["undo", "last", "--call", text(&wrote["call_id"])]).ok();
    go_on(&world, &[]).ok().says("Asked again, because script changed");
    assert_has(&world.glas(&["transcript"]).ok().stdout, "Asked again, because script changed");
    assert_has(
        &heard(&world)[1],
        "nobody to ask. The rule's reason: Asked again, because script changed",
    );
}

#[test]
fn a_question_and_a_plan_wait_too() {
    let question = Reply::call("ask_user_question", json!({ "question": "Which store?" }));
    let plan = Reply::call("exit_plan_mode", json!({ "plan": "Write it." }));
    for (call, told) in [(question, "The user answered: Files"), (plan, "The plan was accepted")] {
        let world = scripted_agents([(PARENT, vec![call])]);
        let (_, asked) = out_of_time(&world, world.run_command().arg("--plan"));
        assert_eq!(last_call(&world, &asked.run_id).state, CallState::Waiting);
        paste_advice(&world, &world.glas(&["approve", &asked.id, "-m", "Files"]).ok()).ok();
        assert_has(&heard(&world)[0], told);
    }
}

#[test]
fn a_question_after_the_fact_expires_with_the_run_and_says_so() {
    let world = scripted_agents([(PARENT, vec![Reply::shell("touch guarded")])]);
    world.rule(json!({ "id": "confirm", "decision": "ask", "paths": ["guarded"] }));
    let (ran, asked) = out_of_time(&world, &mut world.run_command());
    assert!(asked.after_the_fact && asked.expires_at <= ran.evidence().finished_at.unwrap());
    assert!(!ran.stderr.contains("waiting for"), "{}", ran.stderr);
    assert_eq!(column(&world, "approval.settled", "status"), "expired");
    assert_eq!((changed(&world).as_str(), waiting::pending(&world)), ("", vec![]));
}

#[test]
fn a_subagents_approval_has_the_deadline_of_the_run_above_it() {
    let world =
        asking(scripted_agents([(PARENT, vec![tasks(&["Help"])]), ("Help", vec![write("a")])]));
    let run = start_waiting(&world);
    let asked = wait_for("the approval", || waiting::pending(&world).pop());
    let [top, child] = [PARENT, "Help"].map(|title| subagents::run_titled(&world, title));
    let after = |start| asked.expires_at.duration_since(start).as_secs_f64();
    assert!(after(top.started_at) >= 100.0 && after(child.started_at) < 100.0, "{asked:?}");
    world.glas(&["cancel", &top.run_id]).ok();
    run.wait();
    assert_eq!(waiting::pending(&world), []);
}

#[test]
fn cancelling_the_run_or_ending_the_session_withdraws_it() {
    for command in [&["cancel", "last"][..], &["sessions", "end", "last"]] {
        let world = asking_about(write("a"));
        let asked = leave_waiting(&world);
        world.glas(command).ok();
        world.glas(&["approve", &asked.id]).exits(1).says("it is withdrawn");
        assert_eq!(last_call(&world, &asked.run_id).state, CallState::NotApproved);
    }
}

#[test]
fn it_expires_at_its_own_deadline() {
    let world = asking_about(write("a"));
    let asked = leave_waiting(&world);
    let past =
        "UPDATE approvals SET doc = json_set(doc, '$.approval.expires_at', '2020-01-01T00:00:00Z')";
    database(&world).execute(past, ()).unwrap();
    let call = last_call(&world, &asked.run_id);
    assert_eq!(
        (call.state, call.approval.unwrap().status),
        (CallState::NotApproved, ApprovalStatus::Expired)
    );
    go_on(&world, &[]).ok();
    assert_has(&heard(&world)[0], "nobody answered before the request expired");
}

/// A crash leaves the same approval as the time limit, and takes no time.
pub(super) fn crash_while_waiting(world: &World, flags: &[&str]) -> Approval {
    let run = world.spawn(world.run_command().args(["--approvals", "wait"]).args(flags));
    pending(world, 1);
    run.signal(Signal::KILL);
    run.wait();
    waiting::pending(world).remove(0)
}

#[test]
fn cancel_withdraws_a_yes_and_reaches_past_a_refused_run() {
    for is_approved in [true, false] {
        let world = asking_about(write("a"));
        let asked = crash_while_waiting(&world, &[]);
        if is_approved {
            world.glas(&["approve", &asked.id]).ok();
        }
        world.finish(continuing(&world, &asked, "More").env_remove("TEST_MODEL_KEY")).exits(3);
        let said = world.glas(&["cancel", &asked.run_id]).ok().stdout;
        assert_eq!(said, format!("withdrew {}, so its call will not run\n", asked.id));
        assert_eq!(last_call(&world, &asked.run_id).state, CallState::NotApproved);
        world.glas(&["resume", &asked.session_id]).ok().says("Nothing to resume");
        go_on(&world, &[]).ok();
        assert_has(&heard(&world)[0], "the request was withdrawn");
        assert_eq!(changed(&world), "");
    }
}

#[test]
fn resume_needs_an_answer_and_a_key_and_keeps_no_sync() {
    let world = asking_about(Reply::shell("echo a >> a"));
    let asked = crash_while_waiting(&world, &["--no-sync"]);
    let resume = || world.command(&["resume", &asked.session_id]);
    world.finish(&mut resume()).exits(1).says("has not been answered");
    world.glas(&["approve", &asked.id]).ok();
    world.finish(resume().env_remove("TEST_MODEL_KEY")).exits(3).says("TEST_MODEL_KEY");
    assert_eq!(world.evidence("last").run_id, asked.run_id);
    world.write("repo/other", "mine\n");
    world.finish(&mut resume()).ok();
    assert_eq!((changed(&world).as_str(), workspace_file(&world, "other")), ("a", None));
}

#[test]
fn a_call_that_another_rule_now_asks_about_has_one_approval() {
    let world = asking_about(write("a"));
    let old = crash_while_waiting(&world, &[]);
    world.rule(json!({ "id": "new", "decision": "deny", "paths": ["unrelated"] }));
    let next = world.spawn(continuing(&world, &old, "More").args(["--approvals", "wait"]));
    let new =
        wait_for("the question", || waiting::pending(&world).pop().filter(|it| it.id != old.id));
    assert_eq!(waiting::pending(&world), std::slice::from_ref(&new));
    world.glas(&["approve", &new.id]).ok();
    next.wait().ok();
}
