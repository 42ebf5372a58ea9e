//! The whole repo, with the agent starting in one of its folders.

use std::os::unix::fs::symlink;

use super::*;

fn heard(world: &World) -> Vec<String> {
    world.model.requests().pop().unwrap().tool_results()
}

#[test]
fn the_shell_the_file_tools_and_their_output_agree_on_paths() {
    for provider in ["bwrap", "host"] {
        let world = World::new([
            Reply::call("grep", json!({ "pattern": "hello|Sample", "path": ".." })),
            Reply::call("grep", json!({ "pattern": ".", "glob": "./*.py" })),
            Reply::call("list_dir", json!({ "path": "." })),
            Reply::call(
                "search_replace",
                json!({ "path": "main.py", "old": "hello", "new": "bye" }),
            ),
            Reply::call("read_file", json!({ "path": "README.md" })),
            Reply::call("read_file", json!({ "path": "main.py/below" })),
            Reply::call("start_command", json!({ "command": "cat main.py" })),
            Reply::call("command_output", json!({ "id": 1, "wait": 60 })),
            Reply::call("read_file", json!({ "path": "../../outside" })),
            done(),
        ]);
        world.set("sandboxes", "provider", provider).edit("tools", |tools| {
            let offered = tools["tools"].as_array_mut().unwrap();
            offered.extend([json!("start_command"), json!("command_output")]);
            tools["rules"][0]["effects"].as_array_mut().unwrap().push(json!("session"));
        });
        world.run_request(&json!({ "workdir": "./src/" })).ok();
        let heard = heard(&world);
        assert_eq!(heard[0], "../README.md:1:# Sample\nmain.py:1:print('hello')\n");
        assert_eq!(heard[1..3], ["main.py:1:print('hello')\n", "main.py\n"]);
        assert!(heard[3].starts_with("Edited main.py"), "{heard:?}");
        assert!(heard[4].starts_with("`README.md` does not exist"), "{heard:?}");
        assert!(heard[5].contains("`main.py/below`"), "{heard:?}");
        assert!(heard[6..8].concat().contains("print('bye')"), "{heard:?}");
        assert!(heard[8].contains("glas.outside-workspace"), "{heard:?}");
        world.glas(&["diff", "last"]).ok().says("+++ b/src/main.py");
    }
}

#[test]
fn a_workdir_is_a_folder_in_the_copy() {
    let world = World::new([Reply::shell("ls"), done(), Reply::shell("ls"), done()]);
    world.write("repo/.gitignore", "build/\n");
    world.write("repo/build/out", "");
    symlink("../cwd", world.path("repo/out")).unwrap();
    symlink("src", world.path("repo/code")).unwrap();
    world.git(&["add", "."]);
    world.git(&["commit", "--quiet", "--message=Link"]);
    for (workdir, cause) in [
        ("../repo/src", "leads out of the repo"),
        ("out", "not a folder inside"),
        ("README.md", "not a folder inside"),
        ("missing", "not a folder inside"),
        (&world.arg("cwd"), "not a folder inside"),
        (".git/refs", "git's own folder"),
        ("", "not a path"),
    ] {
        world.run_request(&json!({ "workdir": workdir })).exits(2).says(cause);
    }
    world.run_request(&json!({ "workdir": "src", "repo": null })).exits(2).says("needs a repo");
    let url = format!("file://{}", world.arg("repo"));
    let by_url = |workdir: &str| json!({ "workdir": workdir, "repo": null, "repo_url": url });
    world.run_request(&by_url("/src")).exits(2).says("no absolute paths");
    for request in [json!({ "workdir": "build" }), by_url("out"), by_url("README.md")] {
        let evidence = world.run_request(&request).says("not a folder in the copy").evidence();
        assert!(evidence.sandbox.unwrap().destroyed);
    }
    assert!(world.model.requests().is_empty());
    for request in [json!({ "workdir": world.path("repo/code") }), by_url("code")] {
        world.run_request(&request).ok();
        assert_eq!(heard(&world), ["main.py\n"]);
    }
}

#[test]
fn a_session_and_its_subagents_keep_the_workdir() {
    for own_sandbox in [false, true] {
        let task = Reply::call("task", json!({ "prompt": "Help" }));
        let world =
            World::new([done(), task, Reply::shell("touch helped"), done(), done(), done()]);
        world.set("profiles", "subagents", json!({ "own_sandbox": own_sandbox }));
        world.set("tools", "tools", json!(["task", "run_terminal_cmd"]));
        world.rule(json!({ "id": "help", "decision": "allow", "tools": ["task"] }));
        let id =
            world.run_request(&json!({ "workdir": "src" })).ok().evidence().session_id.unwrap();
        assert_eq!(world.glas(&["sessions", "--json"]).json()[0]["workdir"], "src");
        let go_on = |workdir: Value| {
            world.run_request(&json!({ "session_id": id, "repo": null, "workdir": workdir }))
        };
        go_on(json!(".")).exits(2).says("starts in `src`");
        let changes = go_on(json!(world.path("repo/src"))).ok().evidence().changes.unwrap();
        assert_eq!(changes.files[0].path, "src/helped");
        go_on(Value::Null).ok();
        assert!(world.model.requests().pop().unwrap().mentions("Your working folder is"));
    }
}

#[test]
fn work_goes_on_when_the_folder_is_removed_or_replaced() {
    let world = World::new([
        Reply::shell("rm -r ../src"),
        Reply::shell("echo \"in ${PWD##*/}\"; cd ..; rmdir src; mkdir -p a/b; ln -s a/b src"),
        Reply::call("read_file", json!({ "path": "../README.md" })),
        Reply::shell("cd \"$(git rev-parse --show-toplevel)\"; rm src; touch src"),
        done(),
        Reply::shell("cat README.md"),
        done(),
    ]);
    let id = world.run_request(&json!({ "workdir": "src" })).ok().evidence().session_id;
    let first = heard(&world);
    assert!(first[1].contains("in src") && first[2].contains("has become a link"), "{first:?}");
    world.run_request(&json!({ "session_id": id })).ok().says("starts at the top of the repo");
    assert_eq!(heard(&world).pop().unwrap(), "# Sample\n");
}
