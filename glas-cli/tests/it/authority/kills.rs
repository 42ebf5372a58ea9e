//! SIGKILL at seeded points of a run, and of an apply and its undo.
//!
//! `KILL_TEST_COUNT` is the number of kills, half for each test, and `KILL_TEST_SEED` the seed.

use std::collections::BTreeMap;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use fastrand::Rng;
use glas_testkit::{Reply, ScriptedModel};
use rustix::process::Signal;
use serde_json::{Value, json};

use super::*;

const STEPS: usize = 6;
const FILES: usize = 24;

fn setting(name: &str, default: usize) -> usize {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

/// Makes attempts until enough kills have landed, with one in each of `phases`. An attempt gives
/// the phase in which its kill landed, or nothing when the program ended first.
fn kill_all_over(
    phases: &[&str],
    mut attempt: impl FnMut(usize, &mut Rng) -> Option<&'static str>,
) {
    let wanted = setting("KILL_TEST_COUNT", 30).div_ceil(2);
    let mut random = Rng::with_seed(setting("KILL_TEST_SEED", 1) as u64);
    let mut landed = BTreeMap::<_, usize>::new();
    for number in 0..wanted * 4 + 500 {
        if let Some(phase) = attempt(number, &mut random) {
            *landed.entry(phase).or_default() += 1;
        }
        if landed.values().sum::<usize>() >= wanted && phases.iter().all(|p| landed.contains_key(p))
        {
            return println!("kills: {landed:?}");
        }
    }
    panic!("the kills did not land in all of {phases:?}: {landed:?}");
}

fn kill_after(program: Running, delay: Duration) -> bool {
    std::thread::sleep(delay);
    program.signal(Signal::KILL);
    let ran = program.wait();
    assert!(matches!(ran.code, None | Some(0)), "{ran}");
    ran.code.is_none()
}

/// Each step has an effect that names it: in the workspace, outside it, or beside a forbidden one.
fn step(number: usize) -> Reply {
    match number % 3 {
        _ if number >= STEPS => done(),
        0 => Reply::shell(format!("echo once >> step-{number}; sleep 0.01; touch forbidden")),
        1 => Reply::call("notify", json!({ "note": format!("step-{number}") })),
        _ => Reply::call(
            "write_file",
            json!({"path": format!("step-{number}"), "content": "once\n"}),
        ),
    }
}

#[test]
fn a_run_can_be_killed_anywhere() {
    let (asked, requests) = mpsc::channel();
    let world = World::with_model(ScriptedModel::answering(move |request| {
        let _ = asked.send(Instant::now());
        step(request.tool_results().len())
    }));
    offer_notify(&world);
    world.set("tools", "require_undo", false);
    world.rule(json!({ "id": "never", "decision": "deny", "paths": ["forbidden"] }));
    world.write("key.pem", world.glas(&["key"]).ok().stdout);

    // The model's requests divide a run into stretches, which the kills take in turn.
    let mut marks = vec![Instant::now()];
    world.run(&[]).ok();
    marks.extend(requests.try_iter().chain([Instant::now()]));
    let stretches: Vec<_> = marks.windows(2).map(|pair| pair[1] - pair[0]).collect();
    let phases = ["before the record", "starting", "in a call", "between calls", "closing"];
    kill_all_over(&phases, |attempt, random| {
        world
            .finish(world.program("sh").args(["-c", "cd ../glas && rm -rf store.db* sessions"]))
            .ok();
        world.write("notified", "");
        requests.try_iter().for_each(drop);
        let stretch = (attempt % (stretches.len() + 2)).saturating_sub(2);
        let run = world.spawn(&mut world.run_command());
        for _ in 0..stretch {
            requests.recv_timeout(Duration::from_mins(2)).unwrap();
        }
        kill_after(run, stretches[stretch].mul_f64(random.f64())).then(|| check_run(&world))
    });
    assert_eq!(world.git(&["status", "--porcelain"]), "");
}

/// Checks all that must hold after a kill, and says where it landed.
fn check_run(world: &World) -> &'static str {
    wait_for("every process to end", || (!anything_runs(world)).then_some(()));
    let times_done = |number: usize| {
        let name = format!("step-{number}");
        let written = workspace_file(world, &name).map(|file| file.lines().count().max(1));
        written.unwrap_or(0) + world.read("notified").matches(&name).count()
    };
    let effects: Vec<_> = (0..STEPS).filter(|number| times_done(*number) > 0).collect();
    let Some(evidence) = list(world, "runs").pop() else {
        assert!(effects.is_empty(), "{effects:?} have no record");
        return "before the record";
    };
    world.glas(&["export", "last", "--output", "run.json"]).ok();
    world.glas(&["verify", "run.json", "--key", "../key.pem"]).ok();
    let bundle: Value = serde_json::from_str(&world.read("cwd/run.json")).unwrap();
    let of = |kind: &str| -> Vec<_> {
        bundle["records"].as_array().unwrap().iter().filter(|r| r["type"] == kind).collect()
    };
    let (decided, finished) = (of("tool.decided"), of("tool.finished"));
    assert_eq!(decided.len(), finished.len(), "each call is closed once");
    for number in &effects {
        assert_has(&decided[*number]["arguments"].to_string(), &format!("step-{number}"));
    }
    let in_patch = evidence["changes"]["files"].to_string();
    for (number, call) in finished.iter().enumerate() {
        assert_ne!(call["status"], "denied");
        assert!(call["status"] == "unknown" || effects.contains(&number), "{call}");
        let written = workspace_file(world, &format!("step-{number}")).is_some();
        assert_eq!(in_patch.contains(&format!("step-{number}")), written, "{in_patch}");
    }
    assert!(!in_patch.contains("forbidden") && workspace_file(world, "forbidden").is_none());
    assert_eq!(std::fs::read_dir(world.path("glas/scratch")).unwrap().count(), 0);

    let session = text(&evidence["session_id"]);
    world.glas(&["run", "--session", session, "Go on"]).ok();
    assert!((0..STEPS).all(|number| times_done(number) <= 1), "a call was repeated");
    if evidence["outcome"] == "completed" {
        return "after the evidence";
    }
    assert_eq!(evidence["outcome"], "interrupted");
    match of("model.replied").len() {
        _ if finished.iter().any(|call| call["status"] == "unknown") => "in a call",
        0 => "starting",
        1..=STEPS => "between calls",
        _ => "closing",
    }
}

#[test]
fn an_apply_and_its_undo_can_be_killed_anywhere() {
    let world = running(&["sed -i s/old/new/ many/*; rm -r src; mkdir z; echo new > z/last"]);
    let files: Vec<_> = (0..FILES).map(|number| format!("repo/many/{number:02}")).collect();
    for file in &files {
        world.write(file, "old\n");
    }
    world.run(&[]).ok();
    let source = || {
        let script = "cd ../repo && { find . -path './.g*' -prune -o -print; grep -r --exclude-dir='.g*' ''; } | sort";
        world.finish(world.program("sh").args(["-c", script])).ok().stdout
    };
    let (old, began) = (source(), Instant::now());
    world.glas(&["apply", "last"]).ok();
    let (whole, new) = (began.elapsed(), source());
    assert_ne!(old, new);
    let (mut applied, mut acts) = (true, 1);

    kill_all_over(&["before the record", "midway", "after the last write"], |attempt, random| {
        let (verb, before, goal) =
            if applied { ("undo", &new, "old\n") } else { ("apply", &old, "new\n") };
        let program = world.spawn(&mut world.command(&[verb, "last"]));
        // A third each: at any time, near any file, and near the end.
        let watched = [None, random.choice(&files), files.last()][attempt % 3];
        let deadline = Instant::now() + Duration::from_mins(2);
        while watched.is_some_and(|file| world.read(file) != goal) {
            assert!(Instant::now() < deadline, "{}", program.wait());
            std::thread::sleep(Duration::from_micros(50));
        }
        let span = [whole, whole / 200, whole / 8][attempt % 3];
        let killed = kill_after(program, span.mul_f64(random.f64()));

        let cut = source();
        let journal = later_acts(&world);
        let of =
            |kind: &str| journal.iter().filter(|record| record.kind == kind).collect::<Vec<_>>();
        let (recorded, after) = (of("act.started").len() > acts, source());
        acts = of("act.started").len();
        assert_eq!(of("act.finished").len(), acts);
        assert!(recorded || cut == *before, "the source changed without a record");
        assert_eq!(after, cut, "a command that only reads wrote to the source");
        let status = recorded.then(|| of("act.finished")[acts - 1].body["status"].clone());
        if status == Some(json!("unknown")) {
            world.glas(&["undo", "last"]).ok().says("was cut short");
            assert_eq!(world.git(&["status", "--short", "--ignored", ".glas*"]), "");
            acts += 1;
        }
        let (succeeded, after) = (status == Some(json!("ok")), source());
        assert!(after == old || after == new, "the source is torn:\n{after}");
        assert_eq!(succeeded, after != *before, "the record tells what happened");
        applied = after == new;
        killed.then_some(match recorded {
            false => "before the record",
            true if cut == *before => "before the first write",
            true if cut != old && cut != new => "midway",
            true => "after the last write",
        })
    });
}
