//! `transcript`, piped and paged.

use glas_testbed::World;
use glas_testbed::subagents::{PARENT, answer, scripted_agents, start_waiting, tasks, write};
use glas_testkit::Reply;
use serde_json::json;

use crate::emulator::Emulator;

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
fn it_pages_on_a_terminal_and_loses_nothing_to_a_pager_that_is_not_there() {
    let world = ran("seq 30000");
    let on_screen = |flags: &[&str], pagers: &[(&str, &str)]| {
        let mut command = world.command(&["transcript"]);
        Emulator::open(command.args(flags).envs(pagers.iter().copied()), 80, 24).ends(0)
    };
    let (marking, rendered) = ("sed s/^/$LESS:/", "\n│ It is done.\n");
    assert!(on_screen(&[], &[("PAGER", marking)]).contains("FRX:│ It is done."));
    assert_eq!(on_screen(&["--full"], &[("GLAS_PAGER", "true"), ("PAGER", marking)]), "");
    assert!(on_screen(&["--no-pager"], &[("PAGER", marking)]).contains(rendered));
    for pager in ["", "no-such-pager"] {
        assert!(on_screen(&[], &[("GLAS_PAGER", pager), ("PAGER", marking)]).contains(rendered));
    }
    let piped = world.finish(world.command(&["transcript"]).env("PAGER", marking)).ok();
    piped.says("\n│ It is **done**.\n");
}
