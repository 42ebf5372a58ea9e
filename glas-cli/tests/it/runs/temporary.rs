//! The file tools in the sandbox's private `/tmp`.

use super::*;

fn on(tool: &str, path: &str) -> Reply {
    Reply::call(tool, json!({ "path": path }))
}

#[test]
fn every_file_tool_works_there_and_no_rule_is_got_round() {
    let world = World::new([
        Reply::shell(r#"echo 'hello tmp' > /tmp/out.log; ln -s "$PWD" /tmp/src"#),
        on("read_file", "/tmp/out.log"),
        write_file("/tmp/new/a", "hello old\n"),
        Reply::call("search_replace", json!({ "path": "/tmp/new/a", "old": "old", "new": "new" })),
        on("list_dir", "/tmp/new"),
        Reply::call("grep", json!({ "pattern": "hello", "path": "/tmp" })),
        Reply::shell("cat /tmp/new/a"),
        on("read_file", "/tmp/src/main.py"),
        write_file("/tmp/src/main.py", ""),
        Reply::shell("echo > /tmp/src/main.py"),
        done(),
    ]);
    world.rule(json!({ "id": "source", "decision": "ask", "paths": ["src/main.py"] }));
    let evidence = world.run_request(&json!({ "workdir": "src" })).ok().evidence();
    let rules = [&["work"; 7][..], &["source"; 3]].concat();
    assert_eq!(recorded(&world, "tool.decided", "rule"), rules);
    let told = [
        "1→hello tmp\n",
        "Wrote 10 bytes to /tmp/new/a.",
        "Edited /tmp/new/a at line 1.\n1→hello new\n",
        "a\n",
        "/tmp/new/a:1:hello new\n/tmp/out.log:1:hello tmp\n",
        "hello new\n",
    ];
    assert_eq!(results(&world)[1..7], told);
    assert_eq!(evidence.changes.unwrap().files, []);
}

#[test]
fn only_a_rule_on_the_effect_lets_a_file_tool_in() {
    let rules_under = |set_up: &dyn Fn(&World)| {
        let world = World::new([write_file("/tmp/a", ""), on("read_file", "/tmp/a"), done()]);
        set_up(&world);
        world.run(&[]).ok();
        assert!(!results(&world).concat().contains("empty"), "it was written");
        recorded(&world, "tool.decided", "rule")
    };
    let only = |rule: Value| rules_under(&|world| _ = world.set("tools", "rules", json!([rule])));
    let reads = json!({ "id": "reads", "decision": "allow", "effects": ["read"] });
    assert_eq!(only(reads), ["default", "reads"]);
    assert_eq!(only(json!({ "id": "all", "decision": "allow", "paths": ["**"] })), ["default"; 2]);
    let frozen = rules_under(&|world| _ = world.set("profiles", "sandbox.workspace_access", "ro"));
    assert_eq!(frozen, ["glas.read-only", "work"]);
}

#[test]
fn on_the_host_tmp_is_the_users_own_and_stays_closed() {
    let users = tempfile::NamedTempFile::new_in("/tmp").unwrap();
    let path = users.path().to_str().unwrap();
    let world = World::new([on("read_file", path), write_file(path, "changed"), done()]);
    world.set("sandboxes", "provider", "host").run(&[]).ok();
    assert_eq!(recorded(&world, "tool.decided", "rule"), ["glas.outside-workspace"; 2]);
}

#[tokio::test]
async fn the_native_agent_does_as_the_others() {
    use glas_testkit::rein::{Dialect, Subject};
    let protocol = glas_core::model::Protocol::OpenaiChat;
    let native = Subject::new("native", protocol, Dialect::COMMON, glas_testkit::open!());
    glas_testbed::shell::commands_run_in_bash_and_share_tmp_with_the_file_tools(&native).await;
}
