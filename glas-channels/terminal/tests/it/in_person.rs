//! What a person can do in `chat` beside sending a line: name files, run a command, speak during a
//! turn, and change the conversation or the profile.

use glas_core::evidence::ExecutionEvidence;
use glas_testbed::{Emulator, SECRET, World};
use glas_testkit::{Reply, Request};
use serde_json::json;

use crate::piped::in_workspace;
use crate::support::{new_chat, resumed_chat, script};
use crate::watching::{held, release};

fn last_request(world: &World) -> Request {
    world.model.requests().pop().unwrap()
}

fn last_run(world: &World) -> ExecutionEvidence {
    world.evidence("last")
}

#[track_caller]
fn at_prompt(terminal: &mut Emulator) -> &mut Emulator {
    terminal.until("the prompt", |shown| shown.ends_with("\n>"))
}

#[test]
fn a_named_file_goes_with_the_message_as_far_as_the_rules_let_it() {
    let world = World::new([Reply::text("Seen.")]);
    world.write("repo/my notes.md", format!("```\nkey {SECRET}\n"));
    world.write("repo/private.txt", "hidden words");
    world.write("repo/logo.gif", "GIF89a\0");
    world.write("repo/b.c", "no address names this");
    std::os::unix::fs::symlink("private.txt", world.path("repo/link.txt")).unwrap();
    world.rule(json!({ "id": "private", "decision": "ask", "paths": ["private.txt"] }));
    world.set("profiles", "model.vision", true);
    let line = "@\"my notes.md\", @src/ @private.txt @link.txt @../home/.gitconfig @logo.gif @gone.rs a@b.c";
    let ran = script(&world, new_chat(&world), line).ok().says("@gone.rs (not in");
    ran.says("@private.txt (a rule withholds it), @link.txt (a rule").says("(outside the repo)");

    let request = last_request(&world);
    for sent in ["````\n```\nkey ", "```\nmain.py\n```", "data:image/gif;base64,", line] {
        assert!(request.mentions(sent), "{sent}");
    }
    for unsent in [SECRET, "hidden words", "no address", "example.invalid"] {
        assert!(!request.mentions(unsent), "{unsent}");
    }
    let journal = world.journal("last");
    let attached = journal.iter().filter(|record| record.kind == "person.attached");
    let paths: Vec<_> = attached.map(|record| record.body["path"].clone()).collect();
    assert_eq!(paths, ["my notes.md", "src", "logo.gif"]);
}

#[test]
fn a_persons_command_is_theirs_and_bound_and_told_with_the_next_message() {
    let world = World::new([Reply::text("Noted.")]);
    world.rule(json!({ "id": "no-echo", "decision": "deny", "commands": ["echo *"] }));
    world.rule(
        json!({ "id": "fixed", "decision": "deny", "effects": ["write"], "paths": ["README.md"] }),
    );
    let line = "echo made | tee new.txt README.md | tr a-z A-Z; exit 3";
    let mut terminal = Emulator::open(&mut new_chat(&world), 100, 50);
    at_prompt(&mut terminal).types(&format!("!{line}\r")).shows("\nMADE\nexit 3\nChanged new.txt");
    let acted = last_run(&world).by_person;
    let files = json!([{ "path": "new.txt", "status": "added" }]);
    let commands = json!([{ "command": line, "exit_status": 3 }]);
    assert_eq!(json!(acted), json!([{ "commands": commands, "files": files }]));
    assert_eq!(std::fs::read_to_string(in_workspace(&world, "README.md")).unwrap(), "# Sample\n");
    assert!(world.model.requests().is_empty() && !world.path("repo/new.txt").exists());

    at_prompt(&mut terminal).types("!echo early | tr a-z A-Z; sleep 100\r").shows("│ EARLY");
    terminal.types("\x1b").shows("\nEARLY\nInterrupted.");
    at_prompt(&mut terminal).types("See @ne\t").shows("See @new.txt").types("\r").shows("│ Noted.");
    let request = last_request(&world);
    for told in ["exit status 3", "MADE", "was cut off", "EARLY", "```\nmade\n```"] {
        assert!(request.mentions(told), "{told}");
    }
}

#[test]
fn no_script_request_or_other_actor_runs_a_command_directly() {
    let world = World::new([Reply::text("One."), Reply::text("Two.")]);
    script(&world, new_chat(&world), "!touch a").ok().says("sent as a message").says("One.");
    let asked = world.run_request(&json!({ "description": "!touch a" })).ok().evidence();
    assert!(asked.by_person.is_empty() && asked.changes.unwrap().files.is_empty());
    let mut terminal = Emulator::open(new_chat(&world).args(["--actor", "agt:bot"]), 100, 50);
    at_prompt(&mut terminal).types("!touch a\r").shows("only a person can run");
}

#[test]
fn a_message_during_a_turn_reaches_the_next_step_or_waits_at_the_prompt() {
    let world = World::new([held("one"), Reply::text("Done."), Reply::stalled("Thinking.")]);
    let mut terminal = Emulator::open(&mut new_chat(&world), 100, 50);
    at_prompt(&mut terminal).types("Go\r").shows("│ ONE");
    terminal.types(&format!("Use @README.md {SECRET}\r")).shows("Queued: Use");
    release(&world);
    terminal.shows("│ Done.");
    at_prompt(&mut terminal);
    let request = last_request(&world);
    let said = request.user_messages().pop().unwrap();
    assert!(said.contains("# Sample") && said.contains("Use @README.md") && !said.contains(SECRET));
    assert_eq!((world.model.requests().len(), request.tool_results().len()), (2, 1));
    let transcript =
        world.glas(&["transcript", "last"]).ok().says("> Go\n").says("> Use @README.md");
    assert!(!transcript.stdout.contains(SECRET));

    terminal.types("Again\r").shows("│ Thinking").types("unheard\r").shows("Queued: unheard");
    terminal.types("\x1b").shows("Interrupted.");
    terminal.until("the message", |shown| shown.ends_with("\n> unheard"));
}

#[test]
fn a_message_that_the_turn_does_not_take_is_sent_next() {
    let world = World::new([Reply::text("Heard.")]);
    let mut terminal = Emulator::open(&mut new_chat(&world), 100, 50);
    let wait = "!echo one | tr a-z A-Z; until test -e go; do sleep 0.02; done\r";
    at_prompt(&mut terminal).types(wait).shows("│ ONE").types("Next\r").shows("Queued: Next");
    release(&world);
    terminal.shows("\n> Next\n").shows("│ Heard.");
    assert_eq!(last_request(&world).user_messages().pop().unwrap(), "Next");
}

#[test]
fn clearing_and_switching_keep_the_files_and_are_recorded() {
    let write = Reply::shell("echo work > a");
    let world = World::new([write].into_iter().chain(["A", "B", "C", "D"].map(Reply::text)));
    world.set("profiles", "model.vision", true).write("cwd/a.gif", "GIF89a");
    let profile = world.read("glas/catalog/profiles/test.yaml");
    let other =
        profile.replace("harness.test", "harness.other").replace("test-model", "other-model");
    world.write(
        "glas/catalog/profiles/other.yaml",
        other.replace("\"vision\": true", "\"vision\": false"),
    );
    let lines = "/image a.gif\nfirst\n/model\n/model harness.none\n/model harness.other\nsecond";
    let ran = script(&world, new_chat(&world), lines).exits(3).says("other-model");
    ran.says("profile_unknown").says("goes to harness.other@1.0.0.\n");
    let request = last_request(&world);
    assert_eq!(request.body()["model"], "other-model");
    assert!(request.mentions("first") && !request.mentions("data:image"));
    assert_eq!(last_run(&world).profile.reference, "harness.other@1.0.0");
    let runs = world.glas(&["runs", "--json"]).ok().json();
    let first = runs[1]["run_id"].as_str().unwrap();
    world.glas(&["audit", first, "--later"]).ok().says("harness.test@1.0.0 to harness.other@1.0.0");

    script(&world, resumed_chat(&world), "/clear").ok();
    world.glas(&["audit", "last", "--later"]).ok().says("session.cleared");
    script(&world, resumed_chat(&world), "third\n/diff").ok().says("+work");
    assert_eq!(last_request(&world).user_messages(), ["third"]);

    let rein = json!({ "contract_version": "1.0", "id": "rein-other", "extension": "native", "capabilities": [] });
    world.write("glas/catalog/reins/other.yaml", rein.to_string());
    world.set("profiles", "rein.id", "rein-other");
    let ran = script(&world, resumed_chat(&world), "/model harness.test\nfourth\n/diff").ok();
    ran.says("cannot take over the conversation").says("+work");
    assert!(!last_request(&world).mentions("third"));
}

#[test]
fn a_profile_that_cannot_run_is_refused_before_the_prompt() {
    let world = World::new([]);
    let shown = Emulator::open(&mut world.command(&["chat", "-p", "claudee"]), 200, 50).ends(3);
    assert!(shown.contains("profile_unknown") && !shown.contains("/help"), "{shown}");
    let mut keyless = world.command(&["chat", "-p", "anthropic"]);
    let shown = Emulator::open(keyless.env_remove("ANTHROPIC_API_KEY"), 200, 50).ends(3);
    assert!(shown.contains("ANTHROPIC_API_KEY") && !shown.contains("/help"), "{shown}");
}

#[test]
fn a_question_about_a_commands_changes_names_them_in_words() {
    let world = World::new([]);
    world.rule(json!({ "id": "doc", "decision": "ask", "effects": ["write"], "paths": ["*.md"] }));
    let mut terminal = Emulator::open(&mut new_chat(&world), 100, 50);
    let shown = at_prompt(&mut terminal).types("!echo x > README.md\r").shows("Allow?").text();
    assert!(shown.contains("A command changed these paths:\n┃     README.md\n"), "{shown}");
    assert!(!shown.contains("background") && !shown.contains('{'), "{shown}");
}

#[test]
fn a_message_that_still_waits_is_shown_on_leaving() {
    let world = World::new([Reply::stalled("Thinking.")]);
    let mut terminal = Emulator::open(&mut new_chat(&world), 100, 50);
    at_prompt(&mut terminal).types("Go\r").shows("│ Thinking");
    terminal.types("/exit\r").shows("For the next prompt").types("unheard\r").shows("Queued:");
    terminal.types("\x1b").until("the command", |shown| shown.ends_with("\n> /exit"));
    let shown = terminal.types("\r").ends(0);
    assert!(shown.contains("This was not sent:\n> unheard"), "{shown}");
}
