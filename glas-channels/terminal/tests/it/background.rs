//! Background commands that live as long as their chat.

use std::io::{BufRead as _, BufReader, Write as _};
use std::net::TcpListener;

use glas_testbed::company::{Company, REGISTRY_URL};
use glas_testbed::subagents::answer;
use glas_testbed::{World, wait_for};
use glas_testkit::Reply;
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::piped::{PipedChat, in_workspace, is_locked};
use crate::support::{Screen, new_chat, offer, resumed_chat, script};

/// Runs each script that appears as `work/next`, and holds `work/lock` for as long as it lives.
const WORKER: &str = "mkdir -p work; exec 9>work/lock; flock 9; touch work/ready
while sleep 0.01; do if [ -e work/next ]; then sh work/next; rm work/next; fi; done";
const START_WORKER: &str =
    "nohup sh worker.sh & until test -e work/ready; do sleep 0.01; done; rm work/ready";

fn done() -> Reply {
    Reply::text("Done.")
}

fn world_with_worker(replies: impl IntoIterator<Item = Reply>) -> World {
    let world = World::new(replies);
    world.write("repo/worker.sh", WORKER);
    world.write("repo/.gitignore", "work/\n.env\n");
    world.git(&["add", "."]);
    world.git(&["commit", "--quiet", "--message=Worker"]);
    world.rule(json!({ "id": "frozen", "decision": "deny", "effects": ["write"], "paths": ["frozen", ".env"] }));
    world
}

/// A chat whose first message has left the worker running.
fn chat_with_worker(world: &World) -> PipedChat {
    let chat = PipedChat::open(world, new_chat(world));
    chat.says("Start", "Still running: sh worker.sh");
    chat
}

/// Has the worker run `script`, and waits for that.
fn meanwhile(world: &World, script: &str) {
    let [draft, next] = ["work/draft", "work/next"].map(|path| in_workspace(world, path));
    std::fs::write(&draft, script).unwrap();
    std::fs::rename(draft, &next).unwrap();
    wait_for(script, || (!next.exists()).then_some(()));
}

fn later_kinds(world: &World, run: &str) -> Vec<String> {
    let audit = world.glas(&["audit", run, "--later", "--json"]).ok();
    let kind = |line| serde_json::from_str::<Value>(line).unwrap()["type"].as_str().unwrap().into();
    audit.stdout.lines().map(kind).collect()
}

/// What the model was told just before the newest message.
fn news(world: &World) -> String {
    world.model.requests().pop().unwrap().user_messages().into_iter().nth_back(1).unwrap()
}

fn results(world: &World) -> Vec<String> {
    world.model.requests().pop().unwrap().tool_results()
}

#[test]
fn a_command_keeps_its_id_and_its_output_from_message_to_message() {
    let world = world_with_worker([
        Reply::call("start_command", json!({ "command": "sh worker.sh" })),
        Reply::shell("until test -e work/ready; do sleep 0.01; done; touch /tmp/mark"),
        done(),
        Reply::call("command_output", json!({ "id": 1 })),
        Reply::shell("ls /tmp/mark; cat \"$(cat work/skill)\""),
        Reply::call("stop_command", json!({ "id": 1 })),
        done(),
        Reply::shell("ls /tmp/mark"),
        done(),
    ]);
    offer(&world, &["start_command", "command_output", "stop_command", "skill"]);
    let skill = |text| format!("---\nname: tidy\ndescription: Tidies.\n---\n{text}\n");
    world.write("glas/skills/tidy/SKILL.md", skill("Sweep."));
    // No idle time ends a sandbox in which something runs.
    world.set("profiles", "sandbox.idle_seconds", 0);
    let chat = chat_with_worker(&world);
    let first = world.evidence("last");
    assert!(!first.sandbox.as_ref().unwrap().destroyed);
    assert_eq!(first.left_running, ["sh worker.sh"]);
    world.glas(&["export", "last", "--output", "bundle.json"]).ok();

    // This is far more than a pipe holds.
    meanwhile(&world, "seq 500000");
    let scratch = world.arg("glas/scratch");
    meanwhile(&world, &format!("find {scratch} -name SKILL.md > work/skill"));
    world.write("glas/skills/tidy/SKILL.md", skill("Mop."));
    assert!(!chat.send("Look").contains("Still running:"));
    assert!(news(&world).contains("id 1 is `sh worker.sh`"), "{}", news(&world));
    let told = results(&world);
    assert!(told[2].ends_with("500000\n[Still running.]") && told[2].len() < 33_000, "{told:?}");
    assert!(told[3].starts_with("/tmp/mark\n") && told[3].contains("Mop."), "{}", told[3]);
    assert_eq!(told[4], "[Stopped.]");
    let second = world.evidence("last").sandbox.unwrap();
    assert!(second.destroyed && second.id == first.sandbox.unwrap().id);

    chat.send("Again");
    assert!(results(&world)[5].contains("No such file"));
    chat.says("/stop", "Nothing runs");
    chat.leave().ok();
    assert_eq!(world.path("glas/scratch").read_dir().unwrap().count(), 0);
}

#[test]
fn changes_between_runs_are_checked_before_anything_uses_them() {
    let world = world_with_worker([
        Reply::shell(START_WORKER),
        Reply::shell("echo call > call"),
        done(),
        Reply::shell("ls -A"),
        done(),
    ]);
    let chat = chat_with_worker(&world);
    let first = world.evidence("last").run_id;
    let forbidden = || ["frozen", ".env"].map(|path| in_workspace(&world, path).exists());
    let write = |name: &str| {
        meanwhile(&world, &format!("seq 3000; echo 1 > {name}; echo no | tee frozen .env"));
        assert_eq!(forbidden(), [true; 2]);
    };

    write("branched");
    chat.send("/apply --branch side");
    assert_eq!(forbidden(), [false; 2]);
    assert_eq!(world.git(&["diff", "--name-only", "main", "side"]), "branched\ncall\n");
    assert_eq!(later_kinds(&world, &first)[..2], ["effect.rolled_back", "workspace.checkpointed"]);

    write("undone");
    chat.send("/undo");
    assert_eq!(forbidden(), [false; 2]);
    assert!(!in_workspace(&world, "call").exists());

    write("shown");
    let shown = world.glas(&["diff"]).ok().says("b/shown").says("was rolled back: rule `frozen`");
    assert!(!shown.stdout.contains("frozen") && forbidden() == [false; 2], "{shown}");
    write("unseen");
    world.glas(&["apply"]).ok().says("changed in unseen since the last diff");
    assert_eq!(world.git(&["status", "--short"]), "?? branched\n?? shown\n?? undone\n");
    world.glas(&["diff", "--include", "work"]).exits(1).says("/stop");

    write("synced");
    world.write("repo/README.md", "# Mine\n");
    chat.says("Look", "Background commands have changed synced.");
    assert!(news(&world).contains("change to .env, frozen was rolled back"));
    let listing = results(&world).pop().unwrap();
    assert!(!listing.contains("frozen") && !listing.contains(".env"), "{listing}");
    assert!(world.evidence("last").changes.unwrap().files.is_empty());

    write("last");
    chat.leave().ok().says("background commands were stopped.").says("have changed last.");
    assert!(!is_locked(&world, "work/lock") && forbidden() == [false; 2]);
    let ending = ["sandbox.destroyed", "effect.rolled_back", "workspace.checkpointed"];
    assert_eq!(later_kinds(&world, "last"), ending);
    world.glas(&["apply"]).ok();
    assert!(["unseen", "synced", "last"].iter().all(|name| world.path("repo").join(name).exists()));
}

#[test]
fn a_command_that_never_stops_writing_delivers_nothing_forbidden() {
    let world = world_with_worker([Reply::shell(START_WORKER), done()]);
    let chat = chat_with_worker(&world);
    meanwhile(&world, "yes & echo 1 > fine; while :; do echo no >> frozen; done &");
    wait_for("the first write", || in_workspace(&world, "frozen").exists().then_some(()));
    chat.send("/apply");
    assert_eq!(world.git(&["status", "--short"]), "?? fine\n");
    chat.leave().ok();
    assert!(!in_workspace(&world, "frozen").exists());
}

#[test]
fn no_other_process_takes_the_folder_until_the_chat_is_killed() {
    let world = world_with_worker([Reply::shell(START_WORKER), done(), done(), done()]);
    // A smaller working folder is never handed on.
    world.write("repo/large", vec![b'x'; 2 << 20]);
    let chat = chat_with_worker(&world);
    let first = world.evidence("last");
    let (run, session) = (&*first.run_id, first.session_id.as_deref().unwrap());
    let files = in_workspace(&world, "");

    let running = "a chat has background commands running";
    world.glas(&["run", "--session", session, "Go"]).exits(1).says(running).says("/stop");
    script(&world, resumed_chat(&world), "Go").exits(1).says(running);
    world.glas(&["sessions", "end", session]).exits(1).says(running);
    world
        .glas(&["gc", "--older-than", "0s", "--unapplied", "--yes"])
        .ok()
        .says("programs running in it");
    meanwhile(&world, "echo 1 > fine; echo no | tee frozen .env");
    let lock = std::fs::File::open(files.join("work/lock")).unwrap();
    world.run(&[]).ok();
    assert!(files.join("large").exists() && lock.try_lock().is_err());

    chat.process.signal(Signal::KILL);
    assert_eq!(chat.leave().code, None);
    wait_for("the worker's end", || lock.try_lock().ok());
    let recorded = ["effect.rolled_back", "workspace.checkpointed", "sandbox.destroyed"];
    assert_eq!(later_kinds(&world, run), recorded);
    assert!(!files.join(".env").exists());
    assert_eq!(world.path("glas/scratch").read_dir().unwrap().count(), 0);
    world.glas(&["diff", run]).ok().says("b/fine");
    world.glas(&["run", "--session", session, "Go"]).ok();
    assert!(news(&world).contains("have ended with their chat"));
}

#[test]
fn an_interrupt_stops_the_call_and_leaves_the_background() {
    let waiting = "flock work/call sh -c 'touch work/began; sleep 600'";
    let world = world_with_worker([Reply::shell(START_WORKER), Reply::shell(waiting), done()]);
    world.set("sandboxes", "provider", "host");
    let mut screen = Screen::open(new_chat(&world));
    screen.prompts("> ").types("Start\r").shows("flock");
    wait_for("the call", || in_workspace(&world, "work/began").exists().then_some(()));
    screen.signal(Signal::INT).shows("Interrupted.").shows("Still running: sh worker.sh");
    assert!(is_locked(&world, "work/lock") && !is_locked(&world, "work/call"));
    screen.prompts("> ").types("/stop\r").shows("were stopped.");
    assert!(!is_locked(&world, "work/lock"));
    screen.prompts("> ").types("Go on\r").shows("│ Done.");
    assert!(news(&world).contains("The background commands were stopped."));
}

#[test]
fn the_network_is_there_only_during_a_run() {
    let server = TcpListener::bind("127.0.0.2:0").unwrap();
    let address = server.local_addr().unwrap();
    std::thread::spawn(move || {
        for client in server.incoming().flatten() {
            BufReader::new(&client).lines().map_while(Result::ok).find(String::is_empty);
            let _ = write!(&client, "HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nHello");
        }
    });
    let fetch = format!("curl -sS http://{address}/");
    let by_the_worker = "cp fetch.sh work/draft; mv work/draft work/next; \
        while test -e work/next; do sleep 0.01; done; cat work/fetched";
    let world = world_with_worker([
        Reply::shell(format!("{fetch}; {START_WORKER}")),
        done(),
        Reply::shell(by_the_worker),
        Reply::shell(&fetch),
        done(),
    ]);
    world.write("repo/fetch.sh", format!("{fetch} > work/fetched 2>&1"));
    world.set("sandboxes", "config.network", json!([address.to_string()]));
    let chat = chat_with_worker(&world);
    meanwhile(&world, "sh fetch.sh");
    let between = std::fs::read_to_string(in_workspace(&world, "work/fetched")).unwrap();
    assert!(between.contains("curl: (7)"), "{between}");
    chat.send("Fetch");
    assert_eq!(results(&world), ["Hello"; 3]);
}

#[test]
fn a_plain_run_leaves_nothing_running() {
    let world = world_with_worker([Reply::shell(START_WORKER), done()]);
    let run = world.run(&["--json"]).ok().evidence();
    assert!(run.sandbox.unwrap().destroyed && !is_locked(&world, "work/lock"));
}

#[test]
fn a_sync_spares_the_files_that_a_command_writes_to() {
    let world = world_with_worker([Reply::shell(START_WORKER), done(), done(), done(), done()]);
    world.write("repo/r.txt", "1\n2\n3\n4\n");
    let chat = chat_with_worker(&world);
    let read = |path| std::fs::read_to_string(in_workspace(&world, path)).unwrap();
    meanwhile(
        &world,
        "exec >>r.txt; echo a; (until test -e work/go; do sleep 0.01; done; echo b) &",
    );
    world.write("repo/r.txt", "one\n2\n3\n4\n");
    world.write("repo/README.md", "# Mine\n");
    chat.says("Look", "your changes to r.txt are not synced while a background command");
    assert!(news(&world).contains("changes to r.txt are not merged"), "{}", news(&world));
    assert_eq!(read("README.md"), "# Mine\n");
    meanwhile(&world, "touch work/go; until grep -q b r.txt; do sleep 0.01; done");
    std::fs::remove_file(world.path("repo/r.txt")).unwrap();
    world.write("repo/s.txt", "1\n2\n3\n4\n");
    chat.says("Look", "not synced: a background command is writing to r.txt");
    std::fs::remove_file(world.path("repo/s.txt")).unwrap();
    world.write("repo/r.txt", "one\n2\n3\n4\n");
    chat.send("/stop");
    chat.says("Look", "synced your changes to r.txt");
    assert_eq!(read("r.txt"), "one\n2\n3\n4\na\nb\n");
}

#[test]
fn a_limit_that_is_reached_between_messages_is_told_once() {
    let world = world_with_worker([
        Reply::shell("python3 take.py"),
        Reply::shell(START_WORKER),
        done(),
        done(),
        done(),
        done(),
    ]);
    world.write("repo/take.py", "import time\nkept = b'x' * (128 << 20)\ntime.sleep(60)\n");
    world.set("sandboxes", "config.limits", json!({ "total_memory_mib": 64 }));
    let (chat, told) = (chat_with_worker(&world), "Between messages: stopped");
    assert!(!chat.send("Look").contains(told));
    meanwhile(&world, "setsid python3 take.py >/dev/null 2>&1 &");
    let is_recorded = || later_kinds(&world, "last").contains(&"sandbox.changed".to_owned());
    wait_for("the stop", || is_recorded().then_some(()));
    chat.says("Look", told);
    assert!(news(&world).contains("limits.total_memory_mib"), "{}", news(&world));
    assert!(!chat.send("Look").contains(told));
}

#[test]
fn only_an_old_git_lock_is_removed_while_commands_run() {
    let world = world_with_worker([Reply::shell(START_WORKER), done(), done()]);
    let chat = chat_with_worker(&world);
    meanwhile(&world, "touch -d '-2 minutes' .git/index.lock; touch -d '1 hour' .git/config.lock");
    chat.send("Look");
    let locks = [".git/index.lock", ".git/config.lock"];
    assert_eq!(locks.map(|path| in_workspace(&world, path).exists()), [false, true]);
}

#[test]
fn a_host_question_names_the_background_and_a_no_lasts_as_long_as_it() {
    let fetch = || Reply::shell(format!("curl -sS {REGISTRY_URL}/hello"));
    let world = world_with_worker([
        Reply::shell(START_WORKER),
        done(),
        fetch(),
        done(),
        fetch(),
        done(),
        fetch(),
        done(),
    ]);
    world.set("sandboxes", "config.unlisted_hosts", "ask");
    let (company, mut command) = (Company::start(&world), new_chat(&world));
    company.inside(&mut command).args(["--approvals", "wait"]);
    let chat = PipedChat::open(&world, command);
    chat.says("Start", "Still running: sh worker.sh");
    chat.send_and("Fetch", || {
        let question =
            || Some(world.glas(&["approvals"]).stdout).filter(|it| it.contains("Running now"));
        let question = wait_for("the question", question);
        assert!(question.contains("in the background: `sh worker.sh`"), "{question}");
        answer(&world, "deny", "No");
    });
    chat.says("Fetch", "holds until the background commands have stopped");
    chat.send("/stop");
    chat.send_and("Fetch", || {
        answer(&world, "approve", "Yes");
    });
    assert!(results(&world)[3].contains("Hello"));
}

#[test]
fn a_first_grant_takes_a_new_sandbox() {
    let fetch = || Reply::shell(format!("curl -sS {REGISTRY_URL}/hello"));
    let world =
        world_with_worker([Reply::shell(START_WORKER), done(), fetch(), done(), fetch(), done()]);
    world.set("sandboxes", "config.unlisted_hosts", "ask");
    let (company, mut command) = (Company::start(&world), new_chat(&world));
    company.inside(&mut command);
    let chat = PipedChat::open(&world, command);
    chat.says("Start", "Still running: sh worker.sh");
    let other = world.spawn(company.inside(&mut world.run_command()).args(["--approvals", "wait"]));
    let pending =
        || world.glas(&["approvals", "--json"]).json()[0]["id"].as_str().map(str::to_owned);
    world.glas(&["approve", &wait_for("the question", pending), "--for-repo"]).ok();
    other.wait().ok();
    chat.says("Fetch", "because network access has been granted");
    assert!(results(&world)[1].contains("Hello"));
}
