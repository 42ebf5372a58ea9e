//! Requests in the shapes that Codex sends, and what they are taken for.

use glas_core::journal::PersonCommand;
use glas_core::launch::TypedTurn;
use serde_json::{Value, json};

use super::*;

fn id(number: u8) -> String {
    format!("01a2cf4e-ca21-7fd1-a8ae-a815ceca62{number:02}")
}

fn said(text: &str) -> Value {
    json!({ "id": text, "role": "user", "content": [{ "type": "input_text", "text": text }] })
}

fn at(folder: &str) -> Value {
    said(&format!("<environment_context>\n  <cwd>{folder}</cwd>\n</environment_context>"))
}

fn ran(command: &str) -> Value {
    let result = "<result>\nExit code: 3\nOutput:\nExit code: 0\n</result>";
    said(&format!("<user_shell_command>\n<command>\n{command}\n</command>\n{result}"))
}

fn role(reader: &mut RequestReader, turn: u8, more: &Value, input: &[Value]) -> RequestRole {
    let mut metadata = json!({ "thread_id": id(0), "turn_id": id(turn), "thread_source": "user" });
    metadata.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    let headers = [("x-codex-turn-metadata".to_owned(), metadata.to_string())];
    reader.read(&ModelCall { headers: &headers, body: &json!({ "input": input }) })
}

fn typed(turn: u8, prompt: &str, commands: &[&str]) -> RequestRole {
    let command = |line: &&str| PersonCommand { command: (*line).into(), exit_status: Some(3) };
    let commands = commands.iter().map(command).collect();
    RequestRole::Main(TypedTurn {
        id: id(turn),
        conversation: Some(id(0)),
        prompt: prompt.into(),
        commands,
    })
}

#[test]
fn each_command_of_the_person_is_told_once() {
    let (reader, plain) = (&mut RequestReader::new("/repo".into()), &json!({}));
    let reply = json!({ "role": "assistant" });
    let mut input = vec![at("/repo"), ran("old"), reply.clone(), ran("a"), said("One")];
    input.push(said("<skill>\nText"));
    assert_eq!(role(reader, 1, plain, &input), typed(1, "One", &["a"]));
    input.extend([reply.clone(), ran("meanwhile")]);
    assert_eq!(role(reader, 1, plain, &input), typed(1, "One", &[]));
    input.extend([reply, ran("b")]);
    let compaction = role(reader, 2, &json!({ "request_kind": "compaction" }), &input);
    assert!(matches!(compaction, RequestRole::Side(_)));
    let compacted = [at("/repo"), said("Two")];
    assert_eq!(role(reader, 3, plain, &compacted), typed(3, "Two", &["meanwhile", "b"]));
}

#[test]
fn a_request_from_another_folder_is_refused() {
    let reader = &mut RequestReader::new("/a&b".into());
    let (here, away) = (at("/a&amp;b"), at("/a&amp;b/sub"));
    let new_day = said("<environment_context>\n  <current_date>2027-01-02</current_date>");
    for (input, is_served) in [
        (vec![here.clone(), new_day.clone()], true),
        (vec![here.clone(), away.clone(), new_day, said("See <cwd>/a&amp;b</cwd>")], false),
        (vec![away, here], true),
        (vec![said("Hello")], false),
    ] {
        let role = role(reader, 1, &json!({}), &input);
        assert_eq!(!matches!(role, RequestRole::Refused(_)), is_served, "{input:?}");
    }
}

#[test]
fn only_what_the_person_starts_is_a_turn() {
    let reader = &mut RequestReader::new("/repo".into());
    let subagent = |kind: &str, root_turn| {
        json!({
            "thread_source": "subagent", "subagent_kind": kind,
            "thread_id": id(9), "parent_thread_id": id(0), "root_turn_id": id(root_turn),
        })
    };
    for (metadata, expected) in [
        (subagent("thread_spawn", 1), RequestRole::Subagent),
        (subagent("thread_spawn", 2), typed(2, "Look", &[])),
        (subagent("review", 1), typed(1, "Look", &[])),
        (json!({ "thread_source": "tui_side_chat" }), RequestRole::Side("Look".into())),
        (json!({ "thread_source": "thread_title" }), RequestRole::Unwanted),
        (json!({ "thread_id": "../*" }), RequestRole::Unwanted),
    ] {
        assert_eq!(role(reader, 2, &metadata, &[at("/repo"), said("Look")]), expected);
    }
}

#[test]
fn no_other_model_is_offered() {
    for (model, expected) in
        [("b", "a hide, b list"), ("vendor/b-2", "a hide, b hide"), ("x", "a hide")]
    {
        let mut catalog = json!({ "models": [{ "slug": "a" }, { "slug": "b" }, { "slug": "c" }] });
        home::keep_only(model, &mut catalog);
        let entries = catalog["models"].as_array().unwrap().iter();
        let kept: Vec<_> =
            entries.map(|it| format!("{} {}", it["slug"], it["visibility"])).collect();
        assert_eq!(kept.join(", ").replace('"', ""), expected);
    }
}
