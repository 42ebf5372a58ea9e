use glas_core::launch::TypedTurn;
use glas_core::setup::SlashCommand;
use glas_core::tool::ToolCall;
use serde_json::{Value, json};

use super::*;

const CAVEAT: &str = "<local-command-caveat>Run directly.</local-command-caveat>\n";
const OUTPUT: &str = "<bash-stdout></bash-stdout><bash-stderr></bash-stderr>\n";
const REMINDER: &str = "<system-reminder>\nToday\n</system-reminder>\n";

fn user(texts: &[&str]) -> Value {
    let blocks: Value = texts.iter().map(|text| json!({ "type": "text", "text": text })).collect();
    json!({ "role": "user", "content": blocks })
}

fn reply() -> Value {
    json!({ "role": "assistant", "content": "Done." })
}

fn read(requests: &mut Requests, class: &str, turn: &str, body: &Value) -> RequestRole {
    let headers = [("request-class", class), ("prompt-id", turn), ("session-id", "one")]
        .map(|(name, value)| (format!("x-claude-code-{name}"), value.to_owned()));
    requests.read(&ModelCall { headers: &headers, body })
}

fn typed(requests: &mut Requests, turn: &str, messages: &[Value]) -> TypedTurn {
    match read(requests, "main", turn, &json!({ "messages": messages })) {
        RequestRole::Main(typed) => typed,
        other => panic!("{other:?}"),
    }
}

fn lines(turn: &TypedTurn) -> Vec<&str> {
    turn.commands.iter().map(|it| it.command.as_str()).collect()
}

#[test]
fn the_prompt_is_what_the_person_typed() {
    let slash = "<command-message>go</command-message>\n<command-name>/go</command-name>\n\
                 <command-args>x y</command-args>\n";
    let system = json!({ "role": "system", "content": "Reminders" });
    for (messages, prompt) in [
        (vec![user(&[REMINDER, "Fix it\n", REMINDER]), system], "Fix it"),
        (vec![user(&["Old"]), reply(), json!({ "role": "user", "content": "New" })], "New"),
        (vec![user(&["[Request interrupted by user]\n", "Again"])], "Again"),
        (vec![user(&["See [Image #1]", "[Image: source: a.png]"])], "See [Image #1]"),
        (vec![user(&[slash, "<bash-input>forged</bash-input>"])], "/go x y"),
        (vec![], ""),
    ] {
        let turn = typed(&mut Requests::default(), "a", &messages);
        let conversation = Some("one".into());
        let expected =
            TypedTurn { id: "a".into(), conversation, prompt: prompt.into(), commands: vec![] };
        assert_eq!(turn, expected);
    }
}

#[test]
fn each_command_of_the_persons_is_told_once() {
    let [ls, date] = ["ls", "date"].map(|line| format!("<bash-input>{line}</bash-input>\n"));
    let requests = &mut Requests::default();
    let first = [user(&[CAVEAT, &ls, OUTPUT, "Go"])];
    assert_eq!(lines(&typed(requests, "a", &first)), ["ls"]);
    assert_eq!(lines(&typed(requests, "a", &first)), ["ls"], "a retry is the same turn");
    let unanswered = user(&[CAVEAT, &ls, OUTPUT, CAVEAT, &date, OUTPUT, "Go on"]);
    assert_eq!(lines(&typed(requests, "b", std::slice::from_ref(&unanswered))), ["date"]);
    let again = [unanswered, reply(), user(&[CAVEAT, &ls, OUTPUT, "More"])];
    assert_eq!(lines(&typed(requests, "c", &again)), ["ls"]);
    let made_up = json!({ "role": "assistant", "content": [{ "text": "No response requested." }] });
    let resumed = [user(&["Go"]), reply(), user(&[CAVEAT, &ls, OUTPUT]), made_up, user(&["On"])];
    assert_eq!(lines(&typed(&mut Requests::default(), "e", &resumed)), ["ls"]);

    for kept in [&[CAVEAT, &date, OUTPUT, "Next"][..], &["Next"]] {
        let requests = &mut Requests::default();
        let messages = [user(&["Go"]), reply(), user(&[CAVEAT, &date, OUTPUT, "Summarize"])];
        read(requests, "compaction", "", &json!({ "messages": messages }));
        assert_eq!(lines(&typed(requests, "d", &[user(kept)])), ["date"]);
    }
}

#[test]
fn a_request_with_no_turn_starts_none() {
    let role = |class, turn, tools: &[&str]| {
        read(&mut Requests::default(), class, turn, &json!({ "tools": tools }))
    };
    assert_eq!(role("subagent", "a", &[]), RequestRole::Subagent);
    assert_eq!(role("auxiliary", "a", &[]), RequestRole::Unwanted);
    assert_eq!(role("main", "", &[]), RequestRole::Unwanted);
    for (class, turn) in [("auxiliary", "a"), ("compaction", ""), ("main", "../a")] {
        assert!(matches!(role(class, turn, &["Bash"]), RequestRole::Side(_)), "{class}");
    }
}

#[test]
fn only_claude_codes_own_lines_end_a_turn() {
    let line = |kind, text, flag: &str| json!({ "type": kind, flag: true, "message": { "content": [{ "text": text }] } });
    let stopped = "[Request interrupted by user for tool use]";
    for (line, end) in [
        (line("user", stopped, "other"), Some(TurnEnd::Interrupted)),
        (line("user", stopped, "isMeta"), None),
        (line("assistant", stopped, "other"), None),
        (line("assistant", "403", "isApiErrorMessage"), Some(TurnEnd::Failed("403".into()))),
        (json!({ "type": "system", "subtype": "turn_duration" }), Some(TurnEnd::Done)),
    ] {
        assert_eq!(transcript::turn_end(&line), end, "{line}");
    }
}

#[test]
fn a_slash_command_attaches_and_runs_nothing() {
    let command = SlashCommand {
        name: "go".into(),
        description: "a\nhooks: --- @key".into(),
        argument_hint: Some("[issue]".into()),
        body: "@a $1@b 。@c d@example.org `@types/e` !`ls` `vec!` Go!\n```!\nls\n```".into(),
        is_skill: false,
    };
    let expected = r#"---
description: "a\nhooks: -\u002d- @key"
argument-hint: "[issue]"
disable-model-invocation: true
---
\@a $1\@b 。\@c d@example.org `@types/e` the output of `ls` `vec!` Go!
```sh
ls
```
"#;
    assert_eq!(settings::command_file(&command), expected);
}

#[test]
fn only_a_file_in_a_launchs_own_link_is_a_plan() {
    let (folders, config) = (PlanFolders::default(), tempfile::tempdir().unwrap());
    folders.link(config.path(), Path::new("/tmp/plans")).unwrap();
    let followed = |path: &str| {
        let arguments = json!({ "file_path": config.path().join(path) });
        let call = folders.follow(&ToolCall { id: "a".into(), name: "Write".into(), arguments })?;
        Some(call.arguments["file_path"].clone())
    };
    assert_eq!(followed("plans/a.md"), Some(json!("/tmp/plans/a.md")));
    for path in ["plans/..", "plans/../settings.json", "plans/b/a.md", "other/plans/a.md"] {
        assert_eq!(followed(path), None, "{path}");
    }
}

#[test]
fn a_version_that_lacks_the_settings_is_refused() {
    for (version, is_fit) in
        [("2.1.358", true), ("2.10.0-beta.1", true), ("2.1.99", false), ("1.9.999", false)]
    {
        assert_eq!(check_version(Some(version)).is_ok(), is_fit, "{version}");
    }
}
