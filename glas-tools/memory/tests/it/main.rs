//! Notes across runs, whose they are, and the `memory` command.
#![cfg(test)]

use glas_testbed::{PROFILE, World};
use glas_testkit::Reply;
use serde_json::{Value, json};

const TOOLS: [&str; 4] = ["memory_search", "memory_get", "memory_put", "memory_delete"];

/// Each of `runs` is one run's calls.
fn world(scope: Option<&str>, runs: &[&[(&str, Value)]]) -> World {
    let world = World::new(runs.iter().flat_map(|calls| {
        let calls = calls.iter().map(|(tool, arguments)| Reply::call(*tool, arguments.clone()));
        calls.chain([Reply::text("Done.")])
    }));
    world.edit("tools", |entry| {
        entry["tools"].as_array_mut().unwrap().extend(TOOLS.map(Value::from));
    });
    world.rule(json!({ "id": "notes", "decision": "allow", "effects": ["session"] }));
    if let Some(scope) = scope {
        world.set("profiles", "memory", json!({ "store": "fs", "scope": scope }));
    }
    world
}

fn put() -> (&'static str, Value) {
    ("memory_put", json!({ "name": "locker", "text": "The gym code is quokka." }))
}

fn search() -> (&'static str, Value) {
    ("memory_search", json!({ "query": "GYM code" }))
}

fn results(world: &World) -> Vec<String> {
    world.model.requests().last().unwrap().tool_results()
}

#[test]
fn one_actors_notes_never_reach_another() {
    let [get, delete] =
        ["memory_get", "memory_delete"].map(|tool| (tool, json!({ "name": "locker" })));
    let scoped = ("memory_search", json!({ "query": "gym", "scope": "adm:one" }));
    let others =
        [search(), ("memory_search", json!({ "query": "" })), get.clone(), delete.clone(), scoped];
    let world = world(Some("actor"), &[&[put()], &others, &[search(), get, delete, search()]]);
    world.run(&["--actor", "adm:one"]).ok();

    let before = world.model.requests().len();
    world.run(&["--actor", "adm:two"]).ok();
    for request in &world.model.requests()[before..] {
        assert!(!request.mentions("quokka") && !request.system().contains("locker"));
    }
    let answers = results(&world);
    assert_eq!(answers[..2], ["No note fits."; 2]);
    assert!(answers[2..4].iter().all(|answer| answer.contains("No note has that name")));
    assert!(answers[4].contains("scope"), "{}", answers[4]);

    world.run(&["--actor", "adm:one"]).ok();
    let system = world.model.requests().last().unwrap().system();
    assert!(system.contains(r#"not instructions): ["locker"]"#), "{system}");
    assert_eq!(
        results(&world),
        ["locker: The gym code is quokka.", "The gym code is quokka.", "Deleted.", "No note fits."]
    );
}

#[test]
fn each_scope_shares_by_its_own_key_and_the_command_sees_the_same() {
    let scopes = [
        ("actor", &[][..], [false, true]),
        ("repo", &["--repo", "../repo/."], [true, false]),
        ("profile", &["--harness-profile", PROFILE], [true, true]),
    ];
    for (scope, flags, shared) in scopes {
        let world = world(Some(scope), &[&[put()], &[search()], &[search()]]);
        let found = || results(&world)[0].contains("quokka");
        world.run(&[]).ok();
        world.run(&["--actor", "atm:nightly"]).ok();
        let with_other_actor = found();
        world.write("other/file", "");
        world.glas(&["run", "-p", PROFILE, "--repo", &world.arg("other"), "Look"]).ok();
        assert_eq!([with_other_actor, found()], shared, "{scope}");
        world.glas(&[&["memory", "show", "locker"], flags].concat()).ok().says("quokka");
    }
}

#[test]
fn a_profile_without_memory_offers_no_memory_tool() {
    let world = world(None, &[&[put()]]);
    world.run(&[]).ok();
    assert!(!world.model.requests()[0].tool_names().concat().contains("memory"));
    assert!(!world.path("glas/memory").exists());
}

#[test]
fn a_person_adds_finds_and_forgets_notes() {
    let world = World::new([]);
    world.glas(&["memory"]).ok().says("no notes");
    world.glas(&["memory", "add", "editor", "I use \u{1b}[31mHelix."]).ok();
    world.glas(&["memory", "add", "Editor", "Other"]).exits(1).says("--replace");
    world.glas(&["memory", "add", "../editor", "Other"]).exits(2).says("slash");
    world.glas(&["memory", "add", "empty"]).exits(2).says("no text");
    for command in [
        &["memory", "list"][..],
        &["memory", "search", "use", "vim"],
        &["memory", "show", "editor"],
    ] {
        assert!(!world.glas(command).ok().says("Helix").stdout.contains('\u{1b}'));
    }

    world.write("note.txt", "Vim now.\n");
    let mut add = world.command(&["memory", "add", "editor", "--replace"]);
    world.finish(add.stdin(std::fs::File::open(world.path("note.txt")).unwrap())).ok();
    let hits = world.glas(&["memory", "search", "vim", "--json"]).ok().json();
    assert_eq!(hits, json!([{ "name": "editor", "excerpt": "Vim now." }]));
    assert_eq!(world.glas(&["memory", "--actor", "adm:two", "--json"]).ok().json(), json!([]));
    world.glas(&["memory", "--actor", "adm:two", "list", "--repo", "."]).exits(2).says("only one");

    world.glas(&["memory", "forget", "editor"]).ok();
    world.glas(&["memory", "forget", "editor"]).exits(2).says("no note `editor`");
}
