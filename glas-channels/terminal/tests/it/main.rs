//! `chat`, `run` and `transcript`, driven by a script and by a person at a terminal.
#![cfg(test)]

mod background;
mod in_person;
mod launch;
mod piped;
mod publish;
mod starting;
mod support;
mod transcript;
mod waiting;
mod watching;

use std::os::unix::fs::PermissionsExt as _;
use std::process::Command;

use glas_testbed::{PROFILE, World};
use glas_testkit::Reply;
use rustix::process::Signal;
use rustix::termios::{LocalModes, tcgetattr};
use serde_json::json;

use self::support::{Screen, new_chat, offer, resumed_chat, script};

fn write_file(path: &str) -> Reply {
    Reply::call("write_file", json!({ "path": path, "content": format!("in {path}\n") }))
}

fn last_message(world: &World) -> String {
    world.model.requests().pop().unwrap().user_messages().pop().unwrap()
}

#[test]
fn a_script_sends_a_message_a_line_and_resumes() {
    let world = World::new(["One.", "Two.", "Three."].map(|text| Reply::text(text).usage(100, 5)));
    world.set("profiles", "readiness", json!({ "state": "unverified", "reason": "Not yet run." }));
    let lines = "\u{feff}first\r\n\r\n/etc/hosts is odd\r\n/usage\r\n/exit\r\nnever\r\n";
    insta::assert_snapshot!(script(&world, new_chat(&world), lines), @r"
    exit 0
    --- stdout
    One.
    Two.
    last message  1 turn · 100 input tokens · 5 output tokens
    session       2 turns · 200 input tokens · 10 output tokens
    --- stderr
    note: harness.test@1.0.0 is unverified. Not yet run.

    │ One.

    [DURATION] · 100 tokens in, 5 out · 105 in context

    │ Two.

    [DURATION] · 100 tokens in, 5 out · 105 in context

    To resume: glas-harness chat --session ses_[ID]
    ");
    script(&world, resumed_chat(&world), "third\n/usage").ok().says("3 turns · 300 input");
    let request = world.model.requests().pop().unwrap();
    assert_eq!(request.user_messages().len(), 3);
    assert!(request.mentions("/etc/hosts is odd"));
}

#[test]
fn changes_are_shown_applied_and_taken_back() {
    let done = || Reply::text("Done.");
    let world = World::new([write_file("a"), done(), write_file("b"), done(), done()]);
    let first = script(&world, new_chat(&world), "one\ntwo\nthree\n/diff").ok();
    first.says("+in a").says("+in b").says("Changed b");
    let again = |lines| script(&world, resumed_chat(&world), lines);
    let applied = || ["a", "b"].map(|file| world.path("repo").join(file).exists());

    again("/apply\n/diff").ok().says("This is what was applied");
    assert_eq!(applied(), [true, true]);
    again("/undo").ok().says("Took back the apply");
    assert_eq!(applied(), [false, false]);
    let shown = again("/undo\n/diff\n/apply --branch mine\n/apply").ok().says("+in a");
    assert!(!shown.stdout.contains("+in b"), "{shown}");
    assert_eq!(applied(), [true, false]);
    assert_eq!(world.git(&["show", "mine:a"]), "in a\n");
    again("/undo apply\n/undo\n/undo").exits(2).says("nothing to undo");
    assert_eq!(applied(), [false, false]);
}

#[test]
fn each_turn_is_applied_by_itself_and_taken_back_in_order() {
    let done = || Reply::text("Done.");
    let world = World::new([write_file("a"), done(), write_file("b"), done()]);
    let automatic = |mut chat: Command, lines| {
        chat.arg("--apply");
        script(&world, chat, lines)
    };
    let applied = || ["a", "b"].map(|file| world.path("repo").join(file).exists());
    automatic(world.command(&["chat", "-p", PROFILE]), "one").exits(2).says("has no checkout");
    automatic(new_chat(&world), "one\ntwo").ok().says("To take it back: /undo apply");
    assert_eq!(applied(), [true, true]);
    automatic(resumed_chat(&world), "/undo\n/undo").ok();
    assert_eq!(applied(), [false, false]);
}

#[test]
fn mistakes_are_explained_and_the_chat_goes_on() {
    let world = World::new([Reply::status(400, "{}"), Reply::text("Still here.")]);
    let lines =
        "/dif\n/diff --all\n/apply\n/image none.png\n/image ../script\nfail\n/undo c9\nhello";
    let ran = script(&world, new_chat(&world), lines).exits(2);
    let ran = ran.says("no command /dif").says("has not begun").says("none.png").says("not a PNG");
    let ran = ran.says("unexpected argument '--all'");
    ran.says("model_rejected").says("`c9`").says("Still here.");

    script(&world, world.command(&["chat", "--session", "ses_x"]), "").exits(2).says("no session");
    let refused = script(&world, world.command(&["chat", "-p", "harness.none"]), "a\nb").exits(3);
    assert_eq!(refused.stderr.matches("profile_unknown").count(), 1);
}

#[test]
fn pictures_and_plan_mode_reach_the_run_from_chat_and_from_flags() {
    let turn = || [write_file("a"), Reply::text("Seen.")];
    let world = World::new(turn().into_iter().chain(turn()).chain(turn()));
    world.set("profiles", "model.vision", true);
    world.write("cwd/a b.gif", "GIF89a");
    let pictures = || {
        let request = world.model.requests().pop().unwrap();
        request.body().to_string().matches("data:image/gif;base64,R0lGODlh").count()
    };
    world.run(&["--plan", "--image", "a b.gif", "--image", "a b.gif"]).ok().says("glas.plan-mode");
    assert_eq!(pictures(), 2);

    let lines = "/image 'a b.gif'\n/plan Look\n/plan\nGo";
    script(&world, new_chat(&world), lines).ok().says("glas.plan-mode").says("Changed a");
    assert_eq!(pictures(), 1);
}

#[test]
fn a_person_pastes_interrupts_approves_and_comes_back() {
    let stalled = || Reply::stalled("Thinking aloud.");
    let world = World::new([
        stalled(),
        stalled(),
        write_file("a"),
        Reply::text("Done."),
        Reply::text("Again."),
    ]);
    world.rule(json!({ "id": "careful", "decision": "ask", "paths": ["a"] }));
    let mut screen = Screen::open(new_chat(&world));
    for (keys, message) in
        [("\x1b[200~one\rtwo\x1b[201~\r", "one\ntwo"), ("a\nb\x1b\rc\r", "a\nb\nc")]
    {
        screen.prompts("> ").types(keys).shows("│ Thinking");
        assert!(last_message(&world).ends_with(message));
        screen.signal(Signal::INT).shows("Interrupted.");
    }
    screen.prompts("> ").types("dropped\x03").prompts("> ").types("write it\r");
    screen.shows("+in a").shows("Allow?").types("y\n").shows("Changed a");
    assert_eq!(screen.prompts("> ").types("\x04").exit_code(), Some(0));
    let history = world.path("glas/chat-history").metadata().unwrap();
    assert_eq!(history.permissions().mode() & 0o777, 0o600);

    let mut screen = Screen::open(resumed_chat(&world));
    screen.shows("│ Done.").prompts("> ").types("\x1b[A\r").shows("│ Again.");
    assert!(last_message(&world).ends_with("write it"));
    assert_eq!(screen.prompts("> ").signal(Signal::TERM).exit_code(), Some(130));
    assert!(tcgetattr(&screen.person).unwrap().local_modes.contains(LocalModes::ECHO));
}

#[test]
fn a_person_picks_what_is_applied() {
    let writes = Reply::shell("echo in a > a; echo in b > b; echo in c > c");
    let world = World::new([writes, Reply::text("Done.")]);
    let applied = || ["a", "b", "c"].map(|file| world.path("repo").join(file).exists());
    let mut screen = Screen::open(new_chat(&world));
    screen.prompts("> ").types("Write\r").prompts("> ").types("/apply -i\r");
    screen.shows("(1/3)").types("y\n").shows("(2/3)").signal(Signal::INT);
    screen.shows("nothing was changed").prompts("> ");
    assert_eq!(applied(), [false; 3]);

    screen.types("/apply -i\r").shows("+in a").types("y\nn\ns\n").shows("Applied 1 file");
    assert_eq!(applied(), [true, false, false]);
    screen.prompts("> ").types("/apply\r").shows("Applied 1 file");
    assert_eq!(applied(), [true, false, true]);
    script(&world, resumed_chat(&world), "/apply -i").exits(2).says("needs a terminal");
}

#[test]
fn a_person_answers_a_question_and_accepts_a_plan() {
    let world = World::new([
        Reply::call(
            "ask_user_question",
            json!({ "question": "Where?", "options": ["Here", "There"] }),
        ),
        Reply::text("Noted."),
        Reply::call("exit_plan_mode", json!({ "plan": "Write a." })),
        write_file("a"),
        Reply::text("Done."),
    ]);
    offer(&world, &["ask_user_question", "exit_plan_mode"]);
    let mut screen = Screen::open(new_chat(&world));
    screen.prompts("> ").types("/plan Think\r").shows("2. There").shows("Answer:").types("2\n");
    screen.prompts("plan> ").types("Propose\r").shows("┃   Write a.").shows("Accept?").types("y\n");
    assert_eq!(screen.shows("Changed a").prompts("> ").types("/exit\r").exit_code(), Some(0));
    assert!(world.model.requests()[1].tool_results()[0].contains("There"));
}

#[test]
fn a_host_is_granted_for_the_repo_at_the_prompt() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let host = format!("localhost:{}", listener.local_addr().unwrap().port());
    let fetch = Reply::shell(format!("curl -s --noproxy none http://{host}"));
    let world = World::new([fetch, Reply::text("Fetched.")]);
    world.set("sandboxes", "config.unlisted_hosts", "ask");
    let mut screen = Screen::open(new_chat(&world));
    screen.prompts("> ").types("fetch\r").shows(&format!("connect to {host}")).shows("[y/s/r/N] ");
    screen.types("r\n").shows("approved for the repo").shows("Fetched.");
    world.glas(&["hosts"]).ok().says(&host).says(&world.arg("repo"));
}
