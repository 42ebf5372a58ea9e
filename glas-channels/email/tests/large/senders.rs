//! Whose mail counts, and which mail is never answered.

use glas_testbed::chat::Who::{Ann, Bob};
use glas_testbed::chat::{Chat, People as _, code_in};

use super::people::{Mail, VOUCHED};
use super::servers::AGENT;

#[test]
fn a_from_line_alone_approves_nothing() {
    let mut chat = Chat::<Mail>::new("");
    chat.serve();
    let approve =
        format!("/approve {}", code_in(&chat.asks(Ann, "shell echo ran", "Approval needed")));
    let (ann, results) = ("From: ann@example.test", "Authentication-Results: mx.glas.test;");
    let forged = [
        ann.to_owned(),
        format!("{results} dmarc=fail header.from=example.test\n{VOUCHED}\n{ann}"),
        format!("{results} dkim=pass header.d=evil.test\n{ann}"),
        format!("{}\n{ann}", VOUCHED.replace("mx.glas", "mx.evil")),
        format!("{VOUCHED}\nFrom: eve@example.test\n{ann}"),
        format!("{VOUCHED}\n{ann}, eve@example.test"),
        format!("{VOUCHED}\n{ann}\nX-Padding: {}\nFrom: eve@example.test", "x\n ".repeat(70_000)),
    ];
    let forged = forged.map(|header| chat.people.write(&header, &approve));
    chat.asks(Ann, "/status", "Waiting for an approver");
    assert_eq!((chat.pending().len(), chat.people.sent().len()), (1, 2));
    assert!(!forged.iter().any(|name| chat.people.dovecot.is_read(name)));

    // In a thread of its own, as a phone's mail program writes it.
    let reply = ["Content-Type: text/html", "In-Reply-To: <lost@example.test>"];
    let html = format!("<div>{}</div><blockquote>/deny</blockquote>", approve.to_lowercase());
    chat.people.begin(Ann, &reply, &html);
    chat.hears(Ann, "Result: ran");
}

#[test]
fn robots_and_our_own_mail_are_not_answered() {
    let mut chat = Chat::<Mail>::new("replies_per_hour = 3");
    let settings = chat.world.read("glas/config.toml").replace("bob@example.test", "*");
    chat.world.write("glas/config.toml", settings);
    chat.serve();
    chat.asks(Ann, "echo first", "Echo: first");
    let ours = chat.people.sent().pop().unwrap();
    assert_eq!(ours["Headers"]["Auto-Submitted"][0], "auto-replied");
    let id = ours["MessageID"].as_str().unwrap();
    let returned = format!("{VOUCHED}\nFrom: ann@example.test\nMessage-ID: <{id}>\n\necho robot\n");
    chat.people.dovecot.deliver(returned);
    chat.people
        .write(&format!("{}\nFrom: {AGENT}", VOUCHED.replace("example", "glas")), "echo robot");
    chat.people.write(&format!("{VOUCHED}\nFrom: MAILER-DAEMON@example.test"), "echo robot");
    for mark in [
        "Auto-Submitted: auto-replied",
        "AUTO-SUBMITTED: Auto-Generated (failure)",
        "Precedence: bulk",
        "List-Id: <all.example.test>",
        "Return-Path: <>",
        "Content-Type: multipart/report; report-type=delivery-status; boundary=b",
    ] {
        chat.people.begin(Ann, &[mark], "echo robot");
    }
    chat.people.begin(Ann, &["Auto-Submitted: no"], "echo person");
    chat.hears(Ann, "Echo: person");
    assert_eq!((chat.runs().len(), chat.people.sent().len()), (2, 2));

    // A responder that does not say what it is.
    for turn in 0..3 {
        chat.asks(Bob, &format!("echo {turn}"), &format!("Echo: {turn}"));
    }
    chat.people.say(Bob, "echo past the cap");
    chat.asks(Ann, "echo last", "Echo: last");
    assert_eq!((chat.people.heard(Bob).len(), chat.records("thread.silenced").len()), (3, 1));
}
