//! What `doctor` and `serve` say about a set-up.

use glas_testbed::Ran;
use glas_testbed::chat::{Chat, People as _, credential};

use super::people::Mail;
use super::servers::{Mailpit, PASSWORD};

fn glas(chat: &Chat<Mail>, arguments: &[&str]) -> Ran {
    let mut command = chat.world.command(arguments);
    chat.people.prepare(&mut command);
    let ran = chat.world.finish(&mut command);
    assert!(!ran.to_string().contains("made-up"), "{ran}");
    ran
}

#[test]
fn both_kinds_of_tls_work_and_nothing_less_does() {
    let chat = Chat::<Mail>::new("");
    let Mail { dovecot, mailpit, .. } = &chat.people;
    let settings = chat.world.read("glas/config.toml");
    let doctor = || glas(&chat, &["doctor"]);
    doctor().says("reads INBOX").says("sends as agent@glas.test");
    let untrusted = chat.world.glas(&["doctor"]).exits(1).says("SSL_CERT_FILE");
    assert_eq!(untrusted.stdout.matches("UnknownIssuer").count(), 2, "{untrusted}");

    let implicit = Mailpit::start(&chat.world, dovecot.folder.path(), "--smtp-require-tls");
    let url = |scheme, port: u16| format!("{scheme}://127.0.0.1:{port}");
    let other_way = settings
        .replace(&url("imaps", dovecot.tls_port), &url("imap", dovecot.starttls_port))
        .replace(&url("smtp", mailpit.port), &url("smtps", implicit.port));
    chat.world.write("glas/config.toml", other_way);
    doctor().says("reads INBOX").says("sends as agent@glas.test");

    chat.world.write("glas/config.toml", format!("{settings}mailbox = 'Absent'"));
    doctor().exits(1).says("check `mailbox`");
    credential(&chat.world, "credential.mail", "made-up-wrong");
    doctor().exits(1).says("refused the login").says("535");
    glas(&chat, &["serve", "--listen", "127.0.0.1:0"]).exits(3).says("refused the login");
}

#[test]
fn wrong_settings_are_named_and_no_password_is_shown() {
    let chat = Chat::<Mail>::new("");
    let settings = chat.world.read("glas/config.toml");
    for (right, wrong, cause) in [
        ("credential.mail", PASSWORD, "put the password in a credential route"),
        ("imaps://", "imaps://agent:made-up@", "with no login"),
        ("smtp://", "", "give smtps://HOST"),
        ("agent@glas.test", "Agent <agent@glas.test>", "a bare address"),
        ("bob@example.test", "@example.test", "a bare address"),
        ("mx.glas.test", "mx.glas.test; dmarc=pass", "first word alone"),
    ] {
        chat.world.write("glas/config.toml", settings.replace(right, wrong));
        glas(&chat, &["serve", "--listen", "127.0.0.1:0"]).exits(2).says(cause);
    }
}
