//! What `run` takes from around it: the checkout, and its standard input.

use std::process::Stdio;

use glas_testbed::{Emulator, PROFILE, World, binary};
use glas_testkit::Reply;

fn answering(count: usize) -> World {
    World::new((0..count).map(|_| Reply::text("Done.")))
}

fn task(world: &World) -> String {
    world.model.requests().pop().unwrap().user_messages().pop().unwrap()
}

#[test]
fn at_a_terminal_the_repo_is_the_checkout_unless_something_says_otherwise() {
    let world = answering(7);
    world.write("repo/.gitignore", "build\n");
    world.write("repo/build/out", "");
    let at_terminal = |folder: &str, home: &str, flags: &[&str]| {
        let mut run = world.command(&[&["run"], flags].concat());
        run.current_dir(world.path(folder)).env("HOME", world.path(home));
        let shown = Emulator::open(&mut run, 200, 50).ends(0);
        let sessions = world.glas(&["sessions", "--json"]).ok().json();
        (shown, sessions[0]["repo"].clone(), sessions[0]["workdir"].clone())
    };
    let (plain, top) = (["-p", PROFILE, "Go"], world.arg("repo"));
    let (shown, repo, workdir) = at_terminal("repo/src", "home", &plain);
    assert!(
        shown.starts_with(&format!("note: working on a copy of {top}, starting in src")),
        "{shown}"
    );
    assert!(repo == top && workdir == "src");
    let (shown, repo, workdir) = at_terminal("repo/build", "home", &plain);
    assert!(shown.contains("starting at its top") && repo == top && workdir.is_null(), "{shown}");
    let (shown, repo, _) = at_terminal("repo/src", "repo", &plain);
    assert!(shown.contains("holds your home") && repo.is_null(), "{shown}");
    assert_eq!(shown.matches("starts with no files").count(), 1, "{shown}");

    let request = format!(
        r#"{{"contract_version":"1.0","harness_profile_ref":"{PROFILE}","title":"t","description":"d"}}"#
    );
    world.write("request.json", request);
    let session = world.evidence("last").session_id.unwrap();
    for flags in [
        &["--session", &session, "Go"][..],
        &["--no-repo", "-p", PROFILE, "Go"],
        &["--request", "../request.json"],
    ] {
        let (shown, repo, _) = at_terminal("repo", "home", flags);
        assert!(!shown.contains("working on") && repo.is_null(), "{shown}");
    }
    let mut script = world.command(&["run", "-p", PROFILE, "Go"]);
    world.finish(script.current_dir(world.path("repo"))).ok().says("starts with no files");
}

#[test]
fn piped_input_is_used_or_named_and_a_loop_keeps_its_own() {
    let world = answering(5);
    let shell = |line: &str| {
        let line = format!(r#"run() {{ "$0" run -p {PROFILE} "$@"; }}; {line}"#);
        world.finish(world.program("sh").args(["-c", &line, binary()])).ok()
    };
    world.write("cwd/notes", "From a file\n");
    let used = shell("echo Traceback | run --context - --context notes Explain");
    assert!(!used.stderr.contains("not read"), "{used}");
    assert!(task(&world).contains("```\nTraceback\n```") && task(&world).contains("From a file"));
    assert_eq!(world.evidence("last").title, "Explain");

    shell("echo Traceback | run Explain").says("stdin is not read");
    assert!(!task(&world).contains("Traceback"));
    let looped = shell(r#"printf 'one\ntwo\n' | while read -r line; do run "Say $line"; done"#);
    assert!(looped.stdout == "Done.\nDone.\n" && task(&world).contains("Say two"), "{looped}");

    let (silent, _open) = std::io::pipe().unwrap();
    world.finish(world.run_command().stdin(Stdio::from(silent))).ok();
}
