//! What policy and the tools make of awkward calls.

use glas_testbed::World;
use glas_testkit::Reply;
use serde_json::json;

use super::{done, recorded, results, shell_world, write_file};

#[test]
fn an_allowed_program_carries_no_other() {
    let lines = [
        "echo a && touch marker",
        "echo a; touch marker",
        "echo a | touch marker",
        "echo a\ntouch marker",
        "echo $(touch marker)",
        "echo `touch marker`",
        "echo a > marker",
        "echo 'a; touch marker",
        "env touch marker",
        r"find . -exec touch marker \;",
        r#"echo "a && b""#,
    ];
    let world = shell_world(&lines);
    let rule =
        json!({ "id": "few", "decision": "allow", "commands": ["echo *", "env *", "find *"] });
    world.set("tools", "rules", json!([rule])).glas(&["profiles"]).ok().says("warning:");
    let evidence = world.run(&["--json", "--fail-on-deny"]).exits(4).json();
    assert_eq!(recorded(&world, "tool.decided", "rule"), [&["default"; 10][..], &["few"]].concat());
    assert_eq!(evidence["changes"]["files"], json!([]));
    assert!(results(&world)[10].contains("a && b"));
}

#[test]
fn a_bad_call_gets_a_result_that_says_what_to_mend() {
    let calls = [
        (Reply::call("read_file", json!({})), "path"),
        (Reply::call("read_file", json!({ "path": 7 })), "string"),
        (Reply::call("read_file", json!({ "path": "missing" })), "missing"),
        (Reply::call("read_file", json!({ "path": "../home/.gitconfig" })), "workspace"),
        (Reply::call("teleport", json!({})), "Its tools are: read_file"),
        (Reply::call("grep", json!({ "pattern": "(" })), "unclosed"),
        (
            Reply::call(
                "search_replace",
                json!({ "path": "src/main.py", "old": "print('hallo')", "new": "" }),
            ),
            "print('hello')",
        ),
    ];
    let world = World::new(calls.iter().map(|(call, _)| call.clone()).chain([done()]));
    world.run(&[]).ok();
    assert_eq!(results(&world).len(), calls.len());
    for (result, (_, word)) in results(&world).iter().zip(&calls) {
        assert!(result.contains(word), "no {word} in {result}");
    }
}

#[test]
fn a_flood_is_cut_to_its_head_and_tail() {
    let world = shell_world(&["echo first; yes | head -c 20000000; echo last"]);
    world.run(&[]).ok();
    let result = results(&world).remove(0);
    assert!(result.len() < 34_000 && result.starts_with("first") && result.contains("last"));
    assert!(result.contains("bytes"), "the cut is not mentioned");
}

#[test]
fn wide_characters_survive_every_cut() {
    let texts = ["", "a", "ab", "abc"].map(|lead| lead.to_owned() + &"語".repeat(12_000));
    let replies = texts.iter().flat_map(|text| {
        let echo = json!({ "command": format!("echo {text}") });
        [Reply::text(text).and_call("run_terminal_cmd", echo), write_file(text, "")]
    });
    let world = World::new(replies.chain([Reply::text(&texts[1])]));
    world.glas(&["run", "-p", "harness.test", &texts[2]]).ok().says("no --repo");
    for command in [&["runs"][..], &["show", "last"], &["audit", "last"]] {
        assert!(!world.glas(command).ok().says("語").stdout.contains('\u{fffd}'));
    }
    assert!(!results(&world).concat().contains('\u{fffd}'));
}
