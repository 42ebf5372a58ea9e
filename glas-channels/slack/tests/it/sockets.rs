//! Staying connected in Socket Mode.

use std::time::Duration;

use glas_testbed::chat::Chat;
use glas_testbed::chat::Who::Ann;
use rustix::process::Signal;
use serde_json::json;

use super::people::{Server as _, Slack, callback, message};
use super::stand_in::{Fault, StandIn, Turn};

#[test]
fn no_message_is_lost_between_sockets() {
    let mut chat = Chat::<Slack<StandIn>>::new("patience_seconds = 3600");
    let slack = chat.people.0.clone();
    let late = callback(&message(&slack.user(Ann), &slack.direct(Ann), "echo on the old one"));
    slack.records().turns.extend([Turn::Say("not JSON".into()), Turn::Retire(late)]);
    chat.serve();
    chat.hears(Ann, "Echo: on the old one");

    slack.records().turns.push_back(Turn::Close);
    chat.asks(Ann, "echo after a close", "Echo: after a close");
    let disabled = json!({ "type": "disconnect", "reason": "link_disabled" });
    slack.records().turns.push_back(Turn::Say(disabled.to_string()));
    chat.asks(Ann, "echo after a notice", "Echo: after a notice");
    slack.wait_for_acknowledgements();
    assert_eq!(slack.records().sockets, 4);
    chat.stop(Signal::TERM).ok().says("malformed").says("Socket Mode is turned off");
}

#[test]
fn connecting_outlasts_faults_and_shows_no_secret() {
    let mut chat = Chat::<Slack<StandIn>>::new("patience_seconds = 1");
    let slack = chat.people.0.clone();
    let elsewhere = format!("ws://{}/elsewhere", slack.address.replace("127.0.0.1", "localhost"));
    let elsewhere = Fault::Answer(json!({ "ok": true, "url": elsewhere }));
    slack.plan("apps.connections.open", [Some(Fault::RetryAfter(1)), Some(elsewhere)]);
    slack.plan("link", [Some(Fault::Drop)]);
    slack.records().turns.push_back(Turn::Hang);
    chat.serve();
    chat.asks(Ann, "echo at last", "Echo: at last");

    let opened = slack.calls("apps.connections.open", 5);
    assert!(opened[1] - opened[0] >= Duration::from_secs(1));
    let ran = chat.stop(Signal::TERM).ok().says("its address is not Slack's");
    let log = ran.says("cannot reach Slack").says("does not answer a ping").stderr;
    assert!(!log.contains("made-up"), "{log}");
}
