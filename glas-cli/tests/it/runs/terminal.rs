//! What a person sees and types.

use std::fs::File;
use std::io::{Read as _, Write as _};

use glas_testbed::{World, wait_for};
use glas_testkit::Reply;
use rustix::fs::{Mode, OFlags};
use rustix::process::{Pid, Signal, kill_process};
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
use serde_json::json;

use super::{done, recorded, results, shell_world, write_file};

#[test]
fn a_run_and_its_journal_read_well() {
    let first =
        Reply::text("I will look first.").and_call("read_file", json!({ "path": "README.md" }));
    let world = World::new([
        first,
        write_file("a.txt", "a\n"),
        write_file("ci.yml", ""),
        Reply::shell("touch ci.yml"),
        Reply::shell("git push"),
        done(),
    ]);
    world.rule(json!({ "id": "ci", "decision": "ask", "paths": ["ci.yml"] }));
    world.rule(json!({ "id": "no-push", "decision": "deny", "commands": ["git push *"], "reason": "A person publishes." }));
    world.set("profiles", "readiness", json!({ "state": "unverified", "reason": "Not yet run." }));
    let run = world.run(&[]);
    insta::assert_snapshot!(format!("{run}\n{}", world.glas(&["audit", "last"])));
}

#[test]
fn a_person_answers_at_the_prompt() {
    let world = shell_world(&["touch a", "touch b", "touch b"]);
    world.rule(json!({ "id": "careful", "decision": "ask", "commands": ["touch *"] }));
    let person = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap();
    grantpt(&person).and_then(|()| unlockpt(&person)).unwrap();
    rustix::fs::fcntl_setfl(&person, OFlags::NONBLOCK).unwrap();
    let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
    let end =
        || rustix::fs::open(ptsname(&person, Vec::new()).unwrap(), flags, Mode::empty()).unwrap();
    let mut run = world.run_command().stdin(end()).stdout(end()).stderr(end()).spawn().unwrap();

    let (mut person, mut screen) = (File::from(person), Vec::new());
    for (awaited, times, typed) in [
        ("Allow?", 1, "what\n"),
        ("Allow?", 2, "n use b\n"),
        ("Allow?", 3, "s\n"),
        ("for the session by", 2, ""),
        ("continue", 1, ""),
    ] {
        wait_for(awaited, || {
            let _ = person.read_to_end(&mut screen);
            (String::from_utf8_lossy(&screen).matches(awaited).count() >= times).then_some(())
        });
        person.write_all(typed.as_bytes()).unwrap();
    }
    assert!(run.wait().unwrap().success());
    assert_eq!(recorded(&world, "tool.finished", "status"), ["denied", "ok", "ok"]);
    assert!(results(&world)[0].contains("use b"));
}

#[test]
fn a_reader_that_stalls_holds_up_neither_the_run_nor_ctrl_c() {
    let chatter = Reply::text("word ".repeat(40_000)).and_call("list_dir", json!({ "path": "." }));
    let world = World::new([chatter, Reply::hang()]);
    let pipe = std::process::Stdio::piped;
    let run = world.run_command().stdout(pipe()).stderr(pipe()).spawn().unwrap();
    wait_for("the second turn", || world.model.requests().get(1).map(drop));
    kill_process(Pid::from_child(&run), Signal::INT).unwrap();
    let outcome = || world.glas(&["show", "last", "--json"]).json()["outcome"].clone();
    wait_for("the evidence", || (outcome() == "cancelled").then_some(()));
    assert_eq!(run.wait_with_output().unwrap().status.code(), Some(130));
}
