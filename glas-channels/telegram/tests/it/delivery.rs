//! Getting messages in and out of a service that limits, fails and repeats itself.

use std::time::Duration;

use glas_core::image::Image;
use glas_testbed::chat::Who::{Ann, Bob};
use glas_testbed::chat::{Chat, People as _, credential};
use glas_testbed::wait_for;
use rustix::process::Signal;
use serde_json::json;

use super::people::{Server as _, TOKEN, Telegram, message};
use super::stand_in::{Fault, PICTURE, StandIn};

type Bot = Chat<Telegram<StandIn>>;

fn on_send(chat: &Bot, faults: impl IntoIterator<Item = Option<Fault>>) {
    chat.people.0.records().faults.extend(faults.into_iter().map(|fault| ("sendMessage", fault)));
}

#[test]
fn a_long_reply_arrives_whole_through_a_pause_and_a_kill() {
    let mut chat = Bot::new("");
    chat.serve();
    let code = "fn main() {\n    println!(\"<b> & @home\");\n}\n".repeat(200);
    let long = format!("{}😀\n```rust\n{code}```\nThe end", "a".repeat(4095));
    on_send(&chat, [Some(Fault::RetryAfter(1)), None, Some(Fault::RetryAfter(3600))]);
    chat.people.say(Ann, &format!("recite {}", json!(long)));
    let calls = wait_for("the second part", || {
        Some(chat.people.0.calls("sendMessage")).filter(|calls| calls.len() == 3)
    });
    assert!(calls[1].0 - calls[0].0 >= Duration::from_secs(1));

    chat.stop(Signal::KILL);
    let mut again = message(Ann, "echo once");
    again["message_id"] = 900.into();
    chat.people.0.deliver("message", again.clone());
    chat.people.0.deliver("callback_query", json!({ "from": "malformed" }));
    chat.people.0.deliver("message", again);
    chat.serve();
    chat.hears(Ann, "Echo: once");
    chat.asks(Ann, "/status", "Idle");

    let mut heard = chat.people.heard(Ann);
    heard.truncate(heard.len() - 2);
    assert_eq!(heard[0], "a".repeat(4095));
    assert_eq!(heard[1..].join("\n"), long.trim_start_matches('a'));
    assert_eq!(chat.runs().len(), 2);
    wait_for("all to be confirmed", || chat.people.0.records().updates.is_empty().then_some(()));
}

#[test]
fn a_failed_delivery_is_recorded_and_never_shows_the_token() {
    let mut chat = Bot::new("");
    let quoted = Some(Fault::Refuse(403, format!("Forbidden: /bot{TOKEN}/sendMessage")));
    let drops = [("getMe", Some(Fault::Drop)), ("getUpdates", Some(Fault::Drop))];
    chat.people.0.records().faults.extend(drops);
    let entities = Fault::Refuse(400, "Bad Request: can't parse entities".into());
    on_send(&chat, [Some(Fault::Drop), Some(entities), None, quoted]);
    chat.serve();
    let plain = chat.asks(Ann, "echo Ann <ann@example.test> a_b *c @ann", "Echo");
    assert_eq!(plain, "Echo: Ann <ann@example.test> a_b *c ＠ann");

    chat.people.say(Ann, "echo lost");
    wait_for("the refusal", || chat.people.0.records().faults.is_empty().then_some(()));
    chat.people.0.records().faults.push_back(("getFile", Some(Fault::Refuse(400, TOKEN.into()))));
    let mut photo = message(Ann, "look");
    photo["photo"] = json!([{ "file_id": "gone" }]);
    chat.people.0.deliver("message", photo);
    let told = chat.hears(Ann, "the attachment cannot be used");

    let [failed] = chat.records("delivery.failed").try_into().unwrap();
    assert_eq!(failed.body["reply_of"], chat.runs()[0].run_id);
    let log = chat.stop(Signal::TERM).ok().says("cannot reach Telegram").stderr;
    let audit = chat.world.glas(&["audit", "channel.telegram", "--json"]).says("Forbidden").stdout;
    for text in [told, log, audit] {
        assert!(!text.contains("made-up_token"), "{text}");
    }
}

#[test]
fn a_photo_reaches_the_model_and_other_files_are_turned_down() {
    let mut chat = Bot::new("");
    chat.world.set("profiles", "model.vision", true);
    chat.serve();
    let with = |field: &str, file| {
        let mut sent = message(Ann, "");
        sent["caption"] = "echo seen".into();
        sent.as_object_mut().unwrap().remove("text");
        sent[field] = file;
        chat.people.0.deliver("message", sent);
    };
    with(
        "photo",
        json!([
            { "file_id": "small", "width": 90, "file_size": 900 },
            { "file_id": "large", "width": 1280, "file_size": 90_000 },
            { "file_id": "huge", "width": 9000, "file_size": 9_000_000 },
        ]),
    );
    chat.hears(Ann, "Echo: seen");
    assert!(chat.world.model.requests()[0].mentions(&Image::from_bytes(PICTURE).unwrap().data));
    with("document", json!({ "file_id": "report", "mime_type": "application/pdf" }));
    chat.hears(Ann, "only text and pictures");
    assert_eq!(chat.runs().len(), 1);
}

#[test]
fn a_flood_is_cut_short_and_a_run_can_still_be_stopped() {
    let mut chat = Bot::new("messages_per_minute = 3\nreplies_per_hour = 5");
    for text in ["hang", "echo 1", "echo 2", "echo 3", "echo 4"] {
        chat.people.say(Bob, text);
    }
    chat.serve();
    chat.hears(Bob, "too fast");
    wait_for("the typing status", || chat.people.0.calls("sendChatAction").pop());
    chat.asks(Bob, "/stop", "Stopped.");
    chat.hears(Bob, "Echo: 2");
    chat.asks(Bob, "/help", "/undo");
    chat.people.say(Bob, "/status");
    chat.asks(Ann, "echo served", "Echo: served");
    assert!(chat.people.heard(Bob).pop().unwrap().contains("/undo"));
    assert_eq!(chat.records("thread.silenced").len(), 1);
    assert_eq!(chat.runs().len(), 4);
}

#[test]
fn a_wrong_set_up_is_named() {
    let chat = Bot::new("");
    let doctor = || chat.world.glas(&["doctor"]);
    doctor().says("the bot is @GlasBot");
    chat.people.0.records().webhook = "https://example.test/hook".into();
    doctor().exits(1).says("has a webhook");
    credential(&chat.world, "credential.telegram", "666:another");
    let serve = || chat.world.finish(&mut chat.world.serve_command());
    serve().exits(3).says("401 Unauthorized").says("BotFather");

    let (work, token) = ("profile = 'harness.test'", "token = 'credential.telegram'");
    let url = format!("api_url = {:?}", chat.people.0.url());
    for (lines, cause) in [
        (format!("{work}\n{token}\naprovers = [1]"), "aprovers"),
        (format!("{work}\n{token}\nallow = ['@ann']"), "id is a number"),
        (format!("{work}\n{token}\napprovers = ['*']"), "only in `allow`"),
        (format!("{work}\n{token}\napprovers = [1]\nactors.1 = 'atm:cron'"), "must be `adm`"),
        (format!("{work}\n{token}\ngroups.-5 = {{ sender = [1] }}"), "sender"),
        (format!("{work}\ntoken = '{TOKEN}'"), "the token itself"),
        (format!("profile = 'harness.none'\n{token}"), "not in the catalog"),
    ] {
        chat.world.write("glas/config.toml", format!("[channels.telegram]\n{url}\n{lines}\n"));
        assert!(!serve().exits(2).says(cause).stderr.contains(TOKEN));
    }
}
