//! The Events API: which requests are taken, and the emulator's threads.

use glas_testbed::chat::Chat;
use glas_testbed::chat::Who::Ann;
use glas_testbed::wait_for;
use rustix::process::Signal;
use serde_json::{Value, json};

use super::emulator::{Emulator, signed};
use super::people::{BOT, GENERAL, SIGNING_SECRET, Server as _, Slack, callback, message, shown};

type App = Chat<Slack<Emulator>>;

#[test]
fn only_a_signed_and_recent_request_counts_and_only_once() {
    let mut chat = App::new("");
    chat.serve();
    let slack = &chat.people.0;
    let event = |text| callback(&message(&slack.user(Ann), &slack.direct(Ann), text)).to_string();
    let (forged, real) = (event("echo forged"), event("echo real"));
    for (headers, cause) in [
        (String::new(), "not signed"),
        (signed("another", 0, &forged), "does not fit"),
        (signed(SIGNING_SECRET, 0, &real), "does not fit"),
        (signed(SIGNING_SECRET, 301, &forged), "five minutes"),
        (signed(SIGNING_SECRET, -3600, &forged), "five minutes"),
    ] {
        assert!(slack.request(&headers, &forged).is(401).body.contains(cause), "{headers}");
    }
    let challenge = r#"{"type": "url_verification", "challenge": "<b>"}"#;
    slack.request("", challenge).is(401);
    let answer = slack.request(&signed(SIGNING_SECRET, 0, challenge), challenge).is(200);
    assert!(answer.body == "<b>" && answer.head.contains("text/plain"), "{answer:?}");
    slack.request(&signed(SIGNING_SECRET, 0, "{"), "{").is(400);
    slack.exchange("GET /v1/runs HTTP/1.0\r\n\r\n").is(404);
    slack.exchange("POST /slack/events HTTP/1.0\r\ncontent-length: 3000000\r\n\r\n").is(413);

    let retry = format!("{}x-slack-retry-num: 1\r\n", signed(SIGNING_SECRET, 0, &real));
    slack.request(&retry, &real).is(200);
    chat.hears(Ann, "Echo: real");
    let log = chat.stop(Signal::TERM).ok().stderr;
    assert_eq!(log.matches("was refused").count(), 1, "{log}");
    chat.serve();
    chat.people.0.request(&retry, &real).is(200);
    chat.asks(Ann, "/status", "Idle");
    assert_eq!(chat.runs().len(), 1);
}

#[test]
fn a_thread_in_a_channel_is_a_session() {
    let mut chat = App::new("groups.C000000001 = { senders = ['*'] }");
    chat.serve();
    let slack = &chat.people.0;
    let write = |root: &Value, text: &str| {
        let message = json!({ "channel": GENERAL, "thread_ts": root, "text": text });
        slack.post(Ann, &message)["ts"].take()
    };
    let replies = |root: &Value, count: usize| {
        wait_for("replies in the thread", || {
            let place = json!({ "channel": GENERAL, "ts": root });
            let thread = slack.call(Ann, "conversations.replies", &place);
            let ours = thread["messages"].as_array()?.iter().filter(|sent| sent["user"] == BOT);
            Some(ours.map(shown).collect::<Vec<_>>()).filter(|texts| texts.len() >= count)
        })
    };
    let root = write(&Value::Null, &format!("<@{BOT}> echo <http://a.py|a.py> &amp; b"));
    replies(&root, 1);
    write(&root, "echo not addressed");
    write(&root, &format!("echo two <@{BOT}>"));
    assert_eq!(replies(&root, 2), ["Echo: a.py & b", "Echo: two"]);
    let other = write(&Value::Null, &format!("<@{BOT}>: echo three"));
    assert_eq!(replies(&other, 1), ["Echo: three"]);

    let [three, two, one] = chat.runs().try_into().unwrap();
    assert!(one.session_id == two.session_id && two.session_id != three.session_id);
    assert_eq!(slack.posted(GENERAL), [Value::Null; 0]);
}
