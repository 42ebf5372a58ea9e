//! Getting replies out through a service that limits, fails and rejects.

use std::time::Duration;

use glas_testbed::chat::Who::{Ann, Bob};
use glas_testbed::chat::{Chat, HOSTILE, People as _};
use rustix::process::Signal;
use serde_json::json;

use super::people::{BOT_TOKEN, Slack, assert_unparsed};
use super::stand_in::{Fault, StandIn};

type App = Chat<Slack<StandIn>>;

const POST: &str = "chat.postMessage";

#[test]
fn a_long_reply_arrives_whole_through_a_kill() {
    let mut chat = App::new("");
    let slack = chat.people.0.clone();
    chat.serve();
    let code = "fn main() {\n    println!(\"<b> & <!here>\");\n}\n".repeat(200);
    let long = format!("{}😀\n```rust\n{code}```\nThe end", "a".repeat(3999));
    slack.plan(POST, [None, Some(Fault::RetryAfter(3600))]);
    chat.people.say(Ann, &format!("recite {}", json!(long)));
    slack.calls(POST, 2);

    chat.stop(Signal::KILL);
    chat.serve();
    chat.hears(Ann, "The end");
    let heard = chat.people.heard(Ann);
    assert_eq!(heard[0], "a".repeat(3999));
    assert_eq!(heard[1..].concat(), long.trim_start_matches('a'));
}

#[test]
fn a_pause_that_slack_asks_for_holds_every_thread() {
    let mut chat = App::new("");
    let slack = chat.people.0.clone();
    slack.plan(POST, [Some(Fault::RetryAfter(2))]);
    chat.serve();
    chat.people.say(Ann, "/help");
    slack.calls(POST, 1);
    chat.asks(Bob, "echo held", "Echo: held");
    chat.hears(Ann, "!undo");
    let calls = slack.calls(POST, 3);
    assert!(calls[1] - calls[0] >= Duration::from_secs(2));
}

#[test]
fn rejected_blocks_go_as_text_and_a_failure_is_recorded_without_the_token() {
    let mut chat = App::new("");
    let slack = chat.people.0.clone();
    let (quoted, blocks) = (Fault::Refuse(BOT_TOKEN), Fault::Refuse("invalid_blocks"));
    slack.plan(POST, [Some(Fault::Drop), Some(quoted), Some(blocks)]);
    chat.serve();
    chat.asks(Ann, "hostile", "a_b *c");
    let [plain] = chat.people.sent_to(Ann).try_into().unwrap();
    assert!(plain["blocks"].is_null());
    assert_unparsed(&plain, HOSTILE);

    slack.plan(POST, [Some(Fault::Refuse("is_archived"))]);
    chat.people.say(Ann, "echo lost");
    slack.calls(POST, 5);
    chat.asks(Ann, "/help", "!undo");
    let [failed] = chat.records("delivery.failed").try_into().unwrap();
    assert_eq!(failed.body["reply_of"], chat.runs()[0].run_id);
    let log = chat.stop(Signal::TERM).ok().says("cannot reach Slack").stderr;
    let audit = chat.world.glas(&["audit", "channel.slack", "--json"]).says("is_archived").stdout;
    for text in [log, audit] {
        assert!(!text.contains("made-up"), "{text}");
    }
}
