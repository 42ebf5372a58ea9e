//! Which events start a run, and in which session.

use glas_core::image::Image;
use glas_testbed::chat::Who::{Ann, Bob, Eve};
use glas_testbed::chat::{Chat, People as _};
use glas_testbed::wait_for;
use rustix::process::Signal;
use serde_json::{Value, json};

use super::people::{
    BOT, GENERAL, Server as _, Slack, TEAM, callback, message, press, shown, with,
};
use super::stand_in::{PICTURE, StandIn};

type App = Chat<Slack<StandIn>>;

/// Waits for a message with `words` in it, in the thread of `root`.
fn reply(slack: &StandIn, root: &Value, words: &str) -> Value {
    let is_it = |sent: &&Value| {
        sent["channel"] == root["channel"]
            && sent["thread_ts"] == root["ts"]
            && shown(sent).contains(words)
    };
    wait_for(words, || slack.records().messages.iter().find(is_it).cloned())
}

#[test]
fn a_message_starts_one_run_however_it_arrives() {
    let mut chat = App::new("groups.c000000001 = { senders = ['*'] }");
    let slack = chat.people.0.clone();
    let mention = |text| message(&slack.user(Ann), GENERAL, &format!("<@{BOT}> {text}"));
    let twin = |event: &Value| callback(&with(event, &json!({ "type": "app_mention" })));
    let (first, second) = (mention("hang"), mention("echo retried"));
    chat.serve();
    slack.deliver(&callback(&first));
    slack.deliver(&twin(&first));
    // The run never ends, so the acknowledgements cannot have waited for it.
    slack.wait_for_acknowledgements();
    wait_for("the run", || chat.world.model.requests().pop());

    chat.stop(Signal::KILL);
    slack.deliver(&twin(&first));
    slack.deliver(&callback(&with(&second, &json!({ "text": "echo ignored" }))));
    slack.deliver(&twin(&second));
    for envelope in &mut slack.records().envelopes {
        envelope["retry_attempt"] = 2.into();
    }
    chat.serve();
    reply(&slack, &second, "Echo: retried");
    slack.deliver(&callback(&with(&mention("!status"), &json!({ "thread_ts": first["ts"] }))));
    reply(&slack, &first, "Queued: 0");
    assert_eq!(chat.runs().len(), 2);
}

#[test]
fn robots_edits_and_outsiders_get_no_reply() {
    let mut chat = App::new("groups.C000000001 = { senders = ['*'], mention = false }");
    let slack = chat.people.0.clone();
    let event = |changes: &Value| with(&message(&slack.user(Eve), GENERAL, "!help"), changes);
    let in_shared =
        |event: &Value| with(&callback(event), &json!({ "is_ext_shared_channel": true }));
    for changes in [
        json!({ "user": BOT }),
        json!({ "user": "USLACKBOT" }),
        json!({ "bot_id": "B000000001" }),
        json!({ "subtype": "channel_join" }),
        json!({ "subtype": "message_changed" }),
        json!({ "type": "app_mention", "edited": { "ts": "1.2" } }),
        json!({ "type": "reaction_added" }),
        json!({ "channel": "C000000002" }),
        json!({ "ts": 7 }),
    ] {
        slack.deliver(&callback(&event(&changes)));
    }
    for changes in [
        json!({}),
        json!({ "team": "T000000002" }),
        json!({ "team": TEAM, "user_team": "T000000002" }),
        json!({ "files": [{ "user": slack.user(Ann), "user_team": TEAM }] }),
    ] {
        slack.deliver(&in_shared(&event(&changes)));
    }
    slack.deliver(&json!({ "type": "app_rate_limited" }));
    let ours = [
        event(&json!({ "user_team": TEAM })),
        event(&json!({ "files": [{ "user": slack.user(Eve), "user_team": TEAM }] })),
    ];
    chat.serve();
    for event in &ours {
        slack.deliver(&in_shared(event));
        reply(&slack, event, "!undo");
    }
    slack.wait_for_acknowledgements();
    chat.stop(Signal::TERM).ok();
    assert_eq!(slack.records().messages.len(), ours.len());
}

#[test]
fn in_a_channel_only_an_approvers_press_counts() {
    let mut chat = App::new("groups.C000000001 = { senders = ['*'] }");
    let slack = chat.people.0.clone();
    chat.serve();
    let root = message(&slack.user(Bob), GENERAL, &format!("<@{BOT}> shell echo his"));
    slack.deliver(&callback(&root));
    let prompt = reply(&slack, &root, "Approval needed");
    let by = |who| press(&slack.user(who), GENERAL, &prompt);

    let outsider = json!({ "user": { "id": slack.user(Ann), "team_id": "T000000002" } });
    slack.deliver(&with(&by(Ann), &outsider));
    slack.deliver(&by(Bob));
    reply(&slack, &root, "Only an approver");
    assert_eq!(chat.pending().len(), 1);
    assert_eq!(reply(&slack, &root, "Approval needed"), prompt);

    slack.deliver(&by(Ann));
    reply(&slack, &root, "Result: his");
    slack.calls("chat.update", 1);
    assert_eq!(reply(&slack, &root, "Approval needed")["blocks"], json!([prompt["blocks"][0]]));
}

#[test]
fn an_uploaded_picture_reaches_the_model_and_no_other_file_does() {
    let mut chat = App::new("");
    let slack = chat.people.0.clone();
    chat.world.set("profiles", "model.vision", true);
    chat.serve();
    let url = |path| format!("http://{}{path}", slack.address);
    let picture = json!({ "mimetype": "image/jpeg", "url_private": url("/files-pri/picture.jpg") });
    let elsewhere = url("/files-pri/linked.jpg").replace("127.0.0.1", "localhost");
    for (changes, answer) in [
        (json!({}), "Echo: seen"),
        (json!({ "mimetype": "application/pdf" }), "only text and pictures"),
        (json!({ "size": 9_000_000 }), "larger than 3.75 MiB"),
        (json!({ "url_private": url("/files-pri/withheld.jpg") }), "files:read"),
        (json!({ "url_private": url("/files-pri/../api/auth.revoke") }), "not kept by Slack"),
        (json!({ "url_private": elsewhere }), "not kept by Slack"),
    ] {
        let upload = json!({ "subtype": "file_share", "files": [with(&picture, &changes)] });
        let words = message(&chat.people.id(Ann), &slack.direct(Ann), "echo seen");
        slack.deliver(&callback(&with(&words, &upload)));
        chat.hears(Ann, answer);
    }
    let [request] = chat.world.model.requests().try_into().ok().unwrap();
    assert!(request.mentions(&Image::from_bytes(PICTURE).unwrap().data));
}
