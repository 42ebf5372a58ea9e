//! What a run shows while it works, on a terminal and without one.

use glas_testbed::subagents::{PARENT, scripted_agents, tasks};
use glas_testbed::{Emulator, PROFILE, World, wait_for};
use glas_testkit::Reply;
use serde_json::json;

use crate::piped::in_workspace;
use crate::support::new_chat;

/// It prints a line, and goes on until [`release`].
pub(crate) fn held(line: &str) -> Reply {
    Reply::shell(format!("echo {line} | tr a-z A-Z; until test -e go; do sleep 0.02; done"))
}

pub(crate) fn release(world: &World) {
    std::fs::write(in_workspace(world, "go"), "").unwrap();
}

fn done() -> Reply {
    Reply::text("It is **done**.")
}

#[track_caller]
fn assert_no_live_rows(shown: &str) {
    assert!(!["Running", "Working", "Starting"].iter().any(|live| shown.contains(live)), "{shown}");
}

#[test]
fn a_missing_program_behind_a_pipe_is_seen_at_once_and_in_full_later() {
    let lint = "(seq 50; sh -c eslint-9) 2>&1 | tail -40";
    let world = World::new([Reply::shell(lint), Reply::shell("seq 30; exit 2"), done()]);
    let ran = world.run(&[]).ok();
    assert_eq!(ran.stdout, "It is **done**.\n");
    assert!(!ran.stderr.contains(['\x1b', '\r', '✓']), "{ran}");
    let ran = ran
        .says("\n  … 35 earlier lines: ")
        .says("call_1_1\n  │ 47\n")
        .says("✗ Ran seq 30; exit 2  exit 2");
    let ran = ran.says("\n  │ 19\n");
    let (_, pointer) = ran.stderr.split_once("earlier lines: glas-harness ").unwrap();
    let words: Vec<_> = pointer.lines().next().unwrap().split(' ').collect();
    world.glas(&words).ok().says("  │ 12\n").says("not found");
}

#[test]
fn output_comes_as_it_is_printed_and_the_live_rows_leave_no_trace() {
    let edit = json!({ "path": "README.md", "old": "Sample", "new": "Example" });
    let first = Reply::text("# Plan\n\n- one").and_call("search_replace", edit);
    let world = World::new([first, held("so far").usage(2000, 100), done().usage(3000, 200)]);
    world.set("profiles", "model.context_window", 32_000);
    world.set("profiles", "model.prices", json!({ "input": 100, "output": 100 }));
    let mut terminal = Emulator::open(&mut world.run_command(), 80, 24);
    terminal.shows("Running echo so far").shows("  │ SO FAR").shows("$0.21 · context 6%");
    terminal.shows(" · Ctrl-C stops");
    terminal.types("typed ahead\r").resize(30, 5);
    terminal.until("narrow rows", |shown| {
        shown.lines().any(|row| row.contains("Running") && row.chars().count() <= 30)
    });
    terminal.resize(80, 24).shows("  │ SO FAR");
    release(&world);
    let shown = terminal.ends(0);
    assert_no_live_rows(&shown);
    for part in
        ["│ Plan\n│\n│ • one\n\n● Edited README.md", "  │ 1 + # Example\n", "│ It is done.\n"]
    {
        assert!(shown.contains(part), "{part:?} in\n{shown}");
    }
    assert!(shown.contains("5.0k tokens in, 305 out · $0.53 · context 10% full"), "{shown}");
    assert!(!shown.contains("typed") && shown.matches("SO FAR").count() == 1, "{shown}");
}

#[test]
fn subagents_are_watched_side_by_side() {
    let world = scripted_agents([
        (PARENT, vec![tasks(&["Left", "Right"])]),
        ("Left", vec![held("port")]),
        ("Right", vec![held("starboard")]),
    ]);
    let mut terminal = Emulator::open(&mut world.run_command(), 200, 50);
    terminal.until("both", |shown| shown.contains("│ PORT") && shown.contains("│ STARBOARD"));
    release(&world);
    let shown = terminal.ends(0);
    assert_no_live_rows(&shown);
    assert!(shown.contains("↳1 ● Ran echo") && shown.contains("↳2 ● Ran echo"), "{shown}");
}

#[test]
fn what_is_typed_during_a_turn_answers_no_question_and_a_command_waits_for_the_prompt() {
    let careful = Reply::shell("touch a");
    let world =
        World::new([held("one"), careful, done(), Reply::shell("rm go"), held("two"), done()]);
    world.rule(json!({ "id": "careful", "decision": "ask", "commands": ["touch *"] }));
    let mut terminal = Emulator::open(&mut new_chat(&world), 80, 50);
    terminal.shows("\n>").types("Go\r").shows("│ ONE").types("y").shows("› y");
    release(&world);
    terminal.shows("A question waits").types("\r").shows("Allow? [y/s/N]");
    assert_no_live_rows(&terminal.text());
    terminal.types("n not now\r").shows("Allow? [y/s/N] n not now\n  denied by");
    terminal.shows("✗ Did not run touch a\n").shows("\n> y\n").shows("15 in context\n\n>");
    terminal.types("Again\r").shows("│ TWO").types("/transcript --no-pager");
    release(&world);
    terminal.shows("> /transcript --no-pager").types("\r").shows("allowed [work]");
    terminal.until("the prompt", |shown| shown.ends_with("\n>")).types("\x04");
    assert_no_live_rows(&terminal.ends(0));
}

#[test]
fn ctrl_z_and_ctrl_c_leave_the_screen_and_the_terminal_right() {
    let world = World::new([held("so far")]);
    let mut terminal = Emulator::shell(&world);
    terminal.types(&format!("$GLAS chat -p {PROFILE} --repo ../repo\r")).shows("\n>");
    terminal.types("Go\r").shows("│ SO FAR").types("\x1a").shows("Stopped");
    assert_no_live_rows(&terminal.text());
    terminal.types("fg\r").shows("│ SO FAR").types("\x03").shows("Interrupted.");
    terminal.until("the prompt", |shown| shown.ends_with("\n>")).types("half\x1a");
    terminal.until("the second stop", |shown| shown.matches("Stopped").count() == 2);
    terminal.types("fg\r").until("the line", |shown| shown.ends_with("\n> half"));
    // Only the editor, with the terminal in its own mode, goes to the line's start.
    terminal.types("\x01a ").shows("> a half").types("\x03").shows("/exit leaves.\n>");
    terminal.types("\x04").shows("To resume:");
    let shown = terminal.text();
    assert_no_live_rows(&shown);
    assert!(shown.contains("cut off") && !shown.contains("may have run"), "{shown}");
    assert!(shown.contains("! Was running echo") && shown.contains("  │ SO FAR"), "{shown}");
}

#[test]
fn a_run_is_watched_where_the_shell_is_outside_the_pid_namespace() {
    let world = World::new([held("so far"), done()]);
    let mut terminal = Emulator::shell(&world);
    let inside = "unshare --map-current-user --pid --mount-proc --kill-child";
    terminal.types(&format!("{inside} $GLAS run -p {PROFILE} --repo ../repo Go; exit\r"));
    terminal.shows("│ SO FAR");
    release(&world);
    assert_no_live_rows(&terminal.ends(0));
}

#[test]
fn no_text_steers_the_terminal_and_plain_ones_get_no_colour() {
    let steer = r"printf '\033[31mred\033[2J\033]0;title\007\n1%%\r99%%\n'";
    for (name, value) in [("NO_COLOR", "1"), ("TERM", "dumb")] {
        let world = World::new([Reply::shell(steer), Reply::text("`a` [b](http://c.test)\x1b[2J")]);
        let mut terminal = Emulator::open(world.run_command().env(name, value), 100, 4);
        let shown = terminal.ends(0);
        assert!(shown.contains("  │ red\n  │ 99%\n"), "{shown}");
        let text =
            if name == "TERM" { "│ `a` [b](http://c.test)" } else { "│ `a` b (http://c.test)" };
        assert!(shown.contains(text), "{shown}");
        let written = String::from_utf8_lossy(&terminal.bytes);
        let mut kinds = written.split('\x1b').skip(1).map(|sequence| {
            sequence.strip_prefix('[').and_then(|rest| rest.chars().find(char::is_ascii_alphabetic))
        });
        assert!(
            kinds.all(|kind| name != "TERM" && "ACJKhl".contains(kind.unwrap())),
            "{written:?}"
        );
    }
}

#[test]
fn quiet_shows_what_needs_attention_and_verbose_shows_more() {
    let turn = || [Reply::shell("seq 100"), Reply::shell("git push"), done()];
    let world = World::new(turn().into_iter().chain(turn()));
    world.rule(json!({ "id": "no-push", "decision": "deny", "commands": ["git push *"] }));
    let quiet = world.run(&["--quiet"]).ok().says("✗ Did not run git push").says("completed");
    assert!(!["seq", "done", "Next"].iter().any(|word| quiet.stderr.contains(word)), "{quiet}");
    assert_eq!(quiet.stdout, "It is **done**.\n");
    world.run(&["--verbose"]).ok().says("allowed [work]\n  │ 1\n").says("call_4_1");
    world.run(&["--quiet", "--verbose"]).exits(2);
}

#[test]
fn a_run_that_goes_on_has_a_transcript() {
    let world = World::new([Reply::shell("echo first"), held("second"), done()]);
    let run = world.spawn(&mut world.run_command());
    wait_for("the call", || run.stderr().contains("○ Running echo second").then_some(()));
    let shown = world.glas(&["transcript"]).ok().says("  │ first\n").says("○ Running echo second");
    shown.says("\nrunning  run_");
    release(&world);
    run.wait().ok();
}

#[test]
fn every_changed_file_is_named_before_any_lines() {
    let change = "rm gone; mv old A.md; chmod +x run.sh; echo x > café";
    let prepare = Reply::shell("seq 30 > old; seq 3 > gone; touch run.sh");
    let ran = World::new([prepare, Reply::shell(change), done()]).run(&[]).ok();
    ran.says(
        "  │ added    A.md  +30\n  │ added    café  +1\n  │ deleted  gone  -3\n  │ deleted  old  -30\n  \
         │ modified run.sh  new mode 100755\n  │ A.md:\n  │  1 + 1\n",
    );
}

#[test]
fn nothing_points_to_a_result_that_is_not_kept() {
    for (name, value) in [("GLAS_RESULTS__KEEP", "false"), ("GLAS_RESULTS__KEEP_DAYS", "0")] {
        let world = World::new([Reply::shell("seq 30"), Reply::shell("seq 50000"), done()]);
        let ran = world.finish(world.run_command().env(name, value)).ok();
        let ran = ran.says("  … 25 earlier lines, not kept\n  │ 26\n");
        assert!(!ran.stderr.contains("--call"), "{ran}");
    }
}
