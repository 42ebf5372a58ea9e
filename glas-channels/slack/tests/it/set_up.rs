//! What `doctor` and `serve` say about a set-up.

use std::net::TcpListener;

use glas_testbed::chat::{Chat, credential};

use super::people::{BOT_TOKEN, SIGNING_SECRET, Slack};
use super::stand_in::StandIn;

type App = Chat<Slack<StandIn>>;

#[test]
fn doctor_accepts_the_documented_manifest_and_names_what_is_wrong() {
    let chat = App::new("");
    let (slack, doctor) = (&chat.people.0, || chat.world.glas(&["doctor"]));
    let page = include_str!("../../../../docs/channels/slack.md");
    let scopes = page.split_once(" bot: [").unwrap().1.split_once(']').unwrap().0;
    slack.records().scopes = scopes.into();
    let report = doctor().says("the bot is @glas, in Acme").says("good for Socket Mode").stdout;
    assert!(!report.contains("the bot cannot"), "{report}");
    assert_eq!(slack.records().sockets, 0);
    slack.records().scopes = scopes.replace("chat:write", "commands");
    doctor().exits(1).says("add the scope chat:write");

    let serve = || chat.world.finish(&mut chat.world.serve_command());
    credential(&chat.world, "credential.app", "xapp-another");
    doctor().exits(1).says("check `app_token`");
    serve().exits(3).says("invalid_auth").says("check `app_token`");
    credential(&chat.world, "credential.app", BOT_TOKEN);
    assert!(!serve().exits(3).says("starts with xapp-").stderr.contains(BOT_TOKEN));
}

#[test]
fn wrong_settings_are_named_and_no_secret_is_shown() {
    let chat = App::new("");
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let listen = format!("listen = '{}'", taken.local_addr().unwrap());
    let (socket, signing) =
        ("app_token = 'credential.app'", "signing_secret = 'credential.signing'");
    let table = format!(
        "[channels.slack]\nprofile = 'harness.test'\nbot_token = 'credential.bot'\n\
         api_url = 'http://{}/api'",
        chat.people.0.address
    );
    for (lines, cause) in [
        (String::new(), "set either `app_token`"),
        (format!("{socket}\n{signing}\n{listen}"), "set either `app_token`"),
        (format!("{signing}\nlisten = '4528'"), "such as 127.0.0.1:4528"),
        (format!("{socket}\nallow = ['@ann']"), "a Slack id is like"),
        ("app_token = 'xapp-made-up'".into(), "the secret itself"),
        (format!("signing_secret = '{SIGNING_SECRET}'\n{listen}"), "the secret itself"),
        (format!("{signing}\n{listen}"), "cannot listen on"),
    ] {
        chat.world.write("glas/config.toml", format!("{table}\n{lines}\n"));
        let said = chat.world.finish(&mut chat.world.serve_command()).exits(2).says(cause).stderr;
        assert!(!said.contains("made-up") && !said.contains(SIGNING_SECRET), "{said}");
    }
    chat.world.glas(&["doctor"]).says("is in use");
}
