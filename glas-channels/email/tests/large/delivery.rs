//! Threads, attachments, and servers that fail.

use std::fs;
use std::time::{Duration, SystemTime};

use glas_testbed::chat::Chat;
use glas_testbed::chat::Who::{Ann, Bob};
use glas_testbed::wait_for;
use reqwest::Method;
use rustix::process::Signal;
use serde_json::json;

use super::people::Mail;

#[test]
fn a_reply_finds_its_session_and_another_sender_does_not() {
    let mut chat = Chat::<Mail>::new("");
    chat.serve();
    chat.people.begin(
        Ann,
        &["Subject: =?utf-8?q?Gr=C3=BC=C3=9Fe?=", "Reply-To: eve@example.test"],
        "echo one",
    );
    chat.hears(Ann, "Echo: one");
    let ours = chat.people.sent().pop().unwrap();
    assert_eq!(ours["Subject"], "Re: Grüße");
    assert_eq!(ours["Headers"]["In-Reply-To"][0], "<0@example.test>");
    let answering = format!("In-Reply-To: <{}>", ours["MessageID"].as_str().unwrap());
    for (who, lines, word) in
        [(Ann, &[&*answering][..], "two"), (Bob, &[&answering], "three"), (Ann, &[], "four")]
    {
        chat.people.begin(who, lines, &format!("echo {word}"));
        chat.hears(who, &format!("Echo: {word}"));
        assert_eq!(chat.world.model.requests().last().unwrap().mentions("echo one"), word == "two");
    }
}

#[test]
fn attachments_are_taken_within_limits() {
    let mut chat = Chat::<Mail>::new("");
    chat.serve();
    let attach = |content: &str| {
        let parts = format!(
            "--b\n\nSee this\n--b\nContent-Disposition: attachment; filename=build.log\n\
             Content-Transfer-Encoding: base64\n\n{content}\n--b--"
        );
        chat.people.begin(Ann, &["Content-Type: multipart/mixed; boundary=b"], &parts);
    };
    attach("ZWNobyBhdHRhY2hlZA==");
    chat.hears(Ann, "Echo: attached");
    attach("AAAA");
    chat.hears(Ann, "build.log is neither text nor a picture");
    attach(&format!("{}\n", "A".repeat(1 << 10)).repeat(25 << 10));
    chat.hears(Ann, "larger than 25 MiB");
    assert_eq!(chat.runs().len(), 1);
}

#[test]
fn each_mail_runs_once_whatever_happens_to_the_mailbox() {
    let mut chat = Chat::<Mail>::new("");
    let old = chat.people.begin(Ann, &[], "echo old");
    let old = fs::File::open(chat.people.dovecot.path("mail/new").join(old)).unwrap();
    old.set_modified(SystemTime::now() - Duration::from_hours(72)).unwrap();
    let recent = chat.people.begin(Ann, &[], "echo recent");
    chat.serve();
    chat.hears(Ann, "Echo: recent");
    wait_for("the mark", || chat.people.dovecot.is_read(&recent).then_some(()));

    // It is delivered a second time, while the server is away.
    chat.people.dovecot.stop();
    let dovecot = &chat.people.dovecot;
    dovecot.deliver(fs::read(dovecot.path(&format!("mail/cur/{recent}:2,S"))).unwrap());
    chat.people.begin(Ann, &[], "echo away");
    chat.people.dovecot.start_again(&chat.world);
    chat.hears(Ann, "Echo: away");

    // The mailbox is numbered anew.
    chat.stop(Signal::TERM).ok();
    for entry in fs::read_dir(chat.people.dovecot.path("mail")).unwrap().map(Result::unwrap) {
        if entry.file_name().to_str().unwrap().starts_with("dovecot") {
            fs::remove_file(entry.path()).unwrap();
        }
    }
    fs::write(chat.people.dovecot.path("mail/dovecot-uidlist"), "3 V7 N1\n").unwrap();
    for name in fs::read_dir(chat.people.dovecot.path("mail/cur")).unwrap().skip(1) {
        fs::remove_file(name.unwrap().path()).unwrap();
    }
    chat.people.begin(Ann, &[], "echo renumbered");
    chat.serve();
    chat.hears(Ann, "Echo: renumbered");
    assert_eq!(chat.runs().len(), 3);
}

#[test]
fn a_passing_refusal_is_tried_again_and_a_final_one_is_recorded() {
    let mut chat = Chat::<Mail>::new("");
    chat.serve();
    let refuse = |code: u16, probability: u8| {
        let chaos = json!({ "Recipient": { "ErrorCode": code, "Probability": probability } });
        chat.people.mailpit.call(Method::PUT, "chaos", &chaos);
    };
    refuse(451, 100);
    chat.people.begin(Ann, &[], "echo late");
    chat.logs("will try again");
    refuse(451, 0);
    chat.hears(Ann, "Echo: late");

    refuse(550, 100);
    chat.people.begin(Ann, &[], "echo never");
    let failed = wait_for("the record", || chat.records("delivery.failed").pop());
    assert_eq!(failed.body["reply_of"], chat.runs()[0].run_id);
    assert_eq!(chat.people.sent().len(), 1);
}
