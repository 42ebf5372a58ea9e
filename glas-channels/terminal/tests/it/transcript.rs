//! `transcript`, piped and paged.

use glas_testbed::subagents::{PARENT, answer, scripted_agents, start_waiting, tasks, write};
use glas_testbed::waiting::{out_of_time, paste_advice};
use glas_testbed::{Emulator, World};
use glas_testkit::Reply;
use serde_json::json;

fn ran(command: &str) -> World {
    let world = World::new([Reply::shell(command), Reply::text("It is **done**.")]);
    world.run(&[]).ok();
    world
}

#[test]
fn it_tells_what_was_asked_said_decided_and_done() {
    let read =
        Reply::text("I will **look**.").and_call("read_file", json!({ "path": "README.md" }));
    let steps =
        vec![read, Reply::shell("seq 2; exit 1"), Reply::shell("touch a"), tasks(&["Help"])];
    let world = scripted_agents([(PARENT, steps), ("Help", vec![write("made.txt")])]);
    world.rule(json!({ "id": "careful", "decision": "ask", "commands": ["touch *"] }));
    let run = start_waiting(&world);
    answer(&world, "deny", "Not that file");
    run.wait().ok();

    let shown = world.finish(world.command(&["transcript"]).env("TZ", "XYZ-9")).ok();
    let began = world.evidence("last").started_at;
    let local = began.to_zoned_datetime(jiff::tz::TimeZone::fixed(jiff::tz::offset(9)));
    let shown = shown.says(&local.strftime("%Y-%m-%d %H:%M:%S XYZ").to_string());
    insta::with_settings!({ filters => [(r"\d\d:\d\d:\d\d", "[CLOCK]")] }, {
        insta::assert_snapshot!(shown.to_string());
    });
    world.glas(&["transcript", "last", "--full"]).ok().says("# Sample");
    world.glas(&["show"]).ok().says("glas-harness transcript run_");
    world.glas(&["audit"]).ok().says("error, exit 1").says("glas-harness transcript run_");
}

#[test]
fn one_call_has_its_whole_output_and_what_the_model_got() {
    let world = ran("seq 50000");
    let brief = world.glas(&["transcript"]).ok().says("│ 50000\n").says("--call call_1_1");
    assert!(!brief.stdout.contains("│ 25000\n"));
    let whole = world.glas(&["transcript", "--call", "call_1_1"]).ok().says("│ command: seq 50000");
    let (output, result) = whole.stdout.split_once("What the model got").unwrap();
    assert!(output.contains("│ 25000\n") && !result.contains("│ 25000\n"));
    world.glas(&["transcript", "--full"]).ok().says("│ 25000\n");
    world.glas(&["transcript", "--call", "none"]).exits(2).says("has no call `none`");
    let json = world.glas(&["transcript", "--json"]).ok().json();
    assert_eq!(json["runs"][0]["steps"][0]["finished"]["exit_status"], 0);
}

#[test]
fn a_session_has_each_run_and_says_what_was_not_kept() {
    let turn = |word: &str| [Reply::shell(format!("echo {word} > {word}")), Reply::text("Done.")];
    let world = World::new(turn("one").into_iter().chain(turn("two")));
    world.finish(world.run_command().env("GLAS_RESULTS__KEEP", "false")).ok();
    world.glas(&["run", "--session", "last", "More"]).ok();
    assert!(!world.glas(&["transcript"]).ok().says("> More").stdout.contains("not kept"));
    for name in ["last", &world.evidence("last").session_id.unwrap()] {
        let shown = world.glas(&["transcript", name, "--session"]).ok().says("> Do the task");
        shown.says("its result was not kept\n  │ added    one").says("`[results]`").says("1 + two");
    }
}

#[test]
fn it_pages_on_a_terminal_and_tells_of_a_pager_that_fails() {
    let world = ran("seq 30000");
    let on_screen = |flags: &[&str], pagers: &[(&str, &str)]| {
        let mut command = world.command(&["transcript"]);
        Emulator::open(command.args(flags).envs(pagers.iter().copied()), 80, 24).ends(0)
    };
    let (marking, rendered) = ("sed s/^/$LESS:/", "\n│ It is done.\n");
    assert!(on_screen(&[], &[("PAGER", marking)]).contains("FRX:│ It is done."));
    assert_eq!(on_screen(&["--full"], &[("GLAS_PAGER", "true"), ("PAGER", marking)]), "");
    assert!(on_screen(&["--no-pager"], &[("PAGER", marking)]).contains(rendered));
    assert!(on_screen(&[], &[("GLAS_PAGER", ""), ("PAGER", marking)]).contains(rendered));
    for (pager, fault) in [("nosuch", "cannot be started"), ("false", "ended with status 1")] {
        let shown =
            Emulator::open(world.command(&["transcript"]).env("PAGER", pager), 120, 24).ends(2);
        let cause = format!("the pager `{pager}`, from PAGER, {fault}");
        assert!(shown.contains(&cause) && shown.contains("--no-pager"), "{shown}");
    }
    let piped = world.finish(world.command(&["transcript"]).env("PAGER", marking)).ok();
    piped.says("\n│ It is **done**.\n");
}

#[test]
fn the_start_of_an_id_names_a_call_and_a_whole_id_wins() {
    let read = |path: &str| json!({ "path": path });
    let first = Reply::call("read_file", read("file-1"));
    let reads =
        (2..=10).fold(first, |all, n| all.and_call("read_file", read(&format!("file-{n}"))));
    let world = World::new([reads, Reply::shell("echo last"), Reply::text("Done.")]);
    world.run(&[]).ok();
    let call = |id| world.glas(&["transcript", "--call", id]);
    call("call_2").ok().says("Arguments\n  │ command: echo last");
    call("call_1_1").ok().says("path: file-1\n");
    call("call_1").exits(2).says("several calls start with `call_1`");
    call("").exits(2).says("has no call");
}

#[test]
fn a_call_that_outlasts_its_run_is_told_truly_at_each_stage() {
    let world = scripted_agents([(PARENT, vec![Reply::shell("touch a")])]);
    world.rule(json!({ "id": "careful", "decision": "ask", "commands": ["touch *"] }));
    let (ran, asked) = out_of_time(&world, &mut world.run_command());
    let first = || world.glas(&["transcript", &ran.evidence().run_id]).ok();
    first().says("? Waiting to run touch a");
    world.glas(&["approvals"]).ok().says("Approval needed: run a command for ");
    let answered =
        world.glas(&["approve", asked.id.get(..10).unwrap()]).ok().says("run touch a\n  approved");
    assert!(!answered.stdout.contains("run_terminal_cmd"), "{answered}");
    paste_advice(&world, &answered).ok();
    first().says("→ Left for the next run: run touch a").says("approved by");
    world.glas(&["transcript"]).ok().says("● Ran touch a").says("approved by");
}

#[test]
fn a_filter_that_is_refused_says_why() {
    let world = World::new([]);
    for command in ["runs", "usage"] {
        let versioned = world.glas(&[command, "-p", "harness.test@1.0.0"]).exits(2);
        versioned.says("give its id alone: -p harness.test\n");
        world.glas(&[command, "--until", "9999-12-31"]).exits(2).says("too far in the future");
        world.glas(&[command, "--until", "9999-12-28"]).ok();
    }
}
