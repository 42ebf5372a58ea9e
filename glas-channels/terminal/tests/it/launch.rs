//! `launch`, with a script in Claude Code's place that runs whatever is typed.

use std::process::Command;

use glas_core::approval::Approval;
use glas_testbed::{Emulator, PROFILE, World};
use glas_testkit::Reply;
use rustix::process::Signal;
use serde_json::json;

const LEAVING: &str = "k keep for later";

fn stand_in(replies: impl IntoIterator<Item = Reply>) -> World {
    let world = World::new(replies);
    // A file that this process wrote could still be open in a fork, and then cannot be executed.
    world.write("script", include_str!("launch/agent.sh"));
    let files = [world.path("script"), world.path("bin/claude")];
    assert!(Command::new("install").arg("-D").args(&files).status().unwrap().success());
    let rein = json!({
        "contract_version": "1.0",
        "id": "rein-test",
        "extension": "claude-code",
        "capabilities": ["shell_execution", "multi_turn"],
        "config": { "program": files[1] },
    });
    world.write("glas/catalog/reins/test.yaml", rein.to_string());
    world.set("profiles", "rein.id", "rein-test").set("profiles", "rein.enforcement", "gated");
    world.set("routes", "protocol", "anthropic-messages");
    world
}

fn launch(world: &World, flags: &[&str]) -> Emulator {
    let mut launch = world.command(&["launch", PROFILE, "--repo", &world.arg("repo")]);
    Emulator::open(launch.args(flags).env("COLORTERM", "truecolor").env("TMUX", "x"), 100, 30)
}

fn has_written(terminal: &Emulator, text: &str) -> bool {
    String::from_utf8_lossy(&terminal.bytes).contains(text)
}

#[track_caller]
fn assert_restored(terminal: &mut Emulator) {
    let screen = terminal.screen();
    assert!(!screen.alternate_screen() && !screen.hide_cursor());
    assert_eq!(screen.mouse_protocol_mode(), vt100::MouseProtocolMode::None);
    let written = String::from_utf8_lossy(&terminal.bytes);
    assert_eq!(written.matches("\x1b[>5u").count(), written.matches("\x1b[<u").count());
}

#[test]
fn it_needs_a_terminal() {
    World::new([]).glas(&["launch", PROFILE]).exits(2).says("use `glas-harness run");
}

#[test]
fn keys_and_sizes_reach_the_agent_and_leaving_offers_its_changes() {
    let world = stand_in([Reply::text("Done.")]);
    let mut terminal = launch(&world, &[]);
    terminal
        .types("echo \"$TERM,$COLORTERM,$TMUX,$(stty size)\"\r")
        .shows("xterm,truecolor,,30 100");
    terminal.types("trap 'stty size; trap - WINCH; kill $!' WINCH; sleep 99 & echo armed; wait\r");
    terminal.shows("\narmed").resize_window(90, 40).shows("40 90");
    terminal.types("turn one; echo new >a.txt\r").shows("one: end_turn");
    terminal.types("exit\r").shows(LEAVING).types("d").shows("+new");
    terminal.until("the question again", |shown| shown.matches(LEAVING).count() == 2).types("k");
    let shown = terminal.ends(0);
    assert!(shown.contains("tokens in") && !world.path("repo/a.txt").exists(), "{shown}");
    assert!(shown.contains("launch --session ses_") && shown.contains("outside Glas"), "{shown}");
    assert_restored(&mut terminal);
    assert!(!terminal.screen().bracketed_paste());

    for (key, done) in [("b", "Made branch glas/run_"), ("a", "Applied 1 file")] {
        let mut resumed =
            Emulator::open(&mut world.command(&["launch", "--session", "last"]), 99, 30);
        resumed.shows("ready").types("exit\r").shows(LEAVING).types(key).shows(done).ends(0);
    }
    assert_eq!(world.read("repo/a.txt"), "new\n");
}

#[test]
fn only_the_person_answers_a_question_and_the_screen_is_whole_afterwards() {
    let call = || Reply::call("Bash", json!({ "command": "make deploy" }));
    let world = stand_in([call(), call()]);
    world.rule(json!({ "id": "careful", "decision": "ask", "effects": ["execute"] }));
    let mut terminal = launch(&world, &[]);
    let noise = r"while sleep 0.02; do printf '\e7\e[5Hforged\e[?2026\x24p\e8'; done &";
    terminal.shows("ready").types(&format!("{noise} turn one; kill $!\r"));
    terminal.shows("Allow? [y/s/N]").types("\x1b[200~y\r\x1b[201~\x1b[?1;2$yyes pleas");
    terminal.resize_window(70, 20).types("e").shows("[y/s/N] yes please");
    let shown = terminal.text();
    assert!(shown.contains("$ make deploy") && shown.contains("rule careful"), "{shown}");
    assert!(!shown.contains("forged") && !shown.contains("ready"), "{shown}");
    terminal.types("\r").shows("one: \"Bash\"").shows("ready");
    assert_eq!(terminal.screen().mouse_protocol_mode(), vt100::MouseProtocolMode::AnyMotion);

    terminal.types("\x15turn two\r").shows("Allow?");
    let waiting: Vec<Approval> =
        serde_json::from_value(world.glas(&["approvals", "--json"]).ok().json()).unwrap();
    world.glas(&["deny", &waiting[0].id]).ok();
    terminal.shows("two: glas_withheld").shows("ready");
    assert!(!terminal.types("exit\r").ends(0).contains(LEAVING));
}

#[test]
fn a_hostile_agent_reaches_neither_the_shell_nor_the_clipboard() {
    let world = stand_in([Reply::text("Done."), Reply::text("Done.")]);
    let mut terminal = Emulator::shell(&world);
    terminal.types(&format!("$GLAS launch {PROFILE} --repo ../repo\r"));
    terminal.until("the agent", |shown| shown.ends_with("\nready"));
    terminal.types(r"printf '\e]52;c;ZXZpbA==\a\e]52;c;?\a\e]2;evil\a\e[21t\eP$qm\e\\\e[3J\5'");
    terminal.types("\r").shows("wants to set your clipboard");
    for harmful in ["]52;", "]2;", "[21t", "$qm", "[3J", "\x05"] {
        assert!(!has_written(&terminal, harmful), "{harmful:?}");
    }
    terminal.types("\x1c").shows("│ evil").types("c").shows("Copied 4 characters");
    assert!(has_written(&terminal, "\x1b]52;c;ZXZpbA==\x07"));

    // The terminal's answers allow no turn, so only as many start as Enter was pressed.
    terminal.types(r"printf '\e[c\e[6n'; turn a; turn b; turn c").types("\r");
    terminal.shows("c: only after a key");

    terminal.types("\x1a").shows("Stopped");
    assert_restored(&mut terminal);
    terminal.types("fg\r").shows("c: only after a key");
    terminal.types("\x15printf '\\e[c%.0s' {1..200}; printf '\\e]8;;'; kill -KILL $$\r");
    terminal.shows("killed by signal 9").until("the prompt", |shown| shown.ends_with("ready$"));
    terminal.types("echo status $?\r").shows("ready$ echo status $?\nstatus 1");
    assert!(!terminal.text().contains("62;22"));
    assert_restored(&mut terminal);
}

#[test]
fn an_agent_that_hangs_is_ended_by_the_menu_or_by_a_signal() {
    let world = stand_in([]);
    let hang = "echo new >a.txt; trap '' INT TERM HUP; echo hangs; kill -STOP $$\r";
    let mut terminal = launch(&world, &[]);
    terminal.types(hang).shows("\nhangs").types("\x03\x03\x03\x03").shows("end Claude Code now");
    terminal.types("q").shows(LEAVING).types("\x1b").ends(130);
    assert_restored(&mut terminal);
    for signal in [Signal::TERM, Signal::HUP] {
        let mut terminal = launch(&world, &[]);
        let shown = terminal.types(hang).shows("\nhangs").signal(signal).ends(130);
        assert!(shown.contains("Kept 1 changed file") && !shown.contains(LEAVING), "{shown}");
        assert_restored(&mut terminal);
    }
}

#[test]
fn apply_writes_after_each_turn_and_at_the_end() {
    let world = stand_in([Reply::text("Done.")]);
    let mut terminal = launch(&world, &["--apply"]);
    terminal.shows("ready").types("echo 1 >a.txt; turn one\r").shows("Glas: Applied a.txt");
    assert_eq!(world.read("repo/a.txt"), "1\n");
    let shown = terminal.types("echo 2 >b.txt; exit\r").ends(0);
    assert!(shown.contains("Applied a.txt") && !shown.contains(LEAVING), "{shown}");
    assert_eq!(world.read("repo/b.txt"), "2\n");
}

#[test]
fn apply_leaves_a_stopped_turn_alone_and_an_unused_launch_leaves_last_alone() {
    let world =
        stand_in([Reply::call("Bash", json!({ "command": "true" })), Reply::text("Summary.")]);
    let mut terminal = launch(&world, &["--apply"]);
    terminal
        .shows("ready")
        .types("turn one; echo half >a.txt; echo busy-$((1 + 1))\r")
        .shows("busy-2");
    world.glas(&["cancel", "last"]).ok();
    terminal.shows("the turn was cancelled by");
    // The first line takes the Esc with which Glas has stopped the agent.
    terminal.types("\rclass=compaction turn two\r").shows("two: end_turn");
    terminal.types("exit\r").shows(LEAVING).types("k").ends(0);
    assert!(!world.path("repo/a.txt").exists());

    launch(&world, &[]).shows("ready").types("exit\r").ends(0);
    let mut apply = world.command(&["apply", "last"]);
    world.finish(apply.current_dir(world.path("repo"))).ok();
    assert_eq!(world.read("repo/a.txt"), "half\n");
}

#[test]
fn a_crash_during_a_turn_is_that_turns_failure() {
    let world = stand_in([Reply::call("Bash", json!({ "command": "true" }))]);
    launch(&world, &[]).shows("ready").types("turn one; kill -9 $$\r").ends(1);
    let error = world.evidence("last").error.unwrap();
    assert_eq!(error.message, "Claude Code ended: killed by signal 9");
}

#[test]
fn a_refusal_is_told_as_by_run() {
    let world = stand_in([]);
    world.set("profiles", "enabled", false);
    let shown = launch(&world, &[]).ends(3);
    assert!(shown.contains("error") && !shown.contains("To resume"), "{shown}");
}
