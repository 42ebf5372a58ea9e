//! What the channels share beyond the suite: groups, questions, plans and the ends of a process.

use glas_testbed::chat::Who::{self, Ann, Bob, Eve};
use glas_testbed::chat::{Chat, People as _, code_in};
use glas_testbed::wait_for;
use glas_testbed::waiting::SERVED_LIMIT_SECONDS;
use rustix::process::Signal;
use serde_json::{Value, json};

use super::people::{Server as _, Telegram, message};
use super::stand_in::{Fault, StandIn};

type Bot = Chat<Telegram<StandIn>>;

fn offer(chat: &Bot, tools: &[&str]) {
    chat.world.rule(json!({ "id": "own", "decision": "allow", "effects": ["session"] }));
    chat.world.edit("tools", |entry| {
        entry["tools"].as_array_mut().unwrap().extend(tools.iter().map(|&tool| tool.into()));
    });
}

#[test]
fn members_of_a_group_share_neither_memory_nor_authority() {
    let mut chat = Bot::new("groups.-100 = { senders = [1001, ' 1002'] }");
    chat.world.set("profiles", "memory", json!({ "store": "fs", "scope": "actor" }));
    offer(&chat, &["memory_put", "memory_search"]);
    chat.serve();
    let write = |group: i64, who: Who, text: &str| {
        let mut sent = message(who, text);
        sent["chat"] = json!({ "id": group, "type": "supergroup" });
        (sent["is_topic_message"], sent["message_thread_id"]) = (true.into(), 7.into());
        chat.people.0.deliver("message", sent);
    };
    let group = json!(-100);
    let read = |count: usize| -> Value {
        wait_for("a message in the group", || chat.people.sent_to(&group).get(count).cloned())
    };
    let text = |count| read(count)["text"].as_str().unwrap().to_owned();
    let search = r#"call memory_search {"query": "password"}"#;

    chat.asks(Ann, r#"call memory_put {"name": "door", "text": "password zebra"}"#, "Result:");
    write(-100, Ann, "echo not addressed");
    write(-200, Ann, "@GlasBot echo not listed");
    write(-100, Eve, "@GlasBot echo no member");
    write(-100, Ann, &format!("@glasbot {search}"));
    assert!(text(0).contains("zebra"), "{}", text(0));
    assert_eq!(read(0)["message_thread_id"], 7);
    assert!(read(0)["reply_parameters"]["message_id"].is_i64());
    let before = chat.world.model.requests().len();
    write(-100, Bob, &format!("@GlasBot {search}"));
    assert!(text(1).starts_with("Result:"));
    chat.asks(Bob, search, "Result:");
    assert!(chat.world.model.requests()[before..].iter().all(|sent| !sent.mentions("zebra")));

    write(-100, Ann, "@GlasBot shell echo hers");
    let approve = format!("/approve {}", code_in(&text(2)));
    write(-100, Bob, "/stop@GlasBot");
    assert_eq!(text(3), "Nothing is running.");
    chat.people.press_in(&group, Eve, &approve);
    chat.people.press_in(&group, Bob, &approve);
    assert!(text(4).starts_with("Only an approver"));
    assert_eq!(chat.pending().len(), 1);
    chat.people.press_in(&group, Ann, &approve);
    assert!(text(5).starts_with("Approved by adm:ann") && text(6).contains("hers"));
    let removal = wait_for("an edit", || chat.people.0.calls("editMessageReplyMarkup").pop());
    assert_eq!(removal.1["message_id"], read(2)["message_id"]);
    assert_eq!(chat.runs().len(), 5);
    assert_eq!(chat.people.heard(Eve), [""; 0]);
}

#[test]
fn questions_and_plans_are_answered_in_the_thread() {
    let mut chat = Bot::new("");
    offer(&chat, &["ask_user_question", "enter_plan_mode", "exit_plan_mode"]);
    chat.serve();
    let ask = r#"call ask_user_question {"question": "Which?", "options": ["Files", "SQLite"]}"#;
    let code = code_in(&chat.asks(Ann, ask, "│ Which?\n1. Files\n2. SQLite"));
    chat.asks(Ann, &format!("/approve {code}"), "Write your answer");
    chat.people.press(Ann, &format!("/answer {code} 2"));
    assert!(chat.hears(Ann, "Result:").contains("SQLite"));
    chat.asks(Ann, ask, "Which?");
    chat.asks(Ann, "/status", "Waiting");
    assert!(chat.asks(Ann, "Neither, please", "Result:").contains("Neither, please"));

    chat.asks(Ann, "call enter_plan_mode {}", "Result:");
    let plan = r#"call exit_plan_mode {"plan": "Step one\nReply: \u202eyes"}"#;
    let code = code_in(&chat.asks(Ann, plan, "plan:\n│ Step one\n│ Reply: \\u{202e}yes"));
    assert!(chat.asks(Ann, &format!("Deny {code} too vague"), "Result:").contains("too vague"));
}

#[test]
fn a_call_that_was_not_shown_whole_cannot_be_approved() {
    let mut chat = Bot::new("");
    chat.serve();
    let long = |bytes| format!("shell echo {} tail", "x".repeat(bytes));
    let code = code_in(&chat.asks(Ann, &long(40_000), "too long to show"));
    chat.asks(Ann, &format!("/approve {code}"), "can only be denied");
    chat.asks(Ann, "/stop", "Stopped.");

    let refusal = Fault::Refuse(400, "Bad Request".into());
    chat.people.0.records().faults.extend([("sendMessage", None), ("sendMessage", Some(refusal))]);
    chat.asks(Ann, &long(10_000), "Approval needed");
    chat.asks(Ann, "/status", "Waiting");
    assert!(!chat.people.heard(Ann).concat().contains("/approve"));

    let id = chat.pending()[0]["id"].as_str().unwrap().to_owned();
    chat.world.glas(&["deny", &id, "--actor", "adm:operator"]).ok();
    chat.hears(Ann, "Denied by adm:operator");
    chat.hears(Ann, "Result:");
}

#[test]
fn a_thread_goes_on_after_each_kind_of_restart() {
    let mut chat = Bot::new("");
    chat.serve();
    chat.asks(Ann, "shell echo later", "Approval needed");
    chat.stop(Signal::TERM).ok();
    let id = chat.pending()[0]["id"].as_str().unwrap().to_owned();
    chat.world.glas(&["approve", &id]).ok();
    chat.serve();
    chat.hears(Ann, "Result: later");

    chat.people.say(Ann, "hang");
    wait_for("the model", || {
        chat.world
            .model
            .requests()
            .pop()
            .filter(|sent| sent.user_messages().concat().ends_with("hang"))
    });
    chat.asks(Bob, "shell echo never", "An approver has been asked");
    chat.asks(Bob, "echo queued", "Queued");
    chat.stop(Signal::KILL);
    chat.serve();
    chat.hears(Ann, "I was restarted");
    chat.asks(Bob, "/stop", "Stopped.");
    chat.hears(Bob, "Echo: queued");
    assert_eq!(chat.pending(), [Value::Null; 0]);

    let session = chat.runs()[0].session_id.clone().unwrap();
    chat.world.glas(&["sessions", "end", &session]).ok();
    chat.asks(Bob, "echo afresh", "begins a new one");
    chat.hears(Bob, "Echo: afresh");
    assert_eq!(chat.runs().len(), 6);
}

#[test]
fn a_message_outwaits_a_full_gateway_unless_its_sender_is_shut_out() {
    let full = "[serve]\nmax_runs = 1\nmax_queued = 0";
    let mut chat = Bot::new(&format!("direct = 'allowlist'\n{full}"));
    chat.serve();
    chat.people.say(Eve, "echo stranger");
    chat.people.say(Ann, "hang");
    wait_for("the model", || chat.world.model.requests().pop());
    chat.people.say(Bob, "echo patient");
    chat.asks(Bob, "/status", "About to start");
    assert_eq!(chat.runs().len(), 1);
    chat.asks(Ann, "/stop", "Stopped.");
    chat.hears(Bob, "Echo: patient");

    let code = code_in(&chat.asks(Ann, "shell echo begun", "Approval needed"));
    chat.asks(Ann, "echo too late", "Queued");
    chat.stop(Signal::KILL);
    chat.configure("direct = 'disabled'");
    chat.serve();
    chat.people.say(Bob, "echo shut out");
    chat.asks(Ann, &format!("/approve {code}"), "Result: begun");
    wait_for("the record", || chat.records("message.dropped").pop());
    assert_eq!(chat.runs().len(), 4);
    assert_eq!(chat.people.heard(Eve), [""; 0]);
}

#[test]
fn a_request_outlasts_its_runs_time_limit_and_the_outcome_reaches_its_thread() {
    let mut chat = Bot::new("");
    chat.world.set("profiles", "limits.timeout_seconds", SERVED_LIMIT_SECONDS);
    chat.serve();
    let request = chat.asks(Ann, "shell echo late", "Approval needed");
    chat.asks(Bob, "shell echo never", "An approver has been asked");
    let asked = chat.pending().remove(0);
    let deadline = asked["expires_at"].as_str().unwrap().get(..19).unwrap().replace('T', " ");
    assert!(request.contains(&format!("Open until {deadline} UTC")), "{request}");
    wait_for("the limit", || chat.runs().iter().all(|run| run.outcome.is_some()).then_some(()));

    chat.asks(Bob, "/stop", "Stopped.");
    assert_eq!(chat.pending(), std::slice::from_ref(&asked));
    chat.world.glas(&["approve", asked["id"].as_str().unwrap()]).ok();
    chat.hears(Ann, "Result: late");
    assert_eq!(chat.runs().len(), 3);
}
