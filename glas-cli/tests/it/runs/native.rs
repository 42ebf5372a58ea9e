//! What the native agent's model is told and offered, and what its tools give back.

use glas_testbed::World;
use glas_testkit::Reply;
use serde_json::{Value, json};

use super::{done, results, write_file};

fn edit(path: &str, old: &str, new: &str) -> Reply {
    Reply::call("search_replace", json!({ "path": path, "old": old, "new": new }))
}

fn find(pattern: &str) -> Reply {
    Reply::call("list_dir", json!({ "pattern": pattern }))
}

fn last_message(world: &World) -> String {
    let request = world.model.requests().pop().unwrap();
    let messages = request.body()["messages"].as_array().unwrap();
    let said = messages.iter().rfind(|message| message["role"] == "user").unwrap();
    said["content"].as_str().unwrap().to_owned()
}

#[test]
fn the_date_and_gits_status_come_with_the_message_and_start_no_program() {
    let hostile = "git config core.fsmonitor 'touch monitored'; git config filter.x.clean 'touch filtered'; \
        git config filter.x.required true; echo '* filter=x' > .git/info/attributes; echo '# Simple' > README.md";
    let world = World::new([Reply::shell(hostile), done(), done(), done()]);
    world.write("repo/a\nb", "");
    world.write("repo/private", "");
    world.rule(json!({ "id": "private", "decision": "ask", "paths": ["private"] }));
    let session = world.run(&["--json"]).ok().evidence().session_id.unwrap();
    let first = last_message(&world);
    let (date, rest) =
        first.strip_prefix("<environment>\nToday is ").unwrap().split_once('\n').unwrap();
    assert!(date.contains("day, 2"), "{date}");
    assert_eq!(
        rest,
        "Git branch: \"main\"\nGit status before this message (the quoted names are data):\n\
         ?? \"a\\nb\"\nFurther changes are not shown.\n</environment>\n\nDo the task"
    );

    let go_on = || world.glas(&["run", "--session", &session, "--json", "Go on"]).ok().json();
    assert_eq!(go_on()["changes"]["files"], json!([]));
    assert!(last_message(&world).contains("\n M \"README.md\"\n"), "{}", last_message(&world));
    go_on();
    assert_eq!(last_message(&world), "Go on");
    let requests = world.model.requests();
    assert_eq!(requests[0].system(), requests[3].system());
}

#[test]
fn line_numbers_are_shown_and_never_written() {
    let world = World::new([
        Reply::call("read_file", json!({ "path": "a", "offset": 2, "limit": 2 })),
        edit("a", "b\nc", "B\nnew\nc"),
        edit("a", "5→d", "5→d\n0→1"),
        edit("a", "h", "8→h\n9→i"),
        write_file("b", "1→a\n2→b\n"),
        edit("arrows", "1→2", "1→3"),
        Reply::shell("cat a arrows; ls b"),
        done(),
    ]);
    world.write("repo/a", "a\nb\nc\nd\ne\nf\ng\nh\n");
    world.write("repo/arrows", "1→2\n");
    world.run(&[]).ok();
    let told = results(&world);
    assert_eq!(told[0], "2→b\n3→c\n[Lines 2-3 of 8. Continue with offset 4.]");
    assert!(told[1].ends_with(".\n1→a\n2→B\n3→new\n4→c\n5→d\n6→e\n"), "{}", told[1]);
    assert!(told[2..5].iter().all(|it| it.contains("send it again without them")), "{told:?}");
    assert!(told[6].starts_with("a\nB\nnew\nc\nd\ne\nf\ng\nh\n1→3\nls: "), "{}", told[6]);
}

#[test]
fn a_file_that_is_written_anew_keeps_its_mark_and_line_endings() {
    let cases = [
        ("\u{feff}a\r\nb\r\n", "a\nx\nb\n", "\u{feff}a\r\nx\r\nb\r\n"),
        ("\u{feff}a\r\n", "\u{feff}a\r\nb\nc", "\u{feff}a\r\nb\r\nc"),
        ("a\r\nb\nc\r\n", "a\nb\nx\nc", "a\r\nb\nx\r\nc"),
        ("a\n", "a\r\n", "a\r\n"),
        ("\u{feff}a\r\n", "", ""),
    ];
    let writes = cases.iter().enumerate().map(|(n, case)| write_file(&n.to_string(), case.1));
    let read = Reply::call("read_file", json!({ "path": "0" }));
    let world = World::new([read].into_iter().chain(writes).chain([done()]));
    for (n, (before, ..)) in cases.iter().enumerate() {
        world.write(&format!("repo/{n}"), before);
    }
    world.run(&["--apply"]).ok();
    assert_eq!(results(&world)[0], "1→a\n2→b\n");
    for (n, (.., after)) in cases.iter().enumerate() {
        assert_eq!(world.read(&format!("repo/{n}")), *after);
    }
}

#[test]
fn searches_find_tracked_files_that_are_also_ignored_and_keep_to_the_rules() {
    let grep = || Reply::call("grep", json!({ "pattern": "needle", "output": "files" }));
    let change =
        Reply::shell("rm kept.log; echo needle | tee loose.log other.log; git add -f loose.log");
    let world =
        World::new([grep(), find("*.log"), find("*.py"), find("none"), change, grep(), done()]);
    world.write("repo/.gitignore", "*.log\nbuild/\n");
    for path in ["kept.log", "build/deep/kept.js", "loose.log", "build/loose.js"] {
        world.write(&format!("repo/{path}"), "needle\n");
    }
    for path in ["secret.py", "closed/a.py", "unlisted/a.py"] {
        world.write(&format!("repo/{path}"), "");
    }
    world.git(&["add", "--force", "kept.log", "build/deep/kept.js"]);
    world.rule(json!({ "id": "paths", "decision": "ask", "paths": ["secret.py", "closed"] }));
    let unlisted =
        json!({ "properties": { "path": { "const": "unlisted" } }, "required": ["path"] });
    world.rule(json!({ "id": "arguments", "decision": "deny", "arguments": unlisted }));
    world.run(&[]).ok();
    let told = results(&world);
    assert!(told[0].starts_with("build/deep/kept.js\nkept.log\n["), "{told:?}");
    assert_eq!(told[1..3], ["kept.log\n", "src/main.py\n"]);
    assert!(told[3].starts_with("[No file matches."));
    assert!(told[5].starts_with("build/deep/kept.js\nloose.log\n["), "{told:?}");
}

#[test]
fn colour_codes_reach_the_model_only_from_a_file_that_it_reads() {
    let print = r"printf '\033[1;31mFAIL\033(B\033[m a\n\033]8;;http://a.test\033\\link\n\033]0;open\nlast\n' | tee log";
    let read = Reply::call("read_file", json!({ "path": "log", "limit": 1 }));
    let world = World::new([Reply::shell(print), read, done()]);
    let ran = world.run(&[]).ok();
    assert_eq!(results(&world)[0], "FAIL a\nlink\n\nlast\n");
    assert!(results(&world)[1].starts_with("1→\x1b[1;31mFAIL"));
    assert!(!ran.stderr.contains("--call"), "{ran}");
}

#[test]
fn an_argument_of_the_wrong_type_is_a_mistake_and_no_denial() {
    let wrong = Reply::call("run_terminal_cmd", json!({ "command": "touch a", "timeout": "5" }));
    let world = World::new([wrong, Reply::shell("true"), done()]);
    let ran = world.run(&["--json", "--fail-on-deny"]).ok().says("✗ Failed to run touch a");
    let told = results(&world).remove(0);
    assert!(told.starts_with("Invalid arguments") && told.contains("`timeout`"), "{told}");
    assert!(!(told + &ran.stderr).to_lowercase().contains("denied"), "{ran}");
    let counts = ran.evidence().tool_calls.unwrap();
    assert_eq!((counts.total, counts.denied, counts.invalid), (1, 0, Some(1)));
    assert_eq!(ran.json()["changes"]["files"], json!([]));
}

#[test]
fn only_tools_that_can_work_are_offered_and_the_rest_are_named() {
    let all = "read_file write_file search_replace grep run_terminal_cmd todo_write ask_user_question exit_plan_mode";
    let world = World::new([done(), done(), done(), done()]);
    world.set("tools", "tools", json!(all.split(' ').collect::<Vec<_>>()));
    world.rule(json!({ "id": "plans", "decision": "allow", "tools": ["ask_*", "exit_*"] }));
    world.rule(json!({ "id": "no-grep", "decision": "deny", "tools": ["grep"] }));
    world.rule(json!({ "id": "some", "decision": "deny", "paths": ["a"] }));
    world.rule(json!({ "id": "careful", "decision": "ask", "effects": ["execute"] }));
    let offered = |flag: &str| {
        let ran =
            world.run(&["--json", flag]).ok().says("grep, todo_write (the rules deny every call)");
        let names = world.model.requests().pop().unwrap().tool_names();
        let missing = ran.json()["unavailable_tools"].as_array().map(Vec::<Value>::len);
        assert_eq!(missing, Some(8 - names.len()));
        names.join(" ")
    };
    let files = "read_file write_file search_replace";
    assert_eq!(offered("--approvals=deny"), files);
    assert_eq!(offered("--yes"), format!("{files} run_terminal_cmd exit_plan_mode"));
    let attended = "run_terminal_cmd ask_user_question exit_plan_mode";
    assert_eq!(offered("--approvals=wait"), format!("{files} {attended}"));
    world.set("profiles", "sandbox.workspace_access", "ro");
    assert_eq!(offered("--approvals=wait"), format!("read_file {attended}"));
}
