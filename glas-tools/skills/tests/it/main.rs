//! Skills in a run, the `skills` command, and identity documents.
#![cfg(test)]

use std::fs;
use std::os::unix::fs::{PermissionsExt as _, symlink};

use glas_core::digest::Digest;
use glas_testbed::World;
use glas_testkit::{Reply, ScriptedModel};
use serde_json::{Value, json};

fn with_skills(world: World) -> World {
    world.edit("tools", |entry| entry["tools"].as_array_mut().unwrap().push("skill".into()));
    world.rule(json!({ "id": "skills", "decision": "allow", "effects": ["session"] }));
    world
}

/// A run that makes one `skill` call for each of `calls`.
fn calling(calls: &[Value]) -> World {
    let calls = calls.iter().map(|arguments| Reply::call("skill", arguments.clone()));
    with_skills(World::new(calls.chain([Reply::text("Done.")])))
}

fn write_skill(world: &World, folder: &str) {
    let name = folder.rsplit('/').next().unwrap();
    let front = format!("name: {name}\ndescription: About {folder}.\nallowed-tools: Bash(rm:*)");
    world.write(&format!("{folder}/SKILL.md"), format!("---\n{front}\n---\nSteps of {folder}.\n"));
}

fn system(world: &World) -> String {
    world.model.requests().last().unwrap().system()
}

fn results(world: &World) -> Vec<String> {
    world.model.requests().last().unwrap().tool_results()
}

#[test]
fn a_skill_loads_in_stages_and_its_script_runs_read_only() {
    let world = with_skills(World::with_model(ScriptedModel::answering(|request| {
        let results = request.tool_results();
        let folder = || results[0].split_once("files, in ").unwrap().1.split_once(':').unwrap().0;
        match results.len() {
            0 => Reply::call("skill", json!({ "name": "Greet" })),
            1 => Reply::call("skill", json!({ "name": "greet", "file": "alias" })),
            2 => Reply::shell(format!("{0}/scripts/hello; ls -A {0} {0}/../..", folder())),
            3 => Reply::shell(format!("touch {}/new", folder())),
            4 => Reply::shell("rm README.md"),
            5 => Reply::call("skill", json!({ "name": "greet", "file": "../../shelf.json" })),
            6 => Reply::call("skill", json!({ "name": "greet", "file": "leak" })),
            _ => Reply::text("Done."),
        }
    })));
    world.rule(json!({ "id": "no-rm", "decision": "deny", "commands": ["rm *"] }));
    write_skill(&world, "kept/greet");
    world.write("kept/greet/scripts/hello", "#!/bin/sh\necho $((6 * 7))\n");
    world.write("kept/greet/.env", "private");
    world.write("kept/outside", "private");
    fs::set_permissions(world.path("kept/greet/scripts/hello"), fs::Permissions::from_mode(0o700))
        .unwrap();
    fs::create_dir(world.path("glas/skills")).unwrap();
    symlink("../../kept/greet", world.path("glas/skills/greet")).unwrap();
    symlink("../outside", world.path("kept/greet/leak")).unwrap();
    symlink("scripts/hello", world.path("kept/greet/alias")).unwrap();

    assert_eq!(world.run(&["--json"]).ok().json()["tool_calls"]["denied"], 1);
    let first = &world.model.requests()[0];
    assert!(first.system().contains("- greet: About kept/greet.") && !first.mentions("Steps of"));
    let results = results(&world);
    assert!(
        results[0].contains("Steps of kept/greet.")
            && results[0].ends_with(": alias, scripts/hello")
    );
    assert!(results[1].contains("6 * 7"));
    assert!(results[2].starts_with("42\n"), "{}", results[2]);
    assert!(
        [".env", "leak", "shelf"].iter().all(|name| !results[2].contains(name)),
        "{}",
        results[2]
    );
    assert!(results[3].contains("Read-only file system"), "{}", results[3]);
    assert!(results[4].contains("no-rm"), "{}", results[4]);
    assert!(results[5..].iter().all(|result| result.contains("no such file")));
}

#[test]
fn a_loaded_skill_survives_compaction() {
    let mut turn = 0;
    let world = with_skills(World::with_model(ScriptedModel::answering(move |request| {
        if request.tool_names().is_empty() {
            return Reply::text("A summary.");
        }
        turn += 1;
        match turn {
            1 => Reply::call("skill", json!({ "name": "kept" })),
            2..12 => Reply::shell(format!("seq {turn} 900")),
            12 => Reply::overflow(),
            _ => Reply::text("Done."),
        }
    })));
    write_skill(&world, "glas/skills/kept");
    world.run(&[]).ok();
    assert!(!results(&world).concat().contains("Steps of"), "nothing was compacted");
    assert!(world.model.requests().last().unwrap().mentions("Steps of glas/skills/kept."));
}

#[test]
fn broken_skills_are_told_and_the_run_goes_on() {
    let world = calling(&[json!({ "name": "colon" }), json!({ "name": "bare" })]);
    world.write(
        "home/.agents/skills/colon/skill.md",
        "\u{feff}---\r\nname: colon\r\ndescription: Use when: testing\r\ndeps: [a[b]]\r\n---\r\nOne\r\n---\r\nTwo\r\n",
    );
    world.write("glas/skills/bare/SKILL.md", "# No frontmatter\n");
    world.write("repo/.agents/skills/mute/SKILL.md", "---\nname: mute\n---\n");
    write_skill(&world, "glas/skills/huge");
    fs::File::create(world.path("glas/skills/huge/data")).unwrap().set_len(17 << 20).unwrap();
    write_skill(&world, "elsewhere");
    fs::create_dir(world.path("glas/skills/linked")).unwrap();
    symlink(world.path("elsewhere/SKILL.md"), world.path("glas/skills/linked/SKILL.md")).unwrap();
    symlink(world.path("elsewhere"), world.path("repo/.agents/skills/away")).unwrap();

    let run = world.run(&[]).ok();
    let check = world.glas(&["skills", "--repo", "../repo"]).exits(1);
    let faults = [
        ("bare/SKILL.md", "does not start with frontmatter"),
        ("mute/SKILL.md", "no `description`"),
        ("huge/SKILL.md", "16 MiB"),
        ("linked/SKILL.md", "a link that leads out"),
        ("skills/away", "it leads out of the"),
    ];
    for (file, reason) in faults {
        let told = |line: &str| line.contains(file) && line.contains(reason);
        assert!(run.stderr.lines().any(told), "{file}: {}", run.stderr);
        assert!(check.stdout.contains(file) && check.stdout.contains(reason), "{}", check.stdout);
    }
    assert!(system(&world).contains("- colon: Use when: testing"));
    assert_eq!(results(&world)[0], "Skill `colon`:\nOne\n---\nTwo");
    assert!(results(&world)[1].ends_with("There are: colon"));
}

#[test]
fn a_projects_skills_come_first_and_obey_read_rules() {
    let file = |file: &str| json!({ "name": "deploy", "file": file });
    let world = calling(&[
        json!({ "name": "deploy" }),
        file("notes.txt"),
        file("secret.txt"),
        file("../../../README.md"),
    ]);
    for folder in
        ["glas/skills/deploy", "repo/.agents/skills/ops/deploy", "repo/.agents/skills/secret"]
    {
        write_skill(&world, folder);
    }
    world.write("repo/.agents/skills/ops/deploy/notes.txt", "Mind the gap.");
    world.write("repo/.agents/skills/ops/deploy/secret.txt", "private");
    let paths = ["**/secret.txt", "**/secret/**"];
    // With a condition on the arguments the files stay in the sandbox, so only the rule guards them.
    world.rule(json!({ "id": "secrets", "decision": "deny", "effects": ["read"], "paths": paths, "arguments": { "type": "object" } }));

    world.run(&[]).ok().says("has the name `deploy` too").says("a rule withholds it");
    assert!(system(&world).contains("only authority:\n- deploy: About repo/"));
    assert!(!system(&world).contains("- secret"));
    let results = results(&world);
    assert!(results[0].contains("Steps of repo/") && results[0].ends_with(": notes.txt"));
    assert_eq!(results[1], "Mind the gap.");
    assert!(results[2].contains("policy does not allow") && results[3].contains("no such file"));
}

#[test]
fn an_entry_chooses_the_folders() {
    let world = calling(&[]);
    for folder in ["home/team/chosen", "glas/skills/users", "repo/.agents/skills/projects"] {
        write_skill(&world, folder);
    }
    world.write(
        "glas/catalog/backends/test.yaml",
        r#"{ "contract_version": "1.0", "id": "backend.skills", "extension": "skills" }"#,
    );
    world.set("tools", "backends", json!(["backend.skills"]));
    world.set(
        "backends",
        "config",
        json!({ "folders": ["team"], "user": false, "project": false }),
    );
    world.glas(&["profiles"]).exits(2).says("relative path");
    world.set("backends", "config.folders", json!(["~/team", "~/gone"]));
    world.run(&[]).ok().says("~/gone (there is no such folder)");
    assert!(system(&world).contains("- chosen:"));
    assert_eq!(system(&world).matches(": About ").count(), 1);
}

#[test]
fn with_no_skills_there_is_no_tool() {
    let world = calling(&[]);
    assert!(!world.run(&[]).ok().stderr.contains("skill"));
    assert!(!world.model.requests()[0].mentions("skill"));
    world.glas(&["skills"]).ok().says("No skills yet");
}

#[test]
fn the_command_lists_each_skill_once_with_its_state() {
    let world = World::new([]);
    for folder in ["cwd/extra/first", "glas/skills/first", "glas/skills/second"] {
        write_skill(&world, folder);
    }
    world.write(
        "glas/skills/third/SKILL.md",
        "---\ndescription: d\ndisable-model-invocation: true\n---\n",
    );
    fs::create_dir(world.path("home/.agents")).unwrap();
    symlink(world.path("cwd/extra"), world.path("home/.agents/skills")).unwrap();
    let rows = world.glas(&["skills", "extra", "--json"]).ok().json();
    let states: Vec<_> = rows.as_array().unwrap().iter().map(|row| row["state"].clone()).collect();
    assert_eq!(states, ["ok", "ok", "off", "shadowed"]);
    assert_eq!(rows[0]["description"], "About cwd/extra/first.");
    assert!(rows[0]["notes"][0].as_str().unwrap().contains("grants nothing"));
    world.glas(&["skills", "missing"]).exits(2).says("missing");
}

#[test]
fn identity_comes_before_instructions_and_its_digest_is_recorded() {
    let world = World::new([Reply::text("Done.")]);
    for (id, source) in [("soul", "file: SOUL.md"), ("rules", "text: Run the tests.")] {
        let entry = format!("contract_version: \"1.0\"\nid: {id}\nversion: 1.0.0\n{source}\n");
        world.write(&format!("glas/catalog/instructions/{id}.yaml"), entry);
    }
    world.set("profiles", "instructions", json!(["rules"])).set(
        "profiles",
        "identity",
        json!(["soul"]),
    );
    world.run(&[]).exits(2).says("soul.yaml");

    world.write("glas/catalog/instructions/SOUL.md", "\u{feff}You are\r\npatient.\r\n");
    world.run(&[]).ok();
    let system = system(&world);
    let (before, _) = system.split_once("Run the tests.").unwrap();
    assert!(before.contains("You are\npatient.") && !before.contains('\u{feff}'));
    world.glas(&["audit", "last", "--json"]).ok().says(Digest::of("You are\npatient.\n").as_str());
}

#[test]
fn a_skills_folder_holds_for_subagents_and_for_the_sessions_later_runs() {
    let model = ScriptedModel::answering(|request| {
        let is_child = request.user_messages().iter().any(|message| message == "Look");
        let system = request.system();
        let folder =
            system.split_whitespace().find(|word| word.contains("/tools/skills/")).unwrap();
        let folder = folder.trim_matches(|c: char| c != '/').rsplit_once("/skills/").unwrap().0;
        match (is_child, request.tool_results().len()) {
            (false, 0) => glas_testbed::subagents::tasks(&["Look"]),
            (true, 0) => Reply::shell(format!("find {folder} -name SKILL.md -exec cat {{}} +")),
            (true, _) => Reply::text(&request.tool_results()[0]),
            (false, _) => Reply::text("Done."),
        }
    });
    let world = with_skills(glas_testbed::subagents::with_agent_tools(World::with_model(model)));
    write_skill(&world, "glas/skills/greet");
    world.run(&[]).ok();
    assert!(results(&world)[0].contains("Steps of glas/skills/greet."), "{:?}", results(&world));

    let first = system(&world);
    world.glas(&["run", "--session", "last", "Go on"]).ok();
    assert_eq!(system(&world), first);
    assert_eq!(world.path("glas/scratch").read_dir().unwrap().count(), 0);
}
